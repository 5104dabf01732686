"""Graphs in memory: NetworkX graphs and PyG's `Data`. Neither library is imported here."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
import torch

from vicinal.data.graph_files.base import ENDS, GraphFile, Records, assembled, weighted
from vicinal.data.table import Column, Table
from vicinal.errors import InputError
from vicinal.graph import arrays
from vicinal.graph.arrays import Array
from vicinal.graph.sparse import SparseRows, matrix_of

GRAPH_COLUMN = "graph"
_PARTS = {"train_mask": "train", "val_mask": "validation", "test_mask": "test"}


def is_networkx(source: object) -> bool:
    return "networkx" in sys.modules and isinstance(source, sys.modules["networkx"].Graph)


def is_pyg(source: object) -> bool:
    module = sys.modules.get("torch_geometric.data")
    return module is not None and isinstance(source, module.Data)


def is_graph(source: object) -> bool:
    return is_networkx(source) or is_pyg(source)


def _features(attributes: dict[Any, Any]) -> dict[Any, Any]:
    """Nested attributes, such as `viz` and `graphics`, describe a drawing."""
    return {name: value for name, value in attributes.items() if not isinstance(value, dict)}


def of_networkx(graph: Any) -> GraphFile:
    file = "the NetworkX graph"
    if not len(graph):
        raise InputError("The NetworkX graph has no nodes.")
    whole = all(isinstance(node, int | np.integer) for node in graph)
    ids = {node: int(node) if whole else str(node) for node in graph}
    if len({str(name).strip() for name in ids.values()}) < len(ids):
        raise InputError(f"Two nodes of {file} print alike, such as 1 and '1'. Relabel one.")
    nodes, edges = Records(file, ("id",)), Records(file, ENDS)
    for row, (node, attributes) in enumerate(graph.nodes(data=True), 1):
        nodes.add((ids[node],), _features(attributes), row)
    for row, (src, dst, attributes) in enumerate(graph.edges(data=True), 1):
        edges.add((ids[src], ids[dst]), _features(attributes), row)
    return assembled(edges.table(), nodes.table(), graph.is_directed())


def _array(values: torch.Tensor) -> Any:
    values = values.detach().cpu()
    if values.layout != torch.strided:
        return matrix_of(SparseRows.of(values))
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy()


def _column(name: str, values: Any, file: str) -> Column:
    if values.ndim == 1:
        return Column(name, pa.array(values), file)
    flat = values.reshape(values.shape[0], int(np.prod(values.shape[1:])))
    return Column(name, flat.astype(np.float32, copy=False), file)


def _ends(data: Any, file: str) -> Array:
    if data.edge_index is None and ("adj_t" in data or "adj" in data):
        raise InputError(f"{file} has no edge_index. Leave out the transform that removes it.")
    ends = np.empty((2, 0), int) if data.edge_index is None else _array(data.edge_index)
    if ends.ndim != 2 or len(ends) != 2:
        raise InputError(f"The edge_index of {file} has shape {ends.shape}, but needs two rows.")
    count = data.num_nodes or 0
    return np.stack([arrays.checked_indices(end, count, f"{file}: edge_index") for end in ends])


def _stacked(graphs: Sequence[Any], name: str, counts: Sequence[int], file: str) -> Any:
    """One attribute of all the graphs that have nodes, or edges, for it to describe."""
    found = [(graph, count) for graph, count in zip(graphs, counts, strict=True) if count]
    parts = [_array(graph[name]) for graph, _ in found if name in graph]
    if not parts:
        return None
    lengths, shapes = [part.shape[0] for part in parts], {part.shape[1:] for part in parts}
    if lengths != [count for _, count in found] or len(shapes) > 1:
        raise InputError(f"In {file}, {name} needs a row of one width for each node or edge.")
    return sp.vstack(parts, "csr") if sp.issparse(parts[0]) else np.concatenate(parts)


def _pyg_tables(graphs: Sequence[Any], file: str) -> tuple[Table, Table]:
    ends, sizes = [_ends(data, file) for data in graphs], [data.num_nodes or 0 for data in graphs]
    starts, counts = arrays.pointers(np.array(sizes)), [own.shape[1] for own in ends]
    src, dst = np.hstack([own + start for own, start in zip(ends, starts, strict=False)])
    edges = {"source": src, "target": dst}
    edges["weight"] = _stacked(graphs, "edge_weight", counts, file)
    edges["edge_attr"] = _stacked(graphs, "edge_attr", counts, file)
    edges["edge_type"] = _stacked(graphs, "edge_type", counts, file)
    if edges["weight"] is not None:
        edges["weight"] = edges["weight"].ravel()
    nodes = {"id": np.arange(starts[-1]), "x": _stacked(graphs, "x", sizes, file)}

    def table(found: dict[str, Any], length: int) -> Table:
        return Table.of(
            file, length, (_column(n, v, file) for n, v in found.items() if v is not None)
        )

    return table(edges, len(src)), table(nodes, int(starts[-1]))


def of_pyg(data: Any) -> GraphFile:
    """`y` is a column, or `y_0`, `y_1` and so on, and the masks are the split."""
    file = "the PyG graph"
    edges, nodes = _pyg_tables([data], file)
    columns = list(nodes)
    if isinstance(data.y, torch.Tensor) and data.y.shape[:1] == (nodes.length,):
        y = _array(data.y).reshape(nodes.length, -1)
        kind = None if y.dtype.kind == "f" else "classes"
        names = ["y"] if y.shape[1] == 1 else [f"y_{at}" for at in range(y.shape[1])]
        columns += [
            Column(n, pa.array(v), file, kind=kind) for n, v in zip(names, y.T, strict=True)
        ]
    if "train_mask" in data:
        split = np.full(nodes.length, "", object)
        for name, part in _PARTS.items():
            if name in data:
                marked = _array(data[name])
                split[marked if marked.ndim == 1 else marked[:, 0]] = part
        columns.append(Column("split", pa.array(split, pa.large_string()), file))
    src, dst, *rest = (np.asarray(column.values) for column in edges)
    forward, back = np.lexsort([dst, src]), np.lexsort([src, dst])
    pairs = [(src, dst), (dst, src), *((values, values) for values in rest)]
    directed = not all(np.array_equal(own[forward], other[back]) for own, other in pairs)
    edges = edges if directed else edges.take(np.flatnonzero(src <= dst))
    return assembled(edges, Table.of(file, nodes.length, columns), directed)


def of_many(graphs: Sequence[Any]) -> GraphFile:
    """Small graphs as one, whose `GRAPH_COLUMN` numbers them. Undirected edges run both ways."""
    file = "the graphs"
    if all(map(is_pyg, graphs)):
        edges, nodes = _pyg_tables(graphs, file)
        owners = np.arange(len(graphs)).repeat([data.num_nodes or 0 for data in graphs])
        nodes = Table.of(file, nodes.length, [*nodes, Column(GRAPH_COLUMN, pa.array(owners), file)])
        return GraphFile(weighted(edges), nodes, directed=True)
    found, links, one_way = Records(file, ("id", GRAPH_COLUMN)), Records(file, ENDS), []
    for number, graph in enumerate(graphs):
        ids = {node: at for at, node in enumerate(graph, len(found.keys))}
        for node, attributes in graph.nodes(data=True):
            found.add((ids[node], number), _features(attributes), number + 1)
        for src, dst, attributes in graph.edges(data=True):
            links.add((ids[src], ids[dst]), _features(attributes), number + 1)
            one_way.append(graph.is_directed())
    whole = assembled(links.table(), found.table(), np.array(one_way, bool))
    return GraphFile(whole.arcs(), whole.nodes, directed=True)
