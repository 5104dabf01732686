"""Find the columns that hold structure: ids, the ends of edges, and weights."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from vicinal.data import cells
from vicinal.data.source import Request
from vicinal.data.table import Column, Table, name_words, plain_name
from vicinal.data.type_words import END_WORDS, ID_WORDS, NODE_WORDS, family, stem
from vicinal.errors import InputError, listing

_TIMES = {"time", "t", "ts", "datetime", "unixtime", "year", "day", "when", "created", "since"}
_MOST_GUESSED_TYPES = 20
TELLING_EDGES = 250_000
"""So many edges show which column of a node table they refer to."""


def common(many: pa.Array, few: pa.Array) -> pa.Array:
    """The distinct values that both hold. Only `few` is hashed."""
    return many.filter(pc.is_in(many, few)).unique()


def share_among(column: Column, ids: list[pa.Array]) -> float:
    sample = column.head(5000).text
    known = pa.concat_arrays([sample[:0], *(common(own, sample) for own in ids)])
    return pc.mean(pc.is_in(sample, known)).as_py() or 0.0


def edge_ends(table: Table, request: Request, node_tables: list[Table]) -> tuple[Column, Column]:
    src, dst = request.column("src", table), request.column("dst", table)
    if src and dst:
        return src, dst
    if request.src or request.dst:
        raise InputError("Give both --src and --dst, or neither.")
    columns = [column for column in table if column.is_scalar]
    if len(columns) < 2:
        raise InputError(f"{table.file} needs two columns, for the two ends of each edge.")
    by_words = {tuple(name_words(column.name)): column for column in columns}
    for first, second in END_WORDS:
        pairs = [
            (column, by_words[twin])
            for words, column in by_words.items()
            if first in words
            and (twin := tuple(second if word == first else word for word in words)) in by_words
        ]
        # `source` and `target` come before `source_type` and `target_type`.
        exact = [pair for pair in pairs if set(name_words(pair[0].name)) <= {first, *NODE_WORDS}]
        if len(exact or pairs) == 1 and (exact or first != "start"):
            return (exact or pairs)[0]
    if len(columns) == 2 or not table.has_header:
        return columns[0], columns[1]
    ids = [c.text for nodes in node_tables for c in nodes if c.is_scalar and is_key(c)]
    ends = [column for column in columns if share_among(column, ids) > 0.9]
    if len(ends) == 2:
        return ends[0], ends[1]
    nouns = [c for c in columns if family(stem(c.name)) is not None]
    called_id = [c for c in columns if ID_WORDS & set(name_words(c.name)) and stem(c.name)]
    for ends in (nouns, called_id, [c for c in nouns if family(stem(c.name)) in (0, 1)]):
        if len(ends) == 2:
            return ends[0], ends[1]
    raise InputError(
        f"Which columns of {table.file} hold the two ends of an edge? Choose from "
        f"{listing(table.columns)} with --src and --dst."
    )


def edge_weight(table: Table, request: Request) -> Column | None:
    if request.weight:
        return table[request.weight]
    if "weight" in request.learned:
        # A model that was fitted with weights needs them, and one fitted without ignores them.
        name = request.learned["weight"]
        return table[name] if name and table.length else None
    ignored = {plain_name(name) for name in request.ignore}
    wanted = {"weight", "weights", "edgeweight"} - ignored
    return next((column for column in table if plain_name(column.name) in wanted), None)


def _called(table: Table, names: Collection[str], spoken_for: list[str]) -> Column | None:
    taken = set(map(plain_name, spoken_for))
    found = (c for c in table if c.is_scalar and plain_name(c.name) not in taken)
    return next((c for c in found if plain_name(c.name) in names), None)


def edge_type(table: Table, request: Request) -> Column | None:
    names = "type", "edgetype", "etype", "relation", "relationtype", "rel", "predicate"
    return request.column("edge_type", table) or _called(table, names, request.ignore)


def node_type(table: Table, request: Request) -> Column | None:
    """A column that is merely called `type` counts if it is filled, and has few values."""
    if request.node_type or request.learned:
        return table.get(request.node_type or request.learned.get("node_type"))
    spoken_for = [*request.ignore, *request.targets]
    column = _called(table, ("nodetype", "ntype", "entitytype"), spoken_for)
    if column or not (column := _called(table, ("type", "kind"), spoken_for)):
        return column
    few = pc.count_distinct(column.text).as_py() <= _MOST_GUESSED_TYPES
    return column if few and column.filled.all() else None


def end_type(table: Table, end: Column, side: int) -> Column | None:
    """`source_type`, for the first side, or whatever else is named after this end."""
    own = "".join(word for word in name_words(end.name) if word not in ID_WORDS)
    stems = own, *(pair[side] for pair in END_WORDS)
    return _called(table, {s + tail for s in stems for tail in ("type", "nodetype")}, [])


def edge_time(table: Table, request: Request) -> Column | None:
    """The only column of dates, or called a time, or of Unix times in a file with no header."""
    if request.time:
        return table[request.time]
    ignored = set(map(plain_name, request.ignore))
    columns = [c for c in table if c.is_scalar and plain_name(c.name) not in ignored]
    found = [c for c in columns if cells.looks_like_dates(c.head(5000))]
    found = found or [c for c in columns if _names_a_time(c.name)]
    found = found or [c for c in columns if not table.has_header and _is_unix_time(c)]
    if len(found) > 1:
        raise InputError(
            f"Which column of {table.file} says when an edge appeared? Choose from "
            f"{listing(c.name for c in found)} with --time, or --ignore them for a random split."
        )
    return found[0] if found else None


def _is_unix_time(column: Column) -> bool:
    """Seconds or milliseconds, from 1980 to 2100."""
    values = cells.numbers(column.head(5000)).values
    return any(((values > 3.1e8 * unit) & (values < 4.1e9 * unit)).all() for unit in (1, 1000))


def _names_a_time(name: str) -> bool:
    words = name_words(name)
    return plain_name(name) in _TIMES or words[-1:] in (["timestamp"], ["date"], ["at"])


def is_key(column: Column) -> bool:
    """Whether its first cells are mostly distinct."""
    sample = column.head(5000).text
    return bool(pc.count_distinct(sample).as_py() > 0.5 * len(sample))


def id_column(table: Table, request: Request, edge_ids: pa.Array) -> Column:
    """The column of a node table whose values the edges refer to. `edge_ids` are distinct."""
    named = table.get(request.id or request.learned.get("id"))
    if named or (request.id and len(request.nodes) == 1):
        return named or table[request.id or ""]
    if not table.length and len(request.nodes) == 1:
        raise InputError(f"{table.file} has a header but no rows.")
    columns = [column for column in table if column.is_scalar]
    called_id = [c for c in columns if NODE_WORDS & set(name_words(c.name))]
    if len(called_id) == 1 and len(common(called_id[0].text, edge_ids)) == len(edge_ids) > 0:
        return called_id[0]
    matches = {
        column.name: len(common(column.text, edge_ids))
        for column in columns
        if is_key(column) or any(column is each for each in called_id)
    }
    best = max(matches.values(), default=0)
    # A column that is called an id wins even if a few edges miss it, so that those get reported.
    choices = [c for c in called_id if matches[c.name] > best / 2]
    most = max((matches[c.name] for c in choices), default=best)
    choices = [c for c in choices or columns if best and matches.get(c.name) == most]
    if not choices:
        exact = [c for c in called_id if set(name_words(c.name)) <= NODE_WORDS]
        choices = exact or called_id or [c for c in columns[:1] if c.name in matches]
    if choices and all(column.text.equals(choices[0].text) for column in choices):
        return choices[0]
    raise InputError(
        f"Which column of {table.file} holds the node ids? Choose from "
        f"{listing(column.name for column in choices or columns)} with --id."
    )
