"""The default method: look at the data, race some candidates, and blend the best."""

from vicinal.api.auto.items import ItemSearch
from vicinal.api.auto.pairs import LinkSearch, RatingSearch
from vicinal.api.experiment import Experiment
from vicinal.api.trials import Trained, Trial


def train(experiment: Experiment, trial: Trial) -> Trained:
    """Train with any method, `auto` among them."""
    if not trial.method.portfolio:
        return experiment.train(trial)
    search = {"link": LinkSearch, "rating": RatingSearch}.get(experiment.task, ItemSearch)
    return search(experiment, trial).run()
