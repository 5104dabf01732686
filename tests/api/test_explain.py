"""Run as a script, this prints the recovery that docs/explain.md reports."""

import itertools
import math
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from rdkit import Chem

import vicinal
from vicinal import InputError
from vicinal.api.explaining import shapley

QUIET = {"baselines": False, "progress": False}
SVG = "{http://www.w3.org/2000/svg}"
NITRO = Chem.MolFromSmarts("[N+](=O)[O-]")


def houses(count=60, trunk=200, seed=0):
    """Houses of five nodes hang on a random tree. A node's class is its place in a house."""
    rng = np.random.default_rng(seed)
    edges = [(f"t{rng.integers(node)}", f"t{node}") for node in range(1, trunk)]
    places = {f"t{node}": "tree" for node in range(trunk)}
    for house in range(count):
        ids = [f"h{house}-{corner}" for corner in range(5)]
        places |= zip(ids, ["floor", "floor", "eaves", "eaves", "roof"], strict=True)
        edges += [(ids[a], ids[b]) for a, b in ((0, 1), (1, 2), (2, 3), (3, 0), (2, 4), (3, 4))]
        edges.append((ids[0], f"t{rng.integers(trunk)}"))
    return {
        "nodes": pd.DataFrame({"id": list(places), "place": list(places.values())}),
        "edges": pd.DataFrame(edges, columns=["source", "target"]),
    }


def marked(count=500, seed=0):
    """`exposed` says that a neighbour is marked. `rich` and `spend` follow the node's `income`."""
    rng = np.random.default_rng(seed)
    ends = np.unique(np.sort(rng.integers(count, size=(3 * count, 2))), axis=0)
    ends = ends[ends[:, 0] != ends[:, 1]]
    mark, income = rng.random(count) < 0.08, rng.normal(50, 10, count)
    exposed = np.isin(np.arange(count), ends[mark[ends[:, ::-1]]])
    ids = np.char.add("n", np.arange(count).astype(str))
    nodes = {"id": ids, "mark": np.where(mark, "red", "grey"), "income": income}
    nodes |= {"age": rng.normal(40, 9, count), "town": rng.choice(["Ayr", "Ely", "Rye"], count)}
    nodes |= {
        "exposed": np.where(exposed, "yes", "no"),
        "spend": 100 * income + 5 * np.sin(1e3 * income),
    }
    edges = pd.DataFrame(ids[ends], columns=["source", "target"])
    return {"nodes": pd.DataFrame(nodes), "edges": edges}


def nitro(count=240, seed=0):
    """Chains and rings with side groups, of which only the nitro group makes a molecule toxic."""
    rng, rows = np.random.default_rng(seed), []
    groups = ["O", "N", "Cl", "C(=O)O", "C#N", "OC", "C(=O)N", "F", "C"]
    frames = ["c1c({})cc({})cc1{}", "C1C({})CC({})CC1{}", "CC({})CC({})CC{}", "c1c({})nc({})cc1C{}"]
    for number in range(count):
        sides = list(rng.choice(groups, 3))
        if number % 2:
            sides[rng.integers(3)] = "[N+](=O)[O-]"
        rows.append((f"m{number}", rng.choice(frames).format(*sides), ["no", "yes"][number % 2]))
    return pd.DataFrame(rows, columns=["id", "smiles", "toxic"])


def named(explanation, kind):
    return explanation.table[explanation.table.kind == kind]


def neighbours(data, node):
    edges = data["edges"]
    return {*edges.source[edges.target == node], *edges.target[edges.source == node]}


def with_one_mark(data):
    """Each node that has exactly one marked neighbour, with that neighbour."""
    red = set(data["nodes"].id[data["nodes"].mark == "red"])
    found = ((node, neighbours(data, node) & red) for node in data["nodes"].id)
    return ((node, marks.pop()) for node, marks in found if len(marks) == 1)


def house_precision(model, data, house, corner):
    """The shares of the four strongest neighbours and the six strongest edges in the house."""
    found, inside = vicinal.explain(model, **data, node=f"h{house}-{corner}", top=6), f"h{house}-"
    nodes, edges = named(found, "neighbour").head(4), named(found, "edge")
    both = edges.name.str.startswith(inside) & edges.to.str.startswith(inside)
    return nodes.name.str.startswith(inside).sum() / 4, both.sum() / 6


