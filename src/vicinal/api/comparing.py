"""Cross-validate several methods on the same folds."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vicinal.api import auto, outputs, report
from vicinal.api.experiments import experiment_for
from vicinal.api.fitting import separate
from vicinal.api.trials import Trial
from vicinal.data.tables import TableLike
from vicinal.errors import InputError, listing, unknown
from vicinal.files import PathLike
from vicinal.memory import Size
from vicinal.methods import Method, find
from vicinal.methods.registry import Settings
from vicinal.sampling.base import key_from
from vicinal.training.runtime import using_machine

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger(__name__)

COMPARE_FILES = "compare.csv", "folds.csv", "report.html"


def compare(
    data: TableLike = None,
    *,
    methods: str | Sequence[str],
    folds: int = 5,
    target: str | Sequence[str] | None = None,
    target_kind: str | None = None,
    task: str | None = None,
    set: Settings | None = None,
    seed: int = 0,
    device: str = "cpu",
    threads: int | None = None,
    memory: Size = None,
    progress: bool = True,
    out: PathLike | None = None,
    overwrite: bool = False,
    **options: Any,
) -> "DataFrame":
    """The mean and deviation over stratified folds of each method's main metric.

    Every method gets the same folds. Each stops early on a hold-out of its training folds, and
    never sees the fold that scores it. A setting goes to every method that has it. The other
    arguments are those of `fit`.
    """
    import pandas as pd

    request, settings = separate(data, options, set, target, task)
    names = methods.split(",") if isinstance(methods, str) else methods
    chosen = list({method.name: method for method in map(find, filter(None, names))}.values())
    own_settings = _shared_out(settings, chosen)
    seed = key_from(seed)
    if out is not None:
        outputs.check_folder(Path(out).expanduser(), COMPARE_FILES, overwrite, request.files)
    rows: list[dict[str, Any]] = []
    with using_machine(device, threads, memory) as machine:
        experiment = experiment_for(request, target_kind, methods=chosen)
        for method, own in zip(chosen, own_settings, strict=True):
            method.configure(experiment.task, own)
        splits = experiment.folds(folds, seed)
        for method, own in zip(chosen, own_settings, strict=True):
            for fold, split in enumerate(splits, 1):
                started = time.perf_counter()
                trained = auto.train(
                    experiment,
                    Trial(method, own, split, seed, machine, progress, not rows, ship=False),
                )
                if trained.history.interrupted:
                    raise KeyboardInterrupt
                seconds, scores = time.perf_counter() - started, trained.model.metrics["test"]
                rows.append({"method": method.name, "fold": fold, "seconds": seconds, **scores})
                log.info(f"{method.name}: fold {fold} of {folds} done")
    by_fold, metric = pd.DataFrame(rows), experiment.main_metric
    groups = by_fold.groupby("method", sort=False)
    summary = {"metric": metric, "mean": groups[metric].mean(), "std": groups[metric].agg(np.std)}
    table = pd.DataFrame(summary | {"seconds": groups["seconds"].sum().round(2)}).reset_index()
    if out is not None:
        summary_file, folds_file, page = (Path(out) / name for name in COMPARE_FILES)
        outputs.write_tables([table], summary_file)
        outputs.write_tables([by_fold], folds_file)
        report.write_comparison(page, table, by_fold, trained)
    return table


def _shared_out(settings: Settings, methods: list[Method]) -> list[Settings]:
    if not methods:
        raise InputError("Name the methods to compare, such as --methods gcn,sage,mlp.")
    known = [method.option_names("link") for method in methods]
    settings = {name.replace("-", "_"): value for name, value in settings.items()}
    for name in settings:
        if not any(name in own for own in known):
            choices = dict.fromkeys(each for own in known for each in own)
            raise unknown("option", name, choices, listing(method.name for method in methods))
    return [{name: value for name, value in settings.items() if name in own} for own in known]
