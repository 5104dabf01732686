from dataclasses import dataclass

from vicinal.methods import (
    GRAPH_DEFAULTS,
    NODE_DEFAULTS,
    Layer,
    Method,
    Recipe,
    Shape,
    StackedOptions,
    stacked,
)
from vicinal.methods.gcn import CITATION
from vicinal.methods.protocols import tuned
from vicinal.nn import Network, SAGEConv
from vicinal.nn.sage import Aggregator, UnitRows
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class SAGEOptions(StackedOptions):
    aggregator: Aggregator = option("mean", "how the neighbours are summarised")
    pool_width: int = option(
        0, "width of the pool or LSTM; 0 is the input's, at most `hidden`", least=0, most=16384
    )


def _conv(layer: Layer, options: SAGEOptions) -> SAGEConv:
    pool_width = options.pool_width or min(layer.inputs, options.hidden)
    return SAGEConv(layer.inputs, layer.outputs, options.aggregator, pool_width)


def _build(shape: Shape, options: SAGEOptions) -> Network:
    if shape.outputs:
        return stacked(_conv)(shape, options)
    return UnitRows(stacked(_conv)(shape._replace(outputs=options.hidden), options), options.hidden)


METHOD = Method(
    name="sage",
    summary="GraphSAGE: a node's own features beside a summary of its neighbours'",
    paper="Hamilton, Ying and Leskovec 2017, Inductive Representation Learning on Large Graphs",
    options=SAGEOptions,
    build=_build,
    unsupervised={
        "hidden": 128,
        "dropout": 0.0,
        "norm": "l2",
        "lr": 0.003,
        "epochs": 200,
        "patience": 20,
    },
    recipes=(
        Recipe("cora", None, "the paper has no figure for Cora", CITATION | {"decayed": "all"}),
        tuned(
            "photo",
            96.78,
            layers=6,
            hidden=64,
            dropout=0.2,
            lr=0.002,
            weight_decay=5e-5,
            epochs=600,
        ),
    ),
    defaults={"node": NODE_DEFAULTS, "graph": GRAPH_DEFAULTS},
)
