"""Each layer against its paper's equation, written densely, and against PyG."""

import pytest
import torch
from helpers import adjacency, arcs, column, features, random_graph, randomised, undirected
from torch.nn import functional as F
from torch.testing import assert_close

from vicinal import InputError, nn
from vicinal.graph import SparseRows, block

EYE = torch.eye(9).double()
widths = pytest.mark.parametrize(("inputs", "outputs"), [(3, 8), (8, 2)])
LAYERS = {
    "gcn": lambda: nn.GCNConv(6, 4),
    "gat": lambda: nn.GATConv(6, 4, heads=2),
    "gat-mean": lambda: nn.GATConv(6, 4, heads=3, concat=False),
    "gin": lambda: nn.GINConv(6, 4, learn_eps=True),
    "gin-norm": lambda: nn.GINConv(6, 4, hidden=8, norm=True),
    "nodewise": lambda: nn.NodewiseLinear(6, 4),
} | {
    f"sage-{name}": lambda name=name: nn.SAGEConv(6, 4, name)
    for name in ("mean", "gcn", "max-pool", "mean-pool", "lstm")
}
every_layer = pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)


def unit_gcn(dtype=torch.float32):
    conv = nn.GCNConv(1, 1, bias=False).to(dtype)
    torch.nn.init.ones_(conv.weight)
    return conv


@widths
@pytest.mark.parametrize("directed", [False, True])
def test_gcn_equation(inputs, outputs, directed):
    graph, x = random_graph(weighted=True, directed=directed), features(9, inputs)
    conv, looped = randomised(nn.GCNConv(inputs, outputs)), adjacency(graph) + EYE
    scale = looped.sum(1).rsqrt()
    assert_close(conv(graph, x), scale[:, None] * looped * scale @ x @ conv.weight.T + conv.bias)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_gcn_hard_cases(dtype):
    conv = unit_gcn(dtype)

    def run(graph, *x):
        return pytest.approx(conv(graph, column(*x, dtype=dtype)).flatten().tolist())

    assert run(arcs(nodes=3), 1, 3, 5) == [1, 3, 5]
    assert run(undirected((0, 0), (0, 1), nodes=2), 1, 3) == [2, 2]
    assert run(arcs((0, 0), (0, 0), (0, 1), (1, 0), nodes=2), 1, 3) == [2, 2]
    assert run(undirected((0, 1), nodes=3), 1, 3, 5) == [2, 2, 5]
    assert run(undirected((1, 2), nodes=3), 1, 3, 5) == [1, 4, 4]
    assert run(undirected((0, 0), (0, 1), nodes=2, weight=[0, 0]), 1, 3) == [0, 3]
    with pytest.raises(InputError, match=r"(0 -> 1|1 -> 0) has weight -2"):
        run(undirected((0, 1), (1, 2), nodes=3, weight=[-2, 1]), 1, 2, 3)


def test_the_kept_aggregate_of_constant_features_is_never_stale():
    graph, x, conv = random_graph(9000, 20000), torch.randn(9000, 32), nn.GCNConv(32, 64)
    first = conv(graph, x)
    assert torch.equal(conv(graph, x), first)
    # An edit through NumPy leaves no trace in the tensor's version counter.
    x.numpy()[[7, 8]] = x.numpy()[[8, 7]]
    assert_close(conv(graph, x), conv(graph, x.clone().requires_grad_()))
    assert not torch.equal(conv(graph, x), first)


@widths
@pytest.mark.parametrize("aggregator", ["mean", "gcn", "max-pool", "mean-pool"])
def test_sage_equation(inputs, outputs, aggregator):
    graph, x = random_graph(weighted=True, directed=True), features(9, inputs)
    conv, a = randomised(nn.SAGEConv(inputs, outputs, aggregator, pool_width=5)), adjacency(graph)
    a = a + EYE if aggregator == "gcn" else a
    messages = F.relu(x @ conv.pool.weight.T + conv.pool.bias) if "pool" in aggregator else x
    if aggregator == "max-pool":
        heard = ((a > 0)[:, :, None] * messages).amax(1)
    else:
        heard = (a / a.sum(1, keepdim=True)).nan_to_num() @ messages
    own = 0 if aggregator == "gcn" else x @ conv.self_weight.T
    assert_close(conv(graph, x), own + heard @ conv.weight.T + conv.bias)


def test_sage_lstm_equals_torch_lstm_over_the_ordered_neighbours():
    graph, x = random_graph(edges=25), features(9, 3)
    ours, lstm = (
        randomised(nn.SAGEConv(3, 2, "lstm", pool_width=4)).lstm,
        torch.nn.LSTM(3, 4).double(),
    )
    tensors = ours.from_input.weight, ours.from_state, ours.from_input.bias, torch.zeros(16)
    lstm.load_state_dict(dict(zip(lstm.state_dict(), tensors, strict=True)))
    expected = torch.zeros(9, 4).double()
    for node, row in enumerate(adjacency(graph)):
        if len(heard := x[row > 0]):
            expected[node] = lstm(heard[(heard @ ours.direction[0]).argsort()])[0][-1]
    assert_close(ours(graph, x), expected)
    assert not torch.equal(ours.train()(graph, x), ours(graph, x))


