"""Autoencoders, decoders and the rating networks, each against its equation."""

import math

import numpy as np
import pytest
import torch
from helpers import adjacency, features, random_graph, randomised
from torch.nn import functional as F
from torch.testing import assert_close
from torch_geometric import nn as pyg

import vicinal
from vicinal import nn, ops
from vicinal.graph import Graph, KnownLinks, Links, batch, to_undirected
from vicinal.graph.spectra import scaled_laplacian
from vicinal.nn.autoencoders import kl_divergence
from vicinal.nn.rmgcnn import roughness, two_sided_terms
from vicinal.sampling import NegativeSampler
from vicinal.tasks.links import logistic_loss, margin_loss, reconstruction_loss


def smoothing(graph):
    looped = adjacency(graph) + torch.eye(graph.num_nodes)
    root = looped.sum(1).rsqrt()
    return root[:, None] * looped * root


def test_gae_and_vgae_equal_their_equations():
    graph, x = random_graph(), features(9, 5)
    s = smoothing(graph)
    for name in ("gae", "vgae"):
        net = randomised(vicinal.build(name, 5, 3))
        out = s @ (s @ x @ net.encoder.hidden[0].conv.weight.T).relu() @ net.encoder.last.weight.T
        assert_close(net(graph, x), out[:, :3])
    mu, log_sigma = out.chunk(2, dim=1)
    torch.manual_seed(1)
    noise = torch.randn_like(mu)
    torch.manual_seed(1)
    assert_close(net.train()(graph, x), mu + log_sigma.exp() * noise)
    normal = torch.distributions.Normal
    kl = torch.distributions.kl_divergence(normal(mu, log_sigma.exp()), normal(0, 1)).sum(1).mean()
    assert_close(net.penalty(), kl / 9)
    assert_close(kl_divergence(mu, log_sigma), pyg.VGAE(torch.nn.Identity()).kl_loss(mu, log_sigma))


def test_the_exact_loss_is_the_weighted_cross_entropy_and_the_sampled_one_estimates_it():
    graph, z = random_graph(60, 200), (features(60, 4) / 2).requires_grad_()
    m, pairs = graph.num_edges, 60**2
    dense = F.binary_cross_entropy_with_logits(
        z @ z.T, adjacency(graph) + torch.eye(60), pos_weight=torch.tensor((pairs - m) / m).double()
    )
    dense, own = dense * pairs / (2 * (pairs - m)), reconstruction_loss(z, graph)
    assert_close(own, dense)
    assert_close(*(torch.autograd.grad(loss, z)[0] for loss in (own, dense)))

    links, decode = Links.of(*graph.edges(), 60), nn.LinkDecoder(4)
    many = Links.joined([links] * 200)
    drawn = NegativeSampler(KnownLinks(links, False)).sample(many, np.random.default_rng(0), True)
    others = F.softplus(z @ z.T)[adjacency(graph) + torch.eye(60) == 0].mean()
    expected = (F.softplus(-decode(z, links)).mean() + others) / 2
    assert_close(logistic_loss(decode(z, links), decode(z, drawn)), expected, atol=3e-3, rtol=0)


def test_each_adversarial_loss_trains_only_its_own_side():
    judge, z, prior = (
        randomised(nn.Discriminator(3)),
        features(9, 3).requires_grad_(),
        features(9, 3),
    )
    oracle = pyg.ARGA(torch.nn.Identity(), torch.nn.Identity())
    assert_close(judge.encoder_loss(z), oracle.reg_loss(judge.layers(z)), atol=1e-6, rtol=1e-6)
    judge.encoder_loss(z).backward()
    assert z.grad.any() and all(p.grad is None for p in judge.parameters())
    z.grad = None
    judge.own_loss(z, prior).backward()
    assert z.grad is None and all(p.grad is not None for p in judge.parameters())
    for parameter in judge.parameters():
        parameter.data.zero_()
    assert judge.own_loss(z, prior).item() == pytest.approx(2 * math.log(2))
    assert judge.encoder_loss(z).item() == pytest.approx(math.log(2))


