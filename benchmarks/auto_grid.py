"""What an expert would try on a node task: auto_grid.py NAME SEED prints each one's outside score.

The grid is GCN, GraphSAGE and no graph, at two widths and two strengths of regularisation. It
uses sparse features where under 2% are set, a cached CSR adjacency, fused Adam and early stopping.
"""

import itertools
import json
import sys
import time

import numpy as np
import scipy.sparse as sp
import torch
from auto_sets import BY_AUC, GRAPHS, OTHER_GRAPHS, blanked
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from torch.nn import functional as F
from torch_geometric import nn as pyg
from torch_geometric import utils


def score(name, y, chances):
    if name in BY_AUC:
        return 100 * roc_auc_score(y, chances[:, 1])
    return 100 * float(np.mean(chances.argmax(1) == y))


class Layer(torch.nn.Module):
    def __init__(self, kind, inputs, outputs):
        super().__init__()
        self.own = torch.nn.Linear(inputs, outputs) if kind != "gcn" else None
        self.conv = pyg.GCNConv(inputs, outputs, cached=True) if kind == "gcn" else None
        if kind == "sage":
            # `SAGEConv` would aggregate the wide sparse features first, which is far slower.
            self.conv = pyg.GCNConv(inputs, outputs, normalize=False, bias=False, aggr="mean")

    def forward(self, x, adjacency):
        heard = 0 if self.conv is None else self.conv(x, adjacency)
        return heard if self.own is None else heard + self.own(x)


def train(name, kind, hidden, dropout, decay, x, adjacency, y, parts):
    torch.manual_seed(0)
    net = torch.nn.ModuleList(
        [Layer(kind, x.shape[1], hidden), Layer(kind, hidden, int(y.max()) + 1)]
    )
    optimiser, best = (
        torch.optim.Adam(net.parameters(), 0.01, weight_decay=decay, fused=True),
        (-1, 0, 0),
    )

    def forward(rate):
        return net[1](F.dropout(net[0](x, adjacency).relu(), rate, rate > 0), adjacency)

    for epoch in range(200):
        optimiser.zero_grad()
        F.cross_entropy(forward(dropout)[parts[0]], y[parts[0]]).backward()
        optimiser.step()
        with torch.no_grad():
            chances = forward(0).softmax(1).numpy()
        if (own := score(name, y[parts[1]].numpy(), chances[parts[1]])) > best[0]:
            best = own, epoch, score(name, y[parts[2]].numpy(), chances[parts[2]])
        if epoch - best[1] >= 30:
            break
    return best[0], best[2]


def main(name, seed):
    edges, features, labels = (GRAPHS | OTHER_GRAPHS)[name]()
    count, hidden = len(labels), blanked(len(labels), seed)
    known = np.random.default_rng(seed).permutation(np.flatnonzero(~hidden))
    parts = known[len(known) // 10 :], known[: len(known) // 10], np.flatnonzero(hidden)
    features = sp.eye_array(count, format="csr") if features is None else features
    if features.shape[1] > 100:
        features = sp.csr_array(features, dtype=np.float32)
        x = torch.sparse_csr_tensor(
            features.indptr, features.indices, features.data, features.shape
        )
        x = x.to_dense() if features.nnz > 0.02 * x.numel() else x
    else:
        features = (features - features.mean(0)) / features.std(0)
        x = torch.tensor(features, dtype=torch.float32)
    arcs = utils.to_undirected(torch.tensor(edges.T, dtype=torch.long), num_nodes=count)
    adjacency, y = (
        utils.to_torch_csr_tensor(arcs, size=count),
        torch.tensor(labels, dtype=torch.long),
    )
    started = time.process_time()
    points = itertools.product(("gcn", "sage", "mlp"), (64, 128), ((0.5, 5e-4), (0.2, 0.0)))
    grid = [
        train(name, kind, width, *strength, x, adjacency, y, parts)
        for kind, width, strength in points
    ]
    found = {"grid_cpu": time.process_time() - started}
    found |= {"grid": max(grid)[1], "grid_in_hindsight": max(own for _, own in grid)}
    linear = LogisticRegression(max_iter=300).fit(features[known], labels[known])
    found["logistic"] = score(name, labels[hidden], linear.predict_proba(features[parts[2]]))
    spread = pyg.LabelPropagation(50, 0.9)(y, adjacency, torch.tensor(~hidden)) + 1e-9
    found["propagation"] = score(
        name, labels[hidden], (spread / spread.sum(1, keepdim=True))[hidden].numpy()
    )
    print(json.dumps(found))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
