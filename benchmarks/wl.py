"""The WL subtree kernel's matrix, against GraKeL's. Both get their graphs ready built."""

import sys

import numpy as np
from run import PEERS
from without_peers import best_of
from workloads import GraphWorkload

from vicinal.graph import Graph, batch, wl_kernel

ROUNDS = 5


def compare(name):
    import grakel

    graphs = [(src, dst, x.argmax(axis=1)) for src, dst, x, _ in GraphWorkload(5, name).graphs()]
    whole = batch([Graph.from_edges(src, dst, len(labels)) for src, dst, labels in graphs])
    labels, theirs = np.concatenate([labels for *_, labels in graphs]), []
    for src, dst, own in graphs:
        neighbours = {node: src[dst == node].tolist() for node in range(len(own))}
        theirs.append(
            grakel.Graph(neighbours, dict(enumerate(own.tolist())), graph_format="dictionary")
        )
    forms = (
        lambda: wl_kernel(whole, labels, rounds=ROUNDS),
        lambda: grakel.WeisfeilerLehman(n_iter=ROUNDS).fit_transform(theirs),
    )
    np.testing.assert_array_equal(forms[0](), forms[1]())
    ours, peer = map(best_of, forms)
    print(f"| {name} | {ours:.3f} s | {peer:.2f} s | {peer / ours:.1f}x |", flush=True)


if __name__ == "__main__":
    sys.path.append(str(PEERS))
    for name in ("NCI1", "PROTEINS"):
        compare(name)
