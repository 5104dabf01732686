import logging
from dataclasses import dataclass

import numpy as np
import torch

from vicinal import nn
from vicinal.graph import Inputs
from vicinal.graph.arrays import Array
from vicinal.graph.inputs import take
from vicinal.graph.wl import gram, require_room_for_gram
from vicinal.methods import Method, MethodOptions, Shape
from vicinal.methods.protocols import on_folds
from vicinal.options import option
from vicinal.training.supervised import Supervised

log = logging.getLogger(__name__)

_COSTS = 1.0, 10.0, 100.0
_SHARPNESS = 2.0 ** np.arange(-2, 4.5, 0.5)


@dataclass(frozen=True, kw_only=True)
class WLKernelOptions(MethodOptions):
    rounds: int = option(5, "the most rounds of refinement", least=0, most=100)
    choose_rounds: bool = option(True, "try fewer rounds too, and choose on the validation graphs")
    cost: float = option(0.0, "the SVM's C; 0 chooses among 1, 10 and 100", least=0)
    normalise: bool = option(True, "scale each graph's features to length 1")
    edge_labels: bool = option(True, "let edge features tell neighbours apart")

    @property
    def reads_edges(self) -> bool:
        return self.edge_labels


def _build(shape: Shape, options: WLKernelOptions) -> nn.WLKernelModel:
    return nn.WLKernelModel(
        shape.inputs, shape.outputs, shape.edges, options.rounds, options.normalise
    )


def _machines(kernel: Array, y: Array, numeric: list[int], cost: float) -> tuple[Array, Array]:
    """An SVM for each output column: its weight on each training graph, and its offset."""
    from sklearn.svm import SVC, SVR

    duals, offsets = np.zeros(y.shape[::-1]), np.zeros(y.shape[1])
    for column, own in enumerate(y.T):
        known = np.flatnonzero(~np.isnan(own))
        if len(np.unique(own[known])) < 2:
            offsets[column] = (
                own[known[:1]].sum() if column in numeric else 2 * own[known[:1]].sum() - 1
            )
            continue
        machine = (SVR if column in numeric else SVC)(kernel="precomputed", C=cost)
        machine.fit(kernel if len(known) == len(own) else kernel[np.ix_(known, known)], own[known])
        duals[column, known[machine.support_]] = machine.dual_coef_[0]
        offsets[column] = machine.intercept_[0]
    return duals, offsets


def _solve(
    options: WLKernelOptions, network: nn.WLKernelModel, inputs: Inputs, objective: Supervised
) -> None:
    items = objective.train_items
    require_room_for_gram(len(items), copies=4)
    counts = network.counts(inputs.select(items), fit=True)
    if ignored := int((~network.node_labels.discrete).sum()):
        log.warning(
            f"wl-kernel reads labels, so it leaves out {ignored} features that are measurements."
        )
    watched = network.counts(inputs.select(objective.watched))
    y, numeric = objective.heads.by_column(take(objective.truth, items))
    total, fits = np.zeros((len(items), len(items))), []
    for rounds, (own, _) in enumerate(counts):
        total += gram(own)
        if rounds < options.rounds and not (options.choose_rounds and rounds):
            continue
        scale = network.scale(counts[: rounds + 1])
        kernel = total * scale * scale[:, None]
        features, held = (network.features(each[: rounds + 1]) for each in (counts, watched))
        for cost in [options.cost] if options.cost else _COSTS:
            duals, offsets = _machines(kernel, y, numeric, cost / kernel.diagonal().mean())
            weight = (features.T @ duals.T).T
            # An SVM's margins are not logits: stretch them to fit, which changes no decision.
            for sharpness in _SHARPNESS:
                stretch = np.where(np.isin(np.arange(len(offsets)), numeric), 1, sharpness)
                outputs = (held @ weight.T + offsets) * stretch
                result = objective.score(torch.tensor(outputs, dtype=torch.float32))
                fits.append(((result.score, -result.loss), rounds, weight, offsets, stretch))
            fits = [max(fits, key=lambda fit: fit[0])]
    _, rounds, weight, offsets, stretch = fits[0]
    network.keep(rounds, weight * stretch[:, None], offsets * stretch)


_PROTOCOL = "10 folds, 10 times (unconfirmed)"

METHOD = Method(
    name="wl-kernel",
    summary="An SVM on counts of Weisfeiler-Lehman subtree patterns",
    paper="Shervashidze et al. 2011, Weisfeiler-Lehman Graph Kernels",
    options=WLKernelOptions,
    build=_build,
    solver=_solve,
    defaults={"graph": {}},
    edge_features=True,
    exemptions={"seeding": "It draws nothing, so only the split can make two runs differ."},
    recipes=(on_folds("nci1", 82.19, _PROTOCOL, {}), on_folds("mutag", 82.05, _PROTOCOL, {})),
)
