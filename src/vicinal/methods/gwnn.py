from dataclasses import dataclass

from vicinal import nn
from vicinal.methods import (
    NODE_DEFAULTS,
    Layer,
    Method,
    StackedOptions,
    stacked,
)
from vicinal.methods.gcn import CITATION
from vicinal.methods.protocols import PUBLIC, TIED, on_citations
from vicinal.nn.gwnn import Pair, Wavelets
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class GWNNOptions(StackedOptions):
    scale: float = option(1.0, "scale of the heat kernel", least=0, most=10)
    pair: Pair = option("reference", "the wavelets of the authors' code, or of their paper")
    wavelets: Wavelets = option("chebyshev", "a series, or matrices from the whole eigenbasis")
    order: int = option(10, "order of the series", least=1, most=1000)
    threshold: float = option(1e-4, "smaller entries of exact wavelets are dropped", least=0)
    bias: bool = option(True, "add a bias after the transforms")


def _conv(layer: Layer, options: GWNNOptions) -> nn.WaveletConv:
    form = options.scale, options.pair, options.wavelets, options.order, options.threshold
    return nn.WaveletConv(layer.inputs, layer.outputs, *form, options.bias)


_CITATION = CITATION | {"bias": False, "order": 6, "epochs": 500, "patience": 100}

METHOD = Method(
    name="gwnn",
    summary="A filter learned on heat-kernel wavelets, for one fixed graph",
    paper="Xu, Shen, Cao, Qiu and Cheng 2019, Graph Wavelet Neural Network",
    options=GWNNOptions,
    build=stacked(_conv),
    defaults={"node": NODE_DEFAULTS | {"hidden": 32, "weight_decay": 5e-4, "decayed": "first"}},
    recipes=on_citations(
        (82.8, 71.7, 79.1),
        PUBLIC,
        _CITATION,
        cora={"hidden": 64, "input_dropout": 0.8},
        citeseer={
            "scale": 0.7,
            "decayed": "all",
            "hidden": 64,
            "weight_decay": 1e-3,
            "monitor": "score",
        },
        pubmed={"weight_decay": 2e-3},
    ),
    exemptions=TIED,
)
