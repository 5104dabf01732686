"""Learning from ratings."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from torch import Tensor

from vicinal.graph import Links
from vicinal.graph.arrays import Array
from vicinal.nn import Rated, RatingNetwork
from vicinal.tasks.levels import even_groups
from vicinal.tasks.scorers import Embedded
from vicinal.training.history import Validation
from vicinal.training.loop import Loss
from vicinal.training.team import ALONE, Team

_MOST_RATINGS_IN_STEP = 1_000_000


class RatingObjective:
    """Each step embeds every node, and scores all the training ratings or a batch of them.

    `filled` gives the nodes that the network knows nothing of an embedding.
    """

    def __init__(
        self,
        rated: Rated,
        prepared: Any,
        watched: tuple[Links, Array],
        filled: Callable[[Tensor], Tensor],
        size: int,
        team: Team = ALONE,
    ) -> None:
        self.prepared, self.watched, self.filled, self.team = prepared, watched, filled, team
        # In the order of a graph's arcs, so that no step has to sort them.
        order = np.argsort(rated.links.dst, stable=True)
        self.links, self.ratings = rated.links[order], rated.ratings[order]
        self.size = size or _MOST_RATINGS_IN_STEP

    def losses(self, net: RatingNetwork, rng: np.random.Generator, done: float) -> Iterator[Loss]:
        if len(self.links) <= self.size and self.team.size == 1:
            yield net.loss(net.outputs_of(self.prepared), self.links, self.ratings), len(self.links)
            return
        for group in even_groups(rng.permutation(len(self.links)), self.size):
            if not len(own := np.sort(self.team.share(group))):
                yield None, 0
                continue
            yield (
                net.loss(net.outputs_of(self.prepared), self.links[own], self.ratings[own]),
                len(own),
            )

    def validate(self, net: RatingNetwork) -> Validation:
        links, ratings = self.watched
        guess = Embedded(self.filled(net.outputs_of(self.prepared)), net.decoder).pairs(links)
        error = float(np.mean((guess - ratings) ** 2))
        return Validation(error, -error)
