import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from helpers import python, quick_fit, read_csv, write
from sklearn import metrics as reference

import vicinal
from vicinal import InputError
from vicinal.data.example import write_example
from vicinal.files import replacing
from vicinal.tasks import metrics
from vicinal.training import Schedule, Validation, train
from vicinal.training.adam import Adam
from vicinal.training.supervised import Supervised

FILES = {"edges": "edges.csv", "nodes": "nodes.csv"}


@pytest.fixture
def example():
    write_example(".")
    return read_csv("nodes.csv"), read_csv("edges.csv")


def test_the_example_needs_its_graph(example):
    scores = vicinal.fit(**FILES, target="plan", progress=False).metrics
    assert scores["test"]["accuracy"] > 0.85
    assert scores["baselines"]["mlp"]["test"]["accuracy"] < 0.7


def test_frames_files_and_row_order_of_edges_agree(example):
    nodes, edges = example
    expected = quick_fit(**FILES, target="plan").predictions
    assert quick_fit(edges=edges[::-1], nodes=nodes, target="PLAN").predictions.equals(expected)


def test_new_nodes_in_a_new_process(example):
    nodes, _ = example
    model = quick_fit(**FILES, target="plan", out="run")
    new = pd.DataFrame([{"account": "new", "country": "JP", "memo": "unheard of"}])
    pd.concat([nodes, new])[nodes.columns[::-1]].drop(columns="plan").to_csv(
        "more.csv", index=False
    )
    python(
        "import vicinal; vicinal.load('run').predict(edges='edges.csv', nodes='more.csv').to_parquet('p')"
    )
    after = pd.read_parquet("p")
    pd.testing.assert_frame_equal(after[:-1], model.predictions, check_dtype=False)
    assert after.filter(like="_prob_").iloc[-1].sum() == pytest.approx(1)
    assert list(after.filter(like="_prob_")) == [
        f"plan_prob_{c}" for c in ("family", "freelance", "retail")
    ]
    with pytest.raises(InputError, match="'age'"):
        model.predict(edges="edges.csv", nodes=nodes.drop(columns="age"))
    with pytest.raises(InputError, match="pass --edges"):
        model.predict(nodes=nodes)


def test_an_edited_file_is_read_again(example):
    model = quick_fit(**FILES, target="plan")
    edges = example[1]
    edges.assign(to_account=np.roll(edges["to_account"], 1)).to_csv("edges.csv", index=False)
    assert not model.predict(**FILES).equals(model.predictions)


def test_test_labels_never_reach_the_model(example):
    nodes, edges = example
    nodes["split"] = np.array(["train", "Valid", "test"])[np.arange(len(nodes)) % 3]
    scrambled = nodes.assign(plan=nodes["plan"].where(nodes["split"] != "test", "retail"))
    first, second = (
        quick_fit(edges=edges, nodes=n, target="plan", epochs=20) for n in (nodes, scrambled)
    )
    assert first.predictions.equals(second.predictions)
    assert first.metrics["test"] != second.metrics["test"]
    assert first.evaluate(edges=edges, nodes=nodes) == first.metrics["test"]


def test_mixed_targets_with_blanks():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 500))
    targets = {
        "price": 1e6 + 1e4 * a,
        "high": b > 0,
        "band": np.digitize(a, [-0.5, 0.5]),
        "tags": np.where(a > 0, "up", "down").astype(object) + np.where(b > 0, "|west", ""),
    }
    nodes = pd.DataFrame({"id": range(500), "a": a, "b": b})
    for name, values in targets.items():
        nodes[name] = pd.Series(values).where(rng.random(500) > 0.3)
    model = quick_fit(
        nodes=nodes, target=list(targets), method="mlp", feature="a", epochs=100, input_dropout=0
    )
    table = model.predictions
    assert np.abs(table["price_pred"] - targets["price"]).mean() < 2e3
    for name in ("high", "band", "tags"):
        assert (table[f"{name}_pred"] == targets[name]).mean() > 0.9
    assert table["id"].tolist() == list(range(500))
    assert model.metrics["test"]["price/rmse"] == model.metrics["test"]["rmse"] < 3e3


def test_an_unknown_class_counts_as_wrong(example):
    nodes, edges = example
    assert (
        quick_fit(**FILES, target="plan").evaluate(edges=edges, nodes=nodes.assign(plan="gold"))[
            "accuracy"
        ]
        == 0
    )


def test_batches_of_one_with_batch_normalisation():
    table = {"smiles": ["C", "O", "N", "S", "P"], "y": [1.5, 2, 3, 4, 5], "split": ["train"] * 5}
    for size in (4, 1):
        model = quick_fit(table, target="y", batch_size=size, norm="batch")
        for result in (model.predict({"smiles": ["C"]}), model.embed({"smiles": ["C"]})):
            assert len(result) == 1
            assert np.isfinite(result.select_dtypes("number")).all(axis=None)


