"""Drawing parts of a graph to train on."""

from vicinal.sampling.subgraphs import grow_subgraph, induced
from vicinal.sampling.walks import random_walks

__all__ = ["grow_subgraph", "induced", "random_walks"]
