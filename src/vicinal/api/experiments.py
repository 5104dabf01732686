"""Read the data, and choose the experiment for its task."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from vicinal.api.experiment import Experiment
from vicinal.api.links import LinkExperiment
from vicinal.api.ratings import RatingExperiment
from vicinal.data.encoding import NO_LABELS
from vicinal.data.read import read
from vicinal.data.source import Request
from vicinal.errors import InputError, unknown
from vicinal.methods import Method

TASKS = "node", "graph", "edge", "link", "rating"


def experiment_for(
    request: Request,
    kind: str | None = None,
    unlabelled: Collection[str] = (),
    methods: Sequence[Method] = (),
) -> Experiment:
    """`unlabelled` names the tasks for which there need be no target."""
    task = request.task or next((own.own_task for own in methods if own.own_task), None)
    if task is not None and task not in TASKS:
        raise unknown("task", task, TASKS)
    if request.pairs is not None:
        raise InputError("Pairs are scored by `predict`. To train, pass them as edges.")
    serves = all("rating" in own.tasks for own in methods) and kind in (None, "number")
    source = read(request := replace(request, task=task, may_rate=serves))
    if task == "rating" and source.level == "edge":
        raise InputError(
            "This store was prepared for the edge task. Prepare it with --task rating."
        )
    if "link" in (task, source.level):
        return LinkExperiment(request, source, NO_LABELS)
    if source.level == "rating":
        return RatingExperiment.of(request, source, "number")
    return Experiment.of(request, source, kind, unlabelled)
