from vicinal.methods import GRAPH_DEFAULTS, NODE_DEFAULTS, Method, StackedOptions, stacked
from vicinal.nn import NodewiseLinear

METHOD = Method(
    name="mlp",
    summary="The baseline that ignores the edges",
    paper="",
    options=StackedOptions,
    build=stacked(lambda layer, options: NodewiseLinear(layer.inputs, layer.outputs)),
    defaults={"node": NODE_DEFAULTS, "graph": GRAPH_DEFAULTS | {"layers": 2}},
    exemptions={"learns_from_edges": "It is the baseline without the graph."},
)
