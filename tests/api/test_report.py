import base64
import hashlib
import re
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch
from bs4 import BeautifulSoup
from helpers import quick_fit

import vicinal
from vicinal.api import report, trials
from vicinal.api.report.embedding_map import principal_components
from vicinal.api.report.plots import Axis
from vicinal.data.targets import Amount, Classes, Labels
from vicinal.errors import InputError
from vicinal.tasks.heads import Heads
from vicinal.tasks.ranking import separation
from vicinal.training.history import History, Validation

HOSTILE = ["<script>alert(1)</script>", "\" onload='x' &amp;", "{{ 7 * 7 }}{% raw %}"]
_rng = np.random.default_rng(0)
EDGES = pd.DataFrame(_rng.integers(90, size=(400, 2)), columns=["source", "target"])
NODES = pd.DataFrame(
    {
        "id": range(90),
        "size": _rng.normal(size=90),
        "kind": ["a", "b", "c"] * 30,
        "flag": ["no", "yes"] * 45,
        "tags": ["x|y", "y", "x|z"] * 30,
    }
)


def page_at(path="run/report.html"):
    """The parsed page, once it is known to be inert and self-contained."""
    text = Path(path).read_text("utf-8")
    page = BeautifulSoup(text, "html.parser")
    assert not page.select("script, link, img, iframe, object, a, use, image, form")
    attributes = {name for tag in page.find_all() for name in tag.attrs}
    assert not {name for name in attributes if re.match("on|src|href|style|xlink", name)}
    assert not re.search(r"url\(|@import|//", page.style.string)
    assert not re.search(r"\b(nan|inf|None)\b", text)
    digest = base64.b64encode(hashlib.sha256(page.style.string.encode()).digest()).decode()
    policy = page.select_one("meta[http-equiv=Content-Security-Policy]")["content"]
    assert policy.startswith(f"default-src 'none'; style-src 'sha256-{digest}';")
    return page


def page_of(trained):
    report.write_run("run/report.html", trained)
    return page_at()


def figures(page):
    return [figure["class"][0] for figure in page.select("figure")]


def cells(page, selector):
    return [[cell.text.strip() for cell in row.select("th, td")] for row in page.select(selector)]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with mock.patch.object(report, "write_run") as write:
        out = tmp_path_factory.mktemp("run")
        quick_fit(edges=EDGES, nodes=NODES, target="kind", method="gcn", baselines=True, out=out)
    return write.call_args.args[1]


def with_metrics(trained, **metrics):
    return trained._replace(model=replace(trained.model, metrics=trained.model.metrics | metrics))


def with_test(trained, targets, estimates, values, scores=None):
    """The same run, as if it had had these targets and test rows."""
    heads = Heads(targets)
    model = replace(trained.model, encoding=replace(trained.model.encoding, targets=targets))
    rows = trained.rows._replace(values=torch.randn(90, heads.width))
    made = trained._replace(model=model, rows=rows, tested=trials.Tested(estimates, values))
    return with_metrics(made, test=scores or heads.metrics(estimates, values), baselines={})


def right_in(trained, share, count):
    """Two classes, of which the model always says the second."""
    truth = (np.arange(count) < share * count)[:, None] * 1.0
    chances = np.tile([0.2, 0.8], (count, 1))
    return with_test(trained, [Classes("y", ["no", "yes"])], [chances], [truth])


@pytest.mark.parametrize(
    "options, expected",
    [
        ({"target": "flag"}, ["confusion", "roc", "precision-recall", "curves", "map"]),
        ({"target": "size"}, ["parity", "errors", "curves", "map"]),
        ({"target": "tags"}, ["labels", "curves", "map"]),
        ({"target": ["flag", "size", "kind"]}, ["roc", "parity", "confusion", "curves", "map"]),
        ({"task": "link", "method": "gae"}, ["roc", "precision-recall", "curves", "map"]),
        ({"nodes": None, "method": "sage"}, ["curves", "map"]),
    ],
)
def test_each_kind_of_target_has_its_figures(options, expected):
    quick_fit(**{"edges": EDGES, "nodes": NODES, "method": "gcn", "out": "run"} | options)
    page = page_at()
    assert figures(page) == expected
    assert len(page.select(".map circle")) == 90
    assert bool(page.select("#score")) == (len(expected) > 2)


