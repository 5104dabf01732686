"""Counts of right and wrong answers for each class or label."""

from typing import NamedTuple, Self

import numpy as np

from vicinal.graph.arrays import Array


def _ratio(part: Array, whole: Array) -> Array:
    return part / np.where(whole > 0, whole, np.nan)


class Tally(NamedTuple):
    """For each class: the rows that have it, those that were given it, and those with both."""

    actual: Array
    predicted: Array
    right: Array

    @classmethod
    def of_classes(cls, truth: Array, guess: Array, classes: int) -> Self:
        return cls(
            *(np.bincount(c, minlength=classes) for c in (truth, guess, truth[truth == guess]))
        )

    @classmethod
    def of_labels(cls, truth: Array, probabilities: Array, axis: int = 0) -> Self:
        """For each label or, along axis 1, for each row."""
        present, guess = truth > 0, probabilities > 0.5
        return cls(*(cells.sum(axis=axis) for cells in (present, guess, present & guess)))

    @property
    def recall(self) -> Array:
        return _ratio(self.right, self.actual)

    @property
    def precision(self) -> Array:
        return _ratio(self.right, self.predicted)

    @property
    def f1(self) -> Array:
        return _ratio(2 * self.right, self.actual + self.predicted)


def commonest(counts: Array, most: int) -> Array:
    """The places of the largest counts, in their own order."""
    return np.sort(np.argsort(-counts, kind="stable")[:most])
