from dataclasses import dataclass, replace
from typing import Self

from vicinal import nn
from vicinal.graph import Inputs
from vicinal.graph.fields import Labelling
from vicinal.methods import (
    GRAPH_SCHEDULE,
    Method,
    MethodOptions,
    Shape,
)
from vicinal.methods.protocols import FOLDS, NOT_LOCAL, on_folds
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class PatchySanOptions(MethodOptions):
    k: int = option(10, "nodes in a receptive field", least=1, most=100)
    width: int = option(
        0, "graph task: fields for each graph; 0 is the mean size", least=0, most=10**5
    )
    stride: int = option(1, "graph task: step between the fields' roots", least=1, most=10**5)
    labelling: Labelling = option("wl", "how nodes are ranked")
    edge_tensor: bool = option(False, "also convolve the edges within each field")
    channels: int = option(16, "channels of the convolution over a field", least=1, most=16384)
    second_channels: int = option(8, "graph task: channels along the fields", least=1, most=16384)
    hidden: int = option(128, "width of the dense layer", least=1, most=16384)
    dropout: float = option(0.5, "dropout rate after the dense layer", least=0, below=1)

    @property
    def reads_edges(self) -> bool:
        return self.edge_tensor

    def settled(self, inputs: Inputs, shape: Shape) -> Self:
        if shape.task != "graph" or self.width:
            return self
        mean = inputs.graph.num_nodes / inputs.graph.num_graphs
        return replace(self, width=max(1, round(mean / self.stride)))


_USUAL_WIDTH = 30


def _build(shape: Shape, options: PatchySanOptions) -> nn.PatchySan:
    return nn.PatchySan(
        shape.inputs,
        shape.outputs,
        (options.width or _USUAL_WIDTH) if shape.task == "graph" else None,
        size=options.k,
        stride=options.stride,
        labelling=options.labelling,
        edge_width=(shape.edges or 1) * options.edge_tensor,
        channels=(options.channels, options.second_channels),
        hidden=options.hidden,
        dropout=options.dropout,
    )


_MUTAG = {"edge_tensor": True, "epochs": 100, "patience": 100, "batch_size": 32, "monitor": "loss"}

METHOD = Method(
    name="patchy-san",
    summary="An ordinary CNN over canonically ordered neighbourhoods",
    paper="Niepert, Ahmed and Kutzkov 2016, Learning Convolutional Neural Networks for Graphs",
    options=PatchySanOptions,
    build=_build,
    defaults={
        "node": {
            "batch_size": 128,
            "lr": 0.002,
            "weight_decay": 5e-4,
            "epochs": 100,
            "patience": 10,
        },
        "graph": GRAPH_SCHEDULE,
    },
    edge_features=True,
    recipes=(
        replace(on_folds("mutag", 92.63, f"with the edge tensor; {FOLDS}", _MUTAG), seeds=5),
        on_folds("proteins", 75.0, FOLDS, {"epochs": 20, "monitor": "loss"}),
        on_folds("nci1", 76.34, FOLDS, {"epochs": 20}),
    ),
    exemptions={"blocks": NOT_LOCAL},
)
