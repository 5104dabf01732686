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
from vicinal.methods.protocols import tuned
from vicinal.nn import GATConv
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class GATOptions(StackedOptions):
    heads: int = option(1, "heads side by side in each hidden layer", least=1, most=1024)
    output_heads: int = option(1, "heads averaged in the last layer", least=1, most=1024)
    attention_dropout: float = option(0.0, "dropout rate of attention weights", least=0, below=1)


def _conv(layer: Layer, options: GATOptions) -> GATConv:
    heads = options.output_heads if layer.last else options.heads
    return GATConv(layer.inputs, layer.outputs, heads, not layer.last, options.attention_dropout)


_CITATION = {
    "hidden": 64,
    "heads": 8,
    "activation": "elu",
    "dropout": 0.6,
    "input_dropout": 0.6,
    "attention_dropout": 0.6,
    "normalise_rows": True,
    "lr": 0.005,
    "weight_decay": 5e-4,
    "epochs": 1000,
    "patience": 100,
}

METHOD = Method(
    name="gat",
    summary="Graph attention: each node learns how much to listen to each neighbour",
    paper="Velickovic et al. 2018, Graph Attention Networks",
    options=GATOptions,
    build=stacked(_conv),
    defaults={"node": NODE_DEFAULTS | {"heads": 4}, "graph": GRAPH_DEFAULTS | {"heads": 4}},
    recipes=(
        Recipe("cora", 83.0, "public split, 100 runs", _CITATION),
        Recipe("citeseer", 72.5, "public split, 100 runs", _CITATION),
        tuned(
            "coauthor-cs",
            96.21,
            layers=1,
            hidden=256,
            heads=1,
            dropout=0.3,
            lr=0.001,
            weight_decay=5e-4,
            epochs=300,
        ),
    ),
)
