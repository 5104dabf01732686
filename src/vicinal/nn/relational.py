"""Schlichtkrull et al. 2018, "Modeling Relational Data with Graph Convolutional Networks"."""

from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.errors import InputError
from vicinal.graph import Features, Graph, Inputs, SparseRows, arrays, mean_normalised
from vicinal.graph.arrays import Array
from vicinal.graph.inputs import take
from vicinal.graph.sparse import as_features, dense, first_rows
from vicinal.nn.base import Conv, Fitted, glorot, zero_bias
from vicinal.nn.stack import Stack
from vicinal.ops.backend import remembered

Normalise = Literal["relation", "total"]

_MOST_DENSIFIED_WIDTH = 512


def arc_relations(graph: Graph, edge_attr: Tensor | None) -> Array:
    """From a whole number or a one-hot row for each arc. Without either, every arc has relation 0."""
    if edge_attr is None:
        return np.zeros(graph.num_edges, np.int32)
    numbers = edge_attr.argmax(dim=1) if edge_attr.is_floating_point() else edge_attr.flatten()
    return arrays.as_array(numbers).astype(np.int32)


class Lookups(NamedTuple):
    """For sparse features, the rows that each relation's senders read from a table of weights.

    Attributes:
        keys: `relation * width + feature`, for each stored value that is sent.
        values: Which of the stored values that is.
        indptr: Where each sender's keys start.
        spread: An arc from each sender, as counted there, to each target.
    """

    keys: Array
    values: Array
    indptr: Array
    spread: Graph


class Related:
    """A graph whose weights make each target take a mean, with what the products need of it."""

    def __init__(self, graph: Graph, kinds: Array, count: int, normalise: Normalise) -> None:
        self.kinds, self.count = arrays.checked_indices(kinds, count, "The relations"), count
        if len(kinds) != graph.num_edges:
            raise InputError(f"There are {len(kinds)} relations for {graph.num_edges} edges.")
        self._in_rows = (kinds if graph.order is None else kinds[graph.order]).astype(np.int64)
        self.graph = mean_normalised(graph)
        if normalise == "relation":
            group = np.unique(self._in_rows << 32 | graph.targets, return_inverse=True)[1]
            weight = np.ones(len(group)) if graph.weight is None else graph.weight
            total = np.bincount(group, np.abs(weight))
            self.graph = graph.reweighted(weight / np.where(total > 0, total, 1)[group])

    @classmethod
    def of(
        cls, graph: Graph, edge_attr: Tensor | None, count: int, normalise: Normalise = "relation"
    ) -> "Related":
        kinds = arc_relations(graph, edge_attr)
        words, purpose = [kinds.view(np.float32)], (cls, count, normalise)
        return remembered(graph, purpose, words, lambda: cls(graph, kinds, count, normalise))

    @cached_property
    def edges(self) -> ops.TypedEdges:
        return ops.TypedEdges(self.graph, self.kinds, self.count)

    def lookups(self, x: SparseRows) -> Lookups:
        graph = self.graph
        sent, sender = np.unique(self._in_rows << 32 | graph.indices, return_inverse=True)
        indptr, values = arrays.take_rows(x.indptr, sent & 0xFFFFFFFF)
        keys = (sent >> 32).repeat(np.diff(indptr)) * x.width + x.indices[values]
        return Lookups(keys, values, indptr, Graph(graph.indptr, sender, len(sent), graph.weight))


