"""Look-ups among sorted links, and the best of many scores."""

import numpy as np

from vicinal.kernels.cpu.launch import Array, Kernel, compiled, even_share

_RUN = 32


@compiled
def _find(
    part: int, parts: int, indptr: Array, entries: Array, rows: Array, wanted: Array, out: Array
) -> None:
    first, last = even_share(part, parts, len(rows))
    for place in range(first, last):
        low, stop = indptr[rows[place]], indptr[rows[place] + 1]
        high = stop
        while low < high:
            middle = (low + high) >> 1
            if entries[middle] < wanted[place]:
                low = middle + 1
            else:
                high = middle
        out[place] = low < stop and entries[low] == wanted[place]


@compiled
def _keep_best(
    part: int, parts: int, scores: Array, offset: int, best: Array, places: Array
) -> None:
    first, last = even_share(part, parts, len(scores))
    for row in range(first, last):
        for start in range(0, scores.shape[1], _RUN):
            run, least, better = scores[row, start : start + _RUN], best[row, -1], 0
            # Counting vectorises, and clears nearly every run.
            for column in range(len(run)):
                better += run[column] > least
            for column in range(len(run) if better else 0):
                rank = best.shape[1] - 1
                if run[column] > best[row, rank]:
                    while rank and best[row, rank - 1] < run[column]:
                        best[row, rank] = best[row, rank - 1]
                        places[row, rank] = places[row, rank - 1]
                        rank -= 1
                    best[row, rank], places[row, rank] = run[column], offset + start + column


_FIND, _KEEP_BEST = Kernel(_find), Kernel(_keep_best)


def find_in_rows(indptr: Array, entries: Array, rows: Array, wanted: Array) -> Array:
    """Whether each of these sorted CSR rows holds its wanted entry."""
    out = np.empty(len(rows), bool)
    _FIND(16 * len(rows), indptr, entries, rows, wanted, out)
    return out


def keep_best(scores: Array, offset: int, best: Array, places: Array) -> None:
    """Merge columns numbered from `offset` into each row's falling `best`. The earlier wins a tie."""
    _KEEP_BEST(scores.size // 4, scores, offset, best, places)
