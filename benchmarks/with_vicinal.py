"""The workloads in Vicinal, through the calls that `vicinal train` makes."""

import numpy as np
import torch

import vicinal
from vicinal.graph import Graph, Inputs, batch
from vicinal.tasks import TASKS
from vicinal.training import Schedule
from vicinal.training.adam import Adam


def loss(logits, labels):
    return vicinal.ops.cross_entropy(logits, labels) / len(labels)


def optimiser(net, rate):
    adam = Adam(net, Schedule())
    return lambda: adam.step(rate)


def node_model(work, variant, src, dst):
    graph = Graph.from_edges(src, dst, num_nodes=work.nodes)
    method, _, aggregator = work.method.partition("-")
    own = {"gcn": {}, "gat": {"heads": work.heads}, "sage": {"aggregator": aggregator}}[method]
    sizes = {"hidden": work.hidden, "layers": work.layers, "dropout": work.dropout}
    net = vicinal.build(method, work.features, work.classes, **sizes, **own)
    return net, lambda x: net(graph, x)


def graph_model(work, variant, graphs):
    graph = batch([Graph.from_edges(src, dst, len(x)) for src, dst, x, _ in graphs])
    x = torch.from_numpy(np.concatenate([x for _, _, x, _ in graphs]))
    labels, rng = torch.tensor([y for *_, y in graphs]), np.random.default_rng(0)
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
    prepared = net.prepare(Inputs(graph, x))

    def epoch():
        for part in TASKS["graph"].batches(prepared, rng.permutation(len(graphs)), work.batch_size):
            yield part.run(net.outputs_of), labels[part.items]

    return net, epoch
