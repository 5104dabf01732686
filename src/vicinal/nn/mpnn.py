"""Gilmer et al. 2017, "Neural Message Passing for Quantum Chemistry"."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vicinal import ops
from vicinal.errors import InputError
from vicinal.graph import Features, Graph, Inputs
from vicinal.graph.derived import completed
from vicinal.graph.sparse import dense, first_rows
from vicinal.nn.base import Conv, Linear, edge_features, glorot, mlp, spread
from vicinal.nn.ecc import EdgeNetwork, Grouped, Messages, group_edges
from vicinal.nn.network import Preprocessed, output_layer

MessageKind = Literal["edge-network", "matrix", "pair"]


class MessagePassing(Conv):
    """One step of the framework: `h_v <- update(h_v, sum_w message(h_v, h_w, e_vw))`.

    `message` takes and gives a row for each arc; `e` is None if there are no edge features. Either
    function may be a module, whose parameters are then this layer's.
    """

    def __init__(
        self,
        message: Callable[[Tensor, Tensor, Tensor | None], Tensor],
        update: Callable[[Tensor, Tensor], Tensor],
    ) -> None:
        super().__init__()
        self.message, self.update = message, update

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        source, target = graph.at_ends(dense(x))
        heard = ops.aggregate(graph.incidence, self.message(target, source, edge_attr))
        return self.update(dense(first_rows(x, graph.num_dst)), heard)


class MPNN(nn.Module):
    """The framework whole: `steps` of one `MessagePassing`, then `readout(graph, h)` if given.

    List in `modules` any whose parameters the three functions use without being them.

    Example:
        >>> f, gru = nn.Linear(8, 8), nn.GRUCell(8, 8)
        >>> net = MPNN(lambda v, w, e: f(w), lambda h, m: gru(m, h), ops.segment_reduce, 3, [f, gru])
    """

    def __init__(
        self,
        message: Callable[[Tensor, Tensor, Tensor | None], Tensor],
        update: Callable[[Tensor, Tensor], Tensor],
        readout: Callable[[Graph, Tensor], Tensor] | None = None,
        steps: int = 3,
        modules: Sequence[nn.Module] = (),
    ) -> None:
        super().__init__()
        self.step, self.readout, self.steps = MessagePassing(message, update), readout, steps
        self.used = nn.ModuleList(modules)

    def forward(self, graph: Graph, x: Tensor, edge_attr: Tensor | None = None) -> Tensor:
        for _ in range(self.steps):
            x = self.step(graph, x, edge_attr)
        return x if self.readout is None else self.readout(graph, x)


class GRUUpdate(nn.Module):
    """The authors' GRU, with one bias on the message and none on the gates.

    `z, r = sigmoid(W m + U h)`, `c = tanh(W m + U (r * h))`, and `h <- (1 - z) * h + z * c`.
    """

    def __init__(self, width: int, message_width: int) -> None:
        super().__init__()
        self.bias, self.from_message = (
            nn.Parameter(torch.zeros(message_width)),
            glorot(3 * width, message_width),
        )
        self.gates, self.candidate = glorot(2 * width, width), glorot(width, width)

    def forward(self, h: Tensor, message: Tensor) -> Tensor:
        width = h.shape[1]
        gates, candidate = ops.linear(message + self.bias, self.from_message).split(
            2 * width, dim=1
        )
        write, reset = ops.linear(h, self.gates, gates).sigmoid().split(width, dim=1)
        return h.lerp(ops.linear(reset * h, self.candidate, candidate).tanh(), write)


class PairMessage(nn.Module):
    """`m_v = sum_w MLP([h_w ; h_v ; e_vw])`."""

    def __init__(self, edge_width: int, width: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.mlp = mlp([2 * width + edge_width, *hidden, width])

    def on(self, graph: Graph, edge_attr: Tensor) -> Messages:
        def heard(h: Features) -> Tensor:
            pairs = torch.cat([*graph.at_ends(dense(h)), edge_attr], dim=1)
            return ops.aggregate(graph.incidence, self.mlp(pairs))

        return heard


class _Tower(nn.Module):
    """Separate messages along and against the arcs, and a GRU on the two side by side."""

    def __init__(
        self, kind: MessageKind, width: int, edge_width: int, hidden: Sequence[int]
    ) -> None:
        super().__init__()

        def message() -> PairMessage | EdgeNetwork:
            if kind == "pair":
                return PairMessage(edge_width, width, hidden)
            if kind == "matrix" or not edge_width:
                return EdgeNetwork(edge_width, width, width, bias=not edge_width)
            return EdgeNetwork(edge_width, width, width, hidden)

        self.along, self.against, self.update = message(), message(), GRUUpdate(width, 2 * width)

    def on(self, graph: Graph, edge_attr: Tensor, grouped: Grouped | None) -> Messages:
        along, against = self.along, self.against
        if grouped and isinstance(along, EdgeNetwork) and isinstance(against, EdgeNetwork):
            matrices = torch.cat([along.matrices(grouped.rows), against.matrices(grouped.rows)])
            shape = graph.num_nodes, 2 * matrices.shape[2]
            return lambda h: ops.typed_aggregate(grouped.edges, dense(h), matrices).view(shape)
        listeners = along.on(graph, edge_attr), against.on(graph.reversed, edge_attr)
        return lambda h: torch.cat([heard(h) for heard in listeners], dim=1)


class GilmerMPNN(Preprocessed):
    """The paper's model, up to the readout. A node's row is `[h^T ; x]`.

    `h^0` is `x` padded with zeros, or mapped linearly if it is wider than `width`. Every step
    shares its weights.

    Args:
        message: `matrix` is linear in the edge features, `edge-network` an MLP of them that emits
            a matrix, and `pair` an MLP of both states and the edge. `hidden` holds its widths.
        towers: Slices of the state, each with its own messages and GRU, mixed after every step.
        master_width: Gives each graph a master node of this width, read and written at every step.
        virtual_edges: Join all other pairs of a graph's nodes, by an edge type of their own.
        positions: The last three columns of `x` are coordinates. They are no features: each edge
            gets its length instead.
    """

    def __init__(
        self,
        in_width: int,
        width: int,
        edge_width: int = 0,
        out_width: int | None = None,
        *,
        steps: int = 3,
        message: MessageKind = "edge-network",
        hidden: Sequence[int] = (32,),
        towers: int = 1,
        master_width: int = 0,
        virtual_edges: bool = False,
        positions: bool = False,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if width % towers:
            raise InputError(f"A width of {width} cannot be shared equally by {towers} towers.")
        self.steps, self.state_width, self.edge_width = steps, width, edge_width
        self.virtual_edges, self.positions, self.master_width = (
            virtual_edges,
            positions,
            master_width,
        )
        features, edges = in_width - 3 * positions, edge_width + virtual_edges + positions
        self.project = Linear(features, width) if features > width else None
        self.towers: Any = nn.ModuleList(
            _Tower(message, width // towers, edges, hidden) for _ in range(towers)
        )
        self.mix = Linear(width, width) if towers > 1 else nn.Identity()
        if master_width:
            self.from_master = Linear(master_width, 2 * width, bias=False)
            self.to_master = Linear(width, master_width, bias=False)
            self.master_update = GRUUpdate(master_width, master_width)
        self.width = width + min(features, width)
        self.head = output_layer(self.width, out_width, dropout)

    def prepare(self, inputs: Inputs) -> Inputs:
        graph, x, edge_attr = inputs
        like = self.towers[0].update.bias
        edge_attr = edge_features(graph, edge_attr if self.edge_width else None, like)
        if self.virtual_edges:
            graph, edge_attr = completed(graph, edge_attr)
        if self.positions:
            x, coordinates = dense(x).split([x.shape[1] - 3, 3], dim=1)
            source, target = graph.at_ends(coordinates)
            edge_attr = torch.cat([edge_attr, (source - target).norm(dim=1, keepdim=True)], dim=1)
        return Inputs(graph, x, edge_attr)

    def embedding_of(self, prepared: Inputs) -> Tensor:
        graph, x, edge_attr = prepared
        x = dense(x) if self.project is None else self.project(x)
        h = F.pad(x, (0, self.state_width - x.shape[1]))
        assert edge_attr is not None
        grouped = group_edges(graph, edge_attr, both_ways=True)
        listeners = [tower.on(graph, edge_attr, grouped) for tower in self.towers]
        master = h.new_zeros(graph.num_graphs, self.master_width)
        for _ in range(self.steps):
            slices = h.chunk(len(listeners), dim=1) if len(listeners) > 1 else [h]
            heard = [listen(own) for listen, own in zip(listeners, slices, strict=True)]
            if self.master_width:
                news = spread(graph, self.from_master(master)).chunk(len(heard), dim=1)
                heard = list(map(torch.add, heard, news))
                master = self.master_update(master, self.to_master(ops.segment_reduce(graph, h)))
            slices = [
                t.update(own, m) for t, own, m in zip(self.towers, slices, heard, strict=True)
            ]
            h = self.mix(torch.cat(slices, dim=1)) if len(slices) > 1 else slices[0]
        return torch.cat([h, x], dim=1)
