"""Encoders: each turns one column into numbers, with statistics that the model file keeps."""

import logging
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from vicinal.data import cells
from vicinal.data.table import Column, positions, to_numpy
from vicinal.errors import InputError
from vicinal.graph.arrays import Array

log = logging.getLogger(__name__)

Matrix = Any
"""A NumPy or SciPy CSR matrix with a row for each cell."""

_MOST_CATEGORIES, _MOST_WORDS = 10_000, 10_000
# A value this many deviations out would drown the rest of its row, or overflow.
_FURTHEST = 30.0


@dataclass(frozen=True)
class Encoder:
    """`fit` sees the whole column, and takes statistics only from the rows marked in `seen`."""

    kind: ClassVar[str]
    column: str

    @classmethod
    def fit(cls, column: Column, seen: Array) -> Self:
        raise NotImplementedError

    def encode(self, column: Column) -> Matrix:
        raise NotImplementedError

    def describe(self) -> str:
        return self.kind


def _scaling(values: Array) -> tuple[float, float]:
    """The centre and scale for finite values. Mostly-zero columns keep their zeros."""
    nonzero = values[values != 0]
    if not len(nonzero) or (nonzero == 1).all():
        return 0.0, 1.0
    if len(nonzero) < len(values) / 4:
        return 0.0, float(np.sqrt(np.mean(nonzero**2)))
    varies = values.min() < values.max()
    return float(values.mean()), float(values.std()) if varies else 1.0


@dataclass(frozen=True)
class Number(Encoder):
    """Standardised, after `asinh` if the tail is long. A blank is the centre, and sets a flag."""

    kind = "number"
    centre: float
    scale: float
    median: float
    spread: float
    flags_blanks: bool

    @classmethod
    def fit(cls, column: Column, seen: Array) -> Self:
        return cls(column.name, *cls._statistics(cells.numbers(column).values[seen]))

    @staticmethod
    def _statistics(values: Array) -> tuple[float, float, float, float, bool]:
        known = values[np.isfinite(values)]
        median = spread = 0.0
        if np.count_nonzero(known) >= max(len(known) / 4, 1):
            low, middle, high = np.percentile(known, [25, 50, 75])
            if high > low and np.abs(known - middle).max() > 10 * (high - low):
                median, spread = float(middle), float(high - low)
                known = np.arcsinh((known - median) / spread)
        return *_scaling(known), median, spread, len(known) < len(values)

    def _parse(self, column: Column) -> cells.Parsed:
        return cells.numbers(column)

    def encode(self, column: Column) -> Matrix:
        values, unread = self._parse(column)
        if unread.any():
            row = int(np.argmax(unread))
            problem = f"{column.where(row)}: {column.cell(row)!r} is not a finite {self.kind}"
            if unread.sum() > np.isfinite(values).sum():
                raise InputError(f"{problem}, as this column's cells were in training.")
            log.warning(f"{problem}. Such cells ({unread.sum():,} in all) are read as blank.")
        if self.spread:
            values = np.arcsinh((values - self.median) / self.spread)
        blank = np.isnan(values)
        scaled = np.where(blank, 0, (values - self.centre) / self.scale).clip(-_FURTHEST, _FURTHEST)
        return np.stack([scaled, blank] if self.flags_blanks else [scaled], 1, dtype=np.float32)

    def describe(self) -> str:
        return self.kind + ", long-tailed" * bool(self.spread) + ", with blanks" * self.flags_blanks


@dataclass(frozen=True)
class Date(Number):
    kind = "date"
    day_first: bool | None

    @classmethod
    def fit(cls, column: Column, seen: Array) -> Self:
        order = cells.day_first(column)
        return cls(column.name, *cls._statistics(cells.dates(column, order).values[seen]), order)

    def _parse(self, column: Column) -> cells.Parsed:
        return cells.dates(column, cells.day_first(column, self.day_first))


def indicators(rows: Array, slots: Array, shape: tuple[int, int]) -> sp.csr_array:
    known = slots >= 0
    ones = np.ones(known.sum(), np.float32)
    matrix = sp.csr_array((ones, (rows[known], slots[known])), shape=shape)
    matrix.data[:] = 1
    return matrix


def _commonest(values: pa.Array, most: int | None, least_count: int = 1) -> list[Any]:
    counted = pc.value_counts(values.drop_null()).to_pylist()
    ranked = sorted((-item["counts"], item["values"]) for item in counted)
    return sorted(
        [value for count, value in ranked if -count >= least_count and value != ""][:most]
    )


_YES_AND_NO = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def category_keys(column: Column) -> pa.Array:
    """Cells as categories compare: `US` is `us`, `Inc.` is `inc`, `3.0` is `3`, `yes` is `TRUE`."""
    keys = pc.replace_substring_regex(column.folded, r"^(-?\d+)\.0+$|(\pL\pM*)\.$", r"\1\2")
    truth = pc.index_in(keys, pa.array(list(_YES_AND_NO)))
    return pc.coalesce(pa.array(list(_YES_AND_NO.values()), keys.type).take(truth), keys)


