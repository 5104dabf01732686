"""Pajek networks and projects. Coordinates, shapes and colours are not read."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicinal.data.graph_files.base import ENDS, GraphFile, Records, assembled, named_by_label
from vicinal.data.table import Column, Table, to_numpy
from vicinal.data.tables import filled_lines, read_text
from vicinal.errors import InputError
from vicinal.graph.arrays import MOST_ITEMS, Array

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_VERTEX = r'^(?P<id>\d{1,10})(?:$|\s+(?:"(?P<quoted>[^"]*)"|(?P<bare>\S+))(?P<rest>.*))'
_AFTER_SHAPE = r"^[-+.\deE\s]*\s(?:ellipse|box|diamond|triangle|cross|empty)\s+(?P<pairs>.*)"
_PAIR = re.compile(r'(?:"([^"]*)"|(\S+))\s+(?:"([^"]*)"|(\S+))')
_DRAWING = {
    "s_size", "x_fact", "y_fact", "phi", "r", "q", "ic", "bc", "bw", "lc", "la", "lr", "lphi", "fos",
    "font",
}  # fmt: skip
_EDGE = (
    r"^(?:(?P<relation>\d+):\s*)?(?P<source>\d{1,10})\s+(?P<target>\d{1,10})"
    rf"(?:\s+(?P<weight>{_NUMBER}))?(?:$|\s+[^\d\s.+-])"
)


class _Section(NamedTuple):
    """A line that starts with a star, as `kind` and `rest`, and the lines below it."""

    kind: str
    rest: str
    line: int
    body: Column

    def refused(self, cause: str) -> InputError:
        return InputError(f"{self.body.file}, row {self.line}: {cause}.")

    def fields(self, pattern: str, wanted: str) -> pa.Array:
        found = pc.extract_regex(self.body.values, pattern)
        if found.null_count:
            row = int(np.argmax(to_numpy(found.is_null())))
            raise InputError(
                f"{self.body.file}, row {self.body.line(row)}: {self.body.cell(row)[:40]!r} does "
                f"not belong under *{self.kind}. Write {wanted}."
            )
        return found

    def numbers(self, pattern: str = _NUMBER) -> tuple[Array, Array]:
        """Every number in the section, and the row that each is on."""
        self.fields(rf"^(?P<first>{pattern})(?:\s+{pattern})*$", "numbers with spaces between them")
        words = pc.utf8_split_whitespace(self.body.values)
        return to_numpy(words.flatten().cast(pa.float64())), to_numpy(pc.list_parent_indices(words))


def _sections(path: Path) -> list[_Section]:
    text, numbers = filled_lines(read_text(path), comment="%")
    lines = Column("", text, str(path), numbers)
    starts = np.flatnonzero(to_numpy(pc.starts_with(text, "*"))).tolist()
    sections = []
    for start, end in zip(starts, [*starts[1:], len(text)], strict=False):
        kind, rest = re.findall(r"\*\s*([A-Za-z]*)\s*(.*)", lines.cell(start))[0]
        body = lines.part(slice(start + 1, end))
        sections.append(_Section(kind.lower(), rest, lines.line(start), body))
    return sections


def read(path: Path) -> GraphFile | None:
    """None for a file with no starred line, as other tables may also end in `.net`."""
    sections = [section for section in _sections(path) if section.kind != "network"]
    if not sections:
        return None
    vertices, file = sections[0], str(path)
    sizes = [int(size) for size in re.findall(r"\d+", vertices.rest.partition("%")[0])]
    if vertices.kind != "vertices" or not sizes or sizes[0] > MOST_ITEMS:
        raise vertices.refused("a Pajek network starts with *Vertices and the number of nodes")
    columns, parts, one_way = _vertices(vertices, sizes[0]), [], []
    rest = iter(sections[1:])
    for section in rest:
        if section.kind in ("partition", "vector"):
            values, _ = next(rest, section).numbers()
            if len(values) != sizes[0]:
                raise section.refused(f"this needs a value for each of the {sizes[0]:,} nodes")
            name = re.sub(r"\.(clu|vec)$", "", section.rest.strip('"')) or section.kind
            columns.append(Column(name, pa.array(values), file))
        else:
            parts.append(part := _edges(section, sizes))
            directed = section.kind.startswith("arcs") or (
                section.kind == "matrix" and not sizes[1:]
            )
            one_way.append(np.full(len(part), directed))
    found = pa.concat_tables(
        parts or [_edges(vertices._replace(kind="edges", body=vertices.body.head(0)), sizes)]
    )
    lines = found["line"].to_numpy()
    own = [Column(n, found[n].combine_chunks(), file, lines) for n in (*ENDS, "weight", "relation")]
    edges = Table.of(file, len(found), (c for c in own if c.name in ENDS or c.filled.any()))
    edges, nodes = named_by_label(edges, Table.of(file, sizes[0], columns))
    return assembled(edges, nodes, np.concatenate(one_way) if one_way else False)


def _vertices(section: _Section, count: int) -> list[Column]:
    """A vertex need not be listed, and its number is then its label."""
    found = section.fields(_VERTEX, 'a number and then a "label"')
    listed = to_numpy(found.field("id").cast(pa.int64()))
    if len(np.unique(listed)) < len(listed) or ((listed < 1) | (listed > count)).any():
        raise section.refused(f"the vertices below must be numbered from 1 to {count:,}, each once")
    rows = np.full(count, -1)
    rows[listed - 1] = np.arange(len(listed))
    ids = Column("id", pa.array(np.arange(1, count + 1)), section.body.file)
    quoted, bare = found.field("quoted"), found.field("bare")
    label = Column("label", pc.if_else(pc.equal(quoted, ""), bare, quoted)).take(rows)
    columns = [ids, Column("label", pc.if_else(label.filled, label.text, ids.text), ids.file)]
    return columns + [c.take(rows) for c in _attributes(found.field("rest"), ids.file)]


def _attributes(rests: pa.Array, file: str) -> list[Column]:
    """NetworkX writes a node's attributes as names and values after its shape."""
    written = pc.struct_field(pc.extract_regex(rests, _AFTER_SHAPE), "pairs").dictionary_encode()
    records = Records(file, ("id", "label"))
    for text in written.dictionary.to_pylist():
        pairs = ((a or b, c or d) for a, b, c, d in _PAIR.findall(text))
        records.add(("", ""), {name: value for name, value in pairs if name not in _DRAWING}, 0)
    distinct = list(records.table())[len(records.key_names) :]
    return [Column(column.name, column.values.take(written.indices), file) for column in distinct]


