import itertools
import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import adjacency, quick_fit, random_graph, read_csv, undirected, write
from sklearn.metrics import average_precision_score

import vicinal
from vicinal import InputError, checks, methods, nn
from vicinal.api.experiments import experiment_for
from vicinal.data.source import Request
from vicinal.graph import KnownLinks, Links
from vicinal.sampling import NegativeSampler, negative_pairs
from vicinal.tasks import metrics, ranking, scorers
from vicinal.tasks.scorers import AdamicAdar, Embedded

SHOPPING = pd.DataFrame(checks._tables("link")["edges"]).drop_duplicates()


def links_of(edges, **options):
    return experiment_for(Request(edges=edges, task="link", **options))


def pairs_in(table, rows):
    ids = table.names.ids.to_pylist()
    return [frozenset((ids[a], ids[b])) for a, b in zip(*table.links[rows].arrays[:2], strict=True)]


def random_edges(nodes, edges, seed=0):
    src, dst = np.random.default_rng(seed).integers(nodes, size=(2, edges))
    return pd.DataFrame({"source": src, "target": dst})


def test_negatives_of_a_nearly_complete_graph(caplog):
    graph = undirected((0, 1), (0, 2), (0, 3), (1, 2), (1, 3), nodes=4)
    for count in (10, 1):
        assert sorted(np.concatenate(negative_pairs(graph, count))) == [2, 3]
    assert caplog.messages == ["10 unlinked pairs were wanted, but there are only 1."]
    assert [(len(end), end.dtype.kind) for end in negative_pairs(graph, 0)] == [(0, "i")] * 2
    with pytest.raises(InputError, match="Every pair"):
        negative_pairs(undirected((0, 1), (1, 2), (0, 2), nodes=3), 1)
    with pytest.raises(InputError, match="Every pair"):
        quick_fit(edges={"source": [0, 1, 0], "target": [1, 2, 2]}, task="link")


def test_negatives_keep_types_and_are_never_links():
    rng, types = np.random.default_rng(0), np.arange(30) % 3
    links = Links.of(*rng.integers(10, size=(2, 60)) * 3 + [[0], [2]], 30, rng.integers(2, size=60))
    sampler, true = (
        NegativeSampler(KnownLinks(links, False), types),
        set(zip(*links.arrays, strict=True)),
    )
    for drawn in (
        sampler.sample(links, rng),
        sampler.sample(links, rng, True),
        sampler.distinct(links, rng),
    ):
        assert len(drawn) > 55 and not true & set(zip(*drawn.arrays, strict=True))
        assert (types[drawn.src] == 0).all() and (types[drawn.dst] == 2).all()
    assert len(set(zip(*drawn.arrays, strict=True))) == 60


RING = [(i, (i + 1) % 10)[:: 1 if i % 3 else -1] for i in range(10)]


@pytest.mark.parametrize("rows", [RING, RING + [pair[::-1] for pair in RING], RING * 2])
@pytest.mark.parametrize("directed", [False, True])
def test_no_held_out_pair_is_in_the_graph(rows, directed):
    table = links_of(pd.DataFrame(rows, columns=["source", "target"]), directed=directed).table
    split = table.random(0, (0.2, 0.2))
    train, validation, test = (set(pairs_in(table, own)) for own in split.links)
    assert (len(train), len(validation), len(test), len(train | validation | test)) == (6, 2, 2, 10)
    ids, graph = table.names.ids.to_pylist(), table.graph_of(split.visible).graph
    assert {frozenset((ids[a], ids[b])) for a, b in zip(*graph.edges(), strict=True)} == train


@pytest.mark.parametrize("method", ["gae", "sage", "rgcn"])
def test_a_graph_with_no_structure_gives_chance(method):
    scores = []
    for seed in range(4):
        edges = random_edges(400, 4000, seed)
        edges = pd.concat([edges, edges, edges.set_axis(["target", "source"], axis=1)])
        model = quick_fit(edges=edges, task="link", method=method, epochs=30, monitor="none")
        scores.append(model.metrics["test"])
    # The mean AUC of four such tests has a deviation of 0.01.
    mean = pd.DataFrame(scores).mean()
    assert abs(mean["auc"] - 0.5) < 0.04 and mean["hits@10"] < 0.045


