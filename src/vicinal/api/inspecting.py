"""Say what is in some files, without training."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vicinal.api.experiments import TASKS, experiment_for
from vicinal.api.model import load
from vicinal.data.source import Request, as_list
from vicinal.data.tables import TableLike, is_path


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
    return experiment_for(request, target_kind, unlabelled=TASKS).described(seed)
