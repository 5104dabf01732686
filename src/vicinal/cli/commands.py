"""Each command calls the Python API and prints its result."""

import json
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import vicinal
from vicinal.cli.summary import run_summary
from vicinal.text import as_text, columns

log = logging.getLogger(__name__)


def example(folder: str) -> None:
    from vicinal.data.example import write_example

    nodes, edges = write_example(folder)
    print(f"Wrote {nodes} and {edges}: generated accounts and transfers, not real ones. Next:")
    print(f"  vicinal train --edges {edges} --nodes {nodes} --target plan")


def _folder(out: str | None, stem: str, options: dict[str, Any]) -> Path:
    from vicinal.api import run_folder

    if out or options.get("overwrite"):
        return Path(out or stem)
    return run_folder.default(stem, options.get("resume", False))


def prepare(**options: Any) -> None:
    print(f"Store: {vicinal.prepare(**options)}")


def compare(out: str | None = None, set: Any = (), **options: Any) -> None:
    folder, progress = _folder(out, "compare", options), log.isEnabledFor(logging.INFO)
    table = vicinal.compare(out=folder, set=dict(set), progress=progress, **options)
    print(columns([list(table.columns), *table.itertuples(index=False)]))
    print(f"\nWritten to {folder / 'compare.csv'}, and fold by fold to {folder / 'folds.csv'}")


def train(out: str | None = None, set: Any = (), **options: Any) -> None:
    folder, progress = _folder(out, "run", options), log.isEnabledFor(logging.INFO)
    model = vicinal.fit(out=folder, set=dict(set), progress=progress, **options)
    print(run_summary(metrics := model.metrics))
    print(f"\nModel:       {folder / 'model.vicinal'}")
    if not model.learns_embeddings:
        print(f"Predictions: {folder / 'predictions.csv'}")
    else:
        print(f"Embeddings:  {folder / 'embeddings.csv'}")
    print(f"Metrics:     {folder / 'metrics.json'}")
    print(f"Report:      {folder / 'report.html'}")
    if metrics["interrupted"]:
        raise KeyboardInterrupt


def _open(model: str, out: str | None, options: dict[str, Any]) -> "vicinal.Model":
    from vicinal.api import outputs
    from vicinal.data.source import Request

    for repeated in ("seed", "task"):
        options.pop(repeated, None)
    if out:
        files = Request(
            **{name: options[name] for name in Request.names() if name in options}
        ).files
        outputs.require_not_an_input(out, [model, Path(model) / "model.vicinal", *files])
    return vicinal.load(model)


def _emit(write: Callable[..., int], out: str | None, options: dict[str, Any]) -> None:
    if out and out != "-":
        log.info(f"Wrote {write(out, **options):,} rows to {out}.")
    else:
        write(sys.stdout.buffer, **options)


def predict(model: str, out: str | None = None, **options: Any) -> None:
    _emit(_open(model, out, options).predict_to, out, options)


def embed(model: str, out: str | None = None, **options: Any) -> None:
    _emit(_open(model, out, options).embed_to, out, options)


def recommend(model: str, out: str | None = None, **options: Any) -> None:
    _emit(_open(model, out, options).recommend_to, out, options)


def evaluate(model: str, out: str | None = None, as_json: bool = False, **options: Any) -> None:
    metrics = _open(model, out, options).evaluate(out=out, **options)
    print(json.dumps(metrics, indent=2) if as_json else columns(list(metrics.items())))


def explain(model: str, out: str | None = None, seed: int = 0, **options: Any) -> None:
    from vicinal.api import outputs

    explanation = vicinal.explain(_open(model, out, options), seed=seed, **options)
    if out == "-":
        log.info(f"Picture: {explanation.save()}")
        outputs.write(sys.stdout.buffer, [explanation.table])
        return
    picture = explanation.save(out)
    print(f"{explanation}\n")
    if out and Path(out).expanduser() != picture:
        print(f"Table:   {out}")
    print(f"Picture: {picture}")


def inspect(as_json: bool = False, **options: Any) -> None:
    described = vicinal.inspect(**options)
    print(json.dumps(described, indent=2) if as_json else as_text(described, most=200))


def methods(name: str | None = None, as_json: bool = False) -> None:
    records = [vicinal.methods.find(name)] if name else vicinal.methods.catalogue()
    if as_json:
        print(json.dumps([record.describe() for record in records], indent=2))
    elif not name:
        print(
            columns([[record.name, ", ".join(record.tasks), record.summary] for record in records])
        )
    else:
        described = records[0].describe()
        print(f"{described['name']}: {described['summary']}\n{described['paper']}\n")
        defaults = described["training_defaults"]
        rows = [["--set", *(f"{task} task" for task in defaults), ""]]
        for option in described["options"] + described["training_options"]:
            values = [own.get(option["name"], option["default"]) for own in defaults.values()]
            choices = f" ({', '.join(option['choices'])})" if option["choices"] else ""
            rows.append([option["name"], *values, option["meaning"] + choices])
        print(columns(rows))
        if described["recipes"]:
            print(f"\nRecipes for `vicinal reproduce`: {', '.join(described['recipes'])}")


def reproduce(as_json: bool = False, set: Any = (), **options: Any) -> None:
    result = vicinal.reproduce(set=dict(set), **options)
    if as_json:
        print(json.dumps(result, indent=2))
        return
    print(
        f"{result['method']} on {result['dataset']}: {result['metric']} {result['mean']:.4g} "
        f"+- {result['std']:.2g} over {len(result['scores'])} runs"
    )
    if result["by_target"]:
        print(columns(list(result["by_target"].items()), "  "))
    for name, score in result["baselines"].items():
        print(f"{name}: {score:.4g}")
    if result["paper"] is not None:
        print(f"paper: {result['paper']} ({result['paper_protocol']})")
