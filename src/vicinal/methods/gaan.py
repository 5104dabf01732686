from dataclasses import dataclass
from typing import Literal

from vicinal import nn
from vicinal.methods import (
    GRAPH_DEFAULTS,
    NODE_DEFAULTS,
    Layer,
    Method,
    Recipe,
    StackedOptions,
    stacked,
)
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class GaANOptions(StackedOptions):
    heads: int = option(8, "attention heads, each with a gate", least=1, most=1024)
    key_width: int = option(24, "width of a head's queries and keys", least=1, most=4096)
    value_width: int = option(32, "width of a head's values", least=1, most=4096)
    gate_width: int = option(64, "width of the maximum that the gates read", least=1, most=4096)
    scale: Literal["none", "root", "width"] = option(
        "none",
        "divide scores by nothing, the root of key_width, or key_width as the authors' code does",
    )


def _conv(layer: Layer, options: GaANOptions) -> nn.GaANConv:
    scale = options.key_width ** {"none": 0, "root": -0.5, "width": -1}[options.scale]
    widths = options.key_width, options.value_width, options.gate_width
    return nn.GaANConv(layer.inputs, layer.outputs, options.heads, *widths, scale)


_SMALL = {
    "heads": 4,
    "key_width": 8,
    "value_width": 16,
    "gate_width": 16,
    "activation": "leaky-relu",
}

METHOD = Method(
    name="gaan",
    summary="Gated attention: dot-product heads, each with a gate at every node",
    paper="Zhang et al. 2018, GaAN: Gated Attention Networks for Learning on Large and Spatiotemporal Graphs",
    options=GaANOptions,
    build=stacked(_conv),
    defaults={"node": NODE_DEFAULTS | _SMALL | {"hidden": 64}, "graph": GRAPH_DEFAULTS | _SMALL},
    recipes=(
        Recipe(
            "cora",
            None,
            "the paper has no figure for Cora",
            {"input_dropout": 0.5, "weight_decay": 5e-3},
            seeds=5,
        ),
    ),
)
