from dataclasses import dataclass
from typing import Literal

from vicinal import nn
from vicinal.methods import (
    GRAPH_SCHEDULE,
    EncoderOptions,
    Method,
    Shape,
    assembled,
)
from vicinal.methods.protocols import on_esol
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class WeaveOptions(EncoderOptions):
    hidden: int = option(50, "width of the atom and pair states", least=1, most=16384)
    layers: int = option(2, "Weave modules", least=1, most=100)
    distance: int = option(
        2, "pairs are this many bonds apart at most; 0 for any", least=0, most=1000
    )
    final_width: int = option(128, "width of the atoms at the readout", least=1, most=16384)
    norm: Literal["none", "batch"] = option("none", "normalisation in each of a module's maps")


def _encoder(shape: Shape, out_width: int | None, options: WeaveOptions) -> nn.Weave:
    return nn.Weave(
        shape.inputs,
        options.hidden,
        shape.edges,
        out_width,
        layers=options.layers,
        most_distance=options.distance,
        final_width=options.final_width,
        norm=options.norm == "batch",
    )


_HISTOGRAM = {"readout": "histogram", "final_width": 32, "head_layers": 2, "head_width": 100}

METHOD = Method(
    name="weave",
    summary="Weave: states on atoms and on pairs of atoms, read out by fuzzy histograms",
    paper="Kearnes et al. 2016, Molecular Graph Convolutions: Moving Beyond Fingerprints",
    options=WeaveOptions,
    build=assembled(_encoder),
    defaults={"graph": GRAPH_SCHEDULE | _HISTOGRAM},
    edge_features=True,
    recipes=(
        on_esol(0.68, "5 folds; the root of the published MSE (unconfirmed)", {"epochs": 50}),
    ),
)
