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
from vicinal.methods.protocols import FAR, on_citations, on_folds
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class ChebNetOptions(StackedOptions):
    terms: int = option(3, "Chebyshev terms; a layer reaches one hop fewer", least=1, most=1000)
    normalised: bool = option(True, "use the normalised Laplacian, rather than D - A")


def _conv(layer: Layer, options: ChebNetOptions) -> nn.ChebConv:
    return nn.ChebConv(layer.inputs, layer.outputs, options.terms, options.normalised)


_GRACLUS = {"coarsening": "graclus", "levels": 2, "layers": 1, "batch_size": 32}

METHOD = Method(
    name="chebnet",
    summary="Spectral filters that are Chebyshev polynomials of the Laplacian",
    paper="Defferrard, Bresson and Vandergheynst 2016, Convolutional Neural Networks on Graphs with "
    "Fast Localized Spectral Filtering",
    options=ChebNetOptions,
    build=stacked(_conv),
    defaults={"node": NODE_DEFAULTS | {"hidden": 64}, "graph": GRAPH_DEFAULTS},
    recipes=(
        *on_citations(
            (81.2, 69.8, 74.4),
            "public split, by Kipf and Welling 2017",
            CITATION,
            citeseer={"hidden": 64, "weight_decay": 2e-3},
            pubmed={"terms": 2},
        ),
        on_folds("mutag", None, "the paper has no figure for MUTAG", _GRACLUS),
    ),
    exemptions={"blocks": FAR},
)
