"""Output buffers. Large ones are reused, since fresh pages must be faulted in and zeroed."""

import math
import os
import threading
import time
import weakref
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

_CACHE_LINE = 64
_REUSED_BYTES = 1 << 22
_IDLE_SECONDS = 2.0


class _Spares:
    """Buffers that nothing refers to any more. They are freed when the kernels fall idle."""

    def __init__(self) -> None:
        self._free: list[Array] = []
        self._lock = threading.Lock()
        self._last_use = 0.0
        self._sweeper: threading.Thread | None = None

    def take(self, size: int) -> Array:
        with self._lock:
            self._last_use = time.monotonic()
            fitting = [i for i, spare in enumerate(self._free) if size <= len(spare) <= size * 1.2]
            if fitting:
                memory = self._free.pop(fitting[-1])
            else:
                # Give back as much as is about to be taken, so that reuse never raises the peak.
                freed = 0
                while self._free and freed < size:
                    freed += len(self._free.pop(0))
                # NumPy asks for huge pages. The slack lets a size that wavers keep its buffer.
                memory = np.empty(size + size // 64, np.uint8)
            if self._sweeper is None:
                self._sweeper = threading.Thread(target=self._sweep, daemon=True)
                self._sweeper.start()
        # Views of an array made from a memoryview keep that array alive, rather than its memory.
        lease = np.frombuffer(memory.data, np.uint8, size)
        weakref.finalize(lease, self._give_back, memory).atexit = False
        return lease

    def _give_back(self, memory: Array) -> None:
        # No lock: the collector may call this inside `take`, which appending cannot upset.
        if self._sweeper is not None:
            self._free.append(memory)

    def _sweep(self) -> None:
        while True:
            time.sleep(_IDLE_SECONDS)
            with self._lock:
                if time.monotonic() - self._last_use >= _IDLE_SECONDS:
                    self._sweeper = None
                    self._free.clear()
                    return


_SPARES = _Spares()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_SPARES.__init__)  # type: ignore[misc]


def empty(*shape: int, dtype: DTypeLike = np.float32) -> Array:
    """An uninitialised array that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE
    raw = _SPARES.take(size) if size >= _REUSED_BYTES else np.empty(size, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % _CACHE_LINE)
