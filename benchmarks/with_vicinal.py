"""The workloads in Vicinal, through the calls that `vicinal train` makes."""

from functools import cache

import numpy as np
import torch

import vicinal
from vicinal.graph import Graph, Inputs, batch
from vicinal.tasks import TASKS
from vicinal.training import Sampler, Schedule
from vicinal.training.adam import Adam


def loss(logits, labels):
    return vicinal.ops.cross_entropy(logits, labels) / len(labels)


def optimiser(net, rate):
    adam = Adam(net, Schedule())
    return lambda: adam.step(rate)


def node_model(work, variant, src, dst, device="cpu"):
    graph = Graph.from_edges(src, dst, num_nodes=work.nodes)
    method, _, aggregator = work.method.partition("-")
    if method == "sgc":
        net = vicinal.build(method, work.features, work.classes, layers=work.layers)
        prepared = cache(lambda x: net.prepare(Inputs(graph, x)))
        return net, lambda x: net.outputs_of(prepared(x))
    own = {"gat": {"heads": work.heads}, "sage": {"aggregator": aggregator}}.get(method, {})
    sizes = {"hidden": work.hidden, "layers": work.layers, "dropout": work.dropout}
    net = vicinal.build(method, work.features, work.classes, **sizes, **own)
    return net, lambda x: net(graph, x)


def sampled_model(work, variant, src, dst, x, y):
    graph, rng = Graph.from_edges(src, dst, num_nodes=work.nodes), np.random.default_rng(0)
    sizes = {"hidden": work.hidden, "layers": work.layers, "dropout": work.dropout}
    net = vicinal.build("sage", work.features, work.classes, **sizes)
    neighbours = vicinal.sampling.NeighborSampler(graph, work.fanouts)
    sampler = Sampler.of_blocks(neighbours, Inputs(graph, x), x.device, work.batch_size)
    seeds = rng.permutation(work.nodes)[: work.batches * work.batch_size]

    def epoch():
        for part in sampler.batches(rng.permutation(seeds), rng):
            yield part.run(net.outputs_of), y[part.items]

    def only_sampling():
        for items in np.split(rng.permutation(seeds), work.batches):
            yield None, neighbours.sample(items)

    return net, epoch if work.trains else only_sampling


def graph_model(work, variant, graphs):
    graph = batch([Graph.from_edges(src, dst, len(x)) for src, dst, x, _ in graphs])
    x = torch.from_numpy(np.concatenate([x for _, _, x, _ in graphs]))
    labels = torch.tensor([y for *_, y in graphs])
    net = vicinal.build(
        "gin",
        x.shape[1],
        work.classes,
        task="graph",
        hidden=work.hidden,
        layers=work.layers,
        norm="batch",
        jump="concat",
        jump_input=True,
        dropout=0,
        head_dropout=work.dropout,
    )
    return _epochs(work, net, Inputs(graph, x), labels)


def molecule_model(work, variant, graphs):
    graph = batch([Graph.from_edges(src, dst, len(x)) for src, dst, x, *_ in graphs])
    x, bonds = (torch.from_numpy(np.concatenate([g[part] for g in graphs])) for part in (2, 3))
    y = torch.from_numpy(np.stack([y for *_, y in graphs]))
    net = vicinal.build(
        "mpnn",
        x.shape[1],
        y.shape[1],
        task="graph",
        edge_width=bonds.shape[1],
        hidden=work.hidden,
        layers=work.steps,
        edge_hidden=work.edge_hidden,
        readout="set2set",
        readout_steps=work.readout_steps,
        head_layers=2,
    )
    return _epochs(work, net, Inputs(graph, x, bonds), y)


def _epochs(work, net, inputs, labels):
    sampler = Sampler.exact(TASKS["graph"], net.prepare(inputs), work.batch_size)
    rng = np.random.default_rng(0)

    def epoch():
        for part in sampler.batches(rng.permutation(len(labels)), rng):
            yield part.run(net.outputs_of), labels[part.items]

    return net, epoch
