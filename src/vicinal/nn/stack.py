"""The one stack: it owns activation, dropout, normalisation and skip connections."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vicinal import ops
from vicinal.errors import InputError
from vicinal.graph import Blocks, Features, Graph, Inputs
from vicinal.graph.inputs import take
from vicinal.graph.sparse import as_features, dense, first_rows
from vicinal.graph.transforms import without_arcs
from vicinal.nn.base import BatchNorm, Conv, Linear
from vicinal.nn.jumps import JumpingKnowledge
from vicinal.nn.network import Network, Sweep
from vicinal.nn.tied import Tied
from vicinal.ops.activation import Activation
from vicinal.options import Options, option


@dataclass(frozen=True, kw_only=True)
class StackOptions(Options):
    hidden: int = option(64, "width of the hidden layers, all heads together", least=1, most=16384)
    layers: int = option(2, "number of convolutions", least=1, most=1000)
    dropout: float = option(0.5, "dropout rate after each hidden layer", least=0, below=1)
    input_dropout: float = option(0.0, "dropout rate on the input features", least=0, below=1)
    activation: Activation = option("relu", "activation of the hidden layers")
    norm: Literal["none", "batch", "layer", "l2"] = option(
        "none", "batch or layer normalisation before the activation, or unit rows after it"
    )
    residual: Literal["none", "identity", "linear", "gated"] = option(
        "none",
        "where widths agree, add a layer's input after the activation, or mix the two by a gate; "
        "or add a map of the input before it",
    )
    jump: Literal["none", "concat", "max", "lstm"] = option(
        "none", "also pass earlier layers to the output"
    )
    jump_input: bool = option(False, "count the input features among the layers that jump")
    input_layer: bool = option(False, "start with a linear layer to `hidden`, and dropout")
    head: bool = option(False, "make every convolution hidden, and end in a linear layer")


MakeConv = Callable[[int, int, bool], Conv]
"""Builds a layer from its input width, its output width, and whether it gives the outputs."""

_Step = tuple[Graph, Tensor | None]


class Stack(Network):
    """Convolutions with an activation and dropout between them.

    The last convolution gives the outputs, unless `head` or `jump` asks for a linear layer to do
    so. With `out_width=None` it is an encoder: every layer is hidden, and the last one's
    activation, before dropout, is the result.
    """

    def __init__(
        self, make_conv: MakeConv, in_width: int, out_width: int | None, options: StackOptions
    ) -> None:
        super().__init__()
        self.options, self.first = options, None
        if options.input_layer:
            self.first, in_width = Linear(in_width, options.hidden), options.hidden
        ends_in_conv = out_width is not None and not options.head and options.jump == "none"
        widths = [in_width] + [options.hidden] * (options.layers - ends_in_conv)
        self.hidden = nn.ModuleList(_Hidden(make_conv, width, options) for width in widths[:-1])
        self.width = widths[-1]
        if options.jump == "concat":
            self.width = sum(widths if options.jump_input else widths[1:])
        self.jump = self.input_jump = None
        if options.jump != "none":
            self.jump = JumpingKnowledge(
                options.jump, self.width, options.layers + options.jump_input
            )
            if options.jump != "concat" and options.jump_input and in_width != self.width:
                self.input_jump = Linear(in_width, self.width)
        self.last = make_conv(self.width, out_width, True) if out_width and ends_in_conv else None
        self.head = Linear(self.width, out_width) if out_width and not ends_in_conv else None
        self.blocks = options.layers * all(conv.local for conv in self._convs)

    @property
    def _convs(self) -> list[Conv]:
        return [module for module in self.modules() if isinstance(module, Conv)]

    def forward(
        self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None
    ) -> Tensor:
        steps = steps_of(graph, edge_attr, self.options.layers)
        return self._finish(steps[-1], self._encode(steps, x))

    def _finish(self, step: _Step, x: Features) -> Tensor:
        return self._read_out(x) if self.last is None else _convolve(self.last, step, x)

    def _read_out(self, x: Features) -> Tensor:
        return dense(x) if self.head is None else self.head(x)

    def embed(self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        steps = steps_of(graph, edge_attr, self.options.layers)
        return dense(first_rows(self._encode(steps, x), steps[-1][0].num_dst))

    def prepare(self, inputs: Inputs) -> Inputs:
        for module in self.modules():
            if isinstance(module, Tied):
                module.bind(inputs.graph)
        if any(conv.reads_graph for conv in self._convs):
            return inputs
        return Inputs(without_arcs(inputs.graph), inputs.x)

    def by_layers(self, sweep: Sweep, x: Features, embed: bool) -> Tensor:
        def evaluated(layer: nn.Module, block: Graph, x: Features, edges: Tensor | None) -> Tensor:
            step = block, edges
            return self._finish(step, x) if layer is self.last else layer(step, x)

        jumps = self.options.jump != "none"
        x = x if self.first is None else sweep.along(self.first, x)
        states = [x] if jumps and self.options.jump_input else []
        for layer in self.hidden:
            x = sweep.across(partial(evaluated, layer), x)
            states += [x] * jumps
        if self.last is not None and not embed:
            return sweep.across(partial(evaluated, self.last), x)
        finish = dense if embed else self._read_out
        return sweep.along(lambda *rows: finish(self._jumped(rows)), *(states or [x]))

    def _jumped(self, states: Sequence[Features]) -> Features:
        if self.jump is None:
            return states[-1]
        first, *others = (first_rows(state, states[-1].shape[0]) for state in states)
        first = first if self.input_jump is None else self.input_jump(first)
        return self.jump(list(map(dense, (first, *others))))

    def _encode(self, steps: list[_Step], x: Features) -> Features:
        options = self.options
        x = ops.dropout(as_features(x), options.input_dropout if self.training else 0)
        rate = options.dropout if self.training else 0
        x = x if self.first is None else ops.dropout(self.first(x), rate)
        jumps = options.jump != "none"
        states = [x] if jumps and options.jump_input else []
        convs = [layer.conv for layer in self.hidden]
        readers = [*convs[1:], self.last or self.head]
        for layer, step, reader in zip(self.hidden, steps, readers, strict=False):
            compress = not jumps and (not isinstance(reader, Conv) or reader.sparse_input)
            x = layer(step, x, 0 if reader is None else rate, compress)
            if jumps:
                states.append(x)
        return self._jumped(states) if jumps else x


def steps_of(graph: Graph | Blocks, edge_attr: Tensor | None, layers: int) -> list[_Step]:
    """The graph and the edge features for each layer."""
    if isinstance(graph, Graph):
        return [(graph, edge_attr)] * layers
    if not isinstance(graph, Blocks):
        raise InputError(f"The first argument must be a Graph, not {type(graph).__name__}.")
    if len(graph) != layers:
        raise InputError(f"{len(graph)} blocks were given to a stack of {layers} layers.")
    if edge_attr is None:
        return [(block, None) for block in graph]
    return [(block, take(edge_attr, rows)) for block, rows in zip(graph, graph.edges, strict=True)]


def _convolve(conv: Conv, step: _Step, x: Features) -> Tensor:
    graph, edge_attr = step
    return conv(graph, x if conv.sparse_input else dense(x), edge_attr)


class _Hidden(nn.Module):
    def __init__(self, make_conv: MakeConv, in_width: int, options: StackOptions) -> None:
        super().__init__()
        conv = make_conv(in_width, options.hidden, False)
        self.conv, self.activation = conv, options.activation
        self.skip = (
            Linear(in_width, options.hidden, False) if options.residual == "linear" else None
        )
        self.identity = options.residual == "identity" and in_width == options.hidden
        gated = options.residual == "gated" and in_width == options.hidden
        self.gate = make_conv(in_width, options.hidden, True) if gated else None
        self.unit = options.norm == "l2"
        self.norm: nn.Module | None = None
        if conv.activated:
            self.activation = "none"
        elif options.norm == "layer":
            self.norm = nn.LayerNorm(options.hidden)
        elif options.norm == "batch":
            self.norm = BatchNorm(options.hidden, relu=self.activation == "relu")
            self.activation = "none" if self.activation == "relu" else self.activation

    def forward(
        self, step: _Step, x: Features, rate: float = 0, compress: bool = False
    ) -> Features:
        out = _convolve(self.conv, step, x)
        if self.skip is not None:
            out = ops.linear(first_rows(x, len(out)), self.skip.weight, out)
        if self.norm is not None:
            out = self.norm(out)
        if not (self.identity or self.unit or self.gate):
            if self.activation == "none" and not rate:
                return out
            return ops.activate(out, self.activation, dropout=rate, compress=compress)
        out = ops.activate(out, self.activation)
        if self.identity:
            out = out + dense(first_rows(x, len(out)))
        if self.gate is not None:
            opening = _convolve(self.gate, step, x).sigmoid()
            out = torch.lerp(dense(first_rows(x, len(out))), out, opening)
        return ops.dropout(F.normalize(out) if self.unit else out, rate)
