"""Run Vicinal, DGL and PyG side by side, each in a fresh process: `make benchmark`."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from workloads import WORKLOADS, GraphWorkload, MoleculeWorkload, SampledWorkload

HERE = Path(__file__).parent
PEERS = HERE / ".peers"


def configurations(work, every):
    """The (side, variant) pairs to time. `every` adds those that have never been the fastest."""
    if isinstance(work, SampledWorkload):
        # PyG's samplers need compiled add-ons that PyPI does not have.
        return [("vicinal", "default"), ("dgl", "0-workers"), ("dgl", "1-workers")]
    if isinstance(work, MoleculeWorkload):
        slower = [("pyg", "layers"), ("dgl", "layers"), ("pyg", "shared-compiled")] * every
        return [("vicinal", "default"), ("dgl", "shared"), ("pyg", "shared"), *slower]
    small = isinstance(work, GraphWorkload) or work.nodes < 10_000
    needs_list = getattr(work, "method", "") in ("gat", "chebnet")
    usual = "edge-list" if needs_list or isinstance(work, GraphWorkload) else "csr"
    pairs = [("vicinal", "default"), ("dgl", "layers"), ("pyg", usual)]
    if every or small:
        pairs += [("pyg", "edge-list"), ("pyg", "edge-list-compiled")]
    if every and getattr(work, "method", "") == "gcn":
        pairs += [("dgl", "cached-norm"), ("pyg", "csr-compiled")]
    return list(dict.fromkeys(pairs))


def environment_for(side):
    environment = {
        key: value
        for key, value in os.environ.items()
        if key not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }
    if side != "vicinal":
        environment["THP_MEM_ALLOC_ENABLE"] = "1"
    if side == "dgl":
        environment |= {"PYTHONPATH": str(PEERS), "DGLBACKEND": "pytorch"}
    return environment


def measure(name, side, variant):
    command = [sys.executable, str(HERE / "measure.py"), name, side, variant]
    done = subprocess.run(command, env=environment_for(side), capture_output=True, text=True)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        print(f"{name} {side} {variant} failed: {cause[:200]}", file=sys.stderr)
        return None
    result = json.loads(done.stdout.splitlines()[-1])
    print(name, side, variant, result, file=sys.stderr, flush=True)
    return result


def compare(name, rounds, every):
    """Each side's best round. After the first, only Vicinal and its fastest peer run again."""
    pairs, runs = configurations(WORKLOADS[name], every), {}
    wanted = dict.fromkeys(side for side, _ in pairs)
    for _ in range(rounds):
        for pair in pairs:
            if result := measure(name, *pair):
                runs.setdefault(pair, []).append(result)
        sides = {side for side, _ in runs}
        if sides != set(wanted):
            sys.exit(f"{name}: a side did not run, so there is nothing to compare.")
        best = {
            pair: {key: min(run[key] for run in own) for key in own[0]}
            for pair, own in runs.items()
        }
        ranked = sorted(best, key=lambda pair: best[pair]["seconds"])
        pairs = [("vicinal", "default"), next(pair for pair in ranked if pair[0] != "vicinal")]
    return [
        {
            key: min(own[key] for pair, own in best.items() if pair[0] == side)
            for key in best[pairs[0]]
        }
        for side in wanted
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"default: all of {', '.join(WORKLOADS)}")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--every", action="store_true", help="also time the peers' slower forms")
    arguments = parser.parse_args()
    print("| Workload | Vicinal | DGL | PyG | Speed-up | Target | MiB: Vicinal / DGL / PyG |")
    print("|---|---|---|---|---|---|---|")
    for name in arguments.workloads or WORKLOADS:
        ours, *peers = sides = compare(name, arguments.rounds, arguments.every)
        ratio = min(peer["seconds"] for peer in peers) / ours["seconds"]
        times = " | ".join([*(f"{side['seconds'] * 1000:,.1f} ms" for side in sides), ""][:3])
        memory = " / ".join(f"{side['peak_mib']:,.0f}" for side in sides)
        target = f"{WORKLOADS[name].target}x" + " (short)" * (ratio < WORKLOADS[name].target)
        print(f"| {name} | {times} | {ratio:.2f}x | {target} | {memory} |", flush=True)


if __name__ == "__main__":
    main()
