"""Estimate the memory that a network needs, by watching it run on two tiny graphs."""

import copy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal.graph import Graph, Inputs, SparseRows, to_undirected
from vicinal.graph.inputs import take, take_features
from vicinal.nn import Network
from vicinal.nn.tied import Tied
from vicinal.ops import backend

_NODES, _EDGES = 64, (64, 192)
_STRUCTURE_BYTES = 48
"""For each arc: its normalised and transposed copies."""


class Footprint(NamedTuple):
    """The bytes that a training step keeps for its backward pass, for each node and each arc."""

    node: float
    arc: float

    def least(self, nodes: float, arcs: float) -> float:
        return nodes * self.node + arcs * self.arc

    def likely(self, nodes: float, arcs: float) -> float:
        """With gradients, passing results and spare buffers."""
        return 3 * nodes * self.node + arcs * (2 * self.arc + _STRUCTURE_BYTES)


def footprint(network: Network, inputs: Inputs, device: torch.device) -> Footprint:
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        twin = copy.deepcopy(network).train()
        (few, small), (many, large) = (_kept(twin, inputs, edges, device) for edges in _EDGES)
    per_arc = max(large - small, 0) / (many - few)
    return Footprint(max(small - few * per_arc, 0) / _NODES, per_arc)


def _kept(network: Network, inputs: Inputs, edges: int, device: torch.device) -> tuple[int, int]:
    """The arcs of a tiny graph with the data's kind of features, and the bytes kept for it."""
    rng = np.random.default_rng(0)
    src, dst = rng.integers(_NODES, size=(2, edges))
    graph = to_undirected(Graph.from_edges(src, dst, _NODES))
    x = take_features(inputs.x, rng.integers(inputs.graph.num_nodes, size=_NODES))
    edge_attr = inputs.edge_attr
    if edge_attr is not None and len(edge_attr):
        edge_attr = take(edge_attr, rng.integers(len(edge_attr), size=graph.num_edges))
    elif edge_attr is not None:
        edge_attr = edge_attr.new_zeros(graph.num_edges, edge_attr.shape[1])
    for module in network.modules():
        if isinstance(module, Tied):
            module.release()
    prepared = network.prepare(Inputs(graph, x, edge_attr).to(device))
    if network.itemwise:
        return graph.num_edges, _bytes_in(prepared)
    saved: list[Tensor] = []
    with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: _):
        network.outputs_of(prepared)
    weights = {each.untyped_storage().data_ptr() for each in network.parameters()}
    sizes = {(own := each.untyped_storage()).data_ptr(): own.nbytes() for each in saved}
    kept = sum(size for place, size in sizes.items() if place not in weights)
    probe = torch.zeros(0, device=device)
    if not (backend.fused(probe) or backend.on_gpu(probe)):
        # The plain form of an op holds a row for each arc, for a while.
        widest = max((each.shape[-1] for each in saved if each.shape[:-1] == (_NODES,)), default=0)
        kept += 4 * widest * graph.num_edges
    return graph.num_edges, kept


def _bytes_in(value: Any) -> int:
    if isinstance(value, SparseRows):
        return 2 * value.values.nbytes
    return sum(map(_bytes_in, value)) if isinstance(value, tuple) else getattr(value, "nbytes", 0)
