"""Chen, Li and Bruna 2019, "Supervised Community Detection with Line Graph Neural Networks"."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.graph import Graph, Inputs, arrays, select
from vicinal.graph.arrays import Values
from vicinal.graph.derived import from_scipy, non_backtracking, reach, simple, to_scipy
from vicinal.nn.base import BatchNorm, Dropout, Linear
from vicinal.nn.network import Preprocessed


def binarised_powers(graph: Graph, count: int) -> tuple[Graph, ...]:
    """`min(1, S^(2^j))` for `j` below `count`."""
    powers = [graph]
    for _ in range(count - 1):
        matrix = to_scipy(powers[-1])
        powers.append(
            from_scipy(reach(matrix, matrix, "A power of the graph"), graph.offsets, False)
        )
    return tuple(powers)


class Operators(NamedTuple):
    """A simple graph with its features, and the powers of its adjacency and of its line graph's."""

    inputs: Inputs
    nodes: tuple[Graph, ...]
    lines: tuple[Graph, ...]

    @property
    def graph(self) -> Graph:
        return self.inputs.graph

    def select(self, members: Values) -> "Operators":
        nodes, lines = (tuple(select(g, members).graph for g in own) for own in self[1:])
        return Operators(self.inputs.select(members), nodes, lines)


def _degrees(graph: Graph, like: Tensor) -> Tensor:
    return graph.tensor("degree", like.device, like.dtype)[:, None]


def _family(powers: tuple[Graph, ...], x: Tensor) -> list[Tensor]:
    return [x, _degrees(powers[0], x) * x, *(ops.aggregate(power, x) for power in powers)]


class _Step(nn.Module):
    """`BN([relu(u_1) ; u_2])`, where `u` is linear in the terms and `u_1` is its first half."""

    def __init__(self, in_width: int, width: int) -> None:
        super().__init__()
        self.linear, self.norm = Linear(in_width, width), BatchNorm(width)

    def forward(self, terms: list[Tensor]) -> Tensor:
        bent, straight = self.linear(torch.cat(terms, dim=1)).tensor_split(2, dim=1)
        return self.norm(torch.cat([bent.relu(), straight], dim=1))


class LGNN(Preprocessed):
    """States on nodes and on directed edges, which exchange through the incidence matrices.

    A node step reads `I, D, A_0..A_(J-1)` of `x`, and `Pm y`, `Pd y`. The edge step reads the same
    family of the non-backtracking matrix, and `Pm^T x'`, `Pd^T x'`. The last layer is a linear
    node step. `x` starts as the degree beside a linear map of the features; `y` as the edge
    features or the line graph's degree. With `line_graph` off it is the paper's plain GNN.
    """

    def __init__(
        self,
        in_width: int,
        out_width: int | None,
        width: int = 8,
        layers: int = 5,
        *,
        powers: int = 2,
        edge_width: int = 0,
        line_graph: bool = True,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.powers, self.edge_width, self.line_graph = powers, edge_width, line_graph
        self.project, self.dropout, family = Linear(in_width, width), Dropout(dropout), powers + 2
        nodes, edges = width + 1, (edge_width or 1) * line_graph
        self.node_steps, self.edge_steps = nn.ModuleList(), nn.ModuleList()
        for _ in range(layers - 1):
            self.node_steps.append(_Step(family * nodes + 2 * edges, width))
            if line_graph:
                self.edge_steps.append(_Step(family * edges + 2 * width, width))
            nodes, edges = width, width * line_graph
        self.width = family * nodes + 2 * edges
        self.head = nn.Identity() if out_width is None else Linear(self.width, out_width)

    def prepare(self, inputs: Inputs) -> Operators:
        inputs = simple(inputs)
        lines = (
            binarised_powers(non_backtracking(inputs.graph), self.powers) if self.line_graph else ()
        )
        return Operators(inputs, binarised_powers(inputs.graph, self.powers), lines)

    def embedding_of(self, prepared: Operators) -> Tensor:
        (graph, features, edge_attr), nodes, lines = prepared
        x = self.dropout(self.project(features))
        x = torch.cat([x, _degrees(graph, x)], dim=1)
        y = None
        if lines:
            y = edge_attr if self.edge_width else _degrees(lines[0], x)
        for layer, node_step in enumerate(self.node_steps):
            x = self.dropout(node_step(_family(nodes, x) + _from_edges(graph, y)))
            if y is not None:
                start, end = graph.at_ends(x)
                y = self.edge_steps[layer]([*_family(lines, y), start + end, start - end])
        return torch.cat(_family(nodes, x) + _from_edges(graph, y), dim=1)


def _from_edges(graph: Graph, y: Tensor | None) -> list[Tensor]:
    if y is None:
        return []
    leaving, arriving = (
        ops.aggregate(graph.reversed.incidence, y),
        ops.aggregate(graph.incidence, y),
    )
    return [leaving + arriving, leaving - arriving]


def _best_relabelling(cost: Tensor) -> Tensor:
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(arrays.as_array(cost))
    return cost[torch.from_numpy(rows), torch.from_numpy(columns)].sum()


def community_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean cross-entropy under the best renaming of the communities."""
    members = nn.functional.one_hot(labels, logits.shape[1]).to(logits.dtype)
    return _best_relabelling(-members.T @ logits.log_softmax(dim=1)) / len(labels)


def overlap(logits: Tensor, labels: Tensor) -> float:
    """The accuracy under the best renaming, scaled so that chance is 0 and perfect is 1."""
    count = logits.shape[1]
    truth, guess = (nn.functional.one_hot(v, count).float() for v in (labels, logits.argmax(dim=1)))
    accuracy = -float(_best_relabelling(-truth.T @ guess)) / len(labels)
    return (accuracy - 1 / count) / (1 - 1 / count)
