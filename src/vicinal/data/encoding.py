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
from vicinal.data.encoders import Matrix, indicators, unit_rows
from vicinal.data.features import Schema, from_record, side_by_side
from vicinal.data.molecules import SMILES
from vicinal.data.names import Names, node_types
from vicinal.data.relations import Relations, spelt
from vicinal.data.source import Request, Source
from vicinal.data.splits import Split
from vicinal.data.spooling import joined
from vicinal.data.table import Column, Table, plain_name, to_numpy
from vicinal.data.targets import TARGETS, Amount, Classes, Target, fit_target
from vicinal.errors import InputError, listing, unknown
from vicinal.graph import Graph, Inputs, arrays
from vicinal.graph.arrays import Array
from vicinal.graph.derived import edge_to_node
from vicinal.graph.sparse import features_of

log = logging.getLogger(__name__)

_MOST_DEGREE = 64
_LEAST_TELLING_WIDTH = 100
"""Fewer features than this seldom tell one node from another."""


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
        choices = [name for name in source.items.columns if name != SMILES]
        raise InputError(
            f"Name the column to predict with --target. {source.items.file} has: "
            f"{listing(choices, 40) or 'no columns besides its ids'}."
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
        relations: For a method that takes each arc's relation in place of edge features.
        ids: The hashes of the nodes that have a one-hot column of their own, after all other features.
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
    relations: Relations | None = None
    ids: Array | None = None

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
        use_relations: bool = False,
        ids: str = "none",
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
        elif use_relations:
            others = source.edges.without(source.edges.get(source.roles.get("edge_type")))
            edges = Schema([], dict.fromkeys(others.columns, "this method takes no edge features"))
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
        featureless = _featureless(source, nodes)
        known = _with_ids(source, nodes, featureless, ids)
        degree = bool(featureless.all()) and known is None
        relations = None
        if use_relations and source.level == "node":
            relations = Relations.fit(source, split.train)
        graphs = schema(
            source.graphs, seen if source.level == "graph" else np.ones(graph.num_graphs, bool)
        )
        positions = use_positions and source.positions is not None
        flags = degree, normalise_rows, positions
        return cls(source.level, roles, nodes, edges, graphs, targets, *flags, relations, known)

    @property
    def id_width(self) -> int:
        return 0 if self.ids is None else len(self.ids)

    def inputs(self, source: Source) -> Inputs:
        if source.level != self.level:
            raise InputError(
                f"The model predicts for {self.level}s, but this data holds {source.level}s to "
                "predict. Pass data of the kind that it was trained on."
            )
        graph = source.graph
        blocks = [np.zeros((graph.num_nodes, 0)), *self.nodes.encode(source.nodes)]
        if self.degree:
            blocks.append(_degree_features(graph))
        blocks += [
            _by_rows(b, arrays.owners(graph.offsets)) for b in self.graphs.encode(source.graphs)
        ]
        x = side_by_side(blocks)
        if self.normalise_rows:
            x = joined(unit_rows(piece.values, 1) for piece in Column("", x).pieces())
        if self.ids is not None:
            slots = Names.of(source).places_among(self.ids)
            x = side_by_side(
                [x, indicators(np.arange(len(slots)), slots, (len(slots), len(self.ids)))]
            )
        if self.positions:
            if source.positions is None:
                raise InputError(
                    "The model was trained with 3D coordinates, so pass a 3D SDF file."
                )
            x = side_by_side([x, source.positions], allow_sparse=False)
        edge_attr = None
        if source.ends is not None:
            graph, x = edge_to_node(graph, *source.ends), self._with_edge_rows(source, x)
        elif self.relations:
            graph, kinds = self.relations.encode(source)
            edge_attr = torch.from_numpy(kinds[:, None])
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
        if self.ids is not None:
            nodes["(id)"] = f"a learned vector for each of {len(self.ids):,} nodes"
        edges = self.edges.describe()
        if self.relations:
            kinds = list(map(spelt, self.relations.kinds))
            edges["(relation)"] = f"{len(kinds):,} relations ({listing(kinds, 6)})"
        described = {
            "targets": {target.column: target.describe() for target in self.targets},
            "node columns": nodes,
            "edge columns": edges,
            "graph columns": self.graphs.describe(),
        }
        return {title: columns for title, columns in described.items() if columns}

    def to_json(self) -> dict[str, Any]:
        saved = {
            name: getattr(self, name)
            for name in ("level", "roles", "degree", "normalise_rows", "positions")
        }
        saved |= {name: getattr(self, name).to_json() for name in ("nodes", "edges", "graphs")}
        saved["relations"] = self.relations and asdict(self.relations)
        return saved | {"targets": [{"kind": t.kind, **asdict(t)} for t in self.targets]}

    def to_arrays(self) -> dict[str, Array]:
        return {} if self.ids is None else {"ids": self.ids}

    @classmethod
    def from_json(cls, saved: dict[str, Any], kept: dict[str, Array]) -> "Encoding":
        schemas: dict[str, Any] = {
            name: Schema.from_json(saved[name]) for name in ("nodes", "edges", "graphs")
        }
        targets = [from_record(TARGETS, record) for record in saved["targets"]]
        schemas["relations"] = saved.get("relations") and Relations(**saved["relations"])
        schemas["ids"] = kept.get("ids")
        return cls(**{**saved, **schemas, "targets": targets})


def _featureless(source: Source, nodes: Schema) -> Array:
    """Whether each node is of a type for which no feature column is filled."""
    types = node_types(source)[1]
    described = np.zeros(types.max(initial=0) + 1, bool)
    empty = nodes.encode(source.nodes.take(np.arange(0)))
    for encoder, block in zip(nodes.encoders, empty, strict=True):
        column = source.nodes[encoder.column]
        if block.shape[1] and column.name != source.roles.get("node_type"):
            described[types[filled_rows(column)] if len(described) > 1 else 0] = True
    return ~described[types]


def filled_rows(column: Column) -> Array:
    if column.is_matrix:
        return np.asarray(abs(column.values).sum(axis=1)).ravel() > 0
    return column.filled if column.is_scalar else to_numpy(column.values.is_valid())


def _with_ids(source: Source, nodes: Schema, featureless: Array, ids: str) -> Array | None:
    """A node with no edge would learn nothing from its own vector, so it gets none."""
    if ids == "none" or source.level != "node":
        return None
    width = sum(block.shape[1] for block in nodes.encode(source.nodes.take(np.arange(0))))
    linked = np.diff(source.graph.indptr) > 0
    linked[source.graph.indices] = True
    everyone = ids == "all" or (ids == "auto" and width < _LEAST_TELLING_WIDTH)
    chosen = np.flatnonzero(linked & (featureless | everyone))
    return Names.of(source)[chosen].hashes if len(chosen) else None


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
