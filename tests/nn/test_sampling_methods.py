import itertools

import numpy as np
import pytest
import torch
from helpers import adjacency, features, random_graph, randomised
from torch.nn import functional as F
from torch.testing import assert_close

from vicinal import methods, nn, ops, scratch
from vicinal.graph import Inputs, SparseRows, block, gcn_normalised
from vicinal.graph.blocks import cut
from vicinal.graph.sparse import dense
from vicinal.nn.sampled_gcn import controlled
from vicinal.ops import constants
from vicinal.sampling import AdaptiveSampler, Walks, layers, walk_neighbourhoods
from vicinal.training.inference import Chunks

CPU = torch.device("cpu")


def set_up(name, graph, x, **settings):
    method = methods.find(name)
    options = method.options(hidden=4, bias=True, **{"dropout": 0.0} | settings)
    net = randomised(method.build(methods.Shape(x.shape[1], 3), options)).to(x.dtype)
    return net, method.sampler(options, net, Inputs(graph, x), CPU, 100)


def in_whole_graph(matrix, nodes, count):
    rows = adjacency(matrix)
    return rows.new_zeros(len(rows), count).index_add(1, torch.as_tensor(nodes), rows)


@pytest.mark.parametrize("form", [lambda x: x, SparseRows.of])
def test_features_are_aggregated_in_chunks(form, monkeypatch):
    monkeypatch.setattr(scratch, "most_kept", lambda: 4000)
    graph, x = random_graph(50, 120, weighted=True), features(50, 6).relu()
    assert_close(dense(constants.aggregated(graph, form(x))), adjacency(gcn_normalised(graph)) @ x)


def test_fastgcn_follows_its_equation():
    graph, x, seeds = random_graph(12, 25), features(12, 5), np.array([4, 1])
    net, sampler = set_up("fastgcn", graph, x, samples=9)
    batch = sampler.draw(seeds, 0)
    blocks = batch.inputs[0]
    sampled = in_whole_graph(gcn_normalised(blocks.graphs[1]), blocks.input_nodes, 12)
    first, last = net.hidden[0].conv, net.last
    h = F.linear(adjacency(gcn_normalised(graph)) @ x, first.weight, first.bias).relu()
    assert sampled.any()
    assert_close(batch.run(net.outputs_of), F.linear(sampled @ h, last.weight, last.bias))


def test_asgcn_is_unbiased_and_its_penalty_has_the_variances_gradient(monkeypatch):
    graph, x, seeds, t = random_graph(8, 9, weighted=True), features(8, 5), np.array([2, 0]), 2
    net, sampler = set_up("asgcn", graph, x, samples=t, exact_first=True, variance=1)
    matrix, nodes = adjacency(gcn_normalised(graph)), torch.tensor(block(graph, seeds).nodes)
    p = F.normalize(matrix[seeds], p=1)[:, nodes]
    q = F.normalize(((x[nodes] @ net.scoring[0][0]).abs() + net.floor) * p.sum(0), p=1, dim=0)
    first = net.hidden[0].conv
    h = F.linear(matrix @ x, first.weight, first.bias).relu().detach()
    f = p[:, :, None] * h[nodes]
    variance = ((f.square().sum(2) / q).sum(1) - f.sum(1).square().sum(1)).mean() / t
    mean = gradient = 0
    for outcome in itertools.product(range(len(nodes)), repeat=t):

        def fixed(chance, count, key, outcome=outcome):
            np.testing.assert_allclose(chance[:-1], q.detach())
            return np.bincount(outcome, minlength=len(chance))

        monkeypatch.setattr(layers, "draw_from", fixed)
        chance, out = q[list(outcome)].prod().item(), sampler.draw(seeds, 0).run(net.outputs_of)
        mean = mean + chance * out
        gradient = gradient + chance * torch.autograd.grad(net.penalty(), net.scoring[0])[0]
    assert_close(mean, net(graph, x)[seeds])
    assert gradient.abs().sum() > 0
    assert_close(gradient, torch.autograd.grad(variance, net.scoring[0])[0])


def test_the_ideal_distribution_has_no_variance():
    graph, h = random_graph(8, 20), torch.rand(8).double() + 0.1
    sampler = AdaptiveSampler(graph, [2], chance=lambda nodes, reach: reach * h.numpy()[nodes])
    for _ in range(5):
        blocks = sampler.sample([3])
        estimate = adjacency(gcn_normalised(blocks.graphs[0])) @ h[blocks.input_nodes]
        assert_close(estimate, adjacency(gcn_normalised(graph))[[3]] @ h)


