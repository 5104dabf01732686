from vicinal.methods import GRAPH_DEFAULTS, NODE_DEFAULTS, Method, Recipe, StackedOptions, stacked
from vicinal.methods.gcn import CITATION
from vicinal.methods.protocols import FAIR_FOLDS, on_esol, on_folds
from vicinal.nn import NodewiseLinear

_NONE = "no published figure"

METHOD = Method(
    name="mlp",
    summary="The baseline that ignores the edges",
    paper="",
    options=StackedOptions,
    build=stacked(lambda layer, options: NodewiseLinear(layer.inputs, layer.outputs)),
    defaults={"node": NODE_DEFAULTS, "graph": GRAPH_DEFAULTS | {"layers": 2}},
    recipes=(
        *(Recipe(name, None, _NONE, CITATION, seeds=5) for name in ("cora", "citeseer", "pubmed")),
        Recipe("cora", None, _NONE, {}, split="random:0.3333", name="cora-thirds"),
        on_folds("mutag", None, _NONE, {"batch_size": 32}),
        on_folds("proteins", 75.8, FAIR_FOLDS, {"epochs": 15}),
        on_folds("nci1", 69.8, FAIR_FOLDS, {"epochs": 15}),
        on_esol(None, _NONE, {"epochs": 50}),
    ),
    exemptions={"learns_from_edges": "It is the baseline without the graph."},
)
