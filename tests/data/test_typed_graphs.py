from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import quick_fit, read_csv, write

import vicinal
from vicinal import InputError
from vicinal.data.names import Names
from vicinal.data.read import read
from vicinal.data.source import Request

RNG = np.random.default_rng(0)
PAPER = np.arange(150)
# A paper's area is that of its authors. Tags say nothing, and have no table.
PAPERS = pd.DataFrame(
    {"paper_id": PAPER, "age": RNG.normal(size=150), "area": np.array(["db", "ml"])[PAPER % 2]}
)
AUTHORS = pd.DataFrame(
    {"author_id": range(40), "age": RNG.normal(size=40), "lab": ["red", "blue"] * 20}
)
WRITES = pd.DataFrame(
    {
        "author_id": RNG.integers(20, size=300) * 2 + np.tile(PAPER % 2, 2),
        "paper_id": np.tile(PAPER, 2),
    }
)
TAGS = pd.DataFrame({"paper_id": PAPER, "tag_id": RNG.integers(5, size=150)})
FILES = ["--nodes=papers.csv", "--nodes=authors.csv", "--edges=writes.csv", "--edges=tags.csv"]


def arcs_of(**request):
    source = read(Request(**request))
    names = Names.of(source)
    spelt = list(zip(names.type_cells.to_pylist(), names.ids.to_pylist(), strict=True))
    return {(spelt[a], spelt[b]) for a, b in zip(*source.graph.edges(), strict=True)}


@pytest.fixture
def files():
    for name, table in {
        "papers": PAPERS,
        "authors": AUTHORS,
        "writes": WRITES,
        "tags": TAGS,
    }.items():
        table.to_csv(f"{name}.csv", index=False)


def test_every_way_of_stating_types_gives_one_graph(files):
    expected = {(("author", str(a)), ("paper", str(p))) for a, p in WRITES.values}
    plain = WRITES.set_axis(["source", "target"], axis=1)
    stated = plain.assign(source_type="Author", target_type="PAPER")
    one_table = pd.DataFrame(
        {"type": ["paper"] * 150 + ["author"] * 40, "id": [*PAPER, *range(40)]}
    )
    by_type = {"paper": PAPERS, "author": AUTHORS}
    for request in (
        {"nodes": ["papers.csv", "authors.csv"], "edges": "writes.csv"},
        {"nodes": ["author=authors.csv", "paper=papers.csv"], "edges": ["wrote=writes.csv"]},
        {"nodes": "papers.csv", "edges": WRITES},
        {"edges": WRITES},
        {"edges": stated},
        {"nodes": one_table, "edges": stated},
        {"nodes": one_table, "edges": WRITES},
        {"nodes": by_type, "edges": {("author", "wrote", "paper"): plain}},
    ):
        assert arcs_of(**request, directed=True) == expected
    with pytest.raises(InputError, match="several types"):
        arcs_of(nodes=by_type, edges=plain)
    with pytest.raises(InputError, match="row 1, column 'author_id': the id '99'"):
        arcs_of(nodes=by_type, edges={"author_id": [99], "paper_id": [1]})


def test_ids_that_differ_tell_their_own_type():
    nodes = [{"id": ["ann", "bob"], "age": [3, 4]}, {"id": ["x", "y"], "price": [1, 2]}]
    write("users.csv", pd.DataFrame(nodes[0]).to_csv(index=False))
    write("shops.csv", pd.DataFrame(nodes[1]).to_csv(index=False))
    edges = {"source": ["ann", "ann", "x"], "target": ["bob", "y", "bob"]}
    found = arcs_of(nodes=["users.csv", "shops.csv"], edges=edges, directed=True)
    assert {(a[0], b[0]) for a, b in found} == {
        ("users", "users"),
        ("users", "shops"),
        ("shops", "users"),
    }


def test_one_table_of_accounts_stays_one_set_of_ids():
    nodes, edges = {"id": range(6), "y": [0, 1] * 3}, {"customer": [0, 1], "merchant": [4, 5]}
    assert read(Request(nodes=nodes, edges=edges)).graph.num_nodes == 6


@pytest.mark.parametrize("method", ["rgcn", "han", "cln", "sage"])
def test_a_file_for_each_type(cli, files, method):
    # A meta-path passes over the authors' features, so HAN needs ids to tell the papers apart.
    ids = ["--set", "ids=all"] * (method == "han")
    printed = cli(
        "train",
        *FILES,
        "--target=area",
        f"--method={method}",
        "--no-baselines",
        "--set",
        "epochs=60",
        *ids,
    )
    assert "paper age" in printed.err and "author age" in printed.err
    model, table = vicinal.load("run"), read_csv("run/predictions.csv")
    assert model.metrics["test"]["accuracy"] > 0.9
    assert table["paper_id"].tolist() == list(map(str, PAPER)) and "type" not in table
    PAPERS.drop(columns="area").to_csv("papers.csv", index=False)
    WRITES.to_csv("writes_june.csv", index=False)
    cli("predict", "run", *FILES[:2], "--edges=writes_june.csv", FILES[3], "--out=again.csv")
    assert read_csv("again.csv").equals(table)
    if method == "han":
        weights = model.metrics["meta_path_weights"]
        assert weights["paper-author-paper"] > weights["paper-tag-paper"]
        assert sum(weights.values()) == pytest.approx(1) and "paper-tag-paper" in printed.out