@pytest.mark.parametrize(
    "spell", [str, lambda day: f"{pd.Timestamp(2020, 1, 13) + pd.Timedelta(days=day):%d/%m/%Y}"]
)
def test_a_time_column_holds_out_the_latest_and_hides_later_repeats(spell):
    edges = random_edges(40, 600)
    days = np.random.default_rng(0).integers(60, size=600)
    experiment = links_of(edges.assign(when=list(map(spell, days.tolist()))))
    table, split = experiment.table, experiment.split(0)
    first = (
        pd.Series(days)
        .groupby(pd.Series(pairs_in(table, slice(None))).map(sorted).map(tuple))
        .transform("min")
    )
    _, validation, test = (first[rows] for rows in split.links)
    assert days[split.visible].max() < validation.min() <= validation.max() < test.min()
    with pytest.raises(InputError, match="--ignore 'date'"):
        links_of(edges.assign(date="2020-01-01")).split(0)


def test_rows_that_the_user_marks_as_test_never_reach_the_model():
    edges = SHOPPING.assign(split=np.where(np.arange(len(SHOPPING)) % 5, "train", "test"))
    model = quick_fit(edges=edges, task="link")
    assert len(model.kept.links) == (edges["split"] == "train").sum()
    assert model.metrics["rows"]["test"] == (edges["split"] == "test").sum()
    assert set(model.evaluate(edges=edges)) == {"auc", "ap", "mrr", "hits@10"}
    with pytest.raises(InputError, match="no row to score"):
        model.evaluate(pairs=SHOPPING[edges["split"] == "train"])


def test_from_a_file_to_scores_and_recommendations(cli):
    SHOPPING.rename(columns={"user": "userId", "item": "movieId"}).to_csv("e.csv", index=False)
    cli("train", "--edges=e.csv", "--task=link", "--method=gae", "--set", "epochs=60")
    found = json.loads(open("run/metrics.json").read())  # noqa: SIM115
    assert set(found["baselines"]) == {"adamic_adar", "popularity"}
    assert found["test"]["mrr"] > 1.5 * found["baselines"]["popularity"]["test"]["mrr"]
    assert list(read_csv("run/predictions.csv")) == ["userId", "movieId", "score", "note"]

    cli("recommend", "run", "--top=3", "--out=top.csv")
    top = pd.read_csv("top.csv")
    assert list(top) == ["userId", "movieId", "rank", "score"] and len(top) == 3 * 60
    assert top.merge(pd.read_csv("e.csv")).empty
    assert (top["userId"] % 4 == top["movieId"] % 4).mean() > 0.9
    # User 7 and film 7 are different nodes, and the columns may come in any order.
    write(
        "p.csv",
        "movieId,userId\n7,7\n7,ghost\n"
        + "".join(f"{b},{a}\n" for a, b in top.values[:3, :2].astype(int)),
    )
    for graph in ([], ["--edges=e.csv"]):
        cli("predict", "run", "--pairs=p.csv", "--out=s.csv", *graph)
        scores = pd.read_csv("s.csv")
        assert scores["score"][0] > 0 and "'ghost' is not in the graph" in scores["note"][1]
        assert scores["score"][2:].tolist() == pytest.approx(top["score"][:3].tolist(), abs=1e-5)
    assert cli("recommend", "run", "--node=5", "--top=2").out.count("\n5,") == 2
    assert "'x'" in cli("recommend", "run", "--node=x", status=2).err
    assert len(vicinal.load("run").embed()) == 60 + SHOPPING["item"].nunique()