@pytest.mark.parametrize("plain", ["gae", "vgae"])
def test_arga_with_no_adversary_is_the_autoencoder(plain):
    tables = vicinal.checks._tables("link") | {"epochs": 5, "progress": False, "baselines": False}
    own = vicinal.fit(**tables, method="arga", adversarial=0, variational=plain == "vgae")
    assert own.predictions.equals(vicinal.fit(**tables, method=plain).predictions)


@pytest.mark.parametrize("form", ["dot", "distmult", "complex"])
def test_decoders_equal_their_equations(form):
    decoder, z = randomised(nn.LinkDecoder(6, form, 3)), features(8, 6)
    links = Links.of(*torch.randint(8, (2, 30)), 8, torch.randint(3, (30,)))
    s, o = z[links.src], z[links.dst]
    expected = (s * o * (decoder.real[links.kind] if form == "distmult" else 1)).sum(1)
    if form == "complex":
        r = torch.complex(decoder.real, decoder.imaginary)[links.kind]
        expected = (
            (torch.complex(*s.chunk(2, 1)) * r * torch.complex(*o.chunk(2, 1)).conj()).sum(1).real
        )
    assert_close(decoder(z, links), expected)
    every = torch.stack([decoder.against(z, z, kind) for kind in range(3)])
    assert_close(every[links.kind, links.src, links.dst], expected)


def test_the_margin_loss_is_zero_exactly_when_all_margins_hold():
    own, others = torch.tensor([3.0, 2.0]), torch.tensor([[2.0, 0.0, 9.0], [1.0, 0.5, -1.0]])
    counted = torch.tensor([[1.0, 1, 0], [1, 1, 1]])
    assert margin_loss(own, others, counted, 1.0) == 0
    assert margin_loss(own, others, counted, 1.25).item() == pytest.approx(
        (0.25 / 2 + 0.25 / 3) / 2
    )


USERS, ITEMS, LEVELS = 6, 5, [1.0, 2.5, 5.0]


@pytest.fixture
def rated():
    """The last user and the last item have no rating."""
    rng = np.random.default_rng(0)
    user, item = np.divmod(rng.choice((USERS - 1) * (ITEMS - 1), 13, replace=False), ITEMS - 1)
    sides = batch([random_graph(USERS, 9), random_graph(ITEMS, 7, seed=1)])
    sides, links = Graph.from_edges(*sides.edges(), 11), Links.of(user, USERS + item, 11)
    return nn.Rated(USERS, links, rng.choice(LEVELS, 13), sides, features(11, 2), np.arange(11))


SCALE = nn.Scale(LEVELS, 3.0, 1.5, USERS, ITEMS, True, True)


@pytest.mark.parametrize(("accumulate", "normalise"), [("stack", "left"), ("sum", "symmetric")])
def test_gcmc_equals_its_equation(rated, accumulate, normalise):
    net = randomised(nn.GCMC(2, SCALE, 6, 4, 3, accumulate=accumulate, normalise=normalise))
    levels = [rated.links[rated.ratings == level].graph for level in LEVELS]
    a = [adjacency(to_undirected(graph)) for graph in levels]
    degree = sum(a).sum(1).clamp(min=1)
    c = degree[:, None] if normalise == "left" else (degree[:, None] * degree).sqrt()
    table = net.table if accumulate == "stack" else net.table.cumsum(1)
    messages = [a[r] / c @ table[:, r] for r in range(3)]
    h = (torch.cat(messages, 1) if accumulate == "stack" else sum(messages)).relu()
    side = adjacency(rated.sides)
    f = (
        net.features(rated.x) + side / side.sum(1, keepdim=True).clamp(min=1) @ net.side_table
    ).relu()
    both = [h @ net.heard[k].T + f @ net.own[k].T for k in (0, 1)]
    assert_close(z := net(rated), torch.cat([both[0][:USERS], both[1][USERS:]]))

    q = torch.einsum("rs,sab->rab", net.decoder.shares, net.decoder.bases)
    chances = torch.einsum("ia,rab,jb->ijr", z, q, z).softmax(2)
    expected, pairs = chances @ torch.tensor(LEVELS).double(), (rated.links.src, rated.links.dst)
    assert_close(net.decoder.against(z, z, 0), expected)
    assert_close(net.decoder(z, rated.links), expected[pairs])
    truth = chances[(*pairs, np.searchsorted(LEVELS, rated.ratings))]
    assert_close(net.loss(z, rated.links, rated.ratings), -truth.log().mean())


