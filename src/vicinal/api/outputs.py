"""Result tables, and the files and run folders that they are written to."""

import itertools
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from torch import Tensor

from vicinal.data.source import Source
from vicinal.data.tables import is_path, open_file, suffix_of
from vicinal.errors import InputError
from vicinal.files import PathLike, replacing

if TYPE_CHECKING:
    from pandas import DataFrame

RUN_FILES = "model.vicinal", "predictions.csv", "embeddings.csv", "metrics.json"
_FORMULA = r"(?s)^\s*(=|[-+@].*[(|!])"
_CELLS_AT_ONCE = 2_000_000


def frame(source: Source, columns: dict[str, Any], rows: Tensor) -> "DataFrame":
    """Lay out columns that have a cell for each item with a row for each input row."""
    import pandas as pd

    items = np.arange(len(rows)) if source.item_of_row is None else source.item_of_row
    notes = np.full(len(items), "", object)
    overflowed = np.append(~rows.isfinite().all(dim=1).numpy(), False)[items]
    notes[overflowed] = "the network's output is not finite"
    notes[list(source.problems)] = list(source.problems.values())
    table = pd.DataFrame(columns).reindex(np.where(overflowed, -1, items)).reset_index(drop=True)
    keys = pd.DataFrame({key.name: key.values.to_pandas() for key in source.keys})
    return pd.concat([keys, table, pd.DataFrame({"note": notes}, dtype=str)], axis=1)


def write_csv(table: "DataFrame", file: BinaryIO, separator: str = ",") -> None:
    """Cells are formatted by Arrow, many times faster than by pandas, and quoted only if needed."""
    file.write(_lines([pa.array([str(name)]) for name in table.columns], separator))
    rows = max(1, _CELLS_AT_ONCE // table.shape[1])
    for start in range(0, len(table), rows):
        part = table[start : start + rows]
        file.write(_lines([pa.array(cells) for _, cells in part.items()], separator))


def _lines(columns: list[pa.Array], separator: str) -> bytes:
    joined = pc.binary_join_element_wise(*(_cells(c, separator) for c in columns), separator)
    return "".join(f"{line}\n" for line in joined.to_pylist()).encode()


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


def write_table(table: "DataFrame", path: PathLike) -> None:
    """CSV or, by the file's ending, TSV, Parquet or a compressed one."""
    path = Path(path)
    with replacing(path) as draft:
        if suffix_of(path) == ".parquet":
            table.to_parquet(draft, index=False)
        else:
            with open_file(draft, "wb") as file:
                write_csv(table, file, "\t" if suffix_of(path) == ".tsv" else ",")


def write_json(content: Any, path: PathLike) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")


def require_not_an_input(path: PathLike, inputs: list[Any]) -> None:
    for source in inputs:
        if is_path(source) and os.path.exists(source):
            if os.path.exists(path) and os.path.samefile(path, source):
                raise InputError(f"{path} is one of the inputs. Choose another name for --out.")


def unused_folder(stem: str) -> Path:
    names = (stem if number == 1 else f"{stem}-{number}" for number in itertools.count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))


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
