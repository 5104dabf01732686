import numpy as np
import pytest
import torch
from helpers import adjacency, features, quick_fit, random_graph, randomised, undirected
from torch.nn import functional as F
from torch.testing import assert_close
from torch_geometric import nn as pyg

import vicinal
from vicinal import InputError, nn
from vicinal.api.job import Job
from vicinal.graph import SparseRows, full_blocks, gcn_normalised, smoothing, to_undirected
from vicinal.training import pseudo_labels
from vicinal.training.pseudo_labels import CLOSED, OPEN

GRAPH = random_graph(12, 26, weighted=True)
S, EDGES = adjacency(gcn_normalised(GRAPH)), (torch.stack(GRAPH.edges()), GRAPH.edge_weights())


@pytest.mark.parametrize("solver", ["iterative", "dense"])
@pytest.mark.parametrize("teleport", [0.02, 0.1, 1.0])
def test_ppnp_is_the_linear_solve_in_value_and_gradient(solver, teleport):
    h, upstream = features(12, 3).requires_grad_(), features(12, 3)
    out = nn.PPNP(teleport, solver)(GRAPH, h)
    exact = teleport * torch.linalg.solve(torch.eye(12) - (1 - teleport) * S, h)
    assert_close(out, exact)
    assert_close(*(torch.autograd.grad(each, h, upstream) for each in (out, exact)))
    assert_close(nn.PPNP(teleport, solver)(GRAPH, h.float()), exact.float(), atol=2e-5, rtol=0)


def test_ppnp_reads_a_directed_graph_as_undirected():
    graph, h = random_graph(directed=True), features(9, 2)
    assert_close(nn.PPNP()(graph, h), nn.PPNP()(to_undirected(graph), h))


def test_appnp_follows_its_equation_and_tends_to_ppnp():
    h = features(12, 3)
    exact, z = nn.PPNP(0.2)(GRAPH, h), h
    for steps in range(1, 6):
        z = 0.8 * S @ z + 0.2 * h
        assert_close(nn.APPNP(steps, 0.2)(GRAPH, h), z)
        assert (z - exact).norm() <= 0.8**steps * (h - exact).norm()
    assert_close(pyg.APPNP(5, 0.2)(h, *EDGES), z)
    assert_close(nn.APPNP(3, 1.0)(GRAPH, h), h)
    assert_close(nn.APPNP(3, 0.0)(GRAPH, h), S.matrix_power(3) @ h)


def test_appnps_edge_dropout_is_fresh_at_each_step_and_so_unbiased():
    h, layer = torch.rand(12, 1), nn.APPNP(3, 0.2, dropout=0.3)
    draws = torch.stack([layer(GRAPH, h) for _ in range(1500)])
    assert (draws.std(0) > 0.01).all()
    assert_close(draws.mean(0), layer.eval()(GRAPH, h), atol=0.04, rtol=0)


def test_appnp_predicts_then_propagates():
    net, x = randomised(vicinal.build("appnp", 4, 3, steps=2, teleport=0.3)), features(12, 4)
    h = net.predictor.last.linear(net.predictor.hidden[0].conv.linear(x).relu())
    assert_close(net(GRAPH, x), 0.7 * S @ (0.7 * S @ h + 0.3 * h) + 0.3 * h)


@pytest.mark.parametrize("mode", ["concat", "max", "lstm"])
def test_jknet_follows_its_equation_and_agrees_with_pyg(mode):
    net, x = (
        randomised(vicinal.build("jknet", 4, 3, hidden=6, layers=3, jump=mode)),
        features(12, 4),
    )
    states = [x]
    for layer in net.hidden:
        states.append(F.linear(S @ states[-1], layer.conv.weight, layer.conv.bias).relu())
    theirs = pyg.JumpingKnowledge(mode.replace("concat", "cat"), 6, 3).double()
    theirs.load_state_dict({k.replace("score", "att"): v for k, v in net.jump.state_dict().items()})
    assert_close(net(GRAPH, x), net.head(theirs(states[1:])))
    assert_close(net.jump(states[1:2]), states[1])
    if mode == "lstm":
        net.jump.score.weight.data.zero_()
        assert_close(net.jump(states[1:]), sum(states[1:]) / 3)
    if mode == "max":
        assert_close(net.jump(states[:0:-1]), torch.stack(states[1:]).amax(0))


