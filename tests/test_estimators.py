import pickle
import re
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score

from vicinal import InputError, convert
from vicinal.estimators import GraphClassifier, GraphRegressor

SMILES = ["C" * size + end for size in range(1, 13) for end in "ON"]
KINDS = ["alcohol", "amine"] * 12
SHAPES = [make(size) for size in range(4, 16) for make in (nx.cycle_graph, nx.star_graph)]
QUICK = {"epochs": 25, "hidden": 16, "lr": 0.02}


def as_pyg(shape):
    graph = convert.from_networkx(shape).graph
    return convert.to_pyg(graph, torch.tensor(graph.degree > 2).float()[:, None])


@pytest.mark.parametrize(
    "X", [SMILES, SHAPES, list(map(as_pyg, SHAPES))], ids=["smiles", "nx", "pyg"]
)
def test_cross_validation(X):
    scores = cross_val_score(GraphClassifier(**QUICK), X, KINDS, cv=2, scoring="roc_auc")
    assert scores.min() > 0.9


def test_grid_search_reaches_the_options_of_a_method():
    grid = [{"method": ["gcn"], "layers": [1]}, {"effort": ["quick"]}]
    search = GridSearchCV(GraphClassifier(epochs=2), grid, cv=2, error_score="raise")
    best = search.fit(pd.Series(SMILES, index=range(5, 29)), KINDS).best_estimator_
    assert search.best_params_ in ({"method": "gcn", "layers": 1}, {"effort": "quick"})
    fitted = {"method": best.model_.method, **best.model_.describe()["options"]}
    assert search.best_params_.items() <= fitted.items()


def test_classes_are_the_users_own_and_no_row_is_kept_for_a_test():
    labels = ["NA", "na", "?"] * 8
    model = GraphClassifier(epochs=2).fit(pd.DataFrame({"mol": SMILES}), labels)
    chances = model.predict_proba(SMILES)
    assert model.classes_.tolist() == ["?", "NA", "na"]
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert model.predict(SMILES).tolist() == model.classes_[chances.argmax(axis=1)].tolist()
    assert model.model_.metrics["rows"] == {"train": 20, "validation": 4, "test": 0}
    for same in (pickle.loads(pickle.dumps(model)), clone(model).fit(SMILES, labels)):
        np.testing.assert_array_equal(same.predict_proba(SMILES), chances)
    with pytest.raises(InputError, match=r"X\[1\] has no prediction: invalid SMILES"):
        model.predict(["CC", "C("])


def test_regression_in_the_users_units():
    y = np.array([1000.0, 2000.0] * 12)
    model = GraphRegressor(**QUICK).fit(SHAPES, y)
    assert model.score(SHAPES, y) > 0.5
    assert model.predict([nx.empty_graph(1)]).shape == (1,)
    assert GraphRegressor(epochs=2).fit(SMILES, np.c_[y, y]).predict(SMILES).shape == (24, 2)


def test_attributes_of_networkx_graphs_are_features():
    graphs = [nx.path_graph(size) for size in range(2, 26)]
    for graph, kind in zip(graphs, KINDS, strict=True):
        nx.set_node_attributes(graph, kind, "graph")
    assert GraphClassifier(**QUICK).fit(graphs, KINDS).score(graphs, KINDS) > 0.9


def test_edge_features_of_pyg_graphs_are_used():
    graphs = [as_pyg(nx.path_graph(3)) for _ in KINDS]
    for data, kind in zip(graphs, KINDS, strict=True):
        data.x, data.edge_attr = torch.eye(3)[:, :1], torch.full((4, 2), float(kind == "amine"))
    model = GraphClassifier("ecc", epochs=25, lr=0.02).fit(graphs, KINDS)
    assert model.score(graphs, KINDS) > 0.9
    assert model.predict_proba([as_pyg(nx.empty_graph(1))]).shape == (1, 2)


def test_conventions_and_mistakes():
    assert is_classifier(GraphClassifier()) and is_regressor(GraphRegressor())
    expected = {"method": None, "random_state": 0, "hidden": 8, "layers": 2}
    assert clone(GraphRegressor(hidden=8).set_params(layers=2)).get_params() == expected
    with pytest.raises(NotFittedError):
        GraphClassifier().predict(SMILES)
    with pytest.raises(InputError, match="hiden"):
        GraphClassifier(hiden=8).fit(SMILES, KINDS)
    with pytest.raises(InputError, match="all SMILES strings"):
        GraphClassifier().fit(["CC", SHAPES[0]], [0, 1])


def test_other_libraries_load_only_when_they_are_used():
    code = "import sys, vicinal; vicinal.fit, vicinal.convert; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "networkx", "torch_geometric", "python_calamine"} & set(loaded)


def test_the_examples_in_the_manual_run():
    page, names = (Path(__file__).parents[1] / "docs" / "formats.md").read_text(), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), names)
    assert (len(names["table"]), names["search"].best_estimator_.classes_.size) == (34, 2)
