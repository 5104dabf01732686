"""What the networks that complete a table of ratings share."""

from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from vicinal.graph import Features, Graph, Links
from vicinal.graph.arrays import Array
from vicinal.nn.links import Decoder
from vicinal.nn.network import Network


class Scale(NamedTuple):
    """What is known of the training ratings.

    Attributes:
        levels: The values that they take, rising.
        users, items: How many of each have parameters of their own.
        user_graph, item_graph: Whether there are edges among them.
    """

    levels: list[float]
    mean: float
    deviation: float
    users: int
    items: int
    user_graph: bool = False
    item_graph: bool = False

    def level_of(self, ratings: Array) -> Array:
        """The nearest level."""
        levels = np.array(self.levels)
        return np.searchsorted((levels[1:] + levels[:-1]) / 2, ratings)


class Rated(NamedTuple):
    """The input of a rating network. The first `users` nodes are users, and the others are items.

    Attributes:
        links: From a user to an item, for each of the `ratings` that the network may see.
        sides: The edges among users and among items.
        ids: Each node's number among the users and then the items of the `Scale`, or -1.
    """

    users: int
    links: Links
    ratings: Array
    sides: Graph
    x: Features
    ids: Array


class RatingNetwork(Network):
    """`forward(rated)` gives an embedding for each node, and `decoder(z, links)` their ratings."""

    decoder: Decoder

    def start(self, rated: Rated, rng: np.random.Generator) -> None:
        """Take first values from the training data."""

    def unknown(self, rated: Rated) -> Array:
        """Whether the network knows nothing of each node."""
        return rated.ids < 0

    def prepare(self, rated: Rated) -> Any:  # type: ignore[override]
        raise NotImplementedError

    def forward(self, rated: Rated) -> Tensor:
        return self.outputs_of(self.prepare(rated))

    def loss(self, z: Tensor, links: Links, ratings: Array) -> Tensor:
        raise NotImplementedError


def id_rows(ids: Array, count: int) -> Graph:
    """Aggregating a table of `count` rows over this graph gives each node its row, or zeros."""
    return Graph.from_edges(ids[ids >= 0], np.flatnonzero(ids >= 0), (count, len(ids)))


def biases(links: Links, centred: Array, rounds: int = 10, shrinkage: float = 5.0) -> Array:
    """How far each user's and item's centred ratings lie from 0, shrunk towards 0 where they are few."""
    effects = np.zeros(links.nodes)
    for _ in range(rounds):
        for own, other in ((links.dst, links.src), (links.src, links.dst)):
            counts = np.bincount(own, minlength=links.nodes)
            sums = np.bincount(own, centred - effects[other], links.nodes)
            effects = np.where(counts > 0, sums / (counts + shrinkage), effects)
    return effects
