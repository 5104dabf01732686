import io
import json
from pathlib import Path

import pandas as pd
import pytest
from helpers import python, read_csv, write

from vicinal.api.outputs import write_tables

QUICK = "--set", "epochs=3"


def test_the_main_job(cli):
    cli("example", "demo")
    data = "--edges", "demo/edges.csv", "--nodes", "demo/nodes.csv"
    printed = cli("train", *data, "--target", "plan", *QUICK)
    assert "run/predictions.csv" in printed.out
    assert "from_account" in printed.err
    scores = json.loads(Path("run/metrics.json").read_text())
    assert {"method", "task", "validation", "test", "baselines", "seconds"} <= set(scores)
    predictions = read_csv("run/predictions.csv")
    assert predictions["account"].equals(read_csv("demo/nodes.csv")["account"])
    assert list(predictions)[:2] + list(predictions)[-1:] == ["account", "plan_pred", "note"]
    assert cli("predict", "run/model.vicinal", *data).out == Path("run/predictions.csv").read_text()
    assert 0 < json.loads(cli("evaluate", "run", *data, "--json").out)["accuracy"] <= 1
    assert read_csv(io.StringIO(cli("embed", "run", *data).out)).shape == (900, 66)
    assert "number, with blanks" in cli("inspect", *data).out
    assert "3 classes" in cli("inspect", "run/model.vicinal").out


def test_nothing_is_overwritten_unasked(cli):
    cli("example", "demo")
    train = "train", "demo", "--target", "plan", *QUICK
    cli(*train)
    first = Path("run/model.vicinal").read_bytes()
    assert "run-2" in cli(*train).out
    assert "--overwrite" in cli(*train, "--out", "run", status=2).err
    assert (
        "one of the inputs"
        in cli(
            "predict", "run", "--nodes", "demo/nodes.csv", "--out", "demo/nodes.csv", status=2
        ).err
    )
    assert Path("run/model.vicinal").read_bytes() == first
    cli(*train, "--out", "run", "--overwrite", "--seed", "1")
    assert Path("run/model.vicinal").read_bytes() != first
    write("demo/nodes.csv", "mine")
    assert "already exists" in cli("example", "demo", status=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train missing.csv --target y", "missing.csv does not exist"),
        ("train --edges missing.csv --target y", "missing.csv does not exist"),
        ("train --edges demo --target y", "Cannot read demo"),
        ("train demo --target plna", "Did you mean 'plan'"),
        ("train demo", "--target"),
        ("train demo --target plan --ignore nope", "No column 'nope'"),
        ("train demo --target plan --method gcnn", "Did you mean 'gcn'"),
        ("train demo --target plan --set hidden=big", "whole number"),
        ("train demo --target plan --task graph", "node task"),
        ("train demo --target plan --device tpu7", "--device cpu"),
        ("train demo --target plan --seed -1", "seed"),
        ("train demo --target plan --split-column country", "not a part of a split"),
        ("train demo --target plan --out demo/nodes.csv/run", "Cannot write"),
        ("train demo/nodes.csv --target plan", "holds SMILES"),
        ("predict missing.vicinal demo", "does not exist"),
        ("predict demo/nodes.csv demo", "another kind of file"),
        ("reproduce gcn nowhere", "gcn cora"),
    ],
)
def test_bad_input_is_named(cli, arguments, message):
    cli("example", "demo")
    assert message in cli(*arguments.split(), status=2).err
    assert not Path("run").exists()


