import gzip
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from helpers import write
from torch_geometric.data import Data

import vicinal
from vicinal import InputError
from vicinal.data import graph_files
from vicinal.data.read import read
from vicinal.data.source import Request


def arcs_of(data):
    """Each arc as (source, target, weight), and whether the graph is directed."""
    source = read(Request(data=data))
    ids, graph = source.keys[0].text.to_pylist(), source.graph
    weights = np.ones(graph.num_edges) if graph.weight is None else graph.weight
    arcs = zip(graph.indices, graph.targets, weights, strict=True)
    return {(ids[u], ids[v], w) for u, v, w in arcs}, source.roles["directed"]


def both_ways(*edges):
    return {*edges, *((v, u, w) for u, v, w in edges)}


def nodes_of(data):
    nodes = graph_files.read(data).nodes
    return {c.name: (c.text if c.is_scalar else c.values).to_pylist() for c in nodes}


@pytest.mark.parametrize(
    ("name", "nodes", "rows", "directed", "weighted", "columns"),
    [
        ("quakers-network.graphml", 96, 162, False, True, ""),
        ("football.graphml", 115, 613, False, False, "partition"),
        ("Les Miserables.gexf", 77, 254, False, True, "label,Modularity Class"),
        ("US Airports.gexf", 235, 1297, False, False, "label,Code,City,latitude,longitude"),
        ("karate.gml", 34, 78, False, False, ""),
        ("celegansneural.gml", 297, 2359, True, True, ""),
        ("polbooks.gml", 105, 441, False, False, "value"),
        ("chesapeake.mtx", 39, 170, False, False, ""),
        ("west0067.mtx", 67, 294, True, False, ""),
        ("USAir97.net", 332, 2126, False, True, ""),
        ("dolphins.net", 62, 159, False, False, ""),
        ("ca-GrQc.txt", 5242, 28980, False, False, ""),
    ],
)
def test_public_graphs(real_data, name, nodes, rows, directed, weighted, columns):
    path = real_data / "formats" / name
    source = read(Request(data=path))
    assert (source.graph.num_nodes, graph_files.read(path).edges.length) == (nodes, rows)
    assert (source.roles["directed"], source.graph.weight is not None) == (directed, weighted)
    assert ",".join(source.nodes.columns) == columns


@pytest.mark.parametrize(
    ("name", "hydrogens", "counts"),
    [
        ("3ws9_ligand.sdf", False, "1 graphs, 27 nodes, 31 undirected"),
        ("3ws9_ligand.sdf", True, "1 graphs, 46 nodes, 50 undirected"),
        ("CHEMBL2321810_scaffold.mol", True, "1 graphs, 17 nodes, 17 undirected"),
        ("qm9_mini.sdf", False, "21 graphs"),
        ("logBB.sdf", False, "298 graphs"),
    ],
)
def test_public_molecules(real_data, name, hydrogens, counts):
    described = vicinal.inspect(real_data / "formats" / name, hydrogens=hydrogens)
    assert described["data"].startswith(counts)


def test_x_tool_notes_are_not_search_conditions():
    atoms = [
        ("0.0000", "C", 3, 3),
        ("1.2000", "O", 1, 1),
        ("-0.500", "H", 1, 1),
        ("-0.700", "H", 1, 1),
    ]
    lines = [
        f"{float(x):10.4f}    0.0000    0.0000  {e} 0  0  0  {h}  0  {v}" for x, e, h, v in atoms
    ]
    lines += ["  1  2  2  0  0  2", "  1  3  1  0  0  2", "  1  4  1  0  0  2", "M  END", "$$$$"]
    head = "m\n\nCreated by X-TOOL\n  4  3  0  0  0  0  0  0  0  0999 V2000\n"
    found, expected = (
        read(Request(data=data))
        for data in (write("m.sdf", head + "\n".join(lines)), {"smiles": ["C=O"]})
    )
    np.testing.assert_array_equal(found.nodes["atoms"].values, expected.nodes["atoms"].values)


