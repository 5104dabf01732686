"""Edge rows as links to predict: which are held out, and the graph of the others."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicinal.data import cells, splits
from vicinal.data.edges import link, weights_of
from vicinal.data.encoders import category_keys
from vicinal.data.names import Names, per_node, texts
from vicinal.data.relations import edge_types, forms_of
from vicinal.data.source import Source
from vicinal.data.splits import Split
from vicinal.data.table import Column, Table, plain_name, to_numpy
from vicinal.errors import InputError, unknown
from vicinal.graph import Links, merge_edges
from vicinal.graph.arrays import Array
from vicinal.graph.transforms import without_arcs

log = logging.getLogger(__name__)

_LEAST_PAIRS = 3
_SIDE = "(side)"
_LABEL_NAMES = {"label", "y", "link", "linked", "islink", "isedge", "exists", "edgelabel"}


def as_links(source: Source) -> Source:
    """A graph that was read for its nodes, with its edges as the rows."""
    if source.level == "link":
        return source
    if source.level != "node":
        raise InputError(
            f"The link task needs one graph, but this data sets the {source.level} task."
        )
    graph, roles = source.graph, {"src": "source", "dst": "target"} | source.roles
    src, dst = graph.in_given_order(graph.indices), graph.in_given_order(graph.targets)
    rows = np.flatnonzero((src <= dst) | bool(roles.get("directed")))
    names = source.names or per_node(source.keys, source.item_of_row)
    columns = list(source.edges.take(rows)) if source.edges.columns else []
    if graph.weight is not None:
        roles["weight"] = roles.get("weight") or "weight"
        columns.append(Column(roles["weight"], pa.array(graph.in_given_order(graph.weight)[rows])))
    keys = [
        replace(column.take(end[rows]), name=roles[role] + "_type" * (column is not names[-1]))
        for role, end in (("src", src), ("dst", dst))
        for column in names
    ]
    edges = Table.of(source.nodes.file, len(rows), columns)
    return Source(
        level="link",
        graph=without_arcs(graph),
        nodes=source.nodes.without(*map(source.nodes.get, source.targets)),
        graphs=source.graphs,
        edges=edges,
        keys=keys + [own for own in [edges.get(roles.get("edge_type"))] if own],
        names=names,
        ends=(src[rows], dst[rows]),
        roles=roles,
    )


def link_label(table: Table, ignore: Sequence[str] = ()) -> Column | None:
    """A column of 0 and 1 that says whether each row is a link, if some are not."""
    names = _LABEL_NAMES - set(map(plain_name, ignore))
    for column in (own for own in table if plain_name(own.name) in names and own.is_scalar):
        if {"0"} <= set(category_keys(column).unique().to_pylist()) <= {"0", "1"}:
            return column
    return None


def says_linked(label: Column) -> Array:
    return to_numpy(pc.equal(category_keys(label), "1"))


def times_of(column: Column) -> Array:
    if cells.looks_like_dates(column):
        values = cells.dates(column, cells.day_first(column)).values
    else:
        values = cells.numbers(column).values
    if np.isnan(values).any():
        row = int(np.argmax(np.isnan(values)))
        raise InputError(
            f"{column.where(row)}: {column.cell(row)!r} is not a date or a number. Correct it, or "
            f"pass --ignore {column.name!r} to do without times."
        )
    return values


@dataclass(frozen=True)
class LinkSplit:
    """Rows of a `LinkTable`.

    Attributes:
        links: A row for each distinct link that is trained on, or held out.
        visible: The rows that the encoder sees in training and scoring.
        shipped: Those that it sees afterwards: all but what the user marked as a test.
    """

    links: Split
    visible: Array
    shipped: Array
    how: str


@dataclass(frozen=True)
class LinkTable:
    """All rows between two nodes, in either direction and of any relation, are held out together.

    Attributes:
        relations: The names that `links.kind` numbers.
        predicted: Whether each row is a link to learn, rather than only part of the graph.
    """

    source: Source
    links: Links
    relations: list[str]
    predicted: Array

    @classmethod
    def of(cls, source: Source, only: Sequence[str] = ()) -> "LinkTable":
        source = as_links(source)
        assert source.ends is not None
        names, kinds = edge_types(source, source.edges.length)
        links = Links.of(*source.ends, source.nodes.length, kinds)
        chosen = [relation_code(name, names) for name in only]
        predicted = (links.src != links.dst) & (np.isin(kinds, chosen) if only else True)
        return cls(source, links, names, predicted)

    @property
    def directed(self) -> bool:
        return bool(self.source.roles.get("directed"))

    @cached_property
    def names(self) -> Names:
        return Names.of(self.source)

    @cached_property
    def forms(self) -> list[list[str]]:
        """The source type, relation and target type of the links that are predicted."""
        types, found = (
            self.names.type_names,
            forms_of(self.links[self.predicted], self.names.types)[0],
        )
        return [[types[a], self.relations[kind], types[b]] for a, kind, b in found]

    @cached_property
    def _pair_of_row(self) -> Array:
        return merge_edges(self.links.src, self.links.dst, directed=False)[1]

    @cached_property
    def pairs(self) -> Array:
        """The pairs of nodes that have a link to predict."""
        pairs = np.unique(self._pair_of_row[self.predicted])
        if len(pairs) < _LEAST_PAIRS:
            raise InputError(
                f"{self.source.edges.file} has {len(pairs)} distinct links between different nodes, "
                "which is too few to learn from."
            )
        return pairs

    def random(self, seed: int, shares: Sequence[float] = ()) -> LinkSplit:
        """`shares` are those of the validation and test pairs."""
        pairs = np.random.default_rng(seed).permutation(self.pairs)
        shares = shares or [splits.held_out_share(len(pairs))] * 2
        cuts = np.cumsum([max(1, round(share * len(pairs))) for share in shares])
        return self._of_pairs(*np.split(pairs, cuts)[:2])

    def folds(self, count: int, seed: int) -> list[LinkSplit]:
        own = splits.Splitter(self.pairs, np.zeros(self.pairs[-1] + 1)).folds(count, seed)
        return [self._of_pairs(fold.validation, fold.test) for fold in own]

    def _of_pairs(self, validation: Array, test: Array) -> LinkSplit:
        part = np.zeros(len(self.links), int)
        part[validation], part[test] = 1, 2
        return self._split(part[self._pair_of_row], "at random")

    def by_time(self, column: Column) -> LinkSplit:
        """The latest pairs are held out. Rows of one time stay together."""
        times, first = times_of(column), np.full(len(self.links), np.inf)
        np.minimum.at(first, self._pair_of_row[self.predicted], times[self.predicted])
        moments, counts = np.unique(first[self.pairs], return_counts=True)
        if len(moments) < 3:
            raise InputError(
                f"Column {column.name!r} of {column.file} has too few different times to split the "
                f"links by. Pass --ignore {column.name!r} for a random split."
            )
        share, before = splits.held_out_share(len(self.pairs)), counts.cumsum() - counts
        test, validation = (
            np.abs(before / len(self.pairs) - (1 - k * share)).argmin() for k in (1, 2)
        )
        test = max(test, 2)
        starts = moments[[np.clip(validation, 1, test - 1), test]]
        first[np.isinf(first)] = -np.inf
        part = np.searchsorted(starts, first, "right")[self._pair_of_row]
        # A later row of an old pair is still the future.
        part[(part == 0) & (times >= starts[0])] = -1
        return self._split(part, f"by {column.name!r}, holding out the latest")

    def given(self, column: Column, seed: int) -> LinkSplit:
        """The user's split. A pair with rows in several parts goes to the last of them."""
        marked, latest = splits.read_parts(column), np.zeros(len(self.links), int)
        np.maximum.at(latest, self._pair_of_row, marked)
        if moved := int(((marked >= 0) & (marked < latest[self._pair_of_row])).sum()):
            log.warning(
                f"{moved:,} rows join two nodes that a held-out row joins, so they are held out too."
            )
        if not (latest == 1).any():
            pairs = np.random.default_rng(seed).permutation(self.pairs[latest[self.pairs] == 0])
            latest[pairs[: max(1, round(splits.held_out_share(len(pairs)) * len(pairs)))]] = 1
        part = latest[self._pair_of_row]
        split = self._split(part, f"as {column.name!r} says")
        if not len(split.links.train):
            raise InputError(f"Column {column.name!r} of {column.file} leaves no link to train on.")
        return replace(split, shipped=np.flatnonzero(part < 2))

    def _split(self, part: Array, how: str) -> LinkSplit:
        rows = (np.flatnonzero((part == own) & self.predicted) for own in range(3))
        distinct = Split(*(own[self.links[own].firsts(self.directed)] for own in rows))
        return LinkSplit(distinct, np.flatnonzero(part == 0), np.arange(len(part)), how)

    def for_shipping(self, split: LinkSplit) -> LinkSplit:
        """Train on every row that a shipped model may see."""
        part = np.full(len(self.links), -1)
        part[split.shipped] = 0
        return replace(self._split(part, "none held out"), shipped=split.shipped)

    def graph_of(self, rows: Array) -> Source:
        """The nodes, with these rows and the side edges as their graph."""
        source, side = self.source, self.source.graph
        around = Links.of(
            side.indices, side.targets, side.num_nodes, np.full(side.num_edges, len(self.relations))
        )
        links, weight = Links.joined([self.links[rows], around]), None
        if column := source.edges.get(source.roles.get("weight")):
            own = weights_of(column, source.keys[0], source.keys[1])[rows]
            weight = np.concatenate(
                [own, np.ones(len(around)) if side.weight is None else side.weight]
            )
        typed = len(self.relations) + bool(len(around)) > 1
        graph, arcs = link(
            links.src, links.dst, links.nodes, directed=self.directed, weight=weight,
            kind=links.kind if typed else None, offsets=side.offsets, with_rows=typed,
        )  # fmt: skip
        kinds = links.kind[arcs] if typed else np.zeros(graph.num_edges, int)
        relation = Column(
            source.roles.get("edge_type") or "relation", texts([*self.relations, _SIDE]).take(kinds)
        )
        return Source(
            level="node",
            graph=graph,
            nodes=source.nodes,
            graphs=source.graphs,
            edges=Table.of(source.edges.file, graph.num_edges, [relation]),
            keys=source.names,
            names=source.names,
            roles=source.roles | {"edge_type": relation.name},
            dropped=[*source.dropped, *source.edges.columns],
        )


def relation_code(name: str, relations: list[str]) -> int:
    for spelling in (name.strip(), category_keys(Column("", texts([name])))[0].as_py()):
        if spelling in relations:
            return relations.index(spelling)
    raise unknown("relation", name, relations)
