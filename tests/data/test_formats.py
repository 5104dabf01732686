"""Molecules, TU folders, Planetoid, npz files and downloads."""

import hashlib
import os
import pickle
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from helpers import adjacency, write

import vicinal
from vicinal import InputError
from vicinal.data import known
from vicinal.data.read import read
from vicinal.data.source import Request


def source(data, **options):
    return read(Request(data=data, **options))


def test_molecules_without_bonds():
    smiles = ["C", "O", "[Na+].[Cl-]", "CCO"]
    together = source({"smiles": smiles})
    assert np.diff(together.graph.offsets).tolist() == [1, 1, 2, 3]
    width = together.edges["bonds"].values.shape[1]
    shapes = [source({"smiles": [one]}).edges["bonds"].values.shape for one in smiles]
    assert shapes == [(0, width)] * 3 + [(4, width)]


def test_one_molecule_spelt_twice_is_one_group_with_the_same_atoms():
    found = source({"structure": ["C[C@H](N)O", "CCO", "O[C@@H](N)C"]})
    atoms = found.nodes["atoms"].values
    assert found.groups.tolist() == [0, 1, 0]
    assert sorted(atoms[:4].tolist()) == sorted(atoms[7:].tolist())


def test_text_after_a_space_is_not_dropped():
    assert list(source({"smiles": ["CC O", " CCO "]}).problems) == [0]


def test_tu_folder():
    files = {"A": "1, 2\n2, 1\n2, 1\n", "graph_indicator": "1\n1\n2\n", "graph_labels": "-1\n1\n"}
    for part, text in files.items():
        write(f"X/X_{part}.txt", text)
    found = source("X")
    assert adjacency(found.graph).tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]
    assert found.graphs["label"].text.to_pylist() == ["-1", "1"]
    write("X/X_node_labels.txt", "1\n")
    with pytest.raises(InputError, match="has 1 rows, but needs 3"):
        source("X")


def test_npz_direction_and_bad_indices():
    arrays = {"node_features": np.ones((3, 1)), "node_labels": [0, 1, 0]}
    np.savez("g.npz", edges=[[0, 1]], **arrays)
    assert adjacency(source("g.npz", directed=True).graph).nonzero().tolist() == [[1, 0]]
    np.savez("g.npz", edges=[[0, 3]], **arrays)
    with pytest.raises(InputError, match="outside the range"):
        source("g.npz")


def test_pickles_run_no_code():
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("sprung",)

    Path("ind.x.graph").write_bytes(pickle.dumps(Trap()))
    np.savez("g.npz", node_features=np.array([Trap()]))
    for path, message in ((".", "not allowed"), ("g.npz", "Cannot read")):
        with pytest.raises(InputError, match=message):
            source(path)
    assert not Path("sprung").exists()


def test_a_download_is_checked_and_cached(tmp_path, monkeypatch):
    monkeypatch.delenv("VICINAL_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    write("served/m.csv", "smiles\nC\n")
    server = HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url, digest = (
        f"http://127.0.0.1:{server.server_port}/",
        hashlib.sha256(b"smiles\nC\n").hexdigest(),
    )
    dataset = known.Dataset("m/m.csv", ("m/m.csv",), url, digest)
    with server:
        with pytest.raises(InputError, match="checksum"):
            replace(dataset, sha256="0").locate()
        assert not (tmp_path / "cache").exists()
        path = dataset.locate()
        server.shutdown()
    assert dataset.locate() == path
    assert path.read_text() == "smiles\nC\n"


@pytest.mark.parametrize("name", known.DATASETS)
def test_checksums_match_the_published_files(real_data, name):
    dataset = known.DATASETS[name]
    content = b"".join((real_data / file).read_bytes() for file in dataset.files)
    assert hashlib.sha256(content).hexdigest() == dataset.sha256


@pytest.mark.parametrize(
    ("path", "counts", "split"),
    [
        (
            "planetoid/ind.cora",
            "2,708 nodes, 5,278 undirected",
            "140 train, 500 validation, 1,000 test",
        ),
        (
            "planetoid/ind.citeseer",
            "3,327 nodes, 4,676 undirected",
            "120 train, 500 validation, 1,000 test",
        ),
        (
            "gnn_benchmark/amazon_electronics_photo.npz",
            "7,650 nodes, 119,082 undirected",
            "765 test",
        ),
        ("heterophilous/minesweeper.npz", "10,000 nodes, 39,402 undirected", "5,000 train"),
        ("tu/IMDB-BINARY", "1,000 graphs, 19,773 nodes, 96,531 undirected", "150 test"),
        ("tu/zips/MUTAG.zip", "188 graphs, 3,371 nodes, 3,721 undirected", "28 test"),
    ],
)
def test_published_sets_have_their_published_counts(real_data, path, counts, split):
    described = vicinal.inspect(real_data / path)
    assert counts in described["data"]
    assert split in described["split"]


def test_twitch_ids_and_repeated_rows(real_data):
    stem = real_data / "twitch/FR/musae_FR"
    nodes = [f"{stem}_target.csv", f"{stem}_features.json"]
    described = vicinal.inspect(
        edges=f"{stem}_edges.csv", nodes=nodes, target="mature", ignore="views"
    )
    assert described["data"] == "6,549 nodes, 112,666 undirected edges"
    assert described["structure"]["id"] == "new_id"
    assert described["node columns"]["id"].startswith("left out")
