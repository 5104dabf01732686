import itertools
import math
from collections import Counter

import numpy as np
import pytest
import torch
from helpers import adjacency, features, python, random_graph
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import vicinal
from vicinal import InputError, ops
from vicinal.graph import Graph, gcn_normalised
from vicinal.sampling import NeighborSampler


def stars(leaves, copies, weight=None):
    """Many hubs that hear the same leaves, so that one call makes many independent draws."""
    src, dst = np.tile(np.arange(leaves), copies), leaves + np.arange(copies).repeat(leaves)
    weight = None if weight is None else np.tile(weight, copies)
    return Graph.from_edges(src, dst, weight=weight), leaves + np.arange(copies)


def draws(graph, hubs, size, **options):
    """For each hub, the leaves that it drew and their weights."""
    blocks = NeighborSampler(graph, [size], **options).sample(hubs)
    (block,) = blocks
    leaves = blocks.input_nodes.numpy()[block.indices]
    return leaves.reshape(len(hubs), -1), block.weight.reshape(len(hubs), -1)


@pytest.mark.parametrize(
    ("degree", "size", "replace", "repeats"),
    [(5, 2, "never", False), (5, 3, "mixed", False), (4, 2, "always", True), (2, 3, "mixed", True)],
)
def test_even_draws_are_unbiased_by_enumeration(degree, size, replace, repeats):
    own = np.arange(1.0, degree + 1)
    leaves, weights = draws(*stars(degree, 6000, own), size, replace=replace)
    orders = itertools.product(range(degree), repeat=size)
    possible = Counter(tuple(sorted(o)) for o in orders if repeats or len(set(o)) == size)
    chance = {outcome: count / possible.total() for outcome, count in possible.items()}
    seen = Counter(map(tuple, np.sort(leaves, axis=1).tolist()))
    assert set(seen) == set(chance)
    assert chisquare([seen[o] for o in chance], [6000 * p for p in chance.values()]).pvalue > 1e-3
    rows = {
        tuple(sorted(drawn)): np.bincount(drawn, weight, degree)
        for drawn, weight in zip(leaves.tolist(), weights, strict=True)
    }
    np.testing.assert_allclose(sum(chance[o] * rows[o] for o in chance), own)


@pytest.mark.parametrize(("degree", "size"), [(20, 3), (60, 40), (400, 50)])
def test_the_sampled_mean_has_the_textbook_variance(degree, size):
    leaves, _ = draws(*stars(degree, 4000), size)
    assert (np.diff(np.sort(leaves, axis=1)) > 0).all()
    variance = np.arange(degree).var() / size * (degree - size) / (degree - 1)
    means = leaves.mean(axis=1)
    assert abs(means.mean() - (degree - 1) / 2) < 4 * math.sqrt(variance / 4000)
    assert means.var() == pytest.approx(variance, rel=0.1)


@pytest.mark.parametrize(
    ("replace", "expected"),
    [("never", [0, 0.1, 0.2, 0.7, 1]), ("always", [0, 0.05, 0.1, 0.35, 1.5])],
)
def test_weighted_draws_follow_the_weights_and_are_unbiased(replace, expected):
    own, copies = np.array([0, 1, 2, 7, 30.0]), 20_000
    leaves, weights = draws(*stars(5, copies, own), 2, replace=replace, weighted=True)
    times = np.bincount(leaves.ravel(), minlength=5) / copies
    np.testing.assert_allclose(times, expected, atol=0.015)
    assert times[0] == 0
    np.testing.assert_allclose(weights * np.array(expected)[leaves], own[leaves])


@given(
    st.integers(0, 99),
    st.sampled_from(["never", "always", "mixed"]),
    st.booleans(),
    st.lists(st.sampled_from([0, 1, 3, 40]), min_size=1, max_size=3),
)
def test_blocks_hold_real_arcs_in_the_right_numbers(seed, replace, weighted, fanouts):
    graph = random_graph(30, 90, seed, weighted=weighted, directed=True)
    seeds = np.random.default_rng(seed).integers(30, size=5)
    blocks = NeighborSampler(graph, fanouts, seed, replace=replace, weighted=weighted).sample(seeds)
    nodes, (src, dst) = blocks.input_nodes, graph.edges()
    assert nodes[:5].tolist() == seeds.tolist()
    for block, edges, fanout in zip(blocks, blocks.edges, reversed(fanouts), strict=True):
        assert torch.equal(nodes[block.edges()[0]], src[edges])
        assert torch.equal(nodes[block.edges()[1]], dst[edges])
        degree = np.diff(graph.indptr)[nodes[: block.num_dst]]
        wanted = np.minimum(degree, fanout) if replace == "never" else fanout * (degree > 0)
        assert np.diff(block.indptr).tolist() == wanted.tolist()


