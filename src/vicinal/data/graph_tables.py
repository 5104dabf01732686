"""Read an edge table, with node tables and, for many small graphs, a table of graphs."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicinal import scratch
from vicinal.data import cells, roles
from vicinal.data.edges import link
from vicinal.data.encoders import category_keys
from vicinal.data.node_tables import Joined, Keyed, join, require_filled
from vicinal.data.source import Request, Source
from vicinal.data.spooling import joined
from vicinal.data.table import Column, Table, positions, to_numpy
from vicinal.data.tables import read_table
from vicinal.errors import InputError
from vicinal.graph import arrays, merge_edges
from vicinal.graph.arrays import Array

_JOINT = pa.scalar("\0", pa.large_string())
_TELLING_EDGES = 250_000
"""So many edges show which column of a node table they refer to."""


def read(request: Request) -> Source:
    node_tables = [read_table(source, "nodes") for source in request.nodes]
    edges = _edge_table(request)
    member = request.graph_column or request.learned.get("graph_column")
    if request.graphs is not None and not member:
        raise InputError("--graphs needs --graph-column, the column that names each row's graph.")
    edge_graph = edges[member] if member and not node_tables else edges.get(member)
    src, dst = roles.edge_ends(edges.without(edge_graph), request, node_tables)
    for end in (src, dst):
        require_filled(end, "node id")

    def keys(ids: Column, graph: Column | None) -> pa.Array:
        """Where edges name their graph, each graph may number its nodes afresh."""
        if graph and edge_graph:
            return _keys_within(graph, ids)
        return ids.text

    mentioned = pa.concat_arrays([end.head(_TELLING_EDGES).text for end in (src, dst)]).unique()
    parts: list[Keyed] = []
    for table in node_tables or [_implied_nodes(src, dst, edge_graph, request)]:
        graph = table[member] if member and edge_graph else table.get(member)
        ids = roles.id_column(table.without(graph), request, mentioned)
        parts.append(Keyed(table.without(ids), ids, keys(ids, graph)))
    _require_real_header(edges, src, dst, [part.id for part in parts])
    nodes = join(parts, [*request.ignore, *request.learned.get("ignore", [])])
    if not nodes.table.length:
        raise InputError(f"There are no nodes in {nodes.table.file}.")
    graphs = offsets = None
    node_keys = [nodes.written]
    if member:
        node_keys.insert(0, nodes.table[member].take(nodes.item_of_row))
        nodes, graphs, offsets = _group_by_graph(nodes, member, request)

    ends = [_resolve(end, keys(end, edge_graph), nodes) for end in (src, dst)]
    if offsets is not None:
        _require_within_graphs(ends, offsets, src)
    attributes = edges.without(src, dst, edge_graph)
    by_graph = graphs and not _labels(request, "node", nodes.table, graphs.table)
    items = graphs if graphs and by_graph else nodes
    labelled = _labels(request, "edge", attributes, items.table)
    # A column that is to be predicted must not shape the graph.
    structural = (
        attributes.without(*map(attributes.get, request.targets)) if labelled else attributes
    )
    weight = roles.edge_weight(structural, request)
    kind = None if labelled else roles.edge_type(attributes)
    directed = request.directed or request.learned.get("directed", False)
    per_arc = attributes.without(weight)
    linked = link(
        ends[0],
        ends[1],
        nodes.table.length,
        directed=directed,
        weight=_weights(weight, src, dst) if weight else None,
        kind=_kinds(kind) if kind else None,
        offsets=offsets,
        with_rows=bool(per_arc.columns) and not labelled,
        file=edges.file,
    )
    if kind:
        per_arc = replace(
            per_arc, columns=per_arc.columns | {kind.name: replace(kind, kind="category")}
        )
    found = {"id": parts[0].id.name, "src": src.name, "dst": dst.name, "directed": directed}
    found["ignore"] = request.ignore
    source = Source(
        level="graph" if by_graph else "node",
        graph=linked.graph,
        nodes=nodes.table,
        edges=replace(per_arc.take(linked.rows), length=linked.graph.num_edges),
        graphs=graphs.table if graphs else Table("the graphs", 0),
        keys=[items.written] if by_graph else node_keys,
        item_of_row=items.item_of_row,
        roles=found | {"weight": weight and weight.name, "graph_column": member},
    )
    if not labelled:
        return source
    return replace(
        source,
        level="edge",
        edges=attributes,
        keys=[column for column in (edge_graph, src, dst) if column],
        item_of_row=None,
        ends=(ends[0], ends[1]),
        groups=merge_edges(ends[0], ends[1], directed=False)[1],
    )


def _labels(request: Request, task: str, table: Table, usual: Table) -> bool:
    """Whether the targets lie in `table`, which sets `task`, rather than in the usual table."""
    if request.task:
        return request.task == task
    return bool(request.targets) and all(table.get(n) and not usual.get(n) for n in request.targets)


def _keys_within(graph: Column, ids: Column) -> pa.Array:
    runs = scratch.pieces(len(ids), graph.row_bytes + ids.row_bytes)
    return joined(
        (pc.binary_join_element_wise(graph.text[r], ids.text[r], _JOINT) for r in runs), 4
    )


def _kinds(column: Column) -> Array:
    """A number for each cell's category."""
    spellings = column.text.unique()
    codes = to_numpy(category_keys(Column("", spellings)).dictionary_encode().indices)
    return scratch.taken(codes, positions(column.text, spellings))


