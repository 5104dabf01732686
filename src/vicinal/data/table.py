"""Columns that remember where they came from, so that a message can name the file and row."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from vicinal.errors import unknown
from vicinal.graph.arrays import Array


def plain_name(name: str) -> str:
    """A column's name without letter case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def name_words(name: str) -> list[str]:
    """`customerID`, `customer_id` and `Customer Id` all give `customer`, `id`."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def to_numpy(values: pa.Array) -> Array:
    return values.to_numpy(zero_copy_only=False)


def positions(values: pa.Array, among: pa.Array) -> Array:
    """Where each value first stands in `among`, or -1."""
    return to_numpy(pc.index_in(values, among).fill_null(-1))


@dataclass(frozen=True)
class Column:
    """Cells as an Arrow array, or a matrix with a row for each cell.

    Attributes:
        lines: Each cell's row in its file, as an editor numbers it; None counts from 1.
        decimal_comma: Whether the file's separator suggests that `1,234` is a fraction.
        kind: What the file's format says the column is, if it does.
    """

    name: str
    values: Any
    file: str = "the data"
    lines: Array | None = None
    decimal_comma: bool = False
    kind: str | None = None

    def __len__(self) -> int:
        return self.values.shape[0] if self.is_matrix else len(self.values)

    def __bool__(self) -> bool:
        return True

    @property
    def is_matrix(self) -> bool:
        return not isinstance(self.values, pa.Array)

    @property
    def is_scalar(self) -> bool:
        return not (self.is_matrix or pa.types.is_nested(self.values.type))

    @cached_property
    def text(self) -> pa.Array:
        """Each cell as text without surrounding space; a blank is the empty string."""
        values = self.values
        if pa.types.is_boolean(values.type):
            values = pc.if_else(values, "True", "False")
        elif pa.types.is_floating(values.type):
            values = pc.if_else(pc.is_nan(values), None, values)
            whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**62))
            # Blanks turn a data frame's whole numbers into floats, which may print as 1e+10.
            if pc.all(whole).as_py():
                values = values.cast(pa.int64(), safe=False)
        return pc.utf8_trim_whitespace(values.cast(pa.large_string()).fill_null(""))

    @cached_property
    def folded(self) -> pa.Array:
        """`text` as it is compared: without letter case, repeated spaces or accent encodings."""
        spaced = pc.replace_substring_regex(self.text, r"[\s\x{a0}]+", " ")
        # Decomposed, since only some versions of Arrow compose again.
        return pc.utf8_lower(pc.utf8_normalize(spaced, "NFKD"))

    @cached_property
    def filled(self) -> Array:
        return to_numpy(pc.not_equal(self.text, ""))

    def line(self, row: int) -> int:
        return int(row + 1 if self.lines is None else self.lines[row])

    def where(self, row: int) -> str:
        return f"{self.file}, row {self.line(row)}, column {self.name!r}"

    def cell(self, row: int) -> str:
        return str(self.text[int(row)].as_py())

    def take(self, rows: Array) -> "Column":
        """These rows, where -1 gives a blank."""
        absent = rows < 0
        if not self.is_matrix:
            values = self.values.take(pa.array(rows, mask=absent))
        elif not absent.any():
            values = self.values[rows]
        else:
            blank = np.zeros((1, self.values.shape[1]), self.values.dtype)
            stack = sp.vstack if sp.issparse(self.values) else np.vstack
            values = stack([self.values, sp.csr_array(blank) if stack is sp.vstack else blank])[
                rows
            ]
        lines = rows + 1 if self.lines is None else np.append(self.lines, 0)[rows]
        return replace(self, values=values, lines=lines)


@dataclass(frozen=True)
class Table:
    file: str
    length: int
    columns: dict[str, Column] = field(default_factory=dict)
    has_header: bool = True

    @classmethod
    def of(cls, file: str, length: int, columns: Iterable[Column]) -> "Table":
        return cls(file, length, {column.name: column for column in columns})

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns.values())

    def get(self, name: str | None) -> Column | None:
        """The column of this name or, failing that, the only one spelt like it."""
        if name is None or name in self.columns:
            return self.columns.get(name or "")
        wanted = plain_name(name)
        alike = [column for column in self if wanted and plain_name(column.name) == wanted]
        return alike[0] if len(alike) == 1 else None

    def __getitem__(self, name: str) -> Column:
        column = self.get(name)
        if column is None:
            raise unknown("column", name, self.columns, self.file)
        return column

    def without(self, *columns: Column | None) -> "Table":
        names = {column.name for column in columns if column is not None}
        return replace(self, columns={c.name: c for c in self if c.name not in names})

    def take(self, rows: Array) -> "Table":
        columns = {column.name: column.take(rows) for column in self}
        return replace(self, length=len(rows), columns=columns)
