from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from vicinal.graph import Graph
from vicinal.graph.arrays import Array
from vicinal.methods import NODE_DEFAULTS, Method, Recipe, gcn
from vicinal.methods.protocols import FEW_LABELS
from vicinal.options import option
from vicinal.training import pseudo_labels


@dataclass(frozen=True, kw_only=True)
class PseudoLabelOptions(gcn.GCNOptions):
    combine: Literal["none", "union", "intersection"] = option(
        "none", "also use the other of co-training and self-training"
    )
    added: int = option(0, "nodes to label; 0 takes it from the size, degree and depth", least=0)


def _teach(
    by_walks: bool,
    options: PseudoLabelOptions,
    graph: Graph,
    classes: Array,
    trained: Callable[[], Array],
) -> Array:
    wanted, both = (
        pseudo_labels.quotas(graph, classes, options.layers, options.added),
        options.combine != "none",
    )
    scores = [pseudo_labels.absorption(graph, classes)] if by_walks or both else []
    scores += [pseudo_labels.confident(trained())] if not by_walks or both else []
    chosen = [pseudo_labels.highest(own, classes, wanted) for own in scores]
    return pseudo_labels.with_chosen(
        classes, (np.any if options.combine == "union" else np.all)(chosen, axis=0)
    )


def recipe(paper: float, combine: str = "none") -> Recipe:
    protocol = FEW_LABELS + " (unconfirmed)" * (combine != "union")
    name = "" if combine == "none" else f"cora-{combine}"
    return Recipe(
        "cora",
        paper,
        protocol,
        gcn.CITATION | {"combine": combine, "bias": False},
        "few:0.01",
        name=name,
    )


def pseudo_labelled(name: str, summary: str, by_walks: bool, paper: float) -> Method:
    return Method(
        name=name,
        summary=summary,
        paper="Li, Han and Wu 2018, Deeper Insights into Graph Convolutional Networks for "
        "Semi-Supervised Learning",
        options=PseudoLabelOptions,
        build=gcn.METHOD.build,
        defaults={"node": NODE_DEFAULTS},
        teacher=partial(_teach, by_walks),
        needs_classes=True,
        recipes=(
            recipe(paper),
            *([recipe(69.9, "union"), recipe(65.0, "intersection")] * by_walks),
        ),
    )


METHOD = pseudo_labelled(
    "co-training", "A GCN with extra labels from random walks, for very few labels", True, 66.4
)
