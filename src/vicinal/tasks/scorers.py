"""Whatever scores pairs of nodes: a network's embeddings, or a rule of thumb."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from vicinal import scratch
from vicinal.graph import Graph, Links, arrays
from vicinal.graph.arrays import Array
from vicinal.graph.inputs import take
from vicinal.nn import Decoder

_ENTRIES_AT_ONCE = 4_000_000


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
    and two such factors. Directions and relations play no part.
    """

    def __init__(self, graph: Graph, longer: bool) -> None:
        apart = graph.indices != graph.targets
        ends = graph.indices[apart], graph.targets[apart]
        arcs = sp.csr_array((np.ones(apart.sum(), bool), ends), (graph.num_nodes,) * 2)
        self.adjacency = (arcs + arcs.T).astype(np.float32)
        self.degree = np.diff(self.adjacency.indptr)
        rarity = sp.diags_array(1 / np.log(np.maximum(self.degree, 2), dtype=np.float32))
        self.step, self.longer = self.adjacency @ rarity, longer

    @cached_property
    def _work(self) -> Array:
        """The entries of a node's row of `_near`, at most."""
        return (
            np.minimum(self.adjacency @ self.degree, len(self.degree))
            if self.longer
            else self.degree
        )

    def _near(self, sources: Array) -> Any:
        return self.step[sources] @ self.step if self.longer else self.step[sources]

    def pairs(self, links: Links) -> Array:
        # The sum is symmetric, so it starts from the cheaper end.
        links = links.turned(self._work[links.src] > self._work[links.dst])
        cost = arrays.pointers((self._work[links.src] + self.degree[links.dst]).astype(np.int64))
        parts = (links[run.start : run.stop] for run in arrays.row_ranges(cost, _ENTRIES_AT_ONCE))
        return np.concatenate(
            [(self._near(own.src) * self.adjacency[own.dst]).sum(axis=1) for own in parts]
        )

    def against(self, sources: Array, targets: Array, kind: int) -> Array:
        return np.ascontiguousarray((self._near(sources) @ self.adjacency[targets].T).toarray())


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
