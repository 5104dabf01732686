import math
from dataclasses import replace

import pytest
import torch
from helpers import adjacency, arcs, column, features, random_graph, randomised
from torch.nn import functional as F
from torch.testing import assert_close

import vicinal
from vicinal import InputError, checks, methods, nn, ops
from vicinal.graph import Inputs, batch

SIZES = batch([arcs(nodes=4), arcs(nodes=1), arcs(nodes=6)])


def with_defaults(name, **options):
    method = methods.find(name)
    return replace(method, defaults={"graph": {**method.defaults["graph"], **options}})


@pytest.mark.parametrize(
    "readout",
    ["mean", "max", "gated", "set2set", "sort", "histogram", "virtual-node", "virtual-sink"],
)
def test_every_readout_with_every_method_that_takes_one(readout):
    for method in methods.catalogue():
        if "graph" in method.tasks and "readout" in method.options.names():
            for check in (checks.batching, checks.few_edges):
                check(with_defaults(method.name, readout=readout, hidden=8), "graph")
    for check in (checks.relabelling, checks.saving):
        check(with_defaults("gin", readout=readout), "graph")


@pytest.mark.parametrize("coarsening", ["agglomerative", "spectral", "graclus", "kron"])
def test_every_coarsening_with_every_method_that_takes_one(coarsening):
    for method in methods.catalogue():
        if "graph" in method.tasks and "coarsening" in method.options.names():
            for check in (checks.batching, checks.few_edges):
                check(
                    with_defaults(method.name, coarsening=coarsening, levels=2, hidden=8), "graph"
                )
    checks.saving(with_defaults("ecc", coarsening=coarsening), "graph")


def test_fuzzy_histogram():
    histogram = nn.FuzzyHistogram(1, norm=False)

    def bins(*values):
        return histogram(arcs(nodes=len(values)), column(*values))[0]

    assert bins(0.3, -2, 1).sum().item() == pytest.approx(3)
    assert bins(1000, -1000).tolist() == [1, *[0] * 9, 1]
    assert_close(bins(0.3, 1), bins(-0.3, -1).flip(0))
    assert not torch.allclose(bins(-1, -1, 1, 1), bins(-1, 0, 0, 1))
    assert (bins(0)[6] / bins(0)[5]).item() == pytest.approx(math.exp(-2))
    two = nn.FuzzyHistogram(2, norm=False)(arcs(nodes=1), torch.tensor([[0.3, -1]]))
    assert_close(two[0], torch.cat([bins(0.3), bins(-1)]))


def test_fully_connected():
    readout, x = randomised(nn.FullyConnected(2, 3, 4)), features(6, 2)
    assert_close(readout(batch([arcs(nodes=3)] * 2), x), readout.linear(x.view(2, 6)).relu())
    with pytest.raises(InputError, match="needs 3 nodes"):
        readout(SIZES, features(11, 2))
    checks.saving(with_defaults("gcn", readout="fully-connected", coarsening="graclus"), "graph")


@pytest.mark.parametrize("both", [False, True])
def test_one_sum_gives_the_virtual_node_the_sum_readout(both):
    graph, x, readout = (
        batch([random_graph(), arcs(nodes=1)]),
        features(10, 2),
        nn.VirtualNode(3, both),
    )
    extended, marked, _ = readout.prepare(Inputs(graph, x))
    assert (extended.num_nodes, extended.num_edges) == (12, graph.num_edges + 10 * (1 + both))
    assert marked[:, 2].nonzero().flatten().tolist() == [9, 11]
    assert_close(
        readout(extended, ops.aggregate(extended, marked))[:, :2], ops.segment_reduce(graph, x)
    )


def test_gated_sum():
    readout, x = randomised(nn.GatedSum(3, 4)), features(11, 3)
    assert_close(readout(SIZES, x)[0], (readout.gate(x).sigmoid() * readout.value(x))[:4].sum(0))


