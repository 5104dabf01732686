import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import quick_fit, random_graph, read_csv

import vicinal
from vicinal import InputError, checks
from vicinal.api.auto.blending import blend_weights
from vicinal.data.example import write_example
from vicinal.data.known_labels import KnownLabels
from vicinal.data.names import Names, texts
from vicinal.training import loop


def auto(*data, **options):
    return vicinal.fit(*data, **{"progress": False, "epochs": 20, "trees": 10} | options)


def communities(seed=0, count=400):
    """Only the labels of a node's neighbours show its class."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=count)
    src, dst = rng.integers(count, size=(2, 8 * count))
    kept = (y[src] == y[dst]) | (rng.random(len(src)) < 0.1)
    nodes = pd.DataFrame({"id": range(count), "noise": rng.normal(size=count), "y": y})
    return nodes, pd.DataFrame({"source": src[kept], "target": dst[kept]})


NODES, EDGES = communities()
HIDDEN = np.arange(400) % 4 == 0
SHOWN = NODES.assign(y=NODES["y"].mask(HIDDEN))


@pytest.fixture(scope="module")
def model():
    return auto(nodes=SHOWN, edges=EDGES, target="y")


def test_it_is_the_default_and_says_what_it_tried(cli):
    write_example(".")
    printed = cli("train", ".", "--target=plan", "--effort=quick", "--set", "epochs=30").out
    metrics = json.loads(Path("run/metrics.json").read_text())
    assert metrics["method"] == "auto" and metrics["test"]["accuracy"] > 0.9
    assert {"constant", "mlp"} <= set(metrics["baselines"]) and not metrics["notes"]
    assert (
        all(row["candidate"] in printed for row in metrics["leaderboard"])
        and "homophily" in printed
    )
    assert sorted(path.name for path in Path("run").iterdir()) == [
        "metrics.json",
        "model.vicinal",
        "predictions.csv",
        "report.html",
    ]
    cli("predict", "run", ".", "--out=again.csv")
    assert read_csv("again.csv").equals(read_csv("run/predictions.csv"))
    assert "is one of the inputs" in cli("predict", "run", ".", "--out=edges.csv", status=2).err
    assert (
        "--effort is for"
        in cli("train", ".", "--target=plan", "--effort=quick", "--method=gcn", status=2).err
    )


def test_known_labels_are_inputs_and_come_from_the_model_not_the_file(model):
    assert (model.predictions["y_pred"] == NODES["y"])[HIDDEN].mean() > 0.95
    model.save("m.vicinal")
    for nodes in (NODES.drop(columns="y"), NODES.assign(y=1 - NODES["y"])):
        assert vicinal.load("m.vicinal").predict(nodes=nodes, edges=EDGES).equals(model.predictions)
    assert len(model.embed(nodes=NODES, edges=EDGES)) == 400


def test_they_serve_a_graph_that_has_grown_and_no_other(model, caplog):
    newcomer = pd.concat([NODES, pd.DataFrame({"id": [999], "noise": [0.0]})])
    friends = pd.DataFrame({"source": 999, "target": SHOWN["id"][SHOWN["y"] == 1][:5]})
    assert (
        model.predict(nodes=newcomer, edges=pd.concat([EDGES, friends]))["y_prob_1"].iloc[-1] > 0.8
    )
    for nodes, edges in (communities(seed=1), (communities(seed=1)[0], EDGES)):
        assert model.predict(nodes=nodes, edges=edges)["y_prob_1"].between(0.1, 0.9).mean() > 0.9


def test_the_model_file_holds_no_ids():
    def named(own):
        return "customer-" + own.astype(str)

    auto(nodes=SHOWN.assign(id=named(SHOWN["id"])), edges=named(EDGES), target="y", epochs=3).save(
        "m.vicinal"
    )
    assert b"customer-" not in Path("m.vicinal").read_bytes()


def test_no_node_sees_its_own_label():
    graph, rng = random_graph(40, 120), np.random.default_rng(0)
    names, y = (
        Names(texts(list(map(str, range(40)))), np.zeros(40, int), [""]),
        rng.normal(size=(40, 1)),
    )

    def features(values):
        return KnownLabels.of(names, graph, torch.zeros(40, 0), values).features(
            graph, np.arange(40), [0]
        )

    # Two changes that leave the mean, which every row may see, as it was. Node 39 has no edges.
    for node in range(0, 39, 5):
        changed = y.copy()
        changed[[node, 39], 0] += 4, -4
        assert np.allclose(features(changed)[node], features(y)[node], atol=1e-6)
        assert not np.allclose(features(changed), features(y), atol=1e-2)


def test_no_choice_sees_the_test_labels():
    marked = NODES.assign(split=np.where(HIDDEN, "test", "train"))
    flipped = marked.assign(y=np.where(HIDDEN, 1 - NODES["y"], NODES["y"]))
    first, second = (auto(nodes=own, edges=EDGES, target="y") for own in (marked, flipped))
    assert first.predictions.equals(second.predictions)
    assert first.metrics["test"]["accuracy"] == pytest.approx(
        1 - second.metrics["test"]["accuracy"]
    )


def test_shuffled_labels_score_chance_with_humble_probabilities_and_a_note():
    nodes, edges = communities(count=3000)
    nodes["y"] = np.random.default_rng(0).permutation(nodes["y"])
    model = auto(nodes=nodes.assign(y=nodes["y"].mask(nodes["id"] < 300)), edges=edges, target="y")
    assert abs(model.metrics["test"]["auc"] - 0.5) < 0.08
    assert model.predictions["y_prob_1"][:300].between(0.3, 0.7).all()


@pytest.mark.parametrize("method", ["auto", "gcn"])
def test_a_graph_that_adds_nothing_is_called_so(method):
    nodes = NODES.assign(y=(NODES["noise"] > 0) * 1 ^ (NODES["id"] % 50 == 0))
    model = vicinal.fit(
        nodes=nodes, edges=EDGES, target="y", method=method, progress=False, epochs=40
    )
    assert any("graph adds nothing" in note for note in model.metrics["notes"])


def test_a_rare_class_gets_a_fitting_metric():
    nodes = NODES.assign(y=(NODES["noise"] > 1.5) * 1)
    metrics = quick_fit(nodes=nodes, edges=EDGES, target="y").metrics
    assert metrics["main_metric"] == "ap" and {"ap", "balanced_accuracy"} <= set(metrics["test"])


def test_the_blend_finds_the_temperature_and_drops_noise():
    logits = 2 * torch.randn(5000)
    y = torch.bernoulli(logits.sigmoid())
    outputs = torch.stack([4 * logits, torch.randn(5000)])
    weights = blend_weights(
        outputs, lambda own: torch.binary_cross_entropy_with_logits(own, y).mean(), 5000
    )
    assert weights == pytest.approx([0.25, 0], abs=0.02) and weights[1] == 0


def test_the_race_drops_some_and_the_others_train_as_if_never_paused():
    tables = {"nodes": SHOWN, "edges": EDGES, "target": "y", "epochs": 20}
    board = {
        row["candidate"]: row for row in auto(**tables, effort="thorough").metrics["leaderboard"]
    }
    assert 0 < sum("dropped" in row["outcome"] for row in board.values()) < 6
    assert {row["epochs"] for row in board.values() if "dropped" in row["outcome"]} <= {2, 5}


@pytest.mark.parametrize("monitor", ["loss", "none"], ids=["in the race", "on every label"])
def test_an_interrupted_search_keeps_a_model_and_resumes_to_the_same(monkeypatch, model, monitor):
    calls, epoch = [], loop._epoch

    def interrupting(*arguments):
        calls.append(arguments[2].monitor)
        if calls[-1] == monitor and calls.count(monitor) == (30 if monitor == "loss" else 1):
            raise KeyboardInterrupt
        return epoch(*arguments)

    monkeypatch.setattr(loop, "_epoch", interrupting)
    tables = {"nodes": SHOWN, "edges": EDGES, "target": "y", "out": "run"}
    cut_short = auto(**tables)
    assert cut_short.metrics["interrupted"]
    assert vicinal.load("run").predict(nodes=SHOWN, edges=EDGES).equals(cut_short.predictions)
    assert auto(**tables, resume=True).predictions.equals(model.predictions)


def test_settings_reach_the_candidates_that_have_them(caplog):
    model = auto(nodes=SHOWN, edges=EDGES, target="y", hidden=12, heads=2, epochs=2, effort="quick")
    assert model.network.width == 12 and "No candidate takes trees, heads" in caplog.text
    with pytest.raises(InputError, match="No option 'hiden'"):
        auto(nodes=SHOWN, edges=EDGES, target="y", hiden=12)


def test_molecules_use_descriptors_and_are_explained_by_their_atoms():
    chains = [
        f"{'C' * a}{middle}{'C' * b}"
        for a in range(1, 7)
        for b in range(1, 5)
        for middle in ("", "O", "c1ccccc1")
    ]
    table = pd.DataFrame(
        [(f"{chain}{end}", int(end == "Br")) for chain in chains for end in ("Br", "C", "N")],
        columns=["smiles", "y"],
    )
    model = auto(table, target="y", epochs=3)
    assert model.metrics["test"]["auc"] > 0.99 and any(
        "descriptors" in own.view for own in model.members
    )
    model.save("m.vicinal")
    new = pd.DataFrame({"smiles": ["CCc1ccccc1CCBr", "C1CC", "[Na+].[Cl-]"]})
    found = vicinal.load("m.vicinal").predict(new)
    assert found["y_prob_1"][0] > 0.5 and found["y_prob_1"].notna().tolist() == [True, False, True]
    assert "invalid" in model.predict(new[1:2])["note"][0]
    assert vicinal.explain(model, new, row=1).table.iloc[0]["detail"] == "Br"


def test_an_ensembles_prediction_is_explained_by_labelled_neighbours(model):
    table = vicinal.explain(model, nodes=NODES, edges=EDGES, node=0, top=3).table
    best = int(table[table["kind"] == "neighbour"].sort_values("effect").iloc[-1]["name"])
    assert NODES["y"][best] == NODES["y"][0]


def test_compare_takes_auto():
    table = vicinal.compare(
        **checks._tables("node"), target="y", methods="auto,mlp", folds=2, epochs=15, progress=False
    )
    assert table["mean"][0] > 0.9 > 0.7 > table["mean"][1]


def test_the_target_in_other_units_or_as_a_weight_is_left_out():
    nodes = NODES.assign(
        y=NODES["noise"] * 3,
        kelvin=lambda own: (273 - own["y"]).round(2),
        noise=lambda own: own["y"] + np.sin(own["id"]),
    )
    columns = vicinal.inspect(nodes=nodes, edges=EDGES, target="y")["node columns"]
    assert "in disguise" in columns["kelvin"] and columns["noise"] == "number"
    edges = EDGES.drop_duplicates().assign(
        y=lambda own: own["source"] % 5, weight=lambda own: own["y"] * 2
    )
    assert "weight" not in vicinal.inspect(edges=edges, target="y")["structure"]


def test_a_molecule_that_the_users_split_tests_is_not_trained_on(caplog):
    smiles = ["OCC", "CCC", "CCN", "CCCC", "CCCl", "CCO", "CF"]
    table = pd.DataFrame(
        {"smiles": smiles, "y": np.arange(7) / 2, "split": ["train"] * 5 + ["test"] * 2}
    )
    rows = quick_fit(table, target="y").metrics["rows"]
    assert rows["train"] + rows["validation"] == 4 and "1 rows repeat" in caplog.text
