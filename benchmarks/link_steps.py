"""A GAE step, a HAN step and top-10 recommendation, against PyG, DGL and plain PyTorch.

The peers draw negatives without checking that they are not links, which is their quickest way.
"""

import sys

import numpy as np
import torch
from steps import compare, import_dgl, report
from torch.nn import functional as F
from workloads import NodeWorkload, _cached

GRAPHS = {
    "gae-small": NodeWorkload("gcn", 2, nodes=3000, edges=5400),
    "gae-large": NodeWorkload("gcn", 2),
}
HIDDEN, WIDTH, HEADS, PAPERS = 128, 64, 8, 4019


def adam(*modules):
    return torch.optim.Adam(torch.nn.ModuleList(modules).parameters(), 0.01, fused=True)


def gae(work, side):
    src, dst, x, _ = map(torch.from_numpy, work.arrays())
    a, b, count = src[: len(src) // 2], dst[: len(src) // 2], work.nodes
    if side == "vicinal":
        import vicinal
        from vicinal.graph import KnownLinks, Links
        from vicinal.tasks.links import logistic_loss

        graph, links, rng = (
            vicinal.Graph.from_edges(src, dst, count),
            Links.of(a, b, count),
            np.random.default_rng(0),
        )
        net, decode = (
            vicinal.build("gae", work.features, WIDTH, hidden=HIDDEN),
            vicinal.nn.LinkDecoder(WIDTH),
        )
        sampler = vicinal.sampling.NegativeSampler(KnownLinks(links, False))

        def own_loss():
            z = net(graph, x)
            return logistic_loss(decode(z, links), decode(z, sampler.sample(links, rng, both=True)))

        return report(own_loss, adam(net))
    widths = (work.features, HIDDEN), (HIDDEN, WIDTH)
    if side == "dgl":
        dgl = import_dgl()
        graph, layers = (
            dgl.graph((src, dst), num_nodes=count).add_self_loop(),
            [dgl.nn.GraphConv(*own, bias=False) for own in widths],
        )
        linked = dgl.graph((a, b), num_nodes=count)

        def scores():
            z = layers[1](graph, layers[0](graph, x).relu())
            drawn = dgl.graph(tuple(torch.randint(count, (2, len(a)))), num_nodes=count)
            return [dgl.ops.u_dot_v(own, z, z) for own in (linked, drawn)]
    else:
        from torch_geometric import nn, utils

        graph, layers = (
            utils.to_torch_csr_tensor(torch.stack([src, dst]), size=count),
            [nn.GCNConv(*own, cached=True, bias=False) for own in widths],
        )

        def scores():
            z = layers[1](layers[0](x, graph).relu(), graph)
            return [
                (z.index_select(0, u) * z.index_select(0, v)).sum(1)
                for u, v in ((a, b), torch.randint(count, (2, len(a))))
            ]

    def loss():
        linked, unlinked = scores()
        return (F.softplus(-linked).mean() + F.softplus(unlinked).mean()) / 2

    return report(loss, adam(*layers))


def _acm():
    import scipy.sparse as sp
    from auto_sets import DATA

    x, *paths = (
        sp.load_npz(DATA / "acm_hetero" / f"{name}.npz") for name in ("p_feat", "pap", "psp")
    )
    return x.toarray().astype(np.float32), *(np.array(own.nonzero(), np.int64) for own in paths)


def han(side):
    """ACM's papers, with dense features, on both meta-paths, and attention dropout of 0.6."""
    x, *paths = map(torch.from_numpy, _cached("acm", _acm))
    if side == "vicinal":
        import vicinal

        graphs = [vicinal.Graph.from_edges(*own, PAPERS) for own in paths]
        conv = vicinal.nn.HANConv(x.shape[1], WIDTH, 2, HEADS, WIDTH, dropout=0.6)
        return report(lambda: conv(graphs, x).square().mean(), adam(conv))
    if side == "pyg":
        from torch_geometric import nn

        arcs = {("paper", str(place), "paper"): own for place, own in enumerate(paths)}
        conv = nn.HANConv(x.shape[1], WIDTH, (["paper"], list(arcs)), HEADS, dropout=0.6)
        return report(lambda: conv({"paper": x}, arcs)["paper"].square().mean(), adam(conv))
    dgl, linear = import_dgl(), torch.nn.Linear
    graphs, project = [dgl.graph(tuple(own)) for own in paths], linear(x.shape[1], WIDTH)
    convs = [
        dgl.nn.GATConv(WIDTH, WIDTH // HEADS, HEADS, attn_drop=0.6, activation=F.elu) for _ in paths
    ]
    vote = torch.nn.Sequential(linear(WIDTH, WIDTH), torch.nn.Tanh(), linear(WIDTH, 1))

    def loss():
        h = project(x)
        z = torch.stack(
            [conv(graph, h).flatten(1) for conv, graph in zip(convs, graphs, strict=True)], 1
        )
        return (z * vote(z).mean(0).softmax(0)).sum(1).square().mean()

    return report(loss, adam(project, vote, *convs))


def top(side):
    """10,000 users and 50,000 items, with 20 known links a user."""
    users, items = 10_000, 50_000
    z, rated = torch.randn(users + items, WIDTH), torch.randint(items, (users, 20))
    if side == "vicinal":
        from vicinal.graph import KnownLinks, Links
        from vicinal.nn import LinkDecoder
        from vicinal.tasks.ranking import best
        from vicinal.tasks.scorers import Embedded

        known = KnownLinks(
            Links.of(np.arange(users).repeat(20), users + rated.flatten(), len(z)), True
        )
        nodes = np.split(np.arange(len(z)), [users])
        return report(lambda: best(Embedded(z, LinkDecoder(WIDTH)), *nodes, 0, known, 10))
    blocks = list(zip(z[:users].split(128), rated.split(128), strict=True))
    return report(
        lambda: [(own @ z[users:].T).scatter_(1, seen, -torch.inf).topk(10) for own, seen in blocks]
    )


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            sides = dict.fromkeys([*GRAPHS, "han"], ("vicinal", "dgl", "pyg"))
            compare(__file__, sides | {"top": ("vicinal", "pytorch")})
        case ["han" | "top" as name, side]:
            globals()[name](side)
        case [name, side]:
            gae(GRAPHS[name], side)
