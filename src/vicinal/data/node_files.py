"""Decide which type of node each table of nodes describes."""

from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from vicinal.data import roles
from vicinal.data.end_types import EdgeTable, EndType, Ids
from vicinal.data.names import coded
from vicinal.data.node_tables import require_filled
from vicinal.data.source import Named, Request
from vicinal.data.table import Column, Table, plain_name
from vicinal.data.type_words import matching, stem, unlike
from vicinal.errors import InputError, listing

_SAME_IDS, _CLEAR_LEAD = 0.9, 0.1


class NodeTable(NamedTuple):
    """Its other columns, its ids, and its one type or the column of them."""

    table: Table
    id: Column
    type: Column | str

    @property
    def columns(self) -> set[str]:
        return set(map(plain_name, self.table.columns))


def file_stem(table: Table) -> str:
    return Path(table.file).name.partition(".")[0]


def typed_files(nodes: list[Named], edges: list[EdgeTable], request: Request) -> list[NodeTable]:
    ends = [end for each in edges for end in each.ends]
    words = list(dict.fromkeys(filter(None, (stem(end.name) for end in ends))))
    mentioned = pa.concat_arrays([end.head(roles.TELLING_EDGES).text for end in ends]).unique()
    found = [_by_names(*named, words, mentioned, request) for named in nodes]
    named = [own for own in found if isinstance(own.type, str) and own.type]
    # An end such as `user_id`, beside a table of items, is a type that may have an unnamed table.
    types = [str(own.type) for own in named]
    stems = [(end, matching(word := stem(end.name), types) or word) for end in ends]
    stems = [
        (end, word) for end, word in stems if any(word == own or unlike(word, own) for own in types)
    ]
    known = ids_by_type([*((own.id, own.type) for own in named), *stems])
    for place, own in enumerate(found):
        if not own.type:
            typed = [each for each in found if isinstance(each.type, str) and each.type]
            found[place] = own._replace(type=_by_contents(own, typed, known, request))
    return found


def _by_names(
    name: str, table: Table, words: list[str], mentioned: pa.Array, request: Request
) -> NodeTable:
    """With an empty type, if no name gives one."""
    column = None if name else roles.node_type(table, request)
    meant = name.lower() or matching(stem(file_stem(table)), words)
    ids = _id_column(table.without(column), meant, words, mentioned, request)
    meant = meant or matching(stem(ids.name), words)
    # In a file of one type, a `type` column is one of its features.
    if column and (request.node_type or not meant):
        require_filled(column, "type")
        return NodeTable(table.without(ids, column), ids, column)
    return NodeTable(table.without(ids), ids, meant or "")


def _id_column(
    table: Table, meant: str | None, words: list[str], mentioned: pa.Array, request: Request
) -> Column:
    learned = [own for own in map(table.get, request.learned.get("ids", [])) if own]
    own = [c for c in table if c.is_scalar and matching(stem(c.name), [meant] if meant else words)]
    own = [c for c in own if roles.is_key(c) and (learned or roles.share_among(c, [mentioned]))]
    choices = next((each for each in (own, learned) if len(each) == 1), None)
    return choices[0] if choices and not request.id else roles.id_column(table, request, mentioned)


def _by_contents(own: NodeTable, typed: list[NodeTable], known: Ids, request: Request) -> str:
    """The type whose columns or ids it shares or, failing that, a new one named after its file."""
    columns = {name: set(names) for name, names in request.learned.get("columns", {}).items()}
    for each in typed:
        columns[str(each.type)] = columns.get(str(each.type), set()) | each.columns
    whole = [name for name, names in columns.items() if own.columns and own.columns <= names]
    if len(whole) == 1:
        return whole[0]
    if len(known) > 1:
        return _by_ids(own, known)
    for each in typed:
        alike = own.columns & each.columns or not (own.columns and each.columns)
        if alike or len(roles.common(each.id.text, own.id.text)):
            return str(each.type)
    return file_stem(own.table).lower()


def _by_ids(own: NodeTable, known: Ids) -> str:
    ids = own.id.text.unique()
    shared = {name: len(roles.common(held, ids)) for name, held in known.items()}
    fits = {
        name: count / (len(ids) + len(known[name]) - count)
        for name, count in shared.items()
        if count
    }
    best, *rest = sorted(fits, key=lambda name: -fits[name]) or [file_stem(own.table).lower()]
    if rest and not fits[best] >= max(_SAME_IDS, fits[rest[0]] + _CLEAR_LEAD):
        raise InputError(
            f"Which type of node does {own.table.file} describe? Its ids occur among: "
            f"{listing(fits)}. Say which, as in --nodes {best}={own.table.file}."
        )
    return best


def ids_by_type(columns: list[tuple[Column, EndType]]) -> Ids:
    found: dict[str, list[pa.Array]] = {}
    for ids, own in columns:
        names, codes = coded(own.folded) if isinstance(own, Column) else ([str(own)], None)
        for code, name in enumerate(names):
            part = ids.text if codes is None else ids.text.filter(codes == code)
            found.setdefault(matching(name, found) or name, []).append(part)
    return {name: pa.concat_arrays(parts).unique() for name, parts in found.items()}
