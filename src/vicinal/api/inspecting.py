"""Say what is in some files, without training."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vicinal.api.experiment import describe
from vicinal.api.model import load
from vicinal.data.encoding import Encoding, Labelled, read_targets
from vicinal.data.read import read
from vicinal.data.source import Request, as_list
from vicinal.data.splits import Split
from vicinal.data.tables import TableLike, is_path


def inspect(
    data: TableLike = None,
    *,
    target: str | Sequence[str] | None = None,
    target_kind: str | None = None,
    seed: int = 0,
    **options: Any,
) -> dict[str, Any]:
    """What `fit` would read and how it would understand each column; or what a model file holds."""
    if is_path(data) and (
        Path(data).suffix == ".vicinal" or (Path(data) / "model.vicinal").exists()
    ):
        return load(data).describe()
    request = Request.of({"data": data, **options})
    source = read(request)
    labelled, split = Labelled([], [], None, []), None
    if target or source.targets:
        labelled = read_targets(source, request, as_list(target), target_kind)
        split = labelled.split(source.groups, seed)
    held_out = split or Split(*[np.arange(0)] * 3)
    return describe(
        source, Encoding.fit(source, request, labelled, held_out, use_edges=True), split
    )
