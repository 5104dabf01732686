"""GaAN, ECC, LGNN and Weave against their equations."""

import itertools

import pytest
import torch
from helpers import adjacency, arcs, features, random_graph, randomised, undirected
from scipy.sparse.csgraph import connected_components, shortest_path
from torch.nn import functional as F
from torch.testing import assert_close

import vicinal
from vicinal import Graph, InputError, nn
from vicinal.graph import Inputs, to_undirected
from vicinal.graph.derived import non_backtracking, ring_systems, simple
from vicinal.nn.lgnn import community_loss, overlap
from vicinal.nn.weave import atom_pairs


def test_gaan_equation():
    graph, x = random_graph(directed=True), features(9, 5)
    conv, linked = randomised(nn.GaANConv(5, 4, 3, 2, 6, 7, scale=0.5)), adjacency(graph) > 0
    q, k, v = (f(x).unflatten(1, (3, -1)) for f in (conv.query, conv.key, conv.value))
    scores = 0.5 * torch.einsum("ihc,jhc->ijh", q, k)
    weights = scores.masked_fill(~linked[..., None], -torch.inf).softmax(1).nan_to_num()
    heads = torch.einsum("ijh,jhc->ihc", weights, F.leaky_relu(v, 0.1))
    largest = conv.pool(x).where(linked[..., None], -torch.inf).amax(1).nan_to_num(neginf=0)
    mean = linked.double() @ x / linked.sum(1, keepdim=True).clamp(min=1)
    gates = (conv.gate_own(x) + conv.gate_max(largest) + conv.gate_mean(mean)).sigmoid()
    assert_close(conv(graph, x), conv.own(x) + conv.heard((gates[..., None] * heads).flatten(1)))
    assert_close(conv(graph, x)[8], conv.own(x)[8])


def test_ecc_equation():
    graph, x = random_graph(directed=True), features(9, 3)
    (src, dst), e = graph.edges(), features(graph.num_edges, 2)
    conv = randomised(nn.ECConv(3, 4, 2, [5]))
    labels = torch.zeros(9, 9, 3).double()
    labels[dst, src, :2], labels[range(9), range(9), 2] = e, 1
    a = adjacency(graph) + torch.eye(9)
    filters = torch.einsum("ijb,bco->ijco", conv.filters.shares(labels), conv.filters.bases)
    expected = torch.einsum("ij,jc,ijco->io", a / a.sum(1, keepdim=True), x, filters) + conv.bias
    assert_close(conv(graph, x, e), expected)


def test_ecc_on_a_ring_is_a_circular_convolution():
    ring = arcs(
        *[((k - 1) % 6, k) for k in range(6)], *[((k + 1) % 6, k) for k in range(6)], nodes=6
    )
    conv, x = randomised(nn.ECConv(2, 3, 2, hidden=(), bias=False)), features(6, 2)
    before, after, own, shared = conv.filters.bases
    taps = (torch.stack([before, own, after]) + shared).permute(2, 1, 0)
    expected = F.conv1d(F.pad(x.T[None], (1, 1), "circular"), taps)[0].T / 3
    assert_close(conv(ring, x, torch.eye(2).double().repeat_interleave(6, 0)), expected)


def test_the_non_backtracking_matrix():
    graph = random_graph(edges=18)
    a, b = adjacency(graph), adjacency(non_backtracking(graph))
    degree, t = a.sum(1), 0.3
    assert b.sum() == (degree * (degree - 1)).sum()
    assert b.matrix_power(3).trace() == a.matrix_power(3).trace() > 0
    ihara = (1 - t * t) ** (graph.num_edges // 2 - 9) * (
        torch.eye(9) - t * a + t * t * (degree - 1).diag()
    ).det()
    assert_close((torch.eye(len(b)) - t * b).det(), ihara)
    assert (
        not adjacency(non_backtracking(undirected((0, 1), (1, 2), (1, 3), nodes=4)))
        .matrix_power(2)
        .any()
    )


