"""From a SMILES file to a file of predictions, against chemprop: molecules.py PATH_OF_CHEMPROP.

Both models are trained briefly on ESOL, and have about 320,000 parameters. The molecules are
Tox21's, each joined to one of a few groups until there are enough. A last argument, `--tenfold`,
also predicts ten times as many.
"""

import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from large import measured

import vicinal

COUNT = 100_000
GROUPS = ["C", "O", "N", "F", "Cl", "CC", "CO", "CN", "N#C", "OC", "NC", "CCC", "CS", "CCO", "FC"]
MODELS = {"gin": {"hidden": 192}, "mpnn": {"hidden": 58}}


def molecules(data):
    from rdkit import Chem, rdBase

    known = pd.read_csv(data / "tox21" / "tox21.csv")["smiles"]
    with rdBase.BlockLogs():
        joined = (group + smiles for group in ["", *GROUPS] for smiles in known)
        return list(itertools.islice(filter(Chem.MolFromSmiles, joined), COUNT))


def main(folder, chemprop):
    data = Path(os.environ["VICINAL_DATA"])
    esol = pd.read_csv(data / "esol" / "delaney-processed.csv")
    esol = esol.assign(y=esol["measured log solubility in mols per litre"])[["smiles", "y"]]
    esol.to_csv(folder / "train.csv", index=False)
    smiles, source, out = molecules(data), folder / "molecules.csv", folder / "out.csv"
    assert len(smiles) == COUNT

    def report(label, *command):
        seconds, peak, _ = measured(*command)
        print(f"| {label} | {seconds:.1f} s | {peak:,.0f} MiB |", flush=True)

    for method, settings in MODELS.items():
        model = vicinal.fit(
            esol, target="y", method=method, epochs=2, out=folder / method, **settings
        )
        for times in (1, 10) if method == "gin" and "--tenfold" in sys.argv else (1,):
            pd.DataFrame({"smiles": smiles * times}).to_csv(source, index=False)
            label = f"`{method}`, {model.describe()['parameters']:,} parameters, {times * COUNT:,} molecules"
            report(
                label,
                sys.executable,
                "-m",
                "vicinal",
                "predict",
                folder / method,
                source,
                "--out",
                out,
            )
    os.environ["THP_MEM_ALLOC_ENABLE"] = "1"
    training = "-i", folder / "train.csv", "-o", folder / "peer", "--epochs", "3"
    subprocess.run([chemprop, "train", *training], check=True, capture_output=True)
    files = "-i", source, "-o", out, "--model-paths", folder / "peer" / "model_0" / "best.pt"
    for options in (["-n", "0"], ["-n", "1", "-b", "256"]):
        report(f"chemprop {' '.join(options)}", chemprop, "predict", *files, *options)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), sys.argv[1])
