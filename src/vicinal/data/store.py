"""The store: data that has been read once, in files that are mapped rather than loaded.

A store is valid exactly when it has its `store.json`, which is written last and in one step. That
file names the folder of arrays that it describes, so an old store stays whole until a new one is.
"""

import json
import os
import re
import secrets
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from vicinal import __version__
from vicinal.data import cells
from vicinal.data.source import Request, Source
from vicinal.data.spooling import joined
from vicinal.data.table import Column, Table, plain_name
from vicinal.errors import InputError
from vicinal.files import reading, replacing, writing
from vicinal.graph import Graph
from vicinal.graph.arrays import Array

FORMAT = 1
MANIFEST = "store.json"
_ARRAYS = re.compile(r"arrays-[0-9a-f]{8}")
_GRAPH = "indptr", "indices", "weight", "order", "offsets"
_PER_ITEM = "item_of_row", "positions", "groups", "parts"
_TABLES = "nodes", "edges", "graphs"
_AS_THEY_ARE = "level", "targets", "opt_in", "roles", "dropped"


def _array_folders(folder: Path) -> list[Path]:
    return [each for each in folder.glob("arrays-*") if _ARRAYS.fullmatch(each.name)]


def holds_store(path: Path) -> bool:
    """Whether a folder holds a store, finished or not."""
    return path.is_dir() and ((path / MANIFEST).exists() or bool(_array_folders(path)))


def write(source: Source, folder: Path, split: str) -> None:
    arrays = folder / f"arrays-{secrets.token_hex(4)}"
    with writing(folder):
        # What an interrupted attempt left may be filling the disk.
        if not (folder / MANIFEST).exists():
            for stale in _array_folders(folder):
                shutil.rmtree(stale)
        arrays.mkdir(parents=True)
        try:
            manifest = _Writer(arrays).source(source) | {"split": split}
            with replacing(folder / MANIFEST) as draft:
                draft.write_text(json.dumps(manifest, indent=1), "utf-8")
        except BaseException:
            shutil.rmtree(arrays, ignore_errors=True)
            raise
        for stale in set(_array_folders(folder)) - {arrays}:
            shutil.rmtree(stale)


class _Writer:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sizes: dict[str, int] = {}
        self.names: dict[int, tuple[str, Any]] = {}

    def file(self, name: str, values: Any) -> str | None:
        """A NumPy or Arrow array goes into a file of its own, once."""
        if values is None:
            return None
        if id(values) in self.names:
            return self.names[id(values)][0]
        name += ".npy" if isinstance(values, np.ndarray) else ".arrow"
        with (self.folder / name).open("wb") as file:
            if isinstance(values, np.ndarray):
                np.save(file, values, allow_pickle=False)
                self.names[id(values)] = name, values
            else:
                batch = pa.record_batch({"values": values})
                with pa.ipc.new_file(file, batch.schema, options=_LARGE) as writer:
                    writer.write_batch(batch)
            file.flush()
            os.fsync(file.fileno())
            self.sizes[name] = file.tell()
        return name

    def column(self, name: str, column: Column) -> dict[str, Any]:
        values, lines = column.values, column.lines
        saved = {key: getattr(column, key) for key in ("name", "file", "decimal_comma", "kind")}
        saved["lines"] = lines if isinstance(lines, int) else self.file(f"{name}-lines", lines)
        if not sp.issparse(values):
            return saved | {"values": self.file(name, values)}
        parts = [
            self.file(f"{name}-{p}", getattr(values, p)) for p in ("data", "indices", "indptr")
        ]
        return saved | {"values": {"parts": parts, "shape": values.shape}}

    def table(self, name: str, table: Table) -> dict[str, Any]:
        columns = [self.column(f"{name}-{i}", _parsed(column)) for i, column in enumerate(table)]
        return {"file": table.file, "length": table.length, "columns": columns}

    def source(self, source: Source) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "written_by": __version__,
            **{name: getattr(source, name) for name in _AS_THEY_ARE},
            "graph": {name: self.file(name, getattr(source.graph, name)) for name in _GRAPH},
            **{name: self.file(name, getattr(source, name)) for name in _PER_ITEM},
            **{name: self.table(name, getattr(source, name)) for name in _TABLES},
            "keys": [self.column(f"ids-{i}", key) for i, key in enumerate(source.keys)],
            "names": [self.column(f"names-{i}", name) for i, name in enumerate(source.names)],
            "ends": [self.file(f"ends-{i}", end) for i, end in enumerate(source.ends or [])],
            "problems": source.problems,
            "folder": self.folder.name,
            "sizes": self.sizes,
        }


_LARGE = pa.ipc.IpcWriteOptions(allow_64bit=True)


