"""Rank targets for sources, a tile of scores at a time. The whole matrix is never made."""

from collections.abc import Iterator

import numpy as np

from vicinal import kernels
from vicinal.graph import KnownLinks, Links
from vicinal.graph.arrays import Array
from vicinal.tasks import metrics
from vicinal.tasks.metrics import Metrics
from vicinal.tasks.scorers import Scorer

HITS = 10
_TILE_SOURCES, _TILE_TARGETS = 256, 16_384


def _tiles(
    scorer: Scorer, sources: Array, targets: Array, kind: int, known: KnownLinks
) -> Iterator[tuple[slice, int, Array]]:
    """Runs of sources, the place of the first of some sorted targets, and their scores.

    A known link scores minus infinity.
    """
    for first in range(0, len(sources), _TILE_SOURCES):
        run = slice(first, first + _TILE_SOURCES)
        rows, nodes = known.ruled_out(sources[run], kind)
        places = np.searchsorted(targets, nodes)
        kept = np.flatnonzero(np.append(targets, -1)[places] == nodes)
        kept = kept[np.argsort(places[kept])]
        rows, places = rows[kept], places[kept]
        for start in range(0, len(targets), _TILE_TARGETS):
            scores = scorer.against(sources[run], targets[start : start + _TILE_TARGETS], kind)
            own = slice(*np.searchsorted(places, [start, start + _TILE_TARGETS]))
            scores[rows[own], places[own] - start] = -np.inf
            yield run, start, scores


def best(
    scorer: Scorer, sources: Array, targets: Array, kind: int, known: KnownLinks, count: int
) -> tuple[Array, Array]:
    """For each source, the `count` best targets that it has no link to, or -1; and their scores."""
    shape = len(sources), max(1, min(count, len(targets)))
    scores, places = np.full(shape, -np.inf, np.float32), np.full(shape, -1, np.int64)
    for run, start, tile in _tiles(scorer, sources, targets, kind, known):
        kernels.cpu.keep_best(tile, start, scores[run], places[run])
    return np.append(targets, -1)[places], scores


def ranking_metrics(scorer: Scorer, links: Links, known: KnownLinks, types: Array) -> Metrics:
    """Each link's target against every node of its type that the source has no known link to."""
    ahead, level = np.zeros((2, len(links)))
    groups = links.kind * (types.max() + 1) + types[links.dst]
    for group in np.unique(groups):
        own = links[rows := np.flatnonzero(groups == group)]
        kind, targets = int(own.kind[0]), np.flatnonzero(types == types[own.dst[0]])
        true = scorer.pairs(own).astype(np.float32)[:, None]
        # The two ways to a score round differently, which must not break a tie.
        slack = 1e-5 * np.abs(true)
        for run, _, scores in _tiles(scorer, own.src, targets, kind, known):
            above = np.count_nonzero(scores > (true + slack)[run], axis=1)
            ahead[rows[run]] += above
            level[rows[run]] += np.count_nonzero(scores >= (true - slack)[run], axis=1) - above
    # Among equals, every place is as likely.
    harmonic = np.append(0, np.cumsum(1 / np.arange(1, (ahead + level).max() + 2)))
    reciprocal = (harmonic[(ahead + level + 1).astype(int)] - harmonic[ahead.astype(int)]) / (
        level + 1
    )
    hits = np.clip((HITS - ahead) / (level + 1), 0, 1)
    return {"mrr": float(reciprocal.mean()), f"hits@{HITS}": float(hits.mean())}


def separation(linked: Array, unlinked: Array) -> Metrics:
    """How well the scores of links stand above those of other pairs."""
    scores = np.concatenate([linked, unlinked])
    positive = np.arange(len(scores)) < len(linked)
    return {"auc": metrics.auc(positive, scores), "ap": metrics.average_precision(positive, scores)}
