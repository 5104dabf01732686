"""Kipf and Welling 2016, "Variational Graph Auto-Encoders", and Pan et al. 2018, "Adversarially
Regularized Graph Autoencoder for Graph Embedding"."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from vicinal.graph import Blocks, Features, Graph
from vicinal.nn.base import mlp
from vicinal.nn.network import Network, Sweep

_MOST_LOG_SIGMA = 10.0


def kl_divergence(mu: Tensor, log_sigma: Tensor) -> Tensor:
    """The mean over rows of the divergence of `N(mu, sigma^2)` from `N(0, I)`."""
    return 0.5 * (mu.square() + (2 * log_sigma).exp() - 1 - 2 * log_sigma).sum() / max(len(mu), 1)


class Discriminator(torch.nn.Module):
    """An MLP that tells draws from `N(0, I)` from embeddings."""

    def __init__(self, width: int, hidden: Sequence[int] = (64, 32)) -> None:
        super().__init__()
        self.layers = mlp([width, *hidden, 1])

    def own_loss(self, z: Tensor, prior: Tensor) -> Tensor:
        """It trains the discriminator alone."""
        return F.softplus(-self.layers(prior)).mean() + F.softplus(self.layers(z.detach())).mean()

    def encoder_loss(self, z: Tensor) -> Tensor:
        """It trains whatever made `z`, and not the discriminator."""
        frozen = {name: value.detach() for name, value in self.layers.named_parameters()}
        return F.softplus(-torch.func.functional_call(self.layers, frozen, z)).mean()


class Autoencoder(Network):
    """The encoder half of GAE, VGAE, ARGA and ARVGA. `penalty` holds their extra losses.

    If `variational`, the encoder's outputs are `mu` and `log sigma` side by side, and training draws
    `z = mu + sigma * noise`. `adversarial` weighs the encoder's loss against a discriminator.
    """

    def __init__(
        self, encoder: Network, width: int, variational: bool = False, adversarial: float = 0.0
    ) -> None:
        super().__init__()
        self.encoder, self.variational, self.adversarial = encoder, variational, adversarial
        self.width, self.blocks = width, encoder.blocks
        self.discriminator = Discriminator(width) if adversarial else None
        self._penalty: Tensor | float = 0.0

    def forward(
        self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None
    ) -> Tensor:
        out = self.encoder(graph, x)
        z = out[:, : self.width] if self.variational else out
        if not self.training:
            return z
        self._penalty = 0.0
        if self.variational:
            log_sigma = out[:, self.width :].clamp(max=_MOST_LOG_SIGMA)
            self._penalty = kl_divergence(z, log_sigma) / _node_count(graph)
            z = z + log_sigma.exp() * torch.randn_like(z)
        if judge := self.discriminator:
            fooling = self.adversarial * judge.encoder_loss(z)
            self._penalty = self._penalty + fooling + judge.own_loss(z, torch.randn_like(z))
        return z

    def embed(self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        return self(graph, x)

    def by_layers(self, sweep: Sweep, x: Features, embed: bool) -> Tensor:
        return self.encoder.by_layers(sweep, x, embed=False)[:, : self.width]

    def penalty(self) -> Tensor | float:
        penalty, self._penalty = self._penalty, 0.0
        return penalty


def _node_count(graph: Graph | Blocks) -> int:
    """Of the whole graph, even for blocks."""
    first = graph if isinstance(graph, Graph) else graph.graphs[0]
    return first.num_nodes if first.parent is None else len(first.parent.degree)
