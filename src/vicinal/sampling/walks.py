"""Random walks."""

import numpy as np

from vicinal.graph import Graph, arrays
from vicinal.graph.arrays import Array, Values


def random_walks(graph: Graph, starts: Values, length: int, rng: np.random.Generator) -> Array:
    """The `length` nodes after each start, stepping to a uniformly drawn node that sends to it.

    A walk stays where no arc leads on.
    """
    here = arrays.checked_indices(starts, graph.num_nodes, "starts").astype(np.int64)
    walks = np.empty((len(here), length), np.int64)
    for step in range(length):
        first, degree = graph.indptr[here], graph.indptr[here + 1] - graph.indptr[here]
        moving = degree > 0
        here[moving] = graph.indices[first[moving] + rng.integers(degree[moving])]
        walks[:, step] = here
    return walks
