"""MPNN, DCNN, LGCN, neural fingerprints, MoNet and graph networks against their equations."""

import numpy as np
import pytest
import torch
from helpers import adjacency, features, random_graph, randomised, undirected
from torch.nn import functional as F
from torch.testing import assert_close

import vicinal
from vicinal import Graph, InputError, nn, ops
from vicinal.graph import SparseRows, batch, gcn_normalised
from vicinal.graph.derived import edge_to_node
from vicinal.graph.sparse import dense
from vicinal.nn.dcnn import diffuse
from vicinal.nn.graph_net import States
from vicinal.sampling import grow_subgraph, induced, random_walks
from vicinal.training.walk_pairs import pair_loss

EYE = torch.eye(9).double()


def summed(rows, at, count=9):
    return rows.new_zeros(count, rows.shape[1]).index_add(0, at, rows)


def gru(update, h, m):
    (wz, wr, wc), (uz, ur) = update.from_message.chunk(3), update.gates.chunk(2)
    m = m + update.bias
    z, r = (m @ wz.T + h @ uz.T).sigmoid(), (m @ wr.T + h @ ur.T).sigmoid()
    return (1 - z) * h + z * (m @ wc.T + (r * h) @ update.candidate.T).tanh()


def test_a_users_own_mpnn():
    f, cell = torch.nn.Linear(5, 3), torch.nn.GRUCell(3, 3)
    net = nn.MPNN(
        lambda v, w, e: f(torch.cat([w - v, e], 1)),
        lambda h, m: cell(m, h),
        ops.segment_reduce,
        2,
        [f, cell],
    )
    graph, h = random_graph(directed=True), torch.randn(9, 3)
    (src, dst), e = graph.edges(), torch.randn(graph.num_edges, 2)
    out = net(graph, h, e)
    for _ in range(2):
        h = cell(summed(f(torch.cat([h[src] - h[dst], e], 1)), dst), h)
    assert_close(out, h.sum(0, keepdim=True))
    assert len(list(net.parameters())) == 6


@pytest.mark.parametrize("message", ["edge-network", "matrix", "pair"])
@pytest.mark.parametrize("towers", [1, 2])
@pytest.mark.parametrize("many_rows", [False, True])
def test_gilmer_equation(message, towers, many_rows):
    graph, x = random_graph(directed=True), features(9, 3)
    (src, dst), e = graph.edges(), features(graph.num_edges, 2).round().requires_grad_(many_rows)
    net = randomised(nn.GilmerMPNN(3, 4, 2, steps=2, message=message, towers=towers))

    def heard(function, h, sender, receiver):
        if message == "pair":
            return summed(function.mlp(torch.cat([h[sender], h[receiver], e], 1)), receiver)
        shares = e if message == "matrix" else F.pad(function.layers[0](e).relu(), (0, 1), value=1)
        return summed(torch.einsum("eb,bio,ei->eo", shares, function.bases, h[sender]), receiver)

    h = F.pad(x, (0, 1))
    for _ in range(2):
        slices = [
            gru(
                t.update,
                own,
                torch.cat([heard(t.along, own, src, dst), heard(t.against, own, dst, src)], 1),
            )
            for t, own in zip(net.towers, h.chunk(towers, 1), strict=True)
        ]
        h = net.mix(torch.cat(slices, 1))
    assert_close(net(graph, x, e), torch.cat([h, x], 1))


def test_few_distinct_edges_get_few_matrices(monkeypatch):
    graph, filters = random_graph(500, 2000), nn.EdgeNetwork(2, 8, 8, [4])
    seen, typed = [], ops.typed_aggregate
    monkeypatch.setattr(
        ops, "typed_aggregate", lambda e, x, m: seen.append(m.shape) or typed(e, x, m)
    )
    filters.on(graph, torch.randint(2, (graph.num_edges, 2)).float())(torch.randn(500, 8))
    assert seen == [(4, 8, 8)]


@pytest.mark.parametrize(
    ("options", "reached"),
    [
        ({"steps": 5}, False),
        ({"steps": 1, "master_width": 3}, False),
        ({"steps": 2, "master_width": 3}, True),
        ({"steps": 1, "virtual_edges": True}, True),
    ],
)
def test_master_node_and_virtual_edges_reach_other_components_but_not_other_graphs(
    options, reached
):
    graph = batch([undirected((0, 1), (2, 3), nodes=4), undirected((0, 1), nodes=2)])
    x = features(6, 2).requires_grad_()
    randomised(nn.GilmerMPNN(2, 4, **options))(graph, x)[0].sum().backward()
    assert bool(x.grad[2].any()) == reached
    assert not x.grad[4:].any()


def test_positions_count_only_through_distances():
    graph, x, xyz = random_graph(), features(9, 2), features(9, 3)
    net = randomised(nn.GilmerMPNN(5, 4, positions=True, virtual_edges=True))
    turned = xyz @ torch.linalg.qr(features(3, 3)).Q + 5
    first, same, other = (net(graph, torch.cat([x, p], 1)) for p in (xyz, turned, 2 * xyz))
    assert_close(first, same)
    assert not torch.allclose(first, other)


