from dataclasses import dataclass

from vicinal.methods import (
    GRAPH_DEFAULTS,
    NODE_DEFAULTS,
    Layer,
    Method,
    Recipe,
    StackedOptions,
    stacked,
)
from vicinal.methods.protocols import FEW_LABELS, tuned
from vicinal.nn import GCNConv
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class GCNOptions(StackedOptions):
    bias: bool = option(True, "add a bias after propagation")


def _conv(layer: Layer, options: GCNOptions) -> GCNConv:
    return GCNConv(layer.inputs, layer.outputs, options.bias)


CITATION = {
    "hidden": 16,
    "dropout": 0.5,
    "input_dropout": 0.5,
    "normalise_rows": True,
    "lr": 0.01,
    "weight_decay": 5e-4,
    "decayed": "first",
    "epochs": 200,
    "patience": 200,
}
"""The paper's settings, but keeping the epoch of least validation loss rather than the last."""
_PLAIN = CITATION | {"bias": False}

METHOD = Method(
    name="gcn",
    summary="Graph convolution: a degree-normalised average over neighbours",
    paper="Kipf and Welling 2017, Semi-Supervised Classification with Graph Convolutional Networks",
    options=GCNOptions,
    build=stacked(_conv),
    defaults={"node": NODE_DEFAULTS, "graph": GRAPH_DEFAULTS},
    recipes=(
        *(
            Recipe(dataset, paper, "public split, 100 runs", _PLAIN)
            for dataset, paper in (("cora", 81.5), ("citeseer", 70.3), ("pubmed", 79.0))
        ),
        Recipe("cora", 56.9, f"{FEW_LABELS} (unconfirmed)", _PLAIN, "few:0.01", name="cora-few"),
        tuned(
            "minesweeper",
            97.86,
            layers=12,
            hidden=64,
            dropout=0.2,
            norm="batch",
            weight_decay=0,
            epochs=2000,
        ),
    ),
)
