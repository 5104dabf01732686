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
from vicinal.methods.gcn import CITATION
from vicinal.methods.protocols import FAR, PUBLIC, on_citations
from vicinal.nn.cayleynet import Solver
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class CayleyNetOptions(StackedOptions):
    order: int = option(2, "powers of the Cayley transform", least=1, most=100)
    solver: Solver = option("jacobi", "sparse iterations, or the whole eigenbasis of a small graph")
    iterations: int = option(4, "Jacobi steps for each power", least=0, most=10_000)
    zoom: float = option(0.5, "first value of the learned spectral zoom", least=1e-6, most=1e6)
    normalised: bool = option(True, "use the normalised Laplacian, rather than D - A")


def _conv(layer: Layer, options: CayleyNetOptions) -> nn.CayleyConv:
    form = options.order, options.solver, options.iterations, options.zoom, options.normalised
    return nn.CayleyConv(layer.inputs, layer.outputs, *form)


_CORA = {"decayed": "all", "weight_decay": 2e-3, "zoom": 0.3, "input_dropout": 0.8, "epochs": 400}

METHOD = Method(
    name="cayleynet",
    summary="Rational spectral filters that can zoom in on a narrow band",
    paper="Levie, Monti, Bresson and Bronstein 2019, CayleyNets: Graph Convolutional Neural Networks "
    "with Complex Rational Spectral Filters",
    options=CayleyNetOptions,
    build=stacked(_conv),
    defaults={
        "node": NODE_DEFAULTS | {"hidden": 32, "order": 1, "weight_decay": 5e-4},
        "graph": GRAPH_DEFAULTS | {"order": 1},
    },
    recipes=on_citations((81.9,), PUBLIC, CITATION | _CORA),
    exemptions={"blocks": FAR},
)
