import copy
import math
import pickle

import numpy as np
import pytest
import torch
from helpers import adjacency, arcs, awkward_graphs, column, random_graph, undirected
from hypothesis import given
from torch.testing import assert_close

from vicinal import Graph, InputError, ops
from vicinal.graph import Inputs, SparseRows, batch, block, to_undirected, unbatch, with_self_loops
from vicinal.graph.sparse import dense


def pairs(graph):
    return list(zip(*(end.tolist() for end in graph.edges()), strict=True))


def test_arcs_are_kept_exactly_as_given():
    given_pairs = [(2, 1), (0, 0), (2, 1), (1, 0)]
    graph = arcs(*given_pairs, nodes=4, weight=[1, 2, 3, 4])
    assert pairs(graph) == given_pairs
    assert graph.edge_weights().tolist() == [1, 2, 3, 4]


@given(awkward_graphs())
def test_transposed_and_copied(graph):
    assert_close(adjacency(graph.transposed), adjacency(graph).T)
    for twin in (pickle.loads(pickle.dumps(graph)), copy.deepcopy(graph)):
        assert pairs(twin) == pairs(graph)
        assert_close(adjacency(twin), adjacency(graph))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 3], [1, 1], 3), r"src\[1\] is 3"),
        (([0], [-1], 3), r"dst\[0\] is -1"),
        (([2**32], [0], 3), "outside the range"),
        (([0.5], [1], 3), "whole numbers"),
        (([0, 1], [1], 3), "shape"),
        (([0], [1], 2**31), "at most"),
        (([0, 1], [1, 2], 3, [1, math.nan]), "arc 1 is nan"),
        (([0], [1], 3, [math.inf]), "arc 0 is inf"),
        (([0], [1], 3, [1, 2]), "1 arcs"),
        (([0], [1], 3, torch.ones(1, requires_grad=True)), "learned weights"),
        (([0], [2], 3, None, [0, 2, 3]), "within its own graph"),
    ],
)
def test_bad_structure_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Graph.from_edges(*arguments)


def test_a_graph_cannot_be_changed():
    src, dst, weight = (
        torch.tensor([0], dtype=torch.int32),
        np.array([1], np.int32),
        np.array([2.0]),
    )
    graph = Graph.from_edges(src, dst, 3, weight)
    src[0], dst[0], weight[0] = 2, 2, 9
    graph.edges()[0].fill_(2)
    assert ops.aggregate(graph, column(1, 3, 5)).flatten().tolist() == [0, 2, 0]
    with pytest.raises(ValueError, match="read-only"):
        graph.indices[0] = 99
    with pytest.raises(AttributeError):
        graph.num_src = 1


def test_making_undirected_merges_repeats_once():
    plain = undirected((0, 1), (0, 1), (1, 0), (1, 2), nodes=3)
    assert plain.num_edges == 4
    assert ops.aggregate(plain, column(1, 0, 4), "mean")[1] == 2.5
    weighted = undirected((0, 1), (1, 0), (1, 2), (2, 2), nodes=3, weight=[2, 2, 5, 3])
    for graph in (weighted, to_undirected(weighted)):
        assert adjacency(graph).tolist() == [[0, 2, 0], [2, 0, 5], [0, 5, 3]]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_parallel_arcs_count_alike_on_every_path(dtype):
    graph = arcs((0, 1), (0, 1), (2, 1), nodes=3)
    assert ops.aggregate(graph, column(1, 0, 4, dtype=dtype), "mean")[1].item() == pytest.approx(2)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint32])
def test_pairs_that_collide_in_32_bits_stay_apart(dtype):
    graph = Graph.from_edges(np.array([0, 61356], dtype), np.array([1, 47297], dtype), 70_000)
    assert sorted(pairs(to_undirected(graph))) == [(0, 1), (1, 0), (47297, 61356), (61356, 47297)]


def test_each_node_gets_exactly_one_loop():
    graph = with_self_loops(arcs((0, 0), (0, 0), (0, 1), nodes=3, weight=[4, 4, 2]))
    assert adjacency(graph).tolist() == [[4, 0, 0], [2, 1, 0], [0, 0, 1]]


def test_trailing_nodes_and_graphs_without_edges():
    assert pairs(batch([arcs((0, 1), nodes=4), arcs((0, 1), nodes=2)])) == [(0, 1), (4, 5)]
    joined = batch([undirected((0, 1), nodes=2), arcs(nodes=1), arcs(nodes=0)])
    for reduce, expected in (("sum", [-3, -7, 0]), ("mean", [-1.5, -7, 0]), ("max", [-1, -7, 0])):
        assert ops.segment_reduce(joined, -column(1, 2, 7), reduce).flatten().tolist() == expected
    assert [graph.num_nodes for graph in unbatch(joined)] == [2, 1, 0]


@pytest.mark.parametrize("form", [torch.clone, SparseRows.of])
def test_selecting_from_a_batch_equals_batching_the_selection(form):
    graphs = [random_graph(5 + seed, 9, seed, weighted=True, directed=True) for seed in range(4)]
    xs = [torch.randn(graph.num_nodes, 2) for graph in graphs]
    attrs = [graph.edge_weights()[:, None] for graph in graphs]
    picked = Inputs(batch(graphs), form(torch.cat(xs)), torch.cat(attrs)).select([3, 0, 3])
    assert_close(adjacency(picked.graph), adjacency(batch([graphs[3], graphs[0], graphs[3]])))
    assert_close(dense(picked.x), torch.cat([xs[3], xs[0], xs[3]]))
    assert_close(picked.edge_attr[:, 0], picked.graph.edge_weights())
    assert [pairs(graph) for graph in unbatch(batch(graphs))] == [pairs(graph) for graph in graphs]


def test_a_block_lists_its_targets_first():
    graph = arcs((0, 3), (4, 3), (3, 1), (2, 0), nodes=5)
    part, nodes, edges = block(graph, [3, 1])
    assert (nodes.tolist(), edges.tolist(), part.num_dst) == ([3, 1, 0, 4], [0, 1, 2], 2)
    assert part.parent_degree.tolist() == [3, 2, 2, 1]
