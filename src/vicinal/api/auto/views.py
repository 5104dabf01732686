"""The tables that `auto` derives from a graph, each with a row for every item."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from vicinal.data import descriptors, summaries
from vicinal.data.encoders import unit_rows
from vicinal.data.encoding import Encoding
from vicinal.data.features import side_by_side
from vicinal.data.known_labels import KnownLabels
from vicinal.data.molecules import SMILES
from vicinal.data.names import Names
from vicinal.data.source import Source
from vicinal.data.table import Column, Table
from vicinal.graph import Graph, Inputs
from vicinal.graph.arrays import Array
from vicinal.graph.sparse import matrix_of
from vicinal.graph.spectra import symmetric
from vicinal.tasks.heads import Heads

PLAIN = "plain"
"""The data as it was read. Any other view joins parts with `+`, such as `summary+labels`."""
LABELS = "labels"
_LINEAR_UP_TO = 5.0


@dataclass(frozen=True)
class Views:
    """One source's views. `directions` and `known` were learned in training."""

    source: Source
    encoding: Encoding
    directions: Array
    known: KnownLabels | None
    _parts: dict[str, Any] = field(default_factory=dict, repr=False)

    def with_known(self, known: KnownLabels) -> "Views":
        kept = {name: part for name, part in self._parts.items() if name != LABELS}
        return Views(self.source, self.encoding, self.directions, known, kept)

    def _part(self, name: str) -> Any:
        if name not in self._parts:
            self._parts[name] = getattr(self, f"_{name}")()
        return self._parts[name]

    @property
    def inputs(self) -> Inputs:
        return self._part("inputs")

    def _inputs(self) -> Inputs:
        return self.encoding.inputs(self.source)

    @cached_property
    def places(self) -> Array:
        assert self.known
        # Degrees stand in for features where there are none, and change with the graph.
        x = self.inputs.x[:, :0] if self.encoding.degree else self.inputs.x  # type: ignore[index]
        return self.known.places(Names.of(self.source), self.source.graph, x)

    def near_known(self) -> Array:
        """Whether each node is one of the training graph's, or within two hops of one."""
        graph, near = symmetric(self.source.graph), self.places >= 0
        for _ in range(2):
            near[graph.targets[near[graph.indices]]] = True
        return near

    def _labels(self) -> Array:
        assert self.known
        return self.known.features(
            symmetric(self.source.graph), self.places, Heads(self.encoding.targets).numeric
        )

    def _summary(self) -> Array:
        if self.source.level == "graph":
            return summaries.of_graphs(self.inputs, self.directions)
        directed = self.source.level == "node" and bool(self.source.roles.get("directed"))
        return summaries.of_nodes(self.inputs, self.directions, directed)[
            : self.source.items.length
        ]

    def _features(self) -> Any:
        return matrix_of(self.inputs.x)[: self.source.items.length]

    def _descriptors(self) -> Array:
        own = np.arcsinh(descriptors.descriptors(self.source.graphs[SMILES]) / _LINEAR_UP_TO)
        return side_by_side(
            [own, *self.encoding.graphs.encode(self.source.graphs)], allow_sparse=False
        )

    def _fingerprints(self) -> Any:
        return sp.csr_array(unit_rows(descriptors.fingerprints(self.source.graphs[SMILES]), 2))

    def __getitem__(self, view: str) -> Source:
        if view == PLAIN:
            return self.source
        count = self.source.items.length
        columns = [
            Column(name, self._part(name), kind="ready" * (name == "features") or None)
            for name in view.split("+")
        ]
        graph = Graph(np.zeros(count + 1, int), np.arange(0), count)
        return Source(
            level="node",
            graph=graph,
            nodes=Table.of("the derived features", count, columns),
            keys=[],
        )
