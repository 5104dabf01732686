"""Checks that every method should pass. Run them on your own with `check(name)`."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.testing import assert_close

from vicinal import methods
from vicinal.api.fitting import fit
from vicinal.api.model import Model, load
from vicinal.graph import Graph, Inputs, batch, full_blocks, to_undirected
from vicinal.methods import Method, Shape
from vicinal.nn import Network
from vicinal.training.inference import Chunks
from vicinal.training.runtime import seeded

_WIDTH, _EDGE_WIDTH, _OUTPUTS = 5, 3, 4


def _inputs(nodes: int, edges: int, seed: int) -> Inputs:
    rng = np.random.default_rng(seed)
    src, dst = rng.integers(nodes, size=(2, edges))
    graph = to_undirected(Graph.from_edges(src, dst, nodes))
    x, ends = torch.tensor(rng.normal(size=(nodes, _WIDTH))), graph.edges()
    return Inputs(graph, x, (x[ends[0]] * x[ends[1]])[:, :_EDGE_WIDTH])


def _reads_edges(method: Method) -> bool:
    return method.edge_features or method.relational


def _network(method: Method, task: str, example: Inputs) -> Network:
    """The network that `train` would build, in float64, and with no parameter left at zero."""
    shape = Shape(_WIDTH, _OUTPUTS, _EDGE_WIDTH * _reads_edges(method), task)
    options = method.configure(task, {})[0].settled(example, shape)
    with seeded(0), torch.no_grad():
        network = method.build(shape, options).double().eval()
        for parameter in network.parameters():
            parameter.add_(0.05 * torch.randn_like(parameter))
    return network


def _call(method: Method, network: Network, inputs: Inputs) -> Tensor:
    return network(*inputs[: 2 + _reads_edges(method)])


def relabelling(method: Method, task: str) -> None:
    """Renumbering nodes and reordering edges permutes the output, and changes nothing else."""
    inputs, rng = _inputs(14, 24, 1), np.random.default_rng(0)
    graph, x, edge_attr = inputs
    assert edge_attr is not None
    new_id, shuffle = (torch.tensor(rng.permutation(n)) for n in (14, graph.num_edges))
    src, dst = (new_id[end[shuffle]] for end in graph.edges())
    moved = Inputs(Graph.from_edges(src, dst, 14), x[new_id.argsort()], edge_attr[shuffle])
    network = _network(method, task, inputs)
    before, after = _call(method, network, inputs), _call(method, network, moved)
    assert_close(after if task == "graph" else after[new_id], before)


def batching(method: Method, task: str) -> None:
    """A batch gives what its graphs give one by one."""
    parts = [_inputs(9, 14, 1), _inputs(1, 0, 2), _inputs(13, 20, 3), _inputs(3, 0, 4)]
    graphs, xs, edge_attrs = zip(*parts, strict=True)
    joined = Inputs(batch(graphs), torch.cat(xs), torch.cat(edge_attrs))
    network = _network(method, task, joined)
    alone = torch.cat([_call(method, network, part) for part in parts])
    assert_close(_call(method, network, joined), alone)
    if task == "graph":
        prepared = network.prepare(
            joined if _reads_edges(method) else joined._replace(edge_attr=None)
        )
        assert_close(network.outputs_of(prepared.select([2, 0, 3])), alone[[2, 0, 3]])


def blocks(method: Method, task: str) -> None:
    """Blocks that keep every neighbour give the whole graph's rows, as does going layer by layer."""
    inputs, seeds = _inputs(40, 50, 1), torch.tensor([17, 3, 29])
    network = _network(method, task, inputs)
    cut = full_blocks(inputs.graph, seeds, network.blocks)
    edge_attr = inputs.edge_attr if _reads_edges(method) else None
    rows = network(cut, inputs.x[cut.input_nodes], edge_attr)
    assert_close(rows, _call(method, network, inputs)[seeds])
    inputs = inputs._replace(edge_attr=edge_attr)
    sweep = Chunks(inputs, torch.device("cpu"), most=20)
    with torch.no_grad():
        assert_close(network.by_layers(sweep, inputs.x, embed=False), network(*inputs))
        assert_close(network.by_layers(sweep, inputs.x, embed=True), network.embed(*inputs))


def few_edges(method: Method, task: str) -> None:
    """Isolated nodes, no edges at all and a single node give finite outputs and gradients."""
    for nodes, edges in ((8, 2), (3, 0), (1, 0)):
        inputs = _inputs(nodes, edges, 1).to(torch.float32)
        network = _network(method, task, inputs).float().train()
        outputs = _call(method, network, inputs)
        assert outputs.shape == (1 if task == "graph" else nodes, _OUTPUTS)
        (outputs.square().sum() + network.penalty()).backward()
        grads = [each.grad for each in network.parameters() if each.grad is not None]
        assert grads and all(values.isfinite().all() for values in (outputs, *grads))


