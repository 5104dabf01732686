from dataclasses import dataclass

from vicinal import nn
from vicinal.methods import (
    GRAPH_HEAD,
    EncoderOptions,
    Method,
    Shape,
    assembled,
)
from vicinal.methods.protocols import NOT_LOCAL, on_folds
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class LGNNOptions(EncoderOptions):
    hidden: int = option(8, "width of the node and edge states", least=2, most=16384)
    layers: int = option(5, "layers, the last of which is linear", least=1, most=1000)
    powers: int = option(2, "J: binarised powers 1, 2, 4, ... of each operator", least=1, most=10)
    line_graph: bool = option(True, "keep states on the edges; off gives the paper's plain GNN")
    dropout: float = option(0.0, "dropout rate on the node states", least=0, below=1)


def _encoder(shape: Shape, out_width: int | None, options: LGNNOptions) -> nn.LGNN:
    return nn.LGNN(
        shape.inputs,
        out_width,
        options.hidden,
        options.layers,
        powers=options.powers,
        edge_width=shape.edges,
        line_graph=options.line_graph,
        dropout=options.dropout,
    )


METHOD = Method(
    name="lgnn",
    summary="Line graph network: states on nodes and on non-backtracking edges",
    paper="Chen, Li and Bruna 2019, Supervised Community Detection with Line Graph Neural Networks",
    options=LGNNOptions,
    build=assembled(_encoder),
    defaults={
        "node": {
            "hidden": 16,
            "layers": 2,
            "powers": 1,
            "dropout": 0.5,
            "weight_decay": 5e-4,
            "clip": 40,
        },
        "graph": GRAPH_HEAD | {"hidden": 32, "layers": 3, "readout": "mean", "clip": 40},
    },
    edge_features=True,
    recipes=(on_folds("mutag", None, "the paper has no figure for MUTAG", {"batch_size": 32}),),
    exemptions={"blocks": NOT_LOCAL},
)
