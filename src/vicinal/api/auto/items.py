"""`auto` for targets on nodes, edges and graphs."""

from functools import cached_property

import numpy as np
import torch

from vicinal import memory
from vicinal.api.auto.blending import blend_weights
from vicinal.api.auto.ensembles import Ensemble, weighted_sum
from vicinal.api.auto.portfolio import NO_GRAPH, Candidate, Profile, for_items
from vicinal.api.auto.search import Entry, Search
from vicinal.api.auto.views import PLAIN, Views
from vicinal.api.experiment import Experiment
from vicinal.api.outputs import Rows
from vicinal.api.trials import Trained
from vicinal.data import summaries
from vicinal.data.known_labels import KnownLabels
from vicinal.data.molecules import SMILES
from vicinal.data.names import Names
from vicinal.data.source import Request
from vicinal.data.splits import Split
from vicinal.graph import SparseRows
from vicinal.graph.arrays import Array
from vicinal.graph.inputs import take
from vicinal.tasks.heads import Heads

_MOST_NODES, _MOST_ARCS, _MOST_GRAPHS, _MOST_OUTPUTS = 300_000, 10_000_000, 50_000, 64
_MOST_REPEATED_EPOCHS = 60
_NODE_BYTES, _LEAST_LINKED_PAIRS = 8_000, 30


