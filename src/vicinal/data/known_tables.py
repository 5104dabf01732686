"""The public sets with types or ratings, as the tables that a user would bring."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from vicinal.data.table import Column, Table
from vicinal.data.tables import read_table
from vicinal.data.union import stacked

Tables = dict[str, Any]
"""Fields of a `Request`."""


def _table(path: Path, **columns: Any) -> Table:
    made = [
        Column(name, values if sp.issparse(values) else pa.array(values), str(path))
        for name, values in columns.items()
    ]
    return Table.of(str(path), len(made[0]), made)


def aifb(folder: Path) -> Tables:
    parts = []
    for part, name in (("train", "trainingSet.tsv"), ("test", "testSet.tsv")):
        own = read_table(folder / name, "labels")
        person, label = own["person"].text, own["label_affiliation"].text
        parts.append(
            _table(folder / name, person=person, affiliation=label, split=[part] * own.length)
        )
    return {"data": folder / "aifb_stripped.nt.gz", "nodes": [stacked(parts)]}


def acm(folder: Path) -> Tables:
    """With the split that has 60 training papers of each class."""
    labels = np.load(folder / "labels.npy").astype(int)
    split = np.full(len(labels), "", object)
    for part in ("train", "val", "test"):
        split[np.load(folder / f"{part}_60.npy")] = part
    words = sp.csr_array(sp.load_npz(folder / "p_feat.npz"), dtype=np.float32)
    papers = _table(folder, paper=np.arange(len(labels)), words=words, area=labels, split=split)
    edges = {}
    for relation, other, name in (
        ("written by", "author", "pa.txt"),
        ("about", "subject", "ps.txt"),
    ):
        ends = np.loadtxt(folder / name, int).T
        edges[f"paper:{relation}:{other}"] = _table(
            folder / name, **{"paper": ends[0], other: ends[1]}
        )
    return {"nodes": [{"paper": papers}], "edges": edges}


def imdb(path: Path) -> Tables:
    """Films with a director, a first actor and one of three genres, described by their keywords."""
    import pandas as pd

    films = pd.read_csv(path).dropna(subset=["director_name", "actor_1_name"])
    films["genre"] = films["genres"].str.extract("(Action|Comedy|Drama)")[0]
    films = films.dropna(subset="genre").drop_duplicates("movie_imdb_link")
    films["movie"] = films["movie_imdb_link"].str.extract(r"(tt\d+)")[0]
    actors = films.melt(
        "movie", [f"actor_{i}_name" for i in (1, 2, 3)], value_name="actor"
    ).dropna()
    directors = films.rename(columns={"director_name": "director"})
    return {
        "nodes": [{"movie": films[["movie", "plot_keywords", "genre"]]}],
        "edges": {
            "movie:directed by:director": directors[["movie", "director"]],
            "movie:stars:actor": actors[["movie", "actor"]].drop_duplicates(),
        },
    }


def ratings(path: Path) -> Tables:
    """Monti's MATLAB files, whose arrays come out transposed."""
    import h5py

    with h5py.File(path) as file:
        values, tested = file["M"][:].T, file["Otest"][:].T
        user, item = np.nonzero(file["Otraining"][:].T + tested)
        split = np.where(tested[user, item], "test", "train")
        found = {
            "edges": _table(path, user=user, item=item, rating=values[user, item], split=split)
        }
        for name, stored in (("user_graph", "W_users"), ("item_graph", "W_movies")):
            if stored in file:
                weights = file[stored][:]
                a, b = np.nonzero(np.triu(weights + weights.T, 1))
                found[name] = _table(path, source=a, target=b)
    return found
