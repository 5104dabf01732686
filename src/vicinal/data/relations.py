"""A relation is an edge type together with the types of its two ends."""

import logging
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from vicinal.data.encoders import category_keys
from vicinal.data.names import coded, node_types
from vicinal.data.source import Source
from vicinal.data.table import Column, to_numpy
from vicinal.errors import InputError, listing
from vicinal.graph import Graph, Links
from vicinal.graph.arrays import Array

log = logging.getLogger(__name__)

MOST_RELATIONS = 10_000
INVERSE = "~"


def edge_types(source: Source, count: int) -> tuple[list[str], Array]:
    """The edge types' names, and the type of each of the `count` rows of `source.edges`."""
    column = source.edges.get(source.roles.get("edge_type"))
    return relation_names(column) if column else ([""], np.zeros(count, np.int32))


def relation_names(column: Column) -> tuple[list[str], Array]:
    if len(column) and to_numpy(pc.match_substring(column.head(1).text, "://")).all():
        # Letter case tells addresses apart.
        return coded(column.text)
    return coded(category_keys(column))


def forms_of(links: Links, types: Array) -> tuple[Array, Array]:
    """The distinct rows of (source type, kind, target type), and which each link has."""
    shape = (count := int(types.max(initial=0)) + 1), int(links.kind.max(initial=0)) + 1, count
    keys = np.ravel_multi_index((types[links.src], links.kind, types[links.dst]), shape)
    found, form = np.unique(keys, return_inverse=True)
    return np.column_stack(np.unravel_index(found, shape)), form


def _arcs(source: Source) -> tuple[Links, list[list[str]], Array]:
    """The arcs in given order and, if directed, their inverses; their relations; each one's."""
    graph, (type_names, types) = source.graph, node_types(source)
    names, kinds = edge_types(source, graph.num_edges)
    src, dst = graph.in_given_order(graph.indices), graph.in_given_order(graph.targets)
    arcs = Links.of(src, dst, graph.num_nodes, kinds)
    if source.roles.get("directed"):
        arcs = Links.joined([arcs, Links(arcs.dst, arcs.src, arcs.kind + len(names), arcs.nodes)])
        names += [INVERSE + name for name in names]
    forms, form = forms_of(arcs, types)
    return arcs, [[type_names[a], names[kind], type_names[b]] for a, kind, b in forms], form


@dataclass(frozen=True)
class Relations:
    """
    Attributes:
        kinds: Each relation's source type, name and target type.
        subjects: The types of the nodes that are predicted.
    """

    kinds: list[list[str]]
    subjects: list[str]

    @classmethod
    def fit(cls, source: Source, trained: Array) -> "Relations":
        kinds, (type_names, types) = _arcs(source)[1], node_types(source)
        if len(kinds) > MOST_RELATIONS:
            raise InputError(
                f"There are {len(kinds):,} relations, and the most is {MOST_RELATIONS:,}. Check the "
                "columns that --edge-type and --node-type name."
            )
        return cls(kinds, [type_names[code] for code in np.unique(types[trained])])

    def _renamed(self, found: list[list[str]]) -> dict[tuple[str, ...], int]:
        """A file under a new name stands for the one missing relation between the same types."""

        def form(kind: list[str]) -> tuple[str, bool, str]:
            return kind[0], kind[1].startswith(INVERSE), kind[2]

        renamed = {}
        for kind in found:
            new = [own for own in found if form(own) == form(kind) and own not in self.kinds]
            missing = [own for own in self.kinds if form(own) == form(kind) and own not in found]
            if new == [kind] and len(missing) == 1:
                renamed[tuple(kind)] = self.kinds.index(missing[0])
        return renamed

    def encode(self, source: Source) -> tuple[Graph, Array]:
        """The graph, with inverse arcs if it is directed, and each arc's relation."""
        (arcs, found, form), graph = _arcs(source), source.graph
        known = {tuple(kind): code for code, kind in enumerate(self.kinds)}
        if source.roles.get("by_file"):
            known |= self._renamed(found)
        codes = np.array([known.get(tuple(kind), -1) for kind in found], np.int64)[form]
        if new := [spelt(k) for k in found if tuple(k) not in known and k[1][:1] != INVERSE]:
            log.warning(
                f"Edges of relations that training did not see are left out: {listing(new)}."
            )
        if len(arcs) == graph.num_edges and (codes >= 0).all():
            return graph, codes
        kept = np.flatnonzero(codes >= 0)
        kept = kept[np.argsort(arcs.dst[kept], stable=True)]
        weight = None if graph.weight is None else graph.in_given_order(graph.weight)
        weight = None if weight is None else weight[kept % graph.num_edges]
        ends = arcs.src[kept], arcs.dst[kept]
        return Graph.from_edges(*ends, graph.num_nodes, weight, graph.offsets), codes[kept]


def spelt(kind: list[str]) -> str:
    return ":".join(kind) if kind[0] or kind[2] else kind[1] or "(edge)"
