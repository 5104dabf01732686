"""The workloads, as plain arrays that every side receives unchanged."""

import multiprocessing
import os
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class NodeWorkload:
    """One full-batch training step on a generated power-law graph, with a loss on every node."""

    method: str
    target: float
    nodes: int = 169_343
    edges: int = 1_157_800
    features: int = 128
    hidden: int = 256
    layers: int = 3
    classes: int = 40
    dropout: float = 0.5
    heads: int = 4
    repeats: int = 3

    @property
    def widths(self):
        return [self.features, *[self.hidden] * (self.layers - 1), self.classes]

    def arrays(self):
        """Distinct arcs in both directions with no self loops, features, and labels."""
        rng = np.random.default_rng(0)
        # Chung-Lu weights for a degree exponent of 2.5, shuffled so that ids carry no locality.
        share = rng.permutation(np.arange(1, self.nodes + 1) ** (-1 / 1.5))
        ends = np.sort(rng.choice(self.nodes, size=(2, self.edges), p=share / share.sum()), axis=0)
        low, high = np.divmod(np.unique(ends[0] * self.nodes + ends[1]), self.nodes)
        low, high = low[low != high], high[low != high]
        x = rng.standard_normal((self.nodes, self.features), dtype=np.float32)
        y = rng.integers(self.classes, size=self.nodes)
        return np.concatenate([low, high]), np.concatenate([high, low]), x, y


@dataclass(frozen=True)
class SampledWorkload(NodeWorkload):
    """One GraphSAGE step on a sampled batch, drawing and gathering included; or only the drawing."""

    nodes: int = 1_000_000
    edges: int = 12_500_000
    features: int = 100
    fanouts: tuple = (15, 10, 5)
    batch_size: int = 1024
    batches: int = 8
    trains: bool = True

    def arrays(self):
        return _cached(f"graph-{self.nodes}-{self.edges}", partial(NodeWorkload.arrays, self))


@dataclass(frozen=True)
class PubmedWorkload(NodeWorkload):
    """A step on Pubmed itself. Every side gets its features as a dense matrix."""

    nodes: int = 19_717
    features: int = 500
    hidden: int = 64
    layers: int = 2
    classes: int = 3
    repeats: int = 30

    def arrays(self):
        return _cached("pubmed", _pubmed)


def _pubmed():
    from vicinal.data.read import read
    from vicinal.data.source import Request

    source = read(Request(data="pubmed"))
    x, y = (source.nodes[name].values for name in ("features", "label"))
    ends = (end.numpy() for end in source.graph.edges())
    return *ends, x.toarray().astype(np.float32), y.to_numpy().astype(np.int64)


def _cached(name, make):
    """Arrays that are made once, in another process, whose memory is not counted."""
    cache = Path(__file__).with_name(f".{name}.npz")
    if not cache.exists():
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(_save, (cache, make))
    with np.load(cache) as stored:
        return list(stored.values())


def _save(cache, make):
    np.savez(cache, *make())


@dataclass(frozen=True)
class GraphWorkload:
    """One epoch of the GIN paper's classifier on a TU set, shuffling and batching included."""

    target: float
    name: str = "NCI1"
    hidden: int = 64
    layers: int = 4
    classes: int = 2
    dropout: float = 0.5
    batch_size: int = 32
    repeats: int = 5

    def graphs(self):
        """A (src, dst, one-hot features, label) tuple for each graph."""
        folder = Path(os.environ["VICINAL_DATA"]) / "tu" / self.name

        def read(part):
            return np.loadtxt(folder / f"{self.name}_{part}.txt", delimiter=",", dtype=np.int64)

        arcs, owner = read("A") - 1, read("graph_indicator") - 1
        kinds = np.unique(read("node_labels"), return_inverse=True)[1]
        labels = np.unique(read("graph_labels"), return_inverse=True)[1]
        x = np.eye(kinds.max() + 1, dtype=np.float32)[kinds]
        starts = np.searchsorted(owner, np.arange(len(labels) + 1))
        arcs = arcs[np.argsort(owner[arcs[:, 0]], kind="stable")]
        cuts = np.searchsorted(owner[arcs[:, 0]], np.arange(len(labels) + 1))
        return [
            (*(arcs[cuts[g] : cuts[g + 1]] - starts[g]).T.copy(), x[starts[g] : starts[g + 1]], y)
            for g, y in enumerate(labels.tolist())
        ]


@dataclass(frozen=True)
class MoleculeWorkload:
    """One epoch of Gilmer's edge-network model with set2set on QM8, batching included."""

    target: float
    hidden: int = 64
    edge_hidden: int = 32
    steps: int = 3
    readout_steps: int = 3
    batch_size: int = 32
    repeats: int = 1

    def graphs(self):
        """A (src, dst, atoms, bonds, 16 standardised targets) tuple for each molecule.

        They are featurised in another process, whose memory is not counted against any side.
        """
        cache = Path(__file__).with_name(".qm8.npz")
        if not cache.exists():
            subprocess.run(
                [sys.executable, Path(__file__).with_name("featurise_qm8.py"), cache], check=True
            )
        with np.load(cache) as stored:
            nodes, arcs = stored["nodes"], stored["arcs"]
            src, dst, bonds = (np.split(stored[name], arcs) for name in ("src", "dst", "bonds"))
            return list(
                zip(src, dst, np.split(stored["atoms"], nodes), bonds, stored["y"], strict=True)
            )


_CORA_SIZED = NodeWorkload(
    "gcn", 2, nodes=3_000, edges=5_400, features=100, hidden=64, layers=2, classes=7, repeats=200
)

WORKLOADS = {
    "gcn": NodeWorkload("gcn", 3.5),
    "gcn-no-dropout": NodeWorkload("gcn", 1.5, dropout=0.0),
    "sage-mean": NodeWorkload("sage-mean", 3.5),
    "sage-max-pool": NodeWorkload("sage-max-pool", 3.5),
    "gat": NodeWorkload("gat", 5),
    "chebnet": NodeWorkload("chebnet", 2),
    "appnp": NodeWorkload("appnp", 2),
    "sgc": NodeWorkload("sgc", 2, layers=2, repeats=30),
    "chebnet-pubmed": PubmedWorkload("chebnet", 2),
    "appnp-pubmed": PubmedWorkload("appnp", 2),
    "sgc-pubmed": PubmedWorkload("sgc", 2, repeats=200),
    "gcn-cora-sized": _CORA_SIZED,
    "sampling": SampledWorkload("sage-mean", 3, batches=40, trains=False),
    "sage-sampled": SampledWorkload("sage-mean", 3),
    "gin-nci1": GraphWorkload(2),
    "mpnn-qm8": MoleculeWorkload(3),
    # Sizes that no kernel was tuned on.
    "gcn-odd": NodeWorkload(
        "gcn", 2, nodes=40_000, edges=1_500_000, features=75, hidden=100, classes=13, dropout=0.2
    ),
    "sage-sampled-odd": SampledWorkload(
        "sage-mean",
        2,
        300_000,
        9_000_000,
        50,
        96,
        2,
        11,
        0.2,
        fanouts=(7, 23),
        batch_size=700,
        batches=40,
    ),
    "gat-odd": replace(_CORA_SIZED, method="gat", nodes=20_000, edges=90_000, heads=8, repeats=10),
}