@pytest.mark.parametrize("method", ["gcn", "sage", "gat", "gin", "monet", "gaan"])
@pytest.mark.parametrize("fanout", [-1, 50])
def test_with_every_neighbour_a_batch_equals_the_whole_graph(method, fanout):
    plain = random_graph(40, 90, weighted=True)
    src, dst = (torch.cat([end, torch.tensor([3, 17])]) for end in plain.edges())
    graph = Graph.from_edges(src, dst, 40, np.append(plain.edge_weights(), [2.5, 0.5]))
    net, x, seeds = vicinal.build(method, 6, 3).double().eval(), features(40, 6), [17, 3, 39, 3]
    blocks = NeighborSampler(graph, [fanout] * 2).sample(seeds)
    torch.testing.assert_close(net(blocks, x[blocks.input_nodes]), net(graph, x)[seeds])


def test_gcns_matrix_is_unbiased_and_a_maximum_is_not_scaled_up():
    graph, total = random_graph(8, 30), torch.zeros(8, 8).double()
    sampler, x = NeighborSampler(graph, [2]), torch.rand(8, 3)
    for _ in range(1500):
        (block,) = sampler.sample(np.arange(8))
        total += adjacency(gcn_normalised(block))
    torch.testing.assert_close(total / 1500, adjacency(gcn_normalised(graph)), atol=0.025, rtol=0)
    assert (ops.aggregate(block, x, "max") <= ops.aggregate(graph, x, "max")).all()
    assert torch.equal(ops.top_k(block, x, 1)[:, 0], ops.aggregate(block, x, "max"))


def test_a_nodes_draw_depends_on_the_seed_and_step_alone():
    graph, hubs = stars(20, 50)

    def drawn(seed, step, seeds):
        blocks = NeighborSampler(graph, [3], seed).sample(seeds, step)
        return blocks.input_nodes[blocks.graphs[0].edges()[0]].tolist()

    assert drawn(0, 0, hubs)[-3:] == drawn(0, 0, hubs[-1:])
    assert drawn(0, 0, hubs) not in (drawn(1, 0, hubs), drawn(0, 1, hubs))


def test_samples_are_the_same_in_any_process_thread_count_or_worker():
    code = """
import hashlib, numpy as np, torch, vicinal
from torch.utils.data import DataLoader
rng = np.random.default_rng(0)
src, dst = rng.integers(3000, size=(2, 60_000))
graph = vicinal.Graph.from_edges([*range(1, 21), *src + 21], [0] * 20 + [*dst + 21])
vicinal.ops.aggregate(graph, torch.randn(graph.num_nodes, 64))
sampler = vicinal.sampling.NeighborSampler(graph, [3, 10], seed=0)
def sample(steps):
    return sampler.sample(np.arange(2000), steps[0]).input_nodes
for workers in (0, 2):
    batches = list(DataLoader(range(4), num_workers=workers, collate_fn=sample))
    assert len({tuple(nodes.tolist()) for nodes in batches}) == 4
    print(hashlib.sha256(torch.cat(batches).numpy().tobytes()).hexdigest())
"""
    lines = [line for n in "12" for line in python(code, OMP_NUM_THREADS=n).splitlines()]
    assert len(lines) == 4 and len(set(lines)) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: NeighborSampler(g, []), "at least one layer"),
        (lambda g: NeighborSampler(g, [-2]), "Fan-outs"),
        (lambda g: NeighborSampler(g, [2], seed=-1), "seed"),
        (lambda g: NeighborSampler(g, [2], replace="often"), "replacement"),
        (lambda g: NeighborSampler(g, [2]).sample([9]), "outside the range"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(InputError, match=message):
        call(random_graph())


def test_no_seeds_give_no_rows():
    blocks = NeighborSampler(random_graph(), [2, 2]).sample([])
    assert vicinal.build("sage", 4, 2)(blocks, torch.zeros(0, 4)).shape == (0, 2)
