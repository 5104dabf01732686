"""Fixed coarsenings. Each takes an undirected graph or batch, and gives one coarser level."""

import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from vicinal import kernels
from vicinal.errors import InputError
from vicinal.graph import arrays
from vicinal.graph.arrays import Array
from vicinal.graph.derived import from_scipy, to_scipy
from vicinal.graph.graph import Graph
from vicinal.graph.transforms import mean_normalised

MOST_DENSE_NODES = 5_000


class Level(NamedTuple):
    """Each fine node's cluster, and the graph of the clusters, with their inner weight as loops."""

    cluster: Array
    graph: Graph


def _numbered(graph: Graph, leader: Array) -> tuple[Array, Array]:
    """Clusters numbered in the order of their leaders, which keeps a batch's graphs in order."""
    leaders, cluster = np.unique(leader, return_inverse=True)
    return cluster, np.searchsorted(leaders, graph.offsets)


def _contracted(graph: Graph, leader: Array) -> Level:
    """`S^T W S`."""
    from scipy.sparse import csr_array

    cluster, offsets = _numbered(graph, leader)
    members = csr_array(
        (np.ones(len(cluster)), cluster, np.arange(len(cluster) + 1)), (len(cluster), offsets[-1])
    )
    return Level(cluster, from_scipy(members.T @ to_scipy(graph) @ members, offsets))


def _weights(graph: Graph) -> Array:
    if graph.weight is not None and (graph.weight < 0).any():
        raise InputError("A coarsening needs edge weights of 0 or more.")
    return np.ones(graph.num_edges) if graph.weight is None else graph.weight.copy()


def agglomerative(graph: Graph, epsilon: float = 0.0, most: int = arrays.MOST_ITEMS) -> Level:
    """Bruna et al. 2014. By falling degree, a free node takes its free neighbours of weight above
    `epsilon`, or the `most` strongest of them. The coarse graph's rows are scaled to sum to 1."""
    visits = np.argsort(-graph.degree, kind="stable")
    leader = kernels.cpu.claim_neighbours(
        graph.indptr, graph.indices, _weights(graph) - epsilon, visits, most
    )
    cluster, coarse = _contracted(graph, leader)
    return Level(cluster, mean_normalised(coarse))


def graclus(graph: Graph, rng: np.random.Generator | None = None) -> Level:
    """Dhillon, Guan and Kulis 2007. A free node pairs with the free neighbour of largest
    `w_ij (1/d_i + 1/d_j)`. Nodes are visited at random, or with no `rng` by rising degree."""
    inverse = 1 / np.where(graph.degree > 0, graph.degree, np.inf)
    score = _weights(graph) * (inverse[graph.indices] + inverse[graph.targets])
    visits = rng.permutation(graph.num_nodes) if rng else np.argsort(graph.degree, kind="stable")
    return _contracted(
        graph, kernels.cpu.claim_neighbours(graph.indptr, graph.indices, score, visits, 1)
    )


def tree_order(levels: list[Level]) -> Array:
    """Defferrard et al. 2016. The fine node at each leaf of a balanced binary tree; -1 for a fake.

    The children of position `p` are `2p` and `2p + 1`, so pooling is over neighbouring rows.
    """
    position = np.arange(levels[-1].graph.num_nodes)
    leaves = len(position) << len(levels)
    for level in reversed(levels):
        second = np.ones(len(level.cluster), int)
        second[np.unique(level.cluster, return_index=True)[1]] = 0
        if np.bincount(level.cluster, minlength=1).max() > 2:
            raise InputError("A binary tree needs clusters of one or two nodes, as Graclus gives.")
        position = 2 * position[level.cluster] + second
    order = np.full(leaves, -1)
    order[position] = np.arange(len(position))
    return order


def _dense_parts(graph: Graph, part_of_node: Array) -> Iterator[tuple[Array, Array]]:
    """The nodes and the dense adjacency of each part that has more than one node."""
    sizes, order = np.bincount(part_of_node), np.argsort(part_of_node, kind="stable")
    if sizes.max(initial=0) > MOST_DENSE_NODES:
        raise InputError(
            f"This coarsening takes eigenvectors of a dense matrix, and a graph of {sizes.max():,} "
            f"nodes is over the limit of {MOST_DENSE_NODES:,}. Use graclus or agglomerative."
        )
    starts, weight = arrays.pointers(sizes), _weights(graph)
    local = np.argsort(order) - starts[part_of_node]
    for part in np.flatnonzero(sizes > 1):
        nodes = order[starts[part] : starts[part + 1]]
        arcs = arrays.take_rows(graph.indptr, nodes)[1]
        matrix = np.zeros((len(nodes), len(nodes)))
        np.add.at(matrix, (local[graph.targets[arcs]], local[graph.indices[arcs]]), weight[arcs])
        yield nodes, (matrix + matrix.T) / 2


