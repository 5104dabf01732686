"""The Triton kernels against the plain form: on a GPU if there is one, or else interpreted."""

import copy
import math

import numpy as np
import pytest
import torch
from helpers import python, random_graph

import vicinal
from vicinal import ops
from vicinal.graph import Graph, SparseRows
from vicinal.ops import backend

pytest.importorskip("triton")
from vicinal.kernels.cuda import segments

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(autouse=True)
def short_segments(monkeypatch):
    monkeypatch.setattr(backend, "GPU_KIND", DEVICE)
    monkeypatch.setattr(segments, "MOST_ARCS", 40)
    assert backend.on_gpu(torch.zeros(1, device=DEVICE))


def make_graph(kind):
    rng = np.random.default_rng(0)
    arcs = {"hubs": 130, "few arcs": 9, "no arcs": 0, "large": 40_000}[kind]
    sources, targets = (3000, 2000) if kind == "large" else (7, 5)
    src, dst = rng.integers(sources - 1, size=arcs), rng.integers(targets - 1, size=arcs)
    if arcs > 100:
        dst[: arcs // 2], src[-arcs // 2 :] = 2, 0
    return Graph.from_edges(
        src, dst, (sources, targets), rng.integers(-2, 5, arcs) / 2 if arcs > 100 else None
    )


@pytest.fixture(params=["hubs", "few arcs", "no arcs", *["large"] * (DEVICE == "cuda")])
def graph(request):
    return make_graph(request.param)


def agree(function, *tensors, dtype=torch.float32, tolerance=2e-4):
    """The value and every gradient, against float64 on the CPU."""
    results = []
    for device, kind in ((DEVICE, dtype), ("cpu", torch.float64)):
        leaves = [each.to(dtype).to(device, kind, copy=True).requires_grad_() for each in tensors]
        out = function(*leaves)
        upstream = torch.randn(out.shape[::-1], generator=torch.Generator().manual_seed(1))
        upstream = upstream.to(dtype).to(out).permute(tuple(reversed(range(out.dim()))))
        results.append([out, *torch.autograd.grad(out, leaves, upstream)])
    for fast, plain in zip(*results, strict=True):
        assert fast.dtype == dtype
        scale = (
            max(1.0, float(plain.detach().nan_to_num(0, 0, 0).abs().max())) if plain.numel() else 1
        )
        torch.testing.assert_close(
            fast.cpu().double(), plain, rtol=0, atol=tolerance * scale, equal_nan=True
        )


@pytest.mark.parametrize(("width", "heads"), [(1, 1), (6, 3), (80, 2)])
def test_sums(graph, width, heads):
    x, weight = torch.randn(width, graph.num_src).T, torch.randn(graph.num_edges, heads)
    agree(lambda x, add: ops.aggregate(graph, x, "mean", add=add), x, torch.randn(width))
    agree(
        lambda x, w, add: ops.aggregate(graph, x, weight=w, add=add),
        x,
        weight,
        torch.randn(graph.num_dst, width),
    )


@pytest.mark.parametrize("reduce", ["max", "min", "relu-max"])
def test_extremes_with_ties(graph, reduce):
    agree(
        lambda x: ops.aggregate(graph, x, reduce), torch.randint(-3, 4, (graph.num_src, 70)).float()
    )


@pytest.mark.parametrize("reduce", ["sum", "max", "min"])
def test_nan_and_infinity_are_kept(reduce):
    graph, x = Graph.from_edges([0, 1, 2, 2], [0, 0, 0, 1]), torch.randn(3, 4)
    x[1, :3], x[2, 3] = torch.tensor([math.nan, math.inf, -math.inf]), -math.inf
    agree(lambda x: ops.aggregate(graph, x, reduce), x)


def test_top_k(graph):
    agree(lambda x: ops.top_k(graph, x, 3), torch.randint(-3, 4, (graph.num_src, 5)).float())


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
def test_segment_reductions(reduce):
    graphs = Graph.from_edges([], [], 95, offsets=[0, 3, 3, 94, 95])
    agree(lambda x: ops.segment_reduce(graphs, x, reduce), torch.randn(95, 5))


@pytest.mark.parametrize(("width", "heads"), [(3, 3), (140, 2)])
def test_edge_scores(graph, width, heads):
    ends = torch.randn(graph.num_src, width), torch.randn(graph.num_dst, width)
    agree(lambda a, b: ops.edge_dot(graph, a, b, heads), *ends)
    scores = 30 * torch.randn(graph.num_edges, heads)
    agree(lambda scores: ops.edge_softmax(graph, scores), scores)


@pytest.mark.parametrize(("width", "heads"), [(5, 1), (72, 3)])
def test_attention(graph, width, heads):
    scores = (3 * torch.randn(count, heads) for count in (graph.num_src, graph.num_dst))
    tensors = torch.randn(graph.num_src, width), *scores, torch.randn(width)
    agree(lambda v, s, t, add: ops.attention(graph, v, s, t, add=add), *tensors)


def test_attention_drops_the_same_arcs_both_ways_and_keeps_nothing_for_each():
    graph = Graph.from_edges(np.arange(300), np.arange(300) % 3, (300, 3))
    values = torch.eye(300, device=DEVICE)[:, :60].requires_grad_()
    source, target = (torch.randn(n, 1, device=DEVICE, requires_grad=True) for n in (300, 3))
    out, whole = (ops.attention(graph, values, source, target, dropout=rate) for rate in (0.4, 0))
    assert [tuple(each.shape) for each in out.grad_fn.saved_tensors] == [
        (300, 60),
        (300, 1),
        (3, 1),
        (3, 1),
    ]
    kept = out.detach() != 0
    assert 24 < kept.sum() < 48
    torch.testing.assert_close(out, whole * kept / 0.6)
    grads = (torch.autograd.grad(each.square().sum(), source) for each in (out, whole * kept / 0.6))
    torch.testing.assert_close(*grads)


def test_sparse_features():
    rows = SparseRows.of(torch.randn(50, 45).relu().index_fill(1, torch.tensor(3), 1))
    agree(
        lambda v, w, b: ops.linear(rows.with_values(v), w, b),
        rows.values,
        torch.randn(6, 45),
        torch.randn(6),
    )


@pytest.mark.parametrize("dtype", [torch.float16, *[torch.bfloat16] * (DEVICE == "cuda")])
def test_half_precision_sums_in_single(dtype):
    star = Graph.from_edges(np.arange(2560), np.zeros(2560, int), (2560, 1))
    assert ops.aggregate(star, torch.ones(2560, 2, dtype=dtype, device=DEVICE)).tolist() == [
        [2560, 2560]
    ]
    graph, half = make_graph("hubs"), {"dtype": dtype, "tolerance": 0.02}
    agree(
        lambda *own: ops.attention(graph, *own),
        torch.randn(7, 8),
        torch.randn(7, 2),
        torch.randn(5, 2),
        **half,
    )
    agree(lambda x: ops.aggregate(graph, x, "max"), torch.randn(7, 8), **half)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        *[(name, {}) for name in ("gcn", "gat", "gaan", "monet", "chebnet", "lgcn")],
        ("appnp", {"steps": 2}),
        ("cayleynet", {"order": 1, "iterations": 1}),
        ("sage", {"aggregator": "max-pool"}),
        ("gin", {"task": "graph", "readout": "set2set"}),
    ],
)
def test_layers_need_no_change(method, options):
    graph, net = (
        random_graph(6, 9, weighted=True),
        vicinal.build(method, 3, 2, hidden=4, **options).eval(),
    )
    agree(lambda x: copy.deepcopy(net).to(x)(graph, x), torch.randn(6, 3))


