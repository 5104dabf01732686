"""Layers, readouts, whole models and the stack, as ordinary PyTorch modules."""

from vicinal.nn.base import BatchNorm, Conv, Dropout, Linear
from vicinal.nn.dcnn import DCNN, PowerConv
from vicinal.nn.diffpool import DiffPool, diff_pool
from vicinal.nn.ecc import ECConv, EdgeNetwork
from vicinal.nn.gaan import GaANConv
from vicinal.nn.gat import GATConv
from vicinal.nn.gcn import GCNConv
from vicinal.nn.gin import GINConv
from vicinal.nn.graph_level import Coarsened, GraphLevel, cluster_pool, tree_pool
from vicinal.nn.graph_net import EncodeProcessDecode, GraphNetBlock
from vicinal.nn.lgcn import LGCL, LGCN
from vicinal.nn.lgnn import LGNN
from vicinal.nn.monet import MoNetConv
from vicinal.nn.mpnn import MPNN, GilmerMPNN, GRUUpdate, MessagePassing
from vicinal.nn.network import Network, Preprocessed
from vicinal.nn.neural_fp import FingerprintConv, NeuralFingerprint
from vicinal.nn.nodewise import NodewiseLinear
from vicinal.nn.patchy_san import PatchySan
from vicinal.nn.pinsage import PinSage, PinSageConv
from vicinal.nn.readouts import (
    FullyConnected,
    FuzzyHistogram,
    GatedSum,
    Pool,
    Readout,
    Set2Set,
    SortPool,
    VirtualNode,
)
from vicinal.nn.sage import SAGEConv
from vicinal.nn.sampled_gcn import ASGCN, GCN, VRGCN
from vicinal.nn.sortpool import DGCNN
from vicinal.nn.stack import Stack, StackOptions
from vicinal.nn.weave import Weave, WeaveModule

__all__ = [
    "ASGCN",
    "DCNN",
    "DGCNN",
    "GCN",
    "LGCL",
    "LGCN",
    "LGNN",
    "MPNN",
    "VRGCN",
    "BatchNorm",
    "Coarsened",
    "Conv",
    "DiffPool",
    "Dropout",
    "ECConv",
    "EdgeNetwork",
    "EncodeProcessDecode",
    "FingerprintConv",
    "FullyConnected",
    "FuzzyHistogram",
    "GATConv",
    "GCNConv",
    "GINConv",
    "GRUUpdate",
    "GaANConv",
    "GatedSum",
    "GilmerMPNN",
    "GraphLevel",
    "GraphNetBlock",
    "Linear",
    "MessagePassing",
    "MoNetConv",
    "Network",
    "NeuralFingerprint",
    "NodewiseLinear",
    "PatchySan",
    "PinSage",
    "PinSageConv",
    "Pool",
    "PowerConv",
    "Preprocessed",
    "Readout",
    "SAGEConv",
    "Set2Set",
    "SortPool",
    "Stack",
    "StackOptions",
    "VirtualNode",
    "Weave",
    "WeaveModule",
    "cluster_pool",
    "diff_pool",
    "tree_pool",
]
