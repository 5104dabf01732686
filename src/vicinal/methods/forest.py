from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from vicinal import nn
from vicinal.graph import Inputs
from vicinal.graph.arrays import Array
from vicinal.methods import Method, MethodOptions, Recipe
from vicinal.methods.tabular import EXEMPTIONS, training_table
from vicinal.options import option
from vicinal.training.supervised import Supervised

_MOST_ROWS = 100_000


@dataclass(frozen=True, kw_only=True)
class ForestOptions(MethodOptions):
    trees: int = option(100, "number of trees", least=1, most=5000)
    leaves: int = option(1500, "about the most leaves of a tree", least=2, most=10**6)


def _flattened(trees: list[Any]) -> tuple[Array, ...]:
    """scikit-learn's trees, with their inner nodes and their leaves each numbered through."""
    sizes = [tree.node_count for tree in trees]
    starts = np.cumsum([0, *sizes[:-1]])
    left, right, column, cut, value = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("children_left", "children_right", "feature", "threshold", "value")
    )
    inner, shift = left >= 0, starts.repeat(sizes)
    place = np.where(inner, inner.cumsum() - 1, -(~inner).cumsum())
    nodes = np.column_stack([column, place[left + shift], place[right + shift]])[inner]
    return place[starts], nodes, cut[inner], value[~inner].reshape(np.count_nonzero(~inner), -1)


def _solve(
    options: ForestOptions, network: nn.Forest, inputs: Inputs, objective: Supervised
) -> None:
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    x, y, _, shares = training_table(inputs, objective, _MOST_ROWS)
    # Squared error on columns of 0 and 1 is the Gini index, so one forest serves every target.
    # For one choice among many classes, the classifier grows the same trees much faster.
    choice = (
        y.shape[1] > 2 and shares.all() and ((y == 1).sum(axis=1) == 1).all() and y.sum() == len(y)
    )
    forest = (ExtraTreesClassifier if choice else ExtraTreesRegressor)(
        options.trees,
        min_samples_leaf=max(1 + shares.any(), len(x) // options.leaves),
        max_features=min(x.shape[1], max(1, round((2 if shares.any() else 4) * x.shape[1] ** 0.5))),
        n_jobs=torch.get_num_threads(),
        random_state=int(torch.randint(2**31, ())),
    ).fit(x, y.argmax(axis=1) if choice else y if y.shape[1] > 1 else y[:, 0])
    *arrays, leaves = _flattened([each.tree_ for each in forest.estimators_])
    arrays.append(leaves @ np.eye(y.shape[1])[forest.classes_] if choice else leaves)
    for name, values in zip(("roots", "nodes", "cuts", "values"), arrays, strict=True):
        network.fill(name, values)
    network.fill("logarithmic", shares)


METHOD = Method(
    name="forest",
    summary="Extremely randomised trees on each node's own features",
    paper="Geurts, Ernst and Wehenkel 2006, Extremely Randomized Trees",
    options=ForestOptions,
    build=lambda shape, options: nn.Forest(shape.inputs, shape.outputs),
    solver=_solve,
    defaults={"node": {}},
    recipes=(Recipe("tolokers", None, "no published figure", {}, metric="auc", seeds=3),),
    exemptions=EXEMPTIONS,
)
