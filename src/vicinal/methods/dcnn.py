from dataclasses import dataclass
from typing import Literal

from vicinal import nn
from vicinal.methods import (
    Layer,
    Method,
    Recipe,
    Shape,
    StackedOptions,
    stacked,
)
from vicinal.methods.assembly import graph_encoder
from vicinal.methods.protocols import NOT_LOCAL, on_folds
from vicinal.nn.dcnn import Diffusion, DiffusionHead
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class DCNNOptions(StackedOptions):
    variant: Literal["diffusion", "power"] = option(
        "diffusion",
        "the paper's model, or a stack of power layers, to which the stack's options apply",
    )
    hops: int = option(2, "the highest power of the transition matrix", least=0, most=1000)
    bounded: bool = option(False, "pass the outputs through tanh, as the paper does")


def _power(layer: Layer, options: DCNNOptions) -> nn.PowerConv:
    return nn.PowerConv(layer.inputs, layer.outputs, options.hops)


def _build(shape: Shape, options: DCNNOptions) -> nn.Network:
    if options.variant == "power":
        return stacked(_power)(shape, options)
    if shape.task != "graph":
        return nn.DCNN(shape.inputs, shape.outputs, options.hops, options.bounded, options.dropout)
    encoder, readout = graph_encoder(
        lambda s, _, o: Diffusion(s.inputs, options.hops), shape, options
    )
    return nn.GraphLevel(
        encoder, readout, DiffusionHead(readout.width, shape.outputs, options.bounded)
    )


METHOD = Method(
    name="dcnn",
    summary="Diffusion convolution: one weight for each feature at each hop of a random walk",
    paper="Atwood and Towsley 2016, Diffusion-Convolutional Neural Networks",
    options=DCNNOptions,
    build=_build,
    defaults={
        "node": {"dropout": 0.0, "batch_size": 100, "epochs": 100, "patience": 10},
        "graph": {"readout": "mean", "hops": 5, "dropout": 0.0, "lr": 0.05, "epochs": 200},
    },
    recipes=(
        Recipe(
            "cora", 86.8, "random thirds (unconfirmed)", {"monitor": "score"}, split="random:0.3333"
        ),
        on_folds("mutag", 66.98, "random thirds", {"epochs": 100, "batch_size": 32}),
    ),
    exemptions={
        "blocks": NOT_LOCAL,
        "learns_from_edges:graph": (
            "On a regular graph the mean of the diffusion is the mean of the features."
        ),
    },
)