@pytest.mark.parametrize(
    ("names", "types"),
    [
        ("user item", 2),
        ("Customer_ID Product_ID", 2),
        ("source target", 1),
        ("user_id friend_id", 1),
        ("user1 user2", 1),
    ],
)
def test_the_columns_names_say_whether_ids_are_shared(names, types):
    edges = SHOPPING.set_axis(names.split(), axis=1)
    assert len(links_of(edges).table.names.type_names) == types


def test_names_that_leave_doubt_ask():
    edges = SHOPPING.set_axis(["lender", "borrower"], axis=1)
    with pytest.raises(InputError, match="--bipartite"):
        links_of(edges)
    assert [
        len(links_of(edges, bipartite=own).table.names.type_names) for own in (False, True)
    ] == [1, 2]


def test_a_list_with_no_header_asks_only_if_its_ends_are_numbered_apart():
    for name, edges in (
        ("same", random_edges(50, 400)),
        ("apart", random_edges(50, 400) // [2, 1]),
    ):
        edges.assign(time=9e8 + np.arange(400)).to_csv(name, index=False, header=False)
    assert "latest" in links_of("same").split(0).how
    with pytest.raises(InputError, match="--bipartite"):
        links_of("apart")


def test_direction_and_relations_are_learned():
    node = np.arange(120)
    rows = [
        (a, name, b)
        for name, step in (("next", 1), ("skip", 2))
        for a in node
        for b in node
        if (a + step) % 6 == b % 6
    ]
    edges = pd.DataFrame(rows, columns=["head", "relation", "tail"]).sample(
        frac=0.5, random_state=0
    )
    model = quick_fit(edges=edges, task="link", method="gae", directed=True, epochs=80)
    top = model.recommend(top=2)
    step = (top["tail"].astype(int) - top["head"].astype(int)) % 6
    assert (step == top["relation"].map({"next": 1, "skip": 2})).mean() > 0.9
    with pytest.raises(InputError, match="--relation"):
        model.predict(pairs=edges[["head", "tail"]])
    only = quick_fit(edges=edges, task="link", method="rgcn", relation="Skip")
    assert set(only.recommend(top=1)["relation"]) == {"skip"}


@pytest.mark.parametrize("method", ["sage", "gcn", "gae", "vgae", "rgcn", "pinsage"])
def test_sampled_training_learns(method):
    model = quick_fit(
        edges=SHOPPING, task="link", method=method, batching="sampled", batch_size=400, epochs=30
    )
    assert model.metrics["batching"] == "sampled" and model.metrics["test"]["hits@10"] > 0.6


@pytest.mark.parametrize("method", [m.name for m in methods.catalogue() if "link" in m.tasks])
def test_every_encoder_takes_nodes_with_features(method):
    nodes = pd.DataFrame({"id": range(40), "size": np.arange(40) % 7})
    model = quick_fit(
        edges=random_edges(40, 150), nodes=nodes, task="link", method=method, ids="none", epochs=1
    )
    assert model.predictions["score"].between(0, 1).all()


def test_a_store_serves_the_link_task():
    store = vicinal.prepare(edges=SHOPPING, task="link", out="store")
    assert quick_fit(store).predictions.equals(quick_fit(edges=SHOPPING, task="link").predictions)


def test_top_k_and_ranks_equal_those_of_the_whole_matrix(monkeypatch):
    monkeypatch.setattr(ranking, "_TILE_SOURCES", 7)
    monkeypatch.setattr(ranking, "_TILE_TARGETS", 9)
    z, links = torch.randn(50, 4), Links.of(*torch.randint(50, (2, 200)), 50)
    links, scorer = links[links.src != links.dst], Embedded(z, nn.LinkDecoder(4))
    whole, known = (z @ z.T).numpy(), KnownLinks(links, False)
    true = whole[links.src, links.dst]
    whole[links.src, links.dst] = whole[links.dst, links.src] = whole[
        range(50), range(50)
    ] = -np.inf
    found, _ = ranking.best(scorer, np.arange(50), np.arange(50), 0, known, 5)
    assert (found == np.argsort(-whole)[:, :5]).all()
    ranks = 1 + (whole[links.src] > true[:, None]).sum(1)
    expected = {"mrr": (1 / ranks).mean(), "hits@10": (ranks <= 10).mean()}
    assert ranking.ranking_metrics(scorer, links, known, np.zeros(50, int)) == pytest.approx(
        expected
    )


def test_equal_scores_rank_as_chance_does():
    links = Links.of([0], [1], 41)
    scorer = Embedded(torch.ones(41, 2), nn.LinkDecoder(2))
    found = ranking.ranking_metrics(scorer, links, KnownLinks(links, False), np.zeros(41, int))
    assert found == pytest.approx({"mrr": np.mean(1 / np.arange(1, 41)), "hits@10": 0.25})


def test_top_k_never_holds_the_whole_matrix():
    count, links = 20_000, Links.of([0], [1], 20_000)
    scorer, nodes = Embedded(torch.randn(count, 8), nn.LinkDecoder(8)), np.arange(count)
    ranking.best(scorer, nodes[:600], nodes, 0, known := KnownLinks(links, False), 3)
    tracemalloc.start()
    ranking.best(scorer, nodes, nodes, 0, known, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * count**2 / 10


def test_longer_paths_equal_the_matrix_product_and_sampling_hubs_estimates_it(monkeypatch):
    graph = random_graph(60, 900)
    a, nodes = adjacency(graph).numpy(), np.arange(60)
    step = a / np.log(a.sum(0).clip(2))
    links, expected = Links.of(nodes.repeat(60), np.tile(nodes, 60), 60), step @ step @ a
    assert AdamicAdar(graph, longer=True).pairs(links) == pytest.approx(expected.ravel(), rel=1e-5)
    monkeypatch.setattr(scorers, "_MOST_PATHS", 0)
    monkeypatch.setattr(scorers, "_SAMPLED_EDGES", 15)
    sampled = AdamicAdar(graph, longer=True)
    assert sampled.against(nodes, nodes, 0).ravel() == pytest.approx(sampled.pairs(links), rel=1e-5)
    assert 1e-4 < abs(sampled.pairs(links).mean() / expected.mean() - 1) < 0.2


def test_average_precision_and_adamic_adar_equal_the_libraries():
    import networkx as nx

    rng = np.random.default_rng(0)
    positive, score = rng.random(200) < 0.3, rng.integers(20, size=200)
    assert metrics.average_precision(positive, score) == pytest.approx(
        average_precision_score(positive, score)
    )
    club = nx.karate_club_graph()
    src, dst, expected = zip(*nx.adamic_adar_index(club), strict=True)
    scorer = AdamicAdar(undirected(*club.edges, nodes=34), longer=False)
    assert scorer.pairs(Links.of(src, dst, 34)) == pytest.approx(expected, rel=1e-5)
    assert scorer.against(np.arange(34), np.arange(34), 0)[src, dst] == pytest.approx(
        expected, rel=1e-5
    )


def test_an_edge_table_as_data_keeps_its_types_and_serves_as_pairs(caplog):
    SHOPPING.to_csv("e.csv", index=False)
    model = quick_fit("e.csv", task="link")
    assert model.predictions.equals(quick_fit(edges="e.csv", task="link").predictions)
    assert model.predict("e.csv").equals(model.predictions) and not caplog.messages
    assert set(model.recommend(node=np.array([7, 8]))["user"]) == {"7", "8"}


def test_rows_that_are_marked_as_no_links_are_not_taken_for_links():
    new = pd.DataFrame(itertools.product(range(8), range(60)), columns=["user", "item"])
    new["label"] = (new["user"] % 4 == new["item"] % 4) * 1
    with pytest.raises(InputError, match="--task edge"):
        quick_fit(edges=new, task="link")
    model = quick_fit(edges=SHOPPING, task="link", method="gae", epochs=60)
    assert (
        model.evaluate(pairs=new)["auc"]
        > 0.9
        > 0.1
        > model.evaluate(pairs=new.assign(label=1 - new["label"]))["auc"]
    )
