"""The learning curves."""

import numpy as np

from vicinal.api.report.plots import COLOURS, Axis, Plot, Series
from vicinal.graph.arrays import Array
from vicinal.training import History

_MOST_EPOCHS = 200


def learning_curves(curves: dict[str, History]) -> Plot | None:
    """None if nothing was trained in epochs."""
    trained = {name: history for name, history in curves.items() if history.validation}
    if not trained:
        return None
    chosen = sorted(trained, key=lambda name: trained[name].lowest_loss)[: len(COLOURS)]
    series = []
    for name, colour in zip(chosen, COLOURS, strict=False):
        history, label = trained[name], name if len(trained) > 1 else "validation"
        losses, best = np.array([each.loss for each in history.validation]), history.best_epoch
        series.append(_line(label, colour, "line", losses, best))
        if best:
            series.append(Series("", colour, "ring", np.array([best]), losses[[best - 1]]))
    if len(trained) == 1:
        series.insert(0, _line("training", "c1", "dashed", np.array(history.train_loss), best))
        caption = (
            f"The loss is the error that training lowers. The ring marks epoch {best:,}, which was "
            "kept. Compare trends, not levels: if the validation loss rises while the training "
            "loss falls, the network has begun to memorise."
        )
    else:
        caption = "Each candidate's loss on the validation rows. A ring marks its best epoch."
        if len(chosen) < len(trained):
            caption += f" The best {len(chosen)} of {len(trained):,} are drawn."
    losses = np.concatenate([each.y for each in series])
    losses = losses[np.isfinite(losses)]
    # A wild first epoch would flatten the rest, so it is drawn at the top edge.
    usual = losses[losses <= 10 * abs(np.quantile(losses, 0.9))] if len(losses) else losses
    epochs = Axis.over("Epoch", [0, max(each.x.max(initial=1) for each in series)], least_step=1)
    return Plot("curves", "Learning curves", caption, epochs, Axis.over("Loss", usual), series)


def _line(name: str, colour: str, form: str, losses: Array, best: int) -> Series:
    spread = np.linspace(1, len(losses), min(len(losses), _MOST_EPOCHS)).round().astype(int)
    epochs = np.union1d(spread, [best]) if best else spread
    return Series(name, colour, form, epochs, losses[epochs - 1])
