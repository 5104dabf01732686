"""Data that is read in pieces, through scratch files or a store, equals data that is read whole."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from helpers import quick_fit, read_csv, write
from hypothesis import given
from hypothesis import strategies as st

import vicinal
from vicinal import InputError, memory, scratch
from vicinal.api.experiments import experiment_for
from vicinal.data import features, molecules, read, store
from vicinal.data.edges import link
from vicinal.data.example import write_example
from vicinal.data.source import Request
from vicinal.data.spooling import joined
from vicinal.data.tables import read_table
from vicinal.graph.arrays import is_mapped
from vicinal.graph.sparse import dense

FILES = {"edges": "edges.csv", "nodes": "nodes.csv"}
FIXTURES = Path(__file__).parents[1] / "api" / "fixtures"


def squeezed(size=20_000):
    patch = pytest.MonkeyPatch()
    patch.setattr(scratch, "most_kept", lambda: size)
    return patch


@pytest.fixture
def squeeze():
    patches = []
    yield lambda *size: patches.append(squeezed(*size))
    for patch in reversed(patches):
        patch.undo()


@pytest.fixture
def example():
    write_example(".")


def encoded(**request):
    experiment = experiment_for(Request(**request))
    needs = {"use_edges": True, "use_positions": False, "normalise_rows": True}
    encoding, (graph, x, edge_attr) = experiment.encoded(experiment.split(0), **needs)
    tensors = [*graph.edges(), graph.edge_weights(), dense(x), edge_attr]
    return encoding.to_json(), tensors, graph


@pytest.mark.parametrize(
    "values",
    [
        pa.array(["a", None, "", "long" * 9] * 50, pa.large_string()),
        pa.array([1.5] * 150 + [None] * 50),
        pa.array([True, None, False, True] * 50),
        pa.array([[1, 2], None, [], [3]] * 50),
        pa.array([[0.5, 2.0]] * 200, pa.list_(pa.float32(), 2)),
        pa.array([["x"], ["y", None]] * 100),
        pa.array(np.arange(200).astype("datetime64[D]")),
        pa.array([{"a": 1}] * 200),
        pa.nulls(200),
    ],
    ids=lambda values: str(values.type),
)
def test_any_column_survives_a_spool(values, squeeze):
    squeeze(64)
    whole = joined(values[start : start + 13] for start in range(0, 220, 13))
    whole.validate(full=True)
    assert whole.to_pylist() == values.to_pylist()


@given(
    st.integers(0, 99), st.booleans(), st.booleans(), st.booleans(), st.sampled_from([999, 10**8])
)
def test_linking_merges_repeats_and_sorts_arcs(seed, directed, weighted, typed, room):
    rng = np.random.default_rng(seed)
    src, dst, kind = (
        *rng.integers(12, size=(2, 90), dtype=np.int32),
        rng.integers(2, size=90) * typed,
    )
    weight, rows = rng.random(90), {}
    for row, (a, b, k) in enumerate(zip(src, dst, kind, strict=True)):
        for arc in {(b, a, k)} if directed else {(b, a, k), (a, b, k)}:
            rows.setdefault(arc, []).append(row)
    options = {"weight": weight if weighted else None, "kind": kind if typed else None}
    patch = squeezed(room)
    graph, firsts = link(src, dst, 13, directed=directed, with_rows=typed, **options)
    patch.undo()
    arcs = sorted(rows)
    assert [*zip(graph.targets, graph.indices, strict=True)] == [arc[:2] for arc in arcs]
    assert firsts.tolist() == [rows[arc][0] for arc in arcs if typed]
    if weighted:
        np.testing.assert_allclose(graph.weight, [weight[rows[arc]].mean() for arc in arcs])


@pytest.mark.parametrize(
    ("name", "encoding", "separator"),
    [
        ("t.csv", "utf-8-sig", ","),
        ("t.csv", "utf-16", "\t"),
        ("t.csv", "cp1252", ";"),
        ("t.csv.gz", "utf-8", ","),
    ],
)
def test_text_in_blocks(name, encoding, separator, squeeze):
    notes = ['two\nlines, "quoted"' if row % 7 else "" for row in range(900)]
    table = pd.DataFrame({"id": [f"{row:04}" for row in range(900)], "note": [*notes[:-1], "café"]})
    table.to_csv(name, sep=separator, encoding=encoding, index=False, lineterminator="\r\n")
    squeeze()
    found = read_table(name, "nodes")
    assert {column.name: column.text.to_pylist() for column in found} == table.to_dict("list")
    assert found["id"].line(899) == 901


def test_a_late_bad_row_is_named(squeeze):
    write("t.csv", "My title\n\na,b\n" + "1,2\n" * 5000 + "1,2,3\n")
    squeeze()
    with pytest.raises(InputError, match="row 5004 has 3 cells"):
        read_table("t.csv", "edges")


@pytest.mark.parametrize("form", ["csv", "parquet", "edges alone"])
def test_the_same_tensors_out_of_core_and_from_a_store(form, example, squeeze):
    edges = read_csv("edges.csv")
    rows = np.arange(len(edges))
    edges.assign(weight=rows % 7 + 0.5, type=rows % 2, amount=np.sin(rows)).to_csv(
        "edges.csv", index=False
    )
    files, targets = FILES, ["plan"]
    if form == "parquet":
        files = {role: f"{role}.parquet" for role in FILES}
        nodes = read_csv("nodes.csv").sample(frac=1, random_state=0)
        nodes.assign(vector=list(np.random.default_rng(0).random((len(nodes), 3)))).to_parquet(
            files["nodes"], index=False
        )
        read_csv("edges.csv").astype({"amount": float}).to_parquet(
            files["edges"], row_group_size=500
        )
    elif form == "edges alone":
        files, targets = {"edges": "edges.csv"}, ["type"]
    expected = encoded(**files, targets=targets)
    squeeze()
    vicinal.prepare(**files, target=targets, out="store")
    for found in (encoded(**files, targets=targets), encoded(data="store")):
        assert found[0] == expected[0]
        torch.testing.assert_close(found[1], expected[1])
        assert form == "edges alone" or is_mapped(found[2].indices)


@pytest.mark.parametrize("data", ["tables", "molecules", "mutag", "cora"])
def test_a_store_trains_and_predicts_as_its_files_do(data, example, request):
    files = {"data": data}
    if data == "tables":
        files = FILES | {"target": "plan", "ignore": "memo"}
    elif data == "molecules":
        smiles = ["C" * size + "O" for size in range(1, 30)]
        table = pd.DataFrame({"smiles": [*smiles, "bad"], "y": np.arange(30) / 7})
        files = {"data": table, "target": "y"}
    else:
        request.getfixturevalue("real_data")
    vicinal.prepare(**files, out="store")
    direct, stored = quick_fit(**files), quick_fit("store")
    pd.testing.assert_frame_equal(stored.predictions, direct.predictions)
    pd.testing.assert_frame_equal(direct.predict("store"), direct.predictions)
    files.pop("target", None)
    pd.testing.assert_frame_equal(stored.predict(**files), direct.predictions)


def test_a_store_of_format_1_opens():
    model = vicinal.load(FIXTURES / "nodes-format-1.vicinal")
    files = {role: FIXTURES / name for role, name in FILES.items()}
    pd.testing.assert_frame_equal(
        model.predict(FIXTURES / "store-format-1"), model.predict(**files)
    )


@pytest.mark.parametrize("earlier", [False, True])
def test_a_killed_prepare_leaves_no_store_or_the_old_one(earlier, example, cli):
    if earlier:
        cli("prepare", ".", "--target", "plan", "--out", "store")
    code = """
