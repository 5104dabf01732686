"""Time what neither PyG nor DGL has: LGCN's selection, and PATCHY-SAN's preprocessing."""

import timeit
from dataclasses import replace

import numpy as np
import torch
from workloads import WORKLOADS

from vicinal import Graph, ops
from vicinal.data.read import read
from vicinal.data.source import Request
from vicinal.graph import Inputs, select
from vicinal.graph.fields import receptive_fields


def best_of(function, repeats=3):
    function()
    return min(timeit.repeat(function, number=1, repeat=repeats))


def padded_top_k(graph, k):
    """The same selection in plain PyTorch, with its table of neighbours built beforehand."""
    degree, count = np.diff(graph.indptr), graph.num_nodes
    slots = np.arange(max(k, degree.max()))
    table = np.where(slots < k, count, count + 1)[None].repeat(count, axis=0)
    table[slots < degree[:, None]] = graph.indices
    table = torch.from_numpy(table)

    def select_largest(x):
        fillers = x.new_tensor([0, -torch.inf])[:, None].expand(2, x.shape[1])
        return torch.cat([x, fillers])[table].topk(k, dim=1).values

    return select_largest


def time_selection(name, graph, k=8, width=32):
    x = torch.randn(graph.num_nodes, width, requires_grad=True)
    forms = lambda x: ops.top_k(graph, x, k), padded_top_k(graph, k)
    torch.testing.assert_close(forms[0](x), forms[1](x))
    upstream = torch.randn(graph.num_nodes, k, width)
    ours, padded = (best_of(lambda f=f: torch.autograd.grad(f(x), x, upstream)) for f in forms)
    print(
        f"top_k on {name}: {ours * 1e3:.1f} ms, padded {padded * 1e3:.1f} ms, {padded / ours:.1f}x"
    )


def time_fields(name, copies=1):
    source = read(Request(data=name))
    part = select(source.graph, np.tile(np.arange(source.graph.num_graphs), copies))
    kinds = source.nodes.get("node_label")
    kinds = np.zeros(source.graph.num_nodes, int) if kinds is None else kinds.values.to_numpy()
    inputs = Inputs(part.graph, torch.eye(kinds.max() + 1)[kinds[part.nodes]])
    width = round(part.graph.num_nodes / part.graph.num_graphs)
    seconds = best_of(
        lambda: receptive_fields(inputs, 10, width, edges=True), repeats=1 if copies > 1 else 3
    )
    print(f"PATCHY-SAN fields on {name} x{copies}: {seconds:.2f} s")


if __name__ == "__main__":
    time_selection("Cora", read(Request(data="cora")).graph)
    time_selection("Pubmed", read(Request(data="pubmed")).graph)
    src, dst, _, _ = replace(WORKLOADS["gcn"], nodes=5_000, edges=35_000).arrays()
    time_selection("a power-law graph", Graph.from_edges(src, dst, 5_000))
    # Padding wastes nothing here, so this is the baseline's best case.
    targets = np.arange(20_000).repeat(16)
    time_selection(
        "a 16-regular graph",
        Graph.from_edges(np.random.default_rng(0).permutation(targets), targets),
    )
    for name in ("nci1", "proteins", "imdb-binary"):
        time_fields(name)
    time_fields("nci1", copies=10)