AHEAD_OF_TIME = """
import torch, triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import JITFunction, mangle_type
import vicinal
from vicinal import kernels, ops

ops.backend.GPU_KIND, kernels.cuda.segments.MOST_ARCS, launches = "cpu", 2, {}

def record(kernel, *values, grid, warmup, num_warps=4, **constants):
    constants |= {name: None for name, value in zip(kernel.arg_names, values) if value is None}
    signature = dict(zip(kernel.arg_names, map(mangle_type, values))) | dict.fromkeys(constants, "constexpr")
    launches[kernel, str(signature), str(constants)] = ASTSource(kernel, signature, constants), num_warps

JITFunction.run = record
graph = vicinal.Graph.from_edges([0, 0, 0, 1, 2], [1, 2, 0, 0, 0], weight=[1, 2, 3, 4, 5])
x, scores = (torch.ones(3, width, dtype=torch.bfloat16, requires_grad=True) for width in (8, 2))
for out in (ops.top_k(graph, x, 2), ops.attention(graph, x, scores, scores, dropout=0.5, add=x[0])):
    out.sum().backward()
for source, warps in launches.values():
    for capability in (80, 90):
        binary = triton.compile(source, GPUTarget("cuda", capability, 32), {"num_warps": warps})
        assert binary.asm["cubin"] and "atom." not in binary.asm["ptx"]
print(*sorted({kernel.__name__ for kernel, *_ in launches}))
"""


def test_every_kernel_compiles_for_sm_80_and_sm_90_without_atomics(tmp_path):
    printed = python(AHEAD_OF_TIME, TRITON_INTERPRET="0", TRITON_CACHE_DIR=str(tmp_path))
    assert printed == "_by_arc _dots _extreme _log_sum_exp _sum"
