"""`auto` for links and ratings: networks, blended with the rules of thumb that they are measured by."""

from typing import Any

import numpy as np
import torch

from vicinal.api.auto.blending import blend_weights
from vicinal.api.auto.ensembles import LinkEnsemble, RatingEnsemble, link_rules
from vicinal.api.auto.portfolio import Candidate, for_links, for_ratings
from vicinal.api.auto.search import Entry, Search
from vicinal.api.links import LinkExperiment
from vicinal.api.ratings import RatingExperiment
from vicinal.api.trials import Trained
from vicinal.data.splits import Split
from vicinal.graph import Links
from vicinal.graph.arrays import Array
from vicinal.sampling import NegativeSampler

_MOST_NODES, _MOST_LINKS = 300_000, 5_000_000
_MOST_FITTED_LINKS, _NEGATIVES = 4000, 5


class _PairSearch(Search):
    def ensemble(self, kind: Any, entries: list[Entry]) -> Any:
        first = entries[0].trained.model
        model = kind(
            "auto", first.shape, self.options, self.schedule, first.encoding, first.network
        )
        model.members = [entry.member() for entry in entries]
        return model

    def weigh(self, model: Any, finished: list[Entry], weights: Array, rules: Array) -> list[Entry]:
        """Keep the members that count, and always the first."""
        self.record(finished, weights)
        kept = [own for own in finished if own.weight or own is finished[0]]
        model.members = [entry.member() for entry in kept]
        model.rules = rules.tolist()
        return kept

    def retrain(self, model: Any, kept: list[Entry], split: Any) -> None:
        with self.interruptible():
            for place, entry in enumerate(kept):
                if entry.weight and self.ships:
                    model.members[place] = entry.member(
                        self.again(entry, self.experiment, split).model
                    )
        model.network = model.members[0].model.network


class LinkSearch(_PairSearch):
    experiment: LinkExperiment

    def candidates(self) -> list[Candidate]:
        table = self.experiment.table
        large = table.links.nodes > _MOST_NODES or len(table.links) > _MOST_LINKS
        relations, nodes = len(table.relations) > 1, table.source.nodes
        self.why += ["The graph is large, so fewer networks were tried."] * large
        return list(
            for_links(
                relations,
                bool(nodes.without(nodes.get(table.source.roles.get("node_type"))).columns),
                large,
            )
        )

    def blend(self, finished: list[Entry]) -> Trained:
        experiment, trial, table = self.experiment, self.trial, self.experiment.table
        split, machine, model = trial.split, trial.machine, self.ensemble(LinkEnsemble, finished)
        members, seen = [own.model for own in model.members], table.links[split.visible]
        scorers = [own.scorer(own.kept, machine) for own in members]
        weights = self._fitted([*scorers, *link_rules(seen, table.forms, table.directed)[:-1]])
        kept = self.weigh(model, finished, weights[: len(finished)], weights[len(finished) :])
        shared, popular, _ = model.rules
        self.why.append(
            f"Shared neighbours add to the score with weight {shared:.2f}, and popularity with {popular:.2f}."
        )
        z = torch.cat([own.model.kept.z for own in model.members], dim=1)
        model.kept = members[0].kept._replace(z=z)
        scorer = model.scorer(model.kept, machine)
        model.metrics, tested = (
            experiment.link_scores(scorer, split, trial.seed),
            experiment.tested(scorer, split, trial.seed),
        )
        if trial.ship:
            self.retrain(model, kept, table.for_shipping(split))
            z = model.embeddings(table, split.shipped, machine)
            model.kept = model.kept._replace(z=z, links=table.links[split.shipped])
        rows = experiment.rows(model, machine) if trial.ship else finished[0].trained.rows
        return finished[0].trained._replace(
            model=model, rows=rows, tested=tested, vectors=model.vectors
        )

    def _fitted(self, scorers: list[Any]) -> Array:
        """Logistic regression on the validation links: weights of 0 or more, then a constant."""
        from scipy.optimize import minimize
        from scipy.special import expit

        test = self.experiment.tests(self.trial.split, self.trial.seed)[0]
        linked, rng = test.linked[:_MOST_FITTED_LINKS], np.random.default_rng([self.trial.seed, 3])
        # Most negatives share a source with a link, since ranking compares such pairs.
        near = NegativeSampler(test.known, test.types).sample(
            Links.joined([linked] * _NEGATIVES), rng
        )
        pairs = Links.joined([linked, near, test.unlinked[: len(linked)]])
        x = np.nan_to_num(
            np.column_stack([*(own.pairs(pairs) for own in scorers), np.ones(len(pairs))])
        )
        sign = np.where(np.arange(len(pairs)) < len(linked), 1, -1)
        weight = np.where(sign > 0, 1, len(linked) / max(len(pairs) - len(linked), 1))

        def objective(own: Array) -> tuple[float, Array]:
            margins, ridge = sign * (x @ own), np.append(own[:-1], 0)
            slope = ridge - x.T @ (weight * sign * expit(-margins))
            return float(weight @ np.logaddexp(0, -margins) + ridge @ ridge / 2), slope

        bounds = [(0, None)] * len(scorers) + [(None, None)]
        found = minimize(objective, np.zeros(x.shape[1]), jac=True, bounds=bounds).x
        found[:-1][found[:-1] * x[:, :-1].std(axis=0) < 0.02] = 0
        # Even where nothing helps, ties would rank by the order of the file.
        found[0] += 0.01 * (not found[:-1].any())
        return found


class RatingSearch(_PairSearch):
    experiment: RatingExperiment

    def candidates(self) -> list[Candidate]:
        sides = self.experiment.source.graph
        return list(for_ratings(sides.num_edges > 0, sides.num_nodes))

    def blend(self, finished: list[Entry]) -> Trained:
        experiment, split, machine = self.experiment, self.trial.split, self.trial.machine
        table, ratings, model = (
            experiment.table,
            experiment.ratings,
            self.ensemble(RatingEnsemble, finished),
        )
        watched, scale = (
            split.validation if len(split.validation) else split.train,
            model.shape.scale,
        )
        z = model.keep(table, split.train, ratings).z
        guesses = [own.pairs(table.links[watched]) for own in model.terms(z, machine)]
        outputs = torch.tensor((np.array(guesses) - scale.mean) / scale.deviation)
        truth = torch.tensor((ratings[watched] - scale.mean) / scale.deviation)
        least = float((outputs - truth).square().mean(dim=1).min())
        weights = blend_weights(
            outputs, lambda own: (own - truth).square().mean(), len(watched) / (2 * least + 1e-6)
        )
        rules = np.array([weights[-1], scale.mean * (1 - weights.sum())])
        kept = self.weigh(model, finished, weights[:-1], rules)
        self.why.append(f"Each user's and item's mean rating adds with weight {weights[-1]:.2f}.")
        scorer = model.scorer(model.keep(table, split.train, ratings), machine)
        tested = experiment.score(
            model, lambda rows: [scorer.pairs(table.links[rows])[:, None]], split
        )
        self.retrain(model, kept, Split(shown := experiment.shown, shown[:0], shown[:0]))
        rows = experiment.shipped(model, machine)
        return finished[0].trained._replace(
            model=model, rows=rows, tested=tested, vectors=model.vectors
        )
