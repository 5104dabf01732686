"""Layers, readouts, whole models and the stack, as ordinary PyTorch modules."""

from vicinal.nn.autoencoders import Autoencoder, Discriminator
from vicinal.nn.base import BatchNorm, Conv, Dropout, Linear
from vicinal.nn.cayleynet import CayleyConv
from vicinal.nn.chebnet import ChebConv
from vicinal.nn.cln import CLN, CLNConv
from vicinal.nn.dcnn import DCNN, PowerConv
from vicinal.nn.dgcn import DGCN
from vicinal.nn.diffpool import DiffPool, diff_pool
from vicinal.nn.ecc import ECConv, EdgeNetwork
from vicinal.nn.gaan import GaANConv
from vicinal.nn.gat import GATConv
from vicinal.nn.gcmc import GCMC, BilinearMixture
from vicinal.nn.gcn import GCNConv
from vicinal.nn.gin import GINConv
from vicinal.nn.graph_level import Coarsened, GraphLevel, cluster_pool, tree_pool
from vicinal.nn.graph_net import EncodeProcessDecode, GraphNetBlock
from vicinal.nn.gwnn import WaveletConv
from vicinal.nn.han import HAN, HANConv
from vicinal.nn.jumps import JumpingKnowledge
from vicinal.nn.lgcn import LGCL, LGCN
from vicinal.nn.lgnn import LGNN
from vicinal.nn.links import Decoder, LinkDecoder, Linked
from vicinal.nn.monet import MoNetConv
from vicinal.nn.mpnn import MPNN, GilmerMPNN, GRUUpdate, MessagePassing
from vicinal.nn.network import Network, Preprocessed
from vicinal.nn.neural_fp import FingerprintConv, NeuralFingerprint
from vicinal.nn.nodewise import NodewiseLinear
from vicinal.nn.pagerank import APPNP, PPNP, Propagated
from vicinal.nn.patchy_san import PatchySan
from vicinal.nn.pinsage import PinSage, PinSageConv
from vicinal.nn.ratings import Rated, RatingNetwork, Scale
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
from vicinal.nn.relational import RGCN, RGCNConv
from vicinal.nn.rmgcnn import RMGCNN
from vicinal.nn.sage import SAGEConv
from vicinal.nn.sampled_gcn import ASGCN, GCN, VRGCN
from vicinal.nn.smoothing import GFNN, SGC, LaplacianSmoothing, dirichlet_energy
from vicinal.nn.sortpool import DGCNN
from vicinal.nn.spectral_cnn import SpectralBasis, SpectralConv
from vicinal.nn.stack import Stack, StackOptions
from vicinal.nn.tabular import Forest, KernelRidge
from vicinal.nn.weave import Weave, WeaveModule
from vicinal.nn.wl import WLKernelModel

__all__ = [
    "APPNP",
    "ASGCN",
    "CLN",
    "DCNN",
    "DGCN",
    "DGCNN",
    "GCMC",
    "GCN",
    "GFNN",
    "HAN",
    "LGCL",
    "LGCN",
    "LGNN",
    "MPNN",
    "PPNP",
    "RGCN",
    "RMGCNN",
    "SGC",
    "VRGCN",
    "Autoencoder",
    "BatchNorm",
    "BilinearMixture",
    "CLNConv",
    "CayleyConv",
    "ChebConv",
    "Coarsened",
    "Conv",
    "Decoder",
    "DiffPool",
    "Discriminator",
    "Dropout",
    "ECConv",
    "EdgeNetwork",
    "EncodeProcessDecode",
    "FingerprintConv",
    "Forest",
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
    "HANConv",
    "JumpingKnowledge",
    "KernelRidge",
    "LaplacianSmoothing",
    "Linear",
    "LinkDecoder",
    "Linked",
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
    "Propagated",
    "RGCNConv",
    "Rated",
    "RatingNetwork",
    "Readout",
    "SAGEConv",
    "Scale",
    "Set2Set",
    "SortPool",
    "SpectralBasis",
    "SpectralConv",
    "Stack",
    "StackOptions",
    "VirtualNode",
    "WLKernelModel",
    "WaveletConv",
    "Weave",
    "WeaveModule",
    "cluster_pool",
    "diff_pool",
    "dirichlet_energy",
    "tree_pool",
]