class ItemSearch(Search):
    def __post_init__(self) -> None:
        super().__post_init__()
        needs = dict.fromkeys(
            ("use_edges", "use_positions", "use_relations", "normalise_rows"), False
        )
        self.encoding, self.inputs = self.experiment.encoded(self.trial.split, **needs, ids="none")
        self.heads = Heads(self.encoding.targets)
        self.truth = self.heads.truth(self.experiment.labelled.values)
        self.profile = self._profile()
        self._experiments: dict[str, Experiment] = {PLAIN: self.experiment}

    def _profile(self) -> Profile:
        source, split, (graph, x, _) = self.experiment.source, self.trial.split, self.inputs
        # Every worker must come to the same portfolio.
        room = min(self.trial.machine.team.gather(memory.room))
        large = (
            graph.num_nodes > min(_MOST_NODES, room / _NODE_BYTES) or graph.num_edges > _MOST_ARCS
        )
        if source.level == "graph":
            large = source.items.length > _MOST_GRAPHS or graph.num_nodes > room / _NODE_BYTES * 4
        large |= self.schedule.batching == "sampled" or "fanout" in self.given
        derived = not (large or self.schedule.inductive or self.heads.width > _MOST_OUTPUTS)
        typed = source.roles.get("node_type") or source.roles.get("edge_type")
        others = source.edges.without(source.edges.get(source.roles.get("edge_type")))
        return Profile(
            task=source.level,
            items=len(split.train),
            labels=len(split.train) / max(2, self.heads.width),
            width=0 if self.encoding.degree else x.shape[1],
            sparse=isinstance(x, SparseRows),
            edges=graph.num_edges > 0,
            edge_features=source.level == "node" and bool(others.columns),
            relations=source.level == "node" and bool(typed),
            molecules=SMILES in source.graphs.columns,
            homophily=self._homophily() if source.level == "node" and derived else None,
            large=large,
            derived=derived,
            known=derived and source.level == "node",
        )

    def _targets(self, items: Array) -> Array:
        """A row for each item, which is blank but for these."""
        y = np.full((len(self.truth), self.heads.width), np.nan, np.float32)
        y[items] = self.heads.by_column(take(self.truth, items))[0]
        return y

    def _homophily(self) -> float | None:
        """The correlation of the output columns across edges between training nodes."""
        graph, y = self.inputs.graph, self._targets(self.trial.split.train)
        known: Array = ~np.isnan(y.sum(axis=1))
        arcs = np.flatnonzero(
            known[graph.indices] & known[graph.targets] & (graph.indices != graph.targets)
        )
        if len(arcs) < _LEAST_LINKED_PAIRS:
            return None
        arcs = arcs[:: len(arcs) // 100_000 + 1]
        a, b = (own - own.mean(axis=0) for own in (y[graph.indices[arcs]], y[graph.targets[arcs]]))
        return float((a * b).sum() / (np.sqrt((a * a).sum() * (b * b).sum()) or 1))

    def _known(self, items: Array) -> KnownLabels:
        source, x = self.experiment.source, self.inputs.x
        x = torch.zeros(len(x), 0) if self.encoding.degree else x
        return KnownLabels.of(Names.of(source), source.graph, x, self._targets(items))

    @cached_property
    def views(self) -> Views:
        """Only training labels are inputs, so validation and test scores see none of their own."""
        data = self.profile
        directions = (
            summaries.projection(self.inputs.x, self.trial.seed)
            if data.derived
            else np.zeros((0, 0))
        )
        known = self._known(self.trial.split.train) if data.known else None
        return Views(
            self.experiment.source, self.encoding, directions, known, {"inputs": self.inputs}
        )

    def candidates(self) -> list[Candidate]:
        self.why += self.profile.reasons()
        return list(for_items(self.profile))

    def _on(self, views: Views, view: str) -> Experiment:
        if view == PLAIN:
            return self.experiment
        return Experiment(Request(), views[view], self.experiment.labelled._replace(reserved=[]))

    def experiment_for(self, candidate: Candidate) -> Experiment:
        if candidate.view not in self._experiments:
            self._experiments[candidate.view] = self._on(self.views, candidate.view)
        return self._experiments[candidate.view]

    @cached_property
    def _watched(self) -> Array:
        split = self.trial.split
        return split.validation if len(split.validation) else split.train

    def _loss(self, outputs: torch.Tensor) -> torch.Tensor:
        return self.heads.loss(outputs, take(self.truth, self._watched))

    def validation_loss(self, entry: Entry) -> float:
        return float(self._loss(take(entry.trained.rows.values, self._watched)).nan_to_num())

    def _weights(self, entries: list[Entry], used: list[bool]) -> Array:
        weights, chosen = (
            np.zeros(len(entries)),
            [own for own, use in zip(entries, used, strict=True) if use],
        )
        evidence = float((~take(self.truth, self._watched).isnan()).sum())
        if self.heads.numeric:
            evidence /= 2 * min(map(self.validation_loss, chosen)) + 1e-6
        outputs = torch.stack([take(own.trained.rows.values, self._watched) for own in chosen])
        # With no validation items, a fit to the training ones would favour whatever memorises them.
        weights[used] = blend_weights(
            outputs, self._loss, evidence if len(self.trial.split.validation) else 1e-3
        )
        return weights

    def _chosen(self, finished: list[Entry]) -> tuple[list[Entry], Entry]:
        """Weigh the entries. Gives those to keep, and the best network, which gives the embeddings."""
        weights = elsewhere = self._weights(finished, [True] * len(finished))
        portable = [entry.candidate.portable for entry in finished]
        if self.views.known and any(portable) and weights[~np.array(portable)].any():
            elsewhere = self._weights(finished, portable)
        self.record(finished, weights)
        for entry, weight in zip(finished, elsewhere.tolist(), strict=True):
            entry.elsewhere = weight
        networks = [own for own in finished if own.candidate.raced] or finished[:1]
        lead = min(networks, key=self.validation_loss)
        return [own for own in finished if own.weight or own.elsewhere or own is lead], lead

    def blend(self, finished: list[Entry]) -> Trained:
        (kept, lead), experiment = self._chosen(finished), self.experiment
        first = lead.trained.model
        model = Ensemble(
            "auto", first.shape, self.options, self.schedule, self.encoding, first.network
        )
        scored = _summed(kept, [entry.trained for entry in kept])
        tested = experiment.score(
            model, lambda items: self.heads.estimates(take(scored, items)), self.trial.split
        )
        model.metrics["baselines"] = {
            entry.candidate.method: entry.trained.model.metrics
            for name, entry in self.entries.items()
            if name.endswith(NO_GRAPH)
        }
        views, results = self._shipped(kept)
        model.members = [entry.member(own.model) for entry, own in zip(kept, results, strict=True)]
        model.lead, model.directions = kept.index(lead), views.directions
        model.network = model.members[model.lead].model.network
        model.known = views.known if any(own.weight != own.elsewhere for own in kept) else None
        rows = Rows.of(experiment.source, _summed(kept, results))
        return lead.trained._replace(model=model, rows=rows, tested=tested)

    def _shipped(self, kept: list[Entry]) -> tuple[Views, list[Trained]]:
        """The members after training on every label or, if that is not wanted or cut short, before."""
        every = self._every_label()
        if self.ships and len(every) > len(self.trial.split.train):
            with self.interruptible():
                views = (
                    self.views.with_known(self._known(every)) if self.views.known else self.views
                )
                results = [self._on_every_label(entry, views, every) for entry in kept]
                self.why.append(
                    f"After scoring, the blend was trained again on all {len(every):,} labels."
                )
                return views, results
        return self.views, [entry.trained for entry in kept]

    def _every_label(self) -> Array:
        """All but those that the user marked as a test."""
        split, parts = self.trial.split, self.experiment.labelled.parts
        theirs = parts is not None and self.experiment.request.split != "scaffold"
        return np.sort(np.concatenate(split[:2] if theirs else split))

    def _on_every_label(self, entry: Entry, views: Views, items: Array) -> Trained:
        if not (entry.weight or entry.elsewhere):
            return entry.trained
        experiment, split = (
            self._on(views, entry.candidate.view),
            Split(items, items[:0], items[:0]),
        )
        epochs = entry.trained.history.best_epoch
        slow = epochs > (_MOST_REPEATED_EPOCHS if entry.trained.batching == "full" else 0)
        return self.again(entry, experiment, split, warm=slow)


def _summed(entries: list[Entry], results: list[Trained]) -> torch.Tensor:
    parts = zip(entries, results, strict=True)
    return weighted_sum(
        [(torch.tensor([[e.weight]]), own.rows.values) for e, own in parts if e.weight]
    )
