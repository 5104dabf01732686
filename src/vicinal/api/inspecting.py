"""Say what is in some files, without training."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vicinal.api.experiment import Experiment, describe
from vicinal.api.model import load
from vicinal.data.encoding import Encoding
from vicinal.data.source import Request, as_list
from vicinal.data.tables import TableLike, is_path
from vicinal.tasks import TASKS


def inspect(
    data: TableLike = None,
    *,
    target: str | Sequence[str] | None = None,
    target_kind: str | None = None,
    task: str | None = None,
    seed: int = 0,
    **options: Any,
) -> dict[str, Any]:
    """What `fit` would read and how it would understand each column; or what a model file holds."""
    request = Request.of({"data": data, **options}, targets=as_list(target), task=task)
    if is_path(data := request.data) and (
        Path(data).suffix == ".vicinal" or (Path(data) / "model.vicinal").exists()
    ):
        return load(data).describe()
    experiment = Experiment.read(request, target_kind, unlabelled=TASKS)
    source, labelled, split = experiment.source, experiment.labelled, experiment.split(seed)
    encoding = Encoding.fit(source, request, labelled, split, use_edges=True)
    return describe(source, encoding, split if labelled.targets else None)