def _tables(task: str) -> dict[str, Any]:
    """Tables whose target cannot be told without the edges."""
    rng = np.random.default_rng(0)
    if task == "graph":
        # Every graph has four red and four blue nodes in a ring: in two runs, or alternating.
        graph, place = np.divmod(np.arange(80 * 8), 8)
        colour = np.where(graph % 2, place % 2, place // 4)
        return {
            "nodes": {"graph": graph, "id": place, "colour": np.array(["red", "blue"])[colour]},
            "edges": {"graph": graph, "source": place, "target": (place + 1) % 8},
            "graphs": {"graph": np.arange(80), "y": np.arange(80) % 2},
            "graph_column": "graph",
        }
    if task in ("link", "rating"):
        # Users and items fall into groups, and nothing but the edges says which.
        user, item = np.divmod(rng.choice(60 * 60, 1500, replace=False), 60)
        if task == "link":
            return {
                "edges": {"user": user[:500], "item": item[:500] // 4 * 4 + user[:500] % 4},
                "task": task,
            }
        like = {"source": np.arange(60), "target": (np.arange(60) + 2) % 60}
        edges = {"user": user, "item": item, "y": 1 + 4 * ((user + item) % 2)}
        return {"edges": edges, "user_graph": like, "item_graph": like, "task": task}
    if task == "edge":
        # An edge has no features, and its class is the colour of the two nodes that it joins.
        node = np.arange(300)
        return {
            "nodes": {"id": node, "colour": np.array(["red", "blue"])[node % 2]},
            "edges": {"source": node, "target": (node + 2) % 300, "y": node % 2},
        }
    # A labelled node shows nothing itself; each of its three leaves shows its class.
    y, hub = rng.integers(2, size=120), np.arange(360) // 3
    shown = np.concatenate([np.full(120, "grey"), np.array(["red", "blue"])[y[hub]]])
    labels = np.concatenate([y, np.full(360, np.nan)])
    return {
        "nodes": {"id": np.arange(480), "colour": shown, "y": labels},
        "edges": {"source": 120 + np.arange(360), "target": hub},
    }


def _fit(method: Method, task: str, **options: Any) -> Any:
    # Passed on, so that a copy of a record with other defaults can be checked too.
    settings = dict(method.defaults.get(task, {}))
    quiet: dict[str, Any] = {"baselines": False, "progress": False}
    return fit(**_tables(task), target="y", method=method.name, **quiet, **settings | options)


def _predict(model: Model, task: str, **options: Any) -> Any:
    tables = _tables(task)
    # The graph that such a model keeps is the one that it was given.
    return model.predict(**{"pairs": tables["edges"]} if "task" in tables else tables, **options)


def saving(method: Method, task: str) -> None:
    """A model that is saved and loaded predicts exactly as it did."""
    model = _fit(method, task, epochs=2)
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.vicinal")
        assert _predict(load(path), task).equals(model.predictions)


def seeding(method: Method, task: str) -> None:
    """The same seed gives the same run, and another seed another."""
    first, again, other = (_fit(method, task, epochs=2, seed=seed) for seed in (0, 0, 1))
    assert first.predictions.equals(again.predictions)
    assert not first.predictions.equals(other.predictions)


def learns_from_edges(method: Method, task: str) -> None:
    """It learns a small task on which a model without the graph scores a half."""
    if task == "link":
        hits = _fit(method, task, epochs=60).metrics["test"]["hits@10"]
        assert hits >= 0.7, f"The test hit rate is {hits}, where chance is 0.2."
        return
    if task == "rating":
        explained = _fit(method, task, epochs=80).metrics["test"]["r2"]
        assert explained >= 0.8, f"The test R2 is {explained}."
        return
    accuracy = _fit(method, task, epochs=40, lr=0.004, batch_size=8).metrics["test"]["accuracy"]
    assert accuracy >= 0.9, f"The test accuracy is {accuracy}."


CHECKS: dict[str, Callable[[Method, str], None]] = {
    each.__name__: each
    for each in (relabelling, batching, blocks, few_edges, saving, seeding, learns_from_edges)
}


def applicable(method: Method) -> list[tuple[str, str]]:
    """The (check, task) pairs for a method. An exemption is named `check` or `check:task`."""
    return [
        (name, task)
        for task in method.tasks
        for name in CHECKS
        if not {name, f"{name}:{task}"} & set(method.exemptions) and _suits(name, task, method)
    ]


def _suits(name: str, task: str, method: Method) -> bool:
    if task == "rating":
        return name in ("saving", "seeding", "learns_from_edges")
    # To a network for nodes, the edge and link tasks are the node task.
    if task == "edge" or (task == "link" and "node" in method.defaults):
        return name == "saving" or (
            name == "learns_from_edges" and (task == "edge" or task in method.defaults)
        )
    return name != "blocks" or task != "graph"


def check(name: str) -> None:
    """Raise an `AssertionError` if the registered method of this name fails a check."""
    method = methods.find(name)
    for each, task in applicable(method):
        CHECKS[each](method, task)