def test_dcnn_equation():
    graph, x = random_graph(weighted=True, directed=True), features(9, 4).relu().float().double()
    p = (adjacency(graph) / adjacency(graph).sum(1, keepdim=True)).nan_to_num()
    m = torch.cat([p.matrix_power(hop) @ x for hop in range(3)], 1)
    assert_close(diffuse(graph, x, 2), m)
    assert_close(dense(diffuse(graph, SparseRows.of(x), 2)), m, atol=1e-6, rtol=0)
    net, power = randomised(nn.DCNN(4, 3, bounded=True)), randomised(nn.PowerConv(4, 3, 2))
    assert_close(net(graph, x), net.head.dense((net.head.weight * m).tanh()).tanh())
    assert_close(power(graph, x), p @ p @ x @ power.weight.T + power.bias)


def test_dcnn_takes_the_mean_of_a_graph_before_tanh():

    graph, x = random_graph(), features(9, 4)
    net = randomised(vicinal.build("dcnn", 4, 3, task="graph", readout="mean"))
    expected = net.head.dense((net.head.weight * diffuse(graph, x, 2).mean(0, keepdim=True)).tanh())
    assert_close(net(graph, x), expected)


def test_edge_to_node():
    graph = undirected((0, 1), (1, 2), nodes=4)
    incidence = torch.tensor([[1, 1, 0, 0], [0, 1, 1, 0]]).double()
    whole = adjacency(edge_to_node(graph, np.array([0, 1]), np.array([1, 2])))
    assert_close(
        whole, torch.cat([F.pad(incidence, (2, 0)), torch.cat([incidence.T, adjacency(graph)], 1)])
    )


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("k", [3, 4])
def test_lgcl_equation(scaled, k):
    graph, x = random_graph(edges=20), features(9, 4)
    layer, grids = randomised(nn.LGCL(4, 2, k, two_kernels=True, scaled=scaled)), []
    for node, row in enumerate(adjacency(gcn_normalised(graph) if scaled else graph)):
        heard = F.pad(row[:, None] * x, (0, 0, 0, k)) if scaled else x[row > 0]
        padded = F.pad(heard, (0, 0, 0, max(0, k - len(heard))))
        grids.append(torch.cat([x[node, None], padded.topk(k, dim=0).values]).T)
    out = torch.stack(grids)
    for conv, kernel in zip(layer.convs, layer.kernels, strict=True):
        out = F.conv1d(out, conv.weight.unflatten(1, (kernel, -1)).mT, conv.bias)
    assert_close(layer(graph, x), out.squeeze(2))


def test_lgcl_with_identity_taps_is_a_sum():
    graph, x, layer = random_graph(), features(9, 2), nn.LGCL(2, 2, k=8).double()
    layer.convs[0].load_state_dict({"weight": torch.eye(2).repeat(1, 9), "bias": torch.zeros(2)})
    assert_close(layer(graph, x), (adjacency(graph) + EYE) @ x)


def test_subgraph_selection():
    from scipy.sparse.csgraph import connected_components

    graph, rng = random_graph(200, 170, weighted=True), np.random.default_rng(0)
    component = connected_components(adjacency(graph).numpy())[1]
    everything = grow_subgraph(graph, [0, 199], 200, rng)
    assert sorted(everything) == np.flatnonzero(np.isin(component, component[[0, 199]])).tolist()
    start = int(graph.degree.argmax())
    parts = [grow_subgraph(graph, [start], 12, rng, caps) for caps in (None, [1, 3])]
    assert len(parts[0]) == 12 >= len(parts[1])
    part = induced(graph, parts)
    blocks = [adjacency(gcn_normalised(graph))[nodes][:, nodes] for nodes in parts]
    assert_close(adjacency(gcn_normalised(part.graph)), torch.block_diag(*blocks))
    assert connected_components(adjacency(part.graph).numpy())[0] == 2
    with pytest.raises(InputError, match="do not fit"):
        grow_subgraph(graph, [1, 2, 3], 2, rng)


def test_walks_and_the_unsupervised_loss():
    graph, z = random_graph(), features(9, 4)
    walks = random_walks(graph, np.zeros(4000, int), 2, np.random.default_rng(0))
    p = adjacency(graph) / adjacency(graph).sum(1, keepdim=True).clamp(min=1)
    assert np.bincount(walks[:, 1], minlength=9) / 4000 == pytest.approx(
        (p @ p)[0].numpy(), abs=0.03
    )
    negatives, (v, u) = np.array([3, 3, 5]), graph.edges()
    each = -F.logsigmoid((z[u] * z[v]).sum(1)) - F.logsigmoid(-z[u] @ z[negatives].T).sum(1)
    assert_close(pair_loss(z, graph, negatives), each.mean())


