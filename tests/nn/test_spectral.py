import numpy as np
import pytest
import torch
from helpers import (
    adjacency,
    arcs,
    assert_fast_equals_plain,
    features,
    quick_fit,
    random_graph,
    randomised,
    undirected,
)
from torch.nn import functional as F
from torch.testing import assert_close

import vicinal
from vicinal import InputError, nn, ops
from vicinal.graph import Graph, SparseRows, batch, eigenbasis, gcn_normalised, spectra
from vicinal.graph.derived import to_scipy
from vicinal.nn.spectral_cnn import spline_matrix
from vicinal.sampling import ppmi, walk_counts


def ring(size):
    return undirected(*[(i, (i + 1) % size) for i in range(size)], nodes=size)


GRAPHS = {
    "weighted, with an isolated node": random_graph(10, 22, weighted=True),
    "repeated eigenvalues": ring(8),
    "disconnected": undirected((0, 1), (1, 2), (3, 4), (5, 6), (6, 7), (7, 5), nodes=9),
    "directed, with a loop": arcs(
        (0, 1), (1, 0), (1, 2), (3, 2), (3, 3), (0, 3), nodes=5, weight=[1, 3, 2, 1, 5, 4]
    ),
    "no edges": arcs(nodes=3),
}
graphs = pytest.mark.parametrize("graph", GRAPHS.values(), ids=GRAPHS)


def links(graph):
    a = adjacency(graph).fill_diagonal_(0)
    return (a + a.T) / ((a > 0).double() + (a.T > 0)).clamp(min=1)


def laplacian(graph, normalised=True):
    a = links(graph)
    if not normalised:
        return a.sum(1).diag() - a
    scale = a.sum(1).pow(-0.5).nan_to_num(posinf=0)
    return torch.eye(len(a)) - scale[:, None] * a * scale


def filtered(matrix, response):
    values, vectors = torch.linalg.eigh(matrix)
    gains = response(values)
    return vectors.to(gains.dtype) * gains @ vectors.T.to(gains.dtype)


@graphs
@pytest.mark.parametrize("normalised", [True, False])
def test_the_eigenbasis_diagonalises_the_laplacian(graph, normalised):
    values, analysis = eigenbasis(graph, normalised=normalised)
    turned = adjacency(analysis)
    assert (np.diff(values) >= 0).all()
    assert_close(turned @ turned.T, torch.eye(graph.num_nodes).double())
    assert_close(turned.T * torch.tensor(values) @ turned, laplacian(graph, normalised))


def test_a_truncated_basis_is_shared_among_the_components():
    large = random_graph(801, 6000)
    graph = batch([large, *[ring(3)] * 30])
    values, analysis = eigenbasis(graph, 11)
    sizes = np.diff(analysis.indptr)
    assert sorted(sizes) == [1] + [3] * 30 + [800] * 10
    np.testing.assert_allclose(
        values[sizes == 800], torch.linalg.eigvalsh(laplacian(large)[:800, :800])[:10], atol=1e-8
    )
    turned = adjacency(analysis)
    assert_close(turned @ laplacian(graph), torch.tensor(values)[:, None] * turned)


@graphs
@pytest.mark.parametrize("terms", [1, 2, 3, 6])
@pytest.mark.parametrize(("out_width", "normalised"), [(2, True), (9, True), (2, False)])
def test_chebnet_follows_its_equation(graph, terms, out_width, normalised):
    conv, x = randomised(nn.ChebConv(4, out_width, terms, normalised)), features(graph.num_nodes, 4)
    matrix = laplacian(graph, normalised)
    largest = 2 if normalised else float(2 * matrix.diag().max()) or 1
    expected = conv.bias + sum(
        filtered(matrix, lambda lam, k=k: (k * (2 * lam / largest - 1).clamp(-1, 1).acos()).cos())
        @ x
        @ w.T
        for k, w in enumerate(conv.weight)
    )
    assert_close(conv(graph, x), expected)
    assert_close(conv(graph, SparseRows.of(x)), expected)


def test_chebnet_reaches_one_hop_less_than_its_terms_and_agrees_with_pyg():
    from torch_geometric.nn import ChebConv

    conv, impulse = randomised(nn.ChebConv(1, 1, 4, bias=False)), torch.eye(12).double()[:, :1]
    assert conv(ring(12), impulse)[:, 0].nonzero().flatten().tolist() == [0, 1, 2, 3, 9, 10, 11]
    graph, x, theirs = random_graph(weighted=True), features(9, 3), randomised(ChebConv(3, 2, 4))
    ours = nn.ChebConv(3, 2, 4, lambda_max=1.8).double()
    ours.load_state_dict(
        {"weight": torch.stack([each.weight for each in theirs.lins]), "bias": theirs.bias}
    )
    top = torch.tensor(1.8, dtype=torch.float64)
    assert_close(
        ours(graph, x), theirs(x, torch.stack(graph.edges()), graph.edge_weights(), lambda_max=top)
    )