def test_a_type_that_only_sends_and_a_relation_with_no_edges(caplog):
    tables = {"nodes": {"paper": PAPERS}, "edges": {"writes": WRITES, "tags": TAGS[:0]}}
    model = quick_fit(**tables, target="area", method="rgcn", directed=True, epochs=60)
    assert model.metrics["test"]["accuracy"] > 0.9
    tables["edges"]["tags"] = TAGS
    assert model.predict(**tables)["area_pred"].equals(model.predictions["area_pred"])
    assert "did not see are left out: paper:tags:tag" in caplog.text


def test_a_table_of_all_types_gets_a_row_for_each_and_a_store_keeps_types():
    nodes = pd.concat(
        [
            PAPERS.rename(columns={"paper_id": "id"}).assign(type="paper"),
            pd.DataFrame({"id": range(40), "type": "author"}),
        ]
    )
    tables = {"nodes": nodes, "edges": WRITES, "target": "area"}
    found = quick_fit(**tables, method="rgcn").predictions
    assert list(found)[:2] == ["type", "id"] and len(found) == 190
    assert (found["area_pred"].isna() == (found["type"] == "author")).all()
    assert found["note"].iloc[-1] == "no node of this type has a target"
    assert quick_fit(vicinal.prepare(**tables, out="store"), method="rgcn").predictions.equals(
        found
    )


def test_meta_paths_can_be_given():
    tables = {
        "nodes": {"paper": PAPERS},
        "edges": {"writes": WRITES, "tags": TAGS},
        "target": "area",
    }
    model = quick_fit(
        **tables, method="han", metapaths="Papers-Author-Paper, paper-tag-paper-author-paper"
    )
    assert len(model.metrics["meta_path_weights"]) == 2
    with pytest.raises(InputError, match="author:writes:paper"):
        quick_fit(**tables, method="han", metapaths="paper-venue-paper")


def test_triples():
    write(
        "g.nt",
        "# people\r\n<http://a/Ann> <http://a/knows> _:b1.\r\n\r\n"
        '_:b1 <http://a/name> "Zo\\u00EB \\"Z\\" ."@en .\r\n'
        '<http://a/Ann>\t<http://a/Knows> "http://a/Ann" . # not the address\r\n',
    )
    assert {(a[1], b[1]) for a, b in arcs_of(data="g.nt")} == {
        ("http://a/Ann", "_:b1"),
        ("_:b1", '"Zoë \\"Z\\" ."@en'),
        ("http://a/Ann", '"http://a/Ann"'),
    }
    assert len(quick_fit("g.nt", task="link", method="rgcn").kept.relations) == 3
    with pytest.raises(InputError, match="row 2 is not a triple"):
        vicinal.inspect(write("bad.nt", "<a> <b> <c> .\n@prefix a: <b> .\n"))


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("aifb", "8,285 nodes, 29,043"),
        ("acm", "11,246 nodes, 17,426"),
        ("flixster", "26,173 ratings"),
    ],
)
def test_known_sets(real_data, name, counts):
    assert vicinal.inspect(name)["data"].startswith(counts)


def test_two_files_of_one_plain_graph_stay_one_type():
    first = {"id": range(40), "x": RNG.normal(size=40), "y": [0, 1] * 20}
    second = {"id": range(40, 60), "x": RNG.normal(size=20), "comment": ["new"] * 20}
    edges = {"source": range(59), "target": range(1, 60)}
    assert len(quick_fit(nodes=[first, second], edges=edges, target="y").predictions) == 60


def test_files_without_telling_names_find_their_type(files):
    PAPERS[["paper_id", "area"]].rename(columns={"paper_id": "id"}).to_csv(
        "labels.csv", index=False
    )
    PAPERS[["paper_id", "age"]].rename(columns={"paper_id": "id"}).to_csv("papers.csv", index=False)
    model = quick_fit(
        nodes=["authors.csv", "labels.csv", "papers.csv"], edges=WRITES, target="area"
    )
    assert model.predictions["id"].tolist() == list(map(str, PAPER))

    Path("papers.csv").rename("june.csv")
    # The new papers' ages are also ids that the edges use.
    write("new.csv", "id,age\n500,30\n501,31\n")
    found = model.predict(nodes=["authors.csv", "june.csv", "paper=new.csv"], edges=WRITES)
    assert found["id"].tolist()[-2:] == ["500", "501"]
    pd.testing.assert_frame_equal(found[:150], model.predictions, atol=1e-5)

    write("some.csv", "id,area\n1,db\n2,ml\n")
    with pytest.raises(InputError, match="Which type of node does some"):
        vicinal.inspect(nodes=["authors.csv", "some.csv"], edges=WRITES)
