"""Share a score out among players, from its value for some coalitions of them."""

from collections.abc import Callable

import numpy as np
from scipy.special import comb

from vicinal.graph.arrays import Array

Game = Callable[[Array], Array]
"""Takes a row of booleans for each coalition, true for the players present; gives their scores."""

_SAMPLES_PER_PLAYER, _LEAST_PLAYERS = 6, 24
_SCREENING_PRESENCE, _SCREENING_ROUNDS = 0.75, 4


def room_for(samples: int) -> int:
    """How many players so many coalitions can tell apart."""
    return max(_LEAST_PLAYERS, samples // _SAMPLES_PER_PLAYER)


def effects(game: Game, prior: Array, samples: int, rng: np.random.Generator) -> Array:
    """Each player's Shapley value. `prior` says how large each is likely to be.

    Of too many players, only the most promising are measured; the others stay present, and get 0.
    """
    count, room = len(prior), room_for(samples)
    chosen = np.arange(count)
    if count > room:
        chosen = np.argsort(-_promise(game, prior, samples, rng), stable=True)[:room]

    def among_chosen(coalitions: Array) -> Array:
        present = np.ones((len(coalitions), count), bool)
        present[:, chosen] = coalitions
        return game(present)

    found = np.zeros(count)
    if count:
        found[chosen] = _shapley(among_chosen, len(chosen), samples, rng)
    return found


def _shapley(game: Game, count: int, samples: int, rng: np.random.Generator) -> Array:
    """The linear fit of Lundberg and Lee (2017), held to add up to the score of all less none."""
    coalitions, weights = _coalitions(count, samples, rng)
    scores = game(np.vstack([np.zeros(count, bool), np.ones(count, bool), coalitions]))
    total, share = scores[1] - scores[0], coalitions.mean(axis=1)
    # Each row of the design sums to 0, so the shortest solution does too.
    design, rest = coalitions - share[:, None], scores[2:] - scores[0] - share * total
    root = np.sqrt(weights)
    return np.linalg.lstsq(design * root[:, None], rest * root, rcond=1e-9)[0] + total / count


def _coalitions(count: int, samples: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Coalitions of some but not all players, and their weights: every one, if they are few."""
    if 2**count <= samples:
        every = (np.arange(1, 2**count - 1)[:, None] >> np.arange(count) & 1).astype(bool)
        size = every.sum(axis=1)
        return every, 1 / (comb(count, size) * size * (count - size))
    sizes = np.arange(1, count)
    chance = 1 / (sizes * (count - sizes))
    size = rng.choice(sizes, samples // 2, p=chance / chance.sum())
    drawn = rng.random((len(size), count)).argsort(axis=1) < size[:, None]
    # With its complement beside each coalition, interactions of two players add no noise.
    return np.vstack([drawn, ~drawn]), np.ones(2 * len(drawn))


def _promise(game: Game, prior: Array, samples: int, rng: np.random.Generator) -> Array:
    """Rough sizes of the effects of more players than there are coalitions.

    Each ridge fit shrinks least those players that the last found large, so a few strong ones
    stand out from a crowd.
    """
    present = rng.random((samples, len(prior))) < _SCREENING_PRESENCE
    scores = game(present)
    design, scores = present - present.mean(axis=0), scores - scores.mean()
    size = prior
    for _ in range(_SCREENING_ROUNDS):
        scaled = design * (prior * size)
        gram = scaled @ design.T
        if not (ridge := 0.1 * gram.trace() / samples):
            return prior
        size = abs(scaled.T @ np.linalg.solve(gram + ridge * np.eye(samples), scores))
    return size
