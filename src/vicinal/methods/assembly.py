"""Turn an encoder of nodes into a method for every task: for graphs, add pooling and a head."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeVar

import numpy as np

from vicinal import nn
from vicinal.errors import InputError
from vicinal.graph import Inputs, select, to_undirected
from vicinal.graph.coarsening import COARSENINGS
from vicinal.methods.registry import MethodOptions, Shape
from vicinal.nn.base import mlp
from vicinal.options import option

ReadoutName = Literal[
    "sum", "mean", "max", "gated", "set2set", "sort", "histogram", "fully-connected",
    "virtual-node", "virtual-sink",
]  # fmt: skip
_USUAL_SORT_SIZE = 30


def usual_size(inputs: Inputs) -> int:
    """The 60th percentile of the graphs' sizes."""
    return int(np.percentile(np.diff(inputs.graph.offsets), 60, method="higher"))


@dataclass(frozen=True, kw_only=True)
class EncoderOptions(MethodOptions):
    hidden: int = option(64, "width of the hidden states", least=1, most=16384)
    readout: ReadoutName = option("sum", "graph task: how nodes are pooled")
    readout_size: int = option(
        0, "nodes that sort and fully-connected read; 0 takes it from the data", least=0, most=10**6
    )
    readout_steps: int = option(3, "steps of set2set", least=1, most=1000)
    coarsening: Literal["none", "agglomerative", "spectral", "graclus", "kron"] = option(
        "none", "graph task: pool by this clustering, and run the encoder again on the clusters"
    )
    levels: int = option(1, "times to coarsen", least=1, most=30)
    cluster_pool: Literal["max", "mean"] = option("max", "how a cluster's nodes are pooled")
    head_layers: int = option(1, "graph task: linear layers after the readout", least=1, most=100)
    head_width: int = option(0, "their width; 0 is `hidden`", least=0, most=16384)
    head_dropout: float = option(0.0, "dropout before the last of them", least=0, below=1)

    def settled(self, inputs: Inputs, shape: Shape) -> Self:
        if (
            shape.task != "graph"
            or self.readout_size
            or self.readout not in ("sort", "fully-connected")
        ):
            return self
        levels = 0 if self.coarsening == "none" else self.levels
        if self.readout == "sort":
            return replace(self, readout_size=max(1, usual_size(inputs) >> levels))
        graph = to_undirected(select(inputs.graph, [0]).graph)
        for _ in range(levels):
            graph = COARSENINGS[self.coarsening](graph).graph
        return replace(self, readout_size=graph.num_nodes)


Chosen = TypeVar("Chosen", bound=EncoderOptions)
MakeEncoder = Callable[[Shape, int | None, Chosen], nn.Network]
"""Builds a network with a row for each node, of the given width or, for None, of its own."""


def graph_encoder(
    make: MakeEncoder[Chosen], shape: Shape, options: Chosen
) -> tuple[nn.Network, nn.Readout]:
    if options.readout.startswith("virtual"):
        if options.coarsening != "none" or shape.positions:
            raise InputError("A virtual node cannot be combined with a coarsening or 3D positions.")
        shape = shape._replace(inputs=shape.inputs + 1, edges=shape.edges + (shape.edges > 0))
    encoder = make(shape, None, options)
    if options.coarsening != "none":
        encoders = [encoder]
        for _ in range(options.levels):
            encoders.append(
                make(Shape(encoders[-1].width, shape.outputs, 1, "graph"), None, options)
            )
        encoder = nn.Coarsened(encoders, COARSENINGS[options.coarsening], options.cluster_pool)
    return encoder, _readout(encoder.width, options)


def assembled(make: MakeEncoder[Chosen]) -> Callable[[Shape, Chosen], nn.Network]:
    def build(shape: Shape, options: Chosen) -> nn.Network:
        if shape.task != "graph":
            return make(shape, shape.outputs, options)
        encoder, readout = graph_encoder(make, shape, options)
        inner = [options.head_width or options.hidden] * (options.head_layers - 1)
        head = mlp([readout.width, *inner, shape.outputs], options.head_dropout)
        return nn.GraphLevel(encoder, readout, head)

    return build


def _readout(width: int, options: EncoderOptions) -> nn.Readout:
    match options.readout:
        case "gated":
            return nn.GatedSum(width, options.head_width or options.hidden)
        case "set2set":
            return nn.Set2Set(width, options.readout_steps, options.hidden)
        case "sort":
            return nn.SortPool(width, options.readout_size or _USUAL_SORT_SIZE)
        case "histogram":
            return nn.FuzzyHistogram(width)
        case "fully-connected":
            if not options.readout_size:
                raise InputError("The fully connected readout needs readout_size, the node count.")
            return nn.FullyConnected(width, options.readout_size, options.hidden)
        case "virtual-node" | "virtual-sink":
            return nn.VirtualNode(width, options.readout == "virtual-node")
        case reduce:
            return nn.Pool(width, reduce)
