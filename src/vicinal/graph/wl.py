"""Weisfeiler-Lehman colour refinement: the test, the features and the subtree kernel.

Colours are exact, never hashed. A node hears the arcs that lead into it, and weights play no part.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vicinal import kernels, memory
from vicinal.errors import InputError
from vicinal.graph import arrays, batches
from vicinal.graph.arrays import Array, Values
from vicinal.graph.graph import Graph

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Palette(NamedTuple):
    """Signatures in CSR form. In a fitted one they are distinct, and row `c` is colour `c`."""

    indptr: Array
    values: Array

    @property
    def size(self) -> int:
        return len(self.indptr) - 1

    def extended(self, signatures: "Palette") -> tuple[Array, "Palette"]:
        """The colour of each signature, and this palette with the unseen ones after its own."""
        indptr = np.concatenate([self.indptr[:-1], signatures.indptr + self.indptr[-1]])
        values = np.concatenate([self.values, signatures.values])
        colours = kernels.cpu.number_sequences(indptr, values)
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(colours), prepend=-1))
        rows, entries = arrays.take_rows(indptr, firsts)
        return colours[self.size :], Palette(rows, values[entries])


EMPTY = Palette(np.zeros(1, np.int64), np.zeros(0, np.int64))


def _labels(labels: Values | None, count: int, what: str) -> Array:
    values = np.zeros(count, np.int64) if labels is None else arrays.as_array(labels)
    if values.shape != (count,) or (count and values.dtype.kind not in "iub"):
        raise InputError(f"There must be one whole number for each of the {count} {what}.")
    return values.astype(np.int64)


def _signatures(graph: Graph, colours: Array, arc_labels: Array | None) -> Palette:
    heard = colours[graph.indices]
    if arc_labels is None:
        heard = np.sort(graph.targets.astype(np.int64) << 32 | heard) & 0xFFFFFFFF
    else:
        heard |= arc_labels << 32
        heard = heard[np.lexsort((heard, graph.targets))]
    starts = graph.indptr + np.arange(graph.num_dst + 1)
    values, others = np.empty(starts[-1], np.int64), np.ones(starts[-1], bool)
    others[starts[:-1]] = False
    values[starts[:-1]], values[others] = colours, heard
    return Palette(starts, values)


def refine(
    graph: Graph,
    labels: Values | None = None,
    edge_labels: Values | None = None,
    palettes: Sequence[Palette] = (),
) -> Iterator[tuple[Array, Palette]]:
    """The colours of rounds 0, 1, ..., with each round's palette. Earlier ones keep their colours."""
    if graph.num_src != graph.num_dst:
        raise InputError("Colour refinement needs a whole graph or a batch.")
    arc_labels = None
    if edge_labels is not None:
        arc_labels = _labels(edge_labels, graph.num_edges, "edges")
        if np.abs(arc_labels).max(initial=0) >= 2**31:
            raise InputError("Edge labels must fit in 32 bits.")
        arc_labels = arc_labels if graph.order is None else arc_labels[graph.order]
    signatures = Palette(np.arange(graph.num_nodes + 1), _labels(labels, graph.num_nodes, "nodes"))
    for known in itertools.chain(palettes, itertools.repeat(EMPTY)):
        colours, palette = known.extended(signatures)
        yield colours, palette
        signatures = _signatures(graph, colours, arc_labels)


def wl_test(
    first: Graph,
    second: Graph,
    labels: tuple[Values, Values] | None = None,
    edge_labels: tuple[Values, Values] | None = None,
) -> bool:
    """True if 1-WL tells the graphs apart. False does not mean that they are isomorphic."""
    nodes, edges = (
        pair and np.concatenate(list(map(arrays.as_array, pair))) for pair in (labels, edge_labels)
    )
    size = -1
    for colours, palette in refine(batches.batch([first, second]), nodes, edges):
        ours, theirs = (
            np.bincount(own, minlength=palette.size) for own in np.split(colours, [first.num_nodes])
        )
        if not np.array_equal(ours, theirs):
            return True
        if size == (size := palette.size):
            break
    return False


def colour_counts(graph: Graph, colours: Array, width: int) -> "csr_array":
    """How many nodes of each colour each graph of a batch has."""
    from scipy.sparse import csr_array

    shape = graph.num_graphs, width
    counts = csr_array((np.ones(len(colours)), colours, graph.offsets), shape, copy=True)
    counts.sum_duplicates()
    return counts


def wl_features(
    graph: Graph, labels: Values | None = None, edge_labels: Values | None = None, rounds: int = 3
) -> "csr_array":
    """A sparse row for each graph of a batch: its colour counts in rounds 0 to `rounds`."""
    from scipy.sparse import hstack

    if rounds < 0:
        raise InputError(f"rounds must be at least 0, not {rounds}.")
    refined = itertools.islice(refine(graph, labels, edge_labels), rounds + 1)
    return hstack([colour_counts(graph, own, palette.size) for own, palette in refined], "csr")


def require_room_for_gram(count: int, copies: int = 1) -> None:
    if (need := 8 * copies * count**2) > memory.room():
        raise InputError(
            f"The kernel matrix of {count:,} graphs needs {memory.spelt(need)}, and there is room "
            f"for {memory.spelt(memory.room())}. Use gin, whose memory grows only with the data."
        )


def gram(features: "csr_array") -> Array:
    """`F F^T`. Colours that many graphs share go through a dense product, and the rest a sparse."""
    count = features.shape[0]
    require_room_for_gram(count, copies=2)
    columns = features.tocsc()
    common = np.diff(columns.indptr) > max(count // 20, 1)
    frequent, rare = columns[:, common].toarray(), columns[:, ~common].tocsr()
    # Whole numbers below 2^24 are exact in single precision, which is twice as fast.
    exact = (frequent % 1 == 0).all() and (frequent**2).sum(axis=1).max(initial=0) < 2**24
    frequent = frequent.astype(np.float32 if exact else np.float64)
    matrix, turned = np.empty((count, count)), rare.T.tocsr()
    for start in range(0, count, _GRAM_ROWS):
        rows = slice(start, start + _GRAM_ROWS)
        (rare[rows] @ turned).toarray(out=matrix[rows])
        matrix[rows] += frequent[rows] @ frequent.T
    return matrix


_GRAM_ROWS = 512


def wl_kernel(
    graph: Graph,
    labels: Values | None = None,
    edge_labels: Values | None = None,
    rounds: int = 3,
    normalise: bool = False,
) -> Array:
    """Shervashidze et al. 2011: the subtree kernel between all the graphs of a batch."""
    require_room_for_gram(graph.num_graphs, copies=2)
    matrix = gram(wl_features(graph, labels, edge_labels, rounds))
    if normalise:
        scale = 1 / np.sqrt(matrix.diagonal().clip(min=1))
        matrix *= scale
        matrix *= scale[:, None]
    return matrix
