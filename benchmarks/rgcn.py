"""One R-GCN training step on AIFB, against PyG and DGL.

Two layers of width 16, 90 relations, and fused Adam on every side. `one-hot` is the paper's model,
whose first layer is a table for each relation. `embedded` starts from 16 learned numbers a node.
"""

import sys

import numpy as np
import torch
from steps import compare, import_dgl, report
from torch.nn import functional as F
from workloads import _cached

NODES, RELATIONS, WIDTH, CLASSES, LABELLED = 8285, 90, 16, 4, 140


def _aifb():
    from vicinal.data.read import read
    from vicinal.data.relations import Relations
    from vicinal.data.source import Request

    source = read(Request(data="aifb"))
    graph, kinds = Relations.fit(source, np.arange(1)).encode(source)
    return *(end.numpy() for end in graph.edges()), kinds


def with_vicinal(form, src, dst, kinds):
    import scipy.sparse as sp

    from vicinal import Graph, nn
    from vicinal.graph import SparseRows

    graph, one_hot = Graph.from_edges(src, dst, NODES), form == "one-hot"
    x = (
        SparseRows.of(sp.eye_array(NODES))
        if one_hot
        else torch.nn.Parameter(torch.randn(NODES, WIDTH))
    )
    first, second = (
        nn.RGCNConv(x.shape[1], WIDTH, RELATIONS, lookup=one_hot),
        nn.RGCNConv(WIDTH, CLASSES, RELATIONS),
    )
    first.bind(graph, x, kinds)
    return (
        lambda: second(graph, first(graph, x, kinds).relu(), kinds),
        [first, second],
        [] if one_hot else [x],
    )


def with_pyg(form, src, dst, kinds, variant):
    from torch_geometric import nn

    order, one_hot = kinds.argsort(stable=True), form == "one-hot"
    arcs, kinds = torch.stack([src, dst])[:, order], kinds[order]
    layer = nn.RGCNConv if variant == "loop" else nn.FastRGCNConv
    x = None if one_hot else torch.nn.Parameter(torch.randn(NODES, WIDTH))
    first, second = (
        layer(*own, RELATIONS, is_sorted=True)
        for own in ((NODES if one_hot else WIDTH, WIDTH), (WIDTH, CLASSES))
    )

    def forward():
        return second(first(x, arcs, kinds).relu(), arcs, kinds)

    return (
        torch.compile(forward) if variant == "compiled" else forward,
        [first, second],
        [] if one_hot else [x],
    )


def with_dgl(form, src, dst, kinds, variant):
    dgl = import_dgl()
    order = kinds.argsort(stable=True)
    src, dst, kinds = src[order], dst[order], kinds[order]
    _, group, sizes = (kinds * NODES + dst).unique(return_inverse=True, return_counts=True)
    graph, norm = dgl.graph((src, dst), num_nodes=NODES), 1 / sizes[group, None]
    first, second = (dgl.nn.RelGraphConv(WIDTH, width, RELATIONS) for width in (WIDTH, CLASSES))
    x = torch.nn.Parameter(torch.randn(NODES, WIDTH))

    def convolve(layer, h):
        return layer(graph, h, kinds, norm, presorted=variant == "sorted")

    if form != "one-hot":
        return lambda: convolve(second, convolve(first, x).relu()), [first, second], [x]
    # DGL's layer takes no one-hot input, so the table is one sparse product.
    table = torch.nn.Parameter(torch.randn(RELATIONS * NODES, WIDTH) / 10)
    reads = dgl.heterograph(
        {("row", "to", "node"): (kinds * NODES + src, dst)}, {"row": len(table), "node": NODES}
    )
    return (
        lambda: convolve(second, (dgl.ops.u_mul_e_sum(reads, table, norm) + x).relu()),
        [second],
        [table, x],
    )


def measure(form, side, *variant):
    arrays = map(torch.from_numpy, _cached("aifb", _aifb))
    forward, layers, others = globals()[f"with_{side}"](form, *arrays, *variant)
    optimiser = torch.optim.Adam(
        [*torch.nn.ModuleList(layers).parameters(), *others], 0.01, fused=True
    )
    y = torch.randint(CLASSES, (LABELLED,))
    report(lambda: F.cross_entropy(forward()[:LABELLED], y), optimiser)


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(*sys.argv[1:])
    else:
        peers = "pyg fast", "pyg compiled", "dgl sorted", "dgl unsorted"
        # PyG's loop makes a whole gradient of the table for each relation, which takes seconds.
        compare(
            __file__, {"one-hot": ["vicinal", *peers], "embedded": ["vicinal", *peers, "pyg loop"]}
        )
