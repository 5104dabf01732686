"""Compile a kernel once, keep it on disk, and run its parts on PyTorch's number of threads."""

import contextlib
import hashlib
import os
import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from numba.extending import register_jitable
from numpy.typing import NDArray

from vicinal.kernels.cpu.tasks import run_part, task

Array = NDArray[Any]

# Without the runtime there is no reference counting, which threads would contend on. So compiled
# code allocates nothing: its caller passes outputs and scratch space in.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
compiled = register_jitable(no_cpython_wrapper=True, **_OPTIONS)
inlined = register_jitable(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
allocating = register_jitable(no_cpython_wrapper=True, **_OPTIONS | {"_nrt": True})
"""For searches, whose scratch space cannot be known beforehand."""

ABSENT = np.empty((0, 0), np.float32)
"""Stands for an optional matrix, so that a kernel has one signature and compiles once."""

# Fewer element visits than this cost less than waking the threads.
_LEAST_SHARED_WORK = 32_768

# Numba invalidates a cached function only when that function's own file changes.
_SOURCES = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()


class _Pool:
    """Numba's threads, and the rules that its threading layers impose on using them."""

    def __init__(self) -> None:
        # Starting Numba's OpenMP layer resets the thread count of the runtime PyTorch shares.
        threads = torch.get_num_threads()
        numba.get_num_threads()
        torch.set_num_threads(threads)
        self.size: int = numba.config.NUMBA_NUM_THREADS
        # The workqueue layer aborts the process if two Python threads enter it at once.
        self.exclusive = threading.Lock() if numba.threading_layer() == "workqueue" else None
        # GNU OpenMP does not survive a fork, so a child runs its kernels on one thread.
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: setattr(self, "size", 1))

    @contextlib.contextmanager
    def limited_to(self, threads: int) -> Iterator[None]:
        with self.exclusive or contextlib.nullcontext():
            users_threads = numba.get_num_threads()
            numba.set_num_threads(threads)
            try:
                yield
            finally:
                numba.set_num_threads(users_threads)


_POOL = _Pool()
_THIS_THREAD = threading.local()


def limit_this_thread(threads: int) -> None:
    """Let the kernels that a helper thread starts use this many threads."""
    _THIS_THREAD.threads = threads


def threads_for(work: int) -> int:
    """How many threads a job of `work` element visits should use."""
    # All or one: OpenMP stops and starts threads whenever the size of the team changes.
    if work < _LEAST_SHARED_WORK:
        return 1
    return min(getattr(_THIS_THREAD, "threads", 0) or torch.get_num_threads(), _POOL.size)


def summing_parts(rows: int, least_rows: int) -> int:
    """How many partial sums to cut `rows` into.

    It depends on the size alone, so that rounding is the same for any number of threads, and is
    a power of two, so that the usual thread counts share the parts evenly.
    """
    return 1 << min(5, max(1, rows // max(least_rows, 1)).bit_length() - 1)


def _compile(function: Callable[..., None], **options: bool) -> Callable[..., None]:
    dispatcher = numba.njit(function, nogil=True, no_cfunc_wrapper=True, **options)
    # Numba raises if neither the package's folder nor the user's cache can be written.
    with contextlib.suppress(RuntimeError):
        dispatcher.enable_caching()
    return dispatcher


def _share_out(code: int, data: int, stage: int, parts: int, threaded: bool) -> None:
    if threaded:
        for part in numba.prange(parts):
            run_part(code, data, stage * parts + np.int64(part), parts)
    else:
        for alone in range(parts):
            run_part(code, data, stage * parts + alone, parts)


_run = _compile(_share_out, parallel=True)


class Kernel:
    """Runs the `compiled` function `body(part, parts, *args)` for every part.

    With several `stages`, its first argument is `stage * parts + part`, and a stage starts only
    when every part has finished the one before.
    """

    def __init__(self, body: Callable[..., None], stages: int = 1) -> None:
        self._body, self._stages = body, stages

    @cached_property
    def _driver(self) -> Callable[..., None]:
        body, stages, sources = self._body, self._stages, _SOURCES

        def driver(parts: int, threaded: bool, *args: Any) -> None:
            sources  # noqa: B018  (closure variables are part of the cache key)
            code, data = task(body, args)
            for stage in range(stages):
                _run(code, data, stage, parts, threaded)

        driver.__qualname__ = f"{body.__module__.rpartition('.')[2]}{body.__name__}"
        return _compile(driver, _nrt=False)

    def __call__(self, work: int, *args: Any, parts: int = 0) -> None:
        threads = threads_for(work)
        if threads == 1 or parts == 1:
            self._driver(parts or 1, False, *args)
        elif threads == _POOL.size and not _POOL.exclusive:
            self._driver(parts or threads, True, *args)
        else:
            with _POOL.limited_to(threads):
                self._driver(parts or threads, True, *args)


@inlined
def even_share(part: int, parts: int, count: int) -> tuple[int, int]:
    """The start and stop of this part of `count` items."""
    return count * part // parts, count * (part + 1) // parts


@inlined
def _row_reaching(indptr: Array, cost: int) -> int:
    low, high = 0, len(indptr) - 1
    while low < high:
        middle = (low + high) // 2
        if indptr[middle] + 2 * middle < cost:
            low = middle + 1
        else:
            high = middle
    return low


@compiled
def row_share(part: int, parts: int, indptr: Array) -> tuple[int, int]:
    """This part's CSR rows, cut so that parts hold about the same number of entries."""
    start, stop = even_share(part, parts, indptr[-1] + 2 * (len(indptr) - 1))
    return _row_reaching(indptr, start), _row_reaching(indptr, stop)
