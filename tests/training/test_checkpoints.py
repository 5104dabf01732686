import os
from pathlib import Path

import pytest
import torch
from helpers import quick_fit, read_csv

from vicinal import InputError
from vicinal.data.example import write_example
from vicinal.training import checkpoints
from vicinal.training.supervised import Supervised


@pytest.fixture(autouse=True)
def example(isolated, monkeypatch):
    write_example(".")
    monkeypatch.setattr(checkpoints, "_WORK_PER_SAVE", 0)


def on_a_disk_that_fills(writes, *data, **options):
    """Half of the last file is written."""
    write, left = Path.write_bytes, iter(range(writes, -99, -1))

    def filling(path, content):
        if next(left) > 0:
            return write(path, content)
        write(path, content[: len(content) // 2])
        raise OSError(28, "No space left on device")

    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError, match="No space left"):
        patch.setattr(Path, "write_bytes", filling)
        quick_fit(*data, **options)


@pytest.mark.parametrize(
    ("writes", "settings"),
    [
        (3, {"method": "gat", "lr_decay": "cosine"}),
        (3, {"method": "vrgcn"}),
        (3, {"method": "asgcn"}),
        (3, {"method": "sage", "target": None}),
        (8, {"baselines": True}),
        (12, {"baselines": True}),
    ],
)
def test_after_a_full_disk_resume_gives_the_unbroken_model(writes, settings, monkeypatch):
    options = {"target": "plan", "epochs": 6} | settings
    unbroken = quick_fit(".", **options)
    on_a_disk_that_fills(writes, ".", out="run", **options)
    epochs, validate = [], Supervised.validate
    monkeypatch.setattr(Supervised, "validate", lambda *own: epochs.append(1) or validate(*own))
    resumed = quick_fit(".", out="run", resume=True, **options)
    torch.testing.assert_close(
        resumed.network.state_dict(), unbroken.network.state_dict(), atol=0, rtol=0
    )
    assert resumed.metrics | {"seconds": 0} == unbroken.metrics | {"seconds": 0}
    assert not options["target"] or len(epochs) == 6 * (1 + ("baselines" in settings)) - writes
    assert len(os.listdir("run")) == 4


def test_only_the_same_job_is_resumed_and_none_is_lost_unasked(cli):
    on_a_disk_that_fills(2, ".", target="plan", out="run", epochs=4)
    command = "train", ".", "--target", "plan", "--set", "epochs=4"
    assert "checkpoints of sage" in cli(*command, "--resume", status=2).err
    command += ("--method=sage",)
    assert "Pass --resume" in cli(*command, "--out", "run", status=2).err
    assert "hidden (was 128)" in cli(*command, "--resume", "--set", "hidden=8", status=2).err
    nodes = read_csv("nodes.csv")
    with pytest.raises(InputError, match="differs in: data"):
        changed = nodes.assign(age=nodes["age"].to_numpy()[::-1])
        quick_fit(nodes=changed, edges="edges.csv", target="plan", out="run", epochs=4, resume=True)
    assert "Resuming sage after epoch 2" in cli(*command, "--resume").err
    assert "already holds a run" in cli(*command, "--out", "run", "--resume", status=2).err
    assert "from the beginning" in cli(*command, "--out", "new", "--resume").err
