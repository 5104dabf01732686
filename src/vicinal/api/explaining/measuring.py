"""Ask a model about copies of a region, and turn its answers into effects."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal import methods
from vicinal.api.explaining import regions, shapley
from vicinal.api.explaining.columns import Columns
from vicinal.api.explaining.copies import Copier, Part
from vicinal.api.explaining.outcomes import Outcome
from vicinal.api.explaining.regions import Region
from vicinal.api.explaining.subjects import Subject, holds_molecules
from vicinal.api.model import Model
from vicinal.errors import InputError
from vicinal.graph.arrays import Array
from vicinal.graph.inputs import take
from vicinal.methods.protocols import TIED
from vicinal.training.runtime import Machine

_USUAL_REACH = 3
# In nodes, as `Region.cost` counts them.
_WORK_PER_GAME, _WORK_PER_RUN = 200_000, 20_000
_LEAST_SAMPLES, _MOST_SAMPLES = 128, 1024
_MOST_TURNS, _MOST_LONE_NODES = 8, 32
_ROUNDING = 1e-4


class Effects(NamedTuple):
    """For each of a region's nodes and edges, and each group of its cells."""

    nodes: Array
    edges: Array
    cells: Array


def is_tied(model: Model) -> bool:
    """Whether the model works only on the graph that it was trained on."""
    return any(TIED.items() <= methods.find(m.method).exemptions.items() for m in model.readers)


def _reach(model: Model) -> int:
    return max(member.network.blocks or _USUAL_REACH for member in model.readers)


@dataclass(frozen=True)
class Probe:
    model: Model
    machine: Machine
    region: Region

    @classmethod
    def of(cls, model: Model, machine: Machine, subject: Subject, exact: Tensor | None) -> "Probe":
        """`exact` holds a node's or an edge's outputs on the whole graph."""
        if exact is None or is_tied(model):
            return cls(model, machine, regions.whole(subject))
        # One more hop holds most of the nodes, and matters only to a model that reads degrees.
        probes = [cls(model, machine, regions.around(subject, _reach(model) + n)) for n in (0, 1)]
        return min(probes, key=lambda own: max(float((own.intact - exact).abs().max()), _ROUNDING))

    @cached_property
    def copier(self) -> Copier:
        encodings = [member.encoding for member in self.model.readers]
        return Copier(self.region, Columns.of(self.region, encodings))

    @cached_property
    def intact(self) -> Tensor:
        """The subject's outputs on the region as it is."""
        return self._outputs("nodes", np.ones((1, len(self.region.nodes)), bool))

    def _outputs(self, part: Part, present: Array, turn: float = 0) -> Tensor:
        tied, found = is_tied(self.model), []
        at_once = 1 if tied else max(1, _WORK_PER_RUN // self.region.cost)
        for start in range(0, len(present), at_once):
            source, places = self.copier.copies(part, present[start : start + at_once], turn)
            if tied:
                # The graph itself, with the spectrum that it has cached.
                own = self.region.source
                source = replace(source, graph=own.graph, graphs=own.graphs)
            found.append(take(self.model._run(source, self.machine, embed=False), places))
        return torch.cat(found)

    def _scores(
        self, outcome: Outcome, part: Part, players: Array, coalitions: Array, turn: float = 0
    ) -> Array:
        """The game among `players`, with the rest of that part present."""
        present = np.ones((len(coalitions), self.copier.count(part)), bool)
        present[:, players] = coalitions
        scores, usable = np.zeros(len(present)), present.any(axis=1) | (part != "nodes")
        scores[usable] = outcome.scores(self._outputs(part, present[usable], turn))
        if not usable.all():
            # A graph needs a node, so its average node alone stands for none.
            lone = np.eye(len(players), dtype=bool)[:: -(-len(players) // _MOST_LONE_NODES)]
            scores[~usable] = outcome.scores(self._outputs(part, lone)).mean()
        if not np.isfinite(scores).all():
            raise InputError(
                f"The model's output for {self.region.subject.title} is not finite, so it cannot "
                "be explained. Check that row for extreme values, or train again."
            )
        return scores

    def effects(self, outcome: Outcome, seed: int) -> Effects:
        """Nodes, edges and cells are three separate ways to share out the same prediction."""
        region, rng, tied = self.region, np.random.default_rng(seed), is_tied(self.model)
        samples = 0 if tied else min(_WORK_PER_GAME // region.cost, _MOST_SAMPLES)
        samples = max(samples, _LEAST_SAMPLES)

        def play(part: Part, players: Array, prior: Array, turns: int = 1) -> Array:
            found = np.zeros(self.copier.count(part))
            for turn in np.arange(turns) / turns:
                game = partial(self._scores, outcome, part, players, turn=turn)
                found[players] += (
                    shapley.effects(game, prior[players], samples // turns, rng) / turns
                )
            return np.where(abs(found) > _ROUNDING * outcome.scale, found, 0)

        groups = self.copier.count("cells")
        # Each turn gives absent cells other stand-ins.
        turns = int(np.clip(shapley.room_for(samples) // max(groups, 1), 1, _MOST_TURNS))
        cells = play("cells", np.arange(groups), np.ones(groups), turns)
        nodes, edges = np.zeros(len(region.nodes)), np.zeros(len(region.edges))
        if not tied:
            within = (region.hops > 0) & (region.hops <= _reach(self.model))
            nodes = play("nodes", np.flatnonzero(within), region.closeness)
            if not holds_molecules(region.source):
                likely = self._likely_edges(nodes)[: shapley.room_for(samples)]
                edges = play("edges", likely, np.ones(len(edges)))
        return Effects(nodes, edges, cells)

    def _likely_edges(self, node_effects: Array) -> Array:
        """The edges within reach, first those whose two ends both matter."""
        region = self.region
        hops = region.hops[region.edges]
        usable = hops.min(axis=1) < _reach(self.model) + (region.source.level == "graph")
        if region.source.level == "edge":
            usable[region.edge_of[region.of_rows][region.place]] = False
        strength = np.where(hops == 0, np.inf, abs(node_effects)[region.edges]).min(axis=1)
        order = np.lexsort([-region.closeness[region.edges].prod(axis=1), -strength])
        return order[usable[order]]