def test_the_gated_residual_and_the_input_layer_follow_their_equations():
    net = randomised(
        vicinal.build(
            "gcn", 4, 3, hidden=6, layers=1, head=True, input_layer=True, residual="gated"
        )
    )
    x, (layer,) = features(12, 4), net.hidden
    h = net.first(x)
    new, gate = (F.linear(S @ h, conv.weight, conv.bias) for conv in (layer.conv, layer.gate))
    assert_close(net(GRAPH, x), net.head(gate.sigmoid() * new.relu() + (1 - gate.sigmoid()) * h))


STACKED = [m.name for m in vicinal.methods.catalogue() if issubclass(m.options, nn.StackOptions)]
CONNECTIONS = [
    {"residual": "gated", "norm": "batch", "jump": "lstm", "jump_input": True},
    {"residual": "identity", "norm": "layer", "jump": "max", "input_layer": True},
]


@pytest.mark.parametrize("options", CONNECTIONS, ids=["gated", "identity"])
@pytest.mark.parametrize("name", STACKED)
def test_every_convolution_has_every_connection(name, options):
    from vicinal.graph import Inputs
    from vicinal.training.inference import Chunks

    own = {"variant": "power"} if name == "dcnn" else {"adversarial": 0} if name == "arga" else {}
    net, x = (
        vicinal.build(name, 4, 3, hidden=8, layers=3, **options, **own).eval(),
        torch.randn(12, 4),
    )
    out = net(GRAPH, x)
    out.sum().backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in net.parameters())
    if net.blocks:
        blocks = full_blocks(GRAPH, [5, 2], 3)
        assert_close(net(blocks, x[blocks.input_nodes]), out[[5, 2]])
        assert_close(net.by_layers(Chunks(Inputs(GRAPH, x), x.device, most=9), x, False), out)


@pytest.mark.parametrize("steps", [0, 1, 3])
def test_sgc_and_gfnn_follow_their_equations(steps):
    x = features(12, 4).relu()
    smooth, sgc, gfnn = S.matrix_power(steps) @ x, nn.SGC(4, 3, steps), nn.GFNN(4, 3, steps, 5)
    for rows in (x, x.float(), SparseRows.of(x.float())):
        kind = torch.float64 if rows is x else torch.float32
        assert_close(sgc.to(kind)(GRAPH, rows), sgc.head(smooth.to(kind)))
        hidden = F.prelu(gfnn.to(kind).head[0](smooth.to(kind)), gfnn.head[1].weight)
        assert_close(gfnn(GRAPH, rows), gfnn.head[-1](hidden))
    theirs = pyg.SGConv(4, 3, steps).double()
    theirs.lin.load_state_dict(sgc.head.state_dict())
    assert_close(sgc.double()(GRAPH, x), theirs(x, *EDGES))


def test_sgc_never_reuses_the_features_of_another_graph_or_of_edited_rows():
    net, x, other = nn.SGC(4, 3), torch.randn(12, 4), random_graph(12, 30, seed=5)
    for graph in (GRAPH, other, GRAPH):
        x[3] += 1
        assert_close(
            net(graph, x), net.head(adjacency(gcn_normalised(graph)).float().matrix_power(2) @ x)
        )


def test_gfnn_separates_concentric_circles_and_sgc_cannot():
    from scipy.spatial import KDTree

    rng = np.random.default_rng(0)
    y, angle = rng.integers(2, size=800), rng.uniform(0, 2 * np.pi, 800)
    points = (1 + y[:, None]) * np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(
        0, 0.2, (800, 2)
    )
    edges = {
        "source": np.arange(800).repeat(5),
        "target": KDTree(points).query(points, 6)[1][:, 1:].ravel(),
    }
    nodes = {"id": np.arange(800), "a": points[:, 0], "b": points[:, 1], "y": y}
    sgc, gfnn = (
        quick_fit(nodes=nodes, edges=edges, target="y", method=m, epochs=100).metrics["test"]
        for m in ("sgc", "gfnn")
    )
    assert gfnn["accuracy"] > 0.9 and sgc["accuracy"] < 0.7


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("self_loops", [True, False])
def test_smoothing_follows_its_equation(symmetric, self_loops):
    a = adjacency(GRAPH) + torch.eye(12) * self_loops
    a[-1, -1], degree = 1, a.sum(1)
    degree[-1] = 1
    mixing = a / (degree[:, None] * degree).sqrt() if symmetric else a / degree[:, None]
    assert_close(
        adjacency(smoothing(GRAPH, 0.3, symmetric, self_loops)),
        0.7 * torch.eye(12).double() + 0.3 * mixing,
    )
    assert_close(adjacency(smoothing(GRAPH, 1, symmetric, self_loops)), mixing)


