"""Targets: classes, several labels or numbers, and the way back to the user's own terms."""

import logging
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicinal.data import cells
from vicinal.data.encoders import category_keys
from vicinal.data.table import Column, name_words, positions, to_numpy
from vicinal.errors import InputError, listing, unknown
from vicinal.graph.arrays import Array

log = logging.getLogger(__name__)

MOST_CLASSES = 5_000
_CLASS_WORDS = {"class", "label", "category", "type", "community", "cluster", "group", "id", "code"}


@dataclass(frozen=True)
class Target:
    """`encode` gives a float matrix with a row for each cell, and NaN where the cell is blank."""

    kind: ClassVar[str]
    column: str

    def encode(self, column: Column) -> Array:
        raise NotImplementedError

    def describe(self) -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class Amount(Target):
    """A number, kept in the user's units. The network predicts it standardised."""

    kind = "number"
    mean: float = 0.0
    deviation: float = 1.0

    def scaled_for(self, training_values: Array) -> "Amount":
        known = training_values[np.isfinite(training_values)]
        if not len(known):
            return self
        return Amount(self.column, float(known.mean()), float(known.std()) or 1.0)

    def encode(self, column: Column) -> Array:
        values, unread = cells.numbers(column)
        if unread.any():
            row = int(np.argmax(unread))
            raise InputError(
                f"{column.where(row)}: {column.cell(row)!r} is not a finite number. Correct it, "
                "blank it, or pass --target-kind classes if the column holds classes."
            )
        return values[:, None]

    def describe(self) -> str:
        return "a number"


def _class_keys(column: Column, na_is_a_class: bool) -> pa.Array:
    keys = category_keys(column)
    blanks = pa.array(cells.NO_VALUE if na_is_a_class else [*cells.NO_VALUE, "na"])
    return pc.if_else(pc.is_in(keys, blanks), None, keys)


def _keys_of(names: list[str]) -> pa.Array:
    return category_keys(Column("", pa.array(names, pa.large_string())))


def _natural(name: str) -> tuple[float, str]:
    return float(name) if re.fullmatch(r"-?\d+(\.\d+)?", name) else np.inf, name.casefold()


def _spellings(column: Column, keys: pa.Array) -> list[str]:
    """The commonest spelling of each class, in natural order."""
    pairs = Counter(zip(keys.to_pylist(), column.text.to_pylist(), strict=True))
    best = {
        key: text for (key, text), _ in sorted(pairs.items(), key=lambda p: (p[1], p[0][1])) if key
    }
    if len(best) > MOST_CLASSES:
        raise InputError(
            f"Column {column.name!r} of {column.file} has {len(best):,} different values, and a "
            f"target may have at most {MOST_CLASSES:,} classes. Is it an id, or free text?"
        )
    return sorted(best.values(), key=_natural)


@dataclass(frozen=True)
class Classes(Target):
    """One class for each row. A class that training never saw is numbered after the known ones."""

    kind = "classes"
    classes: list[str]

    @classmethod
    def fit(cls, column: Column) -> Self:
        # `NA` is North America among codes such as `EU`, and R's blank among anything else.
        others = pc.filter(column.text, pc.not_equal(column.folded, "na"))
        among_codes = bool(pc.any(pc.match_substring_regex(others, "^[A-Z]{2,5}$")).as_py())
        truths = pc.all(pc.is_in(category_keys(Column("", others)), pa.array(["", "0", "1"])))
        na_is_a_class = among_codes and not truths.as_py()
        if len(others) < len(column) and not na_is_a_class:
            log.warning(f"In the target {column.name!r}, NA is read as a blank.")
        classes = _spellings(column, _class_keys(column, na_is_a_class))
        if len(classes) < 2:
            raise InputError(
                f"The target {column.name!r} in {column.file} has only the class "
                f"{listing(map(repr, classes))}. Label rows of at least two classes."
            )
        return cls(column.name, classes)

    def encode(self, column: Column) -> Array:
        known = _keys_of(self.classes)
        keys = _class_keys(column, "na" in known.to_pylist())
        codes = positions(keys, known)
        codes = np.where(codes < 0, len(self.classes), codes)
        return np.where(to_numpy(keys.is_null()), np.nan, codes)[:, None]

    def names(self, codes: Array) -> Any:
        """These classes as a data frame holds them: whole numbers, truth values or text."""
        import pandas as pd

        if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name) for name in self.classes):
            return pd.array([int(name) for name in self.classes], "Int64")[codes]
        if self.classes == ["False", "True"]:
            return pd.array([False, True], "boolean")[codes]
        return np.array(self.classes, object)[codes]

    def describe(self) -> str:
        return f"{len(self.classes):,} classes ({listing(self.classes, 8)})"


