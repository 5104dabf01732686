"""The labels that a model was trained with, as inputs for their neighbours."""

import logging
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch

from vicinal import ops
from vicinal.data.names import Names
from vicinal.graph import Features, Graph, gcn_normalised
from vicinal.graph.arrays import Array
from vicinal.graph.sparse import matrix_of

log = logging.getLogger(__name__)

_FOLDS, _STEPS, _TELEPORT = 6, 8, 0.15
_MOST_WITNESSES, _LEAST_OVERLAP, _LEAST_CORRELATION = 50_000, 0.25, 0.5
_PRIOR_WEIGHT = 0.25


def _arc_keys(graph: Graph, places: Array, stride: int) -> Array:
    """Of the arcs between nodes that have a place, the same one in `stride` on any graph."""
    src, dst = places[graph.indices].astype(np.int64), places[graph.targets].astype(np.int64)
    chosen = (src >= 0) & (dst >= 0) & (src != dst) & ((src * 7919 + dst) % stride == 0)
    return src[chosen] << 32 | dst[chosen]


def _signature(x: Features) -> Array:
    return np.asarray(matrix_of(x) @ np.sin(1 + np.arange(x.shape[1], dtype=np.float32) ** 2))


@dataclass(frozen=True)
class KnownLabels:
    """They hold for the graph that they came from, even if it has changed, and for no other.

    Attributes:
        targets: A row for each of the nodes' `hashes`, with a column for each output; NaN if unknown.
        witnesses, stride, signature: A sample of the arcs, and a number for each node's features,
            which tell this graph from another that uses the same ids.
    """

    hashes: Array
    targets: Array
    witnesses: Array
    stride: int
    signature: Array

    @classmethod
    def of(cls, names: Names, graph: Graph, x: Features, targets: Array) -> "KnownLabels":
        stride = graph.num_edges // _MOST_WITNESSES + 1
        witnesses = np.unique(_arc_keys(graph, np.arange(len(names)), stride))
        return cls(names.hashes, targets.astype(np.float32), witnesses, stride, _signature(x))

    def places(self, names: Names, graph: Graph, x: Features) -> Array:
        """Each node's row of `targets`, or -1."""
        places = names.places_among(self.hashes)
        arcs = _arc_keys(graph, places, self.stride)
        now, before = _signature(x)[places >= 0], self.signature[places[places >= 0]]
        varies = len(now) > 2 and now.std() > 0 and before.std() > 0
        alike = not varies or np.corrcoef(now, before)[0, 1] > _LEAST_CORRELATION
        if alike and (not len(arcs) or np.isin(arcs, self.witnesses).mean() > _LEAST_OVERLAP):
            return places
        log.info(
            "This is another graph than the model was trained on, so its known labels are not used."
        )
        return np.full(len(places), -1)

    @torch.no_grad()
    def features(self, graph: Graph, places: Array, numeric: list[int]) -> Array:
        """The mean label of the neighbours, of theirs, and by personalised PageRank, and their weights.

        No node's row depends on its own label: past the neighbours, it sees only other folds than its
        own. `graph` is undirected and has no loops.
        """
        y = np.where(places[:, None] >= 0, self.targets[places], np.nan)
        known, fold = ~np.isnan(y), np.where((~np.isnan(y)).any(axis=1), places % _FOLDS, -1)
        z = torch.from_numpy(np.hstack([np.nan_to_num(y), known], dtype=np.float32))
        inverse = torch.tensor(1 / np.maximum(graph.degree, 1e-9), dtype=z.dtype)[:, None]
        second, far = torch.zeros_like(z), torch.zeros_like(z)
        for hidden in range(_FOLDS):
            shown = z * torch.from_numpy(fold != hidden)[:, None]
            share = torch.tensor((fold == hidden) + (fold < 0) / _FOLDS, dtype=z.dtype)[:, None]
            second += share * ops.aggregate(graph, inverse * ops.aggregate(graph, shown))
            far += share * ops.pagerank_steps(gcn_normalised(graph), shown, _TELEPORT, _STEPS)
        counts = np.maximum((~np.isnan(self.targets)).sum(axis=0), 1)
        prior, parts = np.nansum(self.targets, axis=0) / counts, []
        # PageRank's weights add up to the share of nodes that are labelled.
        for total in (
            ops.aggregate(graph, z),
            second,
            far * (20 * len(self.targets) / counts.max()),
        ):
            sums, weights = np.split(total.numpy(), 2, axis=1)
            means = (sums + _PRIOR_WEIGHT * prior) / (weights + _PRIOR_WEIGHT)
            logits = np.log(means.clip(1e-3, 1)) - np.log((1 - means).clip(1e-3, 1))
            logits[:, numeric] = means[:, numeric]
            parts += [logits, np.log1p(weights.mean(axis=1, keepdims=True))]
        return np.hstack(parts, dtype=np.float32)

    def to_arrays(self) -> dict[str, Array]:
        return {f"known.{name}": np.asarray(values) for name, values in vars(self).items()}

    @classmethod
    def from_arrays(cls, saved: dict[str, Any]) -> "KnownLabels":
        return cls(**{own.name: saved[f"known.{own.name}"] for own in fields(cls)})
