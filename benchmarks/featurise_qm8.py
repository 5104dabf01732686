"""Store QM8 as arrays, so that every side gets the same features: featurise_qm8.py OUT."""

import os
import sys
from pathlib import Path

import numpy as np

from vicinal.data.cells import numbers
from vicinal.data.read import read
from vicinal.data.source import Request

source = read(Request(data=Path(os.environ["VICINAL_DATA"]) / "qm8" / "qm8.csv.gz"))
graph, y = source.graph, np.stack([numbers(column).values for column in source.graphs], axis=1)
start = graph.offsets[graph.membership.targets[graph.targets]]
np.savez(
    sys.argv[1],
    nodes=graph.offsets[1:-1],
    arcs=graph.indptr[graph.offsets[1:-1]],
    src=graph.indices - start,
    dst=graph.targets - start,
    atoms=source.nodes["atoms"].values.astype(np.float32),
    bonds=source.edges["bonds"].values[graph.order].astype(np.float32),
    y=((y - y.mean(axis=0)) / y.std(axis=0)).astype(np.float32),
)
