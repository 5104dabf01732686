"""Colour refinement and canonical order, for small undirected graphs with classes on their edges.

A graph is `(indptr, indices, kinds)`. An ordered partition is `order`, the nodes cell by cell, and
`colour`, the position at which each node's cell starts. Unlike other kernels, these allocate.
"""

import numpy as np

from vicinal.kernels.cpu.launch import Array, allocating

Small = tuple[Array, Array, Array]

# The search gives up when it has handled this many arcs, which takes about a minute.
_MOST_WORK = 2_000_000_000
_MOST_STORED = 50_000_000


@allocating
def _compare(starts: Array, keys: Array, a: int, b: int) -> int:
    """The longer run of keys comes first, then the lexicographically smaller."""
    length = starts[a + 1] - starts[a]
    if length != starts[b + 1] - starts[b]:
        return starts[b + 1] - starts[b] - length
    for place in range(length):
        if keys[starts[a] + place] != keys[starts[b] + place]:
            return -1 if keys[starts[a] + place] < keys[starts[b] + place] else 1
    return 0


@allocating
def split_cells(order: Array, colour: Array, starts: Array, keys: Array) -> bool:
    """Sort each cell by its nodes' runs of keys, stably, and split it where they differ."""
    spare, changed, low = np.empty(len(order), np.int64), False, 0
    while low < len(order):
        high = low + 1
        while high < len(order) and colour[order[high]] == low:
            high += 1
        run = 1
        while run < high - low:
            for left in range(low, high, 2 * run):
                middle, end = min(left + run, high), min(left + 2 * run, high)
                a, b = left, middle
                for place in range(left, end):
                    if b == end or (a < middle and _compare(starts, keys, order[a], order[b]) <= 0):
                        spare[place], a = order[a], a + 1
                    else:
                        spare[place], b = order[b], b + 1
            for place in range(low, high):
                order[place] = spare[place]
            run *= 2
        for place in range(low + 1, high):
            differs = _compare(starts, keys, order[place - 1], order[place]) != 0
            colour[order[place]] = place if differs else colour[order[place - 1]]
            changed |= differs
        low = high
    return changed


@allocating
def _signatures(graph: Small, order: Array, colour: Array) -> Array:
    """For each node, its neighbours' (colour, edge class) pairs in rising order."""
    indptr, indices, kinds = graph
    keys, cursor = np.empty(len(indices), np.int64), indptr.copy()
    for node in order:
        for arc in range(indptr[node], indptr[node + 1]):
            other, key = indices[arc], colour[node] << 32 | kinds[arc]
            place = cursor[other]
            cursor[other] += 1
            while place > indptr[other] and keys[place - 1] > key:
                keys[place] = keys[place - 1]
                place -= 1
            keys[place] = key
    return keys


@allocating
def refine(graph: Small, order: Array, colour: Array, rounds: int) -> int:
    """1-WL, with colours numbered by sorting their signatures. Gives the rounds that it took."""
    for done in range(rounds):
        if not split_cells(order, colour, graph[0], _signatures(graph, order, colour)):
            return done + 1
    return rounds


@allocating
def _all_twins(graph: Small, cell: Array) -> bool:
    """Whether swapping the cell's first node with any other leaves the graph as it is."""
    indptr, indices, kinds = graph
    link, first = np.zeros(len(indptr), np.int64), cell[0]
    for arc in range(indptr[first], indptr[first + 1]):
        link[indices[arc]] = kinds[arc] + 1
    for node in cell[1:]:
        for arc in range(indptr[node], indptr[node + 1]):
            if indices[arc] != first and link[indices[arc]] != kinds[arc] + 1:
                return False
    return True


@allocating
def _settle(graph: Small, order: Array, colour: Array) -> tuple[int, int]:
    """Refine, and order twins as they stand. Gives the first tied cell's start, and the work."""
    work, place = refine(graph, order, colour, len(order)), 0
    while place + 1 < len(order):
        end = place + 1
        while end < len(order) and colour[order[end]] == place:
            end += 1
        if end > place + 1:
            if not _all_twins(graph, order[place:end]):
                return place, work
            # Every other node sees twins alike, so parting them splits no other cell.
            for member in range(place, end):
                colour[order[member]] = member
        place = end
    return -1, work


