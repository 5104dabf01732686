"""Every method and command on a real GPU."""

import json
from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import quick_fit

import vicinal
from vicinal import checks, methods
from vicinal.data.example import write_example
from vicinal.graph import Graph
from vicinal.training import loop
from vicinal.training.supervised import Supervised

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

CASES = [(method.name, task) for method in methods.catalogue() for task in method.tasks]


@pytest.mark.parametrize(("method", "task"), CASES)
def test_a_seed_fixes_the_run_and_the_model_moves_between_devices(method, task):
    tables = checks._tables(task)
    first, again = (quick_fit(**tables, target="y", method=method, device="auto") for _ in range(2))
    assert all(own.is_cuda for own in first.network.state_dict().values())
    assert first.predictions.equals(again.predictions)
    first.save("m.vicinal")
    for device in ("cpu", "cuda"):
        found = checks._predict(vicinal.load("m.vicinal"), task, device=device)
        pd.testing.assert_frame_equal(
            found.select_dtypes("floating"), first.predictions.select_dtypes("floating"), atol=2e-3
        )
    assert len(first.embed(**{} if "task" in tables else tables, device="cuda"))


WAITS_FOR_THE_HOST = {"asgcn", "ecc", "mpnn", "sortpool", "wl-kernel", "forest", "kernel-ridge"}
"""These decide on the host what a step does, from values on the device."""


@pytest.mark.parametrize(
    ("method", "task", "batching"),
    [
        (m, task, "auto")
        for m, task in CASES
        if task in ("node", "graph") and m != "auto" and m not in WAITS_FOR_THE_HOST
    ]
    + [(m, "node", "sampled") for m in ("gcn", "sage", "gat")],
)
def test_a_step_never_waits_for_the_device(method, task, batching, monkeypatch):
    losses, epochs = Supervised.losses, []

    def watched(*arguments):
        # The first epoch fills caches.
        torch.cuda.set_sync_debug_mode("error" if epochs else "default")
        try:
            yield from losses(*arguments)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        epochs.append(1)

    monkeypatch.setattr(Supervised, "losses", watched)
    try:
        quick_fit(
            **checks._tables(task), target="y", method=method, device="cuda", batching=batching
        )
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert len(epochs) >= 3


@pytest.mark.parametrize("room", [None, 200_000])
def test_sampled_training_and_chunked_prediction(room, monkeypatch):
    write_example(".")
    if room:
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (room, room))
    options = {"target": "plan", "batching": "sampled", "batch_size": 100, "epochs": 10}
    cpu, gpu = (quick_fit(".", device=device, **options) for device in ("cpu", "cuda"))
    assert gpu.metrics["test"]["accuracy"] > cpu.metrics["test"]["accuracy"] - 0.05
    pd.testing.assert_frame_equal(
        gpu.predict(".").filter(like="prob"), gpu.predictions.filter(like="prob"), atol=1e-4
    )


def test_the_commands(cli):
    write_example(".")
    gpu = "--device", "cuda"
    cli("train", ".", "--target", "plan", *gpu)
    assert json.loads(Path("run/metrics.json").read_text())["test"]["accuracy"] > 0.7
    assert cli("predict", "run", ".", *gpu).out == Path("run/predictions.csv").read_text()
    assert "accuracy" in cli("evaluate", "run", ".", *gpu).out
    cli("train", ".", "--method", "sage", "--set", "epochs=3", "--out", "vectors", *gpu)
    assert "embedding_0" in cli("embed", "vectors", ".", *gpu).out
    assert (
        "gcn"
        in cli("compare", ".", "--target", "plan", "--methods", "gcn,mlp", "--folds", 2, *gpu).out
    )
    assert (
        "GPU of its own"
        in cli(
            "train",
            ".",
            "--target",
            "plan",
            "--workers",
            torch.cuda.device_count() + 1,
            *gpu,
            status=2,
        ).err
    )


def test_an_interrupted_run_resumes_to_the_same_model(monkeypatch):
    write_example(".")
    options, epoch = {"target": "plan", "method": "gat", "device": "cuda", "epochs": 6}, loop._epoch

    def interrupted(progress, *rest):
        if len(progress.history.validation) == 3:
            raise KeyboardInterrupt
        return epoch(progress, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "_epoch", interrupted)
        assert quick_fit(".", out="run", **options).metrics["interrupted"]
    assert quick_fit(".", out="run", resume=True, **options).predictions.equals(
        quick_fit(".", **options).predictions
    )


@pytest.mark.parametrize("method", ["gcn", "sage", "gat", "lgcn", "chebnet", "appnp"])
def test_bfloat16_autocast(method):
    graph, x = Graph.from_edges(*torch.randint(500, (2, 4000)), 500), torch.randn(500, 32).cuda()
    net = vicinal.build(method, 32, 5).cuda().eval()
    with torch.autocast("cuda", torch.bfloat16):
        out = net(graph, x)
    out.float().square().mean().backward()
    assert (out - net(graph, x)).norm() < 0.03 * out.norm()
    assert all(each.grad.isfinite().all() for each in net.parameters())
