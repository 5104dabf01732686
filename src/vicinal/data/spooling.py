"""Join pieces of a column or a matrix into one, in scratch files if it is large."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from vicinal import scratch
from vicinal.graph.arrays import Array


class ColumnSpool:
    """`scratch.Spool` for Arrow arrays. The result is contiguous, so that rows can be taken fast."""

    def __init__(self, share: int = 1) -> None:
        self._share, self._room = share, scratch.most_kept() // share
        self._held: list[pa.Array] = []
        self._buffers: _Buffers | None = None

    def add(self, values: pa.Array) -> None:
        self._held.append(_plain(values))
        self._room -= self._held[-1].nbytes
        if self._room < 0 and _is_flat(self._held[0].type):
            self._buffers = self._buffers or _Buffers(self._held[0].type, self._share)
            while self._held:
                self._buffers.add(self._held.pop(0))

    def finish(self) -> pa.Array:
        held, self._held = self._held, []
        if self._buffers:
            return self._buffers.finish()
        return held[0] if len(held) == 1 else pa.concat_arrays(held)


def _plain(values: pa.Array) -> pa.Array:
    """Without a dictionary, and with offsets that cannot overflow."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    is_text = pa.types.is_string(values.type) or pa.types.is_string_view(values.type)
    return values.cast(pa.large_string()) if is_text else values


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and not (
        pa.types.is_map(kind)
    )


def _is_flat(kind: pa.DataType) -> bool:
    fixed = pa.types.is_primitive(kind) and not pa.types.is_null(kind)
    return fixed or _is_list(kind) or pa.types.is_large_string(kind) or pa.types.is_decimal(kind)


class _Buffers:
    """A spool for each buffer of Arrow's layout."""

    def __init__(self, kind: pa.DataType, share: int) -> None:
        self.kind, self.items = kind, ColumnSpool(share)
        self.valid, self.offsets, self.data = (scratch.Spool(4 * share) for _ in range(3))
        self.offsets.add(np.zeros(1, np.int64))
        self.rows = self.total = 0

    def add(self, values: pa.Array) -> None:
        if not len(values):
            return
        self.rows += len(values)
        if values.null_count or self.valid.rows:
            self.valid.add(np.ones(self.rows - len(values) - self.valid.rows, bool))
            self.valid.add(values.is_valid().to_numpy(zero_copy_only=False))
        if pa.types.is_boolean(self.kind):
            self.data.add(values.fill_null(False).to_numpy(zero_copy_only=False))
        elif _is_list(self.kind):
            self._add_offsets(pc.list_value_length(values).fill_null(0).to_numpy())
            self.items.add(values.flatten())
        elif pa.types.is_large_string(self.kind):
            self._add_offsets(np.diff(_offsets(values)))
            self.data.add(text_bytes(values))
        else:
            size = self.kind.bit_width // 8
            self.data.add(
                np.frombuffer(
                    values.buffers()[1], np.uint8, len(values) * size, values.offset * size
                )
            )

    def _add_offsets(self, lengths: Array) -> None:
        ends = self.total + lengths.cumsum(dtype=np.int64)
        self.offsets.add(ends)
        self.total = int(ends[-1])

    def finish(self) -> pa.Array:
        valid = _bits(self.valid.finish()) if self.valid.rows else None
        if _is_list(self.kind):
            items, offsets = self.items.finish(), pa.py_buffer(self.offsets.finish())
            return pa.Array.from_buffers(
                pa.large_list(items.type), self.rows, [valid, offsets], children=[items]
            )
        data = (_bits if pa.types.is_boolean(self.kind) else pa.py_buffer)(self.data.finish())
        offsets = [pa.py_buffer(self.offsets.finish())] if self.offsets.rows > 1 else []
        return pa.Array.from_buffers(self.kind, self.rows, [valid, *offsets, data])


def _bits(truths: Array) -> pa.Buffer:
    return pa.py_buffer(np.packbits(truths, bitorder="little"))


def _offsets(text: pa.Array) -> Array:
    return np.frombuffer(text.buffers()[1], np.int64, len(text) + 1, 8 * text.offset)


def text_bytes(text: pa.Array) -> Array:
    """The bytes of a `large_string` array's cells, end to end."""
    if not len(text):
        return np.empty(0, np.uint8)
    return np.frombuffer(text.buffers()[2] or b"", np.uint8)[slice(*_offsets(text)[[0, -1]])]


def joined(parts: Iterable[Any], share: int = 1) -> Any:
    """Arrow arrays, NumPy arrays or SciPy CSR matrices, one below another."""
    parts = iter(parts)
    first = next(parts)
    parts = itertools.chain([first], parts)
    if isinstance(first, np.ndarray):
        return scratch.joined(parts, share)
    if sp.issparse(first):
        runs = (
            (p.indptr, p.indices.astype(np.int32, copy=False), p.data)
            for p in map(sp.csr_array, parts)
        )
        indptr, indices, values = scratch.joined_csr(runs, share)
        if indptr[-1] < 2**31:
            indptr = indptr.astype(np.int32)
        return sp.csr_array((values, indices, indptr), (len(indptr) - 1, first.shape[1]))
    spool = ColumnSpool(share)
    for part in parts:
        spool.add(part)
    return spool.finish()
