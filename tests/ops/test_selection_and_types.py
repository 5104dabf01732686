import math

import numpy as np
import pytest
import torch
from helpers import WIDTHS, arcs, assert_fast_equals_plain, awkward_graphs, column, strided
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from vicinal import Graph, ops


@given(awkward_graphs(), WIDTHS, st.sampled_from([1, 3, 8]), st.booleans())
def test_top_k_fast_equals_plain(graph, width, k, ties):
    x = strided(graph.num_src, width)
    assert_fast_equals_plain(lambda x: ops.top_k(graph, x, k), x.round() if ties else x)
    assert_close(ops.top_k(graph, x, 1)[:, 0], ops.aggregate(graph, x, "max"))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_top_k_pads_before_sorting_and_passes_gradient_to_the_chosen(dtype):
    graph = arcs((0, 2), (1, 2), nodes=3)
    x = torch.tensor([[1, -2], [3, -1], [9, 9]], dtype=dtype, requires_grad=True)
    assert ops.top_k(graph, x, 3)[2].tolist() == [[3, 0], [1, -1], [0, -2]]
    ops.top_k(graph, x, 1).sum().backward()
    assert x.grad.tolist() == [[0, 0], [1, 1], [0, 0]]
    assert ops.top_k(graph, column(5, math.nan, 0, dtype=dtype), 1)[2].isnan()


def test_top_k_needs_no_room_for_the_largest_degree():
    """Padded to the hub's degree, this would take 640 GB."""
    count = 200_000
    star = Graph.from_edges(np.arange(count), np.zeros(count, int))
    x = torch.randn(count, 4)
    assert_close(ops.top_k(star, x, 3)[0], x.topk(3, dim=0).values)


@given(awkward_graphs(), WIDTHS, st.sampled_from([2, 17, 64]), st.sampled_from([1, 5]))
def test_typed_and_mixed_equal_a_matrix_for_each_edge(graph, inputs, outputs, count):
    types = torch.randint(count, (graph.num_edges,))
    edges, x, matrices = (
        ops.TypedEdges(graph, types, count),
        strided(graph.num_src, inputs),
        strided(count, inputs, outputs),
    )
    assert_fast_equals_plain(lambda x, m: ops.typed_aggregate(edges, x, m), x, matrices)
    x, matrices = x.double(), matrices.double()
    expected = ops.aggregate(
        graph.incidence, torch.einsum("ei,eio->eo", x[graph.edges()[0]], matrices[types])
    )
    assert_close(ops.typed_aggregate(edges, x, matrices), expected)
    assert_close(ops.mixed_aggregate(graph, x, torch.eye(count)[types], matrices), expected)