@pytest.mark.parametrize("concat", [True, False])
def test_gat_equation(concat):
    graph, x = random_graph(directed=True), features(9, 5)
    conv = randomised(nn.GATConv(5, 6, heads=3, concat=concat))
    heads = []
    for weight, source, target in zip(conv.weight.chunk(3), conv.source, conv.target, strict=True):
        z = x @ weight.T
        scores = F.leaky_relu((z @ target)[:, None] + z @ source, 0.2)
        heads.append(scores.masked_fill(adjacency(graph) + EYE == 0, -torch.inf).softmax(1) @ z)
    assert_close(conv(graph, x), (torch.cat(heads, 1) if concat else sum(heads) / 3) + conv.bias)
    assert conv(graph, 1e4 * x).isfinite().all()


@widths
@pytest.mark.parametrize("norm", [False, True])
def test_gin_equation(inputs, outputs, norm):
    graph, x = random_graph(weighted=True, directed=True), features(9, inputs)
    conv = randomised(nn.GINConv(inputs, outputs, learn_eps=True, norm=norm, edge_width=2)).train()
    edge_attr = features(graph.num_edges, 2)
    edges = (
        torch.zeros(9, 2)
        .double()
        .index_add(0, graph.edges()[1], edge_attr * graph.edge_weights()[:, None])
    )
    h = torch.cat([((1 + conv.eps) * EYE + adjacency(graph)) @ x, edges], dim=1)
    if norm:
        for linear, bn in ((conv.first, conv.first_norm), (conv.second, conv.second_norm)):
            h = F.batch_norm(
                h @ linear.weight.T, None, None, bn.weight, bn.bias, training=True
            ).relu()
    else:
        h = F.linear(
            F.linear(h, conv.first.weight, conv.first.bias).relu(),
            conv.second.weight,
            conv.second.bias,
        )
    assert_close(conv(graph, x, edge_attr), h)


def test_layers_agree_with_pyg():
    pyg = pytest.importorskip("torch_geometric.nn")
    graph, x = random_graph(directed=True), features(9, 6)
    gcn, gat, gin, pool = (
        randomised(LAYERS[name]()) for name in ("gcn", "gat", "gin", "sage-max-pool")
    )
    mlp = torch.nn.Sequential(gin.first, torch.nn.ReLU(), gin.second)
    their_gin = pyg.GINConv(torch.nn.Identity(), eps=gin.eps.item())
    their_gin.nn = mlp
    cases = [
        (gcn, pyg.GCNConv(6, 4), {"lin.weight": gcn.weight, "bias": gcn.bias}),
        (gin, their_gin, {"eps": gin.eps[None]}),
        (
            gat,
            pyg.GATConv(6, 2, heads=2),
            {
                "lin.weight": gat.weight,
                "att_src": gat.source[None],
                "att_dst": gat.target[None],
                "bias": gat.bias,
            },
        ),
        (
            pool,
            pyg.SAGEConv(6, 4, aggr="max", project=True),
            {
                "lin.weight": pool.pool.weight,
                "lin.bias": pool.pool.bias,
                "lin_l.weight": pool.weight,
                "lin_l.bias": pool.bias,
                "lin_r.weight": pool.self_weight,
            },
        ),
    ]
    for ours, theirs, state in cases:
        theirs.double().load_state_dict(state, strict=False)
        assert_close(ours(graph, x), theirs(x, torch.stack(graph.edges())))


@every_layer
@pytest.mark.parametrize("form", [torch.Tensor.to_sparse, SparseRows.of])
def test_sparse_features_equal_dense_ones(make, form):
    graph, x, conv = random_graph(), torch.randn(9, 6).relu(), make().eval()
    assert_close(conv(graph, form(x)), conv(graph, x))


@every_layer
def test_a_block_gives_the_whole_graph_rows(make):
    graph = arcs((0, 0), (1, 0), (2, 0), (3, 2), (0, 2), (4, 3), nodes=5, weight=[3, 1, 2, 1, 5, 2])
    x, conv = features(5, 6), randomised(make())
    part, nodes, _ = block(graph, [0, 2, 0])
    assert_close(conv(part, x[nodes]), conv(graph, x)[[0, 2, 0]])


@every_layer
def test_no_edges_at_all(make):
    x = torch.randn(3, 6, requires_grad=True)
    out = make()(arcs(nodes=3), x)
    out.sum().backward()
    assert out.shape == (3, 4)
    assert out.isfinite().all()
    assert x.grad.isfinite().all()
