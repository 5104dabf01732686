"""Devices, threads, processes, seeds and the progress bar, each put back as it was afterwards."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import torch

from vicinal import memory
from vicinal.errors import InputError
from vicinal.training.history import History
from vicinal.training.team import ALONE, Team
from vicinal.training.workers import team_of

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 5


@dataclass(frozen=True)
class Machine:
    """Where this process computes, and with whom."""

    device: torch.device = torch.device("cpu")  # noqa: RUF009
    team: Team = ALONE


@contextmanager
def using_machine(
    device: str = "cpu",
    threads: int | None = None,
    most_memory: memory.Size = None,
    workers: int | None = 1,
    job: Callable[[], object] = tuple,
) -> Iterator[Machine]:
    """The processes on one machine share its threads, memory and GPUs. `job` is as for `team_of`."""
    place = find_device(device)
    with memory.limited_to(most_memory), using_threads(threads), team_of(workers, job) as team:
        own_threads = None
        if team.local_size > 1:
            own_threads = max(1, torch.get_num_threads() // (1 if threads else team.local_size))
            if place.type == "cuda":
                if torch.cuda.device_count() < team.local_size:
                    raise InputError(
                        f"Each worker needs a GPU of its own, and there are {team.local_size} "
                        f"workers for {torch.cuda.device_count()}."
                    )
                place = torch.device("cuda", team.local_rank)
        with (
            memory.limited_to(None, team.local_size),
            using_threads(own_threads),
            torch.cuda.device(place) if place.type == "cuda" else nullcontext(),
        ):
            yield Machine(place, team)


def find_device(name: str | torch.device) -> torch.device:
    """`auto` is a CUDA device if there is one, and otherwise the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0][:160]
        raise InputError(f"Cannot use the device {name!r}: {cause}. Pass --device cpu.") from None
    return device


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    if threads is None:
        yield
        return
    if not 1 <= threads <= 4096:
        raise InputError(f"--threads must be from 1 to 4096, not {threads}.")
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def _without_atomics() -> Iterator[None]:
    """Make PyTorch's own GPU ops, such as the gradient of a gather, add in a fixed order."""
    settings, cudnn = torch.utils.deterministic, torch.backends.cudnn
    enabled = torch.are_deterministic_algorithms_enabled()
    lenient = torch.is_deterministic_algorithms_warn_only_enabled()
    before = settings.fill_uninitialized_memory, cudnn.deterministic  # type: ignore[attr-defined]
    torch.use_deterministic_algorithms(True, warn_only=lenient or not enabled)
    settings.fill_uninitialized_memory, cudnn.deterministic = False, True  # type: ignore[attr-defined]
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(enabled, warn_only=lenient)
        settings.fill_uninitialized_memory, cudnn.deterministic = before  # type: ignore[attr-defined]


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    cuda = device is not None and device.type == "cuda"
    with (
        torch.random.fork_rng(devices=[device] if cuda else []),
        _without_atomics() if cuda else nullcontext(),
    ):
        (torch.manual_seed if cuda else torch.default_generator.manual_seed)(seed)
        yield


@contextmanager
def progress_bar(
    name: str, epochs: int, shown: bool, watched: str = "validation"
) -> Iterator[Callable[[History], None]]:
    """A bar on standard error or, where that is not a terminal, a log line every few seconds."""
    if not shown:
        yield lambda history: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True)
    live = console.is_terminal or console.is_jupyter
    columns = name, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}"
    with Progress(*columns, console=console, transient=True, disable=not live) as bar:
        task, last_line = bar.add_task("", total=epochs), time.monotonic()

        def update(history: History) -> None:
            nonlocal last_line
            epoch = len(history.validation)
            status = f"{watched} loss {history.validation[-1].loss:.4f}, best at epoch {history.best_epoch}"
            bar.update(task, completed=epoch, description=status)
            if not live and (epoch == 1 or time.monotonic() - last_line > _SECONDS_BETWEEN_LINES):
                log.info(f"{name}: epoch {epoch}/{epochs}, {status}")
                last_line = time.monotonic()

        yield update
