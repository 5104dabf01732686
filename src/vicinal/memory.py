"""How much memory a job may use: the machine's, a container's limit, or what the user allows."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

import psutil

from vicinal.errors import InputError

Size = int | str | None
"""Bytes, text such as `4GiB`, or None for no limit beyond the machine's."""

PROGRAM_BYTES = 450 << 20
"""About what Python, PyTorch and the kernels take before there is any data."""

_ALLOWED: ContextVar[int | None] = ContextVar("allowed", default=None)
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def parse(size: int | str) -> int:
    """`4G` and `4GiB` are 4 x 1024^3 bytes, and `4GB` is 4 x 1000^3."""
    written = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?b?)|b)?\s*", str(size).lower())
    if written:
        power = "kmgt".index(written[2]) + 1 if written[2] else 0
        count = int(float(written[1]) * (1000 if written[3] == "b" else 1024) ** power)
        # A bare 4 or 512 is surely not meant as bytes.
        if count >= (1 if power else 100_000):
            return count
    raise InputError(f"--memory must be a size with its unit, such as 4GiB or 500MB, not {size!r}.")


def spelt(count: float) -> str:
    return f"{count / 2**30:,.1f} GiB" if count >= 2**30 else f"{count / 2**20:,.0f} MiB"


def _container_limits() -> Iterator[int]:
    """The limits on this process's control group and on those above it, in either version."""
    groups = ["/"]
    with suppress(OSError):
        groups += [line.split(":", 2)[-1] for line in _OWN_CGROUPS.read_text().splitlines()]
    for group in {above for own in map(Path, groups) for above in (own, *own.parents)}:
        for pattern in (".{}/memory.max", "memory{}/memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                yield int((_CGROUPS / pattern.format(group)).read_text())


@cache
def _ceiling() -> int:
    limits = [int(0.85 * psutil.virtual_memory().total), *_container_limits()]
    with suppress(AttributeError):
        process = psutil.Process()
        limits += [process.rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    return min(each for each in limits if each > 0)


def limit() -> int:
    """The most that this process may use."""
    return min(_ceiling(), _ALLOWED.get() or _ceiling())


def room() -> int:
    """What is left for a job's tensors, given the limit and what other programs hold now."""
    return min(max(limit() - PROGRAM_BYTES, limit() // 4), psutil.virtual_memory().available)


@contextmanager
def limited_to(size: Size, shared_by: int = 1) -> Iterator[None]:
    """Lower the limit for a while, or share it among the processes of one machine."""
    token = _ALLOWED.set(
        max(1, min(limit(), limit() if size is None else parse(size)) // shared_by)
    )
    try:
        yield
    finally:
        _ALLOWED.reset(token)
