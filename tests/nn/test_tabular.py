import numpy as np
import pytest
import torch
from helpers import quick_fit
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge

from vicinal import nn
from vicinal.methods import forest, kernel_ridge

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 4)).astype(np.float32)
Y = np.column_stack([X[:, 0] * X[:, 1], np.sin(X[:, 2])])


def fitted_forest():
    trees, network = ExtraTreesRegressor(7, random_state=0).fit(X[:200], Y[:200]), nn.Forest(4, 2)
    arrays = forest._flattened([each.tree_ for each in trees.estimators_])
    for name, values in zip(("roots", "nodes", "cuts", "values"), arrays, strict=True):
        network.fill(name, values)
    return trees, network


def test_a_forest_predicts_as_the_trees_that_it_came_from():
    trees, network = fitted_forest()
    assert network.estimates(torch.tensor(X)).numpy() == pytest.approx(trees.predict(X), abs=1e-5)


@pytest.mark.parametrize(("place", "value"), [((0, 0), 4), ((3, 1), 0), ((3, 2), -(10**6))])
def test_malformed_trees_are_refused(place, value):
    state = fitted_forest()[1].state_dict()
    state["nodes"][place] = value
    with pytest.raises(RuntimeError, match="malformed"):
        nn.Forest(4, 2).load_state_dict(state)


def test_kernel_ridge_is_the_closed_form(monkeypatch):
    monkeypatch.setattr(kernel_ridge, "_PENALTIES", [0.1])
    parts = np.repeat(["train", "validation"], [200, 100])
    nodes = {"id": range(300), **{f"x{i}": X[:, i] for i in range(4)}, "y": Y[:, 0], "split": parts}
    model = quick_fit(nodes=nodes, target="y", method="kernel-ridge")
    x = (X - X[:200].mean(0)) / X[:200].std(0)
    gram, mean = Matern(3**0.5 * float(model.network.reach), nu=1.5)(x, x[:200]), Y[:200, 0].mean()
    expected = (
        KernelRidge(0.1, kernel="precomputed").fit(gram[:200], Y[:200, 0] - mean).predict(gram)
        + mean
    )
    assert model.predictions["y_pred"].to_numpy() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    "settings", [{"method": "forest"}, {"method": "kernel-ridge", "landmarks": 80}]
)
def test_they_learn_classes_and_numbers_with_blanks_together(settings):
    kind = np.where(np.arange(300) % 7, np.digitize(X[:, 0], [-0.5, 0.5]), np.nan)
    nodes = {"id": range(300), "a": X[:, 0], "b": X[:, 2], "class": kind, "y": Y[:, 1]}
    scores = quick_fit(nodes=nodes, target=["class", "y"], feature="b", **settings).metrics["test"]
    assert scores["class/accuracy"] > 0.85 and scores["y/r2"] > 0.9


def test_a_forest_keeps_the_place_of_a_class_that_it_did_not_see():
    kind = np.array(["a", "c", "d"])[np.digitize(X[:, 0], [-0.5, 0.5])]
    kind[-1] = "b"
    nodes = {
        "id": range(300),
        "x": X[:, 0],
        "kind": kind,
        "split": np.repeat(["train", "test"], [200, 100]),
    }
    found = quick_fit(nodes=nodes, target="kind", method="forest").predictions
    assert (found["kind_pred"] == kind).mean() > 0.95 and found["kind_prob_b"].max() < 0.01