def test_ratings_stand_beside_their_baselines_and_nodes_are_coloured_by_type():
    ratings = EDGES.drop_duplicates().set_axis(["user", "item"], axis=1)
    ratings["stars"] = 1 + ratings["user"] % 5
    options = {"task": "rating", "target": "stars", "method": "gcmc", "baselines": True}
    quick_fit(edges=ratings, out="run", **options)
    page = page_at()
    assert figures(page) == ["parity", "errors", "curves", "map"]
    assert [row[0].split()[0] for row in cells(page, ".bars tr")] == ["gcmc", "biases", "constant"]
    assert {key.text for key in page.select(".map .key li")} == {"user", "item"}


def test_the_page_states_the_score_the_baselines_and_the_columns(trained):
    page, metrics = page_of(trained), trained.model.metrics
    assert page.select_one(".big").text == f"{metrics['test']['accuracy']:.1%}"
    low, high = report.interval(trained, "accuracy")
    assert f"95% interval: {low:.1%} to {high:.1%}" in page.text
    shown = {row[0].split()[0]: row[2] for row in cells(page, ".bars .other")}
    assert shown == {n: f"{s['test']['accuracy']:.1%}" for n, s in metrics["baselines"].items()}
    assert ["flag", trained.described["node columns"]["flag"]] in cells(page, "#data tr")


def test_the_confusion_matrix_has_actual_classes_in_rows(trained):
    truth, guess = np.array([0.0, 0, 0, 1, 2, 3]), [0, 1, 1, 1, 2, 2]
    target = Classes("y", ["a", "b", "c"])
    page = page_of(with_test(trained, [target], [np.eye(3)[guess]], [truth[:, None]]))
    assert cells(page, ".matrix tr")[2:] == [
        ["a", "1", "2", "0", "0", "33%"],
        ["b", "0", "1", "0", "0", "100%"],
        ["c", "0", "0", "1", "0", "100%"],
        ["(not seen in training)", "0", "0", "1", "0", "0%"],
        ["Right", "100%", "33%", "50%", "\N{EN DASH}", ""],
    ]
    assert "take “a” for “b”" in page.text


@pytest.mark.parametrize(
    "rival, verdict", [(0.5, "does better"), (0.78, "cannot tell"), (0.95, "does worse")]
)
def test_the_verdict_heeds_the_interval(trained, rival, verdict):
    baselines = {"constant": {"test": {"accuracy": 0.1}}, "mlp": {"test": {"accuracy": rival}}}
    page = page_of(with_metrics(right_in(trained, 0.8, 100), baselines=baselines))
    assert verdict in page.select_one(".verdict").text


def test_a_search_shows_its_leaderboard_and_reasons(trained):
    keys = "candidate", "method", "epochs", "validation_loss", "validation_score", "weight"
    rows = [("deep", "gcn", 1200, 0.25, 0.9, 1.0), ("mlp", "mlp", 20, np.inf, np.nan, 0.0)]
    searched = with_metrics(
        trained._replace(
            curves={"deep": trained.history, "mlp": trained.history, "svm": History()}
        ),
        main_metric="macro_f1",
        leaderboard=[dict(zip(keys, row, strict=True), outcome=HOSTILE[0]) for row in rows],
        why=[HOSTILE[1]],
        notes=[HOSTILE[2]],
        meta_path_weights={"a-b-a": 0.25, HOSTILE[0]: 0.75},
    )
    page = page_of(searched)
    first = ["deep gcn", "0.900", "0.250", "1,200", "100%", HOSTILE[0]]
    assert cells(page, "#leaderboard .chosen") == [first]
    assert page.select_one("#leaderboard li").text == HOSTILE[1]
    assert page.select_one("#notes li").text == HOSTILE[2]
    assert cells(page, ".meta-paths tr") == [[HOSTILE[0], "75%"], ["a-b-a", "25%"]]
    assert [key.text for key in page.select(".curves .key li")] == ["deep", "mlp"]
    assert page.select_one("#score .kicker").text.startswith("Macro F1")


