from dataclasses import dataclass
from typing import Literal

from vicinal import nn
from vicinal.methods import (
    GRAPH_DEFAULTS,
    NODE_DEFAULTS,
    Method,
    Recipe,
    StackedOptions,
    stacked,
)
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class JKNetOptions(StackedOptions):
    layers: int = option(4, "number of convolutions", least=1, most=1000)
    jump: Literal["concat", "max", "lstm"] = option("concat", "how the layers are combined")


_CORA = {"hidden": 32, "layers": 6, "lr": 0.005, "weight_decay": 5e-4, "input_dropout": 0.5}

METHOD = Method(
    name="jknet",
    summary="Jumping knowledge: a GCN whose classifier sees every layer",
    paper="Xu et al. 2018, Representation Learning on Graphs with Jumping Knowledge Networks",
    options=JKNetOptions,
    build=stacked(lambda layer, options: nn.GCNConv(layer.inputs, layer.outputs)),
    defaults={"node": NODE_DEFAULTS | {"hidden": 64}, "graph": GRAPH_DEFAULTS},
    recipes=tuple(
        Recipe(
            "cora", paper, "random 60/20/20", _CORA | own, split="random:0.2", seeds=5, name=name
        )
        for name, paper, own in (
            ("", 89.6, {"jump": "max"}),
            ("cora-concat", 89.1, {"jump": "concat"}),
            ("cora-lstm", 85.8, {"jump": "lstm", "layers": 2}),
        )
    ),
)
