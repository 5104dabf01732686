from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import arcs, quick_fit, random_graph, undirected
from hypothesis import given
from hypothesis import strategies as st

import vicinal
from vicinal import InputError, memory, nn
from vicinal.graph import Graph, Inputs, batch, wl_features, wl_kernel, wl_test

PATH, TRIANGLE = undirected((0, 1), (1, 2), nodes=3), undirected((0, 1), (1, 2), (2, 0), nodes=3)


def test_what_the_test_can_and_cannot_tell_apart():
    hexagon = undirected(*[(i, (i + 1) % 6) for i in range(6)], nodes=6)
    assert not wl_test(hexagon, batch([TRIANGLE, TRIANGLE]))
    assert wl_test(PATH, TRIANGLE) and wl_test(TRIANGLE, hexagon)
    assert wl_test(PATH, PATH, labels=([1, 0, 0], [0, 1, 0]))
    assert not wl_test(PATH, PATH, labels=([1, 0, 0], [0, 0, 1]))
    assert wl_test(PATH, PATH, edge_labels=([0, 0, 0, 0], [0, 1, 0, 1]))
    assert wl_test(arcs((0, 1), (0, 2), nodes=3), arcs((1, 0), (2, 0), nodes=3))
    # These differ only far from the ends, after several rounds.
    paths = [
        batch([undirected(*[(i, i + 1) for i in range(n - 1)], nodes=n) for n in own])
        for own in ((9, 13), (11, 11))
    ]
    assert wl_test(*paths)


@given(st.integers(0, 99), st.booleans())
def test_a_graph_and_its_permutation_are_never_told_apart(seed, directed):
    graph, rng = random_graph(15, 25, seed, directed=directed), np.random.default_rng(seed)
    new, labels = rng.permutation(15), rng.integers(2, size=15)
    moved = Graph.from_edges(*(new[end] for end in graph.edges()), 15)
    kinds = rng.integers(-1, 2, size=graph.num_edges)
    assert not wl_test(graph, moved, (labels, labels[new.argsort()]), (kinds, kinds))


def test_the_worked_example():
    both = batch([PATH, TRIANGLE])
    assert wl_kernel(both, rounds=1).tolist() == [[14, 12], [12, 18]]
    assert wl_kernel(both, rounds=1, normalise=True)[0].tolist() == pytest.approx(
        [1, 12 / 252**0.5]
    )


def subtrees(graph, labels, kinds, rounds):
    colours, found = list(labels), Counter()
    for depth in range(rounds + 1):
        found.update((depth, colour) for colour in colours)
        heard = [[] for _ in colours]
        for src, dst, kind in zip(*(end.tolist() for end in graph.edges()), kinds, strict=True):
            heard[dst].append((kind, colours[src]))
        colours = [(own, tuple(sorted(others))) for own, others in zip(colours, heard, strict=True)]
    return found


@given(st.integers(0, 99), st.booleans())
def test_the_kernel_counts_common_subtrees(seed, typed):
    rng = np.random.default_rng(seed)
    graphs = [random_graph(int(rng.integers(3, 8)), 6, seed + i, directed=i % 2) for i in range(45)]
    labels = [rng.integers(2, size=graph.num_nodes) for graph in graphs]
    kinds = [rng.integers(1 + typed, size=graph.num_edges) for graph in graphs]
    counts = [subtrees(*each, 2) for each in zip(graphs, labels, kinds, strict=True)]
    matrix = wl_kernel(
        batch(graphs), np.concatenate(labels), np.concatenate(kinds) if typed else None, 2
    )
    assert matrix.tolist() == [[sum(a[key] * b[key] for key in a) for b in counts] for a in counts]
    assert np.linalg.eigvalsh(matrix).min() > -1e-8


def test_the_features_give_pygs_kernel():
    from torch_geometric.nn import WLConv

    graph = batch([random_graph(8, 10, seed) for seed in range(6)])
    colours, owner, expected = torch.zeros(48, dtype=torch.long), torch.arange(48) // 8, 64
    for _ in range(3):
        conv = WLConv()
        colours = conv(colours, torch.stack(graph.edges()))
        expected = expected + conv.histogram(colours, owner) @ conv.histogram(colours, owner).T
    features = wl_features(graph, rounds=3)
    assert (features @ features.T).toarray().tolist() == expected.tolist()


def test_unseen_colours_match_nothing_but_count_in_the_norm():
    graphs = [random_graph(7, 9, seed) for seed in range(8)]
    labels = np.random.default_rng(0).integers(3, size=56)
    labels[-1] = 3
    inputs, model = Inputs(batch(graphs), torch.eye(4)[labels]), nn.WLKernelModel(4, 1, rounds=2)
    known = model.features(model.counts(inputs.select(np.arange(5)), fit=True))
    new = model.features(model.counts(inputs.select(np.arange(5, 8))))
    np.testing.assert_allclose(
        (new @ known.T).toarray(), wl_kernel(inputs.graph, labels, None, 2, True)[5:, :5]
    )


def molecules(sizes):
    groups = {"O": "alcohol", "N": "amine", "C(=O)O": "acid"}
    rows = [
        ("C" * size + end, kind, size + 0.5, end == "N")
        for size in sizes
        for end, kind in groups.items()
    ]
    return pd.DataFrame(rows, columns=["smiles", "kind", "size", "basic"])


def test_a_saved_svm_predicts_new_graphs_for_any_kind_of_target():
    quick_fit(
        molecules(range(2, 40, 2)), target=["kind", "size", "basic"], method="wl-kernel", out="run"
    )
    model, new = vicinal.load("run"), molecules([5, 11, 21])
    found = model.predict(new[["smiles"]])
    assert found["kind_pred"].tolist() == new["kind"].tolist()
    assert found["basic_pred"].tolist() == new["basic"].tolist()
    assert found["size_pred"][6:].min() > found["size_pred"][:6].max()
    # Only counts that are not normalised show a graph's size.
    plain = quick_fit(
        molecules(range(2, 40, 2)), target="size", method="wl-kernel", normalise=False
    )
    np.testing.assert_allclose(plain.predict(new)["size_pred"], new["size"], atol=1.5)
    assert len(model.embed(new)) == 9


def test_measurements_are_not_labels():
    tables = vicinal.checks._tables("graph")
    tables["nodes"]["noise"] = np.random.default_rng(0).normal(size=640)
    assert quick_fit(**tables, target="y", method="wl-kernel").metrics["test"]["accuracy"] == 1


def test_a_kernel_matrix_that_cannot_fit_is_refused():
    with memory.limited_to("1MiB"), pytest.raises(InputError, match="Use gin"):
        wl_kernel(batch([PATH] * 400))
