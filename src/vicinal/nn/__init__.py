"""Layers, readouts and the stack, as ordinary PyTorch modules."""

from vicinal.nn.base import BatchNorm, Conv, Dropout, Linear
from vicinal.nn.gat import GATConv
from vicinal.nn.gcn import GCNConv
from vicinal.nn.gin import GINConv
from vicinal.nn.network import Network
from vicinal.nn.nodewise import NodewiseLinear
from vicinal.nn.readouts import GraphLevel, Pool, Readout
from vicinal.nn.sage import SAGEConv
from vicinal.nn.stack import Stack, StackOptions

__all__ = [
    "BatchNorm",
    "Conv",
    "Dropout",
    "GATConv",
    "GCNConv",
    "GINConv",
    "GraphLevel",
    "Linear",
    "Network",
    "NodewiseLinear",
    "Pool",
    "Readout",
    "SAGEConv",
    "Stack",
    "StackOptions",
]
