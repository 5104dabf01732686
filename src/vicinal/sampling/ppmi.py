"""How much more often than by chance random walks pass two nodes together (Zhuang and Ma 2018)."""

from typing import TYPE_CHECKING

import numpy as np

from vicinal import scratch
from vicinal.graph import Graph, unweighted, with_self_loops
from vicinal.graph.derived import from_scipy, require_room
from vicinal.graph.spectra import symmetric
from vicinal.graph.transforms import inverse_root, scaled_at_ends
from vicinal.sampling.base import Seed
from vicinal.sampling.walks import random_walks

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def walk_counts(graph: Graph, walks: int, length: int, window: int, rng: Seed) -> "csr_array":
    """Count the pairs within `window` steps on `walks` walks of `length` nodes from every node.

    Walks step evenly on `A + I`. A pair counts in both orders, and a node with itself once.
    """
    from scipy.sparse import csr_array, diags_array

    looped, count = with_self_loops(unweighted(symmetric(graph))), graph.num_nodes
    rng, total = np.random.default_rng(rng), csr_array((count, count))
    for run in scratch.pieces(count, 32 * walks * length * min(window, length), least=count // 16):
        starts = np.arange(run.start, run.stop).repeat(walks)
        paths = np.column_stack([starts, random_walks(looped, starts, length - 1, rng)])
        for gap in range(1, min(window + 1, length)):
            ends = paths[:, :-gap].ravel(), paths[:, gap:].ravel()
            total = total + csr_array((np.ones(len(ends[0])), ends), total.shape)
        require_room(2 * total.nnz, "The graph of walk counts")
    return (total + total.T - diags_array(total.diagonal())).tocsr()


def ppmi(counts: "csr_array") -> Graph:
    """`Dp^-1/2 P Dp^-1/2`, where `P` is the positive pointwise mutual information of the counts."""
    sums, matrix = counts.sum(axis=1), counts.astype(np.float64, copy=True)
    matrix.eliminate_zeros()
    by_chance = sums.repeat(np.diff(matrix.indptr)) * sums[matrix.indices] / max(sums.sum(), 1)
    matrix.data = np.log(matrix.data / by_chance).clip(min=0)
    matrix.eliminate_zeros()
    graph = from_scipy(matrix)
    return scaled_at_ends(graph, inverse_root(graph.degree))
