"""Features that are mostly zero."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import torch

from vicinal.errors import InputError
from vicinal.graph import arrays
from vicinal.graph.arrays import Array, Values
from vicinal.graph.graph import Graph

if TYPE_CHECKING:
    import scipy.sparse


@dataclass(frozen=True)
class SparseRows:
    """A CSR matrix whose `values` take part in autograd. Build one with `SparseRows.of`.

    It holds bag-of-words inputs, and hidden states that ReLU and dropout have mostly zeroed.
    """

    indptr: Array
    indices: Array
    values: torch.Tensor
    width: int
    _shared: list[Graph] = field(default_factory=list, repr=False, compare=False)

    @property
    def structure(self) -> Graph:
        """An arc from each stored value's column to its row. Other values in these places share it."""
        if not self._shared:
            self._shared.append(Graph._trusted(self.indptr, self.indices, self.width))
        return self._shared[0]

    @classmethod
    def of(
        cls, matrix: "torch.Tensor | scipy.sparse.sparray | scipy.sparse.spmatrix"
    ) -> "SparseRows":
        """Convert a two-dimensional PyTorch tensor of any layout, or a SciPy sparse matrix."""
        if len(matrix.shape) != 2:
            raise InputError(f"Sparse features must be a matrix, not of shape {matrix.shape}.")
        indices: Values
        if isinstance(matrix, torch.Tensor):
            entries = matrix.to_sparse_coo().coalesce()
            rows, indices = arrays.as_array(entries.indices())
            indptr, values = np.searchsorted(rows, np.arange(len(matrix) + 1)), entries.values()
        else:
            csr = matrix.tocsr()
            indptr, indices = csr.indptr, csr.indices
            values = torch.tensor(csr.data, dtype=torch.get_default_dtype())
        indices = arrays.checked_indices(indices, matrix.shape[1], "The column indices")
        indptr = arrays.checked_pointers(indptr, len(indices), "The row pointers")
        return cls(indptr, indices, values, matrix.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def __getitem__(self, rows: slice | Values) -> "SparseRows":
        chosen = arrays.as_array(
            np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        )
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        indptr, entries = arrays.take_rows(
            self.indptr, arrays.checked_indices(chosen, len(self), "rows")
        )
        return SparseRows(
            arrays.frozen(indptr, np.int64),
            arrays.frozen(self.indices[entries], np.int32),
            self.values[arrays.sent(torch.from_numpy(entries), self.values.device)],
            self.width,
        )

    def with_values(self, values: torch.Tensor) -> "SparseRows":
        if values.shape != self.values.shape:
            raise InputError(
                f"Expected {len(self.values)} values, not shape {tuple(values.shape)}."
            )
        return replace(self, values=values)

    def to(self, *args: Any, **options: Any) -> "SparseRows":
        return self.with_values(self.values.to(*args, **options))

    def coordinates(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The row and column of each value, on the values' device."""
        rows, columns = (
            arrays.sent(torch.tensor(part, dtype=torch.long), self.values.device)
            for part in (arrays.owners(self.indptr), self.indices)
        )
        return rows, columns


Features = torch.Tensor | SparseRows
Rows = TypeVar("Rows", torch.Tensor, SparseRows, Features)


def as_features(x: Features) -> Features:
    """Turn PyTorch's sparse layouts into `SparseRows`, so that layers meet only two forms."""
    return SparseRows.of(x) if isinstance(x, torch.Tensor) and x.layout != torch.strided else x


def is_sparse(x: Features) -> bool:
    return isinstance(x, SparseRows) or x.layout != torch.strided


def dense(x: Features) -> torch.Tensor:
    x = as_features(x)
    if isinstance(x, SparseRows):
        rows, columns = x.coordinates()
        flat = x.values.new_zeros(len(x) * x.width)
        return flat.scatter_add_(0, rows * x.width + columns, x.values).view(x.shape)
    return x


def stored_values(x: Features) -> torch.Tensor:
    return x.values if isinstance(x, SparseRows) else x


def first_rows(x: Features, count: int) -> Features:
    """The rows of a block's targets. On a whole graph that is `x`, with no slice to differentiate."""
    return x if x.shape[0] == count else as_features(x)[:count]


def moved(x: Rows, device: torch.device) -> Rows:
    """`x.to(device)`, without waiting for the device."""
    if isinstance(x, SparseRows):
        return x.with_values(arrays.sent(x.values, device))
    return arrays.sent(x, device)


def features_of(matrix: Any) -> Features:
    """Take over a NumPy or SciPy CSR matrix that nothing else refers to, without copying it."""
    if isinstance(matrix, np.ndarray):
        return torch.from_numpy(matrix)
    indices = matrix.indices.view()
    indices.flags.writeable = False
    indptr, indices = arrays.frozen(matrix.indptr, np.int64), arrays.frozen(indices, np.int32)
    return SparseRows(indptr, indices, torch.from_numpy(matrix.data), matrix.shape[1])


def matrix_of(x: Features) -> Any:
    """The features as a NumPy or SciPy CSR matrix, which must not be written to."""
    import scipy.sparse as sp

    if isinstance(x, SparseRows):
        return sp.csr_array((arrays.as_array(x.values), x.indices, x.indptr), x.shape, copy=True)
    return arrays.as_array(x)
