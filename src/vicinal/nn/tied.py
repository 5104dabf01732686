"""Layers whose parameters belong to the nodes or the eigenvectors of one graph."""

import zlib
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.graph.derived import to_scipy
from vicinal.graph.spectra import symmetric
from vicinal.nn.base import Fitted


def _identity(graph: Graph) -> list[int]:
    """The same for the same links, in whatever order they were given."""
    matrix, total = to_scipy(symmetric(graph)), 0
    for values, kind in (
        (matrix.indptr, np.int64),
        (matrix.indices, np.int64),
        (matrix.data, np.float32),
    ):
        total = zlib.crc32(values.astype(kind).data, total)
    return [graph.num_nodes, matrix.nnz // 2, total]


class Tied(Fitted):
    """It binds to the first graph that it is given, and refuses any other."""

    identity: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("identity", torch.zeros(0, dtype=torch.long))
        self.version = object()
        """Replaced whenever the module is tied anew, for what graphs keep about it."""

    def bind(self, graph: Graph) -> None:
        # Remembering the check spares each step a read from the device.
        checked: set[object] = graph.derived(Tied, set)
        if self.version in checked:
            return
        found = graph.derived(_identity, lambda: _identity(graph))
        if not len(self.identity):
            self.adapt(graph)
            self.fill("identity", np.array(found))
        elif (own := self.identity.tolist()) != found:
            raise InputError(
                f"This model is tied to the graph that it was trained on ({own[0]:,} nodes, "
                f"{own[1]:,} edges), with its nodes in the same order, and this is another "
                f"({found[0]:,} nodes, {found[1]:,} edges). For new graphs, use chebnet or gcn."
            )
        checked.add(self.version)

    def _load_from_state_dict(self, *arguments: Any) -> None:
        super()._load_from_state_dict(*arguments)
        self.version = object()

    def adapt(self, graph: Graph) -> None:
        """Give the tensors their shapes and first values."""
        raise NotImplementedError

    def release(self) -> None:
        self.fill("identity", np.zeros(0))
        self.version = object()
