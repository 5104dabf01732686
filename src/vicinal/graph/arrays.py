"""Checks and index arithmetic for the arrays that hold structure."""

import mmap
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike, NDArray

from vicinal.errors import InputError

Array = NDArray[Any]
Values = ArrayLike | torch.Tensor

MOST_ITEMS = 2**31 - 1
"""Nodes and arcs are numbered in 32 bits."""


def as_array(values: Values) -> Array:
    return values.numpy(force=True) if isinstance(values, torch.Tensor) else np.asarray(values)


def sent(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """`tensor.to(device)`. A copy to a GPU goes through pinned memory, so the host need not wait."""
    if tensor.is_cpu and device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def beside(other: torch.Tensor, values: ArrayLike) -> torch.Tensor:
    """Values on another tensor's device. Fractions take its type too."""
    array = np.asarray(values)
    return sent(
        torch.tensor(array, dtype=other.dtype if array.dtype.kind == "f" else None), other.device
    )


def is_mapped(array: Array) -> bool:
    """Whether an array lies in a file, and so may be larger than memory."""
    base: Any = array
    while isinstance(base, np.ndarray):
        base = base.base
    return isinstance(base, mmap.mmap)


def frozen(values: Values, dtype: DTypeLike) -> Array:
    """A read-only array that no caller can write through another view."""
    array = as_array(values)
    shared = array.base is not None and not (is_mapped(array) and array.flags.c_contiguous)
    if array.flags.writeable or shared or array.dtype != dtype:
        array = np.array(array, dtype=dtype, order="C")
        array.flags.writeable = False
    return array


def checked_indices(values: Values, count: int, name: str) -> Array:
    """A frozen int32 vector whose entries all lie in 0..count-1."""
    array = as_array(values)
    if array.ndim != 1:
        raise InputError(f"{name} must be one-dimensional, but has shape {array.shape}.")
    if max(count, len(array)) > MOST_ITEMS:
        raise InputError(f"A graph holds at most {MOST_ITEMS:,} nodes and as many arcs.")
    if len(array):
        if array.dtype.kind not in "iu":
            raise InputError(f"{name} must hold whole numbers, but holds {array.dtype}.")
        if array.min() < 0 or array.max() >= count:
            at = np.flatnonzero((array < 0) | (array >= count))[0]
            raise InputError(f"{name}[{at}] is {array[at]}, outside the range 0 to {count - 1}.")
    return frozen(array, np.int32)


def checked_pointers(values: Values, total: int, name: str) -> Array:
    """A frozen int64 vector that climbs from 0 to `total`."""
    array = frozen(values, np.int64)
    climbs = array.ndim == 1 and len(array) > 0 and not (array[1:] < array[:-1]).any()
    if not climbs or array[0] != 0 or array[-1] != total:
        raise InputError(f"{name} must climb from 0 to {total}.")
    return array


def pointers(counts: Array) -> Array:
    """Where each of several runs of these lengths starts, followed by their total."""
    starts = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(out=starts[1:])
    return starts


def owners(indptr: Array) -> Array:
    """The row of each CSR entry."""
    return np.arange(len(indptr) - 1, dtype=np.int32).repeat(indptr[1:] - indptr[:-1])


def take_rows(indptr: Array, rows: Array) -> tuple[Array, Array]:
    """The row pointers of some CSR rows, and the positions of their entries."""
    starts = indptr[rows]
    counts = indptr[1:][rows] - starts
    taken = pointers(counts)
    return taken, np.arange(taken[-1]) + (starts - taken[:-1]).repeat(counts)


def _as_bytes(rows: Array) -> Array:
    rows = np.ascontiguousarray(rows)
    return rows.view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]


def distinct_rows(matrix: Array) -> tuple[Array, Array]:
    """The first of each distinct row, and which of those each row is."""
    if not matrix.shape[1]:
        return np.arange(min(1, len(matrix))), np.zeros(len(matrix), int)
    # Adding 0 turns -0.0 into 0.0.
    _, first, kind = np.unique(_as_bytes(matrix + 0), return_index=True, return_inverse=True)
    return first, kind


def descending_rows(groups: Array, matrix: Array) -> Array:
    """The order by group, then by falling first column, ties going on to the next column."""
    bits = (matrix + 0).view(f"u{matrix.itemsize}")
    # These keys compare as bytes in the order that the floats fall in.
    keys = np.where(matrix < 0, bits, bits ^ (np.iinfo(bits.dtype).max >> 1))
    rows = np.column_stack([groups.astype(bits.dtype), keys]).astype(f">u{matrix.itemsize}")
    return np.argsort(_as_bytes(rows), kind="stable")


def row_ranges(indptr: Array, most: int) -> list[range]:
    """Cut CSR rows into runs whose rows and entries come to about `most`; one row may be more."""
    cost = indptr + np.arange(len(indptr))
    cuts = np.unique([0, *np.searchsorted(cost, np.arange(most, cost[-1], most)), len(cost) - 1])
    return [range(*pair) for pair in pairwise(cuts.tolist())] or [range(0)]
