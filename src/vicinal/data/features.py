"""Decide what each column is, and turn a table into one feature matrix."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from vicinal import scratch
from vicinal.data import cells, encoders
from vicinal.data.encoders import ENCODERS, Encoder, Matrix
from vicinal.data.spooling import joined
from vicinal.data.table import Column, Table, name_words, plain_name, to_numpy
from vicinal.data.type_words import ID_WORDS
from vicinal.errors import InputError
from vicinal.graph.arrays import Array

_LEAST_SPARSE_WIDTH, _MOST_SPARSE_DENSITY = 128, 0.2
# With fewer rows than this, distinct or matching values may be chance.
_EVIDENCE_ROWS = 20
_SAMPLE_ROWS = 500
_MOST_FITTED_ROWS = 250_000
"""A table with over twice as many rows has its statistics taken from a sample of about so many."""


@dataclass(frozen=True)
class Schema:
    """How a table's columns become features, and why the others do not."""

    encoders: list[Encoder] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)

    @classmethod
    def fit(
        cls, table: Table, seen: Array, targets: Sequence[Column] = (), wanted: Collection[str] = ()
    ) -> "Schema":
        """Columns in `wanted` are used even if they look like an id or a copy of a target."""
        schema = cls()
        whole = _Evidence(table, seen, targets)
        sample = whole.sample() if table.length > 2 * _MOST_FITTED_ROWS else whole
        # By name, so that the order of the columns does not change the model.
        for name in sorted(table.columns, key=plain_name):
            choice = sample.encoder(name, name in wanted)
            if sample is not whole and _needs_every_row(choice, sample.table[name]):
                choice = whole.encoder(name, name in wanted)
            if isinstance(choice, str):
                schema.left_out[name] = choice
            else:
                schema.encoders.append(choice)
        return schema

    def encode(self, table: Table) -> list[Matrix]:
        blocks = []
        for encoder in self.encoders:
            column = table.get(encoder.column)
            if column is None:
                raise InputError(
                    f"The model was trained with the column {encoder.column!r}, which is not in "
                    f"{table.file}. Add it (blank cells are fine), or pass the file that holds it."
                )
            if not (column.is_scalar or isinstance(encoder, encoders.Members | encoders.Vector)):
                raise InputError(
                    f"Column {column.name!r} of {column.file} must hold single values."
                )
            # Whether a column of numbers is readable, and in which style, is judged on all of it.
            pieces = [column] if isinstance(encoder, encoders.Number) else column.pieces()
            blocks.append(joined(map(encoder.encode, pieces), len(self.encoders)))
        return blocks

    def describe(self) -> dict[str, str]:
        used = {encoder.column: encoder.describe() for encoder in self.encoders}
        return used | {name: f"left out: {reason}" for name, reason in self.left_out.items()}

    def to_json(self) -> dict[str, Any]:
        fitted = [{"kind": encoder.kind, **asdict(encoder)} for encoder in self.encoders]
        return {"encoders": fitted, "left_out": self.left_out}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Schema":
        fitted = [from_record(ENCODERS, record) for record in saved["encoders"]]
        return cls(fitted, saved["left_out"])


@dataclass(frozen=True)
class _Evidence:
    """The rows that encoders are chosen and fitted on."""

    table: Table
    seen: Array
    targets: Sequence[Column]

    @cached_property
    def _target_codes(self) -> list[tuple[Column, Array]]:
        return [(target, _codes(target)) for target in self.targets if target.is_scalar]

    def sample(self) -> "_Evidence":
        """Rows from all over the table, and enough labelled ones to unmask a copy of a target."""
        rng, count = np.random.default_rng(0), self.table.length
        parts = [rng.integers(count, size=_MOST_FITTED_ROWS)]
        for target in self.targets:
            if target.is_scalar:
                parts.append(rng.permutation(np.flatnonzero(target.filled))[: 10 * _SAMPLE_ROWS])
        rows = np.unique(np.concatenate(parts))
        return _Evidence(
            self.table.take(rows), self.seen[rows], [t.take(rows) for t in self.targets]
        )

    def encoder(self, name: str, wanted: bool) -> Encoder | str:
        column = self.table.columns[name]
        choice = _choose(column, wanted)
        if not (isinstance(choice, str) or wanted):
            choice = _copy_of_target(column, self._target_codes) or choice
        return choice if isinstance(choice, str) else choice.fit(column, self.seen)


def _needs_every_row(choice: Encoder | str, sample: Column) -> bool:
    """A sample can miss rare values and telling dates, and cannot show that numbers count rows."""
    if isinstance(choice, str | encoders.Category | encoders.Date):
        return True
    rising = isinstance(choice, encoders.Number) and np.diff(cells.numbers(sample).values) > 0
    return bool(np.all(rising))


def from_record(kinds: dict[str, Any], record: dict[str, Any]) -> Any:
    return kinds[record["kind"]](**{key: value for key, value in record.items() if key != "kind"})


