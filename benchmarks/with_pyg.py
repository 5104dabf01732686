"""The workloads in PyTorch Geometric."""

from functools import partial
from itertools import pairwise

import numpy as np
import torch
from peer_models import (  # noqa: F401
    EdgeNetworkMPNN,
    GINClassifier,
    PlainStack,
    gin_mlp,
    loss,
    optimiser,
    plain_mlp,
)
from torch import nn
from torch_geometric import nn as pygnn
from torch_geometric import utils
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader


def node_model(work, variant, src, dst, device="cpu"):
    edges = torch.stack([torch.from_numpy(src), torch.from_numpy(dst)]).to(device)
    if work.method == "gat":
        edges = utils.add_self_loops(edges, num_nodes=work.nodes)[0]
    if variant.startswith("csr"):
        edges = utils.to_torch_csr_tensor(edges.flip(0), size=work.nodes)

    if work.method == "sgc":
        net = pygnn.SGConv(work.features, work.classes, K=work.layers, cached=True)
        return net, lambda x: net(x, edges)
    if work.method == "appnp":
        net, spread = plain_mlp(work), pygnn.APPNP(10, 0.1, cached=True)
        return net, (torch.compile if variant.endswith("compiled") else lambda f: f)(
            lambda x: spread(net(x), edges)
        )

    def conv(inputs, outputs, last):
        if work.method == "chebnet":
            return pygnn.ChebConv(inputs, outputs, K=3)
        if work.method == "gcn":
            return pygnn.GCNConv(inputs, outputs, cached=True)
        if work.method == "gat":
            heads = 1 if last else work.heads
            return pygnn.GATConv(inputs, outputs // heads, heads, add_self_loops=False)
        if work.method == "sage-mean":
            return pygnn.SAGEConv(inputs, outputs)
        return pygnn.SAGEConv(inputs, outputs, aggr="max", project=True)

    convs = [conv(a, b, i == work.layers - 1) for i, (a, b) in enumerate(pairwise(work.widths))]
    net = PlainStack(convs, work.dropout, lambda layer, x: layer(x, edges))
    return net, torch.compile(net) if variant.endswith("compiled") else net


def graph_model(work, variant, graphs):
    items = [
        Data(torch.from_numpy(x), torch.stack([torch.from_numpy(src), torch.from_numpy(dst)]), y=y)
        for src, dst, x, y in graphs
    ]
    widths = [graphs[0][2].shape[1], *[work.hidden] * work.layers]
    convs = nn.ModuleList(pygnn.GINConv(gin_mlp(a, b)) for a, b in pairwise(widths))
    net = GINClassifier(convs, sum(widths), work, lambda layer, x, edges: layer(x, edges))
    forward = torch.compile(net, dynamic=True) if variant.endswith("compiled") else net
    loader = DataLoader(items, batch_size=work.batch_size, shuffle=True)

    def pool(x, membership):
        return pygnn.global_add_pool(x, *membership)

    def epoch():
        for batch in loader:
            yield forward(batch.x, batch.edge_index, pool, (batch.batch, len(batch))), batch.y

    return net, epoch


def molecule_model(work, variant, graphs):
    """`shared` builds each edge's matrix once for all steps; `layers` is NNConv, at every step."""
    items = [
        Data(*map(torch.from_numpy, (x, np.stack([src, dst]), bonds, y[None])))
        for src, dst, x, bonds, y in graphs
    ]
    width = work.hidden
    conv = pygnn.NNConv(width, width, nn.Identity(), root_weight=False, bias=False)

    def listen(network, bonds, edges):
        if variant == "layers":
            return lambda h: conv(h, edges, network(bonds))
        matrices = network(bonds)
        return lambda h: conv(h, edges, matrices)

    widths = (array.shape[-1] for array in graphs[0][2:])
    net = EdgeNetworkMPNN(work, *widths, listen, pygnn.aggr.Set2Set(width, work.readout_steps))
    forward = torch.compile(net, dynamic=True) if variant.endswith("compiled") else net
    loader = DataLoader(items, batch_size=work.batch_size, shuffle=True)

    def epoch():
        for batch in loader:
            pool = partial(_read_out, index=batch.batch, dim_size=len(batch))
            yield forward(batch.x, batch.edge_attr, batch.edge_index, pool), batch.y

    return net, epoch


def _read_out(set2set, x, **membership):
    return set2set(x, **membership)
