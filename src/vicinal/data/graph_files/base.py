"""What a reader of a graph file returns, and the steps that the readers share."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicinal.data import cells
from vicinal.data.table import Column, Table, plain_name, positions, to_numpy
from vicinal.data.tables import as_arrow
from vicinal.errors import InputError
from vicinal.graph.arrays import Array

log = logging.getLogger(__name__)

ENDS = "source", "target"


class GraphFile(NamedTuple):
    """Edges with the columns `source` and `target`, and every node with the column `id`.

    An edge list keeps its own names for the ends.

    Attributes:
        mutual: Whether the file says that each row is an arc both ways.
        implied: Whether the nodes are merely those that the edges name.
    """

    edges: Table
    nodes: Table
    directed: bool
    mutual: bool = False
    implied: bool = False

    def arcs(self) -> Table:
        """The edges, for a graph that is to be read as directed."""
        return mirrored(self.edges, np.ones(self.edges.length, bool)) if self.mutual else self.edges


@dataclass
class Records:
    """Nodes or edges as a parser meets them: their id or ends, and any other attributes."""

    file: str
    key_names: tuple[str, ...]
    keys: list[tuple[Any, ...]] = field(default_factory=list)
    attributes: list[Mapping[Any, Any]] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)

    def add(self, keys: tuple[Any, ...], attributes: Mapping[Any, Any], line: int) -> None:
        if None in keys:
            raise InputError(
                f"{self.file}, row {line}: this {'node' if len(keys) == 1 else 'edge'} has no "
                f"{self.key_names[keys.index(None)]}. Give it one, or remove it."
            )
        self.keys.append(keys)
        self.attributes.append(attributes)
        self.lines.append(line)

    def table(self) -> Table:
        found = {name: [keys[at] for keys in self.keys] for at, name in enumerate(self.key_names)}
        for name in dict.fromkeys(name for own in self.attributes for name in own):
            free = str(name)
            while free in found:
                free += ".1"
            found[free] = [own.get(name) for own in self.attributes]
        lines = np.array(self.lines, int)
        columns = (Column(name, _values(own), self.file, lines) for name, own in found.items())
        return Table.of(self.file, len(lines), columns)


def _values(found: list[Any]) -> Any:
    """Arrays of one length are a matrix, whose whole numbers cannot be mistaken for indices."""
    if not found:
        return pa.array([], pa.large_string())
    if not any(hasattr(kind, "__array__") for kind in set(map(type, found))):
        return as_arrow(found)
    shapes = {np.shape(cell) for cell in found}
    if len(shapes) == 1 and shapes.pop() and np.asarray(found[0]).dtype.kind in "biuf":
        return np.stack(found).reshape(len(found), -1).astype(np.float64)
    return as_arrow([cell.tolist() if hasattr(cell, "tolist") else cell for cell in found])


def assembled(edges: Table, nodes: Table, one_way: Array | bool) -> GraphFile:
    """`one_way` says which edges are directed. Among those, any other becomes an arc each way."""
    edges, directed = weighted(edges), bool(np.any(one_way))
    if directed and not np.all(one_way):
        edges = mirrored(edges, ~np.asarray(one_way))
    return GraphFile(edges, nodes, directed, mutual=not directed)


def changed(table: Table, old: Column, **changes: Any) -> Table:
    """The table with one column's name or values changed."""
    columns = (replace(old, **changes) if column is old else column for column in table)
    return replace(table, columns={column.name: column for column in columns})


def mirrored(edges: Table, rows: Array) -> Table:
    """Add the reverse of each of these rows. The ends are the first two columns."""
    src, dst = list(edges)[:2]
    back = np.flatnonzero(rows & to_numpy(pc.not_equal(src.text, dst.text)))
    both = edges.take(np.concatenate([np.arange(edges.length), back]))
    for end, other in ((src, dst), (dst, src)):
        values = pa.concat_arrays([end.text, other.text.take(back)])
        both = changed(both, both[end.name], values=values)
    return both


def weighted(edges: Table) -> Table:
    """An edge without a weight weighs 1. Signed values are an edge feature instead."""
    column = next((c for c in edges if plain_name(c.name) == "weight" and c.is_scalar), None)
    if column is None:
        return edges
    if not column.filled.any():
        return edges.without(column)
    values, unread = cells.numbers(column)
    if unread.any():
        return edges
    name = "weight"
    if (values < 0).any():
        name = "signed_weight"
        log.warning(
            f"{edges.file} has negative weights, which cannot scale an average over neighbours. "
            f"Every edge weighs 1, and the values are the edge feature {name!r}."
        )
    return changed(edges, column, name=name, values=pa.array(np.nan_to_num(values, nan=1)))


def named_by_label(edges: Table, nodes: Table) -> tuple[Table, Table]:
    """Where a format only numbers its nodes, labels that tell them all apart are their ids."""
    ids, label = nodes["id"], nodes.columns.get("label")
    if label is None or not (label.is_scalar and label.filled.all()):
        return edges, nodes
    if min(len(label.text.unique()), len(ids.text.unique())) < nodes.length:
        return edges, nodes
    for end in map(edges.__getitem__, ENDS):
        found = positions(end.text, ids.text)
        if found.min(initial=0) < 0:
            row = int(np.argmin(found))
            raise InputError(
                f"{end.where(row)}: no node has the id {end.cell(row)!r}. Add that node, or "
                "remove this edge."
            )
        edges = changed(edges, end, values=label.text.take(found))
    return edges, changed(nodes.without(label), ids, values=label.text)


def prefixed(side: str, ids: pa.Array) -> pa.Array:
    """Ids for one side of a two-mode graph, whose sides are numbered separately."""
    return pc.utf8_replace_slice(ids.cast(pa.large_string()), 0, 0, f"{side} ")