def side_by_side(blocks: list[Matrix], allow_sparse: bool = True) -> Matrix:
    """One float32 matrix, sparse if it is wide and mostly zero."""
    rows, width = blocks[0].shape[0], sum(block.shape[1] for block in blocks)
    stored, sparse = rows * width, False
    if allow_sparse and width >= _LEAST_SPARSE_WIDTH:
        stored = sum(b.nnz if sp.issparse(b) else np.count_nonzero(b) for b in blocks)
        sparse = stored <= _MOST_SPARSE_DENSITY * rows * width

    def pieces() -> Iterator[Matrix]:
        runs = scratch.pieces(rows, 64 * stored / max(rows, 1) if sparse else 32 * width)
        for run in runs:
            own = blocks if len(runs) == 1 else [block[run] for block in blocks]
            if sparse:
                yield sp.hstack([sp.csr_array(block) for block in own], "csr", np.float32)
            else:
                yield np.hstack(
                    [b.toarray() if sp.issparse(b) else b for b in own], dtype=np.float32
                )

    return joined(pieces())


def _choose(column: Column, wanted: bool) -> type[Encoder] | str:
    """The encoder for a column, or the reason why it is no feature."""
    if column.is_matrix:
        return encoders.Vector
    if not column.is_scalar:
        return _choose_for_lists(column.values)
    if column.kind == "category":
        return encoders.Category
    parsed = cells.numbers(column)
    known = parsed.values[np.isfinite(parsed.values)]
    numeric, whole = len(known) and parsed.unread.sum() <= len(known) / 9, (known % 1 == 0).all()
    if numeric and not whole and known.min() < known.max():
        return encoders.Number
    filled = int(column.filled.sum())
    distinct = pc.count_distinct(column.text).as_py() - (filled < len(column))
    if not filled:
        return "every cell is blank"
    if distinct == 1 and filled == len(column) > 1:
        return "every cell is the same"
    unique = not wanted and filled >= _EVIDENCE_ROWS and distinct > 0.95 * filled
    named_id = bool(ID_WORDS & set(name_words(column.name)))
    # Leading zeros mark codes, such as postcodes, whose size means nothing.
    padded = distinct > 2 and pc.any(pc.match_substring_regex(column.text, r"^0\d+$")).as_py()
    if numeric and not padded:
        if whole and unique and (named_id or (np.diff(known) == 1).all()):
            return "it looks like an id"
        return encoders.Category if whole and named_id else encoders.Number
    if cells.looks_like_dates(column):
        return encoders.Date
    phrases = pc.sum(pc.match_substring_regex(column.text, r"[\s|;,\p{Han}]")).as_py()
    if phrases >= filled / 4 and distinct > min(100, filled / 4):
        return encoders.Text
    return "it looks like an id" if unique else encoders.Category


def _choose_for_lists(lists: pa.Array) -> type[Encoder] | str:
    if not hasattr(lists.type, "value_type") or pa.types.is_nested(lists.type.value_type):
        return "its cells are nested"
    items = lists.flatten().drop_null()
    if not len(items):
        return "every cell is blank"
    if pa.types.is_floating(items.type) or pa.types.is_boolean(items.type):
        return encoders.Vector
    lengths = to_numpy(pc.list_value_length(lists).fill_null(0))
    if not pa.types.is_integer(items.type) or len(set(lengths[lengths > 0])) > 1:
        return encoders.Members
    # Equally long lists of whole numbers are counts if they repeat themselves, as indices do not.
    rows = np.sort(to_numpy(lists.flatten()).reshape(-1, lengths.max()), axis=1)
    repeats = (rows[:, 1:] == rows[:, :-1]).any(axis=1).mean()
    return encoders.Vector if repeats > 0.2 or rows.min() < 0 else encoders.Members


def _codes(column: Column) -> Array:
    """A number for each distinct value, and -1 for a blank."""
    return np.where(column.filled, to_numpy(column.text.dictionary_encode().indices), -1)


def copy_of_target(column: Column, targets: list[Column]) -> bool:
    return bool(_copy_of_target(column, [(own, _codes(own)) for own in targets if own.is_scalar]))


def _copy_of_target(column: Column, targets: list[tuple[Column, Array]]) -> str | None:
    """Name the target, if the column is that target, perhaps under other names."""
    for target, codes in targets if column.is_scalar else []:
        both = np.flatnonzero(column.filled & target.filled)
        # A few rows clear nearly every column, without the cost of comparing them all.
        samples = both[:_SAMPLE_ROWS], both
        if all(_in_step(column.take(rows), target.take(rows)) for rows in samples):
            return _disguise(target)
        if all(_pairs_off(column.take(rows), codes[rows]) for rows in samples):
            distinct = len(np.unique(codes[both]))
            # Any two columns of distinct values pair off, so only repeats or equality are evidence.
            equal = column.text.take(both).equals(target.text.take(both))
            if distinct > 1 and len(both) - (0 if equal else distinct) >= _EVIDENCE_ROWS:
                return _disguise(target)
    return None


def _disguise(target: Column) -> str:
    return f"it is the target {target.name!r} in disguise; --feature keeps it"


def _in_step(column: Column, target: Column) -> bool:
    """Whether two columns of many numbers rise and fall as one, as in other units or rounded."""
    if (y := cells.numbers(target)).unread.any() or (x := cells.numbers(column)).unread.any():
        return False
    least = max(_EVIDENCE_ROWS, len(np.unique(y.values)) / 2)
    if min(len(np.unique(own.values)) for own in (x, y)) < least:
        return False
    return any(
        (np.diff(own[np.lexsort([own, y.values])]) >= 0).all() for own in (x.values, -x.values)
    )


def _pairs_off(column: Column, codes: Array) -> bool:
    own = _codes(column).astype(np.int64)
    return len(np.unique(own << 32 | codes)) == len(np.unique(own)) == len(np.unique(codes))
