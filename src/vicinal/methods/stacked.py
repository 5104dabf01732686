"""Turn a layer into a method for every task: the stack, then for graphs a readout and a head."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

from vicinal.methods.registry import Shape
from vicinal.nn import Conv, GraphLevel, Network, Pool, Stack, StackOptions
from vicinal.nn.readouts import mlp
from vicinal.options import option

NODE_DEFAULTS = {"hidden": 128, "input_dropout": 0.2, "weight_decay": 5e-5}
GRAPH_DEFAULTS = {
    "layers": 3,
    "dropout": 0.0,
    "norm": "batch",
    "jump": "concat",
    "jump_input": True,
    "head_layers": 2,
    "head_dropout": 0.1,
    "lr": 0.002,
    "lr_decay": "cosine",
    "epochs": 100,
    "patience": 30,
}


@dataclass(frozen=True, kw_only=True)
class StackedOptions(StackOptions):
    readout: Literal["sum", "mean", "max"] = option("sum", "graph task: how nodes are pooled")
    head_layers: int = option(1, "graph task: linear layers after the readout", least=1, most=100)
    head_dropout: float = option(0.0, "graph task: dropout before the last", least=0, below=1)


Chosen = TypeVar("Chosen", bound=StackedOptions)


@dataclass(frozen=True)
class Layer:
    """The widths of one layer's node input, output and edge input, and whether it ends the stack."""

    inputs: int
    outputs: int
    edges: int
    last: bool


def stacked(make_conv: Callable[[Layer, Chosen], Conv]) -> Callable[[Shape, Chosen], Network]:
    def build(shape: Shape, options: Chosen) -> Network:
        def conv(inputs: int, outputs: int, last: bool) -> Conv:
            return make_conv(Layer(inputs, outputs, shape.edges, last), options)

        if shape.task != "graph":
            return Stack(conv, shape.inputs, shape.outputs, options)
        encoder = Stack(conv, shape.inputs, None, options)
        readout = Pool(encoder.width, options.readout)
        widths = [readout.width, *[options.hidden] * (options.head_layers - 1), shape.outputs]
        return GraphLevel(encoder, readout, mlp(widths, options.head_dropout))

    return build
