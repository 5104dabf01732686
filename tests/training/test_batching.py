import json
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import quick_fit, read_csv

import vicinal
from vicinal import InputError, scratch
from vicinal.data.example import write_example
from vicinal.graph import Graph, Inputs
from vicinal.training import Sampler, Schedule, inference, samplers
from vicinal.training.footprint import footprint


@pytest.fixture(autouse=True)
def example(isolated):
    write_example(".")


def test_train_says_how_it_batches_and_respects_the_memory_limit(cli):
    scores = {}
    for kind, limit, words in (
        ("full", "8GiB", "the full batch"),
        ("sampled", "8MiB", "there is room for"),
    ):
        assert (
            words
            in cli(
                "train", ".", "--target", "plan", "--memory", limit, "--out", kind, "--method=sage"
            ).err
        )
        metrics = json.loads(Path(kind, "metrics.json").read_text())
        assert metrics["batching"] == kind
        scores[kind] = metrics["test"]["accuracy"]
    assert scores["sampled"] > scores["full"] - 0.05
    default = cli("train", ".", "--target=plan", "--memory=8MiB", "--set=epochs=2")
    assert "there is room for" in default.err and "neighbourhoods" not in default.out


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "sage", "aggregator": "max-pool", "residual": "linear", "norm": "batch"},
        {"method": "gcn", "layers": 3, "jump": "concat", "jump_input": True},
        {"method": "gat"},
        {"method": "ecc"},
        {"method": "lgcn"},
        {"method": "pinsage"},
        {"method": "vrgcn"},
        {"method": "mlp"},
    ],
    ids=lambda settings: settings["method"],
)
def test_chunked_prediction_equals_the_full_batch(settings, monkeypatch):
    edges = read_csv("edges.csv")
    rows = np.arange(len(edges))
    data = {"nodes": "nodes.csv", "edges": edges.assign(weight=rows % 3 + 1, channel=rows % 4)}
    model = quick_fit(**data, target="plan", batching="sampled", batch_size=200, **settings)
    whole, vectors = model.predict(**data), model.embed(**data)
    monkeypatch.setattr(scratch, "most_kept", lambda: 400_000)
    chunks, full_blocks = [], inference.full_blocks
    monkeypatch.setattr(
        inference, "full_blocks", lambda *own: chunks.append(1) or full_blocks(*own)
    )
    pd.testing.assert_frame_equal(model.predict(**data, memory="1MiB"), whole, atol=1e-5)
    pd.testing.assert_frame_equal(model.embed(**data, memory="1MiB"), vectors, atol=1e-4)
    assert len(chunks) > 6


def test_edges_and_embeddings_are_learned_in_mini_batches():
    node = np.arange(300)
    nodes = {"id": node, "colour": np.array(["red", "blue"])[node % 2]}
    edges = {"source": node, "target": (node + 2) % 300, "y": node % 2}
    model = quick_fit(nodes=nodes, edges=edges, target="y", epochs=10, memory="1MiB")
    assert (model.metrics["batching"], model.metrics["test"]["accuracy"]) == ("sampled", 1)
    del edges["y"]
    model = quick_fit(nodes=nodes, edges=edges, method="sage", batching="sampled", epochs=10)
    z = model.predictions.filter(like="embedding").to_numpy()
    assert z[0] @ z[2] > z[0] @ z[1] + 0.5


def test_a_method_that_needs_the_whole_graph_says_so():
    with pytest.raises(InputError, match=r"mpnn takes the whole graph at once.*such as sage"):
        quick_fit(".", target="plan", method="mpnn", memory="1MiB")
    with pytest.raises(InputError, match="mpnn cannot be sampled"):
        quick_fit(".", target="plan", method="mpnn", batching="sampled")


def test_the_footprint_counts_what_is_kept_for_nodes_and_arcs():
    inputs = Inputs(Graph.from_edges([0], [1], 9), torch.randn(9, 10))
    state = torch.get_rng_state()
    nets = [vicinal.build("sage", 10, 2, hidden=100, aggregator=a) for a in ("mean", "lstm")]
    before = torch.get_rng_state()
    mean, lstm = (footprint(net, inputs, torch.device("cpu")) for net in nets)
    assert (mean.node, mean.arc) == (4 * (10 + 10 + 100), 0)
    assert lstm.arc > 4 * 4 * 100
    with vicinal.ops.plain():
        assert footprint(nets[0], inputs, torch.device("cpu")).arc >= 4 * 100
    assert torch.equal(before, torch.get_rng_state()) and not torch.equal(before, state)