def test_chebnet_classifies_graphs_with_graclus_pooling():
    tables = vicinal.checks._tables("graph")
    model = quick_fit(
        **tables,
        target="y",
        method="chebnet",
        coarsening="graclus",
        levels=2,
        epochs=30,
        batch_size=8,
    )
    assert model.metrics["test"]["accuracy"] == 1
    assert model.predict(**tables).equals(model.predictions)


@graphs
@pytest.mark.parametrize("normalised", [True, False])
def test_cayleynet_follows_its_equation_and_jacobi_tends_to_it(graph, normalised):
    conv, x = (
        randomised(nn.CayleyConv(4, 3, 3, "exact", normalised=normalised)),
        features(graph.num_nodes, 4),
    )
    conv.log_zoom.data.fill_(-1.5)
    h, weights = conv.log_zoom.exp(), conv.complex_weight.view(3, 3, 2, 4)
    expected = F.linear(x, conv.weight, conv.bias)
    for j, weight in enumerate(weights, 1):
        power = filtered(
            laplacian(graph, normalised), lambda lam, j=j: ((h * lam - 1j) / (h * lam + 1j)) ** j
        )
        assert_close((power @ (x + 0j)).norm(), x.norm())
        expected = expected + 2 * (
            power.real @ x @ weight[:, 0].T - power.imag @ x @ weight[:, 1].T
        )
    assert_close(conv(graph, x), expected)
    conv.solver, errors = "jacobi", []
    for conv.iterations in (0, 3, 150):
        errors.append((conv(graph, x) - expected).norm().item())
    assert errors[2] < 1e-8 and (not graph.num_edges or errors[0] > errors[1] > errors[2])


@pytest.mark.parametrize("solver", ["jacobi", "exact"])
def test_the_zoom_has_the_right_gradient(solver):
    conv, graph, x = randomised(nn.CayleyConv(2, 2, solver=solver)), random_graph(), features(9, 2)
    zoom = torch.tensor(0.3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(
        lambda z: torch.func.functional_call(conv, {"log_zoom": z}, (graph, x)), zoom
    )


@graphs
def test_a_free_filter_can_be_any_polynomial(graph):
    conv, x = nn.SpectralConv(1, 1, "free", bias=False).double(), features(graph.num_nodes, 1)
    conv.bind(graph)
    values, matrix = conv.basis.values, laplacian(graph)
    conv.weight.data = torch.ones_like(conv.weight)
    assert_close(conv(graph, x), x)
    conv.weight.data = (1 - 2 * values + values**2 / 3).view(-1, 1, 1)
    expected = x - 2 * matrix @ x + matrix @ matrix @ x / 3
    assert_close(conv(graph, x), expected)
    state = conv.state_dict()
    signs = (-1.0) ** torch.arange(len(values)).repeat_interleave(state["own_basis.indptr"].diff())
    conv.load_state_dict(state | {"own_basis.entries": state["own_basis.entries"] * signs})
    assert_close(conv(graph, x), expected)


@graphs
@pytest.mark.parametrize("kind", ["smooth", "smooth-rank", "free"])
def test_spectral_cnn_follows_its_equation_on_a_batch_of_signals(graph, kind):
    conv = nn.SpectralConv(3, 2, kind, 5).double()
    conv.bind(graph)
    randomised(conv)
    x, turned = torch.randn(4, graph.num_nodes, 3).double(), adjacency(conv.basis.analysis(graph))
    gains = (
        conv.weight if kind == "free" else torch.einsum("nq,qoi->noi", conv.splines, conv.weight)
    )
    expected = torch.einsum("nv,noi,nu,bui->bvo", turned, gains, turned, x) + conv.bias
    assert_close(conv(graph, x), expected)
    assert_close(conv(graph, x[1]), expected[1])


def test_splines_sum_to_one_and_give_an_equivariant_filter_on_a_cycle():
    matrix = spline_matrix(np.linspace(0.2, 1.7, 7), 4)
    np.testing.assert_allclose(matrix.sum(axis=1), 1)
    np.testing.assert_allclose(
        matrix[[0, 3, 6]] * 8, [[8, 0, 0, 0], [1, 3, 3, 1], [0, 0, 0, 8]], atol=1e-12
    )
    graph, x, new = ring(8), features(8, 3), torch.randperm(8)
    moved = Graph.from_edges(*(new[end] for end in graph.edges()), 8)
    first, second = nn.SpectralConv(3, 2).double(), nn.SpectralConv(3, 2).double()
    second.weight = first.weight
    assert_close(second(moved, x[new.argsort()])[new], first(graph, x))


@graphs
@pytest.mark.parametrize("pair", ["paper", "reference"])
@pytest.mark.parametrize(
    ("wavelets", "threshold"), [("chebyshev", 0), ("exact", 0), ("exact", 0.05)]
)
def test_gwnn_follows_its_equation(graph, pair, wavelets, threshold):
    conv, x = (
        nn.WaveletConv(4, 3, 0.8, pair, wavelets, 20, threshold).double(),
        features(graph.num_nodes, 4),
    )
    heat = torch.matrix_exp(-0.8 * laplacian(graph))
    back = torch.matrix_exp(0.8 * (heat if pair == "reference" else laplacian(graph)))
    if pair == "paper" and not threshold:
        assert_close(conv(graph, x), x @ conv.weight.T)
    conv.bind(graph)
    randomised(conv)
    heat, back = (each * (each.abs() >= threshold) for each in (heat, back))
    assert_close(conv(graph, x), back * conv.filter @ heat @ x @ conv.weight.T + conv.bias)


def test_polynomials_have_the_right_gradient_on_a_directed_graph():
    graph, x = (
        gcn_normalised(random_graph(30, 90, weighted=True, directed=True)),
        torch.randn(30, 5),
    )
    assert_fast_equals_plain(lambda x: ops.chebyshev(graph, x, [0.3, -1, 0.5, 2, 0.1]), x)
    assert_fast_equals_plain(lambda x: ops.pagerank_steps(graph, x, 0.2, 4), x)


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("gwnn", {}),
        ("gwnn", {"wavelets": "exact"}),
        ("spectral-cnn", {}),
        ("spectral-cnn", {"filter": "free"}),
    ],
)
def test_a_tied_model_keeps_its_graph_and_refuses_another(method, settings):
    tables = vicinal.checks._tables("node")
    model = quick_fit(**tables, target="y", method=method, **settings)
    model.save("m.vicinal")
    with pytest.raises(InputError, match="cannot be inductive"):
        quick_fit(**tables, target="y", method=method, inductive=True, **settings)
    loaded, edges = vicinal.load("m.vicinal"), tables["edges"]
    shuffled = {"source": edges["target"][::-1], "target": edges["source"][::-1]}
    assert loaded.predict(nodes=tables["nodes"], edges=shuffled).equals(model.predictions)
    with pytest.raises(InputError, match=r"tied to the graph that it was trained on.*chebnet"):
        loaded.predict(nodes=tables["nodes"], edges=edges | {"target": np.roll(edges["target"], 1)})


