"""Several graphs with labels on their nodes, as one graph with no edges between them."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from vicinal import scratch
from vicinal.data.source import Source
from vicinal.data.spooling import joined
from vicinal.data.table import Column, Table
from vicinal.errors import InputError
from vicinal.graph import Graph, arrays
from vicinal.graph.arrays import Array


def union(paths: Sequence[Any], sources: list[Source]) -> Source:
    """Each graph keeps its own ids, and the predictions say which graph a row is from."""
    whole = [os.path.abspath(path) for path in paths]
    if len(set(whole)) < len(whole):
        raise InputError("The same graph is given twice.")
    names = [Path(path).name for path in whole]
    names = names if len(set(names)) == len(names) else list(map(str, paths))
    first = sources[0]
    for name, source in zip(names, sources, strict=True):
        if source.level != "node" or source.graphs.columns or len(source.keys) > 1:
            raise InputError(
                f"Several DATA arguments must each be one graph with targets on its nodes, and "
                f"{name} is not. Put the rows into one table instead."
            )
        for trait, own, usual in (
            ("edge weights", source.graph.weight is None, first.graph.weight is None),
            ("a published split", source.parts is None, first.parts is None),
            (
                "directed edges",
                bool(source.roles.get("directed")),
                bool(first.roles.get("directed")),
            ),
        ):
            if own != usual:
                raise InputError(f"Only one of {names[0]} and {name} has {trait}. They must agree.")
    starts = arrays.pointers(np.array([source.graph.num_nodes for source in sources]))
    rows = [np.arange(s.nodes.length) if s.item_of_row is None else s.item_of_row for s in sources]
    owner = pa.array(names).take(np.arange(len(names)).repeat(list(map(len, rows))))
    return replace(
        first,
        graph=_graph([source.graph for source in sources], starts),
        nodes=stacked([source.nodes for source in sources]),
        edges=stacked([source.edges for source in sources]),
        keys=[Column("graph", owner), stacked_column([source.keys[0] for source in sources])],
        item_of_row=np.concatenate([own + start for own, start in zip(rows, starts, strict=False)]),
        parts=None if first.parts is None else np.hstack([np.asarray(s.parts) for s in sources]),
    )


def _graph(graphs: list[Graph], starts: Array) -> Graph:
    """Readers list arcs in CSR order, so the edges' columns need no reordering."""
    indptr, indices, weight = scratch.joined_csr(
        (g.indptr, g.indices + np.int32(start), np.empty(0) if g.weight is None else g.weight)
        for g, start in zip(graphs, starts, strict=False)
    )
    indices.flags.writeable = weight.flags.writeable = False
    return Graph(indptr, indices, starts[-1], None if graphs[0].weight is None else weight)


def stacked(tables: list[Table]) -> Table:
    """A column that some tables lack is blank there."""
    found: list[Column] = []
    for place, table in enumerate(tables):
        found += [c for c in table if not any(earlier.get(c.name) for earlier in tables[:place])]
    share = len(found)
    columns = [
        stacked_column([t.get(c.name) or c.take(np.full(t.length, -1)) for t in tables], share)
        for c in found
    ]
    file = " and ".join(table.file for table in tables)
    return Table.of(file, sum(table.length for table in tables), columns)


def stacked_column(parts: list[Column], share: int = 1) -> Column:
    values = [part.values for part in parts]
    forms = {
        (type(v), v.shape[1:]) if p.is_matrix else v.type
        for p, v in zip(parts, values, strict=True)
    }
    if len(forms) > 1:
        if not all(part.is_scalar for part in parts):
            raise InputError(
                f"Column {parts[0].name!r} does not hold the same kind of cells in every graph."
            )
        values = [part.text for part in parts]
    lines = joined(part.lines_at(np.arange(len(part))) for part in parts)
    file = " or ".join(dict.fromkeys(part.file for part in parts))
    return replace(parts[0], values=joined(values, share), lines=lines, file=file)
