"""Many copies of a region, each lacking something, as one `Source`."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from vicinal.api.explaining.columns import STAND_INS, Columns
from vicinal.api.explaining.molecules import fragments, molecule_of
from vicinal.api.explaining.regions import Region
from vicinal.data.molecules import SMILES
from vicinal.data.names import per_node, texts
from vicinal.data.source import Source
from vicinal.data.table import Column, Table
from vicinal.graph import Graph, arrays
from vicinal.graph.arrays import Array

Part = Literal["nodes", "edges", "cells"]


@dataclass(frozen=True)
class Copier:
    region: Region
    columns: Columns

    def count(self, part: Part) -> int:
        region = self.region
        return len(self.columns.groups if part == "cells" else getattr(region, part))

    @cached_property
    def _names(self) -> list[Column]:
        source = self.region.source
        names = source.names
        if source.level == "node":
            names = names or per_node(source.keys, source.item_of_row)
        return [column.take(self.region.nodes) for column in names]

    def copies(self, part: Part, present: Array, turn: float = 0) -> tuple[Source, Array]:
        """A copy for each row of `present`, and the subject's item in each.

        An absent node loses its edges, and in a graph task it goes too. Absent cells get
        stand-ins, and `turn`, from 0 to 1, says which.
        """
        region, source, count = self.region, self.region.source, len(present)
        has = {own: np.ones((count, self.count(own)), bool) for own in ("nodes", "edges", "cells")}
        has[part] = present
        linked = has["edges"][:, region.edge_of] & has["nodes"][:, region.ends].all(axis=2)
        stays = has["nodes"] if source.level == "graph" else np.ones_like(has["nodes"])
        numbers = stays.cumsum().reshape(stays.shape) - 1

        def ends(copy: Array, links: Array) -> tuple[Array, Array]:
            return numbers[copy, region.ends[links, 0]], numbers[copy, region.ends[links, 1]]

        node_copy, nodes = stays.nonzero()
        arc_copy, arcs = linked[:, : len(region.arcs)].nonzero()
        row_copy, rows = linked[:, region.of_rows].nonzero()
        weight = None if region.weight is None else region.weight[arcs]
        offsets = arrays.pointers(stays.sum(axis=1))
        names = [column.take(nodes) for column in self._names]
        table = partial(self._table, has_cells=has["cells"], turn=turn)
        fields: dict[str, Any] = {
            "graph": Graph.from_edges(*ends(arc_copy, arcs), len(nodes), weight, offsets),
            "nodes": table("nodes", node_copy, nodes),
            "edges": table("edges", row_copy, rows),
            "graphs": table("graphs", np.arange(count), np.zeros(count, int)),
            "names": names,
        }
        if part == "nodes" and SMILES in source.graphs.columns:
            spelt = texts(fragments(molecule_of(region), present))
            fields["graphs"].columns[SMILES] = Column(SMILES, spelt)
        if source.positions is not None:
            fields["positions"] = source.positions[region.nodes[nodes]]
        if source.level == "node":
            items, keys, places = region.nodes[nodes], names, numbers[:, region.place]
        elif source.level == "edge":
            items, places = region.rows[rows], np.flatnonzero(rows == region.place)
            keys = [key.take(items) for key in source.keys]
            fields["ends"] = ends(row_copy, rows + len(region.arcs))
        else:
            items, places = np.full(count, region.subject.item), np.arange(count)
            keys = [key.take(np.full(count, region.subject.row)) for key in source.keys]
        for name in ("groups", "parts"):
            fields[name] = None if (own := getattr(source, name)) is None else own[items]
        return replace(source, keys=keys, item_of_row=None, problems={}, **fields), places

    def _table(self, name: str, copy: Array, rows: Array, has_cells: Array, turn: float) -> Table:
        table = self.columns.tables[name]
        taken = {column.name: rows for column in table}
        for group, present in zip(self.columns.groups, has_cells.T, strict=True):
            if group.table == name and not present.all():
                starts = np.random.default_rng(0).random(table.length)
                stand_ins = table.length + ((starts + turn) % 1 * STAND_INS).astype(int)
                absent = group.rows[rows] & ~present[copy]
                taken[group.column] = np.where(absent, stand_ins[rows], taken[group.column])
        return Table.of(table.file, len(rows), (own.take(taken[own.name]) for own in table))
