"""The cells of a region that a model reads, and the ordinary values that stand in for them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicinal.api.explaining.regions import Region
from vicinal.api.explaining.subjects import holds_molecules
from vicinal.data import cells
from vicinal.data.encoders import Encoder, Number
from vicinal.data.encoding import Encoding, filled_rows
from vicinal.data.table import Column, Table, to_numpy
from vicinal.graph.arrays import Array

TABLES = "nodes", "edges", "graphs"
STAND_INS = 64
_LONGEST_CELL = 40


class Cells(NamedTuple):
    """Cells of one column that are taken away together. `rows` marks them among a region's."""

    table: str
    column: str
    rows: Array
    detail: str


class Columns(NamedTuple):
    """A region's tables, and the cells to try. Columns with such cells end in `STAND_INS` more."""

    tables: dict[str, Table]
    groups: list[Cells]

    @classmethod
    def of(cls, region: Region, encodings: list[Encoding]) -> "Columns":
        source, found = region.source, cls({}, [])
        owner = np.searchsorted(source.graph.offsets, region.nodes[:1], "right") - 1
        node_type = source.roles.get("node_type")
        for name, rows in zip(TABLES, (region.nodes, region.rows, owner), strict=True):
            whole: Table = getattr(source, name)
            table = found.tables[name] = whole.take(rows)
            if not len(rows) or (holds_molecules(source) and name != "graphs"):
                continue
            encoders = {
                own.name: encoder
                for encoding in encodings
                for encoder in getattr(encoding, name).encoders
                if (own := whole.get(encoder.column)) and own.name != node_type
            }
            for column, encoder in encoders.items():
                # A column of one type of node is blank for the others, and must stay so.
                usable = filled_rows(whole[column]) if node_type else np.ones(whole.length, bool)
                if usable[rows].any():
                    found.groups.extend(_groups(region, name, table[column], usable[rows]))
                    table.columns[column] = _with_stand_ins(whole[column], rows, usable, encoder)
        return found


def _with_stand_ins(whole: Column, rows: Array, usable: Array, encoder: Encoder) -> Column:
    """A number has a typical value. Other cells come from all over the data.

    A blank would not do: a model that never saw one may answer anything.
    """
    if isinstance(encoder, Number) and encoder.kind == "number":
        values = cells.numbers(whole).values
        typical = encoder.median if encoder.spread else encoder.centre
        # A column of flags, or of mostly zeros, is not centred.
        if not (encoder.spread or encoder.centre) and np.isfinite(values).any():
            typical = float(np.nanmean(values))
        values = np.append(values[rows], np.full(STAND_INS, typical))
        return Column(whole.name, pa.array(values, from_pandas=True), whole.file)
    others = np.flatnonzero(usable)
    if whole.is_scalar:
        # Even steps through sorted cells give each category its share.
        others = others[to_numpy(pc.sort_indices(whole.text.take(others)))]
    steps = (np.arange(STAND_INS) + 0.5) * len(others) / STAND_INS
    return whole.take(np.append(rows, others[steps.astype(int)]))


def _groups(region: Region, table: str, column: Column, rest: Array) -> Iterator[Cells]:
    """The subject's own cells are told apart from the rest of those that are usable."""
    level, count = region.source.level, len(column)
    own: dict[str, int] = {}
    if table == f"{level}s" or table == "graphs":
        own = {"own" if table == f"{level}s" else "the graph's": region.place * (table != "graphs")}
    elif level == "edge":
        first, second = region.ends[region.of_rows][region.place]
        own = {"first node's": first} | ({"second node's": second} if second != first else {})
    for whose, row in own.items():
        if rest[row]:
            value = f": {_brief(column.cell(row))}" if column.is_scalar else ""
            yield Cells(table, column.name, np.arange(count) == row, whose + value)
        rest[row] = False
    if rest.any():
        others = "neighbours'" if table == "nodes" else "nearby edges'"
        yield Cells(table, column.name, rest, f"all {table}'" if level == "graph" else others)


def _brief(cell: str) -> str:
    return f"{cell[: _LONGEST_CELL - 1]}…" if len(cell) > _LONGEST_CELL else cell or "(blank)"
