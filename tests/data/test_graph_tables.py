import pytest
from helpers import adjacency, column, write

from vicinal import InputError, ops
from vicinal.data.read import read
from vicinal.data.source import Request

IDS = ["007", "7", "NA", "9007199254740993", "9007199254740992"]


def source(edges, *nodes, **options):
    files = [
        write(f"n{place}.{'json' if text[0] == '{' else 'csv'}", text)
        for place, text in enumerate(nodes)
    ]
    return read(Request(edges=write("e.csv", edges), nodes=files, **options))


@pytest.mark.parametrize(
    "header", ["source,target", "From,To", "node_1,node_2", "payer,payee", "x,y"]
)
def test_direction(header):
    graph = source(f"{header}\na,b\nb,c\n", directed=True).graph
    assert ops.aggregate(graph, column(1, 10, 100)).flatten().tolist() == [0, 1, 10]


def test_edge_columns_are_found_by_name_wherever_they_stand():
    found = source("amount,to_account,from_account\n5,b,a\n", "id\na\nb\n", directed=True)
    assert adjacency(found.graph).tolist() == [[0, 0], [1, 0]]
    assert list(found.edges.columns) == ["amount"]
    with pytest.raises(InputError, match="--src and --dst"):
        source("p,q,r\n1,2,3\n")


def test_repeated_edges_are_merged_and_reported(caplog):
    graph = source("src,dst\n0,1\n0,1\n1,0\n1,2\n").graph
    assert ops.aggregate(graph, column(1, 0, 4), "mean")[1] == 2.5
    assert "2 rows repeat an edge" in caplog.text
    weighted = source("src,dst,weight\n0,1,2\n1,0,2\n1,2,5\n2,2,3\n").graph
    assert adjacency(weighted).tolist() == [[0, 2, 0], [2, 0, 5], [0, 5, 3]]


def test_edges_of_different_types_stay_apart():
    found = source("src,dst,type\na,b,1\na,b,2\nb,a,2\n")
    assert sorted(found.edges["type"].text.to_pylist()) == ["1", "1", "2", "2"]


@pytest.mark.parametrize("weight", ["-2", "", "inf", "heavy"])
def test_bad_weights_name_the_edge(weight):
    with pytest.raises(InputError, match=r"e\.csv, row 3.*edge b - c"):
        source(f"src,dst,weight\na,b,0\nb,c,{weight}\n")


def test_awkward_ids_stay_distinct_and_exact():
    found = source(f"src,dst\n007,{IDS[3]}\n", "id\n" + "\n".join(IDS))
    assert found.keys[0].values.to_pylist() == IDS
    assert adjacency(found.graph).nonzero().tolist() == [[0, 3], [3, 0]]


def test_unknown_and_repeated_ids_are_reported(caplog):
    with pytest.raises(InputError, match=r"e\.csv, row 3.*'ghost'.*n0\.csv"):
        source("src,dst\na,b\na,ghost\n", "id\na\nb\n")
    with pytest.raises(InputError, match=r"n0\.csv, row 4.*'a' is already on row 2"):
        source("src,dst\na,b\n", "id,x\na,1\nb,2\na,3\n")
    assert source("src,dst\na,b\n", "id,x\na,1\nb,2\na,1\n").item_of_row.tolist() == [0, 1, 0]
    assert "row 4" in caplog.text


def test_the_id_column_is_the_one_that_edges_refer_to():
    assert source("a,b\n0,1\n", "id,new_id\n55,1\n66,0\n").roles["id"] == "new_id"
    with pytest.raises(InputError, match="p, q with --id"):
        source("a,b\n0,1\n", "p,q\n0,1\n1,0\n")


def test_node_files_are_joined_on_ids():
    found = source("src,dst\na,c\n", "name,y\nb,1\na,2\n", '{"a": [4], "c": [5, 6]}', "id,y\nc,3\n")
    assert found.keys[0].values.to_pylist() == ["b", "a", "c"]
    assert found.nodes["y"].text.to_pylist() == ["1", "2", "3"]
    assert found.nodes["features"].values.to_pylist() == [None, [4], [5, 6]]
    with pytest.raises(InputError, match="says '1', but"):
        source("src,dst\n", "id,y\na,1\n", "id,y\na,2\n")


def test_an_edge_is_never_lost_as_a_header():
    with pytest.raises(InputError, match="Add a header"):
        source("ann,bob\ncat,dan\n", "id\nann\nbob\ncat\ndan\n")
    assert source("ann,bob\nbob,cat\n").graph.num_edges == 4


def test_many_graphs_from_tables():
    options = {"graph_column": "g", "graphs": write("g.csv", "g,y\nB,1\nA,0\n")}
    local = source(
        "g,src,dst\nA,0,1\nB,1,0\n", "g,id,x\nA,0,1\nB,0,2\nA,1,3\nB,1,4\nB,2,5\n", **options
    )
    shared = source("src,dst\np,r\ns,q\n", "g,id,x\nA,p,1\nB,q,2\nA,r,3\nB,s,4\nB,t,5\n", **options)
    for found in (local, shared):
        assert found.graph.offsets.tolist() == [0, 3, 5]
        assert found.nodes["x"].text.to_pylist() == ["2", "4", "5", "1", "3"]
        assert adjacency(found.graph).nonzero().tolist() == [[0, 1], [1, 0], [3, 4], [4, 3]]
    with pytest.raises(InputError, match="joins two graphs"):
        source("src,dst\np,q\n", "g,id\nA,p\nB,q\n", **options)
    with pytest.raises(InputError, match="'B' has no nodes"):
        source("src,dst\n", "g,id\nA,p\n", **options)
