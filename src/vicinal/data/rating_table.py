"""Edge rows as users' ratings of items."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vicinal.data.names import Names
from vicinal.data.source import Source
from vicinal.data.table import Table
from vicinal.errors import InputError
from vicinal.graph import Links
from vicinal.graph.arrays import Array

_MOST_LEVELS, _BINS = 20, 10


@dataclass(frozen=True)
class RatingTable:
    """The users are the first nodes."""

    source: Source

    def __post_init__(self) -> None:
        if self.source.level != "rating":
            raise InputError(
                "The rating task needs a table of users, items and ratings, as --edges."
            )

    @cached_property
    def names(self) -> Names:
        return Names.of(self.source)

    @property
    def form(self) -> list[str]:
        user, item = self.source.roles["bipartite"]
        return [user, "", item]

    @cached_property
    def users(self) -> int:
        return int(np.count_nonzero(self.names.types == self.names.types[0]))

    @cached_property
    def links(self) -> Links:
        """From user to item, in whichever order the columns stand."""
        assert self.source.ends is not None
        links = Links.of(*self.source.ends, self.source.nodes.length)
        return links.turned(links.src > links.dst)

    @property
    def nodes(self) -> Source:
        """The users and items, with the side edges as their graph."""
        source, edges = self.source, Table(self.source.edges.file, self.source.graph.num_edges)
        dropped = [*source.dropped, *source.edges.columns]
        return replace(
            source, level="node", edges=edges, ends=None, keys=source.names, dropped=dropped
        )

    def rated(self, rows: Array) -> Array:
        """Whether each node has a rating among these rows."""
        own = self.links[rows]
        return np.bincount(np.concatenate([own.src, own.dst]), minlength=own.nodes) > 0

    @property
    def has_sides(self) -> Array:
        return np.diff(self.source.graph.indptr) > 0


def levels_of(ratings: Array) -> list[float]:
    """The values that ratings take or, if those are many, their least, most, and tenths between."""
    levels = np.unique(ratings)
    if len(levels) > _MOST_LEVELS:
        levels = np.unique(np.quantile(ratings, np.linspace(0, 1, _BINS + 1)))
    return levels.tolist()
