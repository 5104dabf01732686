import pytest
import torch
from helpers import features, random_graph, randomised, undirected
from torch.nn import functional as F
from torch.testing import assert_close

import vicinal
from vicinal import InputError, nn
from vicinal.graph import batch, full_blocks


def test_build_gives_the_plain_stack():
    net = randomised(vicinal.build("gcn", 5, 3, hidden=7, layers=3, dropout=0.5))
    graph, x = random_graph(), features(9, 5)
    first, second = (layer.conv for layer in net.hidden)
    hidden = second(graph, first(graph, x).relu()).relu()
    assert_close(net(graph, x), net.last(graph, hidden))
    assert_close(net.embed(graph, x), hidden)
    assert sum(p.numel() for p in net.parameters()) == 6 * 7 + 8 * 7 + 8 * 3
    assert not torch.equal(net.train()(graph, x), net(graph, x))


def test_residuals_and_norms():
    graph, x = random_graph(), features(9, 4)

    def hidden(**options):
        net = randomised(vicinal.build("gcn", 4, 2, hidden=4, **options))
        return net.hidden[0], net.hidden[0].conv(graph, x), net.embed(graph, x)

    _, z, out = hidden(residual="identity")
    assert_close(out, z.relu() + x)
    layer, z, out = hidden(residual="linear", norm="layer", activation="elu")
    assert_close(out, F.elu(layer.norm(z + x @ layer.skip.weight.T)))
    _, z, out = hidden(norm="l2")
    assert_close(out, F.normalize(z.relu()))


def test_jumps_and_residuals_work_on_blocks():
    graph, x = random_graph(30, 40), features(30, 4)
    net = randomised(
        vicinal.build(
            "sage", 4, 2, hidden=4, layers=3, jump="concat", jump_input=True, residual="identity"
        )
    )
    blocks = full_blocks(graph, [5, 2], 3)
    assert_close(net(blocks, x[blocks.input_nodes]), net(graph, x)[[5, 2]])
    with pytest.raises(InputError, match="2 blocks"):
        net(full_blocks(graph, [5], 2), x)


def test_a_users_layer_is_given_dense_rows():
    class Own(nn.Conv):
        def __init__(self, inputs, outputs, last):
            super().__init__()
            self.linear = torch.nn.Linear(inputs, outputs)

        def forward(self, graph, x, edge_attr=None):
            return self.linear(x * 2)

    net = nn.Stack(Own, 3, 2, nn.StackOptions(hidden=128))
    assert net(random_graph(9000), torch.randn(9000, 3).to_sparse()).shape == (9000, 2)


def test_gin_is_as_sharp_as_one_wl_and_no_sharper():
    ring = undirected(*[(k, (k + 1) % 6) for k in range(6)], nodes=6)
    triangles = undirected((0, 1), (1, 2), (2, 0), (3, 4), (4, 5), (5, 3), nodes=6)
    path, star = (
        undirected((0, 1), (1, 2), (2, 3), nodes=4),
        undirected((0, 1), (0, 2), (0, 3), nodes=4),
    )
    net = randomised(vicinal.build("gin", 1, 3, task="graph", hidden=16))
    out = net(batch([ring, triangles, path, star]), torch.ones(20, 1).double())
    assert_close(out[0], out[1])
    assert not torch.allclose(out[2], out[3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hiden": 3}, "Did you mean 'hidden'"),
        ({"hidden": 0}, "at least 1"),
        ({"hidden": 2.5}, "whole number"),
        ({"dropout": 1}, "below 1"),
        ({"dropout": "nan"}, "below 1"),
        ({"norm": "group"}, "Choose from"),
        ({"head": "maybe"}, "true or false"),
        ({"hidden": 10, "heads": 4}, "4 heads"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        vicinal.build("gat", 4, 2, **options)
