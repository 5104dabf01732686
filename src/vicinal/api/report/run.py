"""The page for one trained model."""

from vicinal.api.model import Model
from vicinal.api.report import mistakes
from vicinal.api.report.embedding_map import embedding_map
from vicinal.api.report.learning import learning_curves
from vicinal.api.report.page import write_page
from vicinal.api.report.scores import Scores
from vicinal.api.report.words import short
from vicinal.api.trials import Trained
from vicinal.errors import listing
from vicinal.files import PathLike


def write_run(path: PathLike, trained: Trained) -> None:
    model, scores = trained.model, Scores.of(trained)
    write_page(
        path,
        "run.html",
        title=subject(model),
        method=model.method,
        metrics=model.metrics,
        main_metric=model.metrics.get("main_metric", "loss"),
        targets=[target.column for target in model.heads.targets],
        unit="links" if model.task == "link" else "rows",
        scores=scores,
        notes=[*_cautions(model, scores), *model.metrics.get("notes", [])],
        mistakes=mistakes.figures(trained),
        most_targets=mistakes.MOST_TARGETS,
        curves=learning_curves(trained.curves),
        map=embedding_map(trained),
        described=trained.described,
    )


def subject(model: Model) -> str:
    """What the model is for, as a title."""
    if model.task == "link":
        return "Predicting links"
    if model.learns_embeddings:
        return "Node embeddings"
    columns = [short(target.column) for target in model.heads.targets]
    named = listing(columns) if len(columns) <= 3 else f"{len(columns):,} targets"
    return f"Predicting {named}"


def _cautions(model: Model, scores: Scores | None) -> list[str]:
    cautions = []
    if model.metrics.get("interrupted"):
        cautions.append("The run was interrupted. This is the best model up to that point.")
    if scores and scores.part != "test":
        cautions.append(
            "There are no test rows. These scores are for the validation rows, which helped to "
            "choose the model, so expect new data to score somewhat worse."
        )
    if not (scores or model.learns_embeddings):
        cautions.append("No rows were held out, so the model has not been scored.")
    return cautions
