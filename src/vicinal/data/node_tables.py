"""Join node tables on their ids."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicinal import scratch
from vicinal.data.names import JOINT
from vicinal.data.table import Column, Table, positions, to_numpy
from vicinal.errors import InputError
from vicinal.graph.arrays import Array

log = logging.getLogger(__name__)


class Keyed(NamedTuple):
    """A table without its id column, that column, and each row's id as it is compared."""

    table: Table
    id: Column
    keys: pa.Array


class Joined(NamedTuple):
    """One row for each id, and for the predictions the input rows' ids as written."""

    table: Table
    keys: pa.Array
    written: Column
    item_of_row: Array

    def sorted_by(self, keys: Array) -> "Joined":
        order = np.argsort(keys, stable=True)
        moved = np.argsort(order)[self.item_of_row]
        return Joined(self.table.take(order), self.keys.take(order), self.written, moved)


class Resolved(NamedTuple):
    """Tables whose edges have found their nodes.

    Attributes:
        node_keys, edge_keys: The columns that identify an input row.
        names: Each node's type or graph, if it has one, and its id.
        attributes: The edge rows' other columns.
        sides: The ends and weights of edges among users and among items.
        problems: Why some of the nodes' rows get no prediction.
    """

    nodes: Joined
    node_keys: list[Column]
    names: list[Column]
    ends: tuple[Array, Array]
    end_columns: tuple[Column, Column]
    edge_keys: list[Column]
    attributes: Table
    roles: dict[str, Any]
    graphs: Joined | None = None
    offsets: Array | None = None
    sides: tuple[Array, Array, Array] | None = None
    problems: dict[int, str] | None = None


def resolve(column: Column, keys: pa.Array, among: Joined, file: str = "") -> Array:
    found = positions(keys, among.keys)
    if found.min(initial=0) < 0:
        row = int(np.argmin(found))
        where = file or f"column {among.written.name!r} of {among.table.file}"
        raise InputError(
            f"{column.where(row)}: the id {column.cell(row)!r} is not in {where} "
            f"({(found < 0).sum():,} such rows). Add a row for it, remove this one, or name the "
            "right id column with --id."
        )
    return found


def require_filled(column: Column, what: str) -> None:
    if not column.is_scalar:
        raise InputError(f"Column {column.name!r} of {column.file} cannot hold {what}s.")
    if not column.filled.all():
        raise InputError(f"{column.where(int(np.argmin(column.filled)))}: the {what} is blank.")


def join(parts: list[Keyed], ignore: Sequence[str] = (), typed: bool = False) -> Joined:
    """Rows follow the first table, then ids that only later tables have."""
    for part in parts:
        _check_repeats(part._replace(table=part.table.without(*map(part.table.get, ignore))))
    keys = pa.concat_arrays([part.keys for part in parts]).unique()
    columns: dict[str, Column] = {}
    for part in parts:
        rows = positions(keys, part.keys)
        if (rows < 0).any() and len(parts) > 1 and not typed:
            log.info(f"{(rows < 0).sum():,} of {len(keys):,} ids have no row in {part.table.file}.")
        in_order = len(rows) == part.table.length and (rows == np.arange(len(rows))).all()
        for column in part.table if in_order else part.table.take(rows):
            _add(columns, column)
    first = parts[0]
    later = keys[len(first.keys.unique()) :]
    written = first.id
    if len(later):
        extra = pa.concat_arrays([part.id.text for part in parts]).take(
            positions(later, pa.concat_arrays([part.keys for part in parts]))
        )
        written = replace(written, values=pa.concat_arrays([written.text, extra]), lines=1)
    item_of_row = positions(pa.concat_arrays([first.keys, later]), keys)
    file = " and ".join(dict.fromkeys(part.table.file for part in parts))
    return Joined(Table(file, len(keys), columns), keys, written, item_of_row)


def _check_repeats(part: Keyed) -> None:
    """A repeated id is an error, unless the whole row is repeated."""
    require_filled(part.id, "id")
    first = positions(part.keys, part.keys)
    repeats = np.flatnonzero(first != np.arange(len(first)))
    if not len(repeats):
        return

    def repeated(row: Any) -> str:
        where, earlier = part.id.where(row), part.id.line(first[row])
        return f"{where}: the id {part.id.cell(row)!r} is already on row {earlier}"

    for column in part.table:
        values = column.text if column.is_scalar else column.values
        again, before = values.take(repeats).to_pylist(), values.take(first[repeats]).to_pylist()
        for row, new, old in zip(repeats, again, before, strict=True):
            if new != old:
                raise InputError(
                    f"{repeated(row)}, with another {column.name!r}. Keep one row for each id, "
                    "--ignore that column, or name the right id column with --id."
                )
    log.warning(f"{repeated(repeats[0])}. Identical rows ({len(repeats):,} in all) count once.")


def _add(columns: dict[str, Column], column: Column) -> None:
    """Add a column. Two tables that share one fill each other's blanks, and must not disagree."""
    other = columns.get(column.name)
    if other is None:
        columns[column.name] = column
    elif other.is_scalar and column.is_scalar:
        clash = other.filled & column.filled & to_numpy(pc.not_equal(other.text, column.text))
        if clash.any():
            row = int(np.argmax(clash))
            raise InputError(
                f"{other.where(row)} says {other.cell(row)!r}, but {column.where(row)} says "
                f"{column.cell(row)!r} for the same id. Rename one column, or make them agree."
            )
        values = pc.if_else(other.filled, other.text, column.text)
        columns[column.name] = replace(other, values=values)
    elif other.values.type == column.values.type and _never_differ(other.values, column.values):
        columns[column.name] = replace(other, values=pc.coalesce(other.values, column.values))
    else:
        _add(columns, replace(column, name=f"{column.name}.1"))


def _never_differ(left: pa.Array, right: pa.Array) -> bool:
    both = pc.and_(left.is_valid(), right.is_valid())
    return bool(left.filter(both).equals(right.filter(both)))


def implied_nodes(src: Column, dst: Column, name: str = "id", graph: Column | None = None) -> Table:
    """The nodes of the edge table, in order of first mention."""
    names = [name, *([graph.name] if graph else [])]
    found = [src.text[:0]] * len(names)
    start = 0
    while start < len(src):
        # Each round hashes the nodes found so far again, so it takes at least as many rows.
        run = slice(start, start := start + max(scratch.rows_at_once(128), len(found[0])))
        count = len(src.text[run])
        rows = np.arange(2 * count)
        new = [pa.concat_arrays([src.text[run], dst.text[run]]).take(rows // 2 + rows % 2 * count)]
        new += [graph.text[run].take(rows // 2)] if graph else []
        found = [pa.concat_arrays(pair) for pair in zip(found, new, strict=True)]
        if graph:
            keys = pc.binary_join_element_wise(*found, JOINT)
            found = [values.take(positions(keys.unique(), keys)) for values in found]
        else:
            found = [found[0].unique()]
    columns = [Column(own, values, src.file) for own, values in zip(names, found, strict=True)]
    return Table.of(src.file, len(found[0]), columns)