def test_the_control_variate_is_unbiased_and_exact_with_a_true_history():
    graph, h, target = random_graph(8, 22, weighted=True), features(8, 3), np.array([3], np.int32)
    arcs, exact = range(*graph.indptr[3:5]), adjacency(gcn_normalised(graph))[[3]] @ h
    assert len(arcs) > 2
    draws = [
        cut(graph, target, np.array([0, 2]), np.array(pair), np.full(2, len(arcs) / 2))
        for pair in itertools.combinations(arcs, 2)
    ]

    def estimates(history):
        whole = block(graph, target)
        return torch.stack([controlled(d, whole, h[d.nodes], history.clone()) for d in draws])

    assert_close(estimates(features(8, 3)).mean(0), exact)
    assert_close(estimates(h), exact.expand(len(draws), 1, 3))
    plain = [ops.aggregate(gcn_normalised(d.graph), h[d.nodes]) for d in draws]
    assert_close(estimates(torch.zeros_like(h)), torch.stack(plain))


def test_vrgcn_is_exact_after_a_sweep_for_each_layer():
    graph, x, nodes = random_graph(20, 60), torch.randn(20, 5), np.arange(20)
    net, sampler = set_up("vrgcn", graph, x, layers=3)
    sweeps = [
        torch.cat([sampler.draw(own, key).run(net.outputs_of) for own in np.split(nodes, 4)])
        for key in range(3)
    ]
    assert not torch.allclose(sweeps[0], net(graph, x), atol=1e-3)
    assert_close(sweeps[2], net(graph, x), atol=1e-4, rtol=1e-4)


def test_cvd_follows_its_equation(monkeypatch):
    graph, x, seeds = random_graph(10, 40), torch.randn(10, 5), np.array([3, 6])
    net, sampler = set_up("vrgcn", graph, x, dropout=0.5, neighbours=3)
    history = net.hidden[0].history.normal_().clone()
    batch, mask = sampler.draw(seeds, 0), 2.0 * (torch.rand(10, 4) < 0.5)
    drawn = batch.inputs.layers[0][0]
    monkeypatch.setattr(ops, "activate", lambda out, dropout: out.relu() * mask[drawn.nodes])
    out = batch.run(net.train().outputs_of)

    matrix, first = adjacency(gcn_normalised(graph)).float(), net.hidden[0].conv
    mu = F.linear(matrix @ x, first.weight, first.bias).relu()
    ratio = torch.tensor(graph.degree[seeds, None] / 2).float()
    assert (ratio > 1).all()
    chosen, own = in_whole_graph(drawn.graph, drawn.nodes, 10) > 0, torch.eye(10)[seeds]
    estimate = (
        (matrix[seeds] * (own + chosen * ratio.sqrt())) @ (mu * mask - mu)
        + (matrix[seeds] * (own + chosen * ratio)) @ (mu - history)
        + matrix[seeds] @ history
    )
    assert_close(out, F.linear(estimate, net.last.weight, net.last.bias))
    assert_close(net.hidden[0].history[drawn.nodes], mu[drawn.nodes])


def test_pinsage_follows_its_equation_whole_and_layer_by_layer():
    graph, x = random_graph(15, 30), features(15, 5)
    net = randomised(methods.build("pinsage", 5, 3, hidden=6, neighbours=4))
    alpha, h = adjacency(walk_neighbourhoods(graph, Walks(neighbours=4))), x
    for conv in (layer.conv for layer in net.stack.hidden):
        both = torch.cat([h, alpha @ conv.pool(h).relu()], dim=1)
        weight = torch.cat([conv.self_weight, conv.weight], dim=1)
        h = F.normalize(F.linear(both, weight, conv.bias).relu())
    expected = net.head[-1](net.head[0](h).relu())
    assert_close(net(graph, x), expected)
    sweep = Chunks(net.prepare(Inputs(graph, x)), CPU, most=12)
    assert_close(net.by_layers(sweep, x, embed=False), expected)


def test_equal_importance_is_graphsages_mean_pool():
    graph, x = random_graph(), features(9, 5)
    ours, sage = randomised(nn.PinSageConv(5, 4, 6)), nn.SAGEConv(5, 4, "mean-pool", 6).double()
    sage.load_state_dict(ours.state_dict())
    assert_close(ours(graph, x), sage(graph, x))