WRITERS = {
    "g.graphml": nx.write_graphml,
    "g.graphml.gz": nx.write_graphml,
    "g.gexf": nx.write_gexf,
    "g.gml": nx.write_gml,
    "g.net": nx.write_pajek,
    "memory": None,
}


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("name", WRITERS)
def test_what_networkx_writes(name, kind):
    graph = kind()
    graph.add_nodes_from(["Zoë & co", "b c", "007", "alone"], club="x y")
    graph.nodes["007"]["club"] = "z"
    graph.add_edge("Zoë & co", "b c", weight=2.5)
    graph.add_edge("007", "b c")
    if WRITERS[name]:
        WRITERS[name](graph, name)
    data, edges = name if WRITERS[name] else graph, [("Zoë & co", "b c", 2.5), ("007", "b c", 1)]
    directed = graph.is_directed()
    assert arcs_of(data) == (set(edges) if directed else both_ways(*edges), directed)
    assert nodes_of(data) == {"id": list(graph), "club": ["x y", "x y", "z", "x y"]}
    assert list(graph_files.read(data).edges.columns) == ["source", "target", "weight"]


GRAPHML = """<graphml><key id="k" for="node" attr.name="id"><default>none</default></key>
<key id="w" for="edge" attr.name="weight"><default>2</default></key>
<key id="x" for="node" attr.name="x"/><key id="c" for="node" attr.name="color"/>
<key id="d" for="node" yfiles.type="nodegraphics"/>
<graph edgedefault="undirected">
<node id="a"><data key="k">7</data><data key="x">1.5</data><data key="c">#ff0000</data></node>
<node id="b"><data key="d"><y:ShapeNode><y:NodeLabel>Bo</y:NodeLabel></y:ShapeNode></data>
<graph><node id="c"/><edge source="b" target="c" directed="true"/></graph></node>
<edge source="a" target="b"><data key="w">3</data></edge></graph></graphml>"""


def test_graphml_defaults_nesting_and_mixed_directions():
    write("g.graphml", GRAPHML)
    assert arcs_of("g.graphml") == ({("a", "b", 3), ("b", "a", 3), ("b", "c", 2)}, True)
    assert nodes_of("g.graphml") == {
        "id": ["a", "b", "c"],
        "id.1": ["7", "none", "none"],
        "x": ["1.5", "", ""],
        "label": ["", "Bo", ""],
    }


GEXF = """<gexf xmlns="http://www.gexf.net/1.3"><graph defaultedgetype="directed">
<attributes class="node"><attribute id="0" title="age" type="integer"><default>9</default></attribute>
<attribute id="1" title="v" type="listdouble"/></attributes><nodes>
<node id="a"><attvalues><attvalue for="0" value="3"/><attvalue for="1" value="[1, 2]"/></attvalues>
<viz:size value="4"/></node><node id="b"/></nodes>
<edges><edge source="a" target="b" type="mutual" weight="2"/><edge source="a" target="a"/></edges>
</graph></gexf>"""


def test_gexf_defaults_and_lists():
    write("g.gexf", GEXF)
    assert arcs_of("g.gexf") == ({("a", "b", 2), ("b", "a", 2), ("a", "a", 1)}, True)
    assert nodes_of("g.gexf") == {"id": ["a", "b"], "age": ["3", "9"], "v": [[1, 2], None]}


def test_gml_labels_that_repeat_are_a_column():
    text = """# made by hand\ngraph [ node [ id 1 label "a ] #" v 0.5 v 2 graphics [ x 1 ] ]
    node [ id 2 label "a ] #" ] edge [ source 1 target 2 value 4 ] ]"""
    assert arcs_of(write("g.gml", text)) == (both_ways(("1", "2", 4)), False)
    assert nodes_of("g.gml") == {"id": ["1", "2"], "label": ["a ] #"] * 2, "v": [[0.5, 2], None]}


