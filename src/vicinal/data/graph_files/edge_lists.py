"""Lists of edges as SNAP, KONECT and NetworkX write them."""

import ast
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicinal import scratch
from vicinal.data.graph_files.base import ENDS, GraphFile, Records, changed, prefixed, weighted
from vicinal.data.node_tables import implied_nodes
from vicinal.data.table import Column, Table, positions
from vicinal.data.tables import filled_lines, is_text_table, read_table, read_text, text_start
from vicinal.errors import InputError
from vicinal.files import reading

_SNAP = re.compile(r"(?im)^#\s*(?:(un)?directed graph\b|nodes:\s*\d+\s+edges:|FromNodeId\s)")
_KONECT = re.compile(r"%\s*(sym|asym|bip)\s+\w+")
_WITH_DICT = r"^(?P<source>\S+) (?P<target>\S+) (?P<attributes>\{(?:'.*)?\})$"
_HEADER = r"(?i)\W*(source|src|from)(\w*)\W+(target|destination|dest|dst|to)\2(\W.*)?"
_ID = r'"?[\w.:/@-]+"?'
_PAIR = rf"({_ID})[\s,;|]+({_ID})(?:[\s,;|]+[-+.\deE]+){{0,2}}"


def read(path: Path, bare: bool) -> GraphFile | None:
    """A file that says what it is or, with `bare`, any whose rows look like edges."""
    if not (path.is_file() and is_text_table(path)):
        return None
    lines = [line.strip() for line in text_start(path).splitlines() if line.strip()]
    comments = "\n".join(line for line in lines if line[0] in "#%")
    rows = [line for line in lines if line[0] not in "#%"][:100]
    konect = _KONECT.match(comments)
    if rows and all(re.match(_WITH_DICT, row) for row in rows):
        edges = _with_dicts(path)
    elif konect or _SNAP.search(comments) or (bare and _look_like_edges(rows)):
        edges = read_table(path, "edges")
    else:
        return None
    if len(edges.columns) < 2:
        raise InputError(f"{path} needs two columns, for the two ends of each edge.")
    if konect:
        edges = _as_konect(edges, two_mode=konect[1] == "bip")
    src, dst = list(edges)[:2]
    nodes = implied_nodes(src, dst)
    ids = nodes["id"].values
    if konect:
        return GraphFile(edges, nodes, konect[1] == "asym", konect[1] == "sym", implied=True)
    # SNAP also calls a graph directed if it lists each of its edges both ways.
    directed = bool(re.search(r"(?im)^#\s*directed", comments)) and not _symmetric(src, dst, ids)
    return GraphFile(
        edges, nodes, directed, bool(re.search(r"(?im)^#\s*undirected", comments)), implied=True
    )


def _look_like_edges(rows: list[str]) -> bool:
    """A header that names two ends, or pairs of ids: whole numbers, or names seen at both ends."""
    if rows and re.fullmatch(_HEADER, rows[0]):
        return not re.search("(?i)smiles", rows[0])
    pairs = [pair.groups() for row in rows if (pair := re.fullmatch(_PAIR, row))]
    if not pairs or len(pairs) < len(rows):
        return False
    sources, targets = ({end.strip('"') for end in ends} for ends in zip(*pairs, strict=True))
    numbered = all(end.strip('"').isdigit() for pair in pairs[1:] or pairs for end in pair)
    return numbered or (bool(sources & targets) and not re.search("(?i)smiles", rows[0]))


def _with_dicts(path: Path) -> Table:
    lines, numbers = filled_lines(read_text(path), comment="#")
    found = pc.extract_regex(lines, _WITH_DICT)
    if found.null_count:
        row = numbers[pc.index(found.is_null(), True).as_py()]
        raise InputError(f"{path}, row {row} is not an edge. Write two ids and {{'name': value}}.")
    written, records = found.field("attributes").dictionary_encode(), Records(str(path), ENDS)
    with reading(path, "an edge list", SyntaxError, TypeError):
        for text in written.dictionary.to_pylist():
            records.add(("", ""), dict(ast.literal_eval(text)), 0)
    distinct = list(records.table())[len(ENDS) :]
    values = {end: found.field(end) for end in ENDS}
    values |= {column.name: column.values.take(written.indices) for column in distinct}
    columns = (Column(name, own, str(path), numbers) for name, own in values.items())
    return weighted(Table.of(str(path), len(found), columns))


def _as_konect(edges: Table, two_mode: bool) -> Table:
    src, dst, *rest = edges
    if two_mode:
        edges = changed(edges, src, values=prefixed("left", src.text))
        edges = changed(edges, dst, values=prefixed("right", dst.text))
    for column, name in zip(rest, ("weight", "time"), strict=False):
        edges = changed(edges, column, name=name)
    return weighted(edges)


def _symmetric(src: Column, dst: Column, ids: pa.Array) -> bool:
    """Sums of hashes compare the arcs with their reverses, with no need to sort either."""
    from pandas.util import hash_array

    ends, difference = [positions(end.text, ids) for end in (src, dst)], 0
    for run in scratch.pieces(len(src), 64):
        a, b = (end[run].astype(np.int64) for end in ends)
        difference += int((hash_array(a << 32 | b) - hash_array(b << 32 | a)).sum())
    return difference % 2**64 == 0
