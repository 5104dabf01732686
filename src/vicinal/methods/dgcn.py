from dataclasses import dataclass
from functools import partial

from vicinal import nn
from vicinal.graph import Graph
from vicinal.methods import (
    NODE_DEFAULTS,
    Method,
    MethodOptions,
    Shape,
)
from vicinal.methods.gcn import CITATION
from vicinal.methods.protocols import on_citations
from vicinal.options import option
from vicinal.sampling import ppmi, walk_counts


@dataclass(frozen=True, kw_only=True)
class DGCNOptions(nn.StackOptions, MethodOptions):
    walks: int = option(100, "walks from each node", least=1, most=10_000)
    walk_length: int = option(2, "nodes on a walk", least=2, most=100)
    window: int = option(
        2, "the most steps between two nodes that count together", least=1, most=100
    )
    agreement: float = option(1.0, "final weight of the two branches' squared difference", least=0)
    ramp: int = option(120, "steps over which that weight rises", least=1)


def _second_matrix(options: DGCNOptions, graph: Graph) -> Graph:
    return ppmi(walk_counts(graph, options.walks, options.walk_length, options.window, rng=0))


def _build(shape: Shape, options: DGCNOptions) -> nn.DGCN:
    second = partial(_second_matrix, options)
    return nn.DGCN(shape.inputs, shape.outputs, options, second, options.agreement, options.ramp)


_CITATION = CITATION | {
    "hidden": 32,
    "epochs": 300,
    "patience": 300,
    "monitor": "score",
    "agreement": 5,
}

METHOD = Method(
    name="dgcn",
    summary="A GCN that is trained to agree with itself on a graph of random-walk co-occurrences",
    paper="Zhuang and Ma 2018, Dual Graph Convolutional Networks for Graph-Based Semi-Supervised "
    "Classification",
    options=DGCNOptions,
    build=_build,
    defaults={"node": NODE_DEFAULTS | {"hidden": 64}},
    needs_classes=True,
    recipes=on_citations(
        (83.5, 72.6, 80.0),
        "public split; perhaps the best test epoch",
        _CITATION,
        pubmed={"agreement": 1},
    ),
    exemptions={"blocks": "Its second branch works on a matrix made from the whole graph."},
)
