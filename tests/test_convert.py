import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch_geometric.data import Batch, Data

from vicinal import Graph, InputError, convert, ops

SRC, DST, WEIGHT = [2, 0, 1, 0, 1], [0, 1, 1, 1, 2], [1.5, 2.0, 3.0, 4.0, -1.0]


@pytest.fixture
def graph():
    """Out of order, with a loop, a repeated arc and a last node that has no edges."""
    return Graph.from_edges(SRC, DST, 4, WEIGHT)


def test_scipy_has_a_row_for_each_source(graph):
    matrix, x = convert.to_scipy(graph), torch.randn(4, 3)
    assert (matrix.shape, matrix[0, 1], matrix[1, 0]) == ((4, 4), 6, 0)
    for each in (graph, convert.from_scipy(matrix), convert.from_scipy(sp.coo_matrix(matrix))):
        np.testing.assert_allclose(ops.aggregate(each, x), matrix.T @ x.numpy(), atol=1e-5)


def test_a_matrix_of_ones_has_no_weights_and_a_stored_zero_is_no_arc():
    matrix = sp.coo_array(([1, 0], ([0, 1], [2, 0])), (2, 3))
    block = convert.from_scipy(matrix)
    assert (block.num_src, block.num_dst, block.num_edges, block.weight) == (2, 3, 1, None)
    assert matrix.nnz == 2


def test_pyg_keeps_the_order_of_arcs(graph):
    x, edge_attr = torch.randn(4, 3), torch.randn(5, 2)
    data = convert.to_pyg(graph, x, edge_attr, y=torch.arange(4))
    assert data.validate()
    assert (data.edge_index.tolist(), data.edge_weight.tolist()) == ([SRC, DST], WEIGHT)
    back = convert.from_pyg(data)
    assert [end.tolist() for end in back.graph.edges()] == [SRC, DST]
    assert (back.graph.num_nodes, back.graph.edge_weights().tolist()) == (4, WEIGHT)
    assert back.x is x and back.edge_attr is edge_attr


def test_a_batch_stays_a_batch():
    parts = [Data(edge_index=torch.tensor([[0], [1]]), num_nodes=count) for count in (2, 3)]
    batch = Batch.from_data_list(parts)
    data = convert.to_pyg(convert.from_pyg(batch).graph)
    assert convert.from_pyg(data).graph.offsets.tolist() == [0, 2, 5]
    assert data.batch.equal(batch.batch) and data.edge_index.equal(batch.edge_index)


def test_networkx_keeps_each_arc_with_its_values(graph):
    x, edge_attr = torch.randn(4, 3), torch.tensor(WEIGHT)[:, None] * 2
    multi = convert.to_networkx(graph, x, edge_attr)
    assert sorted(multi.edges(data="weight")) == sorted(zip(SRC, DST, WEIGHT, strict=True))
    back = convert.from_networkx(multi, x="x", edge_attr="edge_attr")
    assert (convert.to_scipy(back.graph) != convert.to_scipy(graph)).nnz == 0
    assert back.x.equal(x) and back.edge_attr[:, 0].equal(back.graph.edge_weights().float() * 2)


def test_an_undirected_edge_is_two_arcs_and_a_loop_is_one():
    original = nx.Graph([("b", "a", {"weight": 2}), ("a", "a")])
    original.add_node("alone")
    graph = convert.from_networkx(original).graph
    np.testing.assert_array_equal(convert.to_scipy(graph).toarray(), nx.to_numpy_array(original))
    back = convert.to_networkx(graph, directed=False)
    assert (type(back), len(back)) == (nx.Graph, 3)
    assert list(back.edges(data="weight")) == [(0, 1, 2), (1, 1, 1)]
    assert convert.from_networkx(nx.empty_graph(2)).graph.num_nodes == 2


def test_what_cannot_be_converted_is_named(graph):
    with pytest.raises(InputError, match="no reverse"):
        convert.to_networkx(graph, directed=False)
    with pytest.raises(InputError, match="x has 2 rows"):
        convert.to_pyg(graph, torch.ones(2, 1))
    with pytest.raises(InputError, match="node 0 has no attribute 'age'"):
        convert.from_networkx(nx.path_graph(2), x="age")
    with pytest.raises(InputError, match="needs numbers in club"):
        convert.from_networkx(nx.karate_club_graph(), x="club")