def mark_precision(model, data, node, mark):
    """Whether the first neighbour, edge and column are the planted ones."""
    found = vicinal.explain(model, **data, node=node)
    first, edge, column = (named(found, kind).iloc[0] for kind in ("neighbour", "edge", "column"))
    return (
        first["name"] == mark,
        {edge["name"], edge.to} == {node, mark},
        (column["name"], column.detail) == ("mark", "neighbours'"),
    )


def nitro_precision(model, data, row):
    atoms = named(vicinal.explain(model, data.iloc[[row]], row=1, top=3), "atom")
    motif = Chem.MolFromSmiles(data.smiles[row]).GetSubstructMatch(NITRO)
    return (atoms.name.astype(int) - 1).isin(motif).sum() / 3


def texts_of(picture):
    return [own.text for own in ElementTree.fromstring(picture).iter(f"{SVG}text")]


@pytest.fixture(scope="module")
def town():
    data = marked()
    return vicinal.fit(**data, target=["exposed", "spend"], method="sage", **QUIET), data


@pytest.fixture(scope="module")
def toxic():
    data = nitro()
    return vicinal.fit(data, target="toxic", id="id", method="gin", epochs=15, **QUIET), data


def test_few_players_get_their_exact_shapley_values():
    scores = np.random.default_rng(0).normal(size=2**5)
    expected = np.zeros(5)
    for order in itertools.permutations(range(5)):
        joined = np.cumsum([0, *(1 << player for player in order)])
        expected[list(order)] += np.diff(scores[joined]) / math.factorial(5)
    found = shapley.effects(
        lambda present: scores[present @ (1 << np.arange(5))], np.ones(5), 64, None
    )
    np.testing.assert_allclose(found, expected)


def test_redundant_players_are_found_in_a_crowd():
    def game(present):
        return 3.0 * present[:, [7, 300]].any(axis=1) + present[:, 41]

    found = shapley.effects(game, np.ones(500), 256, np.random.default_rng(0))
    np.testing.assert_allclose(found[[7, 300, 41]], [1.5, 1.5, 1], atol=0.05)
    assert abs(np.delete(found, [7, 300, 41])).max() < 0.05


def test_the_marked_neighbour_its_edge_and_its_column_come_first(town):
    model, data = town
    pairs = itertools.islice(with_one_mark(data), 3)
    assert all(all(mark_precision(model, data, *pair)) for pair in pairs)


def test_a_planted_column_comes_first_in_the_users_units(town):
    model, data = town
    row = int(data["nodes"].income.argmax())
    found = vicinal.explain(model, **data, row=row + 1, target="spend", top=3)
    first, income = named(found, "column").iloc[0], data["nodes"].income
    assert (first["name"], first.detail[:4]) == ("income", "own:")
    assert first.effect == pytest.approx(100 * (income.max() - income.mean()), rel=0.3)
    assert found.prediction == pytest.approx(model.predictions.spend_pred[row], rel=1e-4)
    assert found.table.groupby("kind").size().max() == 3
    assert not found.notes
    again = vicinal.explain(model, **data, node=f"n{row}", target="spend", top=3)
    assert again.table.equals(found.table) and again.picture == found.picture


def test_houses_are_recovered():
    data = houses()
    model = vicinal.fit(**data, target="place", method="gin", layers=3, epochs=60, **QUIET)
    assert np.mean([house_precision(model, data, place, place) for place in range(5)]) >= 0.8


def test_the_nitro_group_is_recovered(toxic):
    model, data = toxic
    assert np.mean([nitro_precision(model, data, row) for row in range(1, 12, 2)]) >= 0.8
    found = vicinal.explain(model, data.head(), row=2)
    assert found.prediction == "yes"
    assert ElementTree.fromstring(found.picture).findall(f".//{SVG}ellipse")


def test_a_molecule_is_found_by_id_and_drawn_from_an_sdf_file(toxic):
    model, data = toxic
    with Chem.SDWriter("few.sdf") as writer:
        for name, smiles in zip(data.id[:4], data.smiles, strict=False):
            (molecule := Chem.MolFromSmiles(smiles)).SetProp("_Name", name)
            writer.write(molecule)
    by_name, by_id = (vicinal.explain(model, own, node="m3") for own in ("few.sdf", data.head()))
    pd.testing.assert_frame_equal(by_name.table, by_id.table, atol=1e-3)
    assert by_name.summary.startswith("Molecule m3 (row 4): toxic = yes")


