"""Whatever scores pairs of nodes: a network's embeddings, or a rule of thumb."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from vicinal import kernels, scratch
from vicinal.graph import Graph, Links
from vicinal.graph.arrays import Array
from vicinal.graph.inputs import take
from vicinal.nn import Decoder

_MOST_PATHS, _SAMPLED_EDGES = 5e9, 200


class Scorer(Protocol):
    def pairs(self, links: Links) -> Array: ...

    def against(self, sources: Array, targets: Array, kind: int) -> Array:
        """A fresh float32 matrix, with a row for each source."""


@dataclass(frozen=True)
class Embedded:
    z: Tensor
    decoder: Decoder

    @torch.no_grad()
    def pairs(self, links: Links) -> Array:
        runs = scratch.pieces(len(links), 256 + 8 * self.z.shape[1], least=links.nodes)
        parts = [links] if len(runs) == 1 else [links[run] for run in runs]
        return np.concatenate([self.decoder(self.z, part).numpy(force=True) for part in parts])

    @torch.no_grad()
    def against(self, sources: Array, targets: Array, kind: int) -> Array:
        scores = self.decoder.against(take(self.z, sources), take(self.z, targets), kind)
        return np.ascontiguousarray(scores.numpy(force=True), np.float32)


class Popularity:
    """The product of the ends' numbers of links, which for one source ranks targets by theirs."""

    def __init__(self, links: Links, directed: bool) -> None:
        sent, received = (np.bincount(end, minlength=links.nodes) for end in (links.src, links.dst))
        self.sent: Array = sent if directed else sent + received
        self.received: Array = received if directed else self.sent

    def pairs(self, links: Links) -> Array:
        return (1.0 + self.sent[links.src]) * self.received[links.dst]

    def against(self, sources: Array, targets: Array, kind: int) -> Array:
        return np.outer(1 + self.sent[sources], self.received[targets]).astype(np.float32)


class AdamicAdar:
    """The sum over paths of two edges of `1 / log(degree)` of the node between.

    Where links join two types of node, no such path exists, so with `longer` they have three edges
    and two such factors. Directions and relations play no part. Where the paths are too many to
    follow, an even sample of each hub's edges stands for them all.
    """

    def __init__(self, graph: Graph, longer: bool) -> None:
        apart = graph.indices != graph.targets
        ends = graph.indices[apart], graph.targets[apart]
        arcs = sp.csr_array((np.ones(apart.sum(), bool), ends), (graph.num_nodes,) * 2)
        self.last, self.longer = (arcs + arcs.T).astype(np.float32), longer
        degree = np.diff(self.last.indptr).astype(np.int64)
        if float(degree @ degree) * (degree.mean() if longer else 1) > _MOST_PATHS:
            stride = (-(-degree // _SAMPLED_EDGES)).repeat(degree)
            self.last.data[:] = stride * (np.arange(len(stride)) % stride == 0)
            self.last.eliminate_zeros()
        rarity = sp.diags_array(1 / np.log(np.maximum(degree, 2), dtype=np.float32))
        self.step = _parts(self.last @ rarity)
        self._towards: dict[bytes, tuple[Array, ...]] = {}

    def pairs(self, links: Links) -> Array:
        asked = links.turned().graph
        found = kernels.cpu.paths_between(
            self.step, self.longer, _parts(self.last), asked.indptr, asked.indices
        )
        return asked.in_given_order(found)

    def against(self, sources: Array, targets: Array, kind: int) -> Array:
        # Every run of sources meets the same few tiles of targets.
        if (key := targets.tobytes()) not in self._towards:
            self._towards[key] = _parts(self.last[targets].T.tocsr())
        last: Any = self._towards[key]
        return kernels.cpu.paths_towards(
            self.step, self.longer, last, np.array(sources, np.int64), len(targets)
        )


def _parts(matrix: Any) -> tuple[Array, Array, Array]:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data


@dataclass(frozen=True)
class Additive:
    """The sum of a number for each end."""

    values: Array

    def pairs(self, links: Links) -> Array:
        return self.values[links.src] + self.values[links.dst]

    def against(self, sources: Array, targets: Array, kind: int) -> Array:
        return np.add.outer(*(self.values[own].astype(np.float32) for own in (sources, targets)))


@dataclass(frozen=True)
class Mapped:
    scorer: Scorer
    function: Callable[[Array], Array]

    def pairs(self, links: Links) -> Array:
        return self.function(self.scorer.pairs(links))

    def against(self, sources: Array, targets: Array, kind: int) -> Array:
        return self.function(self.scorer.against(sources, targets, kind))


@dataclass(frozen=True)
class Blend:
    scorers: Sequence[Scorer]
    weights: Sequence[float]

    def _total(self, scores: Callable[[Scorer], Array], shape: tuple[int, ...]) -> Array:
        total = np.zeros(shape, np.float32)
        for scorer, weight in zip(self.scorers, self.weights, strict=True):
            if weight:
                total += np.float32(weight) * scores(scorer)
        return total

    def pairs(self, links: Links) -> Array:
        return self._total(lambda own: own.pairs(links), (len(links),))

    def against(self, sources: Array, targets: Array, kind: int) -> Array:
        return self._total(
            lambda own: own.against(sources, targets, kind), (len(sources), len(targets))
        )
