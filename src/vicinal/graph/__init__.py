"""Graph structure: whole graphs, batches and blocks, and what is derived from them."""

from vicinal.graph.batches import Selection, batch, select, unbatch
from vicinal.graph.blocks import Blocks, block, full_blocks
from vicinal.graph.graph import Graph
from vicinal.graph.inputs import Inputs
from vicinal.graph.links import KnownLinks, Links
from vicinal.graph.sparse import Features, SparseRows
from vicinal.graph.spectra import eigenbasis, smoothing
from vicinal.graph.transforms import (
    gcn_normalised,
    mean_normalised,
    merge_edges,
    to_undirected,
    unweighted,
    with_self_loops,
)
from vicinal.graph.wl import wl_features, wl_kernel, wl_test

__all__ = [
    "Blocks",
    "Features",
    "Graph",
    "Inputs",
    "KnownLinks",
    "Links",
    "Selection",
    "SparseRows",
    "batch",
    "block",
    "eigenbasis",
    "full_blocks",
    "gcn_normalised",
    "mean_normalised",
    "merge_edges",
    "select",
    "smoothing",
    "to_undirected",
    "unbatch",
    "unweighted",
    "with_self_loops",
    "wl_features",
    "wl_kernel",
    "wl_test",
]