MATRIX = "%%MatrixMarket matrix "
ONE_WAY, BOTH = ({("1", "2", 1), ("1", "3", 1)}, True), (both_ways(("1", "2", 1)), False)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("g.net", "*Vertices 3\n*Arcslist\n1 2 3\n2\n", ONE_WAY),
        ("g.net", "*Network x\r\n*vertices 3\r\n*matrix\r\n0 1 1\r\n0 0 0\r\n0 0 0\r\n", ONE_WAY),
        ("g.net", "*Vertices 3 1\n*Matrix\n1 0\n", BOTH),
        ("g.net", "*Vertices 2\n*Arcs\n*Edges\n% note\n1 2 1 c Blue\n", BOTH),
        ("g.net", "*Vertices 2\n", (set(), False)),
        ("g.mtx", MATRIX + "coordinate pattern general\n3 3 2\n1 2\n1 3\n", ONE_WAY),
        ("g.mtx", MATRIX[1:] + "coordinate pattern symmetric\n3 3 1\n2 1\n", BOTH),
        ("g.mtx", MATRIX + "array real general\n2 2\n0\n1\n1\n0\n", BOTH),
        ("g.mtx", MATRIX + "coordinate real general\n3 3 2\n1 2 -4\n1 3 2\n", ONE_WAY),
        (
            "g.mtx",
            MATRIX + "coordinate integer general\n1 2 1\n1 1 5\n",
            (both_ways(("row 1", "column 1", 5)), False),
        ),
        ("g.txt", "# Directed graph: g\n# FromNodeId\tToNodeId\n1\t2\n1\t3\n", ONE_WAY),
        ("g.txt", "# Directed graph: g\n# Nodes: 2 Edges: 2\n1 2\n2 1\n", BOTH),
        ("out.g", "% asym unweighted\n% 2 3 3\n1 2\n1 3\n", ONE_WAY),
        ("out.g", "% bip positive\n1 1 5 99\n", (both_ways(("left 1", "right 1", 5)), False)),
        (
            "g.edgelist",
            "a b {'weight': 2, 'k': 'x y'}\nb c {}\n",
            (both_ways(("a", "b", 2), ("b", "c", 1)), False),
        ),
    ],
)
def test_arcs(name, text, expected):
    assert arcs_of(write(name, text)) == expected


def test_negative_values_are_an_edge_feature(caplog):
    source = read(Request(data=sp.csr_array([[0, -4.0], [2, 0]])))
    assert source.edges["signed_weight"].values.to_pylist() == [2, -4]
    assert "negative weights" in caplog.text


def test_a_pajek_project_has_partitions_and_relations():
    text = '*Vertices 2\n2 "b"\n*Arcs :1 "likes"\n1 2\n*Partition sex.clu\n*Vertices 2\n1\n2\n'
    assert nodes_of(write("g.paj", text)) == {"id": ["1", "b"], "sex": ["1", "2"]}
    assert graph_files.read("g.paj").edges["relation"].text.to_pylist() == ["likes"]


