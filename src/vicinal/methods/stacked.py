"""Turn one layer into a method, through the stack."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from vicinal.methods.assembly import EncoderOptions, assembled
from vicinal.methods.registry import Shape
from vicinal.nn import Conv, Network, Stack, StackOptions

NODE_DEFAULTS: dict[str, Any] = {"hidden": 128, "input_dropout": 0.2, "weight_decay": 5e-5}
GRAPH_SCHEDULE: dict[str, Any] = {"lr": 0.002, "lr_decay": "cosine", "epochs": 100, "patience": 30}
GRAPH_HEAD: dict[str, Any] = GRAPH_SCHEDULE | {"head_layers": 2, "head_dropout": 0.1}
GRAPH_DEFAULTS: dict[str, Any] = GRAPH_HEAD | {
    "layers": 3,
    "dropout": 0.0,
    "norm": "batch",
    "jump": "concat",
    "jump_input": True,
}


@dataclass(frozen=True, kw_only=True)
class StackedOptions(StackOptions, EncoderOptions):
    """The options of a method that is one layer, stacked."""


Chosen = TypeVar("Chosen", bound=StackedOptions)


@dataclass(frozen=True)
class Layer:
    """The widths of one layer's node input, output and edge input, and whether it ends the stack."""

    inputs: int
    outputs: int
    edges: int
    last: bool


def stacked(make_conv: Callable[[Layer, Chosen], Conv]) -> Callable[[Shape, Chosen], Network]:
    def encoder(shape: Shape, out_width: int | None, options: Chosen) -> Network:
        def conv(inputs: int, outputs: int, last: bool) -> Conv:
            return make_conv(Layer(inputs, outputs, shape.edges, last), options)

        return Stack(conv, shape.inputs, out_width, options)

    return assembled(encoder)
