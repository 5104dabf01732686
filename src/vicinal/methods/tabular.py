"""What the methods that need neither the graph nor gradients share."""

import numpy as np
import torch

from vicinal.graph import Inputs
from vicinal.graph.arrays import Array, as_array
from vicinal.graph.inputs import take, take_features
from vicinal.graph.sparse import dense
from vicinal.training.supervised import Supervised

_MOST_CELLS = 50_000_000
EXEMPTIONS = {
    "learns_from_edges": "It does not read the edges.",
    "blocks": "It does not read the edges.",
    "seeding": "The check's labelled nodes all look alike, so any seed gives their mean.",
    "few_edges": "It has no gradients.",
}


def training_table(
    inputs: Inputs, objective: Supervised, most: int
) -> tuple[Array, Array, Array, Array]:
    """At most so many training rows in random order: their features, their target columns with the
    mean in a blank, which of those cells are filled, and which columns are not numbers.
    """
    most = min(most, _MOST_CELLS // (inputs.x.shape[1] + objective.heads.width))
    items = objective.train_items[torch.randperm(len(objective.train_items))[:most].numpy()]
    y, numeric = objective.heads.by_column(take(objective.truth, items))
    known = ~np.isnan(y)
    y = np.where(known, y, np.nansum(y, axis=0) / np.maximum(known.sum(axis=0), 1))
    shares = ~np.isin(np.arange(y.shape[1]), numeric)
    return as_array(dense(take_features(inputs.x, items))), y, known, shares
