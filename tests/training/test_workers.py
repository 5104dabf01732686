"""Real processes, on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from helpers import quick_fit

import vicinal
from vicinal import InputError
from vicinal.data import molecules
from vicinal.data.example import write_example

DEFAULT = ["-m", "vicinal", "train", ".", "--target", "plan"]
TRAIN = [*DEFAULT, "--method=sage", "--no-baselines", "--out", "run"]
ENDLESS = ["--set", "epochs=100000", "--set", "patience=100000"]


@pytest.fixture(autouse=True)
def example(isolated):
    write_example(".")


def started(*arguments, **variables):
    return subprocess.Popen(
        [sys.executable, *arguments],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def as_machines(*commands):
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": "2"}
    return [started(*own, RANK=str(rank), **meeting) for rank, own in enumerate(commands)]


def wait_for_checkpoint(process):
    deadline = time.monotonic() + 120
    while not Path("run/sage.checkpoint").exists():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)


GRADIENTS = """
import numpy as np, torch, vicinal
from vicinal.training import adam
seen, step = [], adam.Adam.step
def watched(self, lr):
    seen.append(torch.cat([p.grad.flatten() for p in self.parameters]))
    step(self, 0)
adam.Adam.step = watched
rng = np.random.default_rng(0)
molecules = {"smiles": ["C" * n + "O" for n in range(1, 12)], "a": rng.random(11)}
molecules["b"] = np.where(rng.random(11) < 0.5, np.nan, rng.random(11))
plain = dict(epochs=1, dropout=0, input_dropout=0, baselines=False, progress=False)
for data, own in (
    ("store", dict(method="sage", batching="sampled", fanout=3, batch_size=101)),
    (molecules, dict(method="gin", target=["a", "b"], norm="none", head_dropout=0, batch_size=3)),
    (molecules, dict(method="gin", target="a", norm="none", head_dropout=0, batch_size=1)),
):
    runs = []
    for workers in (None, 1):
        vicinal.fit(data, workers=workers, **plain, **own)
        runs.append(torch.stack(seen))
        seen.clear()
    torch.testing.assert_close(*runs, atol=1e-5, rtol=1e-4)
    assert len(runs[0]) > 1 and runs[0].abs().sum() > 0
print("equal", torch.distributed.get_world_size())
"""


def test_the_gradient_is_that_of_the_joined_batch_even_with_uneven_or_empty_shares():
    vicinal.prepare(".", target="plan", out="store")
    for process in as_machines(["-c", GRADIENTS], ["-c", GRADIENTS]):
        out, err = process.communicate(timeout=200)
        assert out == "equal 2\n", err


def test_workers_train_and_predict_as_one_process_does():
    options = {"target": "plan", "batching": "sampled", "dropout": 0, "input_dropout": 0}
    alone, shared = (quick_fit(".", workers=count, batch_size=301, **options) for count in (1, 2))
    assert shared.metrics["workers"] == 2
    pd.testing.assert_frame_equal(shared.predictions, alone.predictions, atol=1e-4)
    pd.testing.assert_frame_equal(alone.predict(".", workers=3), alone.predictions, atol=1e-5)
    assert not psutil.Process().children() and not torch.distributed.is_initialized()


def test_workers_share_a_stream_of_molecules(cli):
    smiles = ["C" * (1 + row % 9) + "ON"[row % 2] for row in range(molecules.AT_ONCE * 2 + 9)]
    table = pd.DataFrame({"smiles": smiles, "y": np.arange(len(smiles)) / 7})
    quick_fit(table[:40], target="y", out="run", workers=2)
    table.to_csv("m.csv", index=False)
    for count in (1, 2):
        cli("predict", "run", "m.csv", "--workers", count, "--out", f"{count}.csv")
    # PyTorch's small products round differently on another number of threads.
    pd.testing.assert_frame_equal(pd.read_csv("1.csv"), pd.read_csv("2.csv"), atol=1e-5)


def test_bad_input_is_the_same_error_with_workers():
    with pytest.raises(InputError, match="No column 'plam'"):
        quick_fit(".", target="plam", workers=2)
    assert not psutil.Process().children()


def test_torchrun_starts_a_team_that_writes_one_run():
    launch = ["-m", "torch.distributed.run", "--nproc-per-node", "2", "--master-addr", "127.0.0.1"]
    process = started(*launch, "--master-port", free_port(), *DEFAULT, "--set", "epochs=3")
    out, err = process.communicate(timeout=200)
    assert process.returncode == 0, err
    assert out.count("Predictions:") == err.count("the workers share each batch") == 1
    assert json.loads(Path("run/metrics.json").read_text())["workers"] == 2


@pytest.mark.parametrize("victim", [0, 1])
def test_when_one_machine_dies_the_other_ends_with_a_clear_error(victim):
    processes = as_machines(TRAIN + ENDLESS, TRAIN + ENDLESS)
    try:
        wait_for_checkpoint(processes[0])
        processes[victim].kill()
        err = processes[1 - victim].communicate(timeout=60)[1]
    finally:
        for process in processes:
            process.kill()
            process.communicate()
    assert processes[1 - victim].returncode == 2
    assert "error: Another worker has stopped" in err and "Traceback" not in err


def test_machines_with_different_commands_are_refused():
    for process in as_machines(TRAIN, [*TRAIN, "--set", "hidden=8"]):
        assert "Workers 0 and 1 differ in hidden" in process.communicate(timeout=200)[1]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_killed_run_resumes_to_the_same_model(workers, cli):
    options = ["--workers", str(workers), "--threads", "1"]
    for setting in ("epochs=60", "patience=60", "norm=batch", "batching=sampled", "batch_size=200"):
        options += ["--set", setting]
    process = started(*TRAIN, *options)
    wait_for_checkpoint(process)
    children = psutil.Process(process.pid).children()
    process.kill()
    process.communicate()
    assert len(children) == workers - 1 and not Path("run/model.vicinal").exists()
    deadline = time.monotonic() + 60
    while any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert "Resuming sage after epoch" in cli(*TRAIN[2:], *options, "--resume").err
    cli(*TRAIN[2:-1], "unbroken", *options)
    assert Path("run/predictions.csv").read_bytes() == Path("unbroken/predictions.csv").read_bytes()
    assert sorted(os.listdir("run")) == sorted(os.listdir("unbroken"))