def _parsed(column: Column) -> Column:
    """Text that is surely measurements, as numbers. Anything whose spelling may matter stays text."""
    if column.is_matrix or column.values.type != pa.large_string() or column.decimal_comma:
        return column
    with suppress(pa.ArrowInvalid):
        head = column.head(10_000)
        if pc.count_distinct(head.text).as_py() > 500 and (cells.plain_numbers(head) % 1 > 0).any():
            pieces = (pa.array(cells.plain_numbers(piece)) for piece in column.pieces())
            return replace(column, values=joined(pieces, 4))
    return column


def read(folder: Path, request: Request) -> Source:
    if not (folder / MANIFEST).exists():
        raise InputError(
            f"{folder} is a store that was never finished. Run `vicinal prepare` again."
        )
    form = "a Vicinal store (it is damaged; run `vicinal prepare` again)"
    with reading(folder, form, KeyError, TypeError, IndexError, pa.ArrowException):
        saved = json.loads((folder / MANIFEST).read_text("utf-8"))
        if saved["format"] > FORMAT:
            raise InputError(
                f"{folder} was written by a newer version of Vicinal, in store format "
                f"{saved['format']}; this one reads up to {FORMAT}. Upgrade Vicinal."
            )
        _require_same_reading(folder, saved, request)
        try:
            return _Reader(folder, saved).source()
        except (InputError, FileNotFoundError) as error:
            raise ValueError(str(error).rstrip(".")) from None


def _require_same_reading(folder: Path, saved: dict[str, Any], request: Request) -> None:
    """What shapes the graph was settled by `prepare`."""
    roles = saved["roles"]
    names: tuple[str, ...] = (
        "id",
        "src",
        "dst",
        "weight",
        "smiles",
        "graph_column",
        "directed",
        "hydrogens",
    )
    names += "node_type", "edge_type", "time", "bipartite"
    wanted = {name: value for name in names if (value := getattr(request, name))}
    # A model's own column names may differ, but it needs a graph of the kind that it learned on.
    for name in ("directed", "weight", "hydrogens"):
        if name in request.learned and bool(request.learned[name]) != bool(roles.get(name)):
            wanted[name] = request.learned[name]
    if any(plain_name(name) == plain_name(roles.get("weight") or "?") for name in request.ignore):
        wanted["weight"] = None
    if request.split == "scaffold":
        wanted["split"], roles = request.split, roles | {"split": saved["split"]}
    for name, value in wanted.items():
        if plain_name(str(value or "")) != plain_name(str(roles.get(name) or "")):
            raise InputError(
                f"{folder} was prepared with {name} {roles.get(name) or 'off'}, but this needs "
                f"{value or 'off'}. Run `vicinal prepare` again, with --{name.replace('_', '-')} "
                "as it should be."
            )


class _Reader:
    def __init__(self, folder: Path, saved: dict[str, Any]) -> None:
        self.folder, self.saved = folder / saved["folder"], saved
        self.files = {name: self._open(name, size) for name, size in saved["sizes"].items()}

    def _open(self, name: str, size: int) -> Any:
        path = self.folder / name
        if not (_ARRAYS.fullmatch(self.saved["folder"]) and path.name == name):
            raise ValueError(f"{name} lies outside it")
        if path.stat().st_size != size:
            raise ValueError(f"{name} has {path.stat().st_size:,} bytes, not {size:,}")
        if path.suffix == ".npy":
            return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
        with pa.memory_map(str(path)) as file:
            values = pa.ipc.open_file(file).get_batch(0).column(0)
        values.validate(full=True)
        return values

    def array(self, name: str | None) -> Any:
        return None if name is None else self.files[name]

    def column(self, saved: dict[str, Any]) -> Column:
        lines, values = saved["lines"], saved["values"]
        if isinstance(values, dict):
            values = sp.csr_array(tuple(map(self.array, values["parts"])), tuple(values["shape"]))
            values.check_format()
        else:
            values = self.array(values)
        lines = lines if isinstance(lines, int) else self.array(lines)
        return Column(
            saved["name"], values, saved["file"], lines, saved["decimal_comma"], saved["kind"]
        )

    def table(self, saved: dict[str, Any]) -> Table:
        table = Table.of(saved["file"], saved["length"], map(self.column, saved["columns"]))
        if any(len(column) != table.length for column in table):
            raise ValueError("its columns differ in length")
        return table

    def source(self) -> Source:
        saved = self.saved
        graph: dict[str, Array] = {name: self.array(saved["graph"][name]) for name in _GRAPH}
        fields = {name: saved[name] for name in _AS_THEY_ARE}
        fields |= {name: self.array(saved[name]) for name in _PER_ITEM}
        fields |= {name: self.table(saved[name]) for name in _TABLES}
        return Source(
            graph=Graph(num_src=saved["nodes"]["length"], **graph),  # type: ignore[arg-type]
            keys=list(map(self.column, saved["keys"])),
            names=list(map(self.column, saved.get("names", []))),
            ends=tuple(map(self.array, saved["ends"])) or None,
            problems={int(row): why for row, why in saved["problems"].items()},
            **fields,
        )
