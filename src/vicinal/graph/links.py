"""Pairs of nodes: those that are scored, and those that are known to be linked."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vicinal import kernels
from vicinal.graph import arrays
from vicinal.graph.arrays import Array, Values
from vicinal.graph.graph import Graph


@dataclass(frozen=True)
class Links:
    """`src[k] -> dst[k]` by the relation `kind[k]`, among `nodes` nodes. Build one with `Links.of`."""

    src: Array
    dst: Array
    kind: Array
    nodes: int

    @classmethod
    def of(cls, src: Values, dst: Values, nodes: int, kind: Values | None = None) -> "Links":
        ends = [arrays.checked_indices(end, nodes, "links").astype(np.int64) for end in (src, dst)]
        kinds = np.zeros(len(ends[0]), np.int64)
        if kind is not None:
            kinds[:] = arrays.checked_indices(kind, arrays.MOST_ITEMS, "kind")
        return cls(ends[0], ends[1], kinds, nodes)

    @classmethod
    def joined(cls, parts: Iterable["Links"]) -> "Links":
        first, *_ = parts = list(parts)
        src, dst, kind = map(np.concatenate, zip(*(p.arrays for p in parts), strict=True))
        return cls(src, dst, kind, first.nodes)

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.src, self.dst, self.kind

    def __len__(self) -> int:
        return len(self.src)

    def __getitem__(self, rows: Array | slice) -> "Links":
        return Links(self.src[rows], self.dst[rows], self.kind[rows], self.nodes)

    def turned(self, where: Array | bool = True) -> "Links":
        src, dst = np.where(where, self.dst, self.src), np.where(where, self.src, self.dst)
        return Links(src, dst, self.kind, self.nodes)

    def firsts(self, directed: bool) -> Array:
        """The first row of each distinct link, in the rows' order."""
        own = self if directed else self.turned(self.src > self.dst)
        keys = (own.kind * self.nodes + own.src) * self.nodes + own.dst
        return np.sort(np.unique(keys, return_index=True)[1])

    @cached_property
    def graph(self) -> Graph:
        return Graph.from_edges(self.src, self.dst, self.nodes)


class KnownLinks:
    """Links, sorted for look-up. An undirected one is known both ways."""

    def __init__(self, links: Links, directed: bool) -> None:
        self.nodes, self.directed = links.nodes, directed
        links = links if directed else Links.joined([links, links.turned()])
        span = (int(links.kind.max(initial=0)) + 1) * self.nodes
        keys = np.sort(links.src * span + links.kind * self.nodes + links.dst)
        self._indptr = np.searchsorted(keys, np.arange(self.nodes + 1) * span)
        self._entries = keys % max(span, 1)

    def holds(self, links: Links) -> Array:
        """Whether each is known, or joins a node to itself: either way, it is no new link."""
        wanted, src = links.kind * self.nodes + links.dst, np.array(links.src, np.int64)
        return kernels.cpu.find_in_rows(self._indptr, self._entries, src, wanted) | (
            src == links.dst
        )

    def ruled_out(self, sources: Array, kind: int) -> tuple[Array, Array]:
        """Places in `sources`, each with a node that it `holds` a link of this kind to."""
        indptr, entries = arrays.take_rows(self._indptr, sources)
        kinds, targets = np.divmod(self._entries[entries], self.nodes)
        rows = np.concatenate([arrays.owners(indptr)[kinds == kind], np.arange(len(sources))])
        return rows, np.concatenate([targets[kinds == kind], sources])