def _k_means(points: Array, count: int, seed: int) -> Array:
    """The best of several k-means++ starts, with no cluster left empty."""
    from scipy.cluster.vq import kmeans2

    rng, runs = np.random.default_rng(seed), []
    with warnings.catch_warnings(action="ignore"):
        for _ in range(3):
            centres, labels = kmeans2(
                points, count, iter=5, minit="++", seed=rng, check_finite=False
            )
            runs.append((np.square(points - centres[labels]).sum(axis=1), labels))
    errors, labels = min(runs, key=lambda run: run[0].sum())
    for unused in np.setdiff1d(np.arange(count), labels):
        labels[np.argmax(np.where(np.bincount(labels)[labels] > 1, errors, -1))] = unused
    return labels


def spectral(graph: Graph, stride: int = 2, seed: int = 0) -> Level:
    """Henaff, Bruna and LeCun 2015. K-means on the `ceil(n / stride)` lowest eigenvectors of each
    graph's normalised Laplacian, with rows of unit length."""
    leader = np.arange(graph.num_nodes)
    for nodes, matrix in _dense_parts(graph, arrays.owners(graph.offsets)):
        # A loop makes an isolated node a component like any other, with eigenvalue 0.
        matrix += np.diag(matrix.sum(axis=1) == 0)
        scale, count = matrix.sum(axis=1) ** -0.5, -(-len(nodes) // stride)
        points = np.linalg.eigh(-scale[:, None] * matrix * scale)[1][:, :count]
        points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)
        labels = _k_means(points, count, seed)
        leader[nodes] = nodes[np.unique(labels, return_index=True)[1]][labels]
    return _contracted(graph, leader)


def kron(graph: Graph, rng: np.random.Generator | None = None, draws: float = 8.0) -> Level:
    """Simonovsky and Komodakis 2017. In each component, keep the nodes where the Laplacian's top
    eigenvector is not negative, and link them by Kron reduction. A dropped node joins the kept
    one that bears on it most. With `rng`, sparsify by `draws * n log n` draws of edges."""
    from scipy.sparse import csgraph, csr_array

    linked = from_scipy(to_scipy(graph))
    leader, entries = np.arange(graph.num_nodes), [(np.arange(0), np.arange(0), np.zeros(0))]
    for nodes, matrix in _dense_parts(linked, csgraph.connected_components(to_scipy(linked))[1]):
        laplacian = np.diag(matrix.sum(axis=1)) - matrix
        top = np.linalg.eigh(laplacian)[1][:, -1].round(10)
        keep = top * top[np.flatnonzero(top)[0]] >= 0
        bearing = -np.linalg.solve(laplacian[~keep][:, ~keep], laplacian[~keep][:, keep])
        weight = -(laplacian[keep][:, keep] + laplacian[keep][:, ~keep] @ bearing)
        weight = np.triu(np.where(weight > 1e-9 * matrix.max(), weight, 0), 1)
        weight = _sparsified(weight, rng, draws) if rng and len(weight) > 2 else weight
        leader[nodes[~keep]] = nodes[keep][bearing.round(10).argmax(axis=1)]
        rows, columns = np.nonzero(weight)
        entries.append((nodes[keep][rows], nodes[keep][columns], weight[rows, columns]))
    cluster, offsets = _numbered(graph, leader)
    rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
    upper = csr_array((values, (cluster[rows], cluster[columns])), (offsets[-1], offsets[-1]))
    return Level(cluster, from_scipy(upper + upper.T, offsets))


def _sparsified(upper: Array, rng: np.random.Generator, draws: float) -> Array:
    """Draw edges in proportion to weight times effective resistance, until they are connected."""
    from scipy.sparse import csgraph

    inverse = np.linalg.pinv(csgraph.laplacian(upper + upper.T), hermitian=True)
    chance = upper * (inverse.diagonal()[:, None] + inverse.diagonal() - 2 * inverse)
    chance /= chance.sum()
    count = int(draws * len(upper) * np.log(len(upper))) + 1
    while True:
        drawn = rng.multinomial(count, chance.ravel()).reshape(upper.shape)
        sample = np.divide(
            drawn * upper, count * chance, out=np.zeros_like(upper), where=chance > 0
        )
        if csgraph.connected_components(sample, directed=False)[0] == 1:
            return sample
        count += count // 2 + 1


COARSENINGS: dict[str, Callable[[Graph], Level]] = {
    "agglomerative": agglomerative,
    "spectral": spectral,
    "graclus": graclus,
    "kron": kron,
}
