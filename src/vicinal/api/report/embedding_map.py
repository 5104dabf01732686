"""A sample of the embeddings, on their first two principal components."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from vicinal.api.pair_models import PairModel
from vicinal.api.report.plots import COLOURS, MOST_POINTS, SHADES, Axis, Plot, Series, sample
from vicinal.api.report.tallies import commonest
from vicinal.api.report.words import number, percent, short
from vicinal.api.trials import Trained
from vicinal.data.targets import Amount, Classes, Labels
from vicinal.graph.arrays import Array
from vicinal.graph.inputs import take

Groups = list[tuple[str, str, Array]]
"""Each group's name, its colour, and which of the points are in it."""

# A graph's embedding takes a pass through the network, and a point is as wide as its classes.
_MOST_GRAPHS, _MOST_OUTPUTS = 400, 2_000_000


def embedding_map(trained: Trained) -> Plot | None:
    """None if there are too few items, or if nothing tells them apart."""
    model, outputs = trained.model, trained.rows.values
    paired = isinstance(model, PairModel)
    count = len(model.kept.names) if isinstance(model, PairModel) else len(outputs)
    most = _MOST_GRAPHS if model.task == "graph" else MOST_POINTS
    items = sample(count, min(most, max(100, _MOST_OUTPUTS // outputs.shape[1])))
    if len(items) < 3:
        return None
    vectors = trained.vectors(items)
    finite = np.isfinite(vectors).all(axis=1)
    items, vectors = items[finite], vectors[finite]
    if len(items) < 3 or (vectors == vectors[0]).all():
        return None
    places, shares = principal_components(vectors)
    colouring, groups = _colouring(trained, items)
    noun = "node" if paired else model.task
    caption = (
        f"Each dot is one {noun}{colouring}. The model sees those that lie close together as "
        f"alike. This flat view (PCA) keeps {shares.sum():.0%} of the variation in the embeddings."
    )
    if len(items) < count:
        caption += f" A random {len(items):,} of {count:,} are drawn."
    axes = [
        Axis(f"{name} component ({share:.0%})", own.min() - slack, own.max() + slack, 0)
        for name, share, own in zip(("First", "Second"), shares, places.T, strict=True)
        for slack in [0.04 * np.ptp(own) + 1e-3 * np.ptp(places)]
    ]
    series = [Series(name, c, "dots", *places[own].T) for name, c, own in groups if own.any()]
    return Plot("map", "Embedding map", caption, axes[0], axes[1], series)


def principal_components(vectors: Array) -> tuple[Array, Array]:
    """The rows on the two directions of most variance, and the share of it that each has.

    A few power iterations from random directions cost little however wide the rows are.
    """
    centred = vectors - vectors.mean(axis=0)
    centred = centred / np.abs(centred).max()
    basis = np.random.default_rng(0).standard_normal((centred.shape[1], 8)).astype(centred.dtype)
    for _ in range(4):
        basis = np.linalg.qr(centred.T @ (centred @ basis)).Q
    left, sizes, _ = np.linalg.svd(centred @ basis, full_matrices=False)
    places = np.pad(left * sizes, [(0, 0), (0, 1)])[:, :2].astype(float)
    return places, np.square(places).sum(axis=0) / np.square(centred).sum()


def _colouring(trained: Trained, items: Array) -> tuple[str, Groups]:
    model = trained.model
    if isinstance(model, PairModel) and len(model.kept.names.type_names) > 1:
        names = model.kept.names
        return ", coloured by its type", _by_name(names.type_names, names.types[items])
    if isinstance(model, PairModel) or model.learns_embeddings:
        return "", [("", COLOURS[0], np.ones(len(items), bool))]
    target = model.heads.targets[0]
    estimate, column = model.heads.estimates(take(trained.rows.values, items))[0], target.column
    if isinstance(target, Amount):
        return f", coloured by its predicted {short(column)}", _by_size(estimate[:, 0])
    assert isinstance(target, Classes | Labels)
    choices, guess = (
        target.classes if isinstance(target, Classes) else target.labels,
        estimate.argmax(axis=1),
    )
    if len(choices) == 2 and np.ptp(guess) == 0:
        chance = f"the chance that its {short(column)} is “{short(choices[1])}”"
        return f", coloured by {chance}", _by_size(estimate[:, 1], partial(percent, decimals=1))
    return f", coloured by its likeliest {short(column)}", _by_name(choices, guess)


def _by_name(names: list[str], codes: Array) -> Groups:
    kept = commonest(np.bincount(codes), len(COLOURS))
    named = [(names[code], c, codes == code) for code, c in zip(kept, COLOURS, strict=False)]
    return [("(others)", "grey", ~np.isin(codes, kept)), *named]


def _by_size(values: Array, spelt: Callable[[float], str] = number) -> Groups:
    """Bands that hold equally many points."""
    edges = np.quantile(np.nan_to_num(values), np.linspace(0, 1, len(SHADES) + 1))
    bands = np.searchsorted(edges[1:-1], values)
    return [
        (f"{spelt(low)} to {spelt(high)}", SHADES[band], bands == band)
        for band, (low, high) in enumerate(pairwise(edges))
    ]
