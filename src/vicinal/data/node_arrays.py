"""The array layouts that node classification sets are published in: Planetoid and npz."""

import collections
import contextlib
import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from vicinal.data.edges import link
from vicinal.data.source import Source, numbered
from vicinal.data.table import Column, Table
from vicinal.errors import InputError, listing
from vicinal.files import reading
from vicinal.graph import arrays
from vicinal.graph.arrays import Array

_MALFORMED = KeyError, IndexError, TypeError, AttributeError


class _StoredMatrix:
    """Takes the attributes of a pickled CSR matrix, so that SciPy can check them before use."""

    data: Array
    indices: Array
    indptr: Array
    _shape: tuple[int, int]


class _AllowList(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            ("numpy", "ndarray"): np.ndarray,
            ("numpy", "dtype"): np.dtype,
            ("numpy", "_reconstruct"): np.empty(0).__reduce__()[0],
            ("scipy", "csr_matrix"): _StoredMatrix,
            ("collections", "defaultdict"): collections.defaultdict,
            ("__builtin__", "list"): list,
            ("builtins", "list"): list,
        }
        if (found := allowed.get((module.partition(".")[0], name))) is None:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}, which is not allowed")
        return found


def _csr(data: Array, indices: Array, indptr: Array, shape: Any) -> sp.csr_array:
    matrix = sp.csr_array((data, indices, indptr), shape=tuple(shape), dtype=np.float32)
    matrix.check_format(full_check=True)
    return matrix


def _source(
    path: Path, ends: Any, x: Any, labels: pa.Array, parts: Array | None, directed: bool
) -> Source:
    count = x.shape[0]
    if len(labels) != count or not np.isfinite(x.data if sp.issparse(x) else x).all():
        raise InputError(f"{path} needs one label and one row of finite features for each node.")
    src, dst = (arrays.checked_indices(end, count, f"{path}: edges") for end in ends)
    kind = "number" if pa.types.is_floating(labels.type) else "classes"
    columns = [Column("features", x, str(path)), Column("label", labels, str(path), kind=kind)]
    return Source(
        level="node",
        graph=link(src, dst, count, directed=directed).graph,
        nodes=Table.of(str(path), count, columns),
        keys=[numbered("id", count)],
        parts=parts,
        targets=["label"],
        roles={"directed": directed},
    )


def planetoid_sets(folder: Path) -> list[str]:
    return sorted(path.name.split(".")[1] for path in folder.glob("ind.*.graph"))


def read_planetoid(folder: Path, name: str, directed: bool) -> Source:
    def load(part: str) -> Any:
        path = folder / f"ind.{name}.{part}"
        with reading(path, "Planetoid data", pickle.UnpicklingError, *_MALFORMED):
            with path.open("rb") as file:
                stored = _AllowList(file, encoding="latin1").load()
            if isinstance(stored, _StoredMatrix):
                return _csr(stored.data, stored.indices, stored.indptr, stored._shape)
            return stored

    with reading(folder / f"ind.{name}", "Planetoid data", *_MALFORMED):
        neighbours, trained = load("graph"), len(load("y"))
        test = np.loadtxt(folder / f"ind.{name}.test.index", int, ndmin=1)
        x, one_hot = (
            sp.vstack([load("allx"), load("tx")], "csr"),
            np.vstack([load("ally"), load("ty")]),
        )
        # Row i of the test arrays is node test[i]. Citeseer has nodes with no row at all.
        listed = np.concatenate([np.arange(x.shape[0] - len(test)), test])
        row_of_node = np.full(len(neighbours), -1)
        row_of_node[listed] = np.arange(len(listed))
        labels = pa.array(one_hot.argmax(1), mask=~one_hot.any(1))
        x, labels = (Column("", values).take(row_of_node).values for values in (x, labels))
        parts = np.full(len(neighbours), -1)
        parts[:trained], parts[trained : trained + 500], parts[test] = 0, 1, 2
        src = np.repeat(list(neighbours), [len(ends) for ends in neighbours.values()])
        dst = np.array([end for ends in neighbours.values() for end in ends], int)
        return _source(folder / f"ind.{name}", (src, dst), x, labels, parts, directed)


def read_npz(path: Path, directed: bool) -> Source:
    """Shchur et al.'s CSR parts, or Platonov et al.'s arrays with their first split."""
    with reading(path, "an npz graph", zipfile.BadZipFile, *_MALFORMED), np.load(path) as stored:

        def matrix(stem: str) -> sp.csr_array:
            return _csr(
                *(stored[f"{stem}_{part}"] for part in ("data", "indices", "indptr", "shape"))
            )

        if "adj_indptr" in stored:
            x = matrix("attr") if "attr_indptr" in stored else stored["attr_matrix"]
            labels = stored["labels"]
            # The names may be absent, or be pickled objects, which are never loaded.
            with contextlib.suppress(KeyError, ValueError):
                labels = stored["class_names"][labels]
            return _source(path, matrix("adj").nonzero(), x, pa.array(labels), None, directed)
        if "node_features" in stored:
            x, parts = stored["node_features"], None
            if "train_masks" in stored:
                masks = [
                    np.atleast_2d(stored[f"{p}_masks"])[0] > 0 for p in ("train", "val", "test")
                ]
                parts = np.select(masks, [0, 1, 2], -1)
            labels = pa.array(stored["node_labels"])
            return _source(path, stored["edges"].T, x, labels, parts, directed)
        raise InputError(
            f"{path} holds {listing(stored)}. A graph in npz form has adj_*, attr_* and labels, "
            "or edges, node_features and node_labels."
        )