def test_smoothing_converges_in_each_component_and_the_energy_never_rises():
    graph, x = undirected((0, 1), (1, 2), (3, 4), (4, 5), (5, 3), (5, 6), nodes=7), features(7, 2)
    degree = adjacency(graph).sum(1, keepdim=True) + 1
    walk, both = (
        nn.LaplacianSmoothing(400, 0.8, symmetric)(graph, x) for symmetric in (False, True)
    )
    for own in (slice(0, 3), slice(3, 7)):
        d = degree[own]
        assert_close(walk[own], ((d * x[own]).sum(0) / d.sum()).expand(len(d), 2))
        assert_close(both[own], d.sqrt() * (d.sqrt() * x[own]).sum(0) / d.sum())
    energies = [
        nn.dirichlet_energy(graph, nn.LaplacianSmoothing(k, 0.8)(graph, x)) for k in range(8)
    ]
    assert (torch.stack(energies).diff() < 0).all() and energies[-1] > 0


def test_absorption_equals_the_dense_inverse():
    graph, classes = random_graph(40, 55, weighted=True), np.full(40, OPEN)
    classes[[0, 5, 9, 20]], classes[[1, 2]] = [0, 1, 0, 2], CLOSED
    a = adjacency(graph).numpy()
    inverse = np.linalg.inv(np.diag(a.sum(1) + 1e-6) - a)
    exact = inverse @ (classes[:, None] == np.arange(3))
    scores = pseudo_labels.absorption(graph, classes)
    np.testing.assert_allclose(scores, exact, rtol=1e-8)
    wanted = np.array([4, 3, 50])
    chosen = pseudo_labels.highest(scores, classes, wanted)
    assert (chosen == pseudo_labels.highest(exact, classes, wanted)).all()
    assert chosen.sum(0)[:2].tolist() == [4, 3] and not chosen[[0, 1, 2, 5, 9, 20, 39]].any()
    everyone = np.where(np.arange(40) % 2, 0, 1)
    np.testing.assert_allclose(1e-6 * pseudo_labels.absorption(graph, everyone).sum(1), 1)


def test_quotas_and_conflicts():
    ring = undirected(*[(i, (i + 1) % 40) for i in range(40)], nodes=40)
    assert pseudo_labels.quotas(ring, np.array([0, 0, 1, *[OPEN] * 37]), layers=2).tolist() == [
        20,
        10,
    ]
    chosen = np.array([[0, 0], [1, 1], [0, 1], [0, 0]], bool)
    assert pseudo_labels.with_chosen(np.array([0, OPEN, OPEN, OPEN]), chosen).tolist() == [
        0,
        OPEN,
        1,
        OPEN,
    ]


def test_pseudo_labels_combine_as_sets_and_rest_on_training_labels_alone(monkeypatch):
    rng, node = np.random.default_rng(0), np.arange(200)
    part = np.resize(["train", "validation", *["test"] * 8], 200)
    nodes = {"id": node, "x": rng.normal(node // 100, 1), "y": node // 100, "split": part}
    edges = {
        "source": node.repeat(3),
        "target": node.repeat(3) // 100 * 100 + rng.integers(100, size=600),
    }
    jobs, taught = [], Job.taught
    monkeypatch.setattr(Job, "taught", lambda *own: jobs.append(taught(*own)) or jobs[-1])

    def labelled(method, table=nodes, **options):
        model = quick_fit(nodes=table, edges=edges, target="y", method=method, added=60, **options)
        items = jobs[-1].split.train
        assert model.metrics["rows"]["train"] == 20 and "validation" not in part[items]
        return set(zip(items, jobs[-1].values[0][items, 0], strict=True))

    walks, network = labelled("co-training"), labelled("self-training")
    assert (
        len(walks) == 80 and all(code == item // 100 for item, code in walks) and network != walks
    )
    assert labelled("co-training", combine="intersection") == walks & network
    either = walks | network
    assert labelled("self-training", combine="union") == {
        (i, c) for i, c in either if (i, 1 - c) not in either
    }
    scrambled = nodes | {"y": np.where(part == "test", rng.integers(2, size=200), nodes["y"])}
    assert labelled("co-training", scrambled, combine="intersection") == walks & network
    with pytest.raises(InputError, match="one target, of classes"):
        quick_fit(nodes=nodes, edges=edges, target="x", method="co-training")