def test_a_run_that_lacks_parts_says_so(trained):
    empty = trials.Tested(*([each[0][:0]] for each in trained.tested))
    bare = trained._replace(tested=empty, curves={"svm": History(finished=True)})
    bare = with_metrics(bare, test={}, baselines={}, interrupted=True)
    page = page_of(bare)
    assert figures(page) == ["map"]
    for phrase in "no test rows", "interrupted", "No baseline", "no learning curve":
        assert phrase in page.text
    assert report.interval(bare, "accuracy") is None
    assert "not been scored" in page_of(with_metrics(bare, validation={})).text


def test_values_that_are_not_finite_are_not_drawn(trained):
    history = History([1.0, np.nan], [Validation(1, 0), Validation(np.inf, 0)], 1)
    broken = trained._replace(
        curves={"gcn": history}, vectors=lambda i: np.full((len(i), 4), np.nan)
    )
    assert figures(page_of(broken)) == ["confusion", "curves"]


def test_users_text_stays_text():
    column, target, _ = (f"{text}!" for text in HOSTILE)
    nodes = pd.DataFrame({"id": range(90), column: NODES["size"], target: HOSTILE * 30})
    name = "<img src=x onerror='y'>{{ 7 * 7 }}.csv"
    nodes.to_csv(name, index=False)
    options = {"edges": EDGES, "nodes": name, "target": target, "target_kind": "classes"}
    quick_fit(method="gcn", out="run", **options)
    vicinal.compare(methods="mlp", folds=2, epochs=1, progress=False, out="compared", **options)
    for page in page_at(), page_at("compared/report.html"):
        assert page.h1.text == f"Predicting {target}"
        assert column in [row[0] for row in cells(page, "#data tr")]
        assert all(text in page.select_one("#data").text for text in HOSTILE)
    assert HOSTILE[2] in [row[0] for row in cells(page_at(), ".matrix tr")]


def test_the_page_does_not_grow_with_the_data(trained):
    rng = np.random.default_rng(0)
    y, names = rng.normal(size=(200_000, 1)), [f"class {n}" for n in range(5000)]
    long = History([1.0] * 20_000, [Validation(1, 0)] * 20_000, 7)
    numbers = with_test(trained, [Amount("y")], [y + 1], [y])._replace(curves={"gcn": long})
    assert len(page_of(numbers).select(".parity circle")) == 1500
    assert Path("run/report.html").stat().st_size < 100_000
    tested = [rng.random((300, 5000))], [rng.integers(5000, size=(300, 1)) * 1.0]
    page = page_of(with_test(trained, [Classes("y", names)], *tested))
    counts = [int(cell.text) for cell in page.select(".matrix td[class]")]
    assert (len(counts), sum(counts)) == (11 * 11, 300)
    assert Path("run/report.html").stat().st_size < 50_000


def test_compare_ranks_by_the_metric_and_keeps_an_earlier_page():
    options = {"edges": EDGES, "nodes": NODES, "target": "size", "folds": 2, "progress": False}
    table = vicinal.compare(methods="gcn,mlp", epochs=2, out="run", **options)
    rows = cells(page_at(), "#leaderboard tr")[1:]
    assert [row[0] for row in rows] == list(table.sort_values("mean")["method"])
    assert [float(row[1]) for row in rows] == pytest.approx(sorted(table["mean"]), abs=0.006)
    for name in "compare.csv", "folds.csv":
        Path("run", name).unlink()
    with pytest.raises(InputError, match=r"report\.html"):
        vicinal.compare(methods="mlp", out="run", **options)


