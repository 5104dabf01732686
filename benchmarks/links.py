"""The link and rating tasks from CSV files to recommendations, at one size and at ten times that.

Users and items fall into 20 groups, and the items' popularity has a long tail.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from large import measured


def write(path, users):
    rng, items = np.random.default_rng(0), users // 100 * 20
    user = rng.integers(users, size=10 * users)
    item = (rng.random(len(user)) ** 2 * items).astype(int)
    item = np.where(rng.random(len(user)) < 0.8, item // 20 * 20 + user % 20, item)
    rating = np.round(2.5 + (item % 20 == user % 20) + item % 3 / 2 + rng.normal(size=len(user)))
    table = pd.DataFrame({"user": user, "item": item, "rating": rating.clip(1, 5)})
    table.drop_duplicates(["user", "item"]).to_csv(path, index=False)


def main(folder):
    edges, run, out = folder / "edges.csv", folder / "run", folder / "out.csv"
    for users in (10_000, 100_000):
        write(edges, users)
        for task in sys.argv[1:] or ("link", "rating"):
            commands = {
                "train": [
                    "--edges",
                    edges,
                    "--task",
                    task,
                    "--set=epochs=20",
                    "--out",
                    run,
                    "--overwrite",
                ],
                "predict": [run, "--pairs", edges, "--out", out],
                "recommend": [run, "--out", out],
            }
            for name, options in commands.items():
                seconds, peak, _ = measured(
                    sys.executable, "-m", "vicinal", name, *options, "--quiet"
                )
                print(
                    f"| {task} | {users:,} | `{name}` | {seconds:.1f} s | {peak:,.0f} MiB |",
                    flush=True,
                )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