import os, vicinal
from vicinal.data import store
store._Writer.table = lambda *arguments: os.kill(os.getpid(), 9)
vicinal.prepare(".", target="age", out="store", overwrite=True)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    if earlier:
        assert list(vicinal.inspect("store")["targets"]) == ["plan"]
        assert "--overwrite" in cli("prepare", ".", "--out", "store", status=2).err
    else:
        assert "never finished" in cli("train", "store", status=2).err
    write("store/mine.txt", "kept")
    cli("prepare", ".", "--out", "store", *["--overwrite"] * earlier)
    assert sorted(path.name[:6] for path in Path("store").iterdir()) == [
        "arrays",
        "mine.t",
        "store.",
    ]


def test_a_full_disk_leaves_no_store(example, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(store._Writer, "table", full)
    with pytest.raises(InputError, match="No space left"):
        vicinal.prepare(".", out="store")
    assert not list(Path("store").iterdir())


def test_damaged_newer_and_unsuitable_stores(example):
    with pytest.raises(InputError, match="holds other files"):
        vicinal.prepare(".", out=".", overwrite=True)
    vicinal.prepare(".", target="plan", out="store")
    with pytest.raises(InputError, match="prepared with directed off"):
        quick_fit("store", directed=True)
    with pytest.raises(InputError, match="prepared with directed off"):
        quick_fit(**FILES, target="plan", directed=True).predict("store")
    (indices,) = Path("store").glob("*/indices.npy")
    whole = indices.read_bytes()
    for content in (whole[:-4], whole[:-4] + b"\xff\xff\xff\x7f"):
        indices.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            quick_fit("store")
    saved = json.loads(Path("store/store.json").read_text())
    write("store/store.json", json.dumps(saved | {"format": 99}))
    with pytest.raises(InputError, match="newer version"):
        quick_fit("store")


def test_a_long_table_is_understood_from_a_sample(monkeypatch):
    monkeypatch.setattr(features, "_MOST_FITTED_ROWS", 200)
    rng, rows = np.random.default_rng(0), np.arange(5000)
    y = np.where(rows % 100, np.nan, rng.integers(3, size=5000))
    nodes = {"id": rng.permutation(5000), "row": rows, "x": rng.normal(size=5000), "y": y}
    nodes |= {"leak": y + 5, "rare": np.where(rows == 1234, "odd", "usual")}
    columns = vicinal.inspect(nodes=nodes, target="y")["node columns"]
    assert (columns["x"], columns["rare"]) == ("number", "category, 2 values")
    assert "an id" in columns["row"] and "disguise" in columns["leak"]


@pytest.mark.parametrize("name", ["m.csv", "m.sdf"])
@pytest.mark.parametrize("out", ["p.csv", "p.parquet"])
def test_molecules_are_predicted_as_a_stream(name, out, cli, monkeypatch, squeeze):
    from rdkit import Chem

    smiles = ["C" * size + end for size in range(1, 16) for end in "ON"]
    kinds = ["acid", "base"] * 15
    pd.DataFrame({"smiles": ["bad"] * 4 + smiles, "y": kinds[:4] + kinds}).to_csv(
        "m.csv", index=False
    )
    blocks = ["junk\n"] * 4 + [Chem.MolToMolBlock(Chem.MolFromSmiles(each)) for each in smiles]
    write(
        "m.sdf",
        "".join(f"{b}> <y>\n{y}\n\n$$$$\n" for b, y in zip(blocks, kinds * 2, strict=False)),
    )
    model = quick_fit(name, target="y", out="run")
    assert len(model.predictions) == 34
    monkeypatch.setattr(molecules, "AT_ONCE", 4)
    squeeze(4000)
    assert quick_fit(name, target="y").predictions.equals(model.predictions)
    assert len(read.read_in_pieces(Request(data=name))) == 9
    assert cli("predict", "run", name, "--out", out).err.count("4 rows hold no valid molecule") == 1
    found = pd.read_parquet(out) if out.endswith("parquet") else pd.read_csv(out)
    pd.testing.assert_frame_equal(
        found.iloc[:, :-1], model.predictions.iloc[:, :-1], check_dtype=False, atol=1e-5
    )
    assert found["note"][:4].str.len().min() > 0


@pytest.mark.parametrize(
    ("text", "size"),
    [("4GiB", 4 << 30), (" 1.5 g", 3 << 29), ("500MB", 5 * 10**8), (1 << 30, 1 << 30)],
)
def test_sizes(text, size):
    assert memory.parse(text) == size


@pytest.mark.parametrize("text", ["4", "lots", "-1G", "0MB"])
def test_doubtful_sizes_are_refused(text):
    with pytest.raises(InputError, match="such as 4GiB"):
        memory.parse(text)


@pytest.mark.parametrize(
    ("own", "file"),
    [("0::/pod/job", "pod/memory.max"), ("4:memory:/job", "memory/memory.limit_in_bytes")],
)
def test_a_containers_limit_is_found(own, file, monkeypatch):
    write("groups/pod/job/memory.max", "max\n")
    write(f"groups/{file}", "123000000\n")
    monkeypatch.setattr(memory, "_CGROUPS", Path("groups"))
    monkeypatch.setattr(memory, "_OWN_CGROUPS", Path(write("own", own)))
    monkeypatch.setattr(memory, "_ceiling", memory._ceiling.__wrapped__)
    with memory.limited_to("1GiB"):
        assert memory.limit() == 123_000_000
