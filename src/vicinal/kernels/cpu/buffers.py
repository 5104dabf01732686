"""Output buffers. Large ones are reused, since fresh pages must be faulted in and zeroed."""

import math
import os
import threading
import time
import weakref
from ctypes import addressof, c_char
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_CACHE_LINE = 64
_REUSED_BYTES = 1 << 20
# Spares never raise memory above this multiple of the most that was in use at once.
_HEADROOM = 1.4
_IDLE_SECONDS = 2.0
_ITEM_BYTES = {np.uint8: 1, np.int32: 4, np.float32: 4, np.int64: 8, np.float64: 8}


class _Spares:
    """Buffers that nothing refers to any more. They are freed when the kernels fall idle."""

    def __init__(self) -> None:
        self._free: list[Array] = []
        self._returned: list[Array] = []
        self._in_use = self._peak = 0
        self._lock = threading.Lock()
        self._last_use = 0.0
        self._sweeper: threading.Thread | None = None

    def take(self, size: int) -> Array:
        with self._lock:
            self._last_use = time.monotonic()
            while self._returned:
                self._free.append(self._returned.pop())
                self._in_use -= len(self._free[-1])
            fitting = [i for i, spare in enumerate(self._free) if size <= len(spare) <= size * 1.2]
            # NumPy asks for huge pages. The slack lets a size that wavers keep its buffer.
            memory = (
                self._free.pop(fitting[-1]) if fitting else np.empty(size + size // 64, np.uint8)
            )
            self._in_use += len(memory)
            self._peak = max(self._peak, self._in_use)
            while self._in_use + sum(map(len, self._free)) > _HEADROOM * self._peak:
                del self._free[0]
            if self._sweeper is None:
                self._sweeper = threading.Thread(target=self._sweep, daemon=True)
                self._sweeper.start()
        # Views of an array made from a memoryview keep that array alive, rather than its memory.
        lease = np.frombuffer(memory.data, np.uint8, size)
        weakref.finalize(lease, self._give_back, memory).atexit = False
        return lease

    def _give_back(self, memory: Array) -> None:
        # No lock: the collector may call this inside `take`.
        if self._sweeper is None:
            self._in_use -= len(memory)
        else:
            self._returned.append(memory)

    def _sweep(self) -> None:
        while True:
            time.sleep(_IDLE_SECONDS)
            with self._lock:
                if time.monotonic() - self._last_use >= _IDLE_SECONDS:
                    self._sweeper = None
                    while self._returned:
                        self._in_use -= len(self._returned.pop())
                    self._free.clear()
                    self._peak = self._in_use
                    return


_SPARES = _Spares()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_SPARES.__init__)  # type: ignore[misc]


def empty(*shape: int, dtype: type[np.generic] = np.float32) -> Array:
    """An uninitialised array that starts on a cache line."""
    size = math.prod(shape) * _ITEM_BYTES[dtype] + _CACHE_LINE
    raw = _SPARES.take(size) if size >= _REUSED_BYTES else np.empty(size, np.uint8)
    return np.ndarray(shape, dtype, raw, -addressof(c_char.from_buffer(raw.data)) % _CACHE_LINE)
