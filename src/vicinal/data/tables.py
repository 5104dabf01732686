"""Open a table: delimited text, a workbook, Parquet, JSON, JSON Lines, or a data frame."""

import bz2
import gzip
import io
import json
import logging
import lzma
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicinal import scratch
from vicinal.data import delimited, workbooks
from vicinal.data.spooling import ColumnSpool
from vicinal.data.stray_rows import without_stray_rows
from vicinal.data.table import Column, Table, to_numpy
from vicinal.errors import InputError
from vicinal.files import reading
from vicinal.graph.arrays import Array

log = logging.getLogger(__name__)

TableLike = Any
"""A path, a pandas or Polars data frame, an Arrow table, or a dict of columns."""

JSON_KEY = "id"
_MOST_LINES_IN_CELL = 10_000
_PARQUET, _JSON = (".parquet", ".pq"), (".json", ".jsonl", ".ndjson")
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def suffix_of(path: Path) -> str:
    """The ending that names the format, under any ending that names a compression."""
    return (
        Path(path.stem).suffix.lower() if path.suffix.lower() in _OPENERS else path.suffix.lower()
    )


def open_file(path: Path, mode: str) -> Any:
    """Open a file in a binary mode, through the compression that its ending names."""
    return _OPENERS.get(path.suffix.lower(), open)(path, mode)


def read_bytes(path: Path) -> bytes:
    with reading(path, "a file", zlib.error, lzma.LZMAError):
        with open_file(path, "rb") as file:
            return file.read()


def _decoded(content: bytes) -> Any:
    from bs4 import UnicodeDammit

    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252"])


def read_text(path: Path) -> str:
    return _decoded(content).unicode_markup if (content := read_bytes(path)) else ""


def text_start(path: Path) -> str:
    """A file's first lines, for telling formats apart."""
    with reading(path, "a file", zlib.error, lzma.LZMAError), open_file(path, "rb") as file:
        start = file.read(1 << 14) + file.readline(1 << 14)
    # The padding completes a UTF-16 line end, of which a line of bytes has only half.
    return (_decoded(start + bytes(4 - len(start) % 4)).unicode_markup or "").rstrip("\0")


def filled_lines(text: str, comment: str) -> tuple[pa.Array, Array]:
    """The lines that are neither empty nor comments, without surrounding space, and their numbers."""
    lines = pc.split_pattern_regex(pa.array([text], pa.large_string()), r"\r\n?|\n").flatten()
    lines = pc.utf8_trim_whitespace(lines)
    used = to_numpy(pc.and_not(pc.not_equal(lines, ""), pc.starts_with(lines, comment)))
    return lines.filter(used), np.flatnonzero(used) + 1


def text_blocks(path: Path) -> Iterator[str]:
    """A file's text in blocks of whole lines, which keep a quoted cell together."""
    size = scratch.rows_at_once(16)
    packing = 10 if path.suffix.lower() in _OPENERS else 1
    if not path.is_file() or path.stat().st_size * packing <= size:
        yield read_text(path)
        return
    with reading(path, "text", zlib.error, lzma.LZMAError), open_file(path, "rb") as file:
        # Only bytes beyond ASCII say anything about the encoding.
        samples = iter(lambda: file.read(size) + file.readline(size), b"")
        sample = next((each for each in samples if not each.isascii()), b"")
        encoding = (
            _decoded(sample + bytes(-len(sample) % 4)).original_encoding if sample else "ascii"
        )
        file.seek(0)
        text = io.TextIOWrapper(file, encoding)
        while block := text.read(size) + text.readline():
            lines, quotes = [block.removeprefix("\ufeff")], block.count('"')
            while quotes % 2 and len(lines) < _MOST_LINES_IN_CELL and (line := text.readline()):
                lines.append(line)
                quotes += line.count('"')
            yield "".join(lines)


def is_text_table(path: Path) -> bool:
    """Whether no other format claims it."""
    others = *_PARQUET, *_JSON, ".npz", ".zip"
    return suffix_of(path) not in others and not workbooks.locate(path)


def read_table(source: TableLike, role: str, is_data: delimited.IsData | None = None) -> Table:
    """Read a table without its empty rows.

    Args:
        role: Names a data frame in messages, and picks a workbook's sheet.
        is_data: Shows that text or a sheet has no header, where its layout does not.
    """
    if isinstance(source, Table):
        return source
    if not is_path(source):
        return _from_frame(source, f"the {role} frame")
    path = Path(source).expanduser()
    suffix, file = suffix_of(path), str(path)
    if suffix in _PARQUET:
        with reading(path, "Parquet", pa.ArrowException):
            return _from_parquet(path)
    if suffix in _JSON:
        # Either ending is used for either form.
        text = read_text(path)
        several = re.match(r"\s*(//.*\s*)*\{.*\}\s*[\r\n]\s*\{", text)
        by_line = several or (suffix != ".json" and not re.match(r"\s*\[", text))
        return (_from_json_lines if by_line else _from_json)(text, path)
    if book := workbooks.locate(path):
        file, text = workbooks.sheet_text(*book, role)
        cells = delimited.parse(iter([text]), file, is_data, workbooks.SEPARATOR)
    else:
        cells = delimited.parse(text_blocks(path), file, is_data)
    template = Column("", None, file, cells.first_line, decimal_comma=cells.separator == ";")
    names = cells.names or [""] * len(cells.columns)
    table = _assemble(file, names, cells.columns, template)
    return without_stray_rows(replace(table, has_header=cells.names is not None))


