from dataclasses import dataclass
from typing import Any

from vicinal import nn
from vicinal.methods import (
    Method,
    Shape,
)
from vicinal.methods.protocols import on_citations
from vicinal.methods.sgc import FILTERED_DEFAULTS, SGCOptions
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class GFNNOptions(SGCOptions):
    hidden: int = option(32, "width of the hidden layer", least=1, most=16384)
    dropout: float = option(0.0, "dropout rate after it", least=0, below=1)


def _build(shape: Shape, options: GFNNOptions) -> nn.GFNN:
    sizes: dict[str, Any] = {"hidden": options.hidden, "dropout": options.dropout}
    return nn.GFNN(shape.inputs, shape.outputs, **sizes, **options.filter)


_CORA = {
    "hidden": 32,
    "layers": 4,
    "normalise_rows": True,
    "weight_decay": 5e-4,
    "epochs": 200,
    "patience": 200,
}

METHOD = Method(
    name="gfnn",
    summary="An MLP on features that are smoothed once",
    paper="NT and Maehara 2019, Revisiting Graph Neural Networks: All We Have is Low-Pass Filters",
    options=GFNNOptions,
    build=_build,
    defaults={"node": FILTERED_DEFAULTS | {"hidden": 128, "dropout": 0.5}},
    recipes=on_citations((80.9,), "random splits of the public sizes (unconfirmed)", _CORA),
)
