"""Read an edge table, with node tables and, for many small graphs, a table of graphs."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicinal import scratch
from vicinal.data import cells, roles, typed_tables
from vicinal.data.edges import link, weights_of
from vicinal.data.encoders import category_keys
from vicinal.data.end_types import EdgeTable
from vicinal.data.features import copy_of_target
from vicinal.data.names import JOINT, per_node
from vicinal.data.node_files import typed_files
from vicinal.data.node_tables import (
    Joined,
    Keyed,
    Resolved,
    implied_nodes,
    join,
    require_filled,
    resolve,
)
from vicinal.data.source import Named, Request, Source
from vicinal.data.spooling import joined
from vicinal.data.table import Column, Table, name_words, positions, to_numpy
from vicinal.data.tables import read_table
from vicinal.data.type_words import family, same_word, stem, unlike
from vicinal.errors import InputError, listing
from vicinal.graph import arrays, merge_edges
from vicinal.graph.arrays import Array

_RATING_WORDS = {"rating", "ratings", "stars", "score"}


def read(request: Request) -> Source:
    nodes = [Named(name, read_table(own, name or "nodes")) for name, own in request.node_tables]
    edges = [Named(name, read_table(own, name or "edges")) for name, own in request.edge_tables]
    edges = edges or [Named("", _no_edges(request))]
    member = request.graph_column or request.learned.get("graph_column")
    if request.graphs is not None and not member:
        raise InputError("--graphs needs --graph-column, the column that names each row's graph.")
    if member and (len(edges) > 1 or request.task in ("link", "rating")):
        raise InputError("Many small graphs take one table of edges, and no link or rating task.")
    request = _with_rating(request, edges, [table for _, table in nodes])
    found = None if member else typed_tables.resolved(request, nodes, edges)
    if found and found.roles["by_file"]:
        # Stacking gave these columns one name.
        request = replace(request, weight=None, edge_type=None)
    return _source(
        found or _resolved(request, [own for _, own in nodes], edges[0].table, member), request
    )


def _holds_ratings(request: Request, edges: list[Named], nodes: list[Table]) -> bool:
    """Whether the one target is a rating, on edges whose two ends are different kinds of thing."""
    column = edges[0].table.get(request.targets[0]) if len(request.targets) == 1 else None
    if (
        not column
        or not column.is_scalar
        or request.graph_column
        or cells.numbers(column).unread.any()
    ):
        return False
    if request.user_graph is not None or request.item_graph is not None:
        return True
    if len(edges) > 1 or not _RATING_WORDS & set(name_words(column.name)):
        return False
    table = EdgeTable.of(*edges[0], request, nodes)
    words = [stem(end.name) for end in table.ends]
    apart = (
        all(words)
        and not same_word(*words)
        and (unlike(*words) or (not nodes and 0 in map(family, words)))
    )
    # One table of accounts may hold the ids of both ends.
    shared = (
        len(nodes) == 1
        and typed_files([Named("", nodes[0])], [table], request)[0].type not in words
    )
    return apart and not shared if request.bipartite is None else request.bipartite


def _with_rating(request: Request, edges: list[Named], nodes: list[Table]) -> Request:
    """The rating task's target is the column that is called one, or the only other column."""
    if request.task is None and request.may_rate and _holds_ratings(request, edges, nodes):
        return replace(request, task="rating")
    if request.task != "rating" or request.targets or request.learned:
        return request
    others = [EdgeTable.of(*named, request, nodes).rest for named in edges]
    columns = [c for table in others for c in table.without(*map(table.get, request.ignore))]
    called = [c for c in columns if _RATING_WORDS & set(name_words(c.name))]
    if len(called or columns) != 1:
        raise InputError(
            "Name the column of ratings with --target. Besides their ends, the edges have: "
            f"{listing(c.name for c in columns) or 'nothing'}."
        )
    return replace(request, targets=[(called or columns)[0].name])


def _resolved(
    request: Request, node_tables: list[Table], edges: Table, member: str | None
) -> Resolved:
    edge_graph = edges[member] if member and not node_tables else edges.get(member)
    src, dst = roles.edge_ends(edges.without(edge_graph), request, node_tables)
    for end in (src, dst):
        require_filled(end, "node id")

    def keys(ids: Column, graph: Column | None) -> pa.Array:
        """Where edges name their graph, each graph may number its nodes afresh."""
        if graph and edge_graph:
            return _keys_within(graph, ids)
        return ids.text

    mentioned = pa.concat_arrays(
        [end.head(roles.TELLING_EDGES).text for end in (src, dst)]
    ).unique()
    parts: list[Keyed] = []
    for table in node_tables or [
        implied_nodes(src, dst, request.id or request.learned.get("id") or "id", edge_graph)
    ]:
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
    a, b = (resolve(end, keys(end, edge_graph), nodes) for end in (src, dst))
    if offsets is not None:
        _require_within_graphs([a, b], offsets, src)
    kind = (
        nodes.table[request.node_type]
        if request.node_type
        else roles.node_type(nodes.table, request)
    )
    found = {"id": parts[0].id.name, "graph_column": member, "node_type": kind and kind.name}
    edge_keys = [column for column in (edge_graph, src, dst) if column]
    attributes = edges.without(*edge_keys)
    return Resolved(
        nodes, node_keys, [], (a, b), (src, dst), edge_keys, attributes, found, graphs, offsets
    )


