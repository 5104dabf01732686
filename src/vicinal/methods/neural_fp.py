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
class FingerprintOptions(EncoderOptions):
    hidden: int = option(20, "width of the atoms' states", least=1, most=16384)
    layers: int = option(4, "the fingerprint's radius", least=1, most=100)
    length: int = option(50, "length of the fingerprint", least=1, most=16384)
    bonds: bool = option(False, "pass bond features along with the neighbours' states")
    self_weight: bool = option(False, "give an atom's own state one matrix for all degrees")
    input_write: bool = option(False, "let the input features write to the fingerprint too")
    norm: Literal["none", "batch"] = option("none", "normalisation before each ReLU")

    @property
    def reads_edges(self) -> bool:
        return self.bonds


def _encoder(shape: Shape, _: int | None, options: FingerprintOptions) -> nn.NeuralFingerprint:
    return nn.NeuralFingerprint(
        shape.inputs,
        options.length,
        options.hidden,
        options.layers,
        edge_width=shape.edges * options.bonds,
        self_weight=options.self_weight,
        input_write=options.input_write,
        norm=options.norm == "batch",
    )


_AS_RELEASED = {"bonds": True, "self_weight": True, "input_write": True, "norm": "batch"}

METHOD = Method(
    name="neural-fp",
    summary="Neural fingerprints: a differentiable circular fingerprint",
    paper="Duvenaud et al. 2015, Convolutional Networks on Graphs for Learning Molecular Fingerprints",
    options=FingerprintOptions,
    build=assembled(_encoder),
    defaults={
        "graph": GRAPH_SCHEDULE | _AS_RELEASED | {"head_layers": 2, "head_width": 100, "lr": 0.005}
    },
    edge_features=True,
    recipes=(
        on_esol(
            0.72,
            "cross-validation; the root of the published MSE of 0.52",
            {"epochs": 80, "batch_size": 64},
        ),
    ),
)