def test_the_smallest_subjects_are_explained(town, toxic):
    nodes, edges = town[1]["nodes"].head(9), town[1]["edges"].head(0)
    lone = vicinal.explain(town[0], nodes=nodes, edges=edges, node="n0")
    assert set(lone.table.kind) == {"column"} and "n0" in texts_of(lone.picture)
    methane = vicinal.explain(toxic[0], pd.DataFrame({"smiles": ["C"]}), row=1)
    assert methane.table.empty and "Nothing" in str(methane)


def test_a_graphs_nodes_keep_their_ids():
    rng = np.random.default_rng(0)
    graph, place = np.divmod(np.arange(80 * 6), 6)
    red = (graph % 2 == 1) & (place == rng.integers(6, size=80)[graph])
    ids = np.array(list("abcdef"))
    nodes = pd.DataFrame({"g": graph, "id": ids[place], "colour": np.where(red, "red", "grey")})
    data = {
        "nodes": nodes.sample(frac=1, random_state=0),
        "edges": {"g": graph, "source": ids[place], "target": ids[(place + 1) % 6]},
        "graphs": {"g": np.arange(80), "y": np.arange(80) % 2},
        "graph_column": "g",
    }
    model = vicinal.fit(**data, target="y", method="gin", epochs=20, batch_size=8, **QUIET)
    found = vicinal.explain(model, **data, node=7)
    effects = named(found, "node").set_index("name").effect
    assert effects.idxmax() == nodes.id[red & (graph == 7)].item()


def test_an_edge_is_explained_by_the_column_of_its_first_node():
    data = marked(200)
    nodes = data["nodes"][["id", "income", "age"]]
    income = nodes.set_index("id").income[data["edges"].source].to_numpy()
    data = {"nodes": nodes, "edges": data["edges"].assign(fee=income), "directed": True}
    model = vicinal.fit(**data, target="fee", method="sage", epochs=60, **QUIET)
    row = int(income.argmax())
    found = vicinal.explain(model, **data, row=row + 1)
    first = named(found, "column").iloc[0]
    assert (first["name"], first.detail.partition(":")[0]) == ("income", "first node's")
    assert found.prediction == pytest.approx(model.predictions.fee_pred[row], rel=1e-4)
    assert not found.notes
    with pytest.raises(InputError, match="--row"):
        vicinal.explain(model, **data, node="n1")


def test_types_that_share_ids_are_told_apart():
    number = np.arange(40)
    data = {
        "nodes": {
            "user": pd.DataFrame({"id": number, "fan": number % 2}),
            "film": pd.DataFrame({"id": number, "genre": np.where(number % 2, "noir", "epic")}),
        },
        "edges": {"user:saw:film": pd.DataFrame({"user": number, "film": (number + 2) % 40})},
    }
    model = vicinal.fit(**data, target="fan", method="rgcn", epochs=20, **QUIET)
    found = vicinal.explain(model, **data, node="User:3")
    assert list(named(found, "neighbour").name) == ["film:5"]
    assert not found.notes
    for node, message in (("3", "user:3"), ("film:3", "does not predict .* 'film'")):
        with pytest.raises(InputError, match=message):
            vicinal.explain(model, **data, node=node)


def test_a_method_tied_to_its_graph_explains_by_columns():
    data = marked(60)
    data["nodes"] = data["nodes"][["id", "income", "spend"]]
    model = vicinal.fit(**data, target="spend", method="spectral-cnn", epochs=5, **QUIET)
    found = vicinal.explain(model, **data, node="n1")
    assert set(found.table.kind) == {"column"}
    assert ["only columns" in note for note in found.notes] == [True]


def test_a_neighbourhood_that_is_cut_short_is_reported(town, monkeypatch):
    model, data = town
    monkeypatch.setattr("vicinal.api.explaining.regions._MOST_NODES", 1)
    node, _ = next(with_one_mark(data))
    found = vicinal.explain(model, **data, node=node, target="exposed")
    whole = model.predictions.set_index("id").loc[node, f"exposed_prob_{found.prediction}"]
    assert found.probability == pytest.approx(whole, abs=1e-5)
    assert "Effects were measured on the nearest" in found.notes[0]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({}, "either --node ID or --row N"),
        ({"node": "n1", "row": 1}, "either --node ID or --row N"),
        ({"node": "nobody"}, "No node 'nobody' .* such as 'n0'"),
        ({"row": 0}, "--row must be a whole number from 1"),
        ({"row": 501}, "no row 501: .* 500 data rows"),
        ({"row": 1, "top": 0}, "--top must be"),
        ({"row": 1, "target": "age"}, "predicts exposed, spend, not 'age'"),
    ],
)
def test_bad_requests_name_the_cure(town, asked, message):
    with pytest.raises(InputError, match=message):
        vicinal.explain(town[0], **town[1], **asked)


