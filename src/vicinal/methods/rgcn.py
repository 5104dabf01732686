from dataclasses import dataclass

from vicinal import nn
from vicinal.methods import Method, MethodOptions, Recipe, Shape
from vicinal.nn.relational import Normalise
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class RGCNOptions(nn.StackOptions, MethodOptions):
    bases: int = option(
        0, "matrices that the relations mix theirs from; 0 for none", least=0, most=1000
    )
    blocks: int = option(
        0, "blocks of a block-diagonal matrix; 0 for a full one", least=0, most=1000
    )
    normalise: Normalise = option("relation", "divide by a node's arcs of each relation, or by all")


def _build(shape: Shape, options: RGCNOptions) -> nn.RGCN:
    lookups = iter([bool(shape.ids) and not options.input_layer])

    def conv(inputs: int, outputs: int, last: bool) -> nn.RGCNConv:
        form = options.bases, options.blocks, options.normalise
        return nn.RGCNConv(inputs, outputs, max(shape.edges, 1), *form, lookup=next(lookups, False))

    return nn.RGCN(conv, shape.inputs, shape.outputs, options)


METHOD = Method(
    name="rgcn",
    summary="R-GCN: a matrix for each relation; DistMult scores its links",
    paper="Schlichtkrull et al. 2018, Modeling Relational Data with Graph Convolutional Networks",
    options=RGCNOptions,
    build=_build,
    relational=True,
    defaults={
        "node": {"ids": "featureless", "hidden": 32, "weight_decay": 5e-4},
        "link": {
            "ids": "auto",
            "input_layer": True,
            "layers": 1,
            "dropout": 0.3,
            "normalise": "total",
            "decoder": "distmult",
            "monitor": "auc",
        },
    },
    recipes=(
        Recipe(
            "aifb",
            95.83,
            "140 training and 36 test nodes, 10 runs",
            {"hidden": 16, "dropout": 0.0, "weight_decay": 0.0, "epochs": 50, "patience": 50},
            split="whole",
        ),
    ),
)
