from dataclasses import dataclass
from typing import Any

from vicinal.methods import Method, gae
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class ARGAOptions(gae.GAEOptions):
    variational: bool = option(False, "ARVGA: regularise a VGAE rather than a GAE")
    adversarial: float = option(
        0.01, "weight of the loss for not fooling the discriminator", least=0
    )


_REGULARISED: dict[str, Any] = {
    "dimension": 32,
    "loss": "uniform",
    "input_dropout": 0.5,
    "weight_decay": 0.001,
}

METHOD = Method(
    name="arga",
    summary="An autoencoder whose embeddings a discriminator must not tell from Gaussian noise",
    paper="Pan et al. 2018, Adversarially Regularized Graph Autoencoder for Graph Embedding",
    options=ARGAOptions,
    build=lambda shape, own: gae.autoencoder(shape, own, own.variational, own.adversarial),
    defaults={"link": gae.DEFAULTS},
    recipes=(
        gae.on_cora(92.4, **_REGULARISED),
        gae.on_cora(92.4, "cora-arvga", " (unconfirmed)", **_REGULARISED, variational=True),
    ),
)
