"""What the user asks to read, and what every reader returns."""

import os
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from vicinal.data.table import Column, Table
from vicinal.data.tables import TableLike, is_path
from vicinal.errors import InputError, unknown
from vicinal.graph import Graph
from vicinal.graph.arrays import Array


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


class Named(NamedTuple):
    """A table, with the node type or relation that the user gave it, if any."""

    name: str
    table: Any


def _is_table(value: Any) -> bool:
    return is_path(value) or isinstance(value, dict | Table) or hasattr(value, "columns")


def _named(given: Any) -> list[Named]:
    """Takes `NAME=PATH`, and a dict of tables; a dict of columns is one table."""
    if isinstance(given, dict) and given and all(map(_is_table, given.values())):
        return [Named(":".join(map(str, as_list(name))), own) for name, own in given.items()]
    if isinstance(given, str) and not os.path.exists(given):
        name, equals, path = given.partition("=")
        if equals and path and os.sep not in name:
            return [Named(name.strip(), path)]
    return [] if given is None else [Named("", given)]


@dataclass(frozen=True, kw_only=True)
class Request:
    """The files, and whatever about them is not to be inferred.

    Attributes:
        data: One file or folder that holds everything, or the name of a known data set.
            Several such graphs are read as one, with no edges between them.
        edges: A table with a row for each edge or, as a list or a dict, one for each relation.
        nodes: Tables with a row for each node, joined on their ids; or a dict of them by type.
        user_graph, item_graph: Tables of edges among the users and among the items.
        pairs: For a link or rating model, a table of the pairs to score.
        graphs: For many small graphs, a table with a row for each graph.
        graph_column: The column that says which graph a row belongs to.
        id: The column of node ids.
        src, dst, weight: Columns of the edge table.
        node_type, edge_type: The columns that say a node's type and an edge's relation.
        time: The column of edge times, by which links are split.
        bipartite: Whether the two ends of an edge are different types of node.
        relation: The relations whose links are predicted, if not all.
        smiles: The column of SMILES strings.
        directed: Whether an edge carries messages only from `src` to `dst`.
        ignore: Columns that are not features.
        feature: Columns that are features even if they would be left out.
        split_column: A column that says train, validation or test.
        split: `random`, or `scaffold` to keep molecules of one Murcko scaffold together.
        hydrogens: Whether hydrogen atoms are nodes.
        learned: Column names from a model's training, which are used where the files have them.
        task, targets: What is to be predicted, where that is known.
        every: Read only every so many molecules.
        may_rate: Whether the rating task may be inferred.
    """

    data: TableLike = None
    edges: TableLike = None
    nodes: TableLike = None
    graphs: TableLike = None
    user_graph: TableLike = None
    item_graph: TableLike = None
    pairs: TableLike = None
    graph_column: str | None = None
    id: str | None = None
    src: str | None = None
    dst: str | None = None
    weight: str | None = None
    node_type: str | None = None
    edge_type: str | None = None
    time: str | None = None
    bipartite: bool | None = None
    relation: list[str] = field(default_factory=list)
    smiles: str | None = None
    directed: bool = False
    ignore: list[str] = field(default_factory=list)
    feature: list[str] = field(default_factory=list)
    split_column: str | None = None
    split: str = "random"
    hydrogens: bool = False
    learned: dict[str, Any] = field(default_factory=dict)
    task: str | None = None
    targets: list[str] = field(default_factory=list)
    every: int = 1
    may_rate: bool = True

    def __post_init__(self) -> None:
        for name in ("nodes", "ignore", "feature", "targets", "relation"):
            object.__setattr__(self, name, as_list(getattr(self, name)))
        if isinstance(self.edges, list) and len(self.edges) == 1 and is_path(self.edges[0]):
            object.__setattr__(self, "edges", self.edges[0])
        if self.split not in ("random", "scaffold"):
            raise unknown("split", self.split, ["random", "scaffold"])
        if self.split == "scaffold" and self.split_column:
            raise InputError("Pass either --split scaffold or --split-column, not both.")
        if isinstance(self.data, list | tuple) and self.data and all(map(is_path, self.data)):
            object.__setattr__(self, "data", tuple(self.data) if self.data[1:] else self.data[0])

    @property
    def files(self) -> list[TableLike]:
        tables = [named.table for named in (*self.edge_tables, *self.node_tables)]
        sides = self.user_graph, self.item_graph
        return [*self.several, self.data, self.graphs, self.pairs, *sides, *tables]

    @property
    def node_tables(self) -> list[Named]:
        return [named for given in self.nodes for named in _named(given)]

    @property
    def edge_tables(self) -> list[Named]:
        # A list of rows is one table, and a row's cells are not sequences as columns are.
        several = isinstance(self.edges, list | tuple) and all(
            _is_table(own) and not (isinstance(own, dict) and all(map(np.isscalar, own.values())))
            for own in self.edges
        )
        return [n for given in (self.edges if several else [self.edges]) for n in _named(given)]

    @property
    def several(self) -> tuple[TableLike, ...]:
        """The paths, if `data` names more than one graph."""
        return self.data if isinstance(self.data, tuple) and all(map(is_path, self.data)) else ()

    @classmethod
    def names(cls) -> list[str]:
        internal = "learned", "task", "targets", "every", "may_rate"
        return [each.name for each in fields(cls) if each.name not in internal]

    @classmethod
    def of(cls, given: dict[str, Any], **more: Any) -> "Request":
        for name in given:
            if name not in cls.names():
                raise unknown("argument", name, cls.names())
        return cls(**given, **more)

    def column(self, role: str, table: Table) -> Column | None:
        """The column that the user named for a role, or else the one that the model was fitted on."""
        name = getattr(self, role)
        return table[name] if name else table.get(self.learned.get(role))


