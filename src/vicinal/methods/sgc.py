from dataclasses import dataclass
from typing import Any

from vicinal import nn
from vicinal.methods import (
    Method,
    MethodOptions,
)
from vicinal.methods.protocols import PUBLIC, on_citations
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class SGCOptions(MethodOptions):
    layers: int = option(2, "steps of smoothing", least=0, most=10_000)
    strength: float = option(
        1.0, "how far a step moves a node to its neighbours", least=1e-6, most=1
    )
    symmetric: bool = option(True, "smooth by GCN's matrix, rather than by the mean")

    @property
    def filter(self) -> dict[str, Any]:
        return {"steps": self.layers, "strength": self.strength, "symmetric": self.symmetric}


FILTERED_DEFAULTS = {"batch_size": 1024, "weight_decay": 5e-5}
_CITATION = {"normalise_rows": True, "lr": 0.2, "epochs": 100, "patience": 150}

METHOD = Method(
    name="sgc",
    summary="Logistic regression on features that are smoothed once",
    paper="Wu et al. 2019, Simplifying Graph Convolutional Networks",
    options=SGCOptions,
    build=lambda shape, options: nn.SGC(shape.inputs, shape.outputs, **options.filter),
    defaults={"node": FILTERED_DEFAULTS | {"lr": 0.05}},
    recipes=on_citations(
        (81.0, 71.9, 78.9),
        PUBLIC,
        _CITATION,
        cora={"weight_decay": 1.303e-5},
        citeseer={"weight_decay": 2.355e-5, "epochs": 150},
        pubmed={"weight_decay": 7.404e-5},
    ),
)
