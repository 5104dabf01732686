"""PATCHY-SAN's preprocessing: from graphs to a fixed number of ordered receptive fields."""

from typing import Literal, NamedTuple, get_args

import numpy as np
from torch import Tensor

from vicinal import kernels
from vicinal.errors import InputError, unknown
from vicinal.graph import arrays
from vicinal.graph.arrays import Array, Values, beside
from vicinal.graph.derived import simple
from vicinal.graph.graph import Graph
from vicinal.graph.inputs import Inputs, take
from vicinal.graph.sparse import Features, SparseRows, as_features, dense

Labelling = Literal["wl", "degree", "betweenness", "pagerank", "eigenvector"]


class Fields(NamedTuple):
    """For each item and field, the row of `x` in each slot and of `edge_attr` between two slots.

    -1 stands for a dummy node or an absent edge. `arcs` is None if edges were not asked for.
    """

    x: Features
    edge_attr: Tensor
    slots: Array
    arcs: Array | None

    def select(self, members: Values) -> "Fields":
        rows = arrays.as_array(members)
        return self._replace(
            slots=self.slots[rows], arcs=None if self.arcs is None else self.arcs[rows]
        )

    def node_tensor(self) -> Tensor:
        """Of shape (items, w, k, node features)."""
        return _gather(self.x, self.slots)

    def node_rows(self) -> Features:
        """The node tensor with one row for each field, sparse if the features are."""
        if isinstance(self.x, Tensor):
            return self.node_tensor().flatten(2).flatten(0, 1)
        size, slots = self.slots.shape[2], self.slots.ravel()
        present = np.flatnonzero(slots >= 0)
        found = self.x[slots[present]]
        columns = found.indices + (present % size * found.width).repeat(np.diff(found.indptr))
        indptr = found.indptr[np.searchsorted(present, np.arange(0, len(slots) + 1, size))]
        indices = arrays.checked_indices(columns, size * found.width, "A field's columns")
        return SparseRows(
            arrays.frozen(indptr, np.int64), indices, found.values, size * found.width
        )

    def edge_tensor(self) -> Tensor:
        """Of shape (items, w, k, k, edge features); an edge with no features is a 1."""
        if self.arcs is None:
            raise InputError("These fields were made without edges=True.")
        return _gather(self.edge_attr, self.arcs)


def _gather(values: Features, rows: Array) -> Tensor:
    present = np.flatnonzero(rows >= 0)
    chosen = rows.ravel()[present]
    found = take(values, chosen) if isinstance(values, Tensor) else dense(values[chosen])
    out = found.new_zeros(rows.size, found.shape[1])
    return out.index_copy_(0, beside(out, present), found).unflatten(0, rows.shape)


def _classes(x: Features) -> Array:
    """Number the distinct rows in an order that does not depend on which others there are."""
    if isinstance(x, SparseRows):
        # Sums of odd multipliers stand in for rows that are too wide to compare whole.
        bits = arrays.as_array(x.values.double()).view(np.uint64)
        keys = np.random.default_rng(0).integers(2**63, size=x.width, dtype=np.uint64) * 2 + 1
        totals = np.append(np.uint64(0), ((bits ^ bits >> 32) * keys[x.indices]).cumsum())
        return np.unique(np.diff(totals[x.indptr]), return_inverse=True)[1]
    return arrays.distinct_rows(arrays.as_array(x))[1]


def receptive_fields(
    inputs: Inputs,
    size: int,
    width: int | None = None,
    stride: int = 1,
    labelling: Labelling = "wl",
    edges: bool = False,
) -> Fields:
    """`width` fields of `size` nodes for each graph or, with no width, one for each node.

    The graph is read as undirected and unweighted, without loops. A graph's fields do not depend
    on how its nodes are numbered. A node's field can, but only through neighbours at the cut that
    eight rounds of colour refinement on the whole attributed graph cannot tell apart.
    """
    if labelling not in get_args(Labelling):
        raise unknown("labelling", labelling, get_args(Labelling))
    graph, x, edge_attr = simple(inputs)
    x = as_features(x)
    if edge_attr is None or not edges:
        edge_attr = (x if isinstance(x, Tensor) else x.values).new_ones(graph.num_edges, 1)
    classes, kinds, offsets = _classes(x), _classes(edge_attr), graph.offsets.copy()
    old = kernels.cpu.order_graphs(_small(graph, kinds), classes, offsets, width is not None)
    if (old < 0).any():
        raise InputError(
            f"Graph {arrays.owners(offsets)[np.argmin(old)] + 1} has too many near symmetries to "
            "be put in canonical order. Use another method, such as gin."
        )
    # Renumbered so, equal graphs are equal arrays, and every later step is exactly invariant.
    new = np.argsort(old)
    src, dst = new[graph.indices], new[graph.targets]
    old_arc = np.argsort(dst << 32 | src)
    small = _small(Graph.from_edges(src[old_arc], dst[old_arc], graph.num_nodes), kinds[old_arc])
    code = get_args(Labelling).index(labelling)
    roots = (
        new[:, None]
        if width is None
        else kernels.cpu.select_roots(small, offsets, code, width, stride)
    )
    slots, arcs = kernels.cpu.receptive_fields(
        small, classes[old], roots.ravel(), code, size, edges
    )
    if ((slots[:, 0] < 0) & (roots.ravel() >= 0)).any():
        raise InputError(f"Fields of {size} nodes are too large to put in canonical order.")
    slots = np.append(old, -1).astype(np.int32)[slots].reshape(*roots.shape, size)
    arcs_by_item = arcs.reshape(*roots.shape, size, size) if edges else None
    return Fields(x, take(edge_attr, old_arc), slots, arcs_by_item)


def _small(graph: Graph, kinds: Array) -> tuple[Array, Array, Array]:
    return graph.indptr.copy(), graph.indices.astype(np.int64), kinds
