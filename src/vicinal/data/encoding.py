"""Everything that is learned from the training files, and that turns any files into tensors."""

import logging
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
import torch

from vicinal import scratch
from vicinal.data import splits
from vicinal.data.encoders import Matrix, unit_rows
from vicinal.data.features import Schema, from_record, side_by_side
from vicinal.data.source import Request, Source
from vicinal.data.splits import Split
from vicinal.data.spooling import joined
from vicinal.data.table import Column, Table, plain_name
from vicinal.data.targets import TARGETS, Amount, Classes, Target, fit_target
from vicinal.errors import InputError, listing, unknown
from vicinal.graph import Graph, Inputs, arrays
from vicinal.graph.arrays import Array
from vicinal.graph.derived import edge_to_node
from vicinal.graph.sparse import features_of

log = logging.getLogger(__name__)

_MOST_DEGREE = 64


class Labelled(NamedTuple):
    """The targets, a matrix of values for each, and the user's own split if there is one."""

    targets: list[Target]
    values: list[Array]
    parts: Array | None
    reserved: list[Column]

    @property
    def items(self) -> Array:
        """The items with any target filled in."""
        return np.flatnonzero(np.any([~np.isnan(y[:, 0]) for y in self.values], axis=0))

    @property
    def strata(self) -> Array:
        """The class of the first target or, for a number, its decile."""
        target, y = self.targets[0], self.values[0][:, 0]
        if isinstance(target, Amount) and np.isfinite(y).any():
            bins = min(10, max(1, len(self.items) // 10))
            y = np.digitize(y, np.nanquantile(y, np.linspace(0, 1, bins + 1)[1:-1]))
        return np.nan_to_num(y, nan=-1)

    def held_out(self, split: Split) -> Array:
        """The validation and test items, with any unlabelled ones that the user marked so."""
        marked = [] if self.parts is None else [np.flatnonzero(self.parts > 0)]
        return np.concatenate([split.validation, split.test, *marked])

    def splitter(self, source: Source, request: Request) -> splits.Splitter:
        if len(self.items) < 2:
            raise InputError(
                f"Only {len(self.items)} rows have a target, which is too few to learn."
            )
        return splits.Splitter(self.items, self.strata, source.groups, request.split == "scaffold")


NO_LABELS = Labelled([], [], None, [])


def split_column(source: Source, request: Request) -> Column | None:
    if request.split_column:
        # A store has turned its split column into `parts`.
        stored = plain_name(request.split_column) in map(plain_name, source.dropped)
        return None if stored and source.parts is not None else source.items[request.split_column]
    names = {"split", "set", "subset", "partition", "fold"} - set(map(plain_name, request.ignore))
    found = (c for c in source.items if plain_name(c.name) in names and splits.names_parts(c))
    return next(found, None)


def read_targets(source: Source, request: Request, kind: str | None) -> Labelled:
    names = request.targets or source.targets
    if not names:
        raise InputError(
            f"Name the column to predict with --target. {source.items.file} has: "
            f"{listing(source.items.columns, 40) or 'no columns besides its ids'}."
            + " To learn embeddings without a target, pass --method sage."
            * (source.level == "node")
        )
    columns = list({source.items[name].name: source.items[name] for name in names}.values())
    targets = [fit_target(column, kind) for column in columns]
    values = [target.encode(column) for target, column in zip(targets, columns, strict=True)]
    marked = split_column(source, request)
    parts = splits.read_parts(marked) if marked else source.parts
    return Labelled(targets, values, parts, [*columns, marked] if marked else columns)


@dataclass(frozen=True)
class Encoding:
    """The fitted encoders of a model.

    Attributes:
        graphs: Columns of whole graphs, which every node of a graph receives.
        degree: Whether nodes, having no features of their own, are described by their degree.
        normalise_rows: Whether each node's features are scaled to sum to 1.
        positions: Whether 3D coordinates follow the features.
    """

    level: str
    roles: dict[str, Any]
    nodes: Schema
    edges: Schema
    graphs: Schema
    targets: list[Target]
    degree: bool
    normalise_rows: bool
    positions: bool

    @classmethod
    def fit(
        cls,
        source: Source,
        request: Request,
        labelled: Labelled,
        split: Split,
        *,
        use_edges: bool,
        use_positions: bool = False,
        normalise_rows: bool = False,
    ) -> "Encoding":
        """Statistics leave out the validation and test items."""
        seen = np.ones(source.items.length, bool)
        seen[labelled.held_out(split)] = False
        graph = source.graph
        seen_nodes = seen if source.level == "node" else np.ones(graph.num_nodes, bool)
        if source.level == "graph":
            seen_nodes = seen[arrays.owners(graph.offsets)]
        ignored, wanted = (
            named_columns(names, source) for names in (request.ignore, request.feature)
        )

        def schema(table: Table, rows: Array) -> Schema:
            if table is not source.items:
                return Schema.fit(table.without(*ignored), rows, wanted=[c.name for c in wanted])
            table = table.without(*ignored, *labelled.reserved)
            if source.opt_in:
                table = table.without(*table.without(*wanted))
            targets = labelled.reserved[: len(labelled.targets)]
            return Schema.fit(table, rows, targets, [column.name for column in wanted])

        nodes, edges = schema(source.nodes, seen_nodes), Schema()
        if source.level == "edge":
            edges = schema(source.edges, seen)
        elif use_edges and source.edges.columns and graph.num_edges:
            edges = schema(
                source.edges, graph.in_given_order(seen_nodes.repeat(np.diff(graph.indptr)))
            )
        elif source.edges.columns:
            edges = Schema(
                [], dict.fromkeys(source.edges.columns, "this method takes no edge features")
            )
        targets = [
            target.scaled_for(y[split.train]) if isinstance(target, Amount) else target
            for target, y in zip(labelled.targets, labelled.values, strict=True)
        ]
        roles = source.roles | {"has_edges": graph.num_edges > 0}
        degree = not any(block.shape[1] for block in nodes.encode(source.nodes.take(np.arange(0))))
        graphs = schema(
            source.graphs, seen if source.level == "graph" else np.ones(graph.num_graphs, bool)
        )
        positions = use_positions and source.positions is not None
        return cls(
            source.level, roles, nodes, edges, graphs, targets, degree, normalise_rows, positions
        )

    def inputs(self, source: Source) -> Inputs:
        if source.level != self.level:
            raise InputError(
                f"The model predicts for {self.level}s, but this data holds {source.level}s to "
                "predict. Pass data of the kind that it was trained on."
            )
        graph = source.graph
        blocks = self.nodes.encode(source.nodes)
        if self.degree:
            blocks.append(_degree_features(graph))
        blocks += [
            _by_rows(b, arrays.owners(graph.offsets)) for b in self.graphs.encode(source.graphs)
        ]
        x = side_by_side(blocks)
        if self.normalise_rows:
            x = joined(unit_rows(piece.values, 1) for piece in Column("", x).pieces())
        if self.positions:
            if source.positions is None:
                raise InputError(
                    "The model was trained with 3D coordinates, so pass a 3D SDF file."
                )
            x = side_by_side([x, source.positions], allow_sparse=False)
        edge_attr = None
        if source.ends is not None:
            graph, x = edge_to_node(graph, *source.ends), self._with_edge_rows(source, x)
        elif self.edges.encoders:
            edge_attr = torch.from_numpy(
                side_by_side(self._edge_blocks(source), allow_sparse=False)
            )
        return Inputs(graph, features_of(x), edge_attr)

    def _with_edge_rows(self, source: Source, x: Matrix) -> Matrix:
        """Edges on top of nodes, each in columns of its own, and a column that marks the edges."""
        assert source.ends is not None
        src, dst = source.ends
        own = side_by_side([*self._edge_blocks(source), np.ones((len(src), 1), np.float32)])
        # An edge's node hears both ends alike, so it is told which of them it starts from.
        direction = sp.csr_array(x[src] - x[dst]) if self.roles["directed"] else None
        return side_by_side(
            [
                sp.block_array(
                    [[sp.csr_array(own), direction], [None, sp.csr_array(x)]], format="csr"
                )
            ]
        )

    def _edge_blocks(self, source: Source) -> list[Matrix]:
        edges = source.edges
        if not source.graph.num_edges:
            # A file with no edges need not name their columns.
            blanks = [Column(encoder.column, pa.nulls(0)) for encoder in self.edges.encoders]
            edges = Table.of(edges.file, 0, [*blanks, *edges])
        return self.edges.encode(edges)

    def target_values(self, source: Source) -> list[Array]:
        values = [target.encode(source.items[target.column]) for target in self.targets]
        for target, y in zip(self.targets, values, strict=True):
            if isinstance(target, Classes) and (new := (y == len(target.classes)).sum()):
                log.warning(
                    f"{new:,} rows have a class of {target.column!r} that the model does not "
                    "know. They count as wrong."
                )
        return values

    def describe(self) -> dict[str, dict[str, str]]:
        """How each column is understood, by what it describes."""
        nodes = self.nodes.describe()
        if self.degree:
            nodes["(degree)"] = "stands in for features, as the nodes have none"
        described = {
            "targets": {target.column: target.describe() for target in self.targets},
            "node columns": nodes,
            "edge columns": self.edges.describe(),
            "graph columns": self.graphs.describe(),
        }
        return {title: columns for title, columns in described.items() if columns}

    def to_json(self) -> dict[str, Any]:
        saved = {
            name: getattr(self, name)
            for name in ("level", "roles", "degree", "normalise_rows", "positions")
        }
        saved |= {name: getattr(self, name).to_json() for name in ("nodes", "edges", "graphs")}
        return saved | {"targets": [{"kind": t.kind, **asdict(t)} for t in self.targets]}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Encoding":
        schemas: dict[str, Any] = {
            name: Schema.from_json(saved[name]) for name in ("nodes", "edges", "graphs")
        }
        targets = [from_record(TARGETS, record) for record in saved["targets"]]
        return cls(**{**saved, **schemas, "targets": targets})


def named_columns(names: list[str], source: Source) -> list[Column]:
    """The columns of these names. A column that already has another role is no error."""
    columns, tables = [], (source.nodes, source.edges, source.graphs)
    roles = [*source.roles.values(), *source.dropped]
    taken = {plain_name(name) for name in roles if isinstance(name, str)}
    for name in names:
        found = [column for table in tables if (column := table.get(name))]
        if not found and plain_name(name) not in taken:
            raise unknown("column", name, [each for table in tables for each in table.columns])
        columns += found
    return columns


def _degree_features(graph: Graph) -> Array:
    """The degree, one-hot up to a limit, and its logarithm."""
    degrees, one_hot = np.diff(graph.indptr), np.eye(_MOST_DEGREE + 1)
    return scratch.joined(
        np.column_stack([one_hot[np.minimum(degree, _MOST_DEGREE)], np.log1p(degree) / 3]).astype(
            np.float32
        )
        for degree in (degrees[run] for run in scratch.pieces(len(degrees), 24 * _MOST_DEGREE))
    )


def _by_rows(block: Matrix, rows: Array) -> Matrix:
    return Column("", block).take(rows).values
