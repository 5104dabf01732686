from dataclasses import dataclass

from vicinal import nn
from vicinal.methods import (
    NODE_DEFAULTS,
    Layer,
    Method,
    Shape,
    StackedOptions,
    stacked,
)
from vicinal.methods.gcn import CITATION
from vicinal.methods.protocols import TIED, on_citations
from vicinal.nn.spectral_cnn import Filter
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class SpectralCNNOptions(StackedOptions):
    eigenvectors: int = option(256, "about how many of the lowest to keep; 0 for all", least=0)
    filter: Filter = option("smooth", "splines over the eigenvalues or their ranks, or free")
    splines: int = option(4, "coefficients of a smooth filter", least=4, most=1000)
    normalised: bool = option(True, "use the normalised Laplacian, rather than D - A")


def _build(shape: Shape, options: SpectralCNNOptions) -> nn.Network:
    basis = nn.SpectralBasis(options.eigenvectors or None, options.normalised)

    def conv(layer: Layer, options: SpectralCNNOptions) -> nn.SpectralConv:
        return nn.SpectralConv(layer.inputs, layer.outputs, options.filter, options.splines, basis)

    network = stacked(conv)(shape, options)
    network.add_module("basis", basis)
    return network


METHOD = Method(
    name="spectral-cnn",
    summary="Filters learned in the Laplacian's eigenbasis, for one fixed graph",
    paper="Bruna, Zaremba, Szlam and LeCun 2014, Spectral Networks and Locally Connected Networks on Graphs",
    options=SpectralCNNOptions,
    build=_build,
    defaults={"node": NODE_DEFAULTS | {"hidden": 32, "weight_decay": 5e-4}},
    recipes=on_citations((73.3,), "public split, by Xu et al. 2019", CITATION),
    exemptions=TIED,
)
