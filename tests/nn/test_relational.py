import numpy as np
import pytest
import torch
from helpers import adjacency, features, random_graph, randomised
from torch.nn import functional as F
from torch.testing import assert_close
from torch_geometric import nn as pyg

from vicinal import InputError, nn
from vicinal.graph import Graph, SparseRows, meta_paths

N, R = 12, 4


@pytest.fixture
def typed():
    """The last relation has no edges."""
    graph = random_graph(N, 50, directed=True)
    return graph, torch.randint(R - 1, (graph.num_edges,))


def by_relation(graph, kinds):
    src, dst = graph.edges()
    return [
        adjacency(Graph.from_edges(src[kinds == r], dst[kinds == r], graph.num_nodes))
        for r in range(R)
    ]


def means(graph, kinds):
    return [a / a.sum(1, keepdim=True).clamp(min=1) for a in by_relation(graph, kinds)]


def matrices(conv):
    if conv.shares is not None:
        return torch.einsum("rb,bio->rio", conv.shares, conv.weights[0])
    return [torch.block_diag(*(w[r] for w in conv.weights)) for r in range(R)]


@pytest.mark.parametrize("form", [{}, {"bases": 2}, {"blocks": 3}])
@pytest.mark.parametrize(("width", "sparse"), [(7, False), (7, True), (600, True)])
def test_rgcn_equals_its_equation(typed, form, width, sparse):
    conv, x = randomised(nn.RGCNConv(width, 5, R, **form)), features(N, width).relu()
    heard = sum(a @ x @ w for a, w in zip(means(*typed), matrices(conv), strict=True))
    out = conv(typed[0], SparseRows.of(x) if sparse else x, typed[1])
    assert_close(out, x @ conv.self_weight.T + conv.bias + heard)
    one_hot = F.one_hot(typed[1], R).float()
    assert_close(conv.float()(typed[0], x.float(), one_hot).double(), out, atol=1e-4, rtol=1e-4)


def test_rgcn_can_divide_by_all_of_a_nodes_arcs(typed):
    conv, x = randomised(nn.RGCNConv(3, 5, R, normalise="total")), features(N, 3)
    heard = sum(a @ x @ w for a, w in zip(by_relation(*typed), conv.weights[0], strict=True))
    heard = heard / adjacency(typed[0]).sum(1, keepdim=True).clamp(min=1)
    assert_close(conv(typed[0], x, typed[1]), x @ conv.self_weight.T + conv.bias + heard)


@pytest.mark.parametrize(
    ("own", "theirs"),
    [({}, {}), ({"bases": 2}, {"num_bases": 2}), ({"blocks": 2}, {"num_blocks": 2})],
)
def test_rgcn_equals_pyg(typed, own, theirs):
    conv, x = randomised(nn.RGCNConv(6, 4, R, **own)), features(N, 6)
    oracle = pyg.RGCNConv(6, 4, R, **theirs).double()
    oracle.root.data, oracle.bias.data = conv.self_weight.T, conv.bias
    oracle.weight.data = torch.stack(list(conv.weights), 1) if "blocks" in own else conv.weights[0]
    if "bases" in own:
        oracle.comp.data = conv.shares
    assert_close(conv(typed[0], x, typed[1]), oracle(x, torch.stack(typed[0].edges()), typed[1]))


def test_a_lookup_equals_the_identity_and_keeps_only_rows_that_are_read(typed):
    (graph, kinds), identity = typed, torch.eye(N).double()
    conv, whole = nn.RGCNConv(N, 3, R, lookup=True), randomised(nn.RGCNConv(N, 3, R))
    conv.bind(graph, SparseRows.of(identity), kinds)
    assert len(conv.table) == len(set(zip(kinds.tolist(), graph.edges()[0].tolist(), strict=True)))
    conv = randomised(conv)
    whole.self_weight, whole.bias = conv.self_weight, conv.bias
    whole.weights[0].data.zero_().view(-1, 3)[conv.slots] = conv.table.data
    other = random_graph(N, 40, seed=5, directed=True)
    for given, own in (typed, (other, torch.randint(R, (other.num_edges,)))):
        assert_close(conv(given, SparseRows.of(identity), own), whole(given, identity, own))


def test_relations_that_are_edited_in_place_are_not_stale(typed):
    (graph, kinds), conv, x = typed, randomised(nn.RGCNConv(3, 2, R)), features(N, 3)
    before = conv(graph, x, kinds)
    kinds.add_(1)
    assert not torch.allclose(conv(graph, x, kinds), before)
    with pytest.raises(InputError, match="outside the range"):
        conv(graph, x, kinds + 1)


def test_cln_equals_its_equation(typed):
    conv, h = randomised(nn.CLNConv(5, R, z=2)), features(N, 5)
    heard = sum(a @ h @ v for a, v in zip(means(*typed), conv.context, strict=True))
    candidate, gate = (conv.own(h) + heard / 2).chunk(2, dim=1)
    expected = gate.sigmoid() * candidate.relu() + (1 - gate.sigmoid()) * h
    assert_close(conv(typed[0], h, typed[1]), expected)
    conv.own.bias.data[5:] = -100
    assert_close(conv(typed[0], h, typed[1]), h)


def test_shared_columns_have_as_many_weights_at_any_depth():
    def count(**options):
        return sum(p.numel() for p in nn.CLN(4, 2, R, **options).parameters())

    assert count(layers=2) == count(layers=9) < count(layers=2, shared=False)


def test_a_meta_path_is_the_binarised_product(typed):
    a = by_relation(*typed)
    graph, path = typed[0], [[0], [1, 2]]
    found = meta_paths.along(graph, typed[1].numpy(), path)
    assert torch.equal(adjacency(found), ((a[1] + a[2]) @ a[0] > 0).double())
    assert meta_paths.reach(graph, typed[1].numpy(), path) >= found.num_edges > 0


def test_a_meta_path_that_cannot_fit_is_refused_before_it_is_made():
    leaves = np.arange(1, 300_001)
    star = Graph.from_edges([*leaves, *leaves * 0], [*leaves * 0, *leaves])
    with pytest.raises(InputError, match="metapaths"):
        meta_paths.along(star, np.repeat([0, 1], len(leaves)), [[0], [1]])


def test_han_equals_its_equation():
    graphs, x = [random_graph(N, 20, seed) for seed in (1, 2)], features(N, 5)
    conv = randomised(nn.HANConv(5, 6, paths=2, heads=2, query_width=4))
    h, z = (x @ conv.weight.T).view(N, 2, 3), []
    for path, graph in enumerate(graphs):
        scores = (h * conv.target[path]).sum(2)[:, None] + (h * conv.source[path]).sum(2)
        absent = (adjacency(graph) + torch.eye(N))[:, :, None] == 0
        alpha = F.leaky_relu(scores, 0.2).masked_fill(absent, -torch.inf).softmax(dim=1)
        z.append(F.elu(torch.einsum("ijk,jkc->ikc", alpha, h)).flatten(1))
        looped, weights = conv.neighbour_weights(graph, x, path)
        assert_close(weights, alpha[looped.edges()[::-1]])
    reached = sum(map(adjacency, graphs)).sum(1) > 0
    beta = torch.stack([(conv.summary(own).tanh() @ conv.query.T)[reached].mean() for own in z])
    out, found = conv.attend(graphs, x)
    assert_close(found[0], beta := beta.softmax(0))
    assert_close(out, beta[0] * z[0] + beta[1] * z[1])
    conv.query.data.zero_()
    assert_close(conv(graphs, x), (z[0] + z[1]) / 2)
