import itertools

import numpy as np
import pytest
import torch
from helpers import adjacency, features, random_graph, undirected

import vicinal
from vicinal.graph import block, gcn_normalised
from vicinal.sampling import (
    LayerSampler,
    NeighborSampler,
    Walks,
    WalkSampler,
    column_importance,
    layers,
    walk_neighbourhoods,
)


def sampled_matrix(blocks, nodes):
    rows = adjacency(gcn_normalised(blocks.graphs[0]))
    return rows.new_zeros(len(rows), nodes).index_add(1, blocks.input_nodes, rows)


def test_importance_is_the_squared_column_norm():
    graph = random_graph(weighted=True, directed=True)
    squares = adjacency(gcn_normalised(graph)).square().sum(0)
    np.testing.assert_allclose(column_importance(graph), squares / squares.sum())
    ring = undirected(*[(i, (i + 1) % 6) for i in range(6)], nodes=6)
    np.testing.assert_allclose(column_importance(ring), 1 / 6)


@pytest.mark.parametrize("nearby", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_fastgcn_has_the_papers_mean_and_variance_by_enumeration(nearby, weighted, monkeypatch):
    graph, seeds, size = random_graph(7, 8, weighted=weighted), [2, 0], 2
    exact, h = adjacency(gcn_normalised(graph))[seeds], features(7, 1)[:, 0]
    candidates = block(graph, seeds).nodes
    assert len(candidates) < 7
    q = torch.tensor(column_importance(graph))
    if nearby:
        q = q / q[candidates].sum()
    chances = [*q[candidates].tolist(), 1 - float(q[candidates].sum())]
    mean, square = 0, 0
    for outcome in itertools.product(range(len(chances)), repeat=size):

        def fixed(chance, count, key, outcome=outcome):
            np.testing.assert_allclose(chance[:-1], chances[:-1])
            return np.bincount(outcome, minlength=len(chance))

        monkeypatch.setattr(layers, "draw_from", fixed)
        matrix = sampled_matrix(LayerSampler(graph, [size], nearby=nearby).sample(seeds), 7)
        chance = np.prod([chances[each] for each in outcome])
        mean, square = mean + chance * matrix, square + chance * (matrix @ h) ** 2
    torch.testing.assert_close(mean, exact)
    variance = (exact.square() @ (h.square() / q) - (exact @ h) ** 2) / size
    torch.testing.assert_close(square - (exact @ h) ** 2, variance)


def test_fastgcns_own_draws_average_to_the_matrix():
    graph = random_graph(7, 8)
    sampler = LayerSampler(graph, [200])
    mean = sum(sampled_matrix(sampler.sample([2, 0]), 7) for _ in range(200)) / 200
    torch.testing.assert_close(mean, adjacency(gcn_normalised(graph))[[2, 0]], atol=0.02, rtol=0)


@pytest.mark.parametrize(("hops", "restart"), [(1, 0.0), (2, 0.0), (1, 0.4)])
def test_visits_tend_to_powers_of_the_transition_matrix(hops, restart):
    graph = random_graph(8, 16)
    step = torch.nn.functional.normalize(adjacency(graph), p=1).matrix_power(hops)
    place, visits = torch.eye(8).double(), 0
    for _ in range(3):
        place = ((1 - restart) * place + restart * torch.eye(8)) @ step
        visits = visits + place
    expected = torch.nn.functional.normalize(visits.fill_diagonal_(0), p=1)
    walks = Walks(neighbours=8, walks=20_000, walk_length=3, walk_hops=hops, restart=restart)
    found = adjacency(walk_neighbourhoods(graph, walks))
    torch.testing.assert_close(found, expected, atol=0.015, rtol=0)


def test_only_the_most_visited_nodes_are_kept():
    graph = undirected((0, 1), (1, 2), (1, 3), (1, 4), (0, 5), (5, 6), nodes=7)
    near = walk_neighbourhoods(graph, Walks(neighbours=2, walks=2000))
    assert sorted(near.indices[:2]) == [1, 5] and near.indptr[1] == 2
    np.testing.assert_allclose(near.degree, 1)


SAMPLERS = {
    "neighbours": lambda graph, hops: NeighborSampler(graph, [2] * hops, replace="mixed"),
    "layers": lambda graph, hops: LayerSampler(graph, [6] * hops),
    "walks": lambda graph, hops: WalkSampler(graph, hops, neighbours=3),
}
LOCAL = [
    m for m in vicinal.methods.catalogue() if "node" in m.tasks and "blocks" not in m.exemptions
]


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("method", LOCAL, ids=lambda method: method.name)
def test_any_local_method_runs_on_any_samplers_blocks(method, sampler):
    graph = random_graph(30, 70)
    net = vicinal.build(method.name, 5, 3)
    blocks = SAMPLERS[sampler](graph, net.blocks).sample([4, 29, 11])
    out = net(blocks, torch.randn(30, 5)[blocks.input_nodes])
    out.sum().backward()
    grads = [each.grad for each in net.parameters() if each.grad is not None]
    assert out.shape == (3, 3) and grads and all(each.isfinite().all() for each in (out, *grads))
