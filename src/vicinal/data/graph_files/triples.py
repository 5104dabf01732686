"""N-Triples. Subjects, objects and literals are nodes, and a predicate is an edge's relation."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicinal.data.graph_files.base import GraphFile
from vicinal.data.node_tables import implied_nodes
from vicinal.data.spooling import joined
from vicinal.data.table import Column, Table, to_numpy
from vicinal.data.tables import text_blocks
from vicinal.errors import InputError

_NAME = r"<[^>]*>|_:[^\s<\"]*[^\s<\".]"
_LITERAL = r'"(?:[^"\\]|\\.)*"(?:\^\^<[^>]*>|@[\w-]+)?'
_TRIPLE = (
    rf"^\s*(?P<source>{_NAME})\s*(?P<relation><[^>]*>)\s*(?P<target>{_NAME}|{_LITERAL})"
    r"\s*\.\s*(?:#.*)?$"
)
_ESCAPE = re.compile(r"\\(?:u([0-9A-Fa-f]{4})|U(00(?:0[0-9A-Fa-f]|10)[0-9A-Fa-f]{4})|.)")


def _character(escape: re.Match[str]) -> str:
    code = escape[1] or escape[2]
    return chr(int(code, 16)) if code else escape[0]


def _terms(written: pa.Array) -> pa.Array:
    """Addresses lose their brackets. Literals keep their quotes, so that none equals an address."""
    terms = pc.replace_substring_regex(written, r"^<(.*)>$", r"\1")
    escaped = pc.match_substring(terms, "\\u", ignore_case=True)
    spelt = [
        _ESCAPE.sub(_character, term).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        for term in terms.filter(escaped).to_pylist()
    ]
    return pc.replace_with_mask(terms, escaped, pa.array(spelt, terms.type))


def read(path: Path) -> GraphFile:
    blocks, numbers, first = [], [], 1
    for text in text_blocks(path):
        whole = pa.array([text.removesuffix("\n")], pa.large_string())
        lines = pc.split_pattern_regex(whole, r"\r\n?|\n").flatten()
        used = np.flatnonzero(~to_numpy(pc.match_substring_regex(lines, r"^\s*(#|$)")))
        triples = pc.extract_regex(lines.take(used), _TRIPLE)
        if triples.null_count:
            row = first + used[np.argmax(to_numpy(triples.is_null()))]
            raise InputError(
                f"{path}, row {row} is not a triple. Write <subject> <predicate> <object> and a "
                "full stop on each line; Turtle and RDF/XML must be saved as N-Triples first."
            )
        blocks.append(triples)
        numbers.append(used + first)
        first += len(lines)
    rows, file = joined(numbers), str(path)
    source, relation, target = (
        Column(name, joined(_terms(block.field(name)) for block in blocks), file, rows)
        for name in ("source", "relation", "target")
    )
    edges = Table.of(file, len(rows), [source, relation, target])
    return GraphFile(edges, implied_nodes(source, target), directed=True)
