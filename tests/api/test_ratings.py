import numpy as np
import pandas as pd
import pytest
from helpers import quick_fit, read_csv, write

import vicinal
from vicinal import InputError, checks
from vicinal.api.experiments import experiment_for
from vicinal.data.source import Request

TABLES = checks._tables("rating")
RATINGS = pd.DataFrame(TABLES["edges"]).rename(columns={"y": "rating"})
SIDES = {name: TABLES[name] for name in ("user_graph", "item_graph")}


def test_from_a_file_to_ratings(cli):
    rows = RATINGS[["item", "user", "rating"]].astype(str)
    rows.loc[::10, "rating"] = ""
    pd.concat([rows, pd.DataFrame({"item": ["3"], "user": ["new"]})]).to_csv("r.csv", index=False)
    printed = cli(
        "train", "--edges=r.csv", "--target=rating", "--method=gcmc", "--set", "epochs=60"
    )
    assert "task: rating" in printed.err and "biases" in printed.out
    found = pd.read_csv("run/predictions.csv")
    assert list(found) == ["item", "user", "rating_pred", "note"]
    assert np.abs(found["rating_pred"][:-1:10] - RATINGS["rating"][::10]).mean() < 0.5
    assert found["note"].dropna().tolist() == ["no rating is known for this user"]

    write("p.csv", "user,item\n1,3\nnobody,3\n1,nothing\nnobody,nothing\n")
    for given in (["--pairs=p.csv"], ["--edges=p.csv"], ["--pairs=p.csv", "--edges=r.csv"]):
        cli("predict", "run", *given, "--out=s.csv")
        scores = read_csv("s.csv")
        assert scores["rating_pred"].astype(float).between(1, 5).all()
        assert [note.partition("this ")[2] for note in scores["note"]] == [
            "",
            "user",
            "item",
            "user or item",
        ]
    top = vicinal.load("run").recommend(top=2, node=[4, 5])
    assert list(top) == ["user", "item", "rank", "rating_pred"]
    assert ((top["user"].astype(int) + top["item"].astype(int)) % 2 == 1).all()
    assert vicinal.load("run").evaluate(pairs=RATINGS)["rmse"] < 1


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "gcmc"},
        {"method": "rmgcnn"},
        {"method": "rmgcnn", "separable": False, "steps": 2},
    ],
)
def test_test_ratings_never_affect_a_prediction(settings):
    marked = RATINGS.assign(split=np.where(np.arange(len(RATINGS)) % 4, "train", "test"))
    changed = marked.assign(rating=marked["rating"].where(marked["split"] == "train", 3))
    first, second = (quick_fit(edges=own, **SIDES, **settings) for own in (marked, changed))
    assert first.predictions.equals(second.predictions)
    assert first.metrics["test"] != second.metrics["test"]


@pytest.mark.parametrize("method", ["gcmc", "rmgcnn"])
def test_shuffled_ratings_give_no_better_than_a_constant(method):
    shuffled = RATINGS.assign(rating=np.random.default_rng(0).permutation(RATINGS["rating"]))
    assert quick_fit(edges=shuffled, method=method, epochs=40).metrics["test"]["r2"] < 0.05


def test_the_full_rmgcnn_learns():
    model = quick_fit(
        edges=RATINGS, **SIDES, method="rmgcnn", separable=False, steps=2, epochs=60, lr=0.02
    )
    assert model.metrics["test"]["r2"] > 0.8


def test_any_numbers_are_ratings_and_a_new_user_is_known_by_features():
    rng = np.random.default_rng(0)
    kept = RATINGS[RATINGS["user"] < 56]
    edges = kept.assign(rating=100 * (kept["user"] % 2) + rng.normal(size=len(kept)))
    users = pd.DataFrame({"user": range(60), "taste": ["sour", "sweet"] * 30})
    model = quick_fit(edges=edges, nodes=users, method="gcmc", epochs=100)
    new = model.predict(pairs={"user": [58, 59], "item": [3, 3]})["rating_pred"]
    assert new[0] + 20 < new[1]


def test_what_cannot_be_rated_is_refused():
    with pytest.raises(InputError, match="--target"):
        quick_fit(edges=RATINGS.rename(columns={"rating": "a"}).assign(b=1), task="rating")
    with pytest.raises(InputError, match="not a finite number"):
        quick_fit(edges=RATINGS.assign(rating="good"), task="rating")
    with pytest.raises(InputError, match="--task rating or link"):
        quick_fit(edges=RATINGS, **SIDES, task="edge", target="rating")
    model = quick_fit(edges=RATINGS, **SIDES, method="gcmc")
    with pytest.raises(InputError, match="--user-graph"):
        model.predict(edges=RATINGS, pairs=RATINGS)


def test_the_task_is_inferred_for_any_item_with_side_graphs_and_in_a_store(caplog):
    wines = RATINGS.rename(columns={"user": "user_id", "item": "wine_id"})
    assert vicinal.inspect(edges=wines, target="rating")["node types"] == {
        "user": "60",
        "wine": "60",
    }
    assert vicinal.inspect(edges=RATINGS, **SIDES, target="rating")["task"] == "rating"
    assert (
        vicinal.inspect(vicinal.prepare(edges=RATINGS, target="rating", out="store"))["task"]
        == "rating"
    )
    assert not caplog.messages
    accounts = {"id": range(60), "age": range(60)}
    assert vicinal.inspect(edges=RATINGS, nodes=accounts, target="rating")["task"] == "edge"


def test_a_time_column_holds_out_the_latest_ratings():
    request = Request(edges=RATINGS.assign(when=-np.arange(1500)), task="rating", time="when")
    train, validation, test = experiment_for(request).split(0)
    assert test.max() < validation.min() <= validation.max() < train.min()
