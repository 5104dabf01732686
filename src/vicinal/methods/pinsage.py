from dataclasses import dataclass
from functools import partial

from vicinal import nn
from vicinal.methods import Method, MethodOptions, Recipe, Shape
from vicinal.options import option
from vicinal.sampling import Walks, walk_neighbourhoods


@dataclass(frozen=True, kw_only=True)
class PinSageOptions(Walks, MethodOptions):
    hidden: int = option(64, "width of the hidden states", least=1, most=16384)
    layers: int = option(2, "layers of importance pooling", least=1, most=100)
    pool_width: int = option(0, "width of the pooled messages; 0 is `hidden`", least=0, most=16384)
    dropout: float = option(0.5, "dropout rate after each hidden layer", least=0, below=1)
    standardise: bool = option(False, "batch normalisation before the head")


def _build(shape: Shape, options: PinSageOptions) -> nn.PinSage:
    sizes = options.hidden, options.layers, options.pool_width, options.dropout, options.standardise
    return nn.PinSage(
        shape.inputs, shape.outputs, partial(walk_neighbourhoods, walks=options), *sizes
    )


_NO_FIGURE = "the paper has no public figure"
_RANDOM = "Its neighbourhoods come from random walks, whose draws follow the nodes' numbers."

METHOD = Method(
    name="pinsage",
    summary="PinSage: pooling over the nodes that short random walks visit most",
    paper="Ying et al. 2018, Graph Convolutional Neural Networks for Web-Scale Recommender Systems",
    options=PinSageOptions,
    build=_build,
    defaults={
        "node": {"weight_decay": 5e-4},
        "link": {
            "ids": "auto",
            "standardise": True,
            "loss": "margin",
            "hard_negatives": 2,
            "monitor": "score",
            "dropout": 0.0,
            "lr": 0.01,
            "epochs": 60,
            "patience": 20,
        },
    },
    recipes=(
        Recipe("cora", None, _NO_FIGURE, {}, split="full", seeds=5),
        *(
            Recipe(name, None, _NO_FIGURE, {}, metric="hits@10", seeds=3, task="link")
            for name in ("flixster", "douban")
        ),
    ),
    exemptions={
        "relabelling": _RANDOM,
        "batching": _RANDOM,
        "blocks": "Its blocks are cut from the graph of walk neighbourhoods.",
    },
)
