"""A hash of a matrix's contents, at the speed of reading it."""

import numpy as np

from vicinal.kernels.cpu.launch import Array, Kernel, compiled, even_share, threads_for


@compiled
def _mix(part: int, parts: int, words: Array, totals: Array) -> None:
    first, last = even_share(part, parts, len(words))
    u, own = np.uint64, words[first:last]
    total, key = u(0), u(first) * u(0x9E3779B97F4A7C15)
    for place in range(len(own)):
        key += u(0x9E3779B97F4A7C15)
        bits = (own[place] ^ key ^ (own[place] >> u(32))) * u(0xBF58476D1CE4E5B9)
        total += bits ^ (bits >> u(29))
    totals[part] = total


_MIX = Kernel(_mix)


def fingerprint(x: Array) -> tuple[object, ...]:
    """Equal for equal arrays and, short of a 64-bit collision, different for any others."""
    flat = x.reshape(-1)
    paired = len(flat) // 2 * 2
    totals = np.empty(threads_for(paired), np.uint64)
    _MIX(paired, flat[:paired].view(np.uint64), totals, parts=len(totals))
    return x.shape, int(totals.sum()), flat[paired:].tobytes()