class RGCNConv(Conv, Fitted):
    """`out_i = W_0 x_i + b + sum_r sum_{j in N_r(i)} W_r x_j / c_ir`, with `c_ir = |N_r(i)|`.

    `edge_attr` holds each arc's relation, as a whole number or a one-hot row. Inverse relations are
    arcs like any other. `bases` gives `W_r = sum_b a_rb V_b`, and `blocks` a block-diagonal `W_r`.
    With `normalise="total"`, `c` is the number of all of a node's arcs.

    With `lookup`, for one-hot inputs, free matrices keep only the rows that are ever read: those of
    the relations and features that meet in the graph given to `bind`. Any other row is zero.
    """

    sparse_input = True
    slots: Tensor

    def __init__(
        self,
        in_width: int,
        out_width: int,
        relations: int,
        bases: int = 0,
        blocks: int = 0,
        normalise: Normalise = "relation",
        lookup: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__()
        if bases and blocks:
            raise InputError("Choose either bases or blocks, not both.")
        self.relations, self.normalise, self.lookup = relations, normalise, lookup and not bases
        self.self_weight, self.bias = glorot(out_width, in_width), zero_bias(out_width, bias)
        self.shares = glorot(relations, bases) if bases else None
        # Blocks are as equal as the widths allow.
        count = 1 if self.lookup else max(1, min(blocks, in_width, out_width))
        sizes = (map(len, np.array_split(range(width), count)) for width in (in_width, out_width))
        self.weights = nn.ParameterList(
            _uniform(bases or relations * (not self.lookup), *shape)
            for shape in zip(*sizes, strict=True)
        )
        self.table = nn.Parameter(torch.empty(0, out_width)) if self.lookup else None
        self.register_buffer("slots", torch.zeros(0, dtype=torch.long))
        self._binding = object()

    def bind(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> None:
        """Make the rows of a `lookup` layer, unless it has some. Call it before making an optimiser."""
        if self.table is not None and not len(self.table):
            related = Related.of(graph, edge_attr, self.relations, self.normalise)
            slots = np.unique(related.lookups(_sparse(x)).keys)
            bound = (6 / sum(self.self_weight.shape)) ** 0.5
            self.fill("slots", slots)
            self.fill(
                "table",
                torch.empty(len(slots), len(self.self_weight)).uniform_(-bound, bound).numpy(),
            )
            self._binding = object()

    def _load_from_state_dict(self, *arguments: Any) -> None:
        super()._load_from_state_dict(*arguments)
        self._binding = object()

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        x, related = as_features(x), Related.of(graph, edge_attr, self.relations, self.normalise)
        own = ops.linear(first_rows(x, graph.num_dst), self.self_weight, self.bias)
        wide = isinstance(x, SparseRows) and x.width > _MOST_DENSIFIED_WIDTH
        if self.table is not None:
            self.bind(graph, x, edge_attr)
            return self._looked_up(related, _sparse(x), self.table, own)
        first, *others = self.weights
        if wide and self.shares is not None:
            return own + ops.mixed_aggregate(
                related.graph, x, take(self.shares, related.kinds), first
            )
        if wide and not others:
            return self._looked_up(related, _sparse(x), first.flatten(0, 1), own)
        if self.shares is not None:
            first = (self.shares @ first.flatten(1)).unflatten(1, first.shape[1:])
        if not others:
            return own + ops.typed_aggregate(related.edges, dense(x), first)
        parts = zip(
            dense(x).split([w.shape[1] for w in self.weights], 1), self.weights, strict=True
        )
        return own + torch.cat([ops.typed_aggregate(related.edges, *part) for part in parts], 1)

    def _looked_up(self, related: Related, x: SparseRows, table: Tensor, own: Tensor) -> Tensor:
        def plan() -> tuple[Graph, Array, Graph]:
            keys, values, indptr, spread = related.lookups(x)
            if self.lookup:
                slots = np.append(arrays.as_array(self.slots), -1)
                rows = np.searchsorted(slots[:-1], keys)
                kept = np.flatnonzero(slots[rows] == keys)
                keys, values, indptr = rows[kept], values[kept], np.searchsorted(kept, indptr)
            return Graph(indptr, keys, len(table)), values, spread

        words = [own.view(np.float32) for own in (x.indptr, x.indices)]
        reads, values, spread = remembered(related.graph, (related, self._binding), words, plan)
        return ops.aggregate(
            spread, ops.aggregate(reads, table, weight=take(x.values, values)), add=own
        )


def _sparse(x: Features) -> SparseRows:
    return x if isinstance(x, SparseRows) else SparseRows.of(x)


def _uniform(count: int, inputs: int, outputs: int) -> nn.Parameter:
    """Matrices that are each drawn as Glorot's rule says."""
    bound = (6 / (inputs + outputs)) ** 0.5
    return nn.Parameter(torch.empty(count, inputs, outputs).uniform_(-bound, bound))


class RGCN(Stack):
    """A stack of `RGCNConv`, whose first layer may be a lookup."""

    def prepare(self, inputs: Inputs) -> Inputs:
        first = self.hidden[0].conv if len(self.hidden) else self.last
        assert isinstance(first, RGCNConv)
        first.bind(*inputs)
        return on_host(inputs)


def on_host(inputs: Inputs) -> Inputs:
    """Relations are structure, which a step should not have to fetch from a device."""
    return inputs._replace(edge_attr=None if inputs.edge_attr is None else inputs.edge_attr.cpu())