def test_fingerprint_equation():
    graph, x = random_graph(edges=40), features(9, 3)
    net, a = randomised(nn.NeuralFingerprint(3, 7, 4, layers=2)), adjacency(graph)
    assert a.sum(1).max() > 5
    h, expected = x, 0
    for conv, write in zip(net.convs, net.writes, strict=True):
        h = torch.einsum(
            "ni,nio->no", (a + EYE) @ h, conv.by_degree[a.sum(1).long().clamp(max=5)]
        ).relu()
        expected += write(h).softmax(1)
    assert_close(net(graph, x), expected)
    assert nn.NeuralFingerprint(3, 7, layers=2, input_write=True)(
        graph, x.float()
    ).sum().item() == pytest.approx(27)


def test_fingerprint_as_released_uses_the_centres_degree():
    star, x, e = undirected((0, 1), (0, 2), (0, 3), nodes=4), features(4, 3), features(6, 2)
    conv = randomised(nn.FingerprintConv(3, 4, edge_width=2, self_weight=True))
    heard = torch.cat([x[1:].sum(0), e[star.edges()[1] == 0].sum(0)])
    assert_close(conv(star, x, e)[0], conv.own(x[0]) + heard @ conv.by_degree[3])


@pytest.mark.parametrize("outputs", [2, 6])
def test_monet_equation(outputs):
    graph, x = random_graph(), features(9, 4)
    conv, a = randomised(nn.MoNetConv(4, outputs, 3, 2)), adjacency(graph) + EYE
    scale = a.sum(1).rsqrt()
    u = conv.map(torch.stack(torch.meshgrid(scale, scale, indexing="ij"), 2)).tanh()
    kernels = (-0.5 * ((u[:, :, None] - conv.means) * conv.sharpness).square().sum(3)).exp()
    assert_close(
        conv(graph, x), torch.einsum("ij,ijk,jc,kco->io", a, kernels, x, conv.weight) + conv.bias
    )


def test_monet_on_a_grid_is_a_convolution():
    pixels = torch.cartesian_prod(torch.arange(4), torch.arange(5))
    offsets = pixels[None] - pixels[:, None]
    dst, src = (offsets.abs().amax(2) == 1).nonzero().T
    conv, x = randomised(nn.MoNetConv(2, 3, kernels=9, edge_width=2)), features(20, 2)
    with torch.no_grad():
        conv.means.copy_(torch.cartesian_prod(torch.arange(-1, 2), torch.arange(-1, 2)))
        conv.sharpness.fill_(20)
    image = F.conv2d(
        x.T.reshape(1, 2, 4, 5),
        conv.weight.permute(2, 1, 0).reshape(3, 2, 3, 3),
        conv.bias,
        padding=1,
    )
    assert_close(
        conv(Graph.from_edges(src, dst), x, offsets[dst, src].double()), image.flatten(2)[0].T
    )


def test_graph_net_block_updates_in_order():
    graph = random_graph(directed=True)
    (src, dst), count = graph.edges(), graph.num_edges
    e, v, u = features(count, 2), features(9, 3), features(1, 4)
    block = randomised(nn.GraphNetBlock((2, 3, 4), 16))
    edges = block.edge(torch.cat([e, v[dst], v[src], u.expand(count, 4)], 1))
    nodes = block.node(torch.cat([summed(edges, dst), v, u.expand(9, 4)], 1))
    whole = block.graph(torch.cat([edges.sum(0), nodes.sum(0), u[0]]))[None]
    out = block(graph, States(e, v, u))
    assert_close(tuple(out), (edges, nodes, whole))
    out.graphs[0, 0].backward()
    assert block.edge[0].weight.grad.any()


def test_layers_agree_with_pyg():
    pyg = pytest.importorskip("torch_geometric.nn")
    graph, x = random_graph(directed=True), features(9, 3)
    edges, e = torch.stack(graph.edges()), features(graph.num_edges, 2)
    filters = randomised(nn.EdgeNetwork(2, 3, 4, [5]))
    theirs = pyg.NNConv(
        3, 4, lambda e: filters.shares(e) @ filters.bases.flatten(1), root_weight=False, bias=False
    )
    assert_close(filters.on(graph, e)(x), theirs(x, edges, e))
    ours, theirs = (
        randomised(nn.MoNetConv(3, 4, 2, edge_width=2, bias=False)),
        pyg.GMMConv(3, 4, 2, 2, aggr="add", bias=False),
    )
    state = {
        "g": ours.weight.transpose(0, 1).flatten(1),
        "mu": ours.means,
        "sigma": 1 / ours.sharpness,
        "root.weight": torch.zeros(4, 3),
    }
    theirs.double().load_state_dict(state)
    looped = torch.cat([edges, torch.arange(9).expand(2, 9)], 1)
    assert_close(ours(graph, x, e), theirs(x, looped, F.pad(e, (0, 0, 0, 9))))
