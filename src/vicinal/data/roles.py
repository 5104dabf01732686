"""Find the columns that hold structure: ids, the ends of edges, and weights."""

import pyarrow as pa
import pyarrow.compute as pc

from vicinal.data.features import ID_WORDS
from vicinal.data.source import Request
from vicinal.data.table import Column, Table, name_words, plain_name
from vicinal.errors import InputError, listing

_END_WORDS = [
    ("source", "target"), ("source", "destination"), ("src", "dst"), ("src", "dest"),
    ("src", "tgt"), ("from", "to"), ("sender", "receiver"), ("sender", "recipient"),
    ("origin", "destination"), ("head", "tail"), ("start", "end"), ("citing", "cited"),
    ("payer", "payee"), ("follower", "followee"), ("parent", "child"),
    ("u", "v"), ("1", "2"), ("a", "b"),
]  # fmt: skip
_NODE_WORDS = {*ID_WORDS, "node", "vertex"} - {"unnamed", "index"}


def common(many: pa.Array, few: pa.Array) -> pa.Array:
    """The distinct values that both hold. Only `few` is hashed."""
    return many.filter(pc.is_in(many, few)).unique()


def _share_among(column: Column, ids: list[pa.Array]) -> float:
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
    for first, second in _END_WORDS:
        pairs = [
            (column, by_words[twin])
            for words, column in by_words.items()
            if first in words
            and (twin := tuple(second if word == first else word for word in words)) in by_words
        ]
        # `source` and `target` come before `source_type` and `target_type`.
        exact = [pair for pair in pairs if set(name_words(pair[0].name)) <= {first, *_NODE_WORDS}]
        if len(exact or pairs) == 1 and (exact or first != "start"):
            return (exact or pairs)[0]
    if len(columns) == 2 or not table.has_header:
        return columns[0], columns[1]
    ids = [c.text for nodes in node_tables for c in nodes if c.is_scalar and _is_key(c)]
    ends = [column for column in columns if _share_among(column, ids) > 0.9]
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


def edge_type(table: Table) -> Column | None:
    wanted = {"type", "edgetype", "relation", "relationtype", "rel"}
    return next((c for c in table if plain_name(c.name) in wanted and c.is_scalar), None)


def _is_key(column: Column) -> bool:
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
    called_id = [c for c in columns if _NODE_WORDS & set(name_words(c.name))]
    if len(called_id) == 1 and len(common(called_id[0].text, edge_ids)) == len(edge_ids) > 0:
        return called_id[0]
    matches = {
        column.name: len(common(column.text, edge_ids))
        for column in columns
        if _is_key(column) or any(column is each for each in called_id)
    }
    best = max(matches.values(), default=0)
    # A column that is called an id wins even if a few edges miss it, so that those get reported.
    choices = [c for c in called_id if matches[c.name] > best / 2]
    most = max((matches[c.name] for c in choices), default=best)
    choices = [c for c in choices or columns if best and matches.get(c.name) == most]
    if not choices:
        exact = [c for c in called_id if set(name_words(c.name)) <= _NODE_WORDS]
        choices = exact or called_id or [c for c in columns[:1] if c.name in matches]
    if choices and all(column.text.equals(choices[0].text) for column in choices):
        return choices[0]
    raise InputError(
        f"Which column of {table.file} holds the node ids? Choose from "
        f"{listing(column.name for column in choices or columns)} with --id."
    )
