"""Read numbers and dates as people spell them."""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicinal import scratch
from vicinal.data.table import Column, to_numpy
from vicinal.errors import InputError
from vicinal.graph.arrays import Array

NO_VALUE = ["", "n/a", "#n/a", "nan", "null", "?", "<na>", "\\n"]
"""Spellings of a blank in any column. `NA`, `none` and `-` are blanks only among numbers or dates."""
_NO_NUMBER = pa.array(
    [*NO_VALUE, "na", "none", "nat", "-", "--", ".", "\N{EN DASH}", "\N{EM DASH}"]
)

_EXPONENT = r"([eE][-+]?\d+)?$"
_WITH_POINT = r"^[-+]?((\d+|[1-9]\d{0,2}(,\d\d\d?)*,\d{3})(\.\d*)?|\.\d+)" + _EXPONENT
_WITH_COMMA = r"^[-+]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)" + _EXPONENT
_CURRENCY = r"^(USD|EUR|GBP|CHF)|(USD|EUR|GBP|CHF)$|[$€£¥₹%'\x{2019}\s\x{a0}\x{202f}]"

_SERIAL_OF_1970 = 25_569
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY_OR_MONTH_FIRST = r"^(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](\d{4}|\d\d)\b"
_DATE = (
    rf"^\d{{4}}[-/.]\d\d?[-/.]\d\d?|^\d\d?[-/.]\d\d?[-/.](\d{{4}}|\d\d)\b"
    rf"|^([a-z]+, )?(\d\d?(st|nd|rd|th)?[ -]{_MONTH}[ ,-]+\d\d|{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}})"
)


class Parsed(NamedTuple):
    """Values with NaN for blanks and for the `unread` cells, which hold something else."""

    values: Array
    unread: Array


def _matches(text: pa.Array, pattern: str) -> Array:
    return to_numpy(pc.match_substring_regex(text, pattern))


def _unread(column: Column, values: Array) -> Parsed:
    missing = ~np.isfinite(values)
    if not missing.any():
        return Parsed(values, missing)
    blank = to_numpy(pc.is_in(pc.utf8_lower(column.text), _NO_NUMBER))
    return Parsed(np.where(missing, np.nan, values), missing & ~blank)


def numbers(column: Column) -> Parsed:
    """Read `1234.5`, `1,234.5`, `1.234,5`, `$1 234.50`, `12%` and `(3)`, one style to a column."""

    def read(values_of: Callable[[Column], Array]) -> Parsed:
        return Parsed(*scratch.joined_each(_unread(p, values_of(p)) for p in column.pieces()))

    with suppress(pa.ArrowInvalid):
        if not (column.decimal_comma and _only_grouped(column.text)):
            return read(plain_numbers)
    commas, points = np.sum(
        [
            [_matches(bare, style).sum() for style in (_WITH_COMMA, _WITH_POINT)]
            for bare in (_bare(piece.text)[0] for piece in column.pieces())
        ],
        axis=0,
    )
    use_comma = (commas, column.decimal_comma) > (points, not column.decimal_comma)
    return read(lambda piece: _styled_numbers(piece.text, use_comma))


def plain_numbers(column: Column) -> Array:
    """Raises `ArrowInvalid` unless every filled cell is a number as programs write them."""
    values = column.values
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return to_numpy(values.cast(pa.float64(), safe=False))
    if pa.types.is_large_string(values.type):
        with suppress(pa.ArrowInvalid):
            return to_numpy(values.cast(pa.float64()))
    return to_numpy(pc.if_else(pc.equal(column.text, ""), None, column.text).cast(pa.float64()))


def _bare(text: pa.Array) -> tuple[pa.Array, Array]:
    """Cells without units and with a leading minus, and which of them were percentages."""
    text = pc.utf8_normalize(text, "NFKD") if not pc.all(pc.string_is_ascii(text)).as_py() else text
    percent = to_numpy(pc.ends_with(text, "%"))
    text = pc.replace_substring_regex(text, _CURRENCY, "")
    return pc.replace_substring_regex(
        text, r"^\((.*)\)$|^\x{2212}(.*)$|^(.+)-$", r"-\1\2\3"
    ), percent


def _styled_numbers(text: pa.Array, use_comma: bool) -> Array:
    text, percent = _bare(text)
    fitting = _matches(text, _WITH_COMMA if use_comma else _WITH_POINT)
    text = pc.replace_substring(text, "." if use_comma else ",", "")
    text = pc.if_else(fitting, pc.replace_substring(text, ",", "."), None)
    return to_numpy(text.cast(pa.float64())) / np.where(percent, 100, 1)


def _only_grouped(text: pa.Array) -> bool:
    """Whether points stand between groups of thousands, as in `950`, `1.200`, and nowhere else."""
    pointed = to_numpy(pc.match_substring(text, "."))
    if not pointed.any():
        return False
    grouped = _matches(text, r"^-?[1-9]\d{0,2}(\.\d{3})+$")
    return bool(grouped[pointed].all() and _matches(text, r"^-?\d{2,3}$").any())


def looks_like_dates(column: Column) -> bool:
    if pa.types.is_date(column.values.type) or pa.types.is_timestamp(column.values.type):
        return True
    present = ~to_numpy(pc.is_in(column.folded, _NO_NUMBER))
    return bool(present.any() and _matches(column.folded, _DATE)[present].mean() >= 0.9)


def day_first(column: Column, assumed: bool | None = None) -> bool | None:
    """Whether `01/02/2024` is in February, as other cells show; None if no date is spelt so."""
    parts = [re.match(_DAY_OR_MONTH_FIRST, cell) for cell in column.text.unique().to_pylist()]
    found = [part for part in parts if part]
    days, months = (any(int(part[name]) > 12 for part in found) for name in ("first", "second"))
    if days != months:
        return days
    doubtful = [part for part in found if int(part["first"]) != int(part["second"])]
    if not doubtful or (assumed is not None and not days):
        return assumed
    if not days and all(part["mark"] == "." for part in found):
        return True
    row = column.text.index(doubtful[0].string).as_py()
    raise InputError(
        f"{column.where(row)}: the column does not show whether {doubtful[0].string!r} has the day "
        f"or the month first. Write dates as 2024-02-01, or pass --ignore {column.name!r}."
    )


def dates(column: Column, day_is_first: bool | None) -> Parsed:
    """Days since 1970. Five digits are a spreadsheet's date that has lost its format."""
    import pandas as pd

    encoded = column.text.dictionary_encode()
    spelt = pd.Series(encoded.dictionary.to_pylist(), dtype=object)
    spelt = spelt.where(_matches(pc.utf8_lower(encoded.dictionary), _DATE))
    year_first = spelt.str.match(r"\d{4}", na=False)
    with warnings.catch_warnings(action="ignore"):
        parts = [
            pd.to_datetime(spelt[rows], format="mixed", dayfirst=first, utc=True, errors="coerce")
            for rows, first in ((year_first, False), (~year_first, bool(day_is_first)))
        ]
    days = np.empty(len(spelt))
    for part in parts:
        days[part.index] = (part - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    serial = _matches(encoded.dictionary, r"^[1-6]\d{4}(\.\d+)?$")
    days[serial] = to_numpy(encoded.dictionary.filter(serial).cast(pa.float64())) - _SERIAL_OF_1970
    return _unread(column, days[to_numpy(encoded.indices)])
