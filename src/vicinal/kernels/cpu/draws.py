"""Random numbers as a hash of a key, an item and a count, so that no thread holds a state."""

import numpy as np

from vicinal.kernels.cpu.launch import inlined

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inlined
def stream(key: int | np.uint64, item: int) -> np.uint64:
    """The `item`-th output of a SplitMix64 generator that starts at `key`."""
    u = np.uint64
    bits = u(key) + (u(item) + u(1)) * _GOLDEN
    bits = (bits ^ (bits >> u(30))) * u(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> u(27))) * u(0x94D049BB133111EB)
    return bits ^ (bits >> u(31))


@inlined
def uniform(own: np.uint64, count: int) -> float:
    """The `count`-th number of a stream, from 0 up to but not including 1."""
    return float(np.int64(stream(own, count) >> np.uint64(11))) * 2.0**-53


@inlined
def below(own: np.uint64, count: int, limit: int) -> int:
    return int(uniform(own, count) * limit)
