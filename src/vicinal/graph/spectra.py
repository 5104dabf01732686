"""Laplacians and their eigenvectors, as graphs that `aggregate` multiplies by.

They read a graph as undirected and without loops: see `symmetric`.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vicinal.errors import InputError
from vicinal.graph import arrays
from vicinal.graph.arrays import Array
from vicinal.graph.derived import from_scipy, to_scipy
from vicinal.graph.graph import Graph
from vicinal.graph.tracing import structural
from vicinal.graph.transforms import (
    cached,
    gcn_normalised,
    inverse_root,
    loops_of,
    mean_normalised,
    require_no_negative_weights,
    scaled_at_ends,
    with_self_loops,
)

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_DENSE_NODES = 7_000
MOST_ENTRIES = MOST_DENSE_NODES**2
_LEAST_LANCZOS_NODES = 500


@structural
def symmetric(graph: Graph) -> Graph:
    """Without loops, and with each link going both ways.

    Parallel arcs add up, and a link that has both directions gets the mean of their weights.
    """
    if graph.num_src != graph.num_dst or graph.parent is not None:
        raise InputError("A spectral method needs a whole graph or a batch, not a block.")
    return graph.derived(symmetric, lambda: _made_symmetric(graph)) or graph


def _made_symmetric(graph: Graph) -> Graph | None:
    require_no_negative_weights(graph)
    back, parts = graph.transposed, ("indptr", "indices", "weight")
    if all(np.array_equal(getattr(graph, name), getattr(back, name)) for name in parts):
        if not loops_of(graph).found.any():
            return None
    from scipy.sparse import tril, triu

    matrix = to_scipy(graph)
    up, down = triu(matrix, 1, "csr"), tril(matrix, -1, "csr").T
    links = (up + down).multiply(((up != 0) * 1.0 + (down != 0) * 1.0).power(-1))
    return from_scipy((links + links.T).tocsr(), graph.offsets)


@structural
def times(graph: Graph, factor: float) -> Graph:
    """Every weight multiplied by a constant. The result is kept on the graph."""

    def scaled() -> Graph:
        return graph._with_weights(
            np.full(graph.num_edges, factor) * (1 if graph.weight is None else graph.weight)
        )

    return graph if factor == 1 else graph.derived((times, factor), scaled)


@cached
def normalised_adjacency(graph: Graph) -> Graph:
    """`D^-1/2 A D^-1/2`, with `0^-1/2 = 0`. The normalised Laplacian is `I` minus this."""
    links = symmetric(graph)
    return scaled_at_ends(links, inverse_root(links.degree))


def laplacian_parts(graph: Graph, normalised: bool) -> tuple[Array, Graph]:
    """The Laplacian's diagonal, and the matrix that is subtracted from that."""
    if normalised:
        return np.ones(graph.num_nodes), normalised_adjacency(graph)
    return symmetric(graph).degree, symmetric(graph)


def _plus_diagonal(graph: Graph, row_scale: Array, diagonal: Array) -> Graph:
    """`diag(row_scale) A + diag(diagonal)`, for a graph with one loop or none on each node."""
    looped = with_self_loops(graph)
    weight = row_scale.repeat(np.diff(looped.indptr)) * (
        1 if looped.weight is None else looped.weight
    )
    weight[looped.indptr[1:] - 1] = diagonal
    return looped._with_weights(weight)


@structural
def scaled_laplacian(graph: Graph, normalised: bool = True, largest: float | None = None) -> Graph:
    """`2 L / largest - I`. By default `largest` is a bound: 2, or twice a graph's highest degree."""
    if normalised and largest in (None, 2):
        return times(normalised_adjacency(graph), -1)

    def compute() -> Graph:
        diagonal, links = laplacian_parts(graph, normalised)
        bounds, owner = np.full(graph.num_graphs, largest or 0.0), arrays.owners(graph.offsets)
        if not largest:
            np.maximum.at(bounds, owner, 2 * diagonal)
        scale = 2 / np.where(bounds > 0, bounds, 1)[owner]
        return _plus_diagonal(links, -scale, scale * diagonal - 1)

    return graph.derived((scaled_laplacian, normalised, largest), compute)


@structural
def smoothing(
    graph: Graph, strength: float = 1.0, symmetric: bool = True, self_loops: bool = True
) -> Graph:
    """One step of Laplacian smoothing (Li, Han and Wu 2018): `(1 - strength) I + strength M`.

    `M` is GCN's matrix or, if not `symmetric`, `(D + I)^-1 (A + I)`; arcs keep their directions.
    Without `self_loops` it is `D^-1/2 A D^-1/2` or `D^-1 A` of the undirected graph, and a node
    with no neighbours stays as it is.
    """
    if not 0 < strength <= 1:
        raise InputError(f"The strength must be above 0 and at most 1, not {strength}.")
    if self_loops:
        mixing = gcn_normalised(graph) if symmetric else mean_normalised(with_self_loops(graph))
        if strength == 1:
            return mixing
    else:
        mixing = _without_self_loops(graph, symmetric)

    def compute() -> Graph:
        own = loops_of(mixing).weight if self_loops else mixing.degree == 0
        return _plus_diagonal(
            mixing, np.full(graph.num_dst, strength), 1 - strength + strength * own
        )

    return mixing.derived((smoothing, strength), compute)


