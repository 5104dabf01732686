"""Form a team: join the one that `torchrun` started, or start processes on this machine."""

import atexit
import logging
import os
import pickle
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from vicinal.errors import InputError
from vicinal.launcher import launched_rank
from vicinal.training.team import ALONE, Team, WorkerLost, needing_peers

MOST_WORKERS = 256
_started_as: list[Team] = []
"""In a process that `team_of` started, the team that it belongs to."""


def _backend() -> str:
    """Tensors on a GPU go by NCCL, and everything else by gloo."""
    return (
        "cpu:gloo,cuda:nccl" if dist.is_nccl_available() and torch.cuda.is_available() else "gloo"
    )


@cache
def _launched_team() -> Team:
    """It lasts as long as the process, since a launcher's address serves only one meeting."""
    with needing_peers():
        if not dist.is_initialized():
            dist.init_process_group(_backend())
            atexit.register(dist.destroy_process_group)
        group = dist.new_group(backend=_backend())
    local = int(os.environ.get("LOCAL_RANK", 0)), int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return Team(dist.get_rank(), dist.get_world_size(), *local, group)


@contextmanager
def team_of(workers: int | None, job: Callable[[], object]) -> Iterator[Team]:
    """`job` is what each new process runs: the call that this one is in, so it must pickle."""
    if workers is not None and not 0 <= workers <= MOST_WORKERS:
        raise InputError(f"--workers must be from 1 to {MOST_WORKERS}, not {workers}.")
    launched = launched_rank() is not None
    if _started_as:
        yield _started_as[0]
    elif workers is None and launched:
        yield _launched_team()
    elif workers is None or workers <= 1:
        yield ALONE
    elif launched or dist.is_initialized():
        raise InputError("Leave out --workers under torchrun, which starts the processes itself.")
    else:
        with tempfile.TemporaryDirectory() as folder, _started(workers, job, Path(folder)) as team:
            yield team


@contextmanager
def _joined(folder: Path, rank: int, size: int) -> Iterator[Team]:
    """Meet through a file, and listen on the loopback interface alone."""
    loopback = [name for _, name in socket.if_nameindex() if name in ("lo", "lo0")]
    names = [f"{kind}_SOCKET_IFNAME" for kind in ("GLOO", "NCCL") if loopback]
    before = {name: os.environ.get(name) for name in names}
    os.environ.update(dict.fromkeys(names, "".join(loopback[:1])))
    try:
        with needing_peers():
            dist.init_process_group(
                _backend(), (folder / "meeting").as_uri(), rank=rank, world_size=size
            )
        yield Team(rank, size, rank, size)
    finally:
        if dist.is_initialized():
            dist.destroy_process_group()
        for name, value in before.items():
            os.environ.pop(name) if value is None else os.environ.update({name: value})


@contextmanager
def _started(size: int, job: Callable[[], object], folder: Path) -> Iterator[Team]:
    (folder / "job").write_bytes(pickle.dumps(job))
    logs = [folder / f"{rank}.log" for rank in range(1, size)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with ExitStack() as stack:
        children = []
        for rank, log in enumerate(logs, 1):
            # In a session of its own, so that Ctrl-C reaches the leader alone.
            child = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-c",
                    f"import {__name__} as w; w.serve()",
                    folder,
                    str(rank),
                    str(size),
                ],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=stack.enter_context(log.open("wb")),
                env=environment,
                start_new_session=True,
            )
            children.append(stack.enter_context(child))
            stack.callback(child.kill)
        try:
            # Waiting at the meeting for a process that has already died would take minutes.
            if not all(child.stdout and child.stdout.readline() for child in children):
                raise WorkerLost("A worker could not start.")
            with _joined(folder, 0, size) as team:
                yield team
        except WorkerLost as error:
            last = {
                line for log in logs for line in log.read_text(errors="replace").splitlines()[-1:]
            }
            raise WorkerLost(" A worker's last words: ".join([str(error), *last])) from None


def serve() -> None:
    """The life of a process that `team_of` started."""
    folder, rank, size = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    job: Any = pickle.loads((folder / "job").read_bytes())
    logging.getLogger("vicinal").setLevel(logging.ERROR)
    print("ready", flush=True)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    with _joined(folder, rank, size) as team:
        _started_as.append(team)
        job()
