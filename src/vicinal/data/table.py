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

from vicinal import scratch
from vicinal.data.spooling import joined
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
    # Each piece hashes `among` afresh, so pieces must be long beside it.
    runs = scratch.pieces(len(values), 16, least=4 * len(among))
    return scratch.joined((to_numpy(pc.index_in(values[r], among).fill_null(-1)) for r in runs), 4)


@dataclass(frozen=True)
class Column:
    """Cells as an Arrow array, or a matrix with a row for each cell.

    Attributes:
        lines: Each cell's row in its file, as an editor numbers it, or the first cell's.
        decimal_comma: Whether the file's separator suggests that `1,234` is a fraction.
        kind: What the file's format says the column is, if it does.
    """

    name: str
    values: Any
    file: str = "the data"
    lines: Array | int = 1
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
        if len(self) > 2 * scratch.rows_at_once(self.row_bytes):
            ready = self.values.type == pa.large_string() and not self.values.null_count
            if ready and all(piece.text.equals(piece.values) for piece in self.pieces()):
                return self.values
            return joined((piece.text for piece in self.pieces()), 16)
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
        if pa.types.is_integer(self.values.type) or pa.types.is_floating(self.values.type):
            return ~to_numpy(self.values.is_null(nan_is_null=True))
        return to_numpy(pc.not_equal(self.text, ""))

    @property
    def row_bytes(self) -> float:
        """About how much memory it takes to work on a cell."""
        stored = self.values.data if sp.issparse(self.values) else self.values
        return 32 + 4 * stored.nbytes / max(len(self), 1)

    def pieces(self) -> Iterator["Column"]:
        """Runs of cells that are short enough to work on in memory."""
        runs = scratch.pieces(len(self), self.row_bytes)
        return iter([self]) if len(runs) == 1 else map(self.part, runs)

    def part(self, rows: slice) -> "Column":
        lines = self.lines + (rows.start or 0) if isinstance(self.lines, int) else self.lines[rows]
        return replace(self, values=self.values[rows], lines=lines)

    def head(self, count: int) -> "Column":
        return self if len(self) <= count else self.part(slice(count))

    def line(self, row: int) -> int:
        return int(self.lines + row if isinstance(self.lines, int) else self.lines[row])

    def where(self, row: int) -> str:
        return f"{self.file}, row {self.line(row)}, column {self.name!r}"

    def cell(self, row: int) -> str:
        return str(self.part(slice(int(row), int(row) + 1)).text[0].as_py())

    def take(self, rows: Array) -> "Column":
        """These rows, where -1 gives a blank."""
        return next(iter(Table.of(self.file, len(self), [self]).take(rows)))

    def _values_at(self, rows: Array) -> Any:
        absent = rows < 0
        if not self.is_matrix:
            return self.values.take(pa.array(rows, mask=absent))
        if not absent.any():
            return self.values[rows]
        present = np.flatnonzero(~absent)
        ones, shape = np.ones(len(present), self.values.dtype), (len(rows), len(self))
        return sp.csr_array((ones, (present, rows[present])), shape) @ self.values

    def lines_at(self, rows: Array) -> Array:
        if isinstance(self.lines, int) or not len(self):
            return rows + np.int64(self.line(0) if len(self) else 0)
        return self.lines[rows]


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

    def part(self, rows: slice) -> "Table":
        length = len(range(self.length)[rows])
        return replace(self, length=length, columns={c.name: c.part(rows) for c in self})

    def take(self, rows: Array) -> "Table":
        columns, share = {}, len(self.columns) + 1
        lines: dict[int, Array] = {}
        for column in self:
            runs = scratch.pieces(len(rows), column.row_bytes)
            if id(column.lines) not in lines:
                lines[id(column.lines)] = joined((column.lines_at(rows[r]) for r in runs), share)
            values = joined((column._values_at(rows[run]) for run in runs), share)
            columns[column.name] = replace(column, values=values, lines=lines[id(column.lines)])
        return replace(self, length=len(rows), columns=columns)