def assert_reaches(span, centre, deviation):
    assert (np.array(span) - centre) / deviation == pytest.approx([-1.96, 1.96], rel=0.2)


@pytest.mark.parametrize("count", [400, 1_000_000])
def test_the_interval_of_accuracy_is_the_binomial_one(trained, count):
    made = right_in(trained, 0.8, count)
    assert_reaches(span := report.interval(made, "accuracy"), 0.8, np.sqrt(0.8 * 0.2 / count))
    assert report.interval(made, "accuracy") == span


def test_the_interval_of_rmse_is_that_of_normal_errors(trained):
    errors = np.random.default_rng(0).normal(0, 3, size=(50_000, 1))
    made = with_test(trained, [Amount("y")], [errors], [0 * errors])
    assert_reaches(report.interval(made, "rmse"), errors.std(), 3 / np.sqrt(2 * 50_000))


def test_the_interval_of_links_is_that_of_a_rank_sum(trained):
    scores, linked = np.random.default_rng(0).normal(size=(1000, 1)), np.arange(1000) < 500
    test = separation(scores[linked, 0], scores[~linked, 0]) | {"mrr": 0.1}
    made = with_test(trained, [], [scores], [linked[:, None] * 1.0], test)
    made.model.shape = made.model.shape._replace(task="link")
    assert_reaches(report.interval(made, "auc"), test["auc"], np.sqrt(1001 / 12) / 500)
    low, high = report.interval(made, "ap")
    assert low < test["ap"] < high < low + 0.15
    assert report.interval(made, "mrr") is None


@pytest.mark.parametrize(
    "metric", ["accuracy", "macro_f1", "micro_f1", "auc", "mae", "a/b/auc", "kind/macro_f1"]
)
def test_the_interval_matches_a_plain_bootstrap_over_targets_with_blanks(trained, metric):
    rng = np.random.default_rng(0)
    targets = [Classes("a/b", [*"01"]), Classes("kind", [*"xyz"]), Labels("t", [*"pq"], "|")]
    estimates = [rng.dirichlet(np.ones(width), 300) for width in (2, 3, 2)]
    values = [rng.integers(n, size=(300, width)) * 1.0 for n, width in ((2, 1), (3, 1), (2, 2))]
    targets, estimates = [*targets, Amount("n")], [*estimates, rng.normal(size=(300, 1))]
    values.append(rng.normal(size=(300, 1)))
    values[0][::2] = np.nan
    made = with_test(trained, targets, estimates, values)
    plain = [
        made.model.heads.metrics([e[rows] for e in estimates], [y[rows] for y in values])[metric]
        for rows in rng.integers(300, size=(150, 300))
    ]
    low, high = report.interval(made, metric)
    assert low < made.model.metrics["test"][metric] < high
    assert high - low == pytest.approx(2 * 1.96 * np.std(plain), rel=0.2)


def test_the_map_is_the_first_two_principal_components():
    vectors = np.random.default_rng(0).normal(size=(200, 40)) * 0.8 ** np.arange(40) + 5
    places, shares = principal_components(vectors)
    left, sizes, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    assert shares == pytest.approx(sizes[:2] ** 2 / np.sum(sizes**2), rel=1e-3)
    assert abs(np.corrcoef(places[:, 1], left[:, 1])[0, 1]) > 0.999


@pytest.mark.parametrize("values", [[0, 0], [-3e9, 2e9], [1e-7, 3e-7], [2020, 2024], [5, np.nan]])
def test_an_axis_holds_its_values_between_distinct_labels(values):
    axis = Axis.over("", values)
    assert -1e-9 <= np.nanmin(axis.share(values)) <= np.nanmax(axis.share(values)) <= 1 + 1e-9
    labels = [label for _, label in axis.ticks()]
    assert 3 <= len(set(labels)) == len(labels) <= 9