def test_set2set_equation():
    readout, x = randomised(nn.Set2Set(3, steps=4)), features(5, 3)
    out, state = torch.zeros(1, 6).double(), None
    for _ in range(4):
        state = readout.lstm(out, state)
        out = torch.cat([state[0], (state[0] @ x.T).softmax(1) @ x], 1)
    assert_close(readout(arcs(nodes=5), x), out)
    assert_close(readout(arcs(nodes=10), x.repeat(2, 1)), out)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_sort_pooling(dtype):
    rows = [[1, 5], [-3, -0.0], [2, 5], [-2, 0], [9, -1]]
    x = torch.tensor(rows, dtype=dtype, requires_grad=True)
    for order in (torch.arange(5), torch.randperm(5)):
        assert nn.SortPool(2, 6)(arcs(nodes=5), x[order]).tolist() == [
            [2, 5, 1, 5, -2, 0, -3, 0, 9, -1, 0, 0]
        ]
    nn.SortPool(2, 2)(arcs(nodes=5), x).sum().backward()
    assert x.grad[:, 0].tolist() == [1, 0, 1, 0, 0]


def test_dgcnn_equation():
    graph, x, net = (
        random_graph(14, 20),
        features(14, 3),
        randomised(nn.DGCNN(3, 2, k=12, hidden=4, layers=3)),
    )
    a, states = adjacency(graph) + torch.eye(14), [x]
    for conv in net.convs:
        states.append((a / a.sum(1, keepdim=True) @ states[-1] @ conv.weight.T + conv.bias).tanh())
    z = torch.cat(states[1:], 1)
    flat = z[z[:, -1].argsort(descending=True)[:12]].view(1, 1, -1)
    first = F.conv1d(flat, net.by_row.weight[:, None], net.by_row.bias, stride=9).relu()
    assert_close(net(graph, x), net.head(net.along(F.max_pool1d(first, 2)).relu().flatten(1)))


def test_diff_pool_equation():
    graphs = [random_graph(weighted=True), random_graph(5, 6, directed=True)]
    z, logits = features(14, 3), features(14, 4)
    pooled = nn.diff_pool(batch(graphs), z, logits)
    for member, (graph, own, scores) in enumerate(
        zip(graphs, z.split(9), logits.split(9), strict=True)
    ):
        a, s = adjacency(graph), scores.softmax(1)
        expected = (
            s.T @ own,
            s.T @ a @ s,
            (a - s @ s.T).norm() / len(a) ** 2,
            -(s * s.log()).sum(1).mean(),
        )
        assert_close([part[member] for part in pooled], list(expected))
        assert_close([part[0] for part in nn.diff_pool(a[None], own, scores)], list(expected))


def test_diffpool_adds_its_losses_at_every_level():
    net = vicinal.build(
        "diffpool",
        3,
        2,
        task="graph",
        levels=2,
        clusters=6,
        ratio=0.5,
        link_weight=0,
        entropy_weight=1,
    )
    for parameter in net.logits.parameters():
        torch.nn.init.zeros_(parameter)
    net(random_graph(), torch.randn(9, 3))
    assert net.penalty().item() == pytest.approx(math.log(6) + math.log(3))


def test_readouts_agree_with_pyg():
    pyg = pytest.importorskip("torch_geometric.nn")
    x, owner = features(11, 3), torch.tensor(SIZES.membership.targets).long()
    ours, theirs = randomised(nn.Set2Set(3, 2)), pyg.aggr.Set2Set(3, 2).double()
    theirs.lstm.load_state_dict(
        {f"{name}_l0": value for name, value in ours.lstm.state_dict().items()}
    )
    assert_close(ours(SIZES, x), theirs(x, owner))
    assert_close(nn.SortPool(3, 5)(SIZES, x), pyg.aggr.SortAggregation(5)(x, owner))
    graph, logits = random_graph(11), features(11, 4)
    pooled = pyg.dense_diff_pool(x, adjacency(graph), logits)
    assert_close(
        [part.squeeze() for part in nn.diff_pool(graph, x, logits)],
        [part.squeeze() for part in pooled],
    )
