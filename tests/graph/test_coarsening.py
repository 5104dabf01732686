import itertools

import numpy as np
import pytest
import torch
from helpers import adjacency, features, random_graph, undirected
from scipy.sparse.csgraph import connected_components
from torch.testing import assert_close

from vicinal import InputError, nn
from vicinal.graph import batch
from vicinal.graph.coarsening import COARSENINGS, agglomerative, graclus, kron, spectral, tree_order

CLIQUES = [pair for start in (0, 4) for pair in itertools.combinations(range(start, start + 4), 2)]
BARBELL = undirected(*CLIQUES, (3, 4), nodes=8, weight=[1] * 12 + [0.1])


def partition(cluster):
    return sorted(np.flatnonzero(cluster == each).tolist() for each in set(cluster))


def resistances(a):
    inverse = torch.linalg.pinv(a.sum(1).diag() - a, hermitian=True, atol=1e-9)
    return inverse.diag()[:, None] + inverse.diag() - 2 * inverse


@pytest.mark.parametrize("name", COARSENINGS)
def test_clusters_partition_each_graph_of_a_batch(name):
    graph = batch(
        [random_graph(20, 25, weighted=True), undirected(nodes=1), random_graph(12, 5, 1)]
    )
    cluster, coarse = COARSENINGS[name](graph)
    assert sorted(set(cluster)) == list(range(coarse.num_nodes))
    assert coarse.num_nodes < graph.num_nodes
    assert (coarse.membership.targets[cluster] == graph.membership.targets).all()
    if name != "kron":
        s = torch.eye(coarse.num_nodes).double()[cluster]
        expected = s.T @ adjacency(graph) @ s
        if name == "agglomerative":
            expected = (expected / expected.sum(1, keepdim=True)).nan_to_num()
        assert_close(adjacency(coarse), expected)


def test_agglomerative():
    assert partition(agglomerative(BARBELL, epsilon=0.5).cluster) == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert agglomerative(BARBELL, epsilon=1).graph.num_nodes == 8
    assert np.bincount(agglomerative(BARBELL, most=1).cluster).max() == 2
    graph = random_graph(30, 40)
    for nodes in partition(agglomerative(graph).cluster):
        assert connected_components(adjacency(graph)[nodes][:, nodes].numpy())[0] == 1


def test_spectral_recovers_blocks_and_components():
    assert partition(spectral(BARBELL, stride=4).cluster) == [[0, 1, 2, 3], [4, 5, 6, 7]]
    parts = undirected((0, 1), (1, 2), (3, 4), nodes=6)
    assert partition(spectral(parts).cluster) == [[0, 1, 2], [3, 4], [5]]
    with pytest.raises(InputError, match="graclus"):
        spectral(undirected(nodes=5001))


def test_graclus_pairs_the_best_neighbours():
    path = undirected((0, 1), (1, 2), (2, 3), nodes=4, weight=[5, 1, 5])
    assert partition(graclus(path, np.random.default_rng(1)).cluster) == [[0, 1], [2, 3]]
    graph = random_graph(40, 60)
    first, again = (graclus(graph, np.random.default_rng(3)).cluster for _ in range(2))
    assert (first == again).all()
    a, groups = adjacency(graph), partition(first)
    singles = [group[0] for group in groups if len(group) == 1]
    assert all(len(group) == 1 or (len(group) == 2 and a[*group]) for group in groups)
    assert not a[singles][:, singles].any()


@pytest.mark.parametrize("reduce", ["max", "mean"])
def test_tree_pooling_equals_pooling_by_cluster(reduce):
    first = graclus(random_graph(25, 30))
    second, x = graclus(first.graph), -features(25, 3).abs()
    order = tree_order([first, second])
    assert sorted(order[order >= 0]) == list(range(25))
    expected = nn.cluster_pool(x, second.cluster[first.cluster], second.graph.num_nodes, reduce)
    assert_close(nn.tree_pool(x, order, 4, reduce), expected)


def test_kron_reduction():
    path = undirected((0, 1), (1, 2), (2, 3), (3, 4), nodes=5)
    cluster, coarse = kron(path)
    assert cluster[[0, 2, 4]].tolist() == [0, 1, 2]
    assert_close(adjacency(coarse), adjacency(undirected((0, 1), (1, 2), nodes=3)) / 2)
    weight = np.random.default_rng(0).random(13) + 0.5
    graph = undirected(*CLIQUES, (3, 4), nodes=8, weight=weight)
    a = adjacency(graph)
    top = torch.linalg.eigh(a.sum(1).diag() - a).eigenvectors[:, -1]
    kept = top * top[0] >= 0
    assert_close(resistances(adjacency(kron(graph).graph)), resistances(a)[kept][:, kept])


def test_kron_sparsification_is_connected_and_unbiased():
    graph, rng = (
        undirected(*[(k, (k + d) % 12) for k in range(12) for d in (1, 3)], nodes=12),
        np.random.default_rng(0),
    )
    samples = [adjacency(kron(graph, rng, draws=3).graph) for _ in range(200)]
    assert all(connected_components(sample.numpy())[0] == 1 for sample in samples)
    assert_close(torch.stack(samples).mean(0), adjacency(kron(graph).graph), atol=0.12, rtol=0)
