"""The parts of the peers' models that do not depend on the peer."""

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