def test_invalid_molecules_keep_their_rows(caplog):
    smiles = ["CCO", "C1CC", "", "C", "C(C)(C)(C)(C)C"]
    table = {
        "smiles": [*smiles, "O", "[Na+].[Cl-]"],
        "y": [1.5, 1e9, 1e9, 2, 1e9, 3, 4],
        "leak": range(7),
    }
    model = quick_fit(table, target="y")
    assert "rows 2 ('C1CC'), 3 (''), 5 (" in caplog.text
    assert model.encoding.targets[0].mean < 5
    assert not model.encoding.graphs.encoders
    result = model.predict(write("new.csv", "smiles\n" + "\n".join(smiles)))
    assert result["smiles"].tolist() == smiles
    assert (
        result["y_pred"].isna().tolist()
        == (result["note"] != "").tolist()
        == [False, True, True, False, True]
    )
    assert model.predict({"smiles": ["C1CC"]})["y_pred"].isna().all()


def test_a_named_column_of_a_molecule_table_is_a_feature():
    heat = np.random.default_rng(0).normal(size=120)
    table = {
        "smiles": ["C" * (1 + k % 20) + "O" * (k // 20) for k in range(120)],
        "t": heat,
        "y": 3 * heat,
    }
    assert quick_fit(table, target="y", feature="t", epochs=30).metrics["test"]["r2"] > 0.6


def test_fit_leaves_the_callers_state_alone(example):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    one = quick_fit(**FILES, target="plan", threads=1)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads
    assert one.predictions.equals(quick_fit(**FILES, target="plan", threads=2).predictions)


def test_ctrl_c_leaves_the_best_model_so_far(example, cli, monkeypatch):
    expected = quick_fit(**FILES, target="plan", epochs=4).predictions
    validate, calls = Supervised.validate, iter(range(5, 0, -1))

    def interrupted(self, net):
        if next(calls) == 1:
            raise KeyboardInterrupt
        return validate(self, net)

    monkeypatch.setattr(Supervised, "validate", interrupted)
    cli("train", ".", "--target", "plan", "--method=sage", status=130)
    assert json.loads(Path("run/metrics.json").read_text())["interrupted"]
    assert vicinal.load("run").predict(**FILES).equals(expected)


def test_early_stopping_restores_the_best_epoch():
    class Scripted:
        def __init__(self):
            self.script, self.weights = iter([3, 1, 2, 2, 0]), []

        def losses(self, net, rng, done):
            yield net.last.weight.sum(), 1

        def validate(self, net):
            self.weights.append(net.last.weight.clone())
            return Validation(next(self.script), 0)

    net, objective = vicinal.build("gcn", 2, 2, layers=1), Scripted()
    history = train(net, objective, Schedule(patience=2), seed=0)
    assert (history.best_epoch, len(history.validation)) == (2, 4)
    assert torch.equal(net.last.weight, objective.weights[1])


def test_adam_equals_pytorchs():
    ours, theirs = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)
    theirs.load_state_dict(ours.state_dict())
    mine = Adam(ours, Schedule(weight_decay=0.1, decayed="first"))
    other = torch.optim.Adam(
        [{"params": [theirs.weight], "weight_decay": 0.1}, {"params": [theirs.bias]}], 0.05
    )
    for x in torch.randn(5, 4, 3):
        other.zero_grad()
        (ours(x).square().sum() + theirs(x).square().sum()).backward()
        mine.step(0.05)
        other.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_metrics_equal_scikit_learns():
    rng = np.random.default_rng(0)
    y, p = rng.integers(2, size=(200, 3)), rng.random((200, 3)).round(1)
    classes = rng.integers(3, size=200)
    assert metrics.of_classes(classes, p) == pytest.approx(
        {
            "accuracy": reference.accuracy_score(classes, p.argmax(1)),
            "macro_f1": reference.f1_score(classes, p.argmax(1), average="macro"),
            "balanced_accuracy": reference.balanced_accuracy_score(classes, p.argmax(1)),
        }
    )
    assert metrics.of_labels(y, p) == pytest.approx(
        {
            "micro_f1": reference.f1_score(y, p > 0.5, average="micro"),
            "macro_f1": reference.f1_score(y, p > 0.5, average="macro"),
            "auc": reference.roc_auc_score(y, p),
        }
    )
    a, b = p[:, 0], p[:, 1]
    expected = reference.root_mean_squared_error, reference.mean_absolute_error, reference.r2_score
    assert list(metrics.of_numbers(a, b).values()) == pytest.approx([f(a, b) for f in expected])


def test_damaged_and_newer_model_files(example):
    quick_fit(**FILES, target="plan").save("m.vicinal")
    content = Path("m.vicinal").read_bytes()
    for damaged, message in (
        (content[:-9], "damaged"),
        (b"", "damaged"),
        (content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
        (content.replace(b"freelance", b"freelancf"), "checksum"),
        (content.replace(b'format\\": 3', b'format\\": 9'), "newer version"),
        (safetensors.torch.save({"w": torch.ones(1)}), "another kind"),
    ):
        Path("bad.vicinal").write_bytes(damaged)
        with pytest.raises(InputError, match=message):
            vicinal.load("bad.vicinal")
    torch.save({"w": 1}, "pickled.vicinal")
    with pytest.raises(InputError, match="another kind"):
        vicinal.load("pickled.vicinal")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write("out.csv", "old")
    with pytest.raises(InputError, match="No space"), replacing("out.csv") as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]
