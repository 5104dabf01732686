"""Successive halving, and the record of it. Each task blends the survivors in its own way."""

import logging
import math
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from vicinal import methods
from vicinal.api.auto.ensembles import Member
from vicinal.api.auto.portfolio import EFFORTS, QUICK, THOROUGH, Candidate
from vicinal.api.experiment import Experiment
from vicinal.api.model import Model
from vicinal.api.trials import Trained, Trial
from vicinal.errors import listing
from vicinal.graph.arrays import Array
from vicinal.methods.registry import Settings
from vicinal.training import History

log = logging.getLogger(__name__)

_RUNGS = 0.1, 0.25
"""After these shares of their most epochs, the worse half of the raced candidates stop."""
_WARM_SHARE = 0.25


@dataclass(eq=False)
class Entry:
    candidate: Candidate
    trained: Trained
    dropped_at: int = 0
    weight: float = 0.0
    elsewhere: float = 0.0

    def member(self, model: Model | None = None) -> Member:
        name, view = self.candidate.name, self.candidate.view
        return Member(name, view, self.weight, self.elsewhere, model or self.trained.model)

    def loss(self, epochs: int = 0) -> float:
        """The best of what it is judged by, lower being better, within so many epochs."""
        watched = self.trained.history.validation[: epochs or None]
        by_loss = self.trained.model.schedule.monitor == "loss"
        return min((own.loss if by_loss else -own.score for own in watched), default=math.inf)


