"""Convert a `Graph` and its features to and from NetworkX, SciPy and PyG.

An arc keeps its direction: `u -> v` is NetworkX's edge `(u, v)`, the matrix's entry `[u, v]` and
the column `[u, v]` of PyG's `edge_index`. Nodes without edges are kept.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph import Graph, arrays
from vicinal.graph.arrays import Array
from vicinal.graph.sparse import Features, dense

__all__ = [
    "Converted",
    "from_networkx",
    "from_pyg",
    "from_scipy",
    "to_networkx",
    "to_pyg",
    "to_scipy",
]


class Converted(NamedTuple):
    """A graph, a row for each node and a row for each arc in its given order, if there are any."""

    graph: Graph
    x: Tensor | None
    edge_attr: Tensor | None


def from_scipy(matrix: Any) -> Graph:
    """An arc for each entry that is not zero. A matrix of booleans or ones gives no weights."""
    if len(matrix.shape) != 2 or matrix.dtype.kind not in "biuf":
        raise InputError("An adjacency matrix has two dimensions, and real numbers.")
    rows = sp.csr_array(matrix, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    entries = rows.tocoo()
    weight = None if (entries.data == 1).all() else entries.data
    return Graph.from_edges(entries.row, entries.col, entries.shape, weight)


def to_scipy(graph: Graph) -> Any:
    """A `csr_array` with a row for each source. Parallel arcs add up."""
    weight = np.ones(graph.num_edges) if graph.weight is None else graph.weight
    return sp.csr_array((weight, (graph.indices, graph.targets)), (graph.num_src, graph.num_dst))


def from_networkx(
    graph: Any,
    x: str | Sequence[str] = (),
    edge_attr: str | Sequence[str] = (),
    weight: str | None = "weight",
) -> Converted:
    """Node `i` is `list(graph)[i]`, and the arcs follow `graph.edges`.

    In an undirected graph the reverse arcs come after those, and a loop is one arc.

    Args:
        x, edge_attr: Attributes that hold numbers or vectors, which are put side by side.
        weight: The attribute with the weights. An edge without it weighs 1.
    """
    number = {node: at for at, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    src, dst = (np.array([number[edge[end]] for edge in edges], int) for end in (0, 1))
    back = np.flatnonzero((src != dst) & (not graph.is_directed()))
    rows = np.concatenate([np.arange(len(edges)), back])
    weights = None
    if weight is not None and any(weight in own for *_, own in edges):
        found = (((u, v), {weight: own.get(weight, 1)}) for u, v, own in edges)
        weights = _side_by_side(found, [weight], "edge").ravel()[rows]

    def features(items: Iterable[Any], names: str | Sequence[str], kind: str) -> Tensor | None:
        names = [names] if isinstance(names, str) else names
        dtype = torch.get_default_dtype()
        return torch.tensor(_side_by_side(items, names, kind), dtype=dtype) if names else None

    of_edges = features((((u, v), own) for u, v, own in edges), edge_attr, "edge")
    src, dst = np.concatenate([src, dst[back]]), np.concatenate([dst, src[back]])
    return Converted(
        Graph.from_edges(src, dst, len(number), weights),
        features(graph.nodes(data=True), x, "node"),
        None if of_edges is None else of_edges[rows],
    )


def _side_by_side(items: Iterable[Any], names: Sequence[str], kind: str) -> Array:
    rows: list[Array] = []
    for item, attributes in items:
        try:
            rows.append(np.concatenate([np.asarray(attributes[n], float).ravel() for n in names]))
        except KeyError as error:
            raise InputError(f"The {kind} {item!r} has no attribute {error}.") from None
        except (TypeError, ValueError):
            raise InputError(
                f"The {kind} {item!r} needs numbers in {', '.join(names)}. For text and "
                "categories, pass the graph itself to vicinal.fit."
            ) from None
        if len(rows[-1]) != len(rows[0]):
            raise InputError(
                f"The {kind} {item!r} has {len(rows[-1])} numbers, but the first has {len(rows[0])}."
            )
    return np.stack(rows) if rows else np.empty((0, len(names)))


def to_networkx(
    graph: Graph,
    x: Features | None = None,
    edge_attr: Tensor | None = None,
    directed: bool = True,
) -> Any:
    """A graph of the nodes 0, 1, ..., with the attributes `x`, `edge_attr` and `weight`.

    It is a multigraph if arcs repeat. With `directed=False` every arc needs a reverse that is
    like it, and the two become one edge.
    """
    import networkx as nx

    _check(graph, x, edge_attr)
    src, dst = (end.numpy() for end in graph.edges())
    given = {"weight": graph.edge_weights(), "edge_attr": edge_attr}
    values = {name: arrays.as_array(own) for name, own in given.items() if own is not None}
    kept = np.ones(len(src), bool) if directed else src <= dst
    if not directed:
        forward, back = (
            arcs[np.lexsort(arcs.T)]
            for arcs in (np.column_stack([*e, *values.values()]) for e in ((src, dst), (dst, src)))
        )
        if not np.array_equal(forward, back, equal_nan=True):
            raise InputError(
                "Some arcs have no reverse with the same weight and features, so the graph is "
                "not undirected. Pass directed=True."
            )
    repeats = len(np.unique(src << 32 | dst)) < len(src)
    kinds = (nx.DiGraph, nx.MultiDiGraph) if directed else (nx.Graph, nx.MultiGraph)
    result = kinds[repeats]()
    result.add_nodes_from(range(graph.num_nodes))
    if x is not None:
        nx.set_node_attributes(result, dict(enumerate(arrays.as_array(dense(x)).tolist())), "x")
    columns = [own[kept].tolist() for own in (src, dst, *values.values())]
    result.add_edges_from(
        (u, v, dict(zip(values, rest, strict=True))) for u, v, *rest in zip(*columns, strict=True)
    )
    return result


def from_pyg(data: Any) -> Converted:
    """The arcs of `edge_index` in their order, with `edge_weight`. A `Batch` stays a batch."""
    from torch_geometric.data import Data

    if not isinstance(data, Data):
        raise InputError(
            f"Expected PyG's Data, not {type(data).__name__}. For HeteroData, call to_homogeneous()."
        )
    if data.edge_index is None and ("adj_t" in data or "adj" in data):
        raise InputError("The Data has no edge_index. Leave out the transform that removes it.")
    src, dst = (
        np.empty((2, 0), int) if data.edge_index is None else arrays.as_array(data.edge_index)
    )
    weight = None if data.edge_weight is None else data.edge_weight.reshape(-1)
    graph = Graph.from_edges(src, dst, int(data.num_nodes or 0), weight, getattr(data, "ptr", None))
    return Converted(graph, data.x, data.edge_attr)


def to_pyg(
    graph: Graph, x: Features | None = None, edge_attr: Tensor | None = None, **others: Any
) -> Any:
    """A `Data`, with any `others` such as `y`. That of a batch also has `batch` and `ptr`."""
    from torch_geometric.data import Data

    _check(graph, x, edge_attr)
    if (weight := graph.edge_weights()) is not None:
        others["edge_weight"] = weight.to(torch.get_default_dtype())
    if graph.num_graphs > 1:
        others["batch"] = torch.tensor(arrays.owners(graph.offsets), dtype=torch.long)
        others["ptr"] = torch.tensor(graph.offsets, dtype=torch.long)
    x = x if x is None or isinstance(x, Tensor) else dense(x)
    return Data(x, torch.stack(graph.edges()), edge_attr, num_nodes=graph.num_nodes, **others)


def _check(graph: Graph, x: Features | None, edge_attr: Tensor | None) -> None:
    if graph.num_src != graph.num_dst:
        raise InputError("A block has other sources than targets. Convert it with to_scipy.")
    for name, rows, count, kind in (
        ("x", x, graph.num_nodes, "nodes"),
        ("edge_attr", edge_attr, graph.num_edges, "arcs"),
    ):
        if rows is not None and len(rows) != count:
            raise InputError(f"{name} has {len(rows):,} rows, but the graph has {count:,} {kind}.")
