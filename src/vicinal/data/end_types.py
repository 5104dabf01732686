"""Decide which type of node each end of an edge table refers to."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from vicinal.data import cells, roles
from vicinal.data.names import whole_numbers
from vicinal.data.source import Request
from vicinal.data.table import Column, Table, plain_name
from vicinal.data.type_words import matching, same_word, stem, unlike
from vicinal.errors import InputError, listing

_LEAST_TELLING_ROWS = 50

Ids = dict[str, pa.Array]
"""The ids that are known for each type."""
EndType = Column | str | None
"""A column of types, one type for every row, or nothing if only the ids can tell."""


class EdgeTable(NamedTuple):
    """A table of edges, its two ends, their types, and its other columns."""

    name: str
    ends: tuple[Column, Column]
    types: tuple[EndType, EndType]
    rest: Table

    @classmethod
    def of(cls, name: str, table: Table, request: Request, nodes: list[Table]) -> "EdgeTable":
        """`name` is the relation, or `TYPE:RELATION:TYPE`."""
        src, dst = roles.edge_ends(table, request, nodes)
        stated = roles.end_type(table, src, 0), roles.end_type(table, dst, 1)
        if len(parts := [part.strip() for part in name.split(":")]) == 3:
            return cls(
                parts[1], (src, dst), (parts[0].lower(), parts[2].lower()), table.without(src, dst)
            )
        if not all(stated):
            stated = None, None
        return cls(name, (src, dst), stated, table.without(src, dst, *stated))


def by_names(
    edges: EdgeTable, known: Ids, unclaimed: set[str], request: Request, ask: bool
) -> tuple[EndType, EndType]:
    """The types that the columns' names give. With `ask`, doubt is an error."""
    if all(edges.types):
        return edges.types
    learned = request.learned.get("end_types", {})
    if found := learned.get("/".join(plain_name(end.name) for end in edges.ends)):
        return found[0], found[1]
    words = [stem(end.name) for end in edges.ends]
    named = [matching(word, known) for word in words]
    apart = request.bipartite
    if apart is None and len(learned) == 1 and len(set(only := next(iter(learned.values())))) == 2:
        # Other names for the one kind of table that the model knows.
        swapped = matching(words[0], only) == only[1] or matching(words[1], only) == only[0]
        return (only[1], only[0]) if swapped else (only[0], only[1])
    if not (_apart(edges, words, named, known, ask) if apart is None else apart):
        return (one := named[0] or named[1]), one
    if not all(words) or same_word(*words):
        words, named = [plain_name(end.name) for end in edges.ends], [None, None]
    # A table of nodes that no column names must be meant by one that holds its ids.
    spare = {name: known[name] for name in unclaimed if name not in named}

    def holding(end: Column) -> str | None:
        found = [name for name, ids in spare.items() if roles.share_among(end, [ids]) > 0.9]
        return found[0] if len(found) == 1 else None

    src, dst = (
        own
        or (holding(end) if spare and roles.share_among(end, list(spare.values())) > 0.9 else word)
        for own, word, end in zip(named, words, edges.ends, strict=True)
    )
    return src, dst


def _apart(
    edges: EdgeTable, words: list[str], named: list[str | None], known: Ids, ask: bool
) -> bool:
    src, dst = edges.ends
    if not all(words) or same_word(*words):
        if ask and not known and not edges.rest.has_header and _numbered_apart(src, dst):
            raise _doubt(src, dst)
        return ask and not known and _never_meet(src, dst)
    if all(named):
        return named[0] != named[1]
    open_ends = [end for end, own in zip(edges.ends, named, strict=True) if not own]
    numbers = whole_numbers(src) and whole_numbers(dst)
    shares = [roles.share_among(end, list(known.values())) for end in open_ends]
    if known and min(shares) > 0.9 and not (numbers and (any(named) or len(known) > 1)):
        return False
    if unlike(*words):
        return any(named) or len(known) != 1 or max(shares) > 0.9
    if not (max(shares) if known else len(roles.common(src.text, dst.text))):
        return any(named) or (ask and not known)
    if ask and numbers:
        raise _doubt(src, dst)
    return False


def _doubt(src: Column, dst: Column) -> InputError:
    return InputError(
        f"In {src.file}, is {src.name} {src.cell(0)} the same node as {dst.name} {src.cell(0)}? "
        "If so, pass --no-bipartite. If they are different types of node, pass --bipartite."
    )


def _numbered_apart(src: Column, dst: Column) -> bool:
    """Users and items that are each counted from 1 reach different heights, and some pairs are equal."""
    if not (len(src) >= _LEAST_TELLING_ROWS and whole_numbers(src) and whole_numbers(dst)):
        return False
    a, b = (cells.numbers(end).values for end in (src, dst))
    return bool((a == b).any() and max(a.max(), b.max()) > 1.25 * min(a.max(), b.max()))


def _never_meet(src: Column, dst: Column) -> bool:
    """Whether no id stands at both ends, although ids repeat at each."""
    sizes = [len(end.text.unique()) for end in (src, dst)]
    telling = len(src) >= max(_LEAST_TELLING_ROWS, 1.5 * max(sizes))
    return telling and not len(roles.common(src.text, dst.text))


def by_ids(end: Column, known: Ids) -> Column | str:
    """The type of an end whose name did not settle it: of all its rows, or of each."""
    if found := matching(word := stem(end.name), known):
        return found
    ids = end.text.unique()
    held = {name: roles.common(own, ids) for name, own in known.items()}
    whole = [name for name, own in held.items() if len(own) == len(ids)]
    if len(whole) == 1 or (whole and not len(ids)):
        return whole[0]
    every = pa.concat_arrays([ids[:0], *held.values()])
    if len(every.unique()) < len(every):
        raise InputError(
            f"The ids in column {end.name!r} of {end.file} could be of several types: "
            f"{listing(name for name, own in held.items() if len(own))}. Name the column after its "
            "type, add source_type and target_type columns, or pass --edges TYPE:RELATION:TYPE=FILE."
        )
    if not len(every):
        return word or next(iter(known), "")
    # An id that no type has goes to the likeliest one, where it is added or reported.
    likeliest = max(held, key=lambda name: len(held[name]))
    names = [name for name, own in held.items() for _ in range(len(own))] + [likeliest]
    places = pc.index_in(end.text, every).fill_null(len(every))
    return Column(end.name, pa.array(names, pa.large_string()).take(places), end.file, end.lines)
