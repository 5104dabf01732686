"""Number sequences of whole numbers, so that equal ones, and only those, share a number."""

import numpy as np

from vicinal.kernels.cpu.draws import stream
from vicinal.kernels.cpu.launch import Array, Kernel, compiled, inlined


@inlined
def _same(indptr: Array, values: Array, a: int, b: int) -> bool:
    same = indptr[a + 1] - indptr[a] == indptr[b + 1] - indptr[b]
    for place in range((indptr[a + 1] - indptr[a]) * same):
        same &= values[indptr[a] + place] == values[indptr[b] + place]
    return same


@compiled
def _number(part: int, parts: int, indptr: Array, values: Array, table: Array, out: Array) -> None:
    count, mask = 0, len(table) - 1
    for row in range(len(out)):
        mixed = np.uint64(indptr[row + 1] - indptr[row])
        for place in range(indptr[row], indptr[row + 1]):
            mixed = stream(mixed, values[place])
        slot = np.int64(mixed & np.uint64(mask))
        while table[slot] >= 0 and not _same(indptr, values, row, np.int64(table[slot])):
            slot = (slot + 1) & mask
        if table[slot] < 0:
            table[slot], out[row] = row, count
            count += 1
        else:
            out[row] = out[table[slot]]


_NUMBER = Kernel(_number)


def number_sequences(indptr: Array, values: Array) -> Array:
    """A number for each CSR row of int64 values, counting up in order of first appearance."""
    out = np.empty(len(indptr) - 1, np.int64)
    _NUMBER(0, indptr, values, np.full(2 << len(out).bit_length(), -1, np.int32), out)
    return out
