"""The folder that `train` writes."""

import itertools
import logging
import os
from pathlib import Path
from typing import Any

from vicinal.api import outputs, report
from vicinal.api.trials import Trained
from vicinal.errors import InputError
from vicinal.files import remove_drafts
from vicinal.training.checkpoints import checkpoints_in, remove_checkpoints

log = logging.getLogger(__name__)

FILES = "model.vicinal", "predictions.csv", "embeddings.csv", "metrics.json", "report.html"


def default(stem: str, resume: bool = False) -> Path:
    """The first of `stem`, `stem-2` and so on that is unused or, to resume, the last unfinished."""
    names = (Path(stem if number == 1 else f"{stem}-{number}") for number in itertools.count(1))
    used = list(itertools.takewhile(os.path.lexists, names))
    unfinished = [folder for folder in used if resume and checkpoints_in(folder)]
    return unfinished[-1] if unfinished else Path(f"{stem}-{len(used) + 1}" if used else stem)


def check(folder: Path, overwrite: bool, resume: bool, inputs: list[Any]) -> None:
    unfinished = bool(checkpoints_in(folder))
    if unfinished and not (overwrite or resume):
        raise InputError(
            f"{folder} already holds a run, which is unfinished. Pass --resume to go on with it, "
            "or --overwrite to start afresh."
        )
    outputs.check_folder(folder, FILES, overwrite or unfinished, inputs)
    if resume and not unfinished:
        log.info(f"{folder} holds no checkpoint, so training starts from the beginning.")


def write(folder: Path, trained: Trained) -> None:
    model = trained.model
    tables = "predictions.csv", "embeddings.csv"
    table, outdated = tables[::-1] if model.learns_embeddings else tables
    for name in FILES:
        remove_drafts(folder / name)
    model.save(folder / "model.vicinal")
    outputs.write_tables(model.fitted_tables(), folder / table)
    outputs.write_json(model.metrics, folder / "metrics.json")
    (folder / outdated).unlink(missing_ok=True)
    if not model.metrics["interrupted"]:
        remove_checkpoints(folder)
    report.write_run(folder / "report.html", trained)