@dataclass(frozen=True)
class Category(Encoder):
    """One column for each value. A blank, or a value that training did not see, is all zeros."""

    kind = "category"
    values: list[str]

    @classmethod
    def fit(cls, column: Column, seen: Array) -> Self:
        return cls(column.name, _commonest(category_keys(column).filter(seen), _MOST_CATEGORIES))

    def encode(self, column: Column) -> Matrix:
        # A saved model may hold values with a final full stop.
        known = category_keys(Column("", pa.array(self.values, pa.large_string())))
        slots = positions(category_keys(column), known)
        return indicators(np.arange(len(slots)), slots, (len(slots), len(self.values)))

    def describe(self) -> str:
        return f"category, {len(self.values):,} values"


@dataclass(frozen=True)
class Text(Encoder):
    """Which words a cell holds, as a row of unit length."""

    kind = "text"
    words: list[str]

    @staticmethod
    def _split(column: Column) -> pa.Array:
        # Scripts without spaces are read one character at a time.
        spaced = pc.replace_substring_regex(
            column.folded, r"([\p{Han}\p{Hiragana}\p{Katakana}])", r" \1 "
        )
        return pc.split_pattern_regex(spaced, r"[^\pL\pN\pM]+")

    @classmethod
    def fit(cls, column: Column, seen: Array) -> Self:
        words = cls._split(column).filter(seen).flatten()
        return cls(column.name, _commonest(words, _MOST_WORDS, least_count=2))

    def encode(self, column: Column) -> Matrix:
        return unit_rows(_members(self._split(column), self.words), 2)

    def describe(self) -> str:
        return f"text, {len(self.words):,} words"


def _members(lists: pa.Array, vocabulary: list[str]) -> sp.csr_array:
    items = lists.flatten().cast(pa.large_string())
    slots = positions(items, pa.array(vocabulary, pa.large_string()))
    return indicators(to_numpy(pc.list_parent_indices(lists)), slots, (len(lists), len(vocabulary)))


def unit_rows(matrix: Matrix, power: int) -> Matrix:
    """Scale each row to a norm of 1; a row of zeros stays so."""
    norms = np.asarray((abs(matrix) ** power).sum(axis=1)).ravel() ** (1 / power)
    return sp.diags_array((1 / np.where(norms > 0, norms, 1)).astype(np.float32)) @ matrix


def _lists(column: Column) -> pa.Array:
    if pa.types.is_null(getattr(column.values, "type", pa.bool_())):
        return pa.nulls(len(column), pa.list_(pa.float32()))
    if column.is_scalar or column.is_matrix or pa.types.is_struct(column.values.type):
        raise InputError(f"Column {column.name!r} of {column.file} must hold a list in each cell.")
    return column.values


@dataclass(frozen=True)
class Members(Encoder):
    """A list of feature indices or tags in each cell, kept sparse."""

    kind = "members"
    values: list[str]

    @classmethod
    def fit(cls, column: Column, seen: Array) -> Self:
        items = _lists(column).filter(seen).flatten().cast(pa.large_string())
        return cls(column.name, _commonest(items, None))

    def encode(self, column: Column) -> Matrix:
        return _members(_lists(column), self.values)

    def describe(self) -> str:
        return f"sparse, {len(self.values):,} features"


@dataclass(frozen=True)
class Vector(Encoder):
    """A vector in each cell. Dense ones are standardised; sparse and ready ones stay as they are."""

    kind = "vector"
    width: int
    centre: list[float]
    scale: list[float]

    @staticmethod
    def _matrix(column: Column, width: int = 0) -> Matrix:
        if column.is_matrix:
            return column.values
        lists = _lists(column)
        lengths = to_numpy(pc.list_value_length(lists).fill_null(0))
        width = int(lengths.max(initial=0)) or width
        if (odd := (lengths != width) & (lengths > 0)).any():
            row = int(np.argmax(odd))
            raise InputError(
                f"{column.where(row)} has {lengths[row]} numbers; others have {width}."
            )
        matrix = np.full((len(lists), width), np.nan)
        matrix[lengths > 0] = to_numpy(lists.flatten().cast(pa.float64())).reshape(-1, width)
        return matrix

    @classmethod
    def fit(cls, column: Column, seen: Array) -> Self:
        matrix = cls._matrix(column)
        if sp.issparse(matrix) or column.kind == "ready":
            return cls(column.name, matrix.shape[1], [], [])
        scalings = [_scaling(part[np.isfinite(part)].astype(float)) for part in matrix[seen].T]
        return cls(column.name, matrix.shape[1], [c for c, _ in scalings], [s for _, s in scalings])

    def encode(self, column: Column) -> Matrix:
        matrix = self._matrix(column, self.width)
        if matrix.shape[1] != self.width:
            raise InputError(
                f"{column.name!r} in {column.file} has {matrix.shape[1]} columns, but had "
                f"{self.width} in training."
            )
        if not self.centre:
            return matrix
        matrix = matrix.toarray() if sp.issparse(matrix) else matrix
        scaled = (matrix - np.array(self.centre)) / np.array(self.scale)
        return np.nan_to_num(scaled.clip(-_FURTHEST, _FURTHEST)).astype(np.float32)

    def describe(self) -> str:
        return f"{self.width:,} numbers"


ENCODERS = {encoder.kind: encoder for encoder in (Number, Date, Category, Text, Members, Vector)}