def chebyshev(matrix, count):
    terms = [torch.eye(len(matrix)).double(), matrix]
    while len(terms) < count:
        terms.append(2 * matrix @ terms[-1] - terms[-2])
    return terms


def test_the_two_sided_filter_is_the_kronecker_one_and_the_trace_identity_holds():
    rows, columns = (scaled_laplacian(random_graph(n, 12)) for n in (6, 5))
    x, theta = features(6, 5), features(3, 3)
    left, right = chebyshev(adjacency(rows), 3), chebyshev(adjacency(columns), 3)
    kronecker = sum(theta[j, k] * torch.kron(right[k], left[j]) for j in range(3) for k in range(3))
    own = (two_sided_terms(rows, columns, x, 3) @ theta.flatten()).view(6, 5)
    assert_close(own.T.flatten(), kronecker @ x.T.flatten())
    w, h = features(6, 2), features(5, 2)
    laplacian = adjacency(rows) + torch.eye(6)
    assert_close(roughness(rows, w, h), torch.trace(h @ w.T @ laplacian @ w @ h.T))


def test_separable_rmgcnn_equals_its_equation(rated):
    net = randomised(nn.RMGCNN(SCALE, rank=3, hidden=3, terms=3, steps=4))
    matrix, expected = adjacency(scaled_laplacian(rated.sides)), []
    for own, factor, step in zip(
        (slice(USERS), slice(USERS, None)), net.factors, net.diffusions, strict=True
    ):
        cell, state = torch.nn.LSTMCell(3, 3).double(), None
        cell.weight_ih, cell.bias_ih, cell.weight_hh = (
            *step.gates.parameters(),
            step.recurrent.weight,
        )
        cell.bias_hh.data.zero_()
        for _ in range(4):
            terms = torch.cat([t @ factor for t in chebyshev(matrix[own, own], 3)], 1)
            state = cell(step.filters(terms).relu(), state)
            factor = factor + step.change(state[0]).tanh()
        expected.append(factor)
    assert_close(net(rated), torch.cat(expected))


def test_full_rmgcnn_starts_from_half_of_the_ratings_and_refuses_a_large_matrix(rated):
    net = nn.RMGCNN(SCALE, separable=False, hidden=3, steps=2).eval()
    net.start(rated, np.random.default_rng(0))
    guesses = net.decoder(net(rated), rated.links).detach().numpy()
    copied = np.isclose(guesses, rated.ratings)
    assert copied.sum() == 7 and np.allclose(guesses[~copied], SCALE.mean)
    with pytest.raises(vicinal.InputError, match="separable"):
        nn.RMGCNN(SCALE._replace(users=10**5, items=10**5), separable=False)


def test_an_lstm_step_is_pytorchs():
    cell, x, state = torch.nn.LSTMCell(4, 3), torch.randn(5, 4), tuple(torch.randn(2, 5, 3))
    gates = x @ cell.weight_ih.T + state[0] @ cell.weight_hh.T + cell.bias_ih + cell.bias_hh
    assert_close(ops.lstm_step(gates, state[1]), cell(x, state))