@allocating
def _next_choice(
    order: Array, colour: Array, cell: int, tried: int, symmetries: list[Array]
) -> int:
    """The cell's next position after `tried` that no known symmetry maps to an earlier one."""
    root = np.arange(len(order))
    for image in symmetries:
        respects = True
        for node in range(len(order)):
            if colour[image[node]] != colour[node]:
                respects = False
                break
        for node in range(len(order) if respects else 0):
            a, b = node, image[node]
            while root[a] != a:
                a = root[a]
            while root[b] != b:
                b = root[b]
            root[node] = root[image[node]] = root[max(a, b)] = min(a, b)
    seen = np.zeros(len(order), np.int64)
    for place in range(cell, len(order)):
        orbit = order[place]
        if colour[orbit] != cell:
            break
        while root[orbit] != orbit:
            orbit = root[orbit]
        if place > tried and not seen[orbit]:
            return place
        seen[orbit] = 1
    return -1


@allocating
def _certificate(graph: Small, order: Array, colour: Array) -> Array:
    """The graph written out in a complete order."""
    keys, indptr = _signatures(graph, order, colour), graph[0]
    written, count = np.empty(len(keys), np.int64), 0
    for node in order:
        for arc in range(indptr[node], indptr[node + 1]):
            written[count] = keys[arc]
            count += 1
    return written


@allocating
def _first_difference(a: Array, b: Array) -> int:
    place = 0
    while place < min(len(a), len(b)) and a[place] == b[place]:
        place += 1
    return place


@allocating
def canonical_order(graph: Small, order: Array, colour: Array) -> Array:
    """The order within the given cells whose written form is least; empty if the search gives up.

    It singles out each node of the first tied cell in turn. Two orders that write the same graph
    reveal a symmetry, which ends that branch and prunes the others that it maps to.
    """
    cell, work = _settle(graph, order, colour)
    if cell < 0:
        return order
    size = len(order) + len(graph[1])
    orders, colours, cells = [order], [colour], [cell]
    path, depth, best = np.full(len(order), -1, np.int64), 0, 0
    leaves, forms, paths, symmetries = [order][:0], [order][:0], [order][:0], [order][:0]
    while depth >= 0:
        cell = cells[depth]
        choice = cell
        if path[depth] >= 0:
            choice = _next_choice(orders[depth], colours[depth], cell, path[depth], symmetries)
        path[depth] = choice
        if choice < 0:
            depth -= 1
            continue
        order, colour = orders[depth].copy(), colours[depth].copy()
        order[cell], order[choice] = order[choice], order[cell]
        for place in range(cell + 1, len(order)):
            if colour[order[place]] == cell:
                colour[order[place]] = cell + 1
        cell, rounds = _settle(graph, order, colour)
        work += (rounds + 1) * size + len(forms)
        if work > _MOST_WORK or (len(forms) + len(symmetries) + depth) * size > _MOST_STORED:
            return order[:0]
        if cell >= 0:
            depth += 1
            if depth == len(orders):
                orders.append(order)
                colours.append(colour)
                cells.append(cell)
            orders[depth], colours[depth], cells[depth], path[depth] = order, colour, cell, -1
            continue
        form, twin = _certificate(graph, order, colour), 0
        while twin < len(forms) and _first_difference(forms[twin], form) < len(form):
            twin += 1
        if twin < len(forms):
            image = np.empty(len(order), np.int64)
            for place in range(len(order)):
                image[leaves[twin][place]] = order[place]
            symmetries.append(image)
            depth = _first_difference(paths[twin], path[: depth + 1])
            continue
        if len(forms):
            place = _first_difference(forms[best], form)
            best = len(forms) if form[place] < forms[best][place] else best
        leaves.append(order)
        forms.append(form)
        paths.append(path[: depth + 1].copy())
    return leaves[best]
