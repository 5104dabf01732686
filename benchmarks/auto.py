"""`vicinal train` with its defaults, against a PyG grid and chemprop. A line of JSON for each run.

A quarter of the labels are blanked, and each side is scored on them from outside.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from auto_sets import BY_AUC, GRAPHS, MOLECULES, OTHER_GRAPHS, blanked, molecules, write_graph
from sklearn.metrics import roc_auc_score


def timed(*commands, **variables):
    """The processor and wall time of whole commands, and what the last one printed."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")} | variables
    started, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    for command in commands:
        done = subprocess.run(
            list(map(str, command)), env=environment, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(done.stderr[-2000:])
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
    return {"cpu": cpu, "wall": time.perf_counter() - started}, done.stdout


def vicinal(folder, options):
    found, _ = timed([sys.executable, "-m", "vicinal", "train", *options, "--out", folder / "run"])
    metrics = json.loads((folder / "run" / "metrics.json").read_text())
    found["reported"] = metrics["test"][metrics["main_metric"]]
    found["members"] = {
        own["candidate"]: round(own["weight"], 2) for own in metrics["leaderboard"] if own["weight"]
    }
    return found, pd.read_csv(folder / "run" / "predictions.csv")


def on_graph(name, side, seed, folder):
    if side == "peer":
        command = [sys.executable, Path(__file__).with_name("auto_grid.py"), name, seed]
        found, printed = timed(command, THP_MEM_ALLOC_ENABLE="1")
        return found | json.loads(printed)
    edges, x, y = (GRAPHS | OTHER_GRAPHS)[name]()
    found, table = vicinal(
        folder, write_graph(folder, edges, x, y, hidden := blanked(len(y), seed))
    )
    if name in BY_AUC:
        return found | {"score": 100 * roc_auc_score(y[hidden], table["y_prob_c1"][hidden])}
    return found | {"score": 100 * np.mean(table["y_pred"][hidden] == [f"c{c}" for c in y[hidden]])}


def on_molecules(name, side, seed, folder, chemprop):
    """The error is the RMSE, or 1 - AUC."""
    table = molecules(name)
    hidden, targets = blanked(len(table), seed), list(table)[1:]
    classes = table["y0"].nunique() == 2
    if side == "peer":
        table[~hidden].to_csv(folder / "train.csv", index=False)
        table[hidden][["smiles"]].to_csv(folder / "new.csv", index=False)
        kind = "classification" if classes else "regression"
        found, _ = timed(
            [chemprop, "train", "-i", folder / "train.csv", "-t", kind, "-o", folder],
            THP_MEM_ALLOC_ENABLE="1",
        )
        model = folder / "model_0" / "best.pt"
        timed(
            [
                chemprop,
                "predict",
                "-i",
                folder / "new.csv",
                "-o",
                folder / "out.csv",
                "--model-paths",
                model,
            ]
        )
        guesses = pd.read_csv(folder / "out.csv")[targets].to_numpy()
    else:
        shown = table.copy()
        shown.loc[hidden, targets] = np.nan
        shown.to_csv(folder / "all.csv", index=False, float_format="%g")
        found, out = vicinal(folder, [folder / "all.csv", *(f"--target={own}" for own in targets)])
        guesses = out[[f"{own}_prob_1" if classes else f"{own}_pred" for own in targets]][
            hidden
        ].to_numpy()
    truth = table[targets][hidden].to_numpy()
    if not classes:
        return found | {"error": float(np.sqrt(np.mean((truth - guesses) ** 2)))}
    columns = zip(truth.T, guesses.T, ~np.isnan(truth.T), strict=True)
    return found | {
        "error": 1 - np.mean([roc_auc_score(y[known], own[known]) for y, own, known in columns])
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=[*GRAPHS, *MOLECULES])
    parser.add_argument("--sides", default="vicinal,peer")
    parser.add_argument("--seed", type=int, default=0, help="chooses the blanked rows")
    parser.add_argument("--chemprop", default="chemprop", help="its command")
    arguments = parser.parse_args()
    for name in arguments.sets:
        for side in arguments.sides.split(","):
            with tempfile.TemporaryDirectory() as folder:
                given = name, side, arguments.seed, Path(folder)
                found = (
                    on_molecules(*given, arguments.chemprop)
                    if name in MOLECULES
                    else on_graph(*given)
                )
            found = {
                key: round(own, 4) if isinstance(own, float) else own for key, own in found.items()
            }
            print(json.dumps({"set": name, "side": side} | found), flush=True)


if __name__ == "__main__":
    main()
