"""Time whole commands, from process start to exit, on generated files: commands.py [NODES ...]."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from workloads import WORKLOADS

FEATURES, EDGES_PER_NODE, EPOCHS = 32, 7, 10


def timed(label, *arguments, **variables):
    command = [sys.executable, "-m", "vicinal", *map(str, arguments)]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | variables)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label} failed")
    print(
        f"| {label} | {time.perf_counter() - started:.2f} s | {usage.ru_maxrss / 1024:,.0f} MiB |",
        flush=True,
    )


def write_tables(folder, nodes):
    work = replace(WORKLOADS["gcn"], nodes=nodes, edges=EDGES_PER_NODE * nodes, features=FEATURES)
    src, dst, x, y = work.arrays()
    ids = pa.array(np.char.add("n", np.arange(nodes).astype(str)))
    columns = {"id": ids, "label": np.char.add("c", y.astype(str))} | {
        f"x{k}": v for k, v in enumerate(x.T)
    }
    pyarrow.csv.write_csv(pa.table(columns), folder / "nodes.csv")
    ends = {"source": ids.take(src[src < dst]), "target": ids.take(dst[src < dst])}
    pyarrow.csv.write_csv(pa.table(ends), folder / "edges.csv")


def main(folder, sizes):
    timed("`--help`", "--help")
    subprocess.run(
        [sys.executable, "-m", "vicinal", "example", folder / "demo"],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    for label in ("with no kernel compiled", "again"):
        arguments = (
            "train",
            folder / "demo",
            "--target=plan",
            "--quiet",
            "--overwrite",
            "--out",
            folder / "run",
        )
        timed(f"`train` on the example, {label}", *arguments, NUMBA_CACHE_DIR=str(folder / "cache"))
    for nodes in sizes:
        # In another process, whose memory the commands would otherwise be charged with.
        subprocess.run([sys.executable, __file__, "--write", folder, str(nodes)], check=True)
        options = (
            "--target=label",
            "--method=sage",
            f"--set=epochs={EPOCHS}",
            "--quiet",
            "--overwrite",
            "--no-baselines",
        )
        timed(
            f"`train`, {EPOCHS} epochs, {nodes:,} nodes",
            "train",
            folder,
            *options,
            "--out",
            folder / "run",
        )
        timed(
            f"`predict`, {nodes:,} nodes",
            "predict",
            folder / "run",
            folder,
            "--quiet",
            "--out",
            folder / "p.csv",
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        write_tables(Path(sys.argv[2]), int(sys.argv[3]))
    else:
        with tempfile.TemporaryDirectory() as temporary:
            main(Path(temporary), [int(size) for size in sys.argv[1:]] or [50_000, 500_000])
