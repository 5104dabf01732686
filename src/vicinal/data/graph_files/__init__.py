"""Formats that hold a whole graph. Each is turned into a table of edges and one of nodes."""

from collections.abc import Callable
from pathlib import Path

import scipy.sparse as sp

from vicinal.data.graph_files import (
    edge_lists,
    gexf,
    gml,
    graphml,
    matrices,
    objects,
    pajek,
    triples,
)
from vicinal.data.graph_files.base import GraphFile
from vicinal.data.tables import TableLike, is_path, suffix_of
from vicinal.errors import InputError

_READERS: dict[str, Callable[[Path], GraphFile | None]] = {
    ".gexf": gexf.read,
    ".gml": gml.read,
    ".graphml": graphml.read,
    ".mtx": matrices.read,
    ".net": pajek.read,
    ".nt": triples.read,
    ".ntriples": triples.read,
    ".paj": pajek.read,
}


def read(source: TableLike, is_data: bool = False) -> GraphFile | None:
    """None for anything that is not in one of these formats.

    A plain list of edges is a whole graph only as DATA. Beside `--nodes` it is a table, whose
    unknown ids are mistakes.
    """
    if sp.issparse(source):
        return matrices.of_matrix(source, "the matrix")
    if objects.is_networkx(source):
        return objects.of_networkx(source)
    if objects.is_pyg(source):
        return objects.of_pyg(source)
    if isinstance(source, list | tuple) and any(map(objects.is_graph, source[:1])):
        raise InputError(
            "Pass one graph at a time. To predict for whole graphs, use vicinal.estimators."
        )
    if not is_path(source):
        return None
    path = Path(source).expanduser()
    reader = _READERS.get(suffix_of(path))
    return (reader and reader(path)) or edge_lists.read(path, bare=is_data)
