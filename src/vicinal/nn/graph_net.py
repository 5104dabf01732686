"""Battaglia et al. 2018, "Relational Inductive Biases, Deep Learning, and Graph Networks"."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.graph import Graph, Inputs, unweighted
from vicinal.nn.base import Linear, edge_features, spread
from vicinal.nn.network import Preprocessed, output_layer
from vicinal.ops.aggregation import Reduce


class States(NamedTuple):
    """A row for each edge, node and graph. An input is switched off by giving it no columns."""

    edges: Tensor
    nodes: Tensor
    graphs: Tensor


def _phi(in_width: int, width: int) -> nn.Module:
    return nn.Sequential(
        Linear(in_width, width), nn.ReLU(), Linear(width, width), nn.ReLU(), nn.LayerNorm(width)
    )


class GraphNetBlock(nn.Module):
    """The full block, in the paper's order: each step sees the results of those before it.

    `e' = phi_e([e ; v_receiver ; v_sender ; u])`, `v' = phi_v([rho(e') ; v ; u])` and
    `u' = phi_u([rho(e') ; rho(v') ; u])`. With `update_graphs` off, `u` passes through.
    """

    def __init__(
        self,
        widths: tuple[int, int, int],
        width: int,
        reduce: Reduce = "sum",
        update_graphs: bool = True,
    ) -> None:
        super().__init__()
        edges, nodes, graphs = widths
        self.reduce = reduce
        self.edge, self.node = (
            _phi(edges + 2 * nodes + graphs, width),
            _phi(width + nodes + graphs, width),
        )
        self.graph = _phi(2 * width + graphs, width) if update_graphs else None

    def forward(self, graph: Graph, states: States) -> States:
        graph, shared = unweighted(graph), spread(graph, states.graphs)
        sender, receiver = graph.at_ends(states.nodes)
        edges = self.edge(
            torch.cat([states.edges, receiver, sender, graph.at_ends(shared)[1]], dim=1)
        )
        heard = ops.aggregate(graph.incidence, edges, self.reduce)
        nodes = self.node(torch.cat([heard, states.nodes, shared], dim=1))
        if self.graph is None:
            return States(edges, nodes, states.graphs)
        of_graphs = Graph(graph.indptr[graph.offsets], graph.incidence.indices, graph.num_edges)
        pooled = (
            ops.aggregate(of_graphs, edges, self.reduce),
            ops.segment_reduce(graph, nodes, self.reduce),
        )
        return States(edges, nodes, self.graph(torch.cat([*pooled, states.graphs], dim=1)))


class EncodeProcessDecode(Preprocessed):
    """Encode edges and nodes alone, apply one block `steps` times to `[encoded ; current]`, and
    decode each node. A node's row ends with its graph's state, which starts at zero."""

    def __init__(
        self,
        in_width: int,
        width: int,
        edge_width: int = 0,
        out_width: int | None = None,
        *,
        steps: int = 3,
        reduce: Reduce = "sum",
        global_state: bool = True,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.steps, self.edge_width, self.graph_width = steps, edge_width, width * global_state
        self.nodes, self.decoder = _phi(in_width, width), _phi(width, width)
        self.edges = _phi(edge_width + 1, width)
        self.block = GraphNetBlock(
            (2 * width, 2 * width, 2 * self.graph_width), width, reduce, global_state
        )
        self.width = width + self.graph_width
        self.head = output_layer(self.width, out_width, dropout)

    def embedding_of(self, prepared: Inputs) -> Tensor:
        graph, x, edge_attr = prepared
        nodes = self.nodes(x)
        edges = edge_features(graph, edge_attr if self.edge_width else None, nodes)
        edges = self.edges(nn.functional.pad(edges, (0, 1), value=1))
        encoded = states = States(edges, nodes, nodes.new_zeros(graph.num_graphs, self.graph_width))
        for _ in range(self.steps):
            joined = (torch.cat(pair, dim=1) for pair in zip(encoded, states, strict=True))
            states = self.block(graph, States(*joined))
        return torch.cat([self.decoder(states.nodes), spread(graph, states.graphs)], dim=1)
