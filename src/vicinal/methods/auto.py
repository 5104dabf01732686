from dataclasses import dataclass
from typing import Literal

from vicinal.errors import InputError
from vicinal.methods import Method, MethodOptions, Recipe, Shape
from vicinal.nn import Network
from vicinal.options import option

Effort = Literal["quick", "normal", "thorough"]


@dataclass(frozen=True, kw_only=True)
class AutoOptions(MethodOptions):
    effort: Effort = option("normal", "how many candidates are tried, and for how many epochs")


def _build(shape: Shape, options: AutoOptions) -> Network:
    raise InputError(
        "auto chooses its networks from data. Call vicinal.fit, or build another method."
    )


_NO_NETWORK = "It has no network of its own, and its members are checked as methods."
_NO_FIGURE = "no published figure"

METHOD = Method(
    name="auto",
    summary="The default: races methods that suit the data, and blends the best",
    paper="",
    options=AutoOptions,
    build=_build,
    portfolio=(
        "sage",
        "gcn",
        "gat",
        "appnp",
        "gin",
        "mpnn",
        "rgcn",
        "mlp",
        "forest",
        "gae",
        "gcmc",
        "rmgcnn",
    ),
    defaults={task: {} for task in ("node", "graph", "link", "rating")},
    recipes=(
        Recipe("cora", None, _NO_FIGURE, {}, seeds=3),
        Recipe("flixster", None, _NO_FIGURE, {}, "public:0.05", "rmse", seeds=1),
    ),
    exemptions=dict.fromkeys(("relabelling", "batching", "blocks", "few_edges"), _NO_NETWORK)
    | {"seeding:graph": "A kernel that draws nothing solves the check alone."},
)
