"""Tables with several types of node, or several tables of edges. Each type has its own ids."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicinal.data import roles
from vicinal.data.edges import weights_of
from vicinal.data.end_types import EdgeTable, EndType, Ids, by_ids, by_names
from vicinal.data.names import JOINT, coded, texts
from vicinal.data.node_files import NodeTable, file_stem, ids_by_type, typed_files
from vicinal.data.node_tables import Joined, Keyed, Resolved, join, require_filled, resolve
from vicinal.data.source import Named, Request
from vicinal.data.table import Column, Table, plain_name, to_numpy
from vicinal.data.tables import read_table
from vicinal.data.type_words import family, matching, stem
from vicinal.data.union import stacked, stacked_column
from vicinal.errors import InputError, listing
from vicinal.graph.arrays import Array

_TYPE, _RELATION = "node type", "relation"
_SPLITS = {"split", "set", "subset", "partition", "fold"}


def resolved(request: Request, nodes: list[Named], edges: list[Named]) -> Resolved | None:
    """None if these are the tables of a graph with one set of ids and one table of edges."""
    sides = request.user_graph, request.item_graph
    stated = len(edges) > 1 or any(named.name for named in (*nodes, *edges))
    stated |= request.task == "rating" or any(side is not None for side in sides)
    if request.learned and not request.learned.get("typed") and len(edges) == 1:
        return None
    tables = [EdgeTable.of(*named, request, [own for _, own in nodes]) for named in edges]
    groups = typed_files(nodes, tables, request)
    known = ids_by_type([(group.id, group.type) for group in groups])
    unclaimed = set(known) - {
        matching(stem(end.name), known) for each in tables for end in each.ends
    }
    ask = stated or request.task == "link"
    tables = [_with_types(each, known, unclaimed, request, ask) for each in tables]
    if not (stated or request.learned.get("typed") or _needs_types(groups, tables)):
        return None
    ends = [pair for each in tables for pair in zip(each.ends, each.types, strict=True)]
    known = ids_by_type([(end, own) for end, own in ends if own]) | known
    for place, (_, (src, dst), (a, b), _) in enumerate(tables):
        tables[place] = tables[place]._replace(
            types=(a or by_ids(src, known), b or by_ids(dst, known))
        )
    main, side_tables = _main_and_sides(tables, request)
    return _joined(request, groups, main, side_tables, list(known))


def _with_types(
    edges: EdgeTable, known: Ids, unclaimed: set[str], request: Request, ask: bool
) -> EdgeTable:
    for end in edges.ends:
        require_filled(end, "node id")
    if request.task == "rating" and not request.learned and edges.rest.get(request.targets[0]):
        request = replace(request, bipartite=True)
    return edges._replace(types=by_names(edges, known, unclaimed, request, ask))


def _needs_types(groups: list[NodeTable], edges: list[EdgeTable]) -> bool:
    src, dst = edges[0].types
    if columns := [(g.id, g.type) for g in groups if isinstance(g.type, Column)]:
        ids = pa.concat_arrays(list(ids_by_type(list(columns)).values()))
        return len(ids.unique()) < len(ids)
    if isinstance(src, Column):
        return len({g.type for g in groups}) != 1
    return src != dst or len({g.type for g in groups}) > 1


def _main_and_sides(
    tables: list[EdgeTable], request: Request
) -> tuple[list[EdgeTable], list[EdgeTable]]:
    """Side tables join users to users or items to items, and are not themselves predicted."""
    rated = request.task == "rating"
    sides = [
        t for t in tables if rated and isinstance(t.types[0], str) and t.types[0] == t.types[1]
    ]
    main = [each for each in tables if not any(each is side for side in sides)]
    given = request.user_graph, request.item_graph
    if not (rated or any(own is not None for own in given)):
        return main, sides
    forms = {each.types for each in main if all(isinstance(own, str) for own in each.types)}
    if request.task not in ("rating", "link") or len(main) != 1 or len(set(*forms)) != 2:
        raise InputError(
            "Ratings, --user-graph and --item-graph need --task rating or link, and one table whose "
            "two ends are two types of node. For numbers on other edges, pass --task edge."
        )
    for own, table in zip(_user_and_item(main[0]), given, strict=True):
        if table is not None:
            edges = EdgeTable.of("", read_table(table, f"{own} graph"), Request(), [])
            sides.append(edges._replace(types=(own, own)))
    return main, sides


def _user_and_item(edges: EdgeTable) -> tuple[str, str]:
    src, dst = map(str, edges.types)
    return (dst, src) if family(dst) == 0 != family(src) else (src, dst)


def _cells(own: EndType, count: int, types: list[str]) -> pa.Array:
    """Each row's type, spelt as it is in `types`."""
    names, codes = (
        coded(own.folded) if isinstance(own, Column) else ([own or ""], np.zeros(count, int))
    )
    return texts([matching(name, types) or name for name in names]).take(codes)


