"""The public sets that `auto.py` uses, as arrays, and as the files that a user would bring."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

DATA = Path(os.environ.get("VICINAL_DATA", "."))


def _indicators(lists, count):
    rows = np.repeat(list(map(int, lists)), list(map(len, lists.values())))
    x = sp.csr_array(
        (np.ones(len(rows), np.float32), (rows, np.concatenate(list(lists.values())).astype(int)))
    )
    x.resize(count, x.shape[1])
    return (x > 0).astype(np.float32)


def _musae(folder, id_column, target):
    (edges,), (table,), (features,) = (
        (DATA / folder).glob(f"*{end}*") for end in ("edges", "target", ".json")
    )
    labels = pd.read_csv(table).drop_duplicates(id_column).sort_values(id_column)[target]
    x = _indicators(json.loads(features.read_text()), len(labels))
    return pd.read_csv(edges).to_numpy(), x, pd.factorize(labels, sort=True)[0]


def _heterophilous(name):
    stored = np.load(DATA / "heterophilous" / f"{name}.npz")
    return stored["edges"], stored["node_features"], stored["node_labels"]


def _amazon(name, features=True):
    stored = np.load(DATA / "gnn_benchmark" / f"amazon_electronics_{name}.npz")
    edges, x = (
        sp.csr_array(
            tuple(stored[f"{stem}_{part}"] for part in ("data", "indices", "indptr")),
            stored[f"{stem}_shape"],
        )
        for stem in ("adj", "attr")
    )
    return np.column_stack(edges.nonzero()), x if features else None, stored["labels"]


def _actor():
    (nodes,), (edges,) = (
        (DATA / "geom_gcn").glob(f"**/film/*{end}.txt") for end in ("label", "edges")
    )
    table = pd.read_csv(nodes, sep="\t").sort_values("node_id")
    x = _indicators(
        dict(zip(table["node_id"], table.iloc[:, 1].str.split(","), strict=True)), len(table)
    )
    return pd.read_csv(edges, sep="\t").to_numpy(), x, table["label"].to_numpy()


GRAPHS = {
    "facebook": lambda: _musae("musae_facebook", "id", "page_type"),
    "github": lambda: _musae("musae_github", "id", "ml_target"),
    "twitch-es": lambda: _musae("twitch/ES", "new_id", "mature"),
    "tolokers": lambda: _heterophilous("tolokers"),
    "actor": _actor,
    "photo": lambda: _amazon("photo"),
    "computers-no-features": lambda: _amazon("computers", features=False),
}
"""Each gives edge rows, features or None, and classes."""

OTHER_GRAPHS = {
    "twitch-ptbr": lambda: _musae("twitch/PTBR", "new_id", "mature"),
    "computers": lambda: _amazon("computers"),
    "minesweeper": lambda: _heterophilous("minesweeper"),
    "chameleon": lambda: _heterophilous("chameleon_filtered"),
    "photo-no-features": lambda: _amazon("photo", features=False),
}

BY_AUC = {"tolokers", "minesweeper"}

MOLECULES = {
    "esol": ("esol/delaney-processed.csv", ["measured log solubility in mols per litre"]),
    "freesolv": ("freesolv/SAMPL.csv", ["expt"]),
    "bbbp": ("bbbp/BBBP.csv", ["p_np"]),
    "tox21": ("tox21/tox21.csv", slice(12)),
}


def blanked(count, seed):
    """The quarter of the rows whose labels no side sees."""
    return np.random.default_rng(seed).permutation(count) < count // 4


def write_graph(folder, edges, x, y, hidden):
    """Gives the options that name the files."""
    nodes = pd.DataFrame({"id": range(len(y)), "y": pd.Series([f"c{c}" for c in y]).mask(hidden)})
    options = ["--edges", folder / "edges.csv", "--nodes", folder / "nodes.csv", "--target", "y"]
    if x is not None and x.shape[1] > 100:
        lists = dict(enumerate(sp.lil_array(x).rows))
        (folder / "features.json").write_text(json.dumps(lists))
        options += ["--nodes", folder / "features.json"]
    elif x is not None:
        nodes = nodes.join(pd.DataFrame(x).add_prefix("x"))
    nodes.to_csv(folder / "nodes.csv", index=False)
    pd.DataFrame(edges, columns=["source", "target"]).to_csv(folder / "edges.csv", index=False)
    return options


def molecules(name):
    """The valid SMILES, and their targets as `y0`, `y1` and so on."""
    from rdkit import Chem, rdBase

    path, targets = MOLECULES[name]
    table = pd.read_csv(DATA / path)
    y = table.iloc[:, targets] if isinstance(targets, slice) else table[targets]
    y = y.set_axis([f"y{i}" for i in range(y.shape[1])], axis=1)
    with rdBase.BlockLogs():
        valid = table["smiles"].str.strip().map(Chem.MolFromSmiles).notna()
    return (
        table[["smiles"]]
        .assign(smiles=table["smiles"].str.strip())
        .join(y)[valid]
        .reset_index(drop=True)
    )
