"""Label more nodes before training (Li, Han and Wu 2018).

Classes are numbered from 0. `OPEN` marks a node that may be given one, and `CLOSED` one that may not.
"""

import numpy as np

from vicinal.graph import Graph
from vicinal.graph.arrays import Array
from vicinal.graph.derived import to_scipy
from vicinal.graph.spectra import symmetric

OPEN, CLOSED = -1, -2


def quotas(graph: Graph, classes: Array, layers: int, total: int = 0) -> Array:
    """How many nodes each class gains: by default, three times what would let the layers reach all."""
    counts = np.bincount(classes[classes >= 0])
    degree = max(symmetric(graph).num_edges / graph.num_nodes, 1)
    return ((total or 3 * graph.num_nodes / degree**layers) * counts / counts.sum()).astype(int)


def absorption(graph: Graph, classes: Array, alpha: float = 1e-6) -> Array:
    """`(L + alpha I)^-1 Y`, for the unnormalised Laplacian and each class's indicator.

    It is a huge constant on each component plus a small variation, so the two are found apart.
    """
    from scipy.sparse import csgraph, diags_array
    from scipy.sparse.linalg import cg

    links = symmetric(graph)
    system = (diags_array(links.degree + alpha) - to_scipy(links)).tocsr()
    component = csgraph.connected_components(system, directed=False)[1]
    scaling, columns = diags_array(1 / system.diagonal()), []
    for code in range(classes.max() + 1):
        y = (classes == code).astype(float)
        mean = (np.bincount(component, y) / np.bincount(component))[component]
        variation = cg(system, y - mean, rtol=1e-10, M=scaling)[0]
        variation -= (np.bincount(component, variation) / np.bincount(component))[component]
        columns.append(mean / alpha + variation)
    return np.column_stack(columns)


def highest(scores: Array, classes: Array, wanted: Array) -> Array:
    """Mark, for each class, its quota of the open nodes that score highest and above 0."""
    chosen = np.zeros((len(classes), len(wanted)), bool)
    for code, count in enumerate(wanted):
        open_nodes = np.flatnonzero((classes == OPEN) & (scores[:, code] > 0))
        chosen[open_nodes[np.argsort(-scores[open_nodes, code], kind="stable")[:count]], code] = (
            True
        )
    return chosen


def confident(probabilities: Array) -> Array:
    """Scores that are 0 but for each node's predicted class."""
    return np.where(probabilities == probabilities.max(axis=1, keepdims=True), probabilities, 0)


def with_chosen(classes: Array, chosen: Array) -> Array:
    """A node that was chosen for two classes gets neither."""
    return np.where(chosen.sum(axis=1) == 1, chosen.argmax(axis=1), classes)
