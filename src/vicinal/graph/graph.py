"""The one graph type."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch.utils import _pytree

from vicinal import kernels, scratch
from vicinal.errors import InputError
from vicinal.graph import arrays
from vicinal.graph.arrays import Array, Values
from vicinal.graph.tracing import StandIn, structural, untraced

T = TypeVar("T")


class Drawn(NamedTuple):
    """What a sampled block knows beside its weights, which hold the importance corrections.

    Attributes:
        weight: The arcs' weights without those corrections; None if all are 1.
        loop_weight: The weight of the self loop that each target gets; None if all are 1.
    """

    weight: Array | None
    loop_weight: Array | None


class Parent(NamedTuple):
    """The whole graph's `looped_degree`, and a block's sources in it. Few layers need to look."""

    degree: Array
    nodes: Array | slice = slice(None)


class Graph:
    """Immutable structure: arcs from `num_src` sources to `num_dst` targets, in CSR by target.

    A whole graph is the square case. A block lists its targets first among its sources, and
    carries `parent_degree`. A batch is a disjoint union, and `offsets` says where each of its
    graphs starts. Build one with `Graph.from_edges`. A graph serves features on any device.

    Attributes:
        indptr: Target `i` receives the arcs `indptr[i]:indptr[i + 1]`.
        indices: The source of each arc, in CSR order.
        weight: The weight of each arc in CSR order, or None if all are 1.
        order: Each arc's place in the order it was given in, or None if that is the CSR order.
            Values for each edge, such as `edge_attr`, always follow the given order.
        offsets: Graph `g` of a batch holds the nodes `offsets[g]:offsets[g + 1]`.
        parent: For a block, where `parent_degree` comes from.
        drawn: Set for a block that a sampler drew.
    """

    indptr: Array
    indices: Array
    num_src: int
    num_dst: int
    num_edges: int
    num_graphs: int
    weight: Array | None
    order: Array | None
    offsets: Array
    parent: Parent | None
    drawn: Drawn | None
    _derived: dict[Hashable, Any]

    def __init__(
        self,
        indptr: Values,
        indices: Values,
        num_src: int,
        weight: Values | None = None,
        order: Values | None = None,
        offsets: Values | None = None,
        parent_degree: Values | None = None,
        drawn: Drawn | None = None,
    ) -> None:
        indices = arrays.checked_indices(indices, num_src, "indices")
        indptr = arrays.checked_pointers(indptr, len(indices), "indptr")
        num_dst = len(indptr) - 1
        if weight is not None:
            weight = _checked_weight(weight, len(indices))
        if order is not None:
            order = arrays.checked_indices(order, len(indices), "order")
            if len(order) != len(indices):
                raise InputError(f"order has {len(order)} entries for {len(indices)} arcs.")
        parent = None if parent_degree is None else Parent(arrays.frozen(parent_degree, np.float64))
        offsets = [0, num_dst] if offsets is None else offsets
        offsets = arrays.checked_pointers(offsets, num_dst, "offsets")
        if len(offsets) > 2 and (num_src != num_dst or _leaves_graph(indices, indptr, offsets)):
            raise InputError("In a batch, every arc must stay within its own graph.")
        self._fill(indptr, indices, int(num_src), weight, order, offsets, parent, drawn)

    def _fill(self, indptr: Array, indices: Array, num_src: int, *optional: Any) -> None:
        names = "weight", "order", "offsets", "parent", "drawn"
        self.__dict__.update(zip(names, optional, strict=True))
        self.__dict__.update(
            indptr=indptr, indices=indices, num_src=num_src, num_dst=len(indptr) - 1, _derived={}
        )
        self.__dict__.update(num_edges=len(indices), num_graphs=len(self.offsets) - 1)

    @classmethod
    def _trusted(
        cls,
        indptr: Array,
        indices: Array,
        num_src: int,
        weight: Array | None = None,
        order: Array | None = None,
        offsets: Array | None = None,
        parent: Parent | None = None,
        drawn: Drawn | None = None,
    ) -> "Graph":
        """Take over arrays of the right types that were computed from a checked graph."""
        offsets = np.array([0, len(indptr) - 1]) if offsets is None else offsets
        for array in (indptr, indices, weight, order, offsets):
            if array is not None:
                array.setflags(write=False)
        graph = cls.__new__(cls)
        graph._fill(indptr, indices, num_src, weight, order, offsets, parent, drawn)
        return graph

    @classmethod
    def from_edges(
        cls,
        src: Values,
        dst: Values,
        num_nodes: int | tuple[int, int] | None = None,
        weight: Values | None = None,
        offsets: Values | None = None,
    ) -> "Graph":
        """The arcs `src[k] -> dst[k]`, exactly as given: none is added, merged or reversed.

        `num_nodes` defaults to the largest index plus one; a pair gives the numbers of sources
        and of targets. The arrays are copied, so later edits to them change nothing.
        """
        src, dst = arrays.as_array(src), arrays.as_array(dst)
        if src.shape != dst.shape:
            raise InputError(f"src has shape {src.shape} but dst has shape {dst.shape}.")
        if num_nodes is None:
            num_nodes = int(max(src.max(), dst.max())) + 1 if src.size else 0
        num_src, num_dst = num_nodes if isinstance(num_nodes, tuple) else (num_nodes, num_nodes)
        if min(num_src, num_dst) < 0:
            raise InputError(f"num_nodes is {num_nodes}, but cannot be negative.")
        src = arrays.checked_indices(src, num_src, "src")
        dst = arrays.checked_indices(dst, num_dst, "dst")
        indptr, order = kernels.cpu.group_by_key(dst, int(num_dst))
        if weight is not None:
            weight = _checked_weight(weight, len(src))[order]
        in_order = not (dst[1:] < dst[:-1]).any()
        indices = np.empty_like(src)
        for run in scratch.pieces(len(src), 64):
            indices[run] = src[order[run]]
        indices.flags.writeable = order.flags.writeable = False
        return cls(indptr, indices, num_src, weight, None if in_order else order, offsets)

    @classmethod
    def _grouped(
        cls, src: Array, dst: Array, num_src: int, num_dst: int, weight: Array | None = None
    ) -> "Graph":
        """A quicker `from_edges` for the ops, whose indices come from a checked graph.

        It checks nothing, and forgets the order that the arcs were given in.
        """
        indptr, order = kernels.cpu.group_by_key(arrays.frozen(dst, np.int32), num_dst)
        weight = None if weight is None else weight[order]
        return cls._trusted(indptr, src[order].astype(np.int32), num_src, weight)

    @property
    def num_nodes(self) -> int:
        return self.num_src

    @cached_property
    def parent_degree(self) -> Array | None:
        """For a block, each source's `looped_degree` in the whole graph."""
        return None if self.parent is None else self.parent.degree[self.parent.nodes]

    @cached_property
    def targets(self) -> Array:
        """The target of each arc, in CSR order."""
        return arrays.frozen(arrays.owners(self.indptr), np.int32)

    @cached_property
    def degree(self) -> Array:
        """Each target's total incoming weight, which for an unweighted graph counts its arcs."""
        if self.weight is None:
            return arrays.frozen(np.diff(self.indptr), np.float64)
        return arrays.frozen(np.bincount(self.targets, self.weight, self.num_dst), np.float64)

    @cached_property
    def transposed(self) -> "Graph":
        """Every arc reversed. Its `order` gives each arc's place in this graph's CSR order."""
        indptr, order = kernels.cpu.group_by_key(self.indices, self.num_src)
        weight = None if self.weight is None else self.weight[order]
        return Graph._trusted(
            indptr, arrays.owners(self.indptr)[order], self.num_dst, weight, order
        )

    @cached_property
    def reversed(self) -> "Graph":
        """Every arc reversed, in the same given order, so that `edge_attr` serves both."""
        back = self.transposed
        order = back.order if self.order is None else self.order[back.order]
        offsets = self.offsets if self.num_src == self.num_dst else None
        return Graph._trusted(back.indptr, back.indices, back.num_src, back.weight, order, offsets)

    @property
    @structural
    def membership(self) -> "Graph":
        """An arc from each node to its graph, so that a readout is an aggregation."""
        count = self.num_dst
        return self.derived(
            "membership",
            lambda: Graph._trusted(self.offsets, np.arange(count, dtype=np.int32), count),
        )

    @property
    @structural
    def incidence(self) -> "Graph":
        """An arc from each edge to its target, so that values on edges can be aggregated."""

        def compute() -> Graph:
            edges = np.arange(self.num_edges, dtype=np.int32) if self.order is None else self.order
            return Graph._trusted(self.indptr, edges, self.num_edges, self.weight)

        return self.derived("incidence", compute)

    def in_given_order(self, values: Array) -> Array:
        """Put values for each arc from CSR order into the order that the arcs were given in."""
        if self.order is None:
            return values
        given = np.empty_like(values)
        given[self.order] = values
        return given

    def edges(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The sources and the targets, in the given order."""
        src, dst = self.in_given_order(self.indices), self.in_given_order(self.targets)
        return torch.tensor(src, dtype=torch.long), torch.tensor(dst, dtype=torch.long)

    def at_ends(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The rows of `x` at each arc's source and at its target, in the given order."""
        src, dst = _ends(self, x.device)
        return x.index_select(0, src), x.index_select(0, dst)

    def edge_weights(self) -> torch.Tensor | None:
        """The weights, in the given order."""
        return None if self.weight is None else torch.tensor(self.in_given_order(self.weight))

    def reweighted(self, weight: Array | None) -> "Graph":
        """The same arcs with other weights, given in CSR order."""
        return self._with_weights(
            None if weight is None else _checked_weight(weight, self.num_edges)
        )

    def _with_weights(self, weight: Array | None) -> "Graph":
        rest = self.order, self.offsets, self.parent
        return Graph._trusted(self.indptr, self.indices, self.num_src, weight, *rest)

    def derived(self, key: Hashable, compute: Callable[[], T]) -> T:
        """`compute()`, kept for as long as this graph lives."""
        if key not in self._derived:
            # A tensor made under inference mode could never take part in training afterwards.
            with torch.inference_mode(False), untraced():
                self._derived[key] = compute()
        return self._derived[key]

    @structural
    def tensor(self, name: str, device: torch.device, dtype: torch.dtype) -> torch.Tensor:
        """A cached copy of one of the graph's arrays, for the ops. It must not be written to."""
        return self.derived(
            (name, device, dtype),
            lambda: arrays.sent(torch.tensor(getattr(self, name), dtype=dtype), device),
        )

    def to(self, device: torch.device | str) -> "Graph":
        """This graph: it follows the features to their device by itself."""
        return self

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A Graph cannot be changed. Build a new one with Graph.from_edges.")

    def __reduce__(self) -> tuple[Any, ...]:
        rest = self.weight, self.order, self.offsets, self.parent_degree, self.drawn
        return Graph, (self.indptr, self.indices, self.num_src, *rest)

    def __repr__(self) -> str:
        square = self.num_src == self.num_dst
        nodes = f"nodes={self.num_src}" if square else f"src={self.num_src}, dst={self.num_dst}"
        graphs = "" if self.num_graphs == 1 else f", graphs={self.num_graphs}"
        return f"Graph({nodes}, arcs={self.num_edges}{graphs})"


@structural
def _ends(graph: Graph, device: torch.device) -> torch.Tensor:
    return graph.derived((_ends, device), lambda: arrays.sent(torch.stack(graph.edges()), device))


for _name in ("membership", "incidence", "tensor", "at_ends"):
    setattr(StandIn, _name, vars(Graph)[_name])
# `torch.export` takes a graph among its arguments as a constant.
_pytree.register_pytree_node(
    Graph,
    lambda graph: ([], graph),
    lambda _, graph: graph,
    flatten_with_keys_fn=lambda graph: ([], graph),
)


def _leaves_graph(indices: Array, indptr: Array, offsets: Array) -> bool:
    starts = indptr[offsets]
    used = np.flatnonzero(starts[1:] > starts[:-1])
    lowest, highest = (each.reduceat(indices, starts[used]) for each in (np.minimum, np.maximum))
    return bool((lowest < offsets[used]).any() or (highest >= offsets[used + 1]).any())


def _checked_weight(weight: Values, count: int) -> Array:
    if isinstance(weight, torch.Tensor) and weight.requires_grad:
        raise InputError(
            "A graph's weights are constants. For learned weights, call "
            "vicinal.ops.aggregate(graph, x, weight=...)."
        )
    array = arrays.frozen(weight, np.float64)
    if array.shape != (count,):
        raise InputError(f"weight has shape {array.shape}, but there are {count} arcs.")
    if not np.isfinite([array.min(initial=0), array.max(initial=0)]).all():
        at = np.flatnonzero(~np.isfinite(array))[0]
        raise InputError(f"The weight of arc {at} is {array[at]}. Weights must be finite.")
    return array
