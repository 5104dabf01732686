"""Edges as items, learning without a target, SDF files, folds and scaffolds."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import quick_fit, read_csv, write
from rdkit import Chem
from rdkit.Chem import AllChem
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import vicinal
from vicinal import InputError
from vicinal.api.experiment import Experiment
from vicinal.api.experiments import experiment_for
from vicinal.data.example import write_example
from vicinal.data.source import Request
from vicinal.data.splits import Splitter

FILES = "--edges", "edges.csv", "--nodes", "nodes.csv"


def transfers(count=600):
    rng = np.random.default_rng(0)
    src, dst = rng.integers(150, size=(2, count))
    nodes = pd.DataFrame({"id": range(150), "size": rng.normal(size=150)})
    return nodes, pd.DataFrame({"from": src, "to": dst, "amount": rng.normal(size=count)}), rng


def test_the_edge_task_from_the_command_line(cli):
    nodes, edges, rng = transfers()
    large = np.where(edges["amount"] > 0, "large", "small")
    edges.assign(kind=np.where(rng.random(600) < 0.2, "", large)).to_csv("edges.csv", index=False)
    nodes.to_csv("nodes.csv", index=False)
    cli("train", *FILES, "--target", "kind", "--method", "dcnn", "--set", "epochs=30")
    assert json.loads(Path("run/metrics.json").read_text())["task"] == "edge"
    predictions = read_csv("run/predictions.csv")
    assert predictions[["from", "to"]].equals(edges[["from", "to"]].astype(str))
    assert (predictions["kind_pred"] == large).mean() > 0.9
    edges.to_csv("edges.csv", index=False)
    assert (
        read_csv("run/predictions.csv")["kind_pred"].tolist()
        == vicinal.load("run").predict(edges=edges, nodes=nodes)["kind_pred"].tolist()
    )


def test_a_directed_edge_knows_its_direction():
    nodes, edges, _ = transfers()
    size = nodes["size"].to_numpy()
    edges["up"] = size[edges["from"]] < size[edges["to"]]
    assert (
        quick_fit(edges=edges, nodes=nodes, target="up", directed=True, epochs=60).metrics["test"][
            "accuracy"
        ]
        > 0.9
    )


@pytest.mark.parametrize("name", ["weight", "type"])
def test_an_edge_target_never_shapes_the_graph_and_a_pair_stays_on_one_side(name):
    _, edges, rng = transfers()
    edges[name] = rng.integers(1, 3, size=600)
    both = pd.concat([edges, edges.rename(columns={"from": "to", "to": "from"})])
    experiment = experiment_for(Request(edges=both, targets=[name]))
    assert experiment.source.graph.weight is None
    train, _, test = experiment.split(0)
    assert not set(train % 600) & set(test % 600)


def test_training_without_a_target_then_embedding(cli):
    write_example(".")
    cli("train", *FILES, "--ignore", "plan", "--method", "sage", "--set", "epochs=40")
    cli("embed", "run", *FILES, "--out", "z.csv")
    assert Path("z.csv").read_text() == Path("run/embeddings.csv").read_text()
    z, plan = (
        pd.read_csv("z.csv").filter(like="embedding_").to_numpy(),
        read_csv("nodes.csv")["plan"],
    )
    assert np.linalg.norm(z, axis=1) == pytest.approx(1, abs=1e-5)
    # The features alone give about 0.6.
    assert (
        cross_val_score(
            LogisticRegression(C=10, max_iter=500), z[plan != ""], plan[plan != ""]
        ).mean()
        > 0.7
    )
    assert "embed" in cli("predict", "run", *FILES, status=2).err


def test_lgcn_learns_on_subgraphs():
    write_example(".")
    options = {"subgraph_size": 300, "subgraph_seeds": 60, "subgraphs": 2, "epochs": 15}
    assert quick_fit(".", target="plan", method="lgcn", **options).metrics["test"]["accuracy"] > 0.8


def sdf(smiles, stretch=1.0):
    blocks = []
    for place, text in enumerate(smiles):
        molecule = Chem.AddHs(Chem.MolFromSmiles(text))
        AllChem.EmbedMolecule(molecule, randomSeed=1)
        conformer = molecule.GetConformer()
        conformer.SetPositions(stretch * conformer.GetPositions())
        molecule.SetProp("_Name", f"m{place}")
        blocks.append(f"{Chem.MolToMolBlock(molecule)}> <y>\n{place}.5\n\n$$$$\n")
    return blocks


def test_sdf_files_give_targets_and_distances():
    smiles = ["C", "CCO", "CC(C)N", "C1CCCCC1", "CCCC", "O"]
    blocks = sdf(smiles)
    write("a.sdf", "".join([*blocks[:2], "broken\n\n\nnonsense\nM  END\n$$$$\n", *blocks[2:]]))
    model = quick_fit("a.sdf", target="y", method="mpnn", virtual_edges=True)
    assert (model.predictions["note"] != "").tolist() == [
        False,
        False,
        True,
        False,
        False,
        False,
        False,
    ]
    near, far = (model.predict(write("b.sdf", "".join(sdf(smiles, scale)))) for scale in (1, 2))
    assert near["name"].tolist() == [f"m{place}" for place in range(6)]
    assert (near["y_pred"] != far["y_pred"]).tolist() == [False, True, True, True, True, False]
    with pytest.raises(InputError, match="3D"):
        model.predict({"smiles": smiles})
    flat = quick_fit("b.sdf", target="y", hydrogens=True)
    assert flat.predict({"smiles": smiles})["y_pred"].tolist() == pytest.approx(
        flat.predictions["y_pred"].tolist(), abs=1e-4
    )


@pytest.mark.parametrize(
    ("name", "target", "graphs"),
    [
        ("qm9_mini.sdf", "homo", 21),
        ("logBB.sdf", "logBB", 298),
        ("3ws9_ligand.sdf", None, 1),
        ("CHEMBL2321810_scaffold.mol", None, 1),
    ],
)
def test_published_sdf_files(real_data, name, target, graphs):
    assert vicinal.inspect(real_data / "formats" / name, target=target)["data"].startswith(
        f"{graphs} graphs"
    )


def test_folds_are_stratified_and_never_see_their_test_items():
    items = np.arange(103)
    folds = Splitter(items, items % 4 == 0).folds(5, seed=0)
    assert sorted(np.concatenate([fold.test for fold in folds])) == items.tolist()
    for fold in folds:
        assert sorted(np.concatenate(fold)) == items.tolist()
        assert (len(fold.test), (fold.test % 4 == 0).sum()) in [(20, 5), (21, 5), (20, 6), (21, 6)]
        assert len(fold.validation) == 8
    with pytest.raises(InputError, match="--folds"):
        Splitter(items[:3], items).folds(4, 0)


def test_compare_gives_every_method_the_same_folds(cli, monkeypatch):
    write_example(".")
    seen, train = [], Experiment.train
    monkeypatch.setattr(
        Experiment,
        "train",
        lambda self, trial: seen.append(trial.split) or train(self, trial),
    )
    options = ["--target=plan", "--methods=gat,mlp", "--folds=3", "--out=c"]
    options += ["--set", "epochs=20", "--set", "heads=2"]
    cli("compare", *FILES, *options)
    table, folds = pd.read_csv("c/compare.csv"), pd.read_csv("c/folds.csv")
    assert list(table) == ["method", "metric", "mean", "std", "seconds"]
    assert table["mean"][0] == pytest.approx(folds["accuracy"][:3].mean())
    assert table["mean"][0] > table["mean"][1] + 0.15
    assert all(np.array_equal(a.test, b.test) for a, b in zip(seen[:3], seen[3:], strict=True))
    assert "--overwrite" in cli("compare", *FILES, *options, status=2).err
    assert (
        "No option 'k'" in cli("compare", *FILES, "--methods", "gcn", "--set", "k=1", status=2).err
    )


def test_a_scaffold_stays_on_one_side():
    cores = [f"C1{'C' * size}{atom}1" for size in range(2, 10) for atom in "CNO"]
    smiles = ["C" * tail + core for core in cores for tail in range(4)] + [
        "C" * k for k in range(1, 30)
    ]
    scaffold = np.minimum(np.arange(len(smiles)) // 4, len(cores))
    experiment = experiment_for(
        Request(data={"smiles": smiles, "y": np.arange(125.0) / 2}, targets=["y"], split="scaffold")
    )
    for split in (experiment.split(0), *experiment.folds(3, 0)):
        assert sum(len(set(scaffold[part])) for part in split) == 25
        assert all(map(len, split))
    assert 14 <= len(experiment.split(0).test) <= 24
    with pytest.raises(InputError, match="needs molecules"):
        vicinal.inspect(edges={"a": [1], "b": [2]}, split="scaffold")
