"""The leaves that rows reach in decision trees."""

import numpy as np

from vicinal.kernels.cpu.launch import Array, Kernel, compiled, even_share


@compiled
def _leaves(
    part: int, parts: int, roots: Array, nodes: Array, cuts: Array, x: Array, out: Array
) -> None:
    first, last = even_share(part, parts, len(x))
    # A tile of rows stays in the cache while the trees pass over it.
    for tile in range(first, last, 256):
        for tree in range(len(roots)):
            for row in range(tile, min(tile + 256, last)):
                node = roots[tree]
                while node >= 0:
                    node = (
                        nodes[node, 1] if x[row, nodes[node, 0]] <= cuts[node] else nodes[node, 2]
                    )
                out[row, tree] = -1 - node


_LEAVES = Kernel(_leaves)


def leaves(roots: Array, nodes: Array, cuts: Array, x: Array) -> Array:
    """A row of `nodes` holds a column, and where to go at or below its cut and above it.

    Leaf `k` is written `-1 - k`. Every step leads to a later node.
    """
    out = np.empty((len(x), len(roots)), np.int32)
    _LEAVES(32 * out.size, roots, nodes, cuts, x, out)
    return out
