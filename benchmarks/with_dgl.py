"""The workloads in DGL."""

import sys
import types
from itertools import pairwise

import torch
from torch import nn

# DGL 2.1.0 ships GraphBolt binaries for old PyTorch versions only; nothing here needs them.
sys.modules["dgl.graphbolt"] = types.ModuleType("dgl.graphbolt")

import dgl  # noqa: E402
from dgl import nn as dglnn  # noqa: E402
from peer_models import (  # noqa: E402, F401
    EdgeNetworkMPNN,
    GINClassifier,
    PlainStack,
    gin_mlp,
    loss,
    optimiser,
    plain_mlp,
)


def node_model(work, variant, src, dst):
    graph = dgl.graph((torch.from_numpy(src), torch.from_numpy(dst)), num_nodes=work.nodes).int()
    if work.method in ("gcn", "gat", "appnp", "sgc"):
        graph = dgl.add_self_loop(graph)
    graph.create_formats_()
    if work.method == "sgc":
        net = dglnn.SGConv(work.features, work.classes, k=work.layers, cached=True)
        return net, lambda x: net(graph, x)
    if work.method == "appnp":
        net, spread = plain_mlp(work), dglnn.APPNPConv(10, 0.1)
        return net, lambda x: spread(graph, net(x))
    extra = {"lambda_max": [2.0]} if work.method == "chebnet" else {}
    if variant == "cached-norm":
        extra["edge_weight"] = dglnn.EdgeWeightNorm("both")(graph, torch.ones(graph.num_edges()))

    def conv(inputs, outputs, last):
        if work.method == "chebnet":
            return dglnn.ChebConv(inputs, outputs, 3, activation=None)
        if work.method == "gcn":
            return dglnn.GraphConv(inputs, outputs, norm="none" if extra else "both")
        if work.method == "gat":
            heads = 1 if last else work.heads
            return dglnn.GATConv(inputs, outputs // heads, heads)
        return dglnn.SAGEConv(inputs, outputs, "mean" if work.method == "sage-mean" else "pool")

    convs = [conv(a, b, i == work.layers - 1) for i, (a, b) in enumerate(pairwise(work.widths))]
    net = PlainStack(convs, work.dropout, lambda layer, x: layer(graph, x, **extra).flatten(1))
    return net, net


def sampled_model(work, variant, src, dst, x, y):
    graph = dgl.graph((torch.from_numpy(src), torch.from_numpy(dst)), num_nodes=work.nodes)
    graph = graph.formats("csc")
    convs = [dglnn.SAGEConv(a, b, "mean") for a, b in pairwise(work.widths)]
    blocks = []
    net = PlainStack(convs, work.dropout, lambda layer, h: layer(blocks.pop(0), h))
    workers = int(variant[0])
    loader = dgl.dataloading.DataLoader(
        graph,
        torch.randperm(work.nodes)[: work.batches * work.batch_size],
        dgl.dataloading.NeighborSampler(work.fanouts[::-1]),
        batch_size=work.batch_size,
        shuffle=True,
        num_workers=workers,
        persistent_workers=bool(workers),
    )

    def epoch():
        for inputs, seeds, blocks[:] in loader:
            yield (net(x.index_select(0, inputs)), y[seeds]) if work.trains else (None, None)

    return net, epoch


def graph_model(work, variant, graphs):
    items = []
    for src, dst, x, y in graphs:
        graph = dgl.graph((torch.from_numpy(src), torch.from_numpy(dst)), num_nodes=len(x))
        graph.ndata["x"] = torch.from_numpy(x)
        items.append((graph, y))
    widths = [graphs[0][2].shape[1], *[work.hidden] * work.layers]
    convs = nn.ModuleList(dglnn.GINConv(gin_mlp(a, b)) for a, b in pairwise(widths))
    net = GINClassifier(convs, sum(widths), work, lambda layer, x, graph: layer(graph, x))
    loader = dgl.dataloading.GraphDataLoader(items, batch_size=work.batch_size, shuffle=True)

    def pool(x, graph):
        return dgl.ops.segment_reduce(graph.batch_num_nodes(), x)

    def epoch():
        for graph, y in loader:
            yield net(graph.ndata["x"], graph, pool, graph), y

    return net, epoch


def molecule_model(work, variant, graphs):
    """`shared` builds each edge's matrix once for all steps; `layers` is NNConv, at every step."""
    items = []
    for src, dst, x, bonds, y in graphs:
        graph = dgl.graph((torch.from_numpy(src), torch.from_numpy(dst)), num_nodes=len(x))
        graph.ndata["x"], graph.edata["bonds"] = torch.from_numpy(x), torch.from_numpy(bonds)
        items.append((graph, y))
    width = work.hidden
    conv = dglnn.NNConv(width, width, nn.Identity(), "sum", bias=False)

    def listen(network, bonds, graph):
        if variant == "layers":
            return lambda h: conv(graph, h, network(bonds))
        matrices, src = network(bonds).view(-1, width, width), graph.edges()[0]
        return lambda h: dgl.ops.copy_e_sum(graph, torch.bmm(h[src, None], matrices)[:, 0])

    widths = (array.shape[-1] for array in graphs[0][2:])
    net = EdgeNetworkMPNN(work, *widths, listen, dglnn.Set2Set(width, work.readout_steps, 1))
    loader = dgl.dataloading.GraphDataLoader(items, batch_size=work.batch_size, shuffle=True)

    def epoch():
        for graph, y in loader:
            yield (
                net(graph.ndata["x"], graph.edata["bonds"], graph, lambda f, x, g=graph: f(g, x)),
                y,
            )

    return net, epoch
