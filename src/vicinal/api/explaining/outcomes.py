"""The one number of a prediction that is explained."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from vicinal.data.targets import Amount, Classes, Labels, Target
from vicinal.graph.arrays import Array
from vicinal.tasks.heads import Heads

_LEAST_PROBABILITY = 1e-300


@dataclass(frozen=True)
class Outcome:
    """A target's number, or the log-odds of the class or label at `choice`."""

    heads: Heads
    place: int
    choice: int

    @classmethod
    def of(cls, heads: Heads, place: int, outputs: Tensor) -> "Outcome":
        """The likeliest class or label in the first row of `outputs`."""
        return cls(heads, place, int(heads.estimates(outputs)[place][0].argmax()))

    @property
    def target(self) -> Target:
        return self.heads.targets[self.place]

    @property
    def name(self) -> str | None:
        if isinstance(self.target, Classes):
            return self.target.classes[self.choice]
        return self.target.labels[self.choice] if isinstance(self.target, Labels) else None

    @property
    def unit(self) -> str:
        return self.target.column if self.name is None else f"the log-odds of {self.name}"

    @property
    def scale(self) -> float:
        """The size of a large change in the score."""
        return self.target.deviation if isinstance(self.target, Amount) else 1.0

    def estimates(self, outputs: Tensor) -> Array:
        """The number, or the probability."""
        return self.heads.estimates(outputs)[self.place][:, self.choice]

    def scores(self, outputs: Tensor) -> Array:
        own = self.estimates(outputs)
        if isinstance(self.target, Amount):
            return own
        # One less a probability near 1 would lose every digit.
        if isinstance(self.target, Labels):
            rest = self.estimates(-outputs)
        else:
            rest = np.delete(self.heads.estimates(outputs)[self.place], self.choice, 1).sum(axis=1)
        return np.log(own + _LEAST_PROBABILITY) - np.log(rest + _LEAST_PROBABILITY)

    def spelt(self, outputs: Tensor) -> str:
        estimate = self.estimates(outputs)[0]
        if self.name is None:
            return f"{self.target.column} = {estimate:.6g}"
        verb = "has" if isinstance(self.target, Labels) else "="
        return f"{self.target.column} {verb} {self.name} with probability {estimate:.3f}"