def _source(found: Resolved, request: Request) -> Source:
    nodes, graphs, attributes, (src, dst) = (
        found.nodes,
        found.graphs,
        found.attributes,
        found.end_columns,
    )
    by_graph = graphs and not _labels(request, "node", nodes.table, graphs.table)
    items = graphs if graphs and by_graph else nodes
    labelled = _labels(request, "edge", attributes, items.table)
    paired = request.task in ("link", "rating")
    # A column that is to be predicted must not shape the graph.
    structural = (
        attributes.without(*map(attributes.get, request.targets))
        if labelled or paired
        else attributes
    )
    weight = None if request.task == "rating" else roles.edge_weight(structural, request)
    if weight and labelled and not request.weight and not request.learned:
        targets = filter(None, map(attributes.get, request.targets))
        weight = None if copy_of_target(weight, list(targets)) else weight
    kind = None if labelled or request.task == "rating" else roles.edge_type(attributes, request)
    directed = request.directed or request.learned.get("directed", False)
    named = found.roles | {"src": src.name, "dst": dst.name, "directed": directed}
    named |= {
        "ignore": request.ignore,
        "weight": weight and weight.name,
        "edge_type": kind and kind.name,
    }
    weights = weights_of(weight, src, dst) if weight else None
    if paired:
        return _of_pairs(found, request, named)
    per_arc = attributes.without(weight)
    linked = link(
        *found.ends,
        nodes.table.length,
        directed=directed,
        weight=weights,
        kind=_kinds(kind) if kind else None,
        offsets=found.offsets,
        with_rows=bool(per_arc.columns) and not labelled,
        file=attributes.file,
    )
    if kind:
        per_arc = replace(
            per_arc, columns=per_arc.columns | {kind.name: replace(kind, kind="category")}
        )
    source = Source(
        level="graph" if by_graph else "node",
        graph=linked.graph,
        nodes=nodes.table,
        edges=replace(per_arc.take(linked.rows), length=linked.graph.num_edges),
        graphs=graphs.table if graphs else Table("the graphs", 0),
        keys=[items.written] if by_graph else found.node_keys,
        names=per_node(found.node_keys, nodes.item_of_row) if by_graph else found.names,
        item_of_row=items.item_of_row,
        problems=found.problems or {},
        roles=named,
    )
    return _of_rows(source, found, "edge") if labelled else source


def _of_rows(source: Source, found: Resolved, level: Any) -> Source:
    """The same, with the edge rows as the items."""
    return replace(
        source,
        level=level,
        edges=found.attributes,
        keys=found.edge_keys,
        names=found.names or per_node(found.node_keys, found.nodes.item_of_row),
        item_of_row=None,
        problems={},
        ends=found.ends,
        groups=None if level == "link" else merge_edges(*found.ends, directed=False)[1],
    )


def _of_pairs(found: Resolved, request: Request, named: dict[str, Any]) -> Source:
    """Which rows enter the graph depends on the split, so for now it holds only the side edges."""
    src, dst, weight = found.sides or (np.arange(0), np.arange(0), None)
    graph = link(src, dst, found.nodes.table.length, directed=False, weight=weight).graph
    if request.task == "link" and not request.learned:
        time = roles.edge_time(found.attributes, request)
        named["time"] = time and time.name
    source = Source(level="node", graph=graph, nodes=found.nodes.table, keys=[], roles=named)
    if relation := found.attributes.get(named["edge_type"]):
        found = found._replace(edge_keys=[*found.edge_keys, relation])
    return replace(_of_rows(source, found, request.task), targets=request.targets)


def _labels(request: Request, task: str, table: Table, usual: Table) -> bool:
    """Whether the targets lie in `table`, which sets `task`, rather than in the usual table."""
    if request.task:
        return request.task == task
    return bool(request.targets) and all(table.get(n) and not usual.get(n) for n in request.targets)


def _keys_within(graph: Column, ids: Column) -> pa.Array:
    runs = scratch.pieces(len(ids), graph.row_bytes + ids.row_bytes)
    return joined((pc.binary_join_element_wise(graph.text[r], ids.text[r], JOINT) for r in runs), 4)


def _kinds(column: Column) -> Array:
    """A number for each cell's category."""
    spellings = column.text.unique()
    codes = to_numpy(category_keys(Column("", spellings)).dictionary_encode().indices)
    return scratch.taken(codes, positions(column.text, spellings))


def _no_edges(request: Request) -> Table:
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
    graph_of_node = resolve(owner, owner.text, graphs)
    sizes = np.bincount(graph_of_node, minlength=graphs.table.length)
    if not sizes.all():
        row = int(np.argmin(sizes[graphs.item_of_row]))
        raise InputError(f"{names.where(row)}: the graph {names.cell(row)!r} has no nodes.")
    nodes = nodes._replace(table=nodes.table.without(owner)).sorted_by(graph_of_node)
    return nodes, graphs, arrays.pointers(sizes)


def _require_within_graphs(ends: list[Array], offsets: Array, src: Column) -> None:
    owner = arrays.owners(offsets)
    for run in scratch.pieces(len(src), 32):
        if (crossing := owner[ends[0][run]] != owner[ends[1][run]]).any():
            row = run.start + int(np.argmax(crossing))
            raise InputError(f"{src.where(row)}: this edge joins two graphs.")
