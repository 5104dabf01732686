"""Rows that people put in a table and that are not data. Each one left out is reported."""

import logging
import re

import numpy as np
import pyarrow.compute as pc

from vicinal.data import cells
from vicinal.data.table import Table, to_numpy

log = logging.getLogger(__name__)

_TOTAL = r"(?i)(grand )?(totals?|sum|summe|gesamt):?"
_MOST_FOOTNOTES, _TELLING_ROWS = 10, 200


def without_stray_rows(table: Table) -> Table:
    if table.has_header:
        table = _without_repeated_headers(_without_units(table))
    return _without_totals(_without_footnotes(table))


def _report(table: Table, row: int, what: str) -> None:
    log.warning(f"{table.file}, row {next(iter(table)).line(row)} holds {what}, so it is left out.")


def _without_units(table: Table) -> Table:
    """Below the header, a row that has words only above numbers or dates, and is otherwise blank."""
    if table.length < 3 or all(column.cell(0) for column in table):
        return table
    worded = False
    for column in table:
        top = column.head(_TELLING_ROWS)
        values, unread = cells.numbers(top.head(1))
        if np.isfinite(values[0]):
            return table
        if unread[0] or top.cell(0) == "-":
            below = top.part(slice(1, None))
            values, unread = cells.numbers(below)
            counted = np.isfinite(values).any() and not unread.any()
            if re.search(r"\d\d", top.cell(0)) or not (counted or cells.looks_like_dates(below)):
                return table
            worded = True
    if not worded:
        return table
    _report(table, 0, "units")
    return table.part(slice(1, None))


def _without_repeated_headers(table: Table) -> Table:
    """Files that were joined end to end keep their headers."""
    *rest, last = table
    if not rest:
        return table
    rows = pc.indices_nonzero(pc.starts_with(last.values, last.name)).to_numpy().astype(np.int64)
    for column in table if len(rows) else []:
        # A byte-order mark comes along with a header.
        text = pc.utf8_ltrim(column.take(rows).text, "\ufeff")
        written = "" if re.fullmatch(r"column_\d+", column.name) else column.name
        rows = rows[to_numpy(pc.equal(text, written))]
    if not len(rows):
        return table
    _report(table, rows[0], f"the header again ({len(rows):,} such rows)")
    return table.take(np.delete(np.arange(table.length), rows))


def _without_footnotes(table: Table) -> Table:
    """At the end and after an empty row, rows with nothing but a remark in their first cell."""
    first, *rest = table
    start = table.length
    for row in range(table.length - 1, max(table.length - 1 - _MOST_FOOTNOTES, 0), -1):
        remark = re.search(r":\s|^[#*(]\s*\w+\s|(\s\S+){3}", first.cell(row))
        if not (rest and remark) or any(column.cell(row) for column in rest):
            break
        if first.line(row) > first.line(row - 1) + 1 or first.cell(row).startswith("#"):
            start = row
    for row in range(start, table.length):
        _report(table, row, "a note")
    return table.part(slice(start)) if start < table.length else table


def _without_totals(table: Table) -> Table:
    """A last row that is called a total and holds the sum of a column."""
    last = table.length - 1
    if last < 2 or not any(re.fullmatch(_TOTAL, column.cell(last)) for column in table):
        return table
    for column in table:
        values = cells.numbers(column).values
        if values[last] and np.isclose(np.nansum(values[:last]), values[last], rtol=1e-3):
            log.warning(f"{column.where(last)} holds a total, so that row is left out.")
            return table.part(slice(last))
    return table
