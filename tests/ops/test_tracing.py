import pytest
import torch
from helpers import python, random_graph
from torch.testing import assert_close

import vicinal
from vicinal import nn, ops
from vicinal.graph import batch, gcn_normalised

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
pytestmark = pytest.mark.parametrize("device", DEVICES)


class Mine(torch.nn.Module):
    """Every graph op, and some layers."""

    def __init__(self):
        super().__init__()
        self.gcn, self.gat = nn.GCNConv(4, 6), nn.GATConv(6, 6, heads=2)

    def forward(self, graph, x):
        h = self.gat(graph, self.gcn(graph, x).tanh())
        shares = ops.edge_softmax(graph, ops.edge_dot(graph, h, h, heads=2))
        h = ops.aggregate(graph, h, weight=shares) + ops.top_k(graph, h, 2)[:, 1]
        h = h + ops.aggregate(graph.incidence, graph.at_ends(h)[0], "mean")
        return ops.segment_reduce(graph, ops.aggregate(gcn_normalised(graph), h, "min"), "max")


def two_graphs(seed=0):
    return batch([random_graph(9, 20, seed, weighted=True), random_graph(7, 15, seed + 1)])


def assert_same_function(traced, net, graph, x):
    results = [
        (out := each(graph, x), torch.autograd.grad(out.square().sum(), x))
        for each in (traced, net)
    ]
    assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


@pytest.mark.parametrize(
    ("method", "options"),
    [
        *[
            (name, {})
            for name in ("gcn", "gat", "gin", "chebnet", "appnp", "sgc", "jknet", "lgcn", "gaan")
        ],
        ("sage", {"aggregator": "max-pool", "norm": "batch"}),
        ("sage", {"task": "graph"}),
    ],
)
def test_networks_compile_without_graph_breaks(method, options, device):
    net = vicinal.build(method, 4, 3, **options).to(device).eval()
    compiled = torch.compile(net, fullgraph=True, backend="aot_eager")
    assert_same_function(
        compiled, net, two_graphs(), torch.randn(16, 4, device=device, requires_grad=True)
    )


def test_a_users_model_compiles_and_follows_a_change_of_graph(device):
    net, x = Mine().to(device), torch.randn(16, 4, device=device, requires_grad=True)
    compiled = torch.compile(
        net, fullgraph=True, backend="inductor" if device == "cuda" else "aot_eager"
    )
    for seed in (0, 5):
        assert_same_function(compiled, net, two_graphs(seed), x)


def test_a_compiled_gradient_drops_the_arcs_that_the_value_did(device):
    graph, scores = two_graphs(), torch.randn(16, 1, device=device)
    values = torch.eye(16, device=device, requires_grad=True)
    attend = torch.compile(
        lambda v: ops.attention(graph, v, scores, scores, dropout=0.5),
        fullgraph=True,
        backend="aot_eager",
    )
    out = attend(values)
    assert_close(torch.autograd.grad(out.sum(), values)[0][:, 0], out.sum(dim=0))
    assert not torch.equal(out, attend(values))


def test_a_model_exports_and_runs_in_a_process_that_never_saw_its_graph(device):
    net, graph, x = (
        Mine().to(device),
        two_graphs(),
        torch.randn(16, 4, device=device, requires_grad=True),
    )
    assert_same_function(torch.export.export(net, (graph, x)).module(), net, graph, x)

    class Fixed(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.net = net

        def forward(self, x):
            return self.net(graph, x)

    program = torch.export.export(Fixed(), (x,))
    assert "vicinal.attention" in str(program.graph)
    torch.export.save(program, "model.pt2")
    torch.save((x, net(graph, x)), "expected.pt")
    python(
        "import torch, vicinal.ops; x, y = torch.load('expected.pt');"
        "torch.testing.assert_close(torch.export.load('model.pt2').module()(x), y)"
    )