def test_no_edges_and_text_that_stays_text(cli):
    ids = ["007", "7", "NA", "9007199254740993", "@ann", "+1555", "=1+1", "-2+cmd|x"]
    rows = [f"{name},{place},{'=a' if place % 2 else 'b'}" for place, name in enumerate(ids)]
    nodes = write("nodes.csv", "id,x,y\n" + "\n".join(rows))
    printed = cli(
        "train",
        "--edges",
        write("e.csv", "source,target\n"),
        "--nodes",
        nodes,
        "--target",
        "y",
        *QUICK,
    )
    assert "no edges" in printed.err
    predictions = read_csv("run/predictions.csv")
    assert predictions["id"].tolist() == [*ids[:6], "'=1+1", "'-2+cmd|x"]
    assert set(predictions["y_pred"]) <= {"'=a", "b"}


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.parquet"])
def test_tables_are_written_in_the_form_that_their_name_asks_for(name):
    text = ['a,"b"', "line\nbreak", "tab\t", "Zoë"]
    table = pd.DataFrame({"id, name": text, "p": [1e-9, 0.1, None, -3], "yes": [True, False] * 2})
    write_tables([table], name)
    back = (
        pd.read_parquet(name)
        if "parquet" in name
        else pd.read_csv(name, sep="\t" if "tsv" in name else ",")
    )
    pd.testing.assert_frame_equal(back, table)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_released_model_file_still_predicts_the_same(version, cli):
    fixtures = Path(__file__).parent / "fixtures"
    for stem, data in (
        ("nodes", ["--edges", fixtures / "edges.csv", "--nodes", fixtures / "nodes.csv"]),
        ("molecules", [fixtures / "molecules.csv"]),
    ):
        cli("predict", fixtures / f"{stem}-format-{version}.vicinal", *data, "--out", "now.csv")
        expected = pd.read_csv(fixtures / f"{stem}-format-{version}.csv")
        pd.testing.assert_frame_equal(pd.read_csv("now.csv"), expected, atol=1e-5)


@pytest.mark.parametrize("task", ["link", "rating"])
def test_a_released_model_of_pairs_still_recommends_the_same(task, cli):
    stem = Path(__file__).parent / "fixtures" / f"{task}-format-3"
    cli("recommend", stem.with_suffix(".vicinal"), "--top=1", "--out=now.csv")
    pd.testing.assert_frame_equal(
        pd.read_csv("now.csv"), pd.read_csv(stem.with_suffix(".csv")), atol=1e-5
    )


def test_the_catalogue(cli):
    listed = {entry["name"]: entry["tasks"] for entry in json.loads(cli("methods", "--json").out)}
    assert {"gcn", "sage", "gat", "gin", "mlp"} <= set(listed)
    assert {"node", "graph"} <= set(listed["gcn"])
    assert "max-pool" in cli("methods", "sage").out


def test_help_imports_nothing_heavy():
    code = (
        "import sys, vicinal.cli as c; c.make_parser().format_help(); print('numpy' in sys.modules)"
    )
    assert python(code) == "False"


def test_facebook(cli, real_data):
    stem = real_data / "musae_facebook" / "facebook"
    data = (
        "--edges",
        f"{stem}_edges.csv",
        "--nodes",
        f"{stem}_target.csv",
        "--nodes",
        f"{stem}.json",
    )
    options = "--target page_type --ignore facebook_id --method sage --set epochs=20 --no-baselines"
    cli("train", *data, *options.split())
    assert json.loads(Path("run/metrics.json").read_text())["test"]["accuracy"] > 0.92
    new = write("new.csv", "id,page_name\nnew,City Council\n")
    cli("predict", "run/model.vicinal", *data, "--nodes", new, "--out", "new_predictions.csv")
    assert read_csv("new_predictions.csv").iloc[-1, :2].tolist() == ["new", "government"]


@pytest.mark.parametrize(
    ("data", "options", "metric", "least"),
    [
        ("freesolv/SAMPL.csv", ["--target", "expt"], "r2", 0.7),
        ("tu/PROTEINS", [], "accuracy", 0.65),
    ],
)
def test_graph_sets(cli, real_data, data, options, metric, least):
    cli(
        "train",
        real_data / data,
        *options,
        "--method",
        "gin",
        "--set",
        "epochs=15",
        "--no-baselines",
    )
    assert json.loads(Path("run/metrics.json").read_text())["test"][metric] > least


def test_reproduce(cli, real_data):
    result = json.loads(cli("reproduce", "gcn", "Cora", "--seeds", "2", "--json").out)
    assert (result["metric"], result["paper"], len(result["scores"])) == ("accuracy", 81.5, 2)
    assert 79 < result["mean"] < 84
