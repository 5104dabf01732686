"""What several methods' recipes and exemptions share."""

from vicinal.methods.registry import Recipe, Settings

PUBLIC = "public split"
FOLDS = "10 folds, with no clear validation set"
FAIR_FOLDS = "10 folds, chosen on a hold-out, by Errica et al. 2020"
NOT_LOCAL = "It works on a structure that is prepared from the whole graph."


def on_folds(dataset: str, paper: float | None, protocol: str, settings: Settings) -> Recipe:
    shared = {"batch_size": 64, "epochs": 40, "patience": 40, "monitor": "score"}
    return Recipe(dataset, paper, protocol, {**shared, **settings}, split="folds:10", seeds=1)


def on_esol(paper: float | None, protocol: str, settings: Settings) -> Recipe:
    return Recipe("esol", paper, protocol, settings, split="random:0.1", metric="rmse", seeds=5)