@dataclass(frozen=True, kw_only=True)
class Source:
    """A graph or a batch, with its columns not yet encoded. *Items* are what gets a prediction.

    Attributes:
        level: Whether the items are nodes, graphs or edges. Links and ratings are edges that are
            not yet in `graph`, which then holds only the edges among users and among items.
        nodes, edges, graphs: Columns with a cell for each node, arc (in given order) or graph.
            Where edges are the items, they have a cell for each input row instead.
        ends: The two nodes of each of those edges.
        names: Each node's type or graph, if it has one, and its id, unless `keys` say them.
        positions: 3D coordinates for each node.
        keys: The columns that identify each input row in the predictions.
        item_of_row: Each input row's item, or -1 if it has none; `problems` then says why.
        groups: Items that must share a side of any split have equal numbers here.
        parts: The published split: 0, 1, 2 or -1 for each item.
        targets: The columns to predict when the user names none.
        opt_in: Whether the items' columns are features only when the user names them.
        roles: The names of the id, edge and SMILES columns, for a model to remember.
        dropped: Columns that the files had, and that a store has left out.
    """

    level: Literal["node", "graph", "edge", "link", "rating"]
    graph: Graph
    nodes: Table
    keys: list[Column]
    edges: Table = field(default_factory=lambda: Table("the edges", 0))
    graphs: Table = field(default_factory=lambda: Table("the graphs", 0))
    item_of_row: Array | None = None
    problems: dict[int, str] = field(default_factory=dict)
    ends: tuple[Array, Array] | None = None
    names: list[Column] = field(default_factory=list)
    positions: Array | None = None
    groups: Array | None = None
    parts: Array | None = None
    targets: list[str] = field(default_factory=list)
    opt_in: bool = False
    roles: dict[str, Any] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)

    @property
    def items(self) -> Table:
        return {"node": self.nodes, "graph": self.graphs}.get(self.level, self.edges)


def numbered(name: str, count: int, first: int = 0) -> Column:
    return Column(name, pa.array(np.arange(first, first + count)))
