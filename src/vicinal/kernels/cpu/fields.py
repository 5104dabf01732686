"""PATCHY-SAN's receptive fields, on a batch of simple undirected graphs with int64 arrays."""

import numpy as np

from vicinal.kernels.cpu.canonical import Small, canonical_order, refine, split_cells
from vicinal.kernels.cpu.labellings import label
from vicinal.kernels.cpu.launch import Array, Kernel, allocating, even_share

# Enough to tell apart nodes that a field could; stable colours can take a round for each node.
_COLOUR_ROUNDS = 8
_WORK_PER_ITEM = 1000


@allocating
def _induced(graph: Small, nodes: Array, local: Array) -> Small:
    """`local` is scratch with -1 for every node, and is left so."""
    indptr, indices, kinds = graph
    most = 0
    for place in range(len(nodes)):
        local[nodes[place]] = place
        most += indptr[nodes[place] + 1] - indptr[nodes[place]]
    starts = np.zeros(len(nodes) + 1, np.int64)
    ends, classes, count = np.empty(most, np.int64), np.empty(most, np.int64), 0
    for place in range(len(nodes)):
        for arc in range(indptr[nodes[place]], indptr[nodes[place] + 1]):
            if local[indices[arc]] >= 0:
                ends[count], classes[count] = local[indices[arc]], kinds[arc]
                count += 1
        starts[place + 1] = count
    for node in nodes:
        local[node] = -1
    return starts, ends[:count], classes[:count]


@allocating
def _ranked(first: Array, second: Array, third: Array) -> tuple[Array, Array]:
    """The ordered partition by three keys."""
    count = len(first)
    keys, starts = np.empty(3 * count, np.int64), np.zeros(count + 1, np.int64)
    for node in range(count):
        keys[3 * node], keys[3 * node + 1], keys[3 * node + 2] = (
            first[node],
            second[node],
            third[node],
        )
        starts[node + 1] = 3 * node + 3
    order, colour = np.arange(count), np.zeros(count, np.int64)
    split_cells(order, colour, starts, keys)
    return order, colour


@allocating
def _pick(values: Array, places: Array) -> Array:
    picked = np.empty(len(places), np.int64)
    for place in range(len(places)):
        picked[place] = values[places[place]]
    return picked


@allocating
def _order_graphs(
    part: int, parts: int, indptr: Array, indices: Array, kinds: Array, classes: Array,
    offsets: Array, exact: bool, out: Array,
) -> None:  # fmt: skip
    local = np.full(len(classes), -1, np.int64)
    for member in range(part, len(offsets) - 1, parts):
        start, stop = offsets[member], offsets[member + 1]
        small = _induced((indptr, indices, kinds), np.arange(start, stop), local)
        own = classes[start:stop]
        order, colour = _ranked(own, own, own)
        if exact:
            order = canonical_order(small, order, colour)
        else:
            refine(small, order, colour, np.int64(_COLOUR_ROUNDS))
        for place in range(len(order)):
            out[start + place] = start + order[place]


@allocating
def _select_roots(
    part: int, parts: int, indptr: Array, indices: Array, kinds: Array, offsets: Array,
    labelling: int, stride: int, roots: Array,
) -> None:  # fmt: skip
    local = np.full(len(indptr), -1, np.int64)
    for member in range(part, len(roots), parts):
        nodes = np.arange(offsets[member], offsets[member + 1])
        if len(nodes):
            scores = label(_induced((indptr, indices, kinds), nodes, local), labelling)
            order = _ranked(scores, scores, nodes)[0]
            for place in range(min(roots.shape[1], (len(nodes) + stride - 1) // stride)):
                roots[member, place] = nodes[order[place * stride]]


@allocating
def _assemble(
    graph: Small, root: int, size: int, local: Array, queue: Array
) -> tuple[Array, Array]:
    """Whole rings around the root until there are `size` nodes, and their distances."""
    indptr, indices, _ = graph
    queue[0], local[root], done, reached = root, 0, 0, 1
    while done < reached < size:
        ring_end = reached
        for node in queue[done:ring_end]:
            for other in indices[indptr[node] : indptr[node + 1]]:
                if local[other] < 0:
                    queue[reached], local[other], reached = other, local[node] + 1, reached + 1
        done = ring_end
    nodes = queue[:reached].copy()
    distances = _pick(local, nodes)
    for node in nodes:
        local[node] = -1
    return nodes, distances


@allocating
def _fields(
    part: int, parts: int, indptr: Array, indices: Array, kinds: Array, classes: Array,
    roots: Array, labelling: int, slots: Array, arcs: Array,
) -> None:  # fmt: skip
    graph, size = (indptr, indices, kinds), slots.shape[1]
    local, queue = np.full(len(classes), -1, np.int64), np.empty(len(classes), np.int64)
    first, last = even_share(part, parts, len(roots))
    for field in range(first, last):
        if roots[field] < 0:
            continue
        nodes, distances = _assemble(graph, roots[field], size, local, queue)
        if len(nodes) > size:
            scores = label(_induced(graph, nodes, local), labelling)
            kept = _ranked(distances, scores, nodes)[0][:size]
            nodes, distances = _pick(nodes, kept), _pick(distances, kept)
        small = _induced(graph, nodes, local)
        order, colour = _ranked(distances, label(small, labelling), _pick(classes, nodes))
        nodes = _pick(nodes, canonical_order(small, order, colour))
        for place in range(len(nodes)):
            slots[field, place], local[nodes[place]] = nodes[place], place
        for node in nodes:
            for arc in range(indptr[node], indptr[node + 1] if len(arcs) else 0):
                if local[indices[arc]] >= 0:
                    arcs[field, local[node], local[indices[arc]]] = arc
        for node in nodes:
            local[node] = -1


_ORDER_GRAPHS, _SELECT_ROOTS, _FIELDS = (
    Kernel(_order_graphs),
    Kernel(_select_roots),
    Kernel(_fields),
)


def order_graphs(graph: Small, classes: Array, offsets: Array, exact: bool) -> Array:
    """Each graph's nodes in canonical order, or else by 1-WL colour; -1 where the search gave up."""
    out = np.full(len(classes), -1, np.int64)
    _ORDER_GRAPHS(_WORK_PER_ITEM * len(out), *graph, classes, offsets, exact, out)
    return out


def select_roots(graph: Small, offsets: Array, labelling: int, width: int, stride: int) -> Array:
    """Every `stride`-th node of each graph by the labelling, ties by number; -1 past the end."""
    roots = np.full((len(offsets) - 1, width), -1, np.int64)
    _SELECT_ROOTS(_WORK_PER_ITEM * len(graph[0]), *graph, offsets, labelling, stride, roots)
    return roots


def receptive_fields(
    graph: Small, classes: Array, roots: Array, labelling: int, size: int, with_arcs: bool
) -> tuple[Array, Array]:
    """The node in each slot of each root's field, and the arc between each two slots; -1 for none.

    Ties at the cut go to the node of lower number.
    """
    slots = np.full((len(roots), size), -1, np.int32)
    arcs = np.full((len(roots) if with_arcs else 0, size, size), -1, np.int32)
    _FIELDS(_WORK_PER_ITEM * len(roots), *graph, classes, roots, labelling, slots, arcs)
    return slots, arcs
