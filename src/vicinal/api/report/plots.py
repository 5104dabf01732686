"""The geometry of the charts. The templates turn it into SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from vicinal.graph.arrays import Array

MOST_POINTS = 1500
COLOURS = [f"c{number}" for number in range(7)]
"""Classes of the style sheet, as are `grey` and the `SHADES`."""
SHADES = [f"v{number}" for number in range(5)]


def sample(count: int, most: int = MOST_POINTS) -> Array:
    """At most `most` of `count` row numbers, in order, and the same ones every time."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


class Axis(NamedTuple):
    title: str
    low: float
    high: float
    step: float
    """Between ticks. With 0 there are none."""

    @classmethod
    def over(cls, title: str, values: Array | Sequence[float], least_step: float = 0) -> Self:
        """An axis with round ticks that holds the finite values."""
        finite = np.asarray(values, float)[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
        if high - low <= 1e-9 * abs(high):
            low, high = low - (slack := abs(high) / 10 or 1), high + slack
        rough = max((high - low) / 7, least_step)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * each for each in (1, 2, 5, 10) if unit * each >= rough * (1 - 1e-9))
        return cls(title, math.floor(low / step) * step, math.ceil(high / step) * step, step)

    def share(self, values: Array | float) -> Array:
        """How far along the axis the values lie, from 0 to 1."""
        return (np.asarray(values, float) - self.low) / (self.high - self.low)

    def ticks(self) -> list[tuple[float, str]]:
        if not self.step:
            return []
        first, last = self.low / self.step, self.high / self.step
        numbers = range(math.ceil(first - 1e-6), math.floor(last + 1e-6) + 1)
        return [(float(self.share(n * self.step)), self._label(n * self.step)) for n in numbers]

    def _label(self, value: float) -> str:
        for size, letter in (1e9, "B"), (1e6, "M"), (1e3, "k"):
            if value and size / 10 <= self.step < size * 1000 and max(-self.low, self.high) > size:
                return f"{value / size:g}{letter}"
        return f"{value:.8g}"


class Series(NamedTuple):
    """`form` is `line`, `dashed`, `dots` or `ring`. One without a name has no place in the key."""

    name: str
    colour: str
    form: str
    x: Array
    y: Array


@dataclass(frozen=True)
class Plot:
    """`width` and `height` are those of the area between the axes."""

    kind: str
    title: str
    caption: str
    x: Axis
    y: Axis
    series: list[Series]
    height: ClassVar[int] = 250

    @property
    def margin(self) -> int:
        """The room for the vertical axis's title and labels."""
        return 28 + 7 * max((len(label) for _, label in self.y.ticks()), default=0)

    @property
    def width(self) -> int:
        return 380 - self.margin

    def points(self, series: Series) -> list[tuple[float, float]]:
        across, up = self.x.share(series.x), self.y.share(series.y).clip(max=1)
        places = np.column_stack([across * self.width, (1 - up) * self.height])
        places = places[np.isfinite(places).all(axis=1)]
        return list(map(tuple, places.round(1).tolist()))


class Bar(NamedTuple):
    """A score, with a range around it and the scores that it is the mean of, if it has them."""

    name: str
    about: str
    value: float
    leading: bool = False
    span: tuple[float, float] | None = None
    parts: Sequence[float] = ()


class Bars(NamedTuple):
    metric: str
    bars: list[Bar]

    def place(self, value: float) -> str:
        """Where a value lies on a scale that includes 0, as an SVG length."""
        values = [v for bar in self.bars for v in (bar.value, *(bar.span or ()), *bar.parts)]
        finite = [0.0, *filter(math.isfinite, values)]
        low, high = min(finite), max(finite)
        return f"{(value - low) / (high - low or 1) if math.isfinite(value) else 0:.1%}"