def test_bad_molecules_and_link_models_are_refused(toxic):
    data = pd.DataFrame({"id": ["a", "b"], "smiles": ["CCO", "C1CC"]})
    with pytest.raises(InputError, match=r"Row 2 .* invalid SMILES"):
        vicinal.explain(toxic[0], data, row=2)
    with pytest.raises(InputError, match=r"No molecule 'c' .* --row"):
        vicinal.explain(toxic[0], data, node="c")
    edges = marked(60)["edges"]
    links = vicinal.fit(edges=edges, task="link", method="gae", epochs=1, **QUIET)
    with pytest.raises(InputError, match="link task"):
        vicinal.explain(links, edges=edges, node="n1")


def test_hostile_ids_stay_text(town):
    ids = ["<script>x</script>", '"&\x1b[2J', "=1+1"]
    nodes = town[1]["nodes"].head(3).assign(id=ids, mark="red", town="</text><img>")
    edges = pd.DataFrame({"source": ids[:1] * 2, "target": ids[1:]})
    found = vicinal.explain(town[0], nodes=nodes, edges=edges, node=ids[0])
    assert set(named(found, "neighbour").name) == set(ids[1:])
    assert {ids[0], '"&\\x1b[2J'} <= set(texts_of(found.picture))
    assert "<script" not in found._repr_html_() and "<img" not in found._repr_html_()
    assert "\x1b" not in str(found)
    found.save("table.csv")
    assert ",'=1+1," in Path("table.csv").read_text()


def test_the_command_replaces_only_the_file_that_is_named(town, cli):
    model, data = town
    model.save("m.vicinal")
    Path("data").mkdir()
    for name, table in data.items():
        table.to_csv(f"data/{name}.csv", index=False)
    node, mark = next(with_one_mark(data))
    command = "explain", "m.vicinal", "data", "--node", node

    printed = cli(*command).out
    assert mark in printed and "Picture: explanation.svg" in printed
    assert node in texts_of(Path("explanation.svg").read_text())
    assert "Picture: why.svg" in cli(*command, "--out", "why.csv", "--top", 1).out
    assert list(pd.read_csv("why.csv").kind) == ["neighbour", "edge", "column"]
    Path("why.svg").write_text("mine")
    assert "Picture: why-2.svg" in cli(*command, "--out", "why.csv").out
    assert Path("why.svg").read_text() == "mine"
    for own in ("m.vicinal", "data/edges.csv"):
        assert "one of the inputs" in cli(*command, "--out", own, status=2).err
    shutil.copytree("data", "more")
    several = "explain", "m.vicinal", "data", "more", "--row", 1, "--out", "more/edges.csv"
    assert "one of the inputs" in cli(*several, status=2).err


def report(task, method, data, target, precisions, **settings):
    model = vicinal.fit(**data, target=target, method=method, **settings, **QUIET)
    precision = np.mean(precisions(model), axis=0).round(2)
    print(task, method, f"accuracy {model.metrics['test']['accuracy']:.2f}", precision, flush=True)


if __name__ == "__main__":
    tree, people, molecules, unseen = houses(), marked(), nitro(), nitro(60, seed=1)
    people["nodes"] = people["nodes"].drop(columns="spend")
    pairs = list(itertools.islice(with_one_mark(people), 30))

    def in_houses(model):
        return [house_precision(model, tree, house, house % 5) for house in range(30)]

    def of_marks(model):
        return [mark_precision(model, people, *pair) for pair in pairs]

    def of_nitro(model):
        return [nitro_precision(model, unseen, row) for row in range(1, 60, 2)]

    for method in sys.argv[1:] or ("auto", "gin", "sage", "gcn"):
        report("houses", method, tree, "place", in_houses, layers=3)
        report("marked", method, people, "exposed", of_marks)
        report("nitro", method, {"data": molecules}, "toxic", of_nitro)
