"""Find the node, edge, graph or molecule that the user asks about."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from vicinal.data.molecules import AT_ONCE
from vicinal.data.names import AMBIGUOUS, UNKNOWN, Names, texts
from vicinal.data.read import read, read_in_pieces
from vicinal.data.source import Request, Source
from vicinal.data.table import to_numpy
from vicinal.errors import InputError, listing
from vicinal.graph.arrays import Array


class Subject(NamedTuple):
    """An item of `source`, its row among `source.keys`, and what to call it."""

    source: Source
    item: int
    row: int
    title: str


def holds_molecules(source: Source) -> bool:
    return "hydrogens" in source.roles


@contextmanager
def without_repeated_warnings() -> Iterator[None]:
    """For work on data whose faults have been reported already."""
    log = logging.getLogger("vicinal.data")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def find(request: Request, node: Any, row: int | None) -> Subject:
    if row is not None:
        return _by_row(request, row)
    if request.task == "edge":
        raise InputError("This model predicts for edges, so name a row of the edges with --row.")
    wanted = str(node).strip()
    return _graph(request, wanted) if request.task == "graph" else _node(read(request), wanted)


def _by_row(request: Request, number: int) -> Subject:
    """Of a long file of molecules, only the run that holds the row is parsed."""
    pieces = read_in_pieces(request)
    place = min((number - 1) // AT_ONCE, len(pieces) - 1)
    source, before = pieces[place](), place * AT_ONCE
    if number > (count := before + len(source.keys[-1])):
        raise InputError(
            f"There is no row {number}: {source.keys[-1].file} has {count:,} data rows, and --row "
            "counts them from 1."
        )
    return _at(source, number - 1 - before, number)


def _graph(request: Request, wanted: str) -> Subject:
    for place, piece in enumerate(read_in_pieces(request)):
        source = piece()
        for key in source.keys:
            if len(rows := np.flatnonzero(to_numpy(pc.equal(key.text, wanted)))):
                return _at(source, int(rows[0]), place * AT_ONCE + int(rows[0]) + 1)
    key = source.keys[0]
    raise InputError(
        f"No {_noun(source)} {wanted!r} in {key.file}. Pass a value of the column {key.name!r} "
        f"({listing(map(repr, key.head(3).text.to_pylist()))}), or a row's number with --row."
    )


def _node(source: Source, wanted: str) -> Subject:
    names = Names.of(source)
    node = int(names.find(texts([wanted]))[0])
    for kind in filter(None, names.type_names):
        if node < 0 and wanted.casefold().startswith(prefix := f"{kind}:".casefold()):
            node = int(names.find(texts([wanted[len(prefix) :].strip()]), texts([kind]))[0])
    if node == AMBIGUOUS:
        alike = np.flatnonzero(to_numpy(pc.equal(names.ids, wanted)))
        raise InputError(
            f"Several nodes have the id {wanted!r}. Pass one of: {listing(spelt(names, alike))}."
        )
    if node == UNKNOWN:
        examples = spelt(names, np.arange(min(3, len(names))))
        raise InputError(
            f"No node {wanted!r} in {source.nodes.file}. Pass an id as it is written there, such "
            f"as {listing(map(repr, examples))}."
        )
    rows = [node] if source.item_of_row is None else np.flatnonzero(source.item_of_row == node)
    if not len(rows):
        raise InputError(
            f"The model does not predict for nodes of the type {names.type_cells[node].as_py()!r}. "
            "Choose a node that `predict` gives a row for."
        )
    return _at(source, int(rows[0]), int(rows[0]) + 1)


def _at(source: Source, row: int, number: int) -> Subject:
    item = row if source.item_of_row is None else int(source.item_of_row[row])
    if item < 0:
        raise InputError(
            f"Row {number} of {source.keys[-1].file} has no prediction to explain: "
            f"{source.problems[row]}. Choose another row."
        )
    if source.level == "node":
        return Subject(source, item, row, f"node {spelt(Names.of(source), np.array([item]))[0]}")
    name = source.keys[0].cell(row)
    if source.ends is not None:
        ends = spelt(Names.of(source), np.array([end[item] for end in source.ends]))
        name = joiner(source).join(ends)
    return Subject(source, item, row, f"{_noun(source)} {name} (row {number})")


def _noun(source: Source) -> str:
    return "molecule" if holds_molecules(source) else source.level


def joiner(source: Source) -> str:
    return " -> " if source.roles.get("directed") else " - "


def spelt(names: Names, nodes: Array) -> list[str]:
    """Ids as `--node` takes them: with their type in front, where there are several types."""
    own = names[nodes]
    if len(names.type_names) < 2:
        return own.ids.to_pylist()
    pairs = zip(own.type_cells.to_pylist(), own.ids.to_pylist(), strict=True)
    return [f"{kind}:{name}" for kind, name in pairs]


def node_names(source: Source, nodes: Array) -> list[str]:
    """Where a graph's nodes have no ids, as atoms have none, they are numbered from 1."""
    if source.level != "graph":
        return spelt(Names.of(source), nodes)
    if source.names:
        return source.names[-1].text.take(nodes).to_pylist()
    return [str(number + 1) for number in range(len(nodes))]
