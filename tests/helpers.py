import subprocess
import sys
from os import environ
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from hypothesis import strategies as st

import vicinal
from vicinal.graph import Graph, to_undirected

WIDTHS = st.sampled_from([1, 3, 7, 8, 9, 16, 31, 40, 64, 65, 128, 123])


@st.composite
def awkward_graphs(draw):
    """With hubs, loops, repeats, no edges, unequal sides, and signed or zero weights."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    sources = draw(st.sampled_from([1, 2, 9, 150]))
    targets = draw(st.sampled_from([sources, sources, 1, 70]))
    arcs = draw(st.sampled_from([0, 1, 12, 700]))
    src, dst = rng.integers(sources, size=arcs), rng.integers(targets, size=arcs)
    if draw(st.booleans()):
        dst[: arcs // 2], src[-(arcs // 3) :] = targets - 1, 0
    weight = rng.integers(-2, 5, arcs) / 2 if draw(st.booleans()) else None
    return Graph.from_edges(src, dst, (sources, targets), weight)


def strided(*shape):
    """Random values that are not contiguous."""
    return torch.randn(*shape[:-1], 2 * shape[-1] + 1)[..., 1::2]


def assert_fast_equals_plain(function, *tensors, tolerance=1e-4):
    """Float32 kernels against the plain form in float64: the value, and every gradient."""
    results = []
    for dtype in (torch.float32, torch.float64):
        leaves = [tensor.to(dtype).detach().requires_grad_() for tensor in tensors]
        before = [leaf.detach().clone() for leaf in leaves]
        out = function(*leaves)
        upstream = torch.randn(out.shape[::-1], generator=torch.Generator().manual_seed(1))
        upstream = upstream.permute(tuple(reversed(range(out.dim()))))
        results.append([out, *torch.autograd.grad(out, leaves, upstream.to(dtype))])
        assert all(map(torch.equal, leaves, before))
    for fast, plain in zip(*results, strict=True):
        scale = max(1.0, float(plain.detach().abs().max())) if plain.numel() else 1.0
        torch.testing.assert_close(fast.double(), plain, rtol=0, atol=tolerance * scale)


def arcs(*pairs, nodes, weight=None):
    return Graph.from_edges([s for s, _ in pairs], [d for _, d in pairs], nodes, weight)


def undirected(*pairs, nodes, weight=None):
    return to_undirected(arcs(*pairs, nodes=nodes, weight=weight))


def random_graph(nodes=9, edges=14, seed=0, weighted=False, directed=False):
    """No loops or repeats, and the last node is isolated."""
    rng = np.random.default_rng(seed)
    ends = np.unique(rng.integers(nodes - 1, size=(edges, 2)), axis=0)
    src, dst = rng.permutation(ends[ends[:, 0] != ends[:, 1]]).T
    graph = Graph.from_edges(src, dst, nodes, rng.random(len(src)) + 0.5 if weighted else None)
    return graph if directed else to_undirected(graph)


def adjacency(graph):
    """Dense, in float64, with a row for each target."""
    src, dst = graph.edges()
    weight = graph.edge_weights()
    weight = torch.ones(len(src)).double() if weight is None else weight
    dense = torch.zeros(graph.num_dst, graph.num_src).double()
    return dense.index_put((dst, src), weight, accumulate=True)


def column(*values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype)[:, None]


def features(rows, width):
    return torch.randn(rows, width, dtype=torch.float64)


def randomised(module):
    """In float64 and evaluation mode, with no parameter left at a zero that could hide a fault."""
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return module.double().eval()


def write(name, text, encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode(encoding))
    return name


def read_csv(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def quick_fit(*data, **options):
    options.setdefault("method", "gcmc" if options.get("task") == "rating" else "sage")
    return vicinal.fit(*data, **{"epochs": 3, "baselines": False, "progress": False} | options)


def python(code, **variables):
    """Run code in a fresh process, and give what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=environ | variables,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
