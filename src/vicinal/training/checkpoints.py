"""Everything that training needs to go on from an epoch exactly as if it had not stopped."""

import logging
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vicinal import model_file
from vicinal.errors import InputError, listing
from vicinal.files import remove_drafts
from vicinal.nn import Network
from vicinal.training.adam import Adam
from vicinal.training.history import History, Validation
from vicinal.training.team import Team

log = logging.getLogger(__name__)

_SUFFIX = ".checkpoint"
_WORK_PER_SAVE = 20
"""Training goes on for this many times as long as a save took before there is another."""


@dataclass
class Progress:
    net: Network
    optimiser: Adam
    rng: np.random.Generator
    history: History = field(default_factory=History)
    best: dict[str, Tensor] = field(default_factory=dict)

    @property
    def _live(self) -> list[Tensor]:
        return [*self.net.parameters(), *self.net.buffers(), *self.optimiser.state]

    def saved(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        tensors = {f"live.{place}": value for place, value in enumerate(self._live)}
        tensors |= {f"best.{name}": value for name, value in self.best.items()}
        tensors["cpu"] = torch.get_rng_state()
        if self._live[0].is_cuda:
            tensors["cuda"] = torch.cuda.get_rng_state(self._live[0].device)
        return {"history": asdict(self.history), "rng": self.rng.bit_generator.state}, tensors

    @torch.no_grad()
    def restore(self, description: dict[str, Any], tensors: dict[str, Tensor]) -> None:
        for place, value in enumerate(self._live):
            value.copy_(tensors[f"live.{place}"])
        self.best = {name: tensors[f"best.{name}"] for name in self.net.state_dict()}
        torch.set_rng_state(tensors["cpu"])
        if "cuda" in tensors:
            torch.cuda.set_rng_state(tensors["cuda"], self._live[0].device)
        self.rng.bit_generator.state = description["rng"]
        self.history = History(**description["history"])
        self.history.validation = [Validation(*each) for each in self.history.validation]


def checkpoints_in(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"[!.]*{_SUFFIX}"))


def require_own(folder: Path, method: str) -> None:
    """Resuming with another method would start afresh, and then discard the unfinished run."""
    names = [path.stem for path in checkpoints_in(folder)]
    if names and not any(name == method or name.startswith(f"{method}-") for name in names):
        raise InputError(
            f"The run in {folder} was not begun with {method}: it has checkpoints of {listing(names)}. "
            "Repeat its --method, or start afresh with --overwrite."
        )


def remove_checkpoints(folder: Path) -> None:
    remove_drafts(folder / f"*{_SUFFIX}")
    for path in checkpoints_in(folder):
        path.unlink()


class Checkpoint:
    """The file for one method's training. The leader alone reads and writes it.

    `job` holds all that the result depends on; a file from another job is refused.
    """

    def __init__(self, folder: Path, name: str, job: dict[str, Any], team: Team) -> None:
        self.path, self.job, self.team = folder / f"{name}{_SUFFIX}", job, team
        self._due = 0.0

    def resume(self, progress: Progress) -> None:
        found = self.team.lead(lambda: model_file.read(self.path) if self.path.exists() else None)
        if found is None:
            return
        job = found[0]["job"]
        if differing := [name for name, own in self.job.items() if job.get(name, own) != own]:
            was = ", ".join(
                name if name == "data" else f"{name} (was {job.get(name)})" for name in differing
            )
            raise InputError(
                f"The run in {self.path.parent} cannot be resumed, as this one differs in: {was}. "
                "Repeat its command, or start afresh with --overwrite."
            )
        progress.restore(*found)
        if (epoch := len(progress.history.validation)) != found[0].get("paused"):
            log.info(f"Resuming {self.path.stem} after epoch {epoch}.")

    def keep(self, progress: Progress, pause: int = 0) -> None:
        """Save after each epoch, unless epochs are so short that saving would slow them."""
        self.team.lead(lambda: self._save(progress, pause))

    def _save(self, progress: Progress, paused: int) -> None:
        started, history = time.monotonic(), progress.history
        if started < self._due and not history.finished and len(history.validation) != paused:
            return
        description, tensors = progress.saved()
        try:
            model_file.write(self.path, description | {"job": self.job, "paused": paused}, tensors)
        except InputError as error:
            raise InputError(
                f"{error} Make room, and run the same command with --resume."
            ) from None
        self._due = time.monotonic() + _WORK_PER_SAVE * (time.monotonic() - started)
