"""The linear map, activation, dropout, normalisation and the loss."""

import math
import sys

import pytest
import scipy.sparse as sp
import torch
from helpers import WIDTHS, assert_fast_equals_plain, random_graph, strided
from hypothesis import given
from hypothesis import strategies as st
from torch.func import functional_call
from torch.nn import functional as F
from torch.testing import assert_close

from vicinal import InputError, nn, ops
from vicinal.graph import SparseRows
from vicinal.graph.sparse import dense

ROWS = st.sampled_from([0, 1, 2, 5, 97, 1031])


@pytest.fixture(autouse=True)
def kernels_at_every_size(monkeypatch):
    monkeypatch.setattr(sys.modules["vicinal.ops.linear"], "LEAST_KERNEL_WORK", 0)


@given(ROWS, WIDTHS | st.just(300), WIDTHS, st.booleans())
def test_linear(rows, inputs, outputs, whole):
    x, weight = strided(rows, inputs), strided(outputs, inputs)
    add = strided(rows, outputs) if whole else strided(outputs)
    assert_fast_equals_plain(ops.linear, x, weight, add)
    assert_fast_equals_plain(lambda x: ops.linear(x, weight.to(x.dtype)), x)


@given(ROWS, WIDTHS | st.just(2000), WIDTHS, st.sampled_from([0, 0.02, 0.5]))
def test_sparse_linear(rows, inputs, outputs, density):
    x = SparseRows.of(torch.randn(rows, inputs) * (torch.rand(rows, inputs) < density))
    weight, bias = strided(outputs, inputs), strided(outputs)
    assert_fast_equals_plain(
        lambda v, *rest: ops.linear(x.with_values(v), *rest), x.values, weight, bias
    )
    assert_fast_equals_plain(lambda w: ops.linear(x.to(w.dtype), w), weight)
    assert_close(ops.linear(x, weight, bias), F.linear(dense(x), weight, bias), atol=1e-3, rtol=0)


def test_sparse_features_are_never_made_dense():
    x = SparseRows.of(sp.eye_array(500_000, format="csr"))
    weight = torch.randn(2, 500_000, requires_grad=True)
    ops.linear(ops.dropout(x, 0.5), weight).sum().backward()
    assert set(weight.grad.unique().tolist()) == {0, 2}


@given(ROWS, WIDTHS, st.sampled_from(["relu", "elu", "none"]))
def test_activation(rows, width, name):
    assert_fast_equals_plain(
        lambda x, b: ops.activate(x, name, bias=b), strided(rows, width), strided(width)
    )


@pytest.mark.parametrize("name", ["relu", "none"])
@pytest.mark.parametrize("rate", [0.1, 0.5, 0.84])
def test_dropout_keeps_the_right_share_independently(name, rate):
    x = torch.ones(2000, 100, requires_grad=True)
    out, other = (ops.activate(x, name, dropout=rate) for _ in range(2))
    out.sum().backward()
    assert_close(x.grad, out.detach())
    assert out.max().item() == pytest.approx(1 / (1 - rate))
    kept = (out > 0).float()
    assert (kept.mean(0) - (1 - rate)).abs().max() < 0.05
    for second in (other > 0, kept.roll(1, 0), kept.roll(1, 1)):
        assert (kept * second).mean().item() == pytest.approx((1 - rate) ** 2, abs=0.005)


def test_activation_keeps_nan():
    assert ops.activate(torch.tensor([[math.nan, -1]]), dropout=0.5).isnan().tolist() == [
        [True, False]
    ]


@pytest.mark.parametrize("producer", ["linear", "torch", "hooked", "used twice"])
def test_compressed_activation_equals_the_dense_one(producer):
    """Its gradient is compressed too, which PyTorch's own operations must not notice."""
    leaves = [
        torch.randn(*shape, requires_grad=True)
        for shape in ((8200, 20), (131, 20), (131,), (70, 131))
    ]
    results = []
    for compress in (False, True):
        torch.manual_seed(1)
        x, first, bias, second = leaves
        z = x @ first.T if producer == "torch" else ops.linear(x, first, bias)
        if producer == "hooked":
            z.register_hook(lambda grad: grad.mul_(2))
        hidden = ops.activate(z, bias=bias, dropout=0.4, compress=compress)
        assert isinstance(hidden, SparseRows) == compress
        loss = ops.linear(hidden, second).square().mean() + (
            z.mean() if producer == "used twice" else 0
        )
        results.append([dense(hidden), *torch.autograd.grad(loss, leaves)])
    assert_close(results[1], results[0], atol=1e-3, rtol=1e-4)


@given(st.sampled_from([3, 97, 1031]), WIDTHS, st.booleans())
def test_batch_norm(rows, width, relu):
    def normalise(x, weight, bias):
        running = torch.zeros_like(bias), torch.ones_like(bias)
        out = ops.batch_norm(x, weight, bias, *running, training=True, relu=relu)
        return torch.cat([out, torch.stack(running)])

    assert_fast_equals_plain(
        normalise, strided(rows, width) + 10, strided(width), strided(width), tolerance=2e-3
    )


@given(st.sampled_from([9, 600, 1300]), WIDTHS, st.sampled_from([0, 3]), st.booleans())
def test_the_fused_gin_layer(rows, width, edge_width, constant):
    graph = random_graph(rows, 3 * rows, weighted=True, directed=True)
    conv = nn.GINConv(width, 5, hidden=width + 7, norm=True, edge_width=edge_width)
    names, edge_attr = list(dict(conv.named_parameters())), torch.randn(graph.num_edges, edge_width)

    def run(x, *learned):
        running = {name: value.to(x.dtype).clone() for name, value in conv.named_buffers()}
        args = graph, x.detach() if constant else x, edge_attr.to(x.dtype)
        out = functional_call(conv, dict(zip(names, learned, strict=True)) | running, args)
        assert ("GIN" in out.grad_fn.name()) == (x.dtype == torch.float32)
        return torch.cat([out.flatten(), *running.values(), x[0]])

    # Biases that keep most values clear of ReLU's kink, where rounding could flip a gradient.
    learned = [p.detach() + 2 * name.endswith("bias") for name, p in conv.named_parameters()]
    assert_fast_equals_plain(run, strided(rows, width), *learned, tolerance=2e-3)


@given(ROWS, WIDTHS)
def test_cross_entropy(rows, classes):
    labels = torch.randint(-1, classes, (rows,))
    assert_fast_equals_plain(lambda x: ops.cross_entropy(x, labels), 50 * strided(rows, classes))


def test_cross_entropy_keeps_small_probabilities_infinity_and_nan():
    logits = torch.stack([torch.zeros(500), -torch.linspace(0, 85, 500)], dim=1).requires_grad_()
    (grad,) = torch.autograd.grad(ops.cross_entropy(logits, torch.zeros(500)), logits)
    torch.testing.assert_close(
        grad[:, 1], logits.double().softmax(1)[:, 1].float(), atol=0, rtol=1e-6
    )
    odd = torch.tensor(
        [[0, -torch.inf, 0], [torch.nan, 0, 0], [0, 0, torch.nan], [torch.inf, 0, 0]]
    )
    for label in range(3):
        found = torch.stack([ops.cross_entropy(row[None], torch.tensor([label])) for row in odd])
        torch.testing.assert_close(found, -odd.log_softmax(1)[:, label], equal_nan=True)


def test_a_label_past_the_last_class_is_refused():
    with pytest.raises(InputError, match="from -1 to 2"):
        ops.cross_entropy(torch.ones(1, 3), torch.tensor([3]))
