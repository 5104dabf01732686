"""Read an edge table, with node tables and, for many small graphs, a table of graphs."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicinal.data import cells, roles
from vicinal.data.edges import link
from vicinal.data.encoders import category_keys
from vicinal.data.node_tables import Joined, Keyed, join, require_filled
from vicinal.data.source import Request, Source
from vicinal.data.table import Column, Table, positions, to_numpy
from vicinal.data.tables import read_table
from vicinal.errors import InputError
from vicinal.graph import arrays, merge_edges
from vicinal.graph.arrays import Array

_JOINT = pa.scalar("\0", pa.large_string())


def read(request: Request) -> Source:
    node_tables = [read_table(source, "nodes") for source in request.nodes]
    edges = _edge_table(request)
    member = request.graph_column or request.learned.get("graph_column")
    if request.graphs is not None and not member:
        raise InputError("--graphs needs --graph-column, the column that names each row's graph.")
    edge_graph = edges[member] if member and not node_tables else edges.get(member)
    src, dst = roles.edge_ends(edges.without(edge_graph), request, node_tables)
    _require_real_header(edges, src, dst, node_tables)
    for end in (src, dst):
        require_filled(end, "node id")

    def keys(ids: Column, graph: Column | None) -> pa.Array:
        """Where edges name their graph, each graph may number its nodes afresh."""
        if graph and edge_graph:
            return pc.binary_join_element_wise(graph.text, ids.text, _JOINT)
        return ids.text

    mentioned = pa.concat_arrays([src.text, dst.text]).unique()
    parts: list[Keyed] = []
    for table in node_tables or [_implied_nodes(src, dst, edge_graph, request)]:
        graph = table[member] if member and edge_graph else table.get(member)
        ids = roles.id_column(table.without(graph), request, mentioned)
        parts.append(Keyed(table.without(ids), ids, keys(ids, graph)))
    nodes = join(parts, [*request.ignore, *request.learned.get("ignore", [])])
    if not nodes.table.length:
        raise InputError(f"There are no nodes in {nodes.table.file}.")
    graphs = offsets = None
    if member:
        nodes, graphs, offsets = _group_by_graph(nodes, member, request)

    ends = [_resolve(end, keys(end, edge_graph), nodes) for end in (src, dst)]
    if offsets is not None:
        _require_within_graphs(ends, offsets, src)
    attributes = edges.without(src, dst, edge_graph)
    labelled = _labels_edges(request, attributes, (graphs or nodes).table)
    # A column that is to be predicted must not shape the graph.
    structural = (
        attributes.without(*map(attributes.get, request.targets)) if labelled else attributes
    )
    weight = roles.edge_weight(structural, request)
    kind = None if labelled else roles.edge_type(attributes)
    directed = request.directed or request.learned.get("directed", False)
    linked = link(
        ends[0],
        ends[1],
        nodes.table.length,
        directed=directed,
        weight=_weights(weight, src, dst) if weight else None,
        kind=to_numpy(category_keys(kind).dictionary_encode().indices) if kind else None,
        offsets=offsets,
        file=edges.file,
    )
    if kind:
        attributes = replace(
            attributes, columns=attributes.columns | {kind.name: replace(kind, kind="category")}
        )
    found = {"id": parts[0].id.name, "src": src.name, "dst": dst.name, "directed": directed}
    found["ignore"] = request.ignore
    items = graphs or nodes
    source = Source(
        level="graph" if graphs else "node",
        graph=linked.graph,
        nodes=nodes.table,
        edges=attributes.without(weight).take(linked.rows),
        graphs=graphs.table if graphs else Table("the graphs", 0),
        keys=[items.written],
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


def _labels_edges(request: Request, edges: Table, items: Table) -> bool:
    if request.task:
        return request.task == "edge"
    return bool(request.targets) and all(edges.get(n) and not items.get(n) for n in request.targets)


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


def _require_real_header(edges: Table, src: Column, dst: Column, node_tables: list[Table]) -> None:
    """Refuse a file of text ids whose first edge was taken for its header."""
    if not edges.has_header or src.name.isdigit():
        return
    names = pa.array([src.name, dst.name], pa.large_string())
    known = [c.text for table in node_tables for c in table if c.is_scalar]
    for ids in known or [pa.concat_arrays([src.text, dst.text])]:
        if pc.all(pc.is_in(names, ids)).as_py():
            raise InputError(
                f"The first row of {edges.file} holds the node ids {src.name!r} and {dst.name!r}. "
                "Add a header row, such as: source,target"
            )


def _implied_nodes(src: Column, dst: Column, graph: Column | None, request: Request) -> Table:
    """The nodes of the edge table, in order of first mention."""
    rows = np.arange(2 * len(src))
    ids = pa.concat_arrays([src.text, dst.text]).take(rows // 2 + rows % 2 * len(src))
    columns = [Column(request.id or request.learned.get("id") or "id", ids, src.file)]
    keys = ids
    if graph:
        columns.append(graph.take(rows // 2))
        keys = pc.binary_join_element_wise(columns[1].text, ids, _JOINT)
    return Table.of(src.file, len(ids), columns).take(positions(keys.unique(), keys))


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
    return nodes._replace(table=table, keys=nodes.keys.take(order)), graphs, arrays.pointers(sizes)


def _resolve(column: Column, keys: pa.Array, among: Joined) -> Array:
    found = positions(keys, among.keys)
    if (found < 0).any():
        row = int(np.argmin(found))
        raise InputError(
            f"{column.where(row)}: the id {column.cell(row)!r} is not in column "
            f"{among.written.name!r} of {among.table.file} ({(found < 0).sum():,} such rows). Add "
            "a row for it, remove this one, or name the right id column with --id."
        )
    return found


def _require_within_graphs(ends: list[Array], offsets: Array, src: Column) -> None:
    owner = arrays.owners(offsets)
    if (crossing := owner[ends[0]] != owner[ends[1]]).any():
        raise InputError(f"{src.where(int(np.argmax(crossing)))}: this edge joins two graphs.")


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