def _from_parquet(path: Path) -> Table:
    """One file, or a folder of them."""
    import pyarrow.parquet as pq

    dataset = pq.ParquetDataset(path)
    schema, names = dataset.schema, dataset.schema.names
    if not all(part.physical_schema.equals(schema) for part in dataset.fragments):
        return _assemble(str(path), names, dataset.read().columns)
    spools = [ColumnSpool(len(names)) for _ in names]
    for spool, field in zip(spools, schema, strict=True):
        spool.add(pa.nulls(0, field.type))
    for name in dataset.files:
        with pq.ParquetFile(name, buffer_size=1 << 16, pre_buffer=False) as file:
            for batch in file.iter_batches(scratch.rows_at_once(1024 + 32 * len(names))):
                for spool, values in zip(spools, batch.columns, strict=True):
                    spool.add(values)
    return _assemble(str(path), names, [spool.finish() for spool in spools])


def _assemble(
    file: str, names: Sequence[object], arrays: Sequence[Any], template: Column | None = None
) -> Table:
    columns: dict[str, Column] = {}
    for place, (written, values) in enumerate(zip(names, arrays, strict=True), 1):
        if isinstance(values, pa.ChunkedArray):
            values = values.combine_chunks()
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        base = " ".join(str(written).split())
        name, repeat = base or f"column_{place}", 0
        while name in columns:
            repeat += 1
            name = f"{base}.{repeat}"
        if repeat:
            log.warning(f"{file} has two columns named {base!r}; the later one is called {name!r}.")
        column = replace(template or Column("", None, file), name=name, values=values)
        # Spreadsheets save the empty columns around a table too.
        if base or column.filled.any():
            columns[name] = column
    if not columns:
        raise InputError(f"{file} has no columns.")
    table = Table(file, len(arrays[0]), columns)
    used = np.zeros(table.length, bool)
    for column in table:
        used |= column.filled if column.is_scalar else True
        if used.all():
            return table
    if len(columns) == 1:
        # In a table of one column, an empty row above the last is a blank cell.
        used = np.logical_or.accumulate(used[::-1])[::-1] | (template is None)
    if used[: (count := int(used.sum()))].all():
        return table.part(slice(count))
    runs = scratch.pieces(table.length, 16)
    return table.take(scratch.joined(np.flatnonzero(used[run]) + run.start for run in runs))


def as_arrow(values: Any) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        # Cells of mixed types, or whole numbers past 64 bits, are read as they print.
        import pandas as pd

        return pa.array([None if pd.isna(cell) is True else str(cell) for cell in values])


def _from_frame(frame: Any, file: str) -> Table:
    import pandas as pd

    if isinstance(frame, dict | list | np.ndarray):
        with reading(file, "a table"):
            frame = pd.DataFrame(frame)
    if isinstance(frame, pd.DataFrame):
        index = frame.index
        meaningful = index.name is not None or not pd.api.types.is_integer_dtype(index)
        if meaningful and len(frame) and index.name not in frame.columns:
            frame = frame.reset_index()
        return _assemble(file, list(frame.columns), [as_arrow(c) for _, c in frame.items()])
    if hasattr(frame, "__arrow_c_stream__"):
        table = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
        return _assemble(file, table.column_names, table.columns)
    raise InputError(f"Expected a path or a data frame for {file}, not {type(frame).__name__}.")


def _from_json(text: str, path: Path) -> Table:
    """A list of records, or a map from each id to a record, a list or a value."""

    def no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in pairs:
            if mapping.setdefault(key, value) != value:
                raise InputError(f"{path} gives the key {key!r} twice, with different values.")
        return mapping

    with reading(path, "JSON", RecursionError):
        content = json.loads(text, object_pairs_hook=no_repeats)
    if isinstance(content, dict):
        content = [
            {JSON_KEY: key, **(value if isinstance(value, dict) else {"features": value})}
            for key, value in content.items()
        ]
    if not (isinstance(content, list) and all(isinstance(row, dict) for row in content)):
        raise InputError(f"{path} must hold a map from ids to values, or a list of records.")
    return _assemble(str(path), *_record_columns(content))


def _record_columns(records: list[dict[str, Any]]) -> tuple[list[str], list[pa.Array]]:
    names = list(dict.fromkeys(name for row in records for name in row)) or [JSON_KEY]
    return names, [as_arrow([row.get(name) for row in records]) for name in names]


def _from_json_lines(text: str, path: Path) -> Table:
    """A record on each line."""
    lines, numbers = filled_lines(text, comment="//")
    template = Column("", None, str(path), numbers)
    table = _uniform_records(text.encode())
    if table is not None and table.num_columns and len(table) == len(lines):
        return _assemble(str(path), table.column_names, table.columns, template)
    records = []
    for number, line in zip(numbers, lines.to_pylist(), strict=True):
        try:
            records.append(record := json.loads(line))
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(
                f'{path}, row {number} is not a JSON record. Write one on each line, as in {{"id": 1}}.'
            )
    return _assemble(str(path), *_record_columns(records), template)


def _uniform_records(content: bytes) -> pa.Table | None:
    """Arrow is many times faster, but refuses mixed types and rounds whole numbers past 64 bits."""
    import pyarrow.json

    try:
        table = pyarrow.json.read_json(pa.BufferReader(content))
        # Text that looks like a time may be an id, so it stays as it was written.
        if any(pa.types.is_timestamp(kind) for kind in table.schema.types):
            fields = [
                f.with_type(pa.string()) if pa.types.is_timestamp(f.type) else f
                for f in table.schema
            ]
            options = pyarrow.json.ParseOptions(explicit_schema=pa.schema(fields))
            table = pyarrow.json.read_json(pa.BufferReader(content), parse_options=options)
    except pa.ArrowException:
        return None
    floats = (column for column in table.columns if pa.types.is_floating(column.type))
    return None if any((pc.max(pc.abs(c)).as_py() or 0) >= 2**53 for c in floats) else table
