"""The parts of the peers' models that do not depend on the peer."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional as F

loss = F.cross_entropy


def optimiser(net, rate):
    adam = torch.optim.Adam(net.parameters(), lr=rate, fused=True)

    def update():
        adam.step()
        adam.zero_grad()

    return update


class PlainStack(nn.Module):
    def __init__(self, convs, dropout, call):
        super().__init__()
        self.convs, self.dropout, self.call = nn.ModuleList(convs), dropout, call

    def forward(self, x):
        for conv in self.convs[:-1]:
            x = F.dropout(F.relu(self.call(conv, x)), self.dropout)
        return self.call(self.convs[-1], x)


def plain_mlp(work):
    layers = [nn.Linear(a, b) for a, b in pairwise(work.widths)]
    return PlainStack(layers, work.dropout, lambda layer, x: layer(x))


def gin_mlp(inputs, outputs):
    return nn.Sequential(
        nn.Linear(inputs, outputs, bias=False),
        nn.BatchNorm1d(outputs),
        nn.ReLU(inplace=True),
        nn.Linear(outputs, outputs, bias=False),
        nn.BatchNorm1d(outputs),
        nn.ReLU(inplace=True),
    )


class GINClassifier(nn.Module):
    def __init__(self, convs, width, work, call):
        super().__init__()
        self.convs, self.call = convs, call
        self.head = nn.Sequential(nn.Dropout(work.dropout), nn.Linear(width, work.classes))

    def forward(self, x, structure, pool, membership):
        states = [x]
        for conv in self.convs:
            states.append(self.call(conv, states[-1], structure))
        return self.head(pool(torch.cat(states, dim=1), membership))


class EdgeNetworkMPNN(nn.Module):
    """Gilmer's model. `listen(network, bonds, structure)` gives a function from states to messages.

    The graphs are undirected, so the messages against the arcs can also run along them.
    """

    def __init__(self, work, atoms, bonds, targets, listen, set2set):
        super().__init__()
        width, self.work, self.listen, self.set2set = work.hidden, work, listen, set2set
        self.networks = nn.ModuleList(
            nn.Sequential(
                nn.Linear(bonds, work.edge_hidden), nn.ReLU(), nn.Linear(work.edge_hidden, width**2)
            )
            for _ in range(2)
        )
        self.gru, self.project = nn.GRUCell(2 * width, width), nn.Linear(width + atoms, width)
        self.head = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, targets))

    def forward(self, x, bonds, structure, pool):
        h = F.pad(x, (0, self.work.hidden - x.shape[1]))
        listeners = [self.listen(network, bonds, structure) for network in self.networks]
        for _ in range(self.work.steps):
            h = self.gru(torch.cat([heard(h) for heard in listeners], dim=1), h)
        return self.head(pool(self.set2set, self.project(torch.cat([h, x], dim=1))))