def _edges(section: _Section, sizes: list[int]) -> pa.Table:
    weight = relation = None
    if section.kind in ("arcs", "edges"):
        found = section.fields(_EDGE, "two vertex numbers and, if it has one, a weight")
        src, dst = (to_numpy(found.field(end).cast(pa.int64())) for end in ENDS)
        weight, relation, rows = found.field("weight"), found.field("relation"), np.arange(len(src))
    elif section.kind in ("arcslist", "edgeslist"):
        values, rows = section.numbers(r"-?\d{1,10}")
        first = np.diff(rows, prepend=-1) > 0
        src, dst, rows = abs(values[first][rows[~first]]), abs(values[~first]), rows[~first]
    elif section.kind == "matrix":
        values, rows = section.numbers()
        # A two-mode matrix has a row for each node of the first kind, and a column for the others.
        height, skipped = (sizes[1], sizes[1]) if sizes[1:] else (sizes[0], 0)
        if len(values) != height * (width := sizes[0] - skipped):
            raise section.refused(f"the matrix needs {height:,} rows of {width:,} numbers")
        at = np.flatnonzero(values)
        src, dst, weight, rows = at // width + 1, at % width + skipped + 1, values[at], rows[at]
    else:
        raise section.refused(f"*{section.kind} cannot be read here. Save one network to each file")
    if titled := re.match(r':\s*(\d+)\s*(?:"(.+)")?', section.rest):
        relation = pa.repeat(titled[2] or titled[1], len(src))
    text = {
        name: (pa.nulls(len(src)) if own is None else pa.array(own)).cast(pa.large_string())
        for name, own in (("weight", weight), ("relation", relation))
    }
    ends = {"source": src.astype(np.int64), "target": dst.astype(np.int64)}
    return pa.table(ends | text | {"line": section.body.lines_at(rows)})
