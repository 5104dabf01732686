import pytest
import torch
from helpers import (
    WIDTHS,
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

from vicinal import ops


@given(awkward_graphs(), WIDTHS, st.sampled_from([1, 2, 5]))
def test_attention_fast_equals_plain(graph, width, heads):
    values = strided(graph.num_src, width * heads)
    scores = strided(graph.num_src, heads), strided(graph.num_dst, heads)
    assert_fast_equals_plain(lambda *args: ops.attention(graph, *args), values, *scores)


@given(awkward_graphs(), st.sampled_from([1, 3]))
def test_softmax_fast_equals_plain(graph, heads):
    assert_fast_equals_plain(lambda s: ops.edge_softmax(graph, s), strided(graph.num_edges, heads))


def test_plain_gradients_match_finite_differences():
    graph = random_graph()
    args = [torch.randn(9, width).double().requires_grad_() for width in (4, 2, 2)]
    assert torch.autograd.gradcheck(lambda *args: ops.attention(graph, *args), args)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_extreme_scores_are_shifted_for_each_node(dtype):
    graph = arcs((2, 5), (0, 4), (3, 5), (1, 4), nodes=6)
    alpha = ops.edge_softmax(graph, torch.tensor([-1000, 1000, -1001, 999], dtype=dtype))
    assert alpha.tolist() == pytest.approx([0.7311, 0.7311, 0.2689, 0.2689], abs=1e-4)
    source = column(1000, 999, -1000, -1001, 0, 0, dtype=dtype)
    values = column(1, 0, 1, 0, 0, 0, dtype=dtype)
    out = ops.attention(graph, values, source, torch.zeros_like(source), slope=1)
    assert out.flatten().tolist() == pytest.approx([0, 0, 0, 0, 0.7311, 0.7311], abs=1e-4)


def test_attention_dropout_is_unbiased_and_not_renormalised():
    graph, ones = arcs(*[(0, 1)] * 2, nodes=2), torch.ones(2, 4000)
    out = ops.attention(graph, ones, ones, ones, dropout=0.5)[1]
    assert set(out.tolist()) == {0, 1, 2}
    assert_close(out.mean(), torch.tensor(1.0), atol=0.05, rtol=0)
