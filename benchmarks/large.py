"""A generated graph from files to predictions, with each stage's time and memory.

Memory is the peak of what is resident and not backed by a file. It needs Linux, and 10 GB of disk.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

FEATURES, EDGES_PER_NODE, CLASSES, LABELLED, ROWS_AT_ONCE = 64, 10, 8, 0.0125, 250_000
"""Four fifths of the labelled nodes train, which is 1% of all."""


def write(path, tables):
    kind = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    first = next(tables)
    with kind(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def generate(folder, nodes, form):
    """Power-law degrees. Most edges stay within a class, which each node's features only hint at."""
    rng = np.random.default_rng(0)
    ids, means = rng.permutation(nodes), 0.12 * rng.standard_normal((CLASSES, FEATURES))

    def node_tables():
        for rank in np.array_split(np.argsort(ids), -(-nodes // ROWS_AT_ONCE)):
            x = (means[rank % CLASSES] + rng.standard_normal((len(rank), FEATURES))).round(4)
            label = pa.array(
                np.char.add("c", (rank % CLASSES).astype(str)),
                mask=rng.random(len(rank)) > LABELLED,
            )
            yield pa.table(
                {"id": ids[rank], "label": label} | {f"x{k}": v for k, v in enumerate(x.T)}
            )

    def edge_tables():
        for _ in range(nodes * EDGES_PER_NODE // ROWS_AT_ONCE):
            a, b = (nodes * rng.random((2, ROWS_AT_ONCE)) ** 2).astype(int)
            b = np.where(rng.random(ROWS_AT_ONCE) < 0.7, b - b % CLASSES + a % CLASSES, b) % nodes
            yield pa.table({"source": ids[a], "target": ids[b]})

    write(folder / f"nodes.{form}", node_tables())
    write(folder / f"edges.{form}", edge_tables())


def measured(*command):
    """Seconds, the peak in MiB, and what it printed."""
    started, peak = time.perf_counter(), 0
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            with suppress(OSError):
                lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
                own = [
                    line.split()[1] for line in lines if line.startswith(("RssAnon", "RssShmem"))
                ]
                peak = max(peak, sum(map(int, own)))
            time.sleep(0.02)
        if process.returncode:
            sys.exit(f"{command} failed")
        return time.perf_counter() - started, peak / 1024, process.stdout.read()


def main(folder, nodes, form):
    generate(folder, nodes, form)
    store, run = folder / "store", folder / "run"
    for stage, *arguments in (
        ("prepare", folder, "--out", store),
        (
            "train",
            store,
            "--target=label",
            "--method=sage",
            "--set=epochs=1",
            "--set=batching=sampled",
            "--out",
            run,
        ),
        ("predict", run, store, "--out", folder / "predictions.csv"),
    ):
        seconds, peak, printed = measured(sys.executable, "-m", "vicinal", stage, *arguments)
        print(printed, file=sys.stderr)
        print(f"| {nodes:,} | {form} | `{stage}` | {seconds:.0f} s | {peak:,.0f} MiB |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int, nargs="*", default=[500_000, 5_000_000])
    parser.add_argument("--form", choices=["csv", "parquet"], default="csv")
    options = parser.parse_args()
    for size in options.nodes:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as temporary:
            main(Path(temporary), size, options.form)
