import math

import pytest
import torch
from helpers import (
    WIDTHS,
    adjacency,
    arcs,
    assert_fast_equals_plain,
    awkward_graphs,
    column,
    random_graph,
    strided,
)
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from vicinal import Graph, InputError, ops
from vicinal.graph import SparseRows

REDUCTIONS = ["sum", "mean", "max", "min", "relu-max"]
both_paths = pytest.mark.parametrize("dtype", [torch.float32, torch.float64])


@pytest.mark.parametrize("reduce", REDUCTIONS)
@given(awkward_graphs(), WIDTHS, st.booleans())
def test_fast_equals_plain(reduce, graph, width, ties):
    x = strided(graph.num_src, width)
    x = x.round() if ties else x
    assert_fast_equals_plain(lambda x: ops.aggregate(graph, x, reduce), x)


@given(awkward_graphs(), WIDTHS, st.sampled_from([1, 3]), st.booleans())
def test_learned_weights_and_addend(graph, width, heads, whole):
    add = strided(graph.num_dst, width * heads) if whole else strided(width * heads)
    x, weight = strided(graph.num_src, width * heads), strided(graph.num_edges, heads)
    assert_fast_equals_plain(
        lambda x, w, add: ops.aggregate(graph, x, weight=w, add=add), x, weight, add
    )
    assert_fast_equals_plain(lambda w: ops.aggregate(graph, x.to(w.dtype), weight=w), weight)
    assert_fast_equals_plain(lambda x: ops.aggregate(graph, x, weight=weight), x)


@given(awkward_graphs(), WIDTHS, st.sampled_from([1, 2]))
def test_edge_dot(graph, width, heads):
    source, target = strided(graph.num_src, width * heads), strided(graph.num_dst, width * heads)
    assert_fast_equals_plain(lambda s, t: ops.edge_dot(graph, s, t, heads), source, target)
    src, dst = graph.edges()
    assert_close(
        ops.edge_dot(graph, source, target)[:, 0],
        (source[src] * target[dst]).sum(1),
        atol=1e-4,
        rtol=0,
    )


def test_rows_added_to_their_own_aggregate():
    graph = random_graph(directed=True, weighted=True)
    assert_fast_equals_plain(lambda x: ops.aggregate(graph, x, add=x), strided(9, 5))


@given(awkward_graphs())
def test_plain_sum_and_mean_equal_the_dense_product(graph):
    x, dense = torch.randn(graph.num_src, 3).double(), adjacency(graph)
    assert_close(ops.aggregate(graph, x), dense @ x)
    if graph.weight is None:
        assert_close(
            ops.aggregate(graph, x, "mean"), dense @ x / dense.sum(1, keepdim=True).clamp(min=1)
        )


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_plain_gradients_match_finite_differences(reduce):
    graph, x = random_graph(weighted=True), torch.randn(9, 3).double().requires_grad_()
    assert torch.autograd.gradcheck(lambda x: ops.aggregate(graph, x, reduce), x)


def test_learned_weights_follow_the_given_order():
    graph = arcs((0, 2), (1, 0), (1, 2), nodes=3)
    out = ops.aggregate(graph, column(1, 10, 100), weight=torch.tensor([2.0, 3.0, 5.0]))
    assert out.flatten().tolist() == [30, 0, 52]


@both_paths
@pytest.mark.parametrize(
    ("reduce", "expected"), [("sum", -8), ("mean", -4), ("max", -3), ("min", -5)]
)
def test_nodes_that_receive_nothing_get_zero(dtype, reduce, expected):
    x = column(-3, -5, 9, 4, dtype=dtype).requires_grad_()
    out = ops.aggregate(arcs((0, 2), (1, 2), nodes=4), x, reduce)
    out.sum().backward()
    assert out.flatten().tolist() == [0, 0, expected, 0]
    assert x.grad.sum() == (2 if reduce == "sum" else 1)


@both_paths
@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("form", [torch.clone, torch.Tensor.to_sparse, SparseRows.of])
def test_messages_run_from_source_to_target(dtype, reduce, form):
    out = ops.aggregate(
        arcs((1, 2), (0, 1), nodes=3), form(column(1, 10, 100, dtype=dtype)), reduce
    )
    assert out.flatten().tolist() == [0, 1, 10]


@both_paths
@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("place", range(3))
def test_nan_reaches_only_the_nodes_that_hear_it(dtype, reduce, place):
    x = column(1, 2, 3, 4, dtype=dtype)
    x[place] = math.nan
    out = ops.aggregate(arcs((0, 3), (1, 3), (2, 3), (3, 0), nodes=4), x, reduce)
    assert out.isnan().flatten().tolist() == [False, False, False, True]


@both_paths
def test_infinite_extremes_are_kept(dtype):
    graph, x = arcs((0, 2), (1, 0), nodes=3), column(-math.inf, math.inf, 0, dtype=dtype)
    for reduce in ("max", "min"):
        assert ops.aggregate(graph, x, reduce).flatten().tolist() == [math.inf, 0, -math.inf]


def test_other_shapes_and_dtypes():
    graph, x = random_graph(), torch.randn(9, 2, 3)
    flat = ops.aggregate(graph, x.flatten(1))
    assert_close(ops.aggregate(graph, x), flat.view(9, 2, 3))
    assert_close(ops.aggregate(graph, x[:, 0, 0]), flat[:, 0])
    hub = Graph.from_edges(torch.arange(1024), torch.zeros(1024, dtype=torch.int32))
    assert ops.aggregate(hub, torch.ones(1024, 1, dtype=torch.bfloat16))[0] == 1024


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": torch.ones(8, 4)}, "9 source nodes"),
        ({"reduce": "median"}, "No reduction 'median'"),
        ({"weight": torch.ones(2)}, "edges"),
        ({"weight": torch.ones(random_graph().num_edges, 3)}, "3 heads"),
        ({"add": torch.ones(3, 4)}, "term to add"),
    ],
)
def test_shapes_that_a_kernel_would_overrun_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        ops.aggregate(random_graph(), **{"x": torch.ones(9, 4)} | arguments)


def test_second_derivatives_need_the_plain_form():
    graph, x = arcs((0, 1), nodes=2), column(3, 0).requires_grad_()
    with pytest.raises(RuntimeError, match=r"ops\.plain"):
        torch.autograd.grad(ops.aggregate(graph, x).pow(3).sum(), x, create_graph=True)
    with ops.plain():
        (slope,) = torch.autograd.grad(ops.aggregate(graph, x).pow(3).sum(), x, create_graph=True)
    assert torch.autograd.grad(slope.sum(), x)[0].flatten().tolist() == [18, 0]
