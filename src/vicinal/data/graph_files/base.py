"""What a reader of a graph file returns."""

from typing import NamedTuple

from vicinal.data.table import Table


class GraphFile(NamedTuple):
    """Edges with the columns `source` and `target`, and every node with the column `id`."""

    edges: Table
    nodes: Table
    directed: bool
