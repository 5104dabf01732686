"""Result tables, and the files that they are written to."""

import itertools
import json
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from torch import Tensor

from vicinal import scratch
from vicinal.data.read import files_of
from vicinal.data.source import Source
from vicinal.data.spooling import text_bytes
from vicinal.data.table import Column
from vicinal.data.tables import is_path, open_file, suffix_of
from vicinal.errors import InputError
from vicinal.files import PathLike, replacing
from vicinal.graph.arrays import Array
from vicinal.graph.inputs import take

if TYPE_CHECKING:
    from pandas import DataFrame

_FORMULA = r"(?s)^\s*(=|[-+@].*[(|!])"
_CELLS_AT_ONCE = 2_000_000


class Rows(NamedTuple):
    """A network's row for each item, and what ties the items to the input rows."""

    values: Tensor
    keys: list[Column]
    item_of_row: Array
    problems: dict[int, str]

    @classmethod
    def of(cls, source: Source, values: Tensor) -> "Rows":
        items = np.arange(len(values)) if source.item_of_row is None else source.item_of_row
        return cls(values, source.keys, items, source.problems)

    def tables(self, columns_of: Callable[[Tensor], dict[str, Any]]) -> Iterator["DataFrame"]:
        """A row for each input row, in pieces."""
        import pandas as pd

        noted = np.sort(np.fromiter(self.problems, int))
        for run in scratch.pieces(len(self.item_of_row), 256 + 64 * self.values.shape[1]):
            items = self.item_of_row[run]
            values, shown = take(self.values, items[items >= 0]), items >= 0
            places, notes = shown.cumsum() - 1, np.full(len(items), "", object)
            shown[items >= 0] = values.isfinite().all(dim=1).numpy()
            notes[~shown] = "the network's output is not finite"
            for row in noted[slice(*np.searchsorted(noted, [run.start, run.stop]))]:
                notes[row - run.start] = self.problems[row]
            table = pd.DataFrame(columns_of(values)).reindex(np.where(shown, places, -1))
            keys = pd.DataFrame({key.name: key.values[run].to_pandas() for key in self.keys})
            note = pd.DataFrame({"note": notes}, dtype=str)
            yield pd.concat([keys, table.reset_index(drop=True), note], axis=1)


def one_table(tables: Iterable["DataFrame"]) -> "DataFrame":
    import pandas as pd

    return pd.concat(tables, ignore_index=True)


def write_csv(tables: Iterable["DataFrame"], file: BinaryIO, separator: str = ",") -> int:
    """Cells are formatted by Arrow, many times faster than by pandas, and quoted only if needed."""
    count = 0
    for number, table in enumerate(tables):
        if not number:
            file.write(_lines([pa.array([str(name)]) for name in table.columns], separator))
        rows = max(1, _CELLS_AT_ONCE // table.shape[1])
        for start in range(0, len(table), rows):
            part = table[start : start + rows]
            file.write(_lines([pa.array(cells) for _, cells in part.items()], separator))
        count += len(table)
    return count


def _lines(columns: list[pa.Array], separator: str) -> memoryview:
    cells = [_cells(column, separator) for column in columns]
    cells[-1] = pc.binary_join_element_wise(cells[-1], "", "\n")
    lines = pc.binary_join_element_wise(*cells, separator).cast(pa.large_string())
    return text_bytes(lines.combine_chunks() if isinstance(lines, pa.ChunkedArray) else lines).data


def _cells(values: pa.Array, separator: str) -> pa.Array:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if pa.types.is_boolean(values.type):
        values = pc.if_else(values, "True", "False")
    text = values.cast(pa.string()).fill_null("")
    if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
        return text
    text = pc.replace_substring_regex(text, _FORMULA, r"'\0", max_replacements=1)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, f'["\r\n{separator}]'), quoted, text)


def write_tables(tables: Iterable["DataFrame"], path: PathLike) -> int:
    """One CSV file or, by its ending, a TSV, Parquet or compressed one. Gives its number of rows."""
    path = Path(path)
    with replacing(path) as draft:
        if suffix_of(path) == ".parquet":
            return _write_parquet(iter(tables), draft)
        with open_file(draft, "wb") as file:
            return write_csv(tables, file, "\t" if suffix_of(path) == ".tsv" else ",")


def write(out: Any, tables: Iterable["DataFrame"]) -> int:
    """To a path, or as CSV to an open file."""
    return write_tables(tables, out) if is_path(out) else write_csv(tables, out)


def _write_parquet(tables: Iterator["DataFrame"], path: Path) -> int:
    import pyarrow.parquet as pq

    first, count = next(tables), 0
    found = pa.Schema.from_pandas(first, preserve_index=False)
    # A column of class names has no type while every row so far is blank.
    fields = [f.with_type(pa.large_string()) if pa.types.is_null(f.type) else f for f in found]
    with pq.ParquetWriter(path, schema := pa.schema(fields, found.metadata)) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(pa.Table.from_pandas(table, schema, preserve_index=False))
            count += len(table)
    return count


def write_json(content: Any, path: PathLike) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")


def require_not_an_input(path: PathLike, inputs: list[Any]) -> None:
    files = (file for source in inputs if is_path(source) for file in files_of(Path(source)))
    if os.path.exists(path) and any(file.exists() and file.samefile(path) for file in files):
        raise InputError(f"{path} is one of the inputs. Choose another name for --out.")


def check_folder(folder: Path, names: tuple[str, ...], overwrite: bool, inputs: list[Any]) -> None:
    """Refuse before any work is done if these files could not, or must not, be written."""
    for name in names:
        require_not_an_input(folder / name, inputs)
        if (folder / name).exists() and not overwrite:
            raise InputError(
                f"{folder} already holds a run ({name}). Choose another --out, or pass --overwrite."
            )
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise InputError(
            f"Cannot write to {folder}: {nearest} is not a folder that can be written."
        )