def _edge_table(request: Request) -> Table:
    if request.edges is not None:
        return read_table(request.edges, "edges")
    if request.learned.get("has_edges"):
        raise InputError(
            "The model was trained with edges, so pass --edges. For nodes that have none, pass "
            "a file with only its header."
        )
    nothing = pa.array([], pa.large_string())
    return Table.of("the edges", 0, [Column("source", nothing), Column("target", nothing)])


def _require_real_header(edges: Table, src: Column, dst: Column, ids: list[Column]) -> None:
    """Refuse a file of text ids whose first edge was taken for its header."""
    if not edges.has_header or src.name.isdigit():
        return
    names = pa.array([src.name, dst.name], pa.large_string())
    for column in ids:
        if len(roles.common(column.text, names)) == len(names):
            raise InputError(
                f"The first row of {edges.file} holds the node ids {src.name!r} and {dst.name!r}. "
                "Add a header row, such as: source,target"
            )


def _implied_nodes(src: Column, dst: Column, graph: Column | None, request: Request) -> Table:
    """The nodes of the edge table, in order of first mention."""
    names = [request.id or request.learned.get("id") or "id", *([graph.name] if graph else [])]
    found = [src.text[:0]] * len(names)
    start = 0
    while start < len(src):
        # Each round hashes the nodes found so far again, so it takes at least as many rows.
        run = slice(start, start := start + max(scratch.rows_at_once(128), len(found[0])))
        count = len(src.text[run])
        rows = np.arange(2 * count)
        new = [pa.concat_arrays([src.text[run], dst.text[run]]).take(rows // 2 + rows % 2 * count)]
        new += [graph.text[run].take(rows // 2)] if graph else []
        found = [pa.concat_arrays(pair) for pair in zip(found, new, strict=True)]
        if graph:
            keys = pc.binary_join_element_wise(*found, _JOINT)
            found = [values.take(positions(keys.unique(), keys)) for values in found]
        else:
            found = [found[0].unique()]
    columns = [Column(name, values, src.file) for name, values in zip(names, found, strict=True)]
    return Table.of(src.file, len(found[0]), columns)


def _group_by_graph(nodes: Joined, member: str, request: Request) -> tuple[Joined, Joined, Array]:
    owner = nodes.table[member]
    require_filled(owner, "graph id")
    if request.graphs is None:
        names = owner.take(positions(owner.text.unique(), owner.text))
        graphs = join([Keyed(Table(owner.file, len(names)), names, names.text)])
    else:
        table = read_table(request.graphs, "graphs")
        names = table.get(member) or roles.id_column(table, Request(), owner.text.unique())
        graphs = join([Keyed(table.without(names), names, names.text)])
    graph_of_node = _resolve(owner, owner.text, graphs)
    order = np.argsort(graph_of_node, kind="stable")
    sizes = np.bincount(graph_of_node, minlength=graphs.table.length)
    if not sizes.all():
        row = int(np.argmin(sizes[graphs.item_of_row]))
        raise InputError(f"{names.where(row)}: the graph {names.cell(row)!r} has no nodes.")
    table = nodes.table.without(owner).take(order)
    moved = np.argsort(order)[nodes.item_of_row]
    return (
        Joined(table, nodes.keys.take(order), nodes.written, moved),
        graphs,
        arrays.pointers(sizes),
    )


def _resolve(column: Column, keys: pa.Array, among: Joined) -> Array:
    found = positions(keys, among.keys)
    if found.min(initial=0) < 0:
        row = int(np.argmin(found))
        raise InputError(
            f"{column.where(row)}: the id {column.cell(row)!r} is not in column "
            f"{among.written.name!r} of {among.table.file} ({(found < 0).sum():,} such rows). Add "
            "a row for it, remove this one, or name the right id column with --id."
        )
    return found


def _require_within_graphs(ends: list[Array], offsets: Array, src: Column) -> None:
    owner = arrays.owners(offsets)
    for run in scratch.pieces(len(src), 32):
        if (crossing := owner[ends[0][run]] != owner[ends[1][run]]).any():
            row = run.start + int(np.argmax(crossing))
            raise InputError(f"{src.where(row)}: this edge joins two graphs.")


def _weights(column: Column, src: Column, dst: Column) -> Array:
    values = cells.numbers(column).values
    if (bad := ~(values >= 0)).any():
        row = int(np.argmax(bad))
        raise InputError(
            f"{column.where(row)}: the edge {src.cell(row)} - {dst.cell(row)} has the weight "
            f"{column.cell(row)!r}, but a weight must be a finite number of 0 or more. Correct "
            f"it, or pass --ignore {column.name!r} to do without weights."
        )
    return values
