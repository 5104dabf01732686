"""Models that are weighted sums of others."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal import scratch
from vicinal.api.auto.views import PLAIN, Views
from vicinal.api.model import Model
from vicinal.api.pair_models import Kept, LinkModel, PairModel, RatingModel
from vicinal.data.encoding import Encoding
from vicinal.data.known_labels import KnownLabels
from vicinal.data.link_table import LinkTable
from vicinal.data.rating_table import RatingTable
from vicinal.data.source import Source
from vicinal.graph import Inputs, Links
from vicinal.graph.arrays import Array
from vicinal.nn.ratings import biases
from vicinal.tasks.scorers import AdamicAdar, Additive, Blend, Embedded, Mapped, Popularity, Scorer
from vicinal.training.runtime import Machine

_FEW_SHARED = 0.05


def _alike(a: Encoding, b: Encoding) -> bool:
    return a.ids is None and b.ids is None and a == b


def weighted_sum(terms: list[tuple[Tensor, Tensor]]) -> Tensor:
    """Of outputs that may be larger than memory. A weight is one row, or a row for each item."""
    count, width = terms[0][1].shape

    def total(run: slice) -> Array:
        parts = [weight.expand(count, 1)[run] * values[run] for weight, values in terms]
        return torch.stack(parts).sum(dim=0).numpy()

    return torch.from_numpy(
        scratch.joined(map(total, scratch.pieces(count, 8 * width * (len(terms) + 1))), share=2)
    )


class Member(NamedTuple):
    """
    Attributes:
        view: What it reads; see `Views`.
        elsewhere: Its weight for nodes that are far from the graph that it was trained on.
    """

    name: str
    view: str
    weight: float
    elsewhere: float
    model: Any


@dataclass(eq=False, repr=False)
class Blended(Model):
    """
    Attributes:
        lead: The member whose network is `network`.
        rules: The weights of the terms that are not members.
    """

    members: list[Member] = field(default_factory=list)
    lead: int = 0
    rules: list[float] = field(default_factory=list)

    @property
    def readers(self) -> list[Model]:
        return [self, *(own.model for own in self.members if own.view == PLAIN)]

    def describe(self) -> dict[str, Any]:
        members = {own.name: f"weight {own.weight:.2f}" for own in self.members if own.weight}
        count = sum(p.numel() for own in self.members for p in own.model.network.parameters())
        return super().describe() | {
            "parameters": count,
            "options": vars(self.options),
            "members": members,
        }

    def packed(self, whole: bool = True) -> tuple[dict[str, Any], dict[str, Tensor]]:
        description, tensors = super().packed()
        tensors = {
            name: own for name, own in tensors.items() if name not in self.network.state_dict()
        }
        description |= {"members": [], "lead": self.lead, "rules": self.rules}
        for place, member in enumerate(self.members):
            own, state = member.model.packed(whole=False)
            description["members"].append([*member[:-1], own])
            tensors |= {f"member{place}/{name}": values for name, values in state.items()}
        return description, tensors


@dataclass(eq=False, repr=False)
class Ensemble(Blended):
    """For nodes, edges and graphs. Logits and standardised numbers are summed."""

    directions: Array = field(default_factory=lambda: np.zeros((0, 0)))
    known: KnownLabels | None = None

    def _run(
        self, source: Source, machine: Machine, embed: bool, inputs: Inputs | None = None
    ) -> Tensor:
        if not (embed or source.items.length):
            return torch.zeros(0, self.heads.width)
        views = Views(source, self.encoding, self.directions, self.known)
        near = (
            torch.from_numpy(views.near_known())
            if self.known and not embed
            else torch.tensor([True])
        )

        def run(member: Member) -> Tensor:
            member.model.network.to(machine.device).eval()
            same = member.view == PLAIN and _alike(member.model.encoding, self.encoding)
            return member.model._run(
                views[member.view], machine, embed, views.inputs if same else None
            )

        if embed:
            return run(self.members[self.lead])
        weights = (torch.where(near, own.weight, own.elsewhere)[:, None] for own in self.members)
        parts = zip(weights, self.members, strict=True)
        return weighted_sum([(weight, run(own)) for weight, own in parts if weight.any()])

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {}, {"directions": self.directions} | (self.known.to_arrays() if self.known else {})

    def restore(self, saved: dict[str, Any], arrays: dict[str, Array]) -> None:
        self.directions = arrays["directions"]
        self.known = KnownLabels.from_arrays(arrays) if "known.targets" in arrays else None


@dataclass(eq=False, repr=False)
class _OfPairs(Blended, PairModel):
    """The members' embeddings lie side by side."""

    def _scorers(self, z: Tensor, machine: Machine) -> list[Scorer]:
        networks = [own.model.network.to(machine.device).eval() for own in self.members]
        widths = [own.model.embedding_width for own in self.members]
        parts = z[:, : sum(widths)].to(machine.device).split(widths, dim=1)
        return [
            Embedded(own.contiguous(), net.decoder)
            for own, net in zip(parts, networks, strict=True)
        ]

    @property
    def _weights(self) -> list[float]:
        return [*(own.weight for own in self.members), *self.rules]


def link_rules(links: Links, forms: list[list[str]], directed: bool) -> list[Scorer]:
    """Terms of a logit: shared neighbours, popularity, and a constant."""
    shared = AdamicAdar(links.graph, longer=all(a != b for a, _, b in forms))
    return [
        Mapped(shared, lambda scores: np.log1p(scores / _FEW_SHARED)),
        Mapped(Popularity(links, directed), np.log1p),
        Additive(np.full(links.nodes, 0.5)),
    ]


class LinkEnsemble(_OfPairs, LinkModel):
    def embeddings(self, table: LinkTable, rows: Array, machine: Machine) -> Tensor:
        for own in self.members:
            own.model.network.to(machine.device).eval()
        return torch.cat(
            [own.model.embeddings(table, rows, machine) for own in self.members], dim=1
        )

    def scorer(self, kept: Kept, machine: Machine) -> Scorer:
        rules = link_rules(kept.links, kept.forms, self.directed)
        return Blend([*self._scorers(kept.z, machine), *rules], self._weights)


class RatingEnsemble(_OfPairs, RatingModel):
    """The last column of the embeddings is half the mean rating, plus the node's own bias."""

    def keep(self, table: RatingTable, rows: Array, ratings: Array) -> Kept:
        parts = [own.model.keep(table, rows, ratings) for own in self.members]
        assert self.shape.scale
        effects = self.shape.scale.mean / 2 + biases(
            table.links[rows], ratings[rows] - self.shape.scale.mean
        )
        z = torch.cat(
            [*(own.z for own in parts), torch.tensor(effects, dtype=torch.float32)[:, None]], dim=1
        )
        return parts[0]._replace(z=z)

    def terms(self, z: Tensor, machine: Machine) -> list[Scorer]:
        return [*self._scorers(z, machine), Additive(z[:, -1].numpy())]

    def scorer(self, kept: Kept, machine: Machine) -> Scorer:
        assert self.shape.scale
        levels, constant = self.shape.scale.levels, Additive(np.full(len(kept.z), 0.5))
        terms = [*self.terms(kept.z, machine), constant]
        return Mapped(
            Blend(terms, self._weights), lambda scores: scores.clip(levels[0], levels[-1])
        )
