"""Threads, processes, caches and buffers."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import python, random_graph

import vicinal
from vicinal.kernels.cpu.buffers import empty
from vicinal.training import runtime
from vicinal.training.runtime import using_threads

STEP = """
import torch, vicinal
torch.manual_seed(0)
graph = vicinal.Graph.from_edges(*torch.randint(3000, (2, 30000)), 3000)
x = torch.randn(3000, 64)
def step(_=None):
    leaf = x.clone().requires_grad_()
    vicinal.ops.aggregate(graph, leaf).square().sum().backward()
    return leaf.grad
"""


@pytest.mark.parametrize("method", ["gcn", "sage", "gat", "gin"])
def test_any_number_of_threads_gives_the_same_bits(method):
    graph, x = random_graph(9000, 30000), torch.randn(9000, 20)
    results = []
    for threads in (1, 2):
        with using_threads(threads):
            torch.manual_seed(0)
            norm = "batch" if method == "gin" else "none"
            net = vicinal.build(method, 20, 5, hidden=128, layers=3, norm=norm)
            out = net(graph, x)
            vicinal.ops.cross_entropy(out, torch.arange(9000) % 5).backward()
            results.append([out, *(parameter.grad for parameter in net.parameters())])
    assert all(map(torch.equal, *results))


def test_small_threaded_steps_never_race():
    """Threads overtake each other most easily when each has only microseconds of work."""
    graph, xs = random_graph(800, 1600), torch.randn(2, 800, 16)
    conv = vicinal.nn.GINConv(16, 16, norm=True)

    def step(x):
        out = conv(graph, x)
        return [out, *torch.autograd.grad(out.square().sum(), list(conv.parameters()))]

    with using_threads(1):
        expected = [step(x) for x in xs]
    with using_threads(2):
        for turn in range(1000):
            assert all(map(torch.equal, step(xs[turn % 2]), expected[turn % 2]))


@pytest.mark.parametrize("layer", ["default", "workqueue"])
def test_several_python_threads_at_once(layer):
    code = f"""{STEP}
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(4) as pool:
    results = list(pool.map(step, range(100)))
print(all(torch.equal(result, step()) for result in results))
"""
    assert python(code, NUMBA_THREADING_LAYER=layer, NUMBA_NUM_THREADS="2") == "True"


def test_forked_workers_after_a_threaded_kernel():
    code = f"""{STEP}
expected = vicinal.ops.aggregate(graph, x)
loader = torch.utils.data.DataLoader(
    range(2), num_workers=2, multiprocessing_context="fork",
    collate_fn=lambda _: vicinal.ops.aggregate(graph, x),
)
print([torch.equal(result, expected) for result in loader])
"""
    assert python(code) == "[True, True]"


def test_process_wide_settings_are_left_alone():
    code = f"""
import os, torch
torch.set_num_threads(1)
before = dict(os.environ)
{STEP}
step()
print(torch.get_num_threads(), dict(os.environ) == before)
"""
    assert python(code, NUMBA_NUM_THREADS="2") == "1 True"


def test_kernels_are_cached_on_disk_and_run_where_nothing_can_be_written(tmp_path):
    """A file stands where each cache folder would go, which stops even root from writing."""
    copy = tmp_path / "site" / "vicinal"
    shutil.copytree(
        Path(vicinal.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__")
    )
    (copy / "kernels" / "cpu" / "__pycache__").touch()
    (tmp_path / "blocked").touch()
    code = """
import vicinal
from vicinal.kernels.cpu.structure import _PLACE
graph = vicinal.Graph.from_edges([0, 1], [1, 0])
print("site" in vicinal.__file__.split("/"), graph.indices, len(_PLACE._driver.stats.cache_hits))
"""

    def run(home):
        places = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
        return python(code, PYTHONPATH=str(copy.parent), **places)

    assert run(tmp_path / "blocked") == "True [1 0] 0"
    assert [run(tmp_path / "home") for _ in range(2)] == ["True [1 0] 0", "True [1 0] 1"]


def test_a_buffer_is_reused_only_when_nothing_refers_to_it():
    size = 3_000_017
    first = empty(size)
    address = first.ctypes.data
    view = torch.from_numpy(first.reshape(-1, 1)[5:])[3:]
    del first
    second = empty(size)
    assert not np.shares_memory(second, view.numpy())
    del view
    assert empty(size).ctypes.data == address


def test_deterministic_settings_are_put_back():
    with runtime._without_atomics():
        assert torch.are_deterministic_algorithms_enabled()
        assert not torch.utils.deterministic.fill_uninitialized_memory
    assert not torch.are_deterministic_algorithms_enabled()
    assert torch.utils.deterministic.fill_uninitialized_memory
