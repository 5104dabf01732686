"""PATCHY-SAN."""

import itertools

import numpy as np
import pytest
import torch
from helpers import adjacency, random_graph, randomised, undirected
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path
from torch.nn import functional as F
from torch.testing import assert_close

from vicinal import Graph, nn
from vicinal.data.read import read
from vicinal.data.source import Request
from vicinal.graph import Inputs, SparseRows, select
from vicinal.graph.fields import receptive_fields
from vicinal.graph.sparse import dense

LABELLINGS = ["wl", "degree", "betweenness", "pagerank", "eigenvector"]


def rings(*sizes):
    starts = np.cumsum([0, *sizes])
    pairs = [
        (s + k, s + (k + 1) % n) for s, n in zip(starts, sizes, strict=False) for k in range(n)
    ]
    return undirected(*pairs, nodes=sum(sizes))


def cliques_on_a_hub(count, size):
    members = [[0, *range(1 + size * c, 1 + size * (c + 1))] for c in range(count)]
    return undirected(
        *[p for m in members for p in itertools.combinations(m, 2)], nodes=1 + count * size
    )


FRUCHT = [-5, -2, -4, 2, 5, -2, 2, 5, -2, -5, 4, 2]
SYMMETRIC = {
    "ring": rings(13),
    "rings that 1-WL confuses": rings(3, 3, 3, 6, 6, 4, 5),
    "regular with no symmetry": undirected(
        *[(k, (k + d) % 12) for k in range(12) for d in (1, FRUCHT[k])], nodes=12
    ),
    "shrikhande": undirected(
        *[
            (4 * a + b, 4 * ((a + p) % 4) + (b + q) % 4)
            for a in range(4)
            for b in range(4)
            for p, q in ((1, 0), (0, 1), (1, 1))
        ],
        nodes=16,
    ),
    "hypercube": undirected(*[(k, k ^ 1 << bit) for k in range(32) for bit in range(5)], nodes=32),
    "star": cliques_on_a_hub(400, 1),
    "clique": cliques_on_a_hub(1, 60),
    "windmill": cliques_on_a_hub(25, 3),
    "no edges": undirected(nodes=50),
}


def relabelled(inputs, rng):
    graph, x, edge_attr = inputs
    new, shuffle = torch.tensor(rng.permutation(graph.num_nodes)), rng.permutation(graph.num_edges)
    moved = Graph.from_edges(*(new[end[shuffle]] for end in graph.edges()), graph.num_nodes)
    return Inputs(moved, x[new.argsort()], None if edge_attr is None else edge_attr[shuffle])


def assert_invariant(inputs, labelling, size=6):
    rng, tensors = np.random.default_rng(0), []
    for _ in range(4):
        fields = receptive_fields(relabelled(inputs, rng), size, 9, 2, labelling, edges=True)
        tensors.append((fields.node_tensor(), fields.edge_tensor()))
        assert all(map(torch.equal, tensors[0], tensors[-1]))


@pytest.mark.parametrize("labelling", LABELLINGS)
@pytest.mark.parametrize("graph", SYMMETRIC.values(), ids=SYMMETRIC)
def test_symmetric_graphs_give_identical_tensors(graph, labelling):
    for x in (
        torch.ones(graph.num_nodes, 1),
        (torch.arange(graph.num_nodes)[:, None] % 5 == 0).float(),
    ):
        assert_invariant(Inputs(graph, x), labelling, size=10)


@pytest.mark.parametrize("labelling", LABELLINGS)
@given(st.integers(0, 999), st.integers(2, 25), st.integers(0, 40))
def test_random_attributed_graphs_give_identical_tensors(labelling, seed, nodes, edges):
    graph = random_graph(nodes, edges, seed)
    x, hidden = torch.randint(2, (2, nodes, 1)).float()
    source, target = graph.at_ends(hidden)
    assert_invariant(Inputs(graph, x, source * target), labelling)


@pytest.mark.parametrize("labelling", LABELLINGS)
def test_fields_follow_the_labelling_and_the_distance(labelling):
    networkx = pytest.importorskip("networkx")
    graph = undirected(*networkx.gnm_random_graph(14, 24, seed=3).edges, nodes=14)
    a = adjacency(graph)
    score = {
        "betweenness": networkx.betweenness_centrality,
        "pagerank": networkx.pagerank,
        "eigenvector": networkx.eigenvector_centrality,
    }.get(labelling, lambda g: dict(g.degree))(networkx.from_numpy_array(a.numpy()))
    fields = receptive_fields(
        Inputs(graph, torch.ones(14, 1)), 5, 16, labelling=labelling, edges=True
    )
    roots = fields.slots[0, :14, 0]
    assert sorted(roots) == list(range(14))
    assert (np.diff([score[root] for root in roots]) <= 1e-4).all()
    assert not fields.node_tensor()[0, 14:].any()
    for slots, edges in zip(fields.slots[0, :14], fields.edge_tensor()[0], strict=False):
        distance = shortest_path(a.numpy(), indices=slots[0])
        assert distance[slots].tolist() == sorted(distance)[:5]
        assert_close(edges[..., 0].double(), a[slots][:, slots])


def test_equal_neighbourhoods_in_different_graphs_get_equal_fields():
    """A hub over a ring of 3 and a ring of 4: only the canonical tie-break orders the rim."""
    rim = [(1, 2), (2, 3), (3, 1), (4, 5), (5, 6), (6, 7), (7, 4)]
    tensors = []
    for tail in range(1, 8):
        graph = undirected(*rim, *[(0, k) for k in range(1, 8)], (tail, 8), nodes=9)
        tensors.append(
            receptive_fields(Inputs(graph, torch.ones(9, 1)), 8, edges=True).edge_tensor()[0]
        )
    assert all(torch.equal(tensors[0], other) for other in tensors)


def test_small_components_are_padded_and_sparse_features_work():
    x = torch.tensor([[1.0, 0], [0, 2], [3, 0]])
    for form in (x, SparseRows.of(x)):
        fields = receptive_fields(Inputs(undirected((0, 1), nodes=3), form), 3)
        assert fields.slots[:, 0].tolist() == [[0, 1, -1], [1, 0, -1], [2, -1, -1]]
        assert fields.node_tensor()[1, 0].tolist() == [[0, 2], [1, 0], [0, 0]]
        assert torch.equal(dense(fields.node_rows()), fields.node_tensor().flatten(1))


def test_the_network_is_the_papers_strided_convolution():
    inputs = Inputs(random_graph(14, 20), torch.randn(14, 3).double())
    net = randomised(nn.PatchySan(3, 2, 12, size=4, edge_width=1))
    fields, maps = net.prepare(inputs), []
    for tensor, linear, kernel in (
        (fields.node_tensor(), net.nodes, 4),
        (fields.edge_tensor(), net.edges, 16),
    ):
        weight = linear.weight.unflatten(1, (kernel, -1)).mT
        maps.append(F.conv1d(tensor.flatten(1, -2).mT, weight, linear.bias, stride=kernel))
    assert_close(net(*inputs), net.head(net.along(torch.cat(maps, 1).relu()).relu().flatten(1)))


def test_imdb_binary(real_data):
    graph = read(Request(data=real_data / "tu/IMDB-BINARY")).graph
    fields = receptive_fields(Inputs(graph, torch.ones(graph.num_nodes, 1)), 10, 20)
    assert (fields.slots[:, 0] >= 0).all()
    for member in range(0, 1000, 25):
        own = select(graph, [member]).graph
        assert_invariant(Inputs(own, torch.ones(own.num_nodes, 1)), "wl")
