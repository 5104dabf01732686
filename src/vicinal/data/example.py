"""A generated example: accounts, the transfers between them, and the plan each account is on."""

import csv
import io
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from vicinal.errors import InputError
from vicinal.files import PathLike, replacing

_ACCOUNTS, _TRANSFERS = 900, 3_600
_PLANS = "family", "freelance", "retail"
_WORDS = (
    ("rent", "school", "groceries", "holiday", "savings"),
    ("invoice", "client", "design", "consulting", "laptop"),
    ("stock", "shop", "supplier", "delivery", "till"),
)
_FILLERS = "monthly", "mostly", "card", "payments", "online", "café"


def _tables() -> dict[str, list[list[object]]]:
    """Columns say a little about an account's plan; whom it pays says much more."""
    rng = np.random.default_rng(0)
    plans = rng.choice(len(_PLANS), _ACCOUNTS, p=[0.5, 0.3, 0.2])
    ids = [f"{number:05d}" for number in rng.choice(20_000, _ACCOUNTS, replace=False)]
    nodes: list[list[object]] = [["account", "country", "age", "balance", "opened", "memo", "plan"]]
    for account, plan in zip(ids, plans, strict=True):
        topic = _WORDS[plan if rng.random() < 0.3 else rng.integers(len(_PLANS))]
        nodes.append(
            [
                account,
                rng.choice(["US", "us", "DE", "FR", "NA", ""], p=[0.3, 0.05, 0.25, 0.2, 0.1, 0.1]),
                "" if rng.random() < 0.15 else int(rng.normal(44 - 3 * plan, 9)),
                f"${rng.lognormal(7 + 0.3 * plan, 1.3):,.2f}",
                date(2019, 1, 1) + timedelta(days=int(rng.integers(2_000))),
                " ".join([*rng.choice(_FILLERS, 2, replace=False), rng.choice(topic)]),
                "" if rng.random() < 0.3 else _PLANS[plan],
            ]
        )
    edges: list[list[object]] = [["from_account", "to_account"]]
    for payer in rng.integers(_ACCOUNTS, size=_TRANSFERS):
        alike = np.flatnonzero(plans == plans[payer])
        payee = rng.choice(alike) if rng.random() < 0.8 else rng.integers(_ACCOUNTS)
        if payee != payer:
            edges.append([ids[payer], ids[payee]])
    return {"nodes.csv": nodes, "edges.csv": edges}


def write_example(folder: PathLike) -> list[Path]:
    """Write `nodes.csv` and `edges.csv`. Files of those names that hold anything else are safe."""
    contents = {}
    for name, rows in _tables().items():
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(rows)
        contents[Path(folder) / name] = text.getvalue().encode()
    for path, content in contents.items():
        if path.is_file() and path.read_bytes() != content:
            raise InputError(f"{path} already exists. Choose another folder.")
    for path, content in contents.items():
        with replacing(path) as draft:
            draft.write_bytes(content)
    return list(contents)
