"""Formats that hold a whole graph. Each is turned into a table of edges and one of nodes."""

from pathlib import Path

from vicinal.data.graph_files import triples
from vicinal.data.graph_files.base import GraphFile
from vicinal.data.tables import TableLike, is_path, suffix_of

_READERS = {".nt": triples.read, ".ntriples": triples.read}


def read(source: TableLike) -> GraphFile | None:
    """None for anything that is not in one of these formats."""
    if not is_path(source):
        return None
    path = Path(source).expanduser()
    reader = _READERS.get(suffix_of(path))
    return reader(path) if reader else None
