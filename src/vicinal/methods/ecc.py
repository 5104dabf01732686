from dataclasses import dataclass

from vicinal import nn
from vicinal.methods import (
    GRAPH_DEFAULTS,
    NODE_DEFAULTS,
    Layer,
    Method,
    StackedOptions,
    stacked,
)
from vicinal.methods.protocols import FAIR_FOLDS, on_folds
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class ECCOptions(StackedOptions):
    filter_hidden: int = option(32, "width of the MLP that emits the filters", least=1, most=4096)
    filter_layers: int = option(1, "hidden layers of that MLP", least=0, most=20)


def _conv(layer: Layer, options: ECCOptions) -> nn.ECConv:
    hidden = [options.filter_hidden] * options.filter_layers
    return nn.ECConv(layer.inputs, layer.outputs, layer.edges, hidden)


METHOD = Method(
    name="ecc",
    summary="Edge-conditioned convolution: each edge's features generate its filter",
    paper="Simonovsky and Komodakis 2017, Dynamic Edge-Conditioned Filters in Convolutional "
    "Neural Networks on Graphs",
    options=ECCOptions,
    build=stacked(_conv),
    defaults={"node": NODE_DEFAULTS | {"hidden": 32, "filter_hidden": 8}, "graph": GRAPH_DEFAULTS},
    edge_features=True,
    recipes=(
        on_folds("nci1", 76.2, FAIR_FOLDS, {"hidden": 48, "layers": 4, "epochs": 25, "lr": 0.005}),
    ),
)
