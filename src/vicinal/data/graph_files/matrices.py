"""Adjacency matrices, from Matrix Market files or SciPy. Entry `i, j` is an arc from `i` to `j`."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from vicinal.data.graph_files.base import ENDS, GraphFile, assembled, prefixed
from vicinal.data.table import Column, Table
from vicinal.data.tables import read_text
from vicinal.errors import InputError
from vicinal.files import reading


def read(path: Path) -> GraphFile:
    import scipy.io

    # Network Repository's files start with one percent sign where the format has two.
    text = re.sub(r"(?i)\A\s*%+MatrixMarket", "%%MatrixMarket", read_text(path)).encode()
    with reading(path, "Matrix Market", OverflowError):
        pattern = scipy.io.mminfo(io.BytesIO(text))[4] == "pattern"
        matrix = sp.coo_array(scipy.io.mmread(io.BytesIO(text)))
    return of_matrix(matrix.astype(bool) if pattern else matrix, str(path), first=1)


def of_matrix(matrix: Any, file: str, first: int = 0) -> GraphFile:
    """A symmetric matrix is undirected, and one that is not square joins rows to columns."""
    if matrix.ndim != 2 or matrix.dtype.kind == "c":
        raise InputError(f"{file} must have two dimensions and real values to be a graph.")
    matrix = sp.csr_array(matrix, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    square = matrix.shape[0] == matrix.shape[1]
    directed = square and (matrix != matrix.T).nnz > 0
    entries = sp.tril(matrix, format="coo") if square and not directed else matrix.tocoo()
    sides = [pa.array(np.arange(first, first + size)) for size in matrix.shape]
    if not square:
        sides = [prefixed("row", sides[0]), prefixed("column", sides[1])]
    columns = [
        Column(name, side.take(at), file)
        for name, side, at in zip(ENDS, sides, entries.coords, strict=True)
    ]
    if matrix.dtype != bool:
        if not np.isfinite(entries.data).all():
            raise InputError(f"{file} holds NaN or infinity. Write 0 where there is no edge.")
        columns.append(Column("weight", pa.array(entries.data), file))
    ids = sides[0] if square else pa.concat_arrays(sides)
    nodes = Table.of(file, len(ids), [Column("id", ids, file)])
    return assembled(Table.of(file, entries.nnz, columns), nodes, directed)
