"""Drawing parts of a graph to train on."""

from vicinal.sampling.base import BlockSampler
from vicinal.sampling.layers import AdaptiveSampler, LayerSampler, column_importance
from vicinal.sampling.negatives import NegativeSampler, negative_pairs
from vicinal.sampling.neighbours import NeighborSampler
from vicinal.sampling.ppmi import ppmi, walk_counts
from vicinal.sampling.subgraphs import grow_subgraph, induced
from vicinal.sampling.walks import Walks, WalkSampler, random_walks, walk_neighbourhoods

__all__ = [
    "AdaptiveSampler",
    "BlockSampler",
    "LayerSampler",
    "NegativeSampler",
    "NeighborSampler",
    "WalkSampler",
    "Walks",
    "column_importance",
    "grow_subgraph",
    "induced",
    "negative_pairs",
    "ppmi",
    "random_walks",
    "walk_counts",
    "walk_neighbourhoods",
]
