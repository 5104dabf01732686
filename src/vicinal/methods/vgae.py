from dataclasses import replace
from functools import partial

from vicinal.methods import gae

METHOD = replace(
    gae.METHOD,
    name="vgae",
    summary="Variational graph autoencoder: each embedding is a Gaussian",
    build=partial(gae.autoencoder, variational=True),
    recipes=(gae.on_cora(91.4),),
)
