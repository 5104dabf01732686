from dataclasses import dataclass
from typing import Literal

from vicinal import nn
from vicinal.methods import (
    GRAPH_HEAD,
    EncoderOptions,
    Method,
    Shape,
    assembled,
)
from vicinal.methods.protocols import on_esol
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class GraphNetOptions(EncoderOptions):
    hidden: int = option(32, "width of the edge, node and graph states", least=1, most=16384)
    layers: int = option(3, "times that the one block is applied", least=1, most=1000)
    reduce: Literal["sum", "mean", "max"] = option("sum", "how edges and nodes are aggregated")
    global_state: bool = option(True, "keep a state for each graph")
    dropout: float = option(0.0, "node task: dropout before the last layer", least=0, below=1)


def _encoder(shape: Shape, out_width: int | None, options: GraphNetOptions) -> nn.Network:
    return nn.EncodeProcessDecode(
        shape.inputs,
        options.hidden,
        shape.edges,
        out_width,
        steps=options.layers,
        reduce=options.reduce,
        global_state=options.global_state,
        dropout=options.dropout,
    )


METHOD = Method(
    name="graph-net",
    summary="Graph networks: states on edges, nodes and the whole graph, updated in turn",
    paper="Battaglia et al. 2018, Relational Inductive Biases, Deep Learning, and Graph Networks",
    options=GraphNetOptions,
    build=assembled(_encoder),
    defaults={
        # One graph's single state could only shift every prediction when nodes are added.
        "node": {"layers": 2, "reduce": "mean", "global_state": False, "dropout": 0.5, "lr": 0.003},
        "graph": GRAPH_HEAD,
    },
    edge_features=True,
    recipes=(on_esol(None, "the paper has no figures", {"epochs": 40}),),
    exemptions={"blocks": "Its edge states live on one set of edges through all the steps."},
)
