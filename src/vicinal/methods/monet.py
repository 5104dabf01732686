from dataclasses import dataclass
from typing import Literal

from vicinal import nn
from vicinal.errors import InputError
from vicinal.methods import (
    GRAPH_DEFAULTS,
    NODE_DEFAULTS,
    Layer,
    Method,
    Recipe,
    StackedOptions,
    stacked,
)
from vicinal.methods.gcn import CITATION
from vicinal.methods.protocols import PUBLIC
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class MoNetOptions(StackedOptions):
    kernels: int = option(3, "Gaussian kernels, each with its own matrix", least=1, most=1024)
    coordinates: int = option(2, "width of the learned pseudo-coordinates", least=1, most=1024)
    pseudo: Literal["degrees", "edges"] = option("degrees", "where pseudo-coordinates come from")

    @property
    def reads_edges(self) -> bool:
        return self.pseudo == "edges"


def _conv(layer: Layer, options: MoNetOptions) -> nn.MoNetConv:
    if options.reads_edges and not layer.edges:
        raise InputError("pseudo=edges needs edge features, such as columns in the edge table.")
    edges = layer.edges * options.reads_edges
    return nn.MoNetConv(layer.inputs, layer.outputs, options.kernels, options.coordinates, edges)


METHOD = Method(
    name="monet",
    summary="Mixture model networks: Gaussian kernels over coordinates on the edges",
    paper="Monti et al. 2017, Geometric Deep Learning on Graphs and Manifolds Using Mixture Model CNNs",
    options=MoNetOptions,
    build=stacked(_conv),
    defaults={
        "node": NODE_DEFAULTS | {"hidden": 32, "weight_decay": 5e-4},
        "graph": GRAPH_DEFAULTS,
    },
    edge_features=True,
    recipes=(
        Recipe(
            "cora",
            81.69,
            PUBLIC,
            CITATION | {"hidden": 32, "input_dropout": 0.8, "weight_decay": 5e-3},
        ),
    ),
)