@pytest.mark.parametrize(
    ("text", "is_edges"),
    [
        ("1 2\n3 4\n", True),
        ("a,b,0.5\nb,c,2\n", True),
        ("Source;Target;Kind\na;b;close friend\n", True),
        ("smiles,y\nCCO,1\nCCN,0\n", False),
        ("CCO 1\nCCN 0\n", False),
        ("1,CCO,0\n2,CCN,1\n", False),
        ("source,toxic,mol\nlab,1,CCO\n", False),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_plain_list_is_a_graph_only_as_data(text, is_edges, encoding):
    Path("t.txt.gz").write_bytes(gzip.compress(text.encode(encoding)))
    assert (graph_files.read("t.txt.gz", is_data=True) is not None) == is_edges
    assert graph_files.read("t.txt.gz") is None


def test_an_undirected_file_gives_arcs_both_ways():
    arcs = graph_files.read(nx.Graph([(0, 1), (1, 1)])).arcs()
    assert [end.text.to_pylist() for end in arcs] == [["0", "1", "1"], ["1", "1", "0"]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.graphml", '<!DOCTYPE g [<!ENTITY a "aa">]><graphml/>', "entity 'a'"),
        ("g.gexf", '<!DOCTYPE g [<!ENTITY a SYSTEM "own.txt">]><gexf>&a;</gexf>', "entity 'a'"),
        ("g.graphml", GRAPHML[:-20], "as GraphML.*line 9"),
        ("g.graphml", "<graphml><graph/><graph/></graphml>", "holds 2 graphs"),
        ("g.graphml", GRAPHML.replace('source="a" ', ""), "row 9: this edge has no source"),
        ("g.graphml", GRAPHML.replace('source="a"', 'source="q"'), "row 9.*'q' is not in"),
        ("g.graphml", "<graphml><graph><hyperedge/></graph></graphml>", "hyperedge"),
        ("g.gexf", GEXF.replace('for="1"', 'for="0"'), "row 4: 'age' changes over time"),
        ("g.gml", "graph [\nnode [ id 1 ]\nnode [", "row 3 opens a"),
        ("g.gml", "graph [\n node [ id ] ]", "row 2: 'id' is not GML"),
        ("g.gml", 'graph [ node [ id 1 label "a" ]\nedge [ source 1 target 2 ] ]', "row 2.*'2'"),
        ("g.net", "*Edges\n1 2\n", r"starts with \*Vertices"),
        ("g.net", "*Vertices 2\n*Edges\n1 2 0,5\n", "row 3: '1 2 0,5' does not belong"),
        ("g.net", "*Vertices 2\n*Edges\n1 3\n", "row 3.*'3'"),
        ("g.mtx", MATRIX + "coordinate pattern general\n3 3 2\n1 2\n", "as Matrix Market"),
        ("g.mtx", MATRIX + "coordinate complex general\n1 1 1\n1 1 1 1\n", "real values"),
    ],
)
def test_damaged_files_are_named(name, text, message):
    with pytest.raises(InputError, match=message):
        read(Request(data=write(name, text)))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (nx.Graph(), "has no nodes"),
        (nx.Graph([(1, "1")]), "print alike"),
        ([nx.path_graph(2)] * 2, "vicinal.estimators"),
        (Data(torch.ones(2, 1), torch.tensor([[0], [2]])), "edge_index"),
        (sp.csr_array([[np.nan]]), "NaN"),
    ],
)
def test_unusable_objects_are_named(data, message):
    with pytest.raises(InputError, match=message):
        read(Request(data=data))


def test_pyg_data_brings_its_direction_features_and_split():
    ends, x = torch.tensor([[0, 1], [1, 0]]), torch.eye(3)
    masks = {"train_mask": torch.tensor([True, False, False]), "test_mask": torch.arange(3) > 1}
    data = Data(x.to_sparse(), ends, y=torch.tensor([0, 1, 1]), **masks)
    assert arcs_of(data) == (both_ways(("0", "1", 1)), False)
    nodes = read(Request(data=data)).nodes
    np.testing.assert_array_equal(nodes["x"].values.toarray(), x)
    assert nodes["split"].text.to_pylist() == ["train", "", "test"]
    data.edge_weight = torch.tensor([2.0, 3.0])
    assert arcs_of(data) == ({("0", "1", 2), ("1", "0", 3)}, True)


def test_graphs_in_memory_train_and_predict_alike():
    graph = nx.karate_club_graph()
    labels = [club for _, club in graph.nodes(data="club")]
    matrix = nx.to_scipy_sparse_array(graph)
    entries = matrix.tocoo()
    data = Data(edge_index=torch.tensor(np.array(entries.coords)), num_nodes=34)
    data.edge_weight = torch.tensor(entries.data)
    nodes, quick = {"id": range(34), "club": labels}, {"epochs": 2, "baselines": False}
    model = vicinal.fit(graph, target="club", **quick)
    expected = model.predictions["club_prob_Officer"]
    for other in (matrix, data):
        np.testing.assert_allclose(model.predict(other)["club_prob_Officer"], expected, atol=1e-6)
    joined = vicinal.fit(matrix, nodes=nodes, target="club", **quick)
    np.testing.assert_allclose(joined.predictions["club_prob_Officer"], expected, atol=1e-6)