@dataclass(frozen=True)
class Labels(Target):
    """Any number of labels for each row: a list, or text such as `drama|crime`."""

    kind = "labels"
    labels: list[str]
    separator: str

    @staticmethod
    def _split(column: Column, separator: str) -> pa.Array:
        if not column.is_scalar:
            return column.values
        blank = pc.is_in(column.folded, pa.array(cells.NO_VALUE))
        return pc.split_pattern(pc.if_else(blank, None, column.text), separator)

    @classmethod
    def fit(cls, column: Column) -> Self:
        separator = _label_separator(column, "|;,") or "|"
        items = Column(column.name, cls._split(column, separator).flatten(), column.file)
        return cls(column.name, _spellings(items, category_keys(items)), separator)

    def encode(self, column: Column) -> Array:
        lists = self._split(column, self.separator)
        slots = positions(category_keys(Column("", lists.flatten())), _keys_of(self.labels))
        present = np.zeros((len(lists), len(self.labels)), np.float32)
        present[to_numpy(pc.list_parent_indices(lists))[slots >= 0], slots[slots >= 0]] = 1
        present[to_numpy(lists.is_null())] = np.nan
        return present

    def describe(self) -> str:
        return f"any of {len(self.labels):,} labels ({listing(self.labels, 8)})"


TARGETS: dict[str, Any] = {target.kind: target for target in (Classes, Labels, Amount)}


def _label_separator(column: Column, marks: str) -> str | None:
    if not column.is_scalar:
        return None
    return next((m for m in marks if pc.any(pc.match_substring(column.text, m)).as_py()), None)


def fit_target(column: Column, kind: str | None) -> Target:
    if column.is_matrix or (column.is_scalar and not column.filled.any()):
        raise InputError(f"The target {column.name!r} in {column.file} holds no values to learn.")
    kind = (kind or column.kind or _infer_kind(column)) if column.is_scalar else "labels"
    if kind not in TARGETS:
        raise unknown("target kind", kind, TARGETS)
    return Amount(column.name) if kind == "number" else TARGETS[kind].fit(column)


def _infer_kind(column: Column) -> str:
    parsed = cells.numbers(column)
    known = parsed.values[np.isfinite(parsed.values)]
    distinct = np.unique(known)
    if parsed.unread.sum() >= len(known) or (parsed.unread.any() and len(distinct) <= 10):
        return "labels" if _is_several(column) else "classes"
    if parsed.unread.any() or (distinct != np.round(distinct)).any():
        return "number"
    if len(distinct) <= 2:
        return "classes"
    repeated = len(known) >= 3 * len(distinct)
    compact = distinct[-1] - distinct[0] < 2 * len(distinct) and len(distinct) <= 20
    named = bool(_CLASS_WORDS & set(name_words(column.name)))
    return "classes" if (repeated and (compact or named)) else "number"


def _is_several(column: Column) -> bool:
    """Whether cells are lists: their parts recur in other cells, as those of `Paris, FR` do not."""
    separator = _label_separator(column, "|;,")
    if separator is None:
        return False
    written = [cell for cell in column.folded.unique().to_pylist() if cell]
    parts = Counter(part.strip() for cell in written for part in cell.split(separator))
    return separator == "|" or sum(count > 1 for count in parts.values()) > 0.6 * len(parts)