def _joined(
    request: Request,
    groups: list[NodeTable],
    main: list[EdgeTable],
    sides: list[EdgeTable],
    types: list[str],
) -> Resolved:
    written = next((g.type for g in groups if isinstance(g.type, Column)), None)
    type_name = written.name if written else _TYPE

    def keyed(table: Table, ids: Column, own: EndType) -> Keyed:
        column = Column(
            type_name, _cells(own, len(ids), types), ids.file, ids.lines, kind="category"
        )
        keys = pc.binary_join_element_wise(column.values, ids.text, JOINT)
        return Keyed(replace(table, columns=table.columns | {type_name: column}), ids, keys)

    shared = {*map(plain_name, [*request.targets, *request.learned.get("targets", [])]), *_SPLITS}
    shared |= set(map(plain_name, [*request.ignore, *request.feature, request.split_column or ""]))
    listed = [keyed(*group) for group in _with_own_columns(groups, shared)]
    ends = [
        keyed(Table(end.file, len(end)), end, own)
        for each in (*main, *sides)
        for end, own in zip(each.ends, each.types, strict=True)
    ]
    filed = {name for part in listed for name in part.table[type_name].values.unique().to_pylist()}
    parts = listed + [_implied(end, type_name, filed) for end in ends]
    nodes = join(parts, [*request.ignore, *request.learned.get("ignore", [])], typed=True)
    kinds = replace(nodes.table[type_name], kind="category")
    found: dict[str, Any] = {"typed": True, "node_type": type_name, "targets": request.targets}
    found["by_file"] = len(main) > 1 or request.learned.get("by_file", False)
    found["ids"] = sorted({group.id.name for group in groups})
    found["columns"] = {
        name: sorted({column for g in groups if g.type == name for column in g.columns})
        for name in (g.type for g in groups if isinstance(g.type, str))
    }
    found["end_types"] = {
        "/".join(plain_name(end.name) for end in each.ends): each.types
        for each in main
        if all(isinstance(own, str) for own in each.types)
    }
    if len(main) == 1 and len(set(*found["end_types"].values())) == 2:
        # Users come first.
        found["bipartite"] = _user_and_item(main[0])
        nodes = nodes.sorted_by(to_numpy(pc.not_equal(kinds.text, found["bipartite"][0])))
        kinds = nodes.table[type_name]
    ids = Column("id", pc.list_element(pc.split_pattern(nodes.keys, "\0", max_splits=1), 1))
    files = listing(dict.fromkeys(f"{group.id.file}" for group in groups))
    places = [resolve(end.id, end.keys, nodes, files) for end in ends]
    src, dst = (np.concatenate(places[side : 2 * len(main) : 2]) for side in (0, 1))
    around = None
    if sides:
        a, b = (np.concatenate(places[2 * len(main) + side :: 2]) for side in (0, 1))
        around = a, b, np.concatenate(list(map(_side_weights, sides)))
    attributes, end_columns, edge_keys = _stacked_edges(main, request, kinds, (src, dst))
    nodes, node_keys, problems = _predicted_rows(request, nodes, groups, kinds, found)
    names = [kinds, ids]
    return Resolved(
        nodes, node_keys, names, (src, dst), end_columns, edge_keys, attributes, found,
        sides=around, problems=problems,
    )  # fmt: skip


def _with_own_columns(groups: list[NodeTable], shared: set[str]) -> list[NodeTable]:
    """A user's `age` is not a film's, so a name that several types use gets its type in front."""
    uses = Counter(
        name
        for name, _ in {
            (plain_name(c.name), g.type) for g in groups if isinstance(g.type, str) for c in g.table
        }
    )

    def own(group: NodeTable, column: Column) -> Column:
        clashes = uses[plain_name(column.name)] > 1 and plain_name(column.name) not in shared
        return replace(column, name=f"{group.type} {column.name}") if clashes else column

    return [
        g._replace(table=Table.of(g.table.file, g.table.length, [own(g, c) for c in g.table]))
        for g in groups
    ]


