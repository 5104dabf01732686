"""Aggregate features that never change, once, for a graph of any size."""

from collections.abc import Callable

import numpy as np
import torch

from vicinal import scratch
from vicinal.graph import Features, Graph, SparseRows, arrays, gcn_normalised
from vicinal.graph.blocks import full_cut
from vicinal.graph.derived import to_scipy
from vicinal.graph.inputs import take_features
from vicinal.graph.sparse import matrix_of, moved
from vicinal.ops.aggregation import aggregate


@torch.no_grad()
def aggregated(
    graph: Graph, x: Features, matrix_from: Callable[[Graph], Graph] = gcn_normalised
) -> Features:
    """`matrix_from(graph) X`, a chunk of nodes at a time if it is large. Sparse rows stay sparse."""
    if isinstance(x, torch.Tensor) and x.nbytes + 16 * graph.num_edges <= scratch.most_kept():
        return aggregate(matrix_from(graph), x)

    def operands(rows: range) -> tuple[Graph, Features]:
        part, nodes, _ = full_cut(graph, np.arange(rows.start, rows.stop))
        return matrix_from(part), take_features(x, nodes)

    width = 3 * len(x.values) / len(x) if isinstance(x, SparseRows) else x.shape[1]
    chunks = map(operands, arrays.row_ranges(graph.indptr, scratch.rows_at_once(64 + 8 * width)))
    if not isinstance(x, SparseRows):
        rows = scratch.joined(aggregate(*chunk).numpy(force=True) for chunk in chunks)
        return moved(torch.from_numpy(rows), x.device)
    kind = arrays.as_array(x.values[:0]).dtype
    products = (to_scipy(matrix) @ matrix_of(own) for matrix, own in chunks)
    indptr, indices, values = scratch.joined_csr(
        (each.indptr, each.indices.astype(np.int32), each.data.astype(kind)) for each in products
    )
    indptr.flags.writeable = indices.flags.writeable = False
    return moved(SparseRows(indptr, indices, torch.from_numpy(values), x.width), x.values.device)