def _without_self_loops(graph: Graph, both_ends: bool) -> Graph:
    return normalised_adjacency(graph) if both_ends else mean_normalised(symmetric(graph))


class Basis(NamedTuple):
    """Eigenvalues in rising order, and `V^T`: an arc from each node to each vector that covers it."""

    values: Array
    analysis: Graph


def require_dense_room(nodes: int, what: str, instead: str) -> None:
    if nodes > MOST_DENSE_NODES:
        raise InputError(
            f"{what} is dense, so it takes at most {MOST_DENSE_NODES:,} nodes, and this graph has "
            f"{nodes:,}. Use {instead}."
        )


def eigenbasis(graph: Graph, count: int | None = None, normalised: bool = True) -> Basis:
    """All the Laplacian's eigenpairs, or about `count` of the lowest.

    Each connected component is solved alone and gets a share of `count` by its size, at least one:
    otherwise the lowest vectors would only tell the components apart.
    """
    return graph.derived(
        (eigenbasis, count, normalised), lambda: _eigenbasis(graph, count, normalised)
    )


def _eigenbasis(graph: Graph, count: int | None, normalised: bool) -> Basis:
    from scipy.sparse import csgraph, diags_array

    diagonal, links = laplacian_parts(graph, normalised)
    laplacian = (diags_array(diagonal) - to_scipy(links)).tocsr()
    component = csgraph.connected_components(laplacian, directed=False)[1]
    sizes, nodes = np.bincount(component), graph.num_nodes
    shares = -(-sizes * min(count or nodes, nodes) // max(nodes, 1))
    if (entries := int(sizes @ shares)) > MOST_ENTRIES:
        raise InputError(
            f"{shares.sum():,} eigenvectors of this graph would hold {entries:,} numbers, and the "
            f"limit is {MOST_ENTRIES:,}. Ask for fewer, or use chebnet, which needs none."
        )
    by_size = np.lexsort((component, sizes[component]))
    values, members, vectors = [np.zeros(0)], [np.zeros(0, int)], [np.zeros(0)]
    lengths = [np.zeros(0, int)]
    for size in np.unique(sizes):
        share = int(shares[sizes == size][0])
        for group in _groups(by_size[sizes[component[by_size]] == size].reshape(-1, size)):
            own, columns = _lowest(laplacian[group.ravel()][:, group.ravel()], int(size), share)
            values.append(own.ravel())
            lengths.append(np.full(own.size, size))
            members.append(group.repeat(share, axis=0).ravel())
            vectors.append(columns.swapaxes(1, 2).ravel())
    order = np.argsort(np.concatenate(values), kind="stable")
    indptr, places = arrays.take_rows(arrays.pointers(np.concatenate(lengths)), order)
    analysis = Graph(
        indptr, np.concatenate(members)[places], nodes, np.concatenate(vectors)[places]
    )
    return Basis(np.concatenate(values)[order].clip(min=0), analysis)


def _groups(components: Array) -> Iterator[Array]:
    """Components of one size, as many together as make a small stack of dense matrices."""
    count = max(1, _LEAST_LANCZOS_NODES**2 // components.shape[1] ** 2)
    return (components[start : start + count] for start in range(0, len(components), count))


def _lowest(blocks: "csr_array", size: int, count: int) -> tuple[Array, Array]:
    """The lowest eigenvalues and their columns, for each block along a matrix's diagonal."""
    from scipy.linalg import eigh
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import eigsh

    if size <= _LEAST_LANCZOS_NODES:
        stack, entries = np.zeros((blocks.shape[0], size)), blocks.tocoo()
        stack[entries.row, entries.col % size] = entries.data
        values, vectors = np.linalg.eigh(stack.reshape(-1, size, size))
    elif size <= MOST_DENSE_NODES and count > size // 20:
        values, vectors = (each[None] for each in eigh(blocks.toarray(), driver="evd"))
    else:
        top, start = 2 * blocks.diagonal().max(), np.random.default_rng(0).random(size)
        values, vectors = eigsh(
            top * eye_array(size) - blocks, count, which="LA", v0=start, tol=1e-10
        )
        values, vectors = top - values[None, ::-1], vectors[None, :, ::-1]
    return values[:, :count], vectors[:, :, :count]


def dense_filter(graph: Graph, response: Callable[[Array], Array], threshold: float) -> Graph:
    """`U response(lam) U^T` for the normalised Laplacian, without entries below the threshold."""
    from scipy.sparse import csr_array

    values, analysis = eigenbasis(graph)
    turned = to_scipy(analysis).toarray()
    matrix = (turned.T * response(values)) @ turned
    matrix[np.abs(matrix) < threshold] = 0
    return from_scipy(csr_array(matrix), graph.offsets)