def test_an_optimiser_made_before_the_first_pass_trains_the_filter():
    net = vicinal.build("gwnn", 3, 2)
    optimiser = torch.optim.SGD(net.parameters(), lr=1)
    net(ring(6), torch.randn(6, 3)).square().sum().backward()
    optimiser.step()
    assert (net.last.filter != 1).all()


@pytest.mark.parametrize(
    ("method", "settings", "instead"),
    [
        ("spectral-cnn", {"eigenvectors": 0}, "chebnet"),
        ("gwnn", {"wavelets": "exact"}, "wavelets=chebyshev"),
        ("cayleynet", {"solver": "exact"}, "solver=jacobi"),
        ("ppnp", {"solver": "dense"}, "appnp"),
    ],
)
def test_dense_forms_refuse_a_large_graph(method, settings, instead):
    nodes = np.arange(20 * spectra.MOST_DENSE_NODES)
    graph = Graph.from_edges(nodes, np.roll(nodes, 1))
    with pytest.raises(InputError, match=instead):
        vicinal.build(method, 2, 2, hidden=2, **settings)(graph, torch.zeros(len(nodes), 2))


def test_walk_counts_tend_to_the_transition_matrix_and_ppmi_follows_its_formula():
    graph = random_graph(9, 16)
    step = F.normalize(adjacency(graph) + torch.eye(9), p=1)
    counts = walk_counts(graph, 10_000, 2, 2, rng=0)
    assert_close(
        torch.tensor(counts.toarray()) / 10_000,
        step + step.T - step.diag().diag(),
        atol=0.025,
        rtol=0,
    )
    counts = walk_counts(graph, 7, 4, 2, rng=0)
    c = torch.tensor(counts.toarray())
    assert c.sum() + c.trace() == 2 * 9 * 7 * 5
    p = (c * c.sum() / c.sum(1, keepdim=True) / c.sum(0)).log().clamp(min=0)
    scale = p.sum(1).pow(-0.5).nan_to_num(posinf=0)
    assert_close(adjacency(ppmi(counts)), scale[:, None] * p * scale)
    np.testing.assert_allclose(to_scipy(ppmi(counts)).toarray(), to_scipy(ppmi(counts)).toarray().T)


def test_dgcn_follows_its_loss():
    graph, x, options = random_graph(), features(9, 4), nn.StackOptions(hidden=5, dropout=0)
    second = ppmi(walk_counts(graph, 20, 3, 2, rng=0))
    net = randomised(nn.DGCN(4, 3, options, lambda graph: second, strength=2, ramp=2)).train()

    def branch(matrix):
        first, a = net.hidden[0].conv, adjacency(matrix)
        return F.linear(
            a @ F.linear(a @ x, first.weight, first.bias).relu(), net.last.weight, net.last.bias
        )

    gap = (
        (branch(gcn_normalised(graph)).softmax(1) - branch(second).softmax(1))
        .square()
        .sum(1)
        .mean()
    )
    for rising in (np.exp(-5), np.exp(-5 / 4), 1, 1):
        assert_close(net(graph, x), branch(gcn_normalised(graph)))
        assert_close(net.penalty(), 2 * rising * gap)
    net.second_matrix = gcn_normalised
    net(graph, x)
    assert net.penalty() == 0
