"""What several methods' recipes and exemptions share."""

from vicinal.methods.registry import Recipe, Settings

PUBLIC = "public split"
FOLDS = "10 folds, with no clear validation set"
FAIR_FOLDS = "10 folds, chosen on a hold-out, by Errica et al. 2020"
NOT_LOCAL = "It works on a structure that is prepared from the whole graph."
FAR = "Each layer reaches further than a node's neighbours."
TIED = dict.fromkeys(("relabelling", "batching", "blocks"), "Its parameters belong to one graph.")
FEW_LABELS = "1% of the labels, with no validation set"


def on_folds(dataset: str, paper: float | None, protocol: str, settings: Settings) -> Recipe:
    shared = {"batch_size": 64, "epochs": 40, "patience": 40, "monitor": "score"}
    return Recipe(dataset, paper, protocol, {**shared, **settings}, split="folds:10", seeds=1)


def on_esol(paper: float | None, protocol: str, settings: Settings) -> Recipe:
    return Recipe("esol", paper, protocol, settings, split="random:0.1", metric="rmse", seeds=5)


def on_citations(
    papers: tuple[float | None, ...], protocol: str, settings: Settings, **own: Settings
) -> tuple[Recipe, ...]:
    """Cora, Citeseer and Pubmed, or as many of them as there are figures, each with its `own`."""
    return tuple(
        Recipe(
            name,
            paper,
            protocol,
            {**settings, **own.get(name, {})},
            seeds=5 if name == "pubmed" else 10,
        )
        for name, paper in zip(("cora", "citeseer", "pubmed"), papers, strict=False)
    )


def tuned(dataset: str, paper: float, **settings: float | str | bool) -> Recipe:
    """A recipe of Luo, Shi and Wu 2024, "Classic GNNs are Strong Baselines"."""
    shared = {
        "head": True,
        "residual": "linear",
        "input_dropout": 0.0,
        "patience": settings["epochs"],
    }
    if dataset == "minesweeper":
        protocol = "Luo et al. 2024, on the first three official splits"
        shared["monitor"] = "auc"
        return Recipe(dataset, paper, protocol, shared | settings, metric="auc", seeds=3)
    shared |= {"normalise_rows": True, "norm": "layer", "monitor": "score"}
    protocol = "Luo et al. 2024, on one fixed 60/20/20 split"
    return Recipe(dataset, paper, protocol, shared | settings, split="random:0.2", seeds=3)
