"""Arrays that may be larger than memory: small ones stay in it, and large ones go to scratch files.

A scratch file has no name, so the system frees it however the process ends.
"""

import errno
import math
import mmap
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vicinal import memory
from vicinal.errors import InputError

Array = NDArray[Any]


def most_kept() -> int:
    """The size in bytes past which an array, or a table's arrays together, leave memory."""
    return min(max(memory.limit() // 16, 4 << 20), 512 << 20)


def rows_at_once(row_bytes: float) -> int:
    """How many rows to work on together, if the work takes this much memory for each."""
    return max(1, int(most_kept() / 2 / max(row_bytes, 1)))


def pieces(count: int, row_bytes: float, least: int = 1) -> list[slice]:
    """Runs that cover `count` rows. There is always one, though it may be empty."""
    step = max(rows_at_once(row_bytes), least)
    return [slice(start, min(start + step, count)) for start in range(0, max(count, 1), step)]


def _folder() -> str:
    # /tmp is often held in memory.
    on_disk = "/var/tmp" if os.access("/var/tmp", os.W_OK) else tempfile.gettempdir()
    return os.environ.get("TMPDIR") or on_disk


@contextmanager
def _needing_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cure = "Set TMPDIR to a folder on a disk with more room"
        if error.errno in (errno.EMFILE, errno.ENOMEM):
            cure = "Raise the limits on open files and address space (ulimit -n and -v)"
        raise InputError(
            f"Cannot keep scratch files in {_folder()}: {error.strerror}. {cure}."
        ) from None


def _new_file() -> IO[bytes]:
    if os.name == "posix":
        import resource

        # Each column of a wide table holds files open, and the usual soft limit is 1,024.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft < (wanted := min(hard, 10_240) if hard > 0 else 10_240):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return tempfile.TemporaryFile(dir=_folder())


def _mapped(file: IO[bytes], shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    with file:
        file.flush()
        return np.ndarray(shape, dtype, mmap.mmap(file.fileno(), 0))


def zeros(shape: tuple[int, ...], dtype: DTypeLike, share: int = 1) -> Array:
    """`share` is the number of such arrays that are held together."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size * share <= most_kept():
        return np.zeros(shape, dtype)
    with _needing_disk():
        file = _new_file()
        # Claiming the space now gives an error, where a write to the map would kill the process.
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size)
        file.truncate(size)
        return _mapped(file, shape, dtype)


class Spool:
    """Rows that are added piece by piece, and then read as one array. `share` is as for `zeros`."""

    def __init__(self, share: int = 1) -> None:
        self.rows, self._room = 0, most_kept() // share
        self._held: list[Array] = []
        self._file: IO[bytes] | None = None

    def add(self, piece: Array) -> None:
        self.rows += len(piece)
        self._room -= piece.nbytes
        self._held.append(piece)
        if self._room < 0:
            with _needing_disk():
                self._file = self._file or _new_file()
                for held in self._held:
                    self._file.write(np.ascontiguousarray(held).reshape(-1).view(np.uint8).data)
            self._held = [piece[:0].copy()]

    def finish(self) -> Array:
        held, self._held = self._held, []
        if self._file is None:
            return held[0] if len(held) == 1 else np.concatenate(held)
        with _needing_disk():
            return _mapped(self._file, (self.rows, *held[0].shape[1:]), held[0].dtype)


def joined(parts: Iterable[Array], share: int = 1) -> Array:
    """`np.concatenate`, for one or more parts of one type."""
    spool = Spool(share)
    for part in parts:
        spool.add(part)
    return spool.finish()


def joined_each(parts: Iterable[tuple[Array, ...]], share: int = 1) -> list[Array]:
    """`joined`, for several arrays whose parts are made together."""
    spools: list[Spool] = []
    for part in parts:
        spools = spools or [Spool(share * len(part)) for _ in part]
        for spool, values in zip(spools, part, strict=True):
            spool.add(values)
    return [spool.finish() for spool in spools]


def joined_csr(parts: Iterable[tuple[Array, ...]], share: int = 1) -> list[Array]:
    """`joined_each` for runs of CSR rows, each of which starts with its row pointers."""
    counts, *entries = joined_each(((np.diff(part[0]), *part[1:]) for part in parts), share)
    return [np.concatenate([[0], counts.cumsum(dtype=np.int64)]), *entries]


def taken(values: Array, rows: Array, share: int = 1) -> Array:
    """`values[rows]`."""
    runs = pieces(len(rows), 16 + values[:1].nbytes)
    return joined((values[rows[run]] for run in runs), share)
