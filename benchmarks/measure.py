"""Time one side on one workload in this process: measure.py WORKLOAD SIDE VARIANT."""

import importlib
import itertools
import json
import resource
import statistics
import sys
import time

import torch
from torch.nn import functional as F
from workloads import WORKLOADS, MoleculeWorkload, NodeWorkload, SampledWorkload

# At a usual rate, random labels kill ReLU units, which would flatter kernels that skip zeros.
RATE = 1e-5
WARM_UP_BATCHES = 60


def measure(work, side, variant):
    torch.manual_seed(0)
    if isinstance(work, SampledWorkload):
        src, dst, x, y = work.arrays()
        net, batches = side.sampled_model(work, variant, src, dst, *map(torch.from_numpy, (x, y)))
        del src, dst
    elif isinstance(work, NodeWorkload):
        src, dst, x, y = work.arrays()
        net, forward = side.node_model(work, variant, src, dst)
        x, y = torch.from_numpy(x), torch.from_numpy(y)

        def batches():
            yield forward(x), y
    else:
        model = side.molecule_model if isinstance(work, MoleculeWorkload) else side.graph_model
        net, batches = model(work, variant, work.graphs())
    loss = F.mse_loss if isinstance(work, MoleculeWorkload) else side.loss
    update = side.optimiser(net, RATE)

    def timed(most=None):
        start = time.perf_counter()
        for logits, labels in itertools.islice(batches(), most):
            if logits is not None:
                loss(logits, labels).backward()
                update()
        return (time.perf_counter() - start) / getattr(work, "batches", 1)

    for _ in range(max(2, work.repeats // 4)):
        timed(WARM_UP_BATCHES)
    seconds = statistics.median(timed() for _ in range(work.repeats))
    return {
        "seconds": seconds,
        "peak_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "parameters": sum(parameter.numel() for parameter in net.parameters()),
    }


if __name__ == "__main__":
    workload, side, variant = sys.argv[1:]
    result = measure(WORKLOADS[workload], importlib.import_module(f"with_{side}"), variant)
    print(json.dumps(result))
