"""What the user asks to read, and what every reader returns."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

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


@dataclass(frozen=True, kw_only=True)
class Request:
    """The files, and whatever about them is not to be inferred.

    Attributes:
        data: One file or folder that holds everything, or the name of a known data set.
            Several such graphs are read as one, with no edges between them.
        edges: A table with a row for each edge.
        nodes: Tables with a row for each node, joined on their ids.
        graphs: For many small graphs, a table with a row for each graph.
        graph_column: The column that says which graph a row belongs to.
        id: The column of node ids.
        src, dst, weight: Columns of the edge table.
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
    """

    data: TableLike = None
    edges: TableLike = None
    nodes: TableLike = None
    graphs: TableLike = None
    graph_column: str | None = None
    id: str | None = None
    src: str | None = None
    dst: str | None = None
    weight: str | None = None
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

    def __post_init__(self) -> None:
        for name in ("nodes", "ignore", "feature", "targets"):
            object.__setattr__(self, name, as_list(getattr(self, name)))
        if self.split not in ("random", "scaffold"):
            raise unknown("split", self.split, ["random", "scaffold"])
        if self.split == "scaffold" and self.split_column:
            raise InputError("Pass either --split scaffold or --split-column, not both.")
        if isinstance(self.data, list | tuple) and self.data and all(map(is_path, self.data)):
            object.__setattr__(self, "data", tuple(self.data) if self.data[1:] else self.data[0])

    @property
    def files(self) -> list[TableLike]:
        return [*self.several, self.data, self.edges, self.graphs, *self.nodes]

    @property
    def several(self) -> tuple[TableLike, ...]:
        """The paths, if `data` names more than one graph."""
        return self.data if isinstance(self.data, tuple) and all(map(is_path, self.data)) else ()

    @classmethod
    def names(cls) -> list[str]:
        internal = "learned", "task", "targets", "every"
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
        level: Whether the items are nodes, graphs or edges.
        nodes, edges, graphs: Columns with a cell for each node, arc (in given order) or graph.
            Where edges are the items, they have a cell for each input row instead.
        ends: The two nodes of each of those edges.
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

    level: Literal["node", "graph", "edge"]
    graph: Graph
    nodes: Table
    keys: list[Column]
    edges: Table = field(default_factory=lambda: Table("the edges", 0))
    graphs: Table = field(default_factory=lambda: Table("the graphs", 0))
    item_of_row: Array | None = None
    problems: dict[int, str] = field(default_factory=dict)
    ends: tuple[Array, Array] | None = None
    positions: Array | None = None
    groups: Array | None = None
    parts: Array | None = None
    targets: list[str] = field(default_factory=list)
    opt_in: bool = False
    roles: dict[str, Any] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)

    @property
    def items(self) -> Table:
        return {"node": self.nodes, "graph": self.graphs, "edge": self.edges}[self.level]


def numbered(name: str, count: int, first: int = 0) -> Column:
    return Column(name, pa.array(np.arange(first, first + count)))
