"""Time one step of several sides, each in a fresh process of the same script."""

import json
import resource
import subprocess
import sys
import time
import types

import numpy as np
from run import environment_for


def import_dgl():
    sys.modules["dgl.graphbolt"] = types.ModuleType("dgl.graphbolt")
    import dgl

    return dgl


def report(work, optimiser=None):
    """Print the median time of some work, or of a training step on the loss that it gives."""
    seconds = []
    while len(seconds) < 4 or (len(seconds) < 100 and sum(seconds[1:]) < 2):
        started, loss = time.perf_counter(), work()
        if optimiser:
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
        seconds.append(time.perf_counter() - started)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps([float(np.median(seconds[1:])), peak]))


def compare(script, sides_of):
    for workload, sides in sides_of.items():
        for side in sides:
            command, environment = (
                [sys.executable, script, workload, *side.split()],
                environment_for(side.split()[0]),
            )
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            if done.returncode:
                print(f"| {workload} | {side} | failed: {done.stderr.strip()[-150:]} | |")
                continue
            seconds, peak = json.loads(done.stdout.splitlines()[-1])
            print(
                f"| {workload} | {side} | {seconds * 1000:,.1f} ms | {peak:,.0f} MiB |", flush=True
            )
