"""From a user's files to a model and its predictions."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from vicinal import methods
from vicinal.api import auto, run_folder
from vicinal.api.experiment import Experiment
from vicinal.api.experiments import experiment_for
from vicinal.api.model import Model
from vicinal.api.notes import notes
from vicinal.api.trials import Trial
from vicinal.data.source import Request, as_list
from vicinal.data.tables import TableLike
from vicinal.errors import InputError
from vicinal.files import PathLike
from vicinal.memory import Size
from vicinal.methods.registry import Settings
from vicinal.sampling.base import key_from
from vicinal.training.checkpoints import remove_checkpoints, require_own
from vicinal.training.runtime import using_machine

log = logging.getLogger(__name__)


def fit(
    data: TableLike = None,
    *,
    target: str | Sequence[str] | None = None,
    target_kind: str | None = None,
    task: str | None = None,
    method: str | None = None,
    set: Settings | None = None,
    seed: int = 0,
    device: str = "cpu",
    threads: int | None = None,
    memory: Size = None,
    workers: int | None = None,
    baselines: bool = True,
    progress: bool = True,
    out: PathLike | None = None,
    overwrite: bool = False,
    resume: bool = False,
    **options: Any,
) -> Model:
    """Train a model, as `vicinal train` does. Tables are paths or data frames.

    Ctrl-C ends the training and gives the best model so far, with `metrics["interrupted"]` set.

    Args:
        data: One file or folder that holds everything, or the name of a known data set.
        target: The columns to predict. Rows where they are blank are only predicted. With none,
            `sage` learns node embeddings.
        target_kind: `classes`, `labels` or `number`, if it is not to be inferred.
        task: `node`, `graph`, `edge`, `link` or `rating`; the data usually says which.
        method: A name from `vicinal methods`. The default, `auto`, takes `effort`.
        set: The method's options and the training options. They may also be given as keywords.
        baselines: Whether to score simple rules and the no-graph model on the same split.
        memory: The most memory to use on this machine, such as `"4GiB"`.
        workers: How many processes share the work. Under `torchrun`, the default is all of its.
        out: A folder for the model, the predictions, the metrics and, meanwhile, checkpoints.
        resume: Go on from the checkpoints in `out`, if there are any.
        options: `edges`, `nodes`, `ignore` and the other fields of `vicinal.data.source.Request`.
    """
    job = partial(fit, **{k: v for k, v in locals().items() if k != "options"}, **options)
    started, seed = time.perf_counter(), key_from(seed)
    request, settings = separate(data, options, set, target, task)
    chosen = methods.find(method) if method else None
    if chosen and "effort" in settings and not chosen.portfolio:
        raise InputError(f"--effort is for the auto method, not for {chosen.name}.")
    if chosen:
        chosen.configure(task or chosen.own_task or chosen.tasks[0], settings)
    if resume and out is None:
        raise InputError("To resume, name the run's folder with `out`.")
    folder = None if out is None else Path(out).expanduser()
    with using_machine(device, threads, memory, workers, job) as machine:
        if folder:
            machine.team.lead(lambda: run_folder.check(folder, overwrite, resume, request.files))
        # With nothing but edges there is no column to predict, so embeddings must be what is meant.
        optional = chosen.unsupervised is not None if chosen else data is None and not request.nodes
        experiment = experiment_for(
            request, target_kind, ["node"] * optional, [chosen] if chosen else []
        )
        supervised = experiment.supervised
        if not supervised:
            log.info("There is no --target, so the model learns node embeddings from the graph.")
        chosen = chosen or methods.find("auto" if supervised else "sage")
        split = experiment.split(seed)
        if folder:
            machine.team.lead(
                partial(require_own, folder, chosen.name)
                if resume
                else partial(remove_checkpoints, folder)
            )
        trial = Trial(chosen, settings, split, seed, machine, progress, True, folder)
        trained = auto.train(experiment, trial)
        model, history = trained.model, trained.history
        interrupted = history.interrupted
        scores: dict[str, Any] = {}
        raced = model.metrics.pop("baselines", {})
        if baselines and supervised and not interrupted:
            scores = experiment.plain_baselines(model, split, seed) | raced
            if model.task not in ("link", "rating") and not raced:
                interrupted = _score_without_graph(scores, model, experiment, trial)
        if interrupted:
            log.warning(
                f"Interrupted. Keeping the best model so far, from epoch {history.best_epoch}."
            )
        model.fitted = trained.rows
        model.metrics = {
            "method": model.method,
            "task": model.task,
            **({"main_metric": experiment.main_metric} if supervised else {}),
            **model.metrics,
            "baselines": scores,
            "notes": notes(trained, experiment.main_metric, scores) if scores else [],
            "seconds": round(time.perf_counter() - started, 2),
            "seed": seed,
            "rows": experiment.sizes(split),
            "batching": trained.batching,
            "workers": machine.team.size,
            "epochs": len(history.validation),
            "best_epoch": history.best_epoch,
            "interrupted": interrupted,
        }
        if folder:
            machine.team.lead(lambda: run_folder.write(folder, trained))
    return model


def separate(
    data: TableLike,
    options: dict[str, Any],
    settings: Settings | None,
    target: str | Sequence[str] | None,
    task: str | None,
) -> tuple[Request, Settings]:
    """Tell the keywords that say what to read from those that set a method's options."""
    reading = {name: value for name, value in options.items() if name in Request.names()}
    rest = {name: value for name, value in options.items() if name not in reading}
    targets = [str(name) for name in as_list(target)]
    return Request(data=data, task=task, targets=targets, **reading), {**(settings or {}), **rest}


def _score_without_graph(
    scores: dict[str, Any],
    model: Model,
    experiment: Experiment,
    trial: Trial,
) -> bool:
    """Add the scores of an MLP on the same split. True if Ctrl-C cut that short."""
    if model.method == "mlp":
        scores["mlp"] = dict(model.metrics)
        return False
    mlp = methods.find("mlp")
    # A user who shortens the training wants the whole command shortened.
    epochs = min(model.schedule.epochs, mlp.configure(model.task, {})[1].epochs)
    try:
        plain = experiment.train(
            replace(trial, method=mlp, settings={"epochs": epochs}, announce=False)
        )
    except KeyboardInterrupt:
        if trial.machine.team.size > 1:
            raise
        return True
    if not plain.history.interrupted:
        scores["mlp"] = plain.model.metrics
    return plain.history.interrupted