def test_lgnn_equation():
    graph, given, _ = simple(Inputs(random_graph(), features(9, 3)))
    net, (i, j) = randomised(nn.LGNN(3, 2, width=4, layers=3)), graph.edges()
    a, b = adjacency(graph), ((j[:, None] == i) & (i[:, None] != j)).double()
    starts, ends = F.one_hot(i, 9).T.double(), F.one_hot(j, 9).T.double()
    pm, pd = starts + ends, starts - ends

    def family(s, h):
        return [h, s.sum(1, keepdim=True) * h, s @ h, (s @ s).clamp(max=1) @ h]

    def step(module, terms):
        u = module.linear(torch.cat(terms, 1))
        return module.norm(torch.cat([u[:, :2].relu(), u[:, 2:]], 1))

    x, y = torch.cat([net.project(given), a.sum(1, keepdim=True)], 1), b.sum(1, keepdim=True)
    for node_step, edge_step in zip(net.node_steps, net.edge_steps, strict=True):
        x = step(node_step, [*family(a, x), pm @ y, pd @ y])
        y = step(edge_step, [*family(b, y), pm.T @ x, pd.T @ x])
    assert_close(net(graph, given), net.head(torch.cat([*family(a, x), pm @ y, pd @ y], 1)))


def test_the_community_loss_ignores_names():
    logits, labels = features(20, 3), torch.randint(3, (20,))
    renamings = [torch.tensor(names)[labels] for names in itertools.permutations(range(3))]
    least = min(F.cross_entropy(logits, renamed) for renamed in renamings)
    for renamed in renamings:
        assert_close(community_loss(logits, renamed), least)
        assert overlap(F.one_hot(labels).float(), renamed) == 1


def test_lgnn_finds_two_communities_in_unseen_graphs():
    def draw():
        labels = torch.randint(2, (60,))
        chance = torch.where(labels[:, None] == labels, 0.25, 0.01)
        return to_undirected(
            Graph.from_edges(*(torch.rand(60, 60) < chance).triu(1).nonzero().T, 60)
        ), labels

    net, ones = vicinal.build("lgnn", 1, 2, layers=6), torch.ones(60, 1)
    optimiser, scores = torch.optim.Adam(net.parameters(), 0.02), []
    for _ in range(120):
        graph, labels = draw()
        logits = net(graph, ones)
        scores.append(overlap(logits, labels))
        optimiser.zero_grad()
        community_loss(logits, labels).backward()
        optimiser.step()
    assert sum(scores[-20:]) / 20 > 0.6


def test_a_line_graph_that_would_not_fit_is_refused():
    star = to_undirected(Graph.from_edges(torch.zeros(20_000, dtype=int), torch.arange(1, 20_001)))
    with pytest.raises(InputError, match="line graph would have"):
        non_backtracking(star)


@pytest.mark.parametrize("seed", range(5))
def test_ring_systems_are_what_is_left_without_bridges(seed):
    graph = random_graph(16, 17, seed)
    a, kept = adjacency(graph), adjacency(graph)
    for i, j in a.nonzero():
        cut = a.clone()
        cut[i, j] = cut[j, i] = 0
        kept[i, j] = connected_components(cut.numpy())[0] == connected_components(a.numpy())[0]
    expected, found = connected_components(kept.numpy())[1], ring_systems(graph)
    assert ((expected[:, None] == expected) == (found[:, None] == found)).all()


@pytest.mark.parametrize("most", [2, 0])
def test_atom_pairs(most):
    graph, x = random_graph(edges=10), features(9, 2)
    ends = graph.at_ends(x)
    pairs, _, p = atom_pairs(Inputs(graph, x, ends[0] + ends[1]), most, x)
    distance, (j, i) = torch.tensor(shortest_path(adjacency(graph).numpy())), pairs.edges()
    assert torch.equal(adjacency(pairs) > 0, distance <= (most or 9))
    assert_close(p[:, 2:9].sum(1), distance[i, j])
    assert_close(p[:, :2], (x[i] + x[j]) * (distance[i, j] == 1)[:, None])


def test_weave_module_equation():
    linked = torch.rand(5, 5) < 0.5
    i, j = (linked | linked.T).nonzero().T
    a, p = features(5, 3), torch.randn(5, 5, 2).double()
    p, f = p + p.transpose(0, 1), randomised(nn.WeaveModule(3, 2, 4))
    atoms, states = f(Graph.from_edges(j, i, 5), a, p[i, j])
    assert_close(
        atoms, f.a(torch.cat([f.aa(a), (f.pa(p) * (linked | linked.T)[..., None]).sum(1)], 1))
    )
    one_way = f.ap(torch.cat(torch.broadcast_tensors(a[:, None], a[None]), 2))
    expected = f.p(torch.cat([f.pp(p), one_way + one_way.transpose(0, 1)], 2))
    assert_close(states, expected[i, j])
    assert_close(states, expected[j, i])
