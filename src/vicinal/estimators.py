"""scikit-learn estimators for whole graphs: SMILES strings, NetworkX graphs or PyG's `Data`."""

import numbers
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from vicinal.api.fitting import fit
from vicinal.data.graph_files import objects
from vicinal.errors import InputError
from vicinal.graph.arrays import Array

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["GraphClassifier", "GraphRegressor"]

_MACHINE = "device", "threads", "memory"


def _items(graphs: Any) -> list[Any]:
    if len(getattr(graphs, "shape", ())) == 2 and hasattr(graphs, "__array__"):
        if graphs.shape[1] != 1:
            raise InputError(f"X has {graphs.shape[1]} columns. Pass only the one with the SMILES.")
        graphs = np.asarray(graphs)[:, 0]
    if isinstance(graphs, str) or objects.is_graph(graphs):
        raise InputError("X is one graph. Pass a list with a graph for each row.")
    if not (items := list(graphs)):
        raise InputError("X is empty.")
    return items


def _inputs(items: list[Any], columns: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `fit` or `predict` for these graphs, with these columns about them."""
    if all(map(objects.is_networkx, items)) or all(map(objects.is_pyg, items)):
        whole, member = objects.of_many(items), objects.GRAPH_COLUMN
        tables = {"edges": whole.edges, "nodes": whole.nodes}
        graphs = {member: np.arange(len(items)), **columns}
        return tables | {"graphs": graphs, "graph_column": member, "id": "id", "directed": True}
    for row, item in enumerate(items):
        if not isinstance(item, str):
            raise InputError(
                f"X[{row}] is a {type(item).__name__}. X must be all SMILES strings, all NetworkX "
                "graphs or all PyG Data objects."
            )
    return {"data": {"smiles": items, **columns}, "smiles": "smiles"}


class _GraphEstimator(BaseEstimator):  # type: ignore[misc]
    def __init__(self, method: str | None = None, random_state: Any = 0, **options: Any) -> None:
        self.method, self.random_state, self._options = method, random_state, options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | self._options

    def set_params(self, **params: Any) -> Self:
        """Each method has its own options, so their names are checked by `fit`."""
        own = {name: params.pop(name) for name in ("method", "random_state") if name in params}
        self._options = self._options | params
        return super().set_params(**own)

    def _fit(self, graphs: Any, targets: Array, kind: str) -> None:
        items, seed = _items(graphs), self.random_state
        if len(items) != len(targets):
            raise InputError(f"X has {len(items):,} graphs, but y has {len(targets):,} rows.")
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        columns = {f"y{at}": values for at, values in enumerate(targets.T)}
        # Early stopping draws its validation rows from these. None is kept back for a test.
        inputs = _inputs(items, columns | {"split": ["train"] * len(items)})
        inputs |= {"split_column": "split", "seed": seed, "baselines": False, "progress": False}
        self.model_ = fit(
            target=list(columns),
            target_kind=kind,
            task="graph",
            method=self.method,
            **(inputs | self._options),
        )
        self.model_.fitted = None

    def _table(self, graphs: Any) -> "DataFrame":
        check_is_fitted(self, "model_")
        machine = {name: self._options[name] for name in _MACHINE if name in self._options}
        table = self.model_.predict(**_inputs(_items(graphs), {}), **machine)
        if len(failed := np.flatnonzero(table["note"] != "")):
            raise InputError(
                f"X[{failed[0]}] has no prediction: {table['note'][failed[0]].rstrip('.')}. "
                f"Correct or remove such rows ({len(failed):,} in all)."
            )
        return table


class GraphClassifier(ClassifierMixin, _GraphEstimator):  # type: ignore[misc]
    """Predict a class for each graph.

    Args:
        method: A name from `vicinal methods`, or None for the default.
        random_state: The seed.
        options: The method's options and the training options, such as `hidden` and `epochs`.

    Attributes:
        classes_: The classes, in the order of `predict_proba`'s columns.
        model_: The fitted `vicinal.Model`, which knows a class by its place in `classes_`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has only one class. Pass graphs of at least two classes.")
        self._fit(X, codes[:, None], "classes")
        return self

    def predict_proba(self, X: Any) -> Array:
        table = self._table(X)
        # A class whose every molecule is invalid has no column.
        names = [f"y0_prob_{code}" for code in range(len(self.classes_))]
        chances = table.reindex(columns=names, fill_value=0).to_numpy(np.float64)
        return chances / chances.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class GraphRegressor(RegressorMixin, _GraphEstimator):  # type: ignore[misc]
    """Predict a number for each graph, or one for each column of `y`. NaN in `y` is a blank.

    The arguments are those of `GraphClassifier`.

    Attributes:
        model_: The fitted `vicinal.Model`, whose targets are `y0`, `y1` and so on.
    """

    def fit(self, X: Any, y: Any) -> Self:
        y = np.asarray(y, np.float64)
        if y.ndim not in (1, 2):
            raise InputError(f"y has shape {y.shape}, but needs a number or a row for each graph.")
        self._fit(X, y if y.ndim == 2 else y[:, None], "number")
        self.target_shape_ = y.shape[1:]
        return self

    def predict(self, X: Any) -> Array:
        table = self._table(X)
        names = [f"{target.column}_pred" for target in self.model_.encoding.targets]
        return table[names].to_numpy(np.float64).reshape(-1, *self.target_shape_)
