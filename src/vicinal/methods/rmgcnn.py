from dataclasses import dataclass

from vicinal import nn
from vicinal.methods import Method, MethodOptions, Recipe, Shape
from vicinal.methods.gcmc import PROTOCOL
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class RMGCNNOptions(MethodOptions):
    separable: bool = option(True, "diffuse two factors, rather than the whole matrix")
    rank: int = option(10, "width of the factors", least=3, most=1000)
    hidden: int = option(32, "filters, and units of the LSTM", least=1, most=4096)
    terms: int = option(5, "terms of the Chebyshev filters", least=1, most=50)
    steps: int = option(10, "steps of diffusion", least=1, most=100)
    smoothness: float = option(0.0, "weight of the matrix's roughness on the graphs", least=0)
    decay: float = option(0.1, "L2 penalty on a factor that has no graph", least=0)


def _build(shape: Shape, options: RMGCNNOptions) -> nn.RMGCNN:
    assert shape.scale
    return nn.RMGCNN(shape.scale, **vars(options))


METHOD = Method(
    name="rmgcnn",
    summary="Recurrent multi-graph CNN: diffuses ratings over the graphs of users and of items",
    paper="Monti, Bronstein and Bresson 2017, Geometric Matrix Completion with Recurrent "
    "Multi-Graph Neural Networks",
    options=RMGCNNOptions,
    build=_build,
    defaults={"rating": {"lr": 0.005, "epochs": 1000, "patience": 50}},
    recipes=(
        Recipe("flixster", 0.926, PROTOCOL, {}, "public:0.05", "rmse", seeds=3),
        Recipe("douban", 0.801, PROTOCOL, {}, "public:0.05", "rmse", seeds=3),
    ),
)
