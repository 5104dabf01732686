"""Run a published experiment."""

import logging
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from vicinal import methods
from vicinal.api import auto
from vicinal.api.experiment import Experiment
from vicinal.api.experiments import experiment_for
from vicinal.api.trials import Trial
from vicinal.data.source import Request
from vicinal.data.splits import Split
from vicinal.errors import InputError, listing
from vicinal.methods import Method, Recipe
from vicinal.methods.registry import Settings
from vicinal.tasks.metrics import LOWER_IS_BETTER
from vicinal.training.runtime import using_machine

log = logging.getLogger(__name__)


def reproduce(
    method: str,
    dataset: str,
    seeds: int | None = None,
    *,
    set: Settings | None = None,
    device: str = "cpu",
    threads: int | None = None,
) -> dict[str, Any]:
    """The mean and deviation of a recipe's test score over seeds 0, 1, ..., beside the paper's.

    Accuracy and AUC are in percent. Each run's epoch is chosen on its validation items.
    """
    started, record = time.perf_counter(), methods.find(method)
    recipe = _recipe(record, dataset)
    seeds = recipe.seeds if seeds is None else seeds
    if seeds < 1:
        raise InputError(f"--seeds must be at least 1, not {seeds}.")
    settings = {**recipe.settings, **(set or {})}
    unit = 1 if recipe.metric in LOWER_IS_BETTER else 100
    scores: dict[str, list[float]] = {"validation": [], "test": []}
    tests, plain = [], []
    with using_machine(device, threads) as machine:
        experiment = experiment_for(
            Request(data=recipe.dataset, every=recipe.every, task=recipe.task), methods=[record]
        )
        for seed, split in _runs(experiment, recipe, seeds):
            trained = auto.train(
                experiment, Trial(record, settings, split, seed, machine, ship=False)
            )
            if trained.history.interrupted:
                raise KeyboardInterrupt
            for part, own in scores.items():
                if found := trained.model.metrics[part]:
                    own.append(unit * found[recipe.metric])
            plain.append(experiment.plain_baselines(trained.model, split, seed))
            tests.append(trained.model.metrics["test"])
            log.info(f"Run {len(scores['test'])}: {recipe.metric} {scores['test'][-1]:.4g}")
    return {
        "method": record.name,
        "dataset": recipe.dataset,
        "metric": recipe.metric,
        "mean": float(np.mean(scores["test"])),
        "std": float(np.std(scores["test"])),
        "paper": recipe.paper,
        "paper_protocol": recipe.protocol,
        "split": recipe.split,
        "scores": scores["test"],
        "by_target": {
            name.rpartition("/")[0]: unit * float(np.mean([test[name] for test in tests]))
            for name in tests[0]
            if name.endswith(f"/{recipe.metric}")
        },
        "baselines": {
            name: unit * float(np.mean([own[name]["test"][recipe.metric] for own in plain]))
            for name in plain[0]
        },
        "validation_mean": float(np.mean(scores["validation"])) if scores["validation"] else None,
        "settings": settings,
        "seconds": round(time.perf_counter() - started, 1),
    }


def _recipe(method: Method, dataset: str) -> Recipe:
    for recipe in method.recipes:
        if (recipe.name or recipe.dataset) == dataset.casefold():
            return recipe
    known = [
        f"{m.name} {recipe.name or recipe.dataset}"
        for m in methods.catalogue()
        for recipe in m.recipes
    ]
    own = [entry for entry in known if entry.startswith(f"{method.name} ")]
    raise InputError(
        f"There is no recipe for {method.name} on {dataset}. There are: {listing(own or known, 60)}."
    )


def _runs(experiment: Experiment, recipe: Recipe, seeds: int) -> Iterator[tuple[int, Split]]:
    kind, _, size = recipe.split.partition(":")
    for seed in range(seeds):
        if kind == "folds":
            yield from ((seed, split) for split in experiment.folds(int(size), seed))
        else:
            yield seed, experiment.split_as(recipe.split, seed)
