from dataclasses import dataclass

from vicinal.methods import GRAPH_DEFAULTS, NODE_DEFAULTS, Layer, Method, StackedOptions, stacked
from vicinal.methods.protocols import FAIR_FOLDS, on_folds
from vicinal.nn import GINConv
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class GINOptions(StackedOptions):
    learn_eps: bool = option(False, "learn the weight of a node's own features")


def _conv(layer: Layer, options: GINOptions) -> GINConv:
    norm = options.norm == "batch" and options.activation == "relu" and not layer.last
    return GINConv(
        layer.inputs, layer.outputs, options.hidden, options.learn_eps, norm, layer.edges
    )


METHOD = Method(
    name="gin",
    summary="Graph isomorphism network: sums of neighbours, as sharp as the 1-WL test",
    paper="Xu, Hu, Leskovec and Jegelka 2019, How Powerful Are Graph Neural Networks?",
    options=GINOptions,
    build=stacked(_conv),
    defaults={"node": NODE_DEFAULTS | {"norm": "batch"}, "graph": GRAPH_DEFAULTS},
    edge_features=True,
    recipes=(on_folds("nci1", 80.0, FAIR_FOLDS, {"layers": 4, "lr": 0.005}),),
)