@dataclass
class Search:
    """Only validation items take part in a choice. The test items score the blend once."""

    experiment: Experiment
    trial: Trial
    entries: dict[str, Entry] = field(default_factory=dict)
    why: list[str] = field(default_factory=list)
    interrupted: bool = False

    def __post_init__(self) -> None:
        self.options, self.schedule = self.trial.method.configure(
            self.experiment.task, self.trial.settings
        )
        self.effort = EFFORTS.index(self.options.effort)
        self.given = {name.replace("-", "_"): own for name, own in self.trial.settings.items()}

    def candidates(self) -> list[Candidate]:
        raise NotImplementedError

    def experiment_for(self, candidate: Candidate) -> Experiment:
        return self.experiment

    def blend(self, finished: list[Entry]) -> Trained:
        """Weigh them and score the blend. If it is to be shipped, train it on every label."""
        raise NotImplementedError

    def run(self) -> Trained:
        chosen = [own for own in self.candidates() if own.effort <= self.effort]
        taken = {"effort", *(name for own in chosen for name in self._settings(own))}
        if idle := [name for name in self.given if name not in taken]:
            log.warning(
                f"No candidate takes {listing(idle)}. To use it, name a --method that does."
            )
        named = self.trial.checkpoints
        with nullcontext(named) if named else tempfile.TemporaryDirectory() as folder:
            with self.interruptible():
                self._race([own for own in chosen if own.raced], Path(folder))
                for candidate in chosen:
                    if not candidate.raced:
                        self._advance(candidate, named)
        trained = self.blend([entry for entry in self.entries.values() if not entry.dropped_at])
        trained.model.metrics |= {"leaderboard": self._leaderboard(), "why": self.why}
        lead = next(entry for entry in self.entries.values() if not entry.dropped_at).trained
        curves = {name: entry.trained.history for name, entry in self.entries.items()}
        history = replace(lead.history, interrupted=self.interrupted)
        return trained._replace(history=history, curves=curves)

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """After Ctrl-C, go on with the candidates that there are."""
        try:
            yield
        except KeyboardInterrupt:
            if not self.entries or self.trial.machine.team.size > 1:
                raise
            self.interrupted = True

    def _race(self, running: list[Candidate], folder: Path) -> None:
        for share in _RUNGS:
            if len(running) <= 1 + self.effort:
                break
            pauses = {own.name: max(1, round(share * self._epochs(own))) for own in running}
            losses = {
                own.name: self._advance(own, folder, pauses[own.name]).loss(pauses[own.name])
                for own in running
            }
            ranked = sorted(running, key=lambda own: losses[own.name])
            for loser in ranked[max(1 + self.effort, math.ceil(len(running) / 2)) :]:
                self.entries[loser.name].dropped_at = pauses[loser.name]
                running.remove(loser)
        for candidate in running:
            begun = candidate.name in self.entries
            if not (begun and self.entries[candidate.name].trained.history.finished):
                self._advance(candidate, folder if begun else self.trial.checkpoints)

    def _settings(self, candidate: Candidate) -> Settings:
        """The user's settings go to every candidate that has them."""
        method, task = methods.find(candidate.method), self.experiment_for(candidate).task
        settings = dict(candidate.settings)
        if self.effort in (QUICK, THOROUGH) and not method.solver:
            own, factor = method.configure(task, settings)[1], 0.5 if self.effort == QUICK else 2
            settings |= {
                name: math.ceil(getattr(own, name) * factor)
                for name in ("epochs", "patience")
                if name in settings
            }
        known = set(method.option_names(task))
        if method.solver or candidate.method == "mlp":
            # What shapes a network for the graph is not meant for the models of tables beside it.
            known &= {"epochs", "patience", "trees", "leaves"}
        return settings | {name: own for name, own in self.given.items() if name in known}

    def _epochs(self, candidate: Candidate) -> int:
        return (
            methods.find(candidate.method)
            .configure(self.experiment.task, self._settings(candidate))[1]
            .epochs
        )

    def _trial(self, candidate: Candidate, **changes: Any) -> Trial:
        label = "auto-" + re.sub(r"\W+", "-", candidate.name)
        own: dict[str, Any] = {
            "method": methods.find(candidate.method),
            "settings": self._settings(candidate),
            "label": label,
            "announce": False,
            "ship": False,
        }
        return replace(self.trial, **own | changes)

    def _advance(self, candidate: Candidate, folder: Path | None, pause: int = 0) -> Entry:
        first = self.trial.announce and not self.entries
        trial = self._trial(candidate, checkpoints=folder, pause=pause, announce=first)
        self.entries[candidate.name] = entry = Entry(
            candidate, self.experiment_for(candidate).train(trial)
        )
        if entry.trained.history.interrupted:
            raise KeyboardInterrupt
        return entry

    def again(
        self, entry: Entry, experiment: Experiment, split: Any, warm: bool = False
    ) -> Trained:
        """Train on a split with no validation items, for as many epochs as were best before.

        With `warm`, a shorter, gentler run goes on from the weights that there are.
        """
        model, epochs = entry.trained.model, max(1, entry.trained.history.best_epoch)
        settings = {
            **self._settings(entry.candidate),
            "monitor": "none",
            "epochs": epochs,
            "lr": model.schedule.lr,
        }
        if warm:
            settings |= {
                "epochs": math.ceil(_WARM_SHARE * epochs),
                "lr": model.schedule.lr / 3,
                "lr_decay": "cosine",
            }
        trial = self._trial(entry.candidate, settings=settings, split=split, start=model, warm=warm)
        trained = experiment.train(replace(trial, label=f"{trial.label}-on-every-label"))
        if trained.history.interrupted:
            raise KeyboardInterrupt
        return trained

    @property
    def ships(self) -> bool:
        return self.trial.ship and not self.interrupted

    def record(self, finished: list[Entry], weights: Array) -> None:
        for entry, weight in zip(finished, weights, strict=True):
            entry.weight = float(weight)
        used = sorted(
            (entry for entry in finished if entry.weight), key=lambda entry: -entry.weight
        )
        if used:
            shares = ", ".join(
                f"{own.candidate.name} ({own.weight / weights.sum():.0%})" for own in used
            )
            self.why.append(f"On the validation rows, this blend had the least loss: {shares}.")

    def _leaderboard(self) -> list[dict[str, Any]]:
        metric, rows = self.experiment.main_metric, []
        total = sum(entry.weight for entry in self.entries.values()) or 1
        for name, entry in self.entries.items():
            history: History = entry.trained.history
            outcome = "in the ensemble" if entry.weight else "added nothing"
            rows.append(
                {
                    "candidate": name,
                    "method": entry.candidate.method,
                    "epochs": len(history.validation),
                    "validation_loss": self.validation_loss(entry),
                    "validation_score": entry.trained.model.metrics["validation"].get(metric),
                    "weight": entry.weight / total,
                    "outcome": f"dropped after {entry.dropped_at} epochs"
                    if entry.dropped_at
                    else outcome,
                }
            )
        return sorted(rows, key=lambda row: (-row["weight"], row["validation_loss"]))

    def validation_loss(self, entry: Entry) -> float:
        history = entry.trained.history
        return float(np.nan_to_num(history.validation[history.best_epoch - 1].loss))
