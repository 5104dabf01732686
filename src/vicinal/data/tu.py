"""The TU format: a folder or zip archive of text files, one for each array."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from vicinal.data.edges import link
from vicinal.data.source import Source, numbered
from vicinal.data.table import Column, Table
from vicinal.errors import InputError
from vicinal.files import reading
from vicinal.graph import arrays
from vicinal.graph.arrays import Array

_MARK = "_graph_indicator.txt"


def _texts(path: Path) -> dict[str, bytes]:
    if path.is_dir():
        return {file.name: file.read_bytes() for file in path.glob("*.txt")}
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        return {Path(name).name: archive.read(name) for name in names if name.endswith(".txt")}


def holds_tu(path: Path) -> bool:
    return any(path.glob(f"*{_MARK}"))


def read(path: Path) -> Source:
    with reading(path, "a TU data set", zipfile.BadZipFile):
        texts = _texts(path)
    sets = [name.removesuffix(_MARK) for name in texts if name.endswith(_MARK)]
    if len(sets) != 1 or f"{sets[0]}_A.txt" not in texts:
        raise InputError(f"{path} must hold one NAME_A.txt and one NAME{_MARK}.")

    def load(part: str, dtype: type, rows: int | None = None) -> Array | None:
        name = f"{sets[0]}_{part}.txt"
        if name not in texts:
            return None
        if not texts[name].strip():
            return np.empty((0, 2), dtype)
        with reading(path / name, "comma-separated numbers"):
            values: Array = np.loadtxt(io.BytesIO(texts[name]), dtype, delimiter=",", ndmin=2)
        if rows is not None and len(values) != rows:
            raise InputError(f"{path / name} has {len(values):,} rows, but needs {rows:,}.")
        return values

    def table(owner: str, count: int) -> Table:
        columns = []
        labels, amounts = (
            load(f"{owner}_labels", int, count),
            load(f"{owner}_attributes", float, count),
        )
        stem, kind = ("", "classes") if owner == "graph" else (f"{owner}_", "category")
        columns += _columns(f"{stem}label", labels, kind)
        if owner == "graph":
            columns += _columns("attribute", amounts, "number")
        elif amounts is not None:
            columns.append(Column(f"{owner}_attributes", amounts, str(path)))
        return Table.of(str(path), count, columns)

    indicator, arcs = load("graph_indicator", int), load("A", int)
    assert indicator is not None and arcs is not None
    owner = indicator[:, 0] - 1
    if not len(owner) or owner[0] < 0 or (np.diff(owner) < 0).any() or owner[-1] >= 2 * len(owner):
        raise InputError(f"{path}: the graph indicator must count up from 1.")
    if arcs.shape[1] != 2 or (len(arcs) and not (arcs.min() >= 1 and arcs.max() <= len(owner))):
        raise InputError(
            f"{path}: each row of {sets[0]}_A.txt must be two nodes from 1 to {len(owner)}."
        )
    src, dst = arcs.T - 1
    if (crossing := owner[src] != owner[dst]).any():
        raise InputError(
            f"{path}: row {np.argmax(crossing) + 1} of {sets[0]}_A.txt joins two graphs."
        )
    offsets = arrays.pointers(np.bincount(owner))
    graph, rows = link(src, dst, len(owner), directed=False, offsets=offsets, with_rows=True)
    graphs = table("graph", graph.num_graphs)
    labels = [name for name in graphs.columns if name.startswith("label")]
    return Source(
        level="graph",
        graph=graph,
        nodes=table("node", len(owner)),
        edges=table("edge", len(arcs)).take(rows),
        graphs=graphs,
        keys=[numbered("graph", graph.num_graphs, first=1)],
        targets=labels or list(graphs.columns),
        opt_in=True,
    )


def _columns(name: str, values: Array | None, kind: str) -> list[Column]:
    if values is None:
        return []
    return [
        Column(name if values.shape[1] == 1 else f"{name}_{place}", pa.array(cells), kind=kind)
        for place, cells in enumerate(values.T, 1)
    ]
