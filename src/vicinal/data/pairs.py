"""Read a table of pairs, and find them among a model's nodes."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from vicinal.data import roles
from vicinal.data.end_types import EdgeTable
from vicinal.data.link_table import relation_code
from vicinal.data.names import AMBIGUOUS, Names, coded, texts
from vicinal.data.relations import relation_names
from vicinal.data.source import Request
from vicinal.data.table import Column, Table, positions
from vicinal.data.tables import TableLike, read_table
from vicinal.data.type_words import matching, stem
from vicinal.errors import InputError, listing
from vicinal.graph.arrays import Array


class Pairs(NamedTuple):
    """Rows of a table. A node or relation that is not known is -1, and `problems` then says so."""

    keys: list[Column]
    rest: Table
    src: Array
    dst: Array
    kind: Array
    problems: dict[int, str]


def read_pairs(
    given: TableLike, request: Request, names: Names, relations: list[str], forms: list[list[str]]
) -> Pairs:
    """`forms` are the source types, relations and target types that the model predicts."""
    edges = EdgeTable.of("", read_table(given, "pairs"), request, [])
    relation = roles.edge_type(edges.rest, request) if relations != [""] else None
    kind = _kinds(edges.rest, relation, request, relations, forms)
    words = [matching(stem(end.name), names.type_names) for end in edges.ends]
    usual = [{form[side] for form in forms} for side in (0, 2)]
    # The columns may stand in either order.
    turned = any(word and word in usual[1 - s] - usual[s] for s, word in enumerate(words))
    found, problems, one_set = [], {}, not request.learned.get("typed")
    for side, (end, stated, word) in enumerate(zip(edges.ends, edges.types, words, strict=True)):
        types = (
            None
            if (one_set and not stated) or len(names.type_names) == 1
            else _types(
                stated,
                word,
                kind,
                [(relations.index(f[1]), f[2 * (side ^ turned)]) for f in forms],
                names,
            )
        )
        found.append(nodes := names.find(end.text, types))
        if (nodes == AMBIGUOUS).any():
            row = int(np.argmax(nodes == AMBIGUOUS))
            raise InputError(
                f"{end.where(row)}: several types of node have the id {end.cell(row)!r}. Add the "
                "columns source_type and target_type."
            )
        absent = np.flatnonzero(nodes < 0)
        for row, cell in zip(absent.tolist(), end.text.take(absent).to_pylist(), strict=True):
            problems[row] = (
                f"{end.name} {cell!r} is not in the graph" if cell else f"{end.name} is blank"
            )
    problems |= dict.fromkeys(
        np.flatnonzero(kind < 0).tolist(), "the model does not predict this relation"
    )
    pairs = zip(edges.types, edges.ends, strict=True)
    keys = [c for c in (*(c for pair in pairs for c in pair), relation) if isinstance(c, Column)]
    src, dst = found[::-1] if turned else found
    return Pairs(keys, edges.rest, src, dst, kind, problems)


def _kinds(
    rest: Table,
    column: Column | None,
    request: Request,
    relations: list[str],
    forms: list[list[str]],
) -> Array:
    predicted = sorted({form[1] for form in forms})
    if column:
        spelt, codes = relation_names(column)
        known = texts([name if name in predicted else None for name in relations])
        return positions(texts(spelt), known).astype(np.int64)[codes]
    chosen = request.relation or predicted
    if len(chosen) > 1:
        raise InputError(
            f"Which relation do the pairs of {rest.file} ask about? Add a column called relation, "
            f"or choose one of {listing(predicted)} with --relation."
        )
    return np.full(rest.length, relations.index(predicted[relation_code(chosen[0], predicted)]))


def _types(
    stated: Column | str | None,
    word: str | None,
    kind: Array,
    ends: list[tuple[int, str]],
    names: Names,
) -> pa.Array | None:
    """Each row's type: as a column says, as the end is called, or as its relation requires."""
    if isinstance(stated, Column):
        spelt, codes = coded(stated.text)
        folded = Column("", texts(spelt)).folded.to_pylist()
        meant = (
            matching(a, names.type_names) or matching(b, names.type_names) or a
            for a, b in zip(spelt, folded, strict=True)
        )
        return texts(list(meant)).take(codes)
    if word:
        return texts([word]).take(np.zeros(len(kind), int))
    required = dict(ends)
    if len(required) < len(set(ends)):
        return None
    return texts([required.get(code, "") for code in range(max(required) + 2)]).take(
        kind % (max(required) + 2)
    )
