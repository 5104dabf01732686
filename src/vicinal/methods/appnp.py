from dataclasses import dataclass

from vicinal import nn
from vicinal.methods import (
    NODE_DEFAULTS,
    Method,
    MethodOptions,
    Shape,
)
from vicinal.methods.gcn import CITATION
from vicinal.methods.protocols import FAR, on_citations
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class PageRankOptions(nn.StackOptions, MethodOptions):
    layers: int = option(2, "linear layers before the propagation", least=1, most=1000)
    teleport: float = option(0.1, "chance of returning to the start", least=0, most=1)
    edge_dropout: float = option(0.0, "dropout rate on the matrix's entries", least=0, below=1)
    bias: bool = option(True, "give the linear layers a bias")

    def before(self, propagation: nn.Conv, shape: Shape) -> nn.Propagated:
        def linear(inputs: int, outputs: int, last: bool) -> nn.Conv:
            return nn.NodewiseLinear(inputs, outputs, self.bias)

        return nn.Propagated(nn.Stack(linear, shape.inputs, shape.outputs, self), propagation)


@dataclass(frozen=True, kw_only=True)
class APPNPOptions(PageRankOptions):
    steps: int = option(10, "steps of propagation", least=0, most=10_000)


def _build(shape: Shape, options: APPNPOptions) -> nn.Propagated:
    return options.before(nn.APPNP(options.steps, options.teleport, options.edge_dropout), shape)


PAPER = (
    "Klicpera, Bojchevski and Guennemann 2019, Predict then Propagate: Graph Neural Networks meet "
    "Personalized PageRank"
)
PAGERANK_CITATION = CITATION | {"hidden": 64, "epochs": 1000, "patience": 100}
_PAPERS = {"edge_dropout": 0.5, "bias": False, "weight_decay": 5e-3}

METHOD = Method(
    name="appnp",
    summary="An MLP whose predictions spread by a few steps of personalised PageRank",
    paper=PAPER,
    options=APPNPOptions,
    build=_build,
    defaults={"node": NODE_DEFAULTS},
    recipes=on_citations(
        (83.7, 71.5, 79.3),
        "public split, by DGL's example",
        PAGERANK_CITATION,
        cora=_PAPERS,
        pubmed=_PAPERS,
    ),
    exemptions={"blocks": FAR},
)
