"""Training steps on a GPU, against each of PyG's forms: `make gpu`.

`--sums` also times the weighted sum alone, against cuSPARSE on a cached CSR matrix.
"""

import gc
import statistics
import sys
import time

import torch
import with_pyg
import with_vicinal
from measure import RATE
from workloads import WORKLOADS

import vicinal

TARGETS = {
    "gcn": 1.2,
    "sage-mean": None,
    "sage-max-pool": 2,
    "gat": 2,
    "gcn-odd": None,
    "gat-odd": None,
}


def timed(work, repeats=20):
    def once():
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        return time.perf_counter() - start

    for _ in range(4):
        once()
    return 1000 * statistics.median(once() for _ in range(repeats))


def measure(work, arrays, side, variant):
    """Milliseconds for a step, and the peak in MiB of what PyTorch has allocated."""
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    src, dst, x, y = arrays
    net, forward = side.node_model(work, variant, src, dst, "cuda")
    x, y, update = (
        torch.from_numpy(x).cuda(),
        torch.from_numpy(y).cuda(),
        side.optimiser(net.cuda(), RATE),
    )

    def step():
        side.loss(forward(x), y).backward()
        update()

    return timed(step), torch.cuda.max_memory_allocated() / 2**20


def steps():
    print(
        "| Workload | Vicinal | PyG | Its form | Speed-up | Target | MiB: Vicinal / leanest PyG |"
    )
    for name, target in TARGETS.items():
        work, peers = WORKLOADS[name], {}
        arrays = work.arrays()
        ours, memory = measure(work, arrays, with_vicinal, "default")
        for variant in ("csr", "edge-list", "edge-list-compiled"):
            try:
                peers[variant] = measure(work, arrays, with_pyg, variant)
            except (RuntimeError, NotImplementedError, ValueError) as error:
                print(f"{name} {variant} failed: {str(error)[:100]}", file=sys.stderr)
        print(name, peers, file=sys.stderr)
        best, leanest = min(peers, key=peers.get), min(peak for _, peak in peers.values())
        times = f"{ours:.1f} ms | {peers[best][0]:.1f} ms | {best} | {peers[best][0] / ours:.2f}x"
        print(f"| {name} | {times} | {target or ''} | {memory:,.0f} / {leanest:,.0f} |", flush=True)


def sums():
    graph = vicinal.graph.gcn_normalised(vicinal.Graph.from_edges(*WORKLOADS["gcn"].arrays()[:2]))
    parts = (torch.tensor(each, dtype=torch.int32) for each in (graph.indptr, graph.indices))
    matrix = torch.sparse_csr_tensor(*parts, torch.tensor(graph.weight).float()).cuda()
    for width in (16, 40, 128, 256):
        x = torch.randn(graph.num_src, width, device="cuda")
        ours, theirs = (
            timed(lambda x=x: vicinal.ops.aggregate(graph, x)),
            timed(lambda x=x: matrix @ x),
        )
        print(f"| width {width} | {ours:.3f} ms | {theirs:.3f} ms |", flush=True)


if __name__ == "__main__":
    print(torch.cuda.get_device_name(), "PyTorch", torch.__version__)
    steps()
    if "--sums" in sys.argv:
        sums()
