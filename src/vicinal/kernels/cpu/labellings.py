"""PATCHY-SAN's labellings: a whole-number score for each node of a small graph, least first."""

import numpy as np

from vicinal.kernels.cpu.canonical import Small, refine
from vicinal.kernels.cpu.launch import Array, allocating

_ITERATIONS, _DAMPING = 100, 0.85


@allocating
def _betweenness(indptr: Array, indices: Array) -> Array:
    """Brandes' algorithm."""
    count = len(indptr) - 1
    total, queue = np.zeros(count), np.empty(count, np.int64)
    for source in range(count):
        distance, paths, credit = np.full(count, -1, np.int64), np.zeros(count), np.zeros(count)
        queue[0], distance[source], paths[source], done, reached = source, 0, 1, 0, 1
        while done < reached:
            node, done = queue[done], done + 1
            for other in indices[indptr[node] : indptr[node + 1]]:
                if distance[other] < 0:
                    queue[reached], distance[other], reached = (
                        other,
                        distance[node] + 1,
                        reached + 1,
                    )
                if distance[other] == distance[node] + 1:
                    paths[other] += paths[node]
        for place in range(reached - 1, 0, -1):
            node = queue[place]
            for other in indices[indptr[node] : indptr[node + 1]]:
                if distance[other] == distance[node] - 1:
                    credit[other] += paths[other] / paths[node] * (1 + credit[node])
            total[node] += credit[node] / (count * count)
    return total


@allocating
def _iterated(indptr: Array, indices: Array, pagerank: bool) -> Array:
    """PageRank, or the leading eigenvector of `A + I`, which unlike `A` cannot oscillate."""
    count = len(indptr) - 1
    score, updated = np.full(count, 1 / count), np.zeros(count)
    for _ in range(_ITERATIONS):
        total = 0.0
        for node in range(count):
            value = (1 - _DAMPING) / count if pagerank else score[node]
            for other in indices[indptr[node] : indptr[node + 1]]:
                share = _DAMPING / (indptr[other + 1] - indptr[other]) if pagerank else 1.0
                value += share * score[other]
            updated[node] = value
            total += value
        for node in range(count):
            score[node] = updated[node] / (1.0 if pagerank else total)
    return score


@allocating
def label(graph: Small, labelling: int) -> Array:
    """Scores by 1-WL colour, degree, betweenness, PageRank or eigenvector: `labelling` 0 to 4.

    They read the structure alone. Fractions are rounded, away from round numbers, so equals tie.
    """
    indptr, indices, _ = graph
    count = len(indptr) - 1
    scores = np.zeros(count, np.int64)
    if labelling <= 1:
        # One round of refinement orders by degree.
        plain = indptr, indices, np.zeros(len(indices), np.int64)
        refine(plain, np.arange(count), scores, 1 if labelling else count)
        return scores
    exact = (
        _betweenness(indptr, indices)
        if labelling == 2
        else _iterated(indptr, indices, labelling == 3)
    )
    for node in range(count):
        scores[node] = -int(exact[node] * 1e9 + 0.4321)
    return scores
