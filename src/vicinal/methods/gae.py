from dataclasses import dataclass
from typing import Any

from vicinal import nn
from vicinal.methods import Method, MethodOptions, Recipe, Shape
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class GAEOptions(nn.StackOptions, MethodOptions):
    hidden: int = option(32, "width of the hidden layers", least=1, most=16384)
    dropout: float = option(0.0, "dropout rate after each hidden layer", least=0, below=1)
    bias: bool = option(False, "add a bias after propagation")


def autoencoder(
    shape: Shape, options: GAEOptions, variational: bool = False, adversarial: float = 0.0
) -> nn.Autoencoder:
    def conv(inputs: int, outputs: int, last: bool) -> nn.GCNConv:
        return nn.GCNConv(inputs, outputs, options.bias)

    encoder = nn.Stack(conv, shape.inputs, shape.outputs * (1 + variational), options)
    return nn.Autoencoder(encoder, shape.outputs, variational, adversarial)


DEFAULTS: dict[str, Any] = {"ids": "auto", "monitor": "auc", "hidden": 128, "dropout": 0.3}
_PAPER = {
    "hidden": 32,
    "dimension": 16,
    "dropout": 0.0,
    "loss": "exact",
    "epochs": 200,
    "patience": 200,
}


def on_cora(paper: float, name: str = "", note: str = "", **settings: Any) -> Recipe:
    protocol = f"5% of the edges for validation and 10% for test, 10 runs{note}"
    return Recipe("cora", paper, protocol, _PAPER | settings, "links:0.05:0.1", "auc", name=name)


METHOD = Method(
    name="gae",
    summary="Graph autoencoder: GCN embeddings whose dot products rebuild the edges",
    paper="Kipf and Welling 2016, Variational Graph Auto-Encoders",
    options=GAEOptions,
    build=autoencoder,
    defaults={"link": DEFAULTS},
    recipes=(on_cora(91.0),),
)
