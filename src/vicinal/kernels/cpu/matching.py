"""Greedy clusterings, which must visit nodes one after another."""

import numpy as np

from vicinal.kernels.cpu.launch import Array, Kernel, compiled


@compiled
def _claim(
    part: int, parts: int, indptr: Array, indices: Array, score: Array, visits: Array,
    most: int, leader: Array,
) -> None:  # fmt: skip
    for node in visits:
        if leader[node] >= 0:
            continue
        leader[node], degree = node, indptr[node + 1] - indptr[node]
        for _ in range(min(most, degree)):
            best, top = -1, 0.0
            for arc in range(indptr[node], indptr[node + 1]):
                if leader[indices[arc]] < 0 and score[arc] > top:
                    if most >= degree:
                        leader[indices[arc]] = node
                    else:
                        best, top = indices[arc], score[arc]
            if best < 0:
                break
            leader[best] = node


_CLAIM = Kernel(_claim)


def claim_neighbours(
    indptr: Array, indices: Array, score: Array, visits: Array, most: int
) -> Array:
    """Each free node in turn claims its `most` best free neighbours of positive score.

    Gives the node that leads each node's cluster.
    """
    leader = np.full(len(indptr) - 1, -1, np.int64)
    _CLAIM(0, indptr, indices, score, visits, most, leader)
    return leader
