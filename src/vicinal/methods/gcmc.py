from dataclasses import dataclass
from typing import Literal

from vicinal import nn
from vicinal.methods import Method, MethodOptions, Recipe, Shape
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class GCMCOptions(MethodOptions):
    hidden: int = option(500, "width of the messages, all levels together", least=1, most=16384)
    width: int = option(75, "width of the embeddings", least=1, most=16384)
    side_width: int = option(64, "width of the side features' layer", least=1, most=16384)
    bases: int = option(2, "bilinear forms that the levels mix theirs from", least=1, most=100)
    accumulate: Literal["stack", "sum"] = option("stack", "how the levels' messages are joined")
    normalise: Literal["left", "symmetric"] = option("left", "by the receiver's degree, or by both")
    dropout: float = option(0.7, "dropout rate of nodes and of hidden units", least=0, below=1)


def _build(shape: Shape, options: GCMCOptions) -> nn.GCMC:
    assert shape.scale
    return nn.GCMC(shape.inputs, shape.scale, **vars(options))


PROTOCOL = "Monti's split, with no validation set"

METHOD = Method(
    name="gcmc",
    summary="GC-MC: messages between users and items, by rating level",
    paper="van den Berg, Kipf and Welling 2017, Graph Convolutional Matrix Completion",
    options=GCMCOptions,
    build=_build,
    defaults={"rating": {"averaging": 0.995, "epochs": 500}},
    recipes=(
        Recipe("flixster", 0.917, PROTOCOL, {}, "public:0.05", "rmse", seeds=5),
        Recipe("douban", 0.734, PROTOCOL, {}, "public:0.05", "rmse", seeds=5),
    ),
)
