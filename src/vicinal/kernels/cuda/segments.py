"""Cut CSR rows into segments, so that no hub holds up the other rows.

A program reduces one segment. That of a whole row writes the result. Those of a hub write partial
results, which a second launch of the same kernel reduces in order.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from numpy.typing import NDArray
from torch import Tensor

MOST_ARCS = 256
_TILE, _MOST_COLUMNS = 512, 64


class Segments(NamedTuple):
    """
    Attributes:
        starts: Segment `s` covers the entries `starts[s]:starts[s + 1]`.
        rows: The row of each segment; None if that is its own number.
        slots: Where each segment's partial result goes, or -1 if it is a whole row.
        hubs: The segments of those partial results, one for each hub.
    """

    row_count: int
    starts: Tensor
    rows: Tensor | None = None
    slots: Tensor | None = None
    slot_count: int = 0
    hubs: "Segments | None" = None

    def partials(self, width: int, dtype: torch.dtype = torch.float32) -> Tensor | None:
        return self.starts.new_empty(self.slot_count, width, dtype=dtype) if self.hubs else None

    def launch(self, kernel: Any, width: int, *arguments: Any, **constants: Any) -> None:
        """Run a program for each segment and tile of columns."""
        columns = min(triton.next_power_of_2(max(width, 1)), _MOST_COLUMNS)
        # Programs start in the order of the first axis, so a tile's slice of the rows stays cached.
        grid = len(self.starts) - 1, triton.cdiv(width, columns)
        if all(grid):
            tile = {"ARCS": min(_TILE // columns, 32), "COLUMNS": columns, "num_warps": 1}
            with on_device_of(self.starts):
                kernel[grid](
                    self.starts, self.rows, self.slots, width, *arguments, **constants, **tile
                )


def on_device_of(tensor: Tensor) -> Any:
    """Triton launches on the current device."""
    return torch.cuda.device(tensor.get_device())


def segments_of(indptr: NDArray[Any], send: Callable[[NDArray[Any]], Tensor]) -> Segments:
    """`send` puts an array on the device as int32."""
    count, lengths = len(indptr) - 1, np.diff(indptr)
    if lengths.max(initial=0) <= MOST_ARCS:
        return Segments(count, send(indptr))
    pieces = np.maximum(-(-lengths // MOST_ARCS), 1)
    rows, hubs = np.arange(count).repeat(pieces), np.flatnonzero(pieces > 1)
    places = np.arange(len(rows)) - (pieces.cumsum() - pieces)[rows]
    starts, partial = np.append(indptr[rows] + MOST_ARCS * places, indptr[-1]), pieces[rows] > 1
    slots = np.where(partial, partial.cumsum() - 1, -1)
    second = Segments(count, send(np.append(0, pieces[hubs].cumsum())), send(hubs))
    return Segments(count, send(starts), send(rows), send(slots), int(partial.sum()), second)


@triton.jit
def locate(starts, rows, slots, width, COLUMNS: tl.constexpr):
    """This program's first and last entry, row, slot, and columns with their mask."""
    segment = tl.program_id(0)
    row = segment if rows is None else tl.load(rows + segment)
    slot = segment * 0 - 1 if slots is None else tl.load(slots + segment)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    start, stop = tl.load(starts + segment), tl.load(starts + segment + 1)
    return start, stop, row.to(tl.int64), slot.to(tl.int64), columns, columns < width


@triton.jit
def look_up(table, places, mask):
    """`table[places]` or, with no table, the places themselves."""
    found = places if table is None else tl.load(table + places, mask, 0)
    return found.to(tl.int64)
