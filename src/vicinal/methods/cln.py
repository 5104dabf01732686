from dataclasses import dataclass

from vicinal import nn
from vicinal.methods import Method, MethodOptions, Recipe, Shape
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class CLNOptions(MethodOptions):
    hidden: int = option(50, "width of the states", least=1, most=16384)
    layers: int = option(10, "number of column layers", least=1, most=1000)
    dropout: float = option(0.5, "dropout rate before and after them", least=0, below=1)
    shared: bool = option(True, "one set of weights for all layers")
    z: float = option(1.0, "what the sum over relations is divided by", least=1)
    gate: bool = option(True, "mix each layer's candidate with its input")
    use_edges: bool = option(True, "without them it is a highway network on each node alone")


def _build(shape: Shape, options: CLNOptions) -> nn.CLN:
    sizes = max(shape.edges, 1) * options.use_edges, options.hidden, options.layers
    return nn.CLN(
        shape.inputs,
        shape.outputs,
        *sizes,
        options.dropout,
        options.shared,
        options.z,
        options.gate,
    )


_PUBMED = {"hidden": 40, "z": 2.0, "lr": 0.005, "monitor": "score"}
_SPLIT = "a large supervised split"

METHOD = Method(
    name="cln",
    summary="Column network: gated layers over each relation's mean of neighbours",
    paper="Pham, Tran, Phung and Venkatesh 2017, Column Networks for Collective Classification",
    options=CLNOptions,
    build=_build,
    relational=True,
    defaults={"node": {"ids": "featureless", "lr": 0.005, "weight_decay": 5e-5}},
    recipes=(
        Recipe("pubmed", 90.0, f"{_SPLIT} (about, unconfirmed)", _PUBMED, "random:0.2", seeds=3),
        Recipe(
            "pubmed",
            None,
            _SPLIT,
            _PUBMED | {"use_edges": False},
            "random:0.2",
            seeds=3,
            name="pubmed-no-edges",
        ),
    ),
)