def _implied(end: Keyed, type_name: str, filed: set[str]) -> Keyed:
    """The nodes at an end whose types have no table."""
    unfiled = ~to_numpy(pc.is_in(end.table[type_name].values, texts(sorted(filed))))
    codes = to_numpy(end.keys.dictionary_encode().indices)
    # Codes are dealt in order of first mention.
    first = np.diff(np.maximum.accumulate(codes), prepend=-1) > 0
    rows = np.flatnonzero(first & unfiled)
    return Keyed(end.table.take(rows), end.id.take(rows), end.keys.take(rows))


def _side_weights(edges: EdgeTable) -> Array:
    column = roles.edge_weight(edges.rest, Request())
    return weights_of(column, *edges.ends) if column else np.ones(edges.rest.length)


def _stacked_edges(
    main: list[EdgeTable], request: Request, kinds: Column, ends: tuple[Array, Array]
) -> tuple[Table, tuple[Column, Column], list[Column]]:
    """The rows of all the tables: their other columns, their ends, and what identifies them."""
    if len(main) == 1 and not request.learned.get("by_file"):
        _, (src, dst), (a, b), rest = main[0]
        stated = [
            own
            for own in (a, b)
            if isinstance(own, Column) and own.name not in (src.name, dst.name)
        ]
        return rest, (src, dst), [*stated[:1], src, *stated[1:], dst]
    tables = []
    for name, (src, _), _, rest in main:
        relation = rest.get(request.edge_type) or roles.edge_type(rest, Request())
        weight = rest.get(request.weight) or roles.edge_weight(rest, Request(ignore=request.ignore))
        constant = Column(
            "", texts([name or file_stem(rest)]).take(np.zeros(len(src), int)), src.file
        )
        own = [replace(relation or constant, name=_RELATION)]
        own += [replace(weight, name="weight")] if weight else []
        tables.append(Table.of(rest.file, rest.length, [*own, *rest.without(relation, weight)]))
    if any("weight" in table.columns for table in tables):
        for table in tables:
            table.columns.setdefault("weight", Column("weight", pa.array(np.ones(table.length))))
    src, dst = (
        replace(stacked_column([each.ends[side] for each in main]), name=name)
        for side, name in enumerate(("source", "target"))
    )
    a, b = (
        replace(kinds.take(own), name=f"{end.name}_type")
        for own, end in zip(ends, (src, dst), strict=True)
    )
    return stacked(tables), (src, dst), [a, src, b, dst]


def _predicted_rows(
    request: Request, nodes: Joined, groups: list[NodeTable], kinds: Column, found: dict[str, Any]
) -> tuple[Joined, list[Column], dict[int, str]]:
    """Only types that have a target are predicted. In a table of all types, the others get a note."""
    subjects = request.learned.get("subjects")
    if subjects is None:
        targets = [c for c in map(nodes.table.get, request.targets) if c and c.is_scalar]
        filled = np.any([c.filled for c in targets], axis=0) if targets else slice(None)
        subjects = sorted(kinds.text.take(np.arange(len(kinds))[filled]).unique().to_pylist())
    found["subjects"] = subjects
    row_types, ids = kinds.take(nodes.item_of_row), nodes.written
    wanted = to_numpy(pc.is_in(row_types.text, texts(subjects)))
    if groups and isinstance(written := groups[0].type, Column):
        rows = len(written) if len(groups) == 1 else len(wanted)
        keys = [written, ids.head(rows)] if len(groups) == 1 else [row_types, ids]
        problems = dict.fromkeys(
            np.flatnonzero(~wanted[:rows]).tolist(), "no node of this type has a target"
        )
        return (
            nodes._replace(item_of_row=np.where(wanted, nodes.item_of_row, -1)[:rows]),
            keys,
            problems,
        )
    shown = np.flatnonzero(wanted)
    spelt = {group.id.name for group in groups if group.type in subjects}
    keys = [replace(ids.take(shown), name=spelt.pop() if len(spelt) == 1 else "id")]
    if len(subjects) > 1:
        keys.insert(0, replace(row_types.take(shown), name="type"))
    return nodes._replace(item_of_row=nodes.item_of_row[shown]), keys, {}