def test_the_next_batch_is_made_while_this_one_is_in_use(monkeypatch):
    monkeypatch.setattr(samplers, "has_spare_processor", lambda team: True)
    made = [threading.Event() for _ in range(3)]

    def draw(items, key):
        made[items[0] // 100].set()
        return key

    batches = Sampler(draw, 100).batches(np.arange(300), np.random.default_rng(0))
    keys = [next(batches)]
    assert made[1].wait(10) and not made[2].is_set()
    assert len({*keys, *batches}) == 3


def test_a_seed_fixes_sampled_training_for_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(samplers, "has_spare_processor", lambda team: torch.get_num_threads() == 1)
    first, second, other = (
        quick_fit(
            ".", target="plan", batching="sampled", batch_size=100, fanout=2, **own
        ).predictions
        for own in ({"threads": 1}, {"threads": 2}, {"seed": 1})
    )
    assert first.equals(second) and not first.equals(other)


def test_fan_outs():
    assert (
        Schedule(fanout="10, 5").fanouts(3)
        == Schedule(fanout=[10, 5, 5, 1]).fanouts(3)
        == [10, 5, 5]
    )
    for text in ("", "1.5", "-2", "many"):
        with pytest.raises(InputError, match="fanout"):
            Schedule(fanout=text)


@pytest.mark.parametrize("batching", ["full", "sampled"])
def test_inductive_training_never_sees_held_out_nodes(batching):
    nodes = read_csv("nodes.csv")
    nodes["split"] = np.resize(["train", "train", "validation", "test"], len(nodes))
    changed = nodes.assign(age=nodes["age"].where(nodes["split"] == "train", "99"))

    def weights(table, inductive):
        options = {"target": "plan", "epochs": 1, "batching": batching, "inductive": inductive}
        return quick_fit(nodes=table, edges="edges.csv", **options).network.last.weight

    assert torch.equal(weights(nodes, True), weights(changed, True))
    assert not torch.equal(weights(nodes, False), weights(changed, False))


def hubs(seed):
    """Only a hub's three leaves show its class. Every graph uses the same ids."""
    y, hub = np.random.default_rng(seed).integers(2, size=60), np.arange(180) // 3
    shown = [*["grey"] * 60, *np.array(["red", "blue"])[y[hub]]]
    nodes = pd.DataFrame({"id": range(240), "colour": shown, "y": [*y, *[None] * 180]})
    return nodes, pd.DataFrame({"source": 60 + np.arange(180), "target": hub})


def test_training_on_some_graphs_predicts_another(cli):
    tables = {name: hubs(seed) for seed, name in enumerate("abc")}
    for name, (nodes, edges) in tables.items():
        Path(name).mkdir()
        nodes.to_csv(f"{name}/nodes.csv", index=False)
        edges.to_csv(f"{name}/edges.csv", index=False)
    cli("train", "a", "b", "--target", "y", "--set", "epochs=30", "--no-baselines")
    predictions = read_csv("run/predictions.csv")
    assert predictions.iloc[[0, 240], :2].to_numpy().tolist() == [["a", "0"], ["b", "0"]]
    assert json.loads(cli("evaluate", "run", "c", "--json").out)["accuracy"] == 1
    assert "twice" in cli("train", "a", "./a", "--target", "y", status=2).err

    nodes, edges = (
        pd.concat([tables[name][part].assign(city=name) for name in "ab"]).sample(
            frac=1, random_state=0
        )
        for part in (0, 1)
    )
    model = quick_fit(nodes=nodes, edges=edges, graph_column="city", target="y", epochs=30)
    assert model.predictions[["city", "id"]].equals(nodes[["city", "id"]].reset_index(drop=True))
    known = nodes["y"].notna().to_numpy()
    assert model.predictions["y_pred"][known].tolist() == nodes["y"][known].tolist()


def test_twitch_transfers_to_an_unseen_language(real_data):
    seen = [real_data / "twitch" / name for name in ("ES", "RU")]
    model = quick_fit(seen, target="mature", epochs=60)
    assert model.evaluate(real_data / "twitch" / "PTBR")["auc"] > 0.6
