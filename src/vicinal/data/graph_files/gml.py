"""GML: keys and values in nested brackets."""

import html
import re
from pathlib import Path
from typing import Any, NamedTuple

from vicinal.data import cells
from vicinal.data.graph_files.base import (
    ENDS,
    GraphFile,
    Records,
    assembled,
    changed,
    named_by_label,
)
from vicinal.data.tables import read_text
from vicinal.errors import InputError

_STEP = re.compile(
    r'\s*+(?:#.*|(?P<close>\])|(?P<key>[^\W\d][\w.-]*+)\s*+(?P<value>\[|"[^"]*"|[^\s\[\]"]+)|(?P<odd>\S+))'
)
_ENTITY = re.compile(r"&#?\w+;")


class _Block(NamedTuple):
    key: str
    line: int
    values: dict[str, Any]
    blocks: list["_Block"]


def _parse(text: str, path: Path) -> _Block:
    open_blocks, line, counted = [_Block("", 1, {}, [])], 1, 0
    for step in _STEP.finditer(text.rstrip()):
        close, key, value, odd = step.groups()
        if key and value != "[":
            _add(open_blocks[-1].values, key, value)
        elif close and len(open_blocks) > 1:
            open_blocks.pop()
        elif step.lastgroup:
            start = step.start("key" if key else step.lastgroup)
            line, counted = line + text.count("\n", counted, start), start
            if not key:
                raise InputError(
                    f"{path}, row {line}: {(odd or close)[:40]!r} is not GML, in which each key "
                    "is followed by a number, a quoted text or a [ list ]."
                )
            open_blocks[-1].blocks.append(block := _Block(key.lower(), line, {}, []))
            open_blocks.append(block)
    if len(open_blocks) > 1:
        raise InputError(
            f"{path}, row {open_blocks[-1].line} opens a [ that is never closed. Is the file cut short?"
        )
    return open_blocks[0]


def _add(values: dict[str, Any], key: str, value: str) -> None:
    """A repeated key makes a list."""
    if value[0] == '"':
        value = _ENTITY.sub(lambda entity: html.unescape(entity[0]), value[1:-1])
    if isinstance(values.get(key), list):
        values[key].append(value)
    elif value == "_networkx_list_start":
        values[key] = []
    else:
        values[key] = [values[key], value] if key in values else value


def _numbers_if_all_are(items: list[str]) -> list[Any]:
    for kind in (int, float):
        try:
            return [kind(item) for item in items]
        except ValueError:
            continue
    return items


def read(path: Path) -> GraphFile:
    graphs = [block for block in _parse(read_text(path), path).blocks if block.key == "graph"]
    if len(graphs) != 1:
        raise InputError(
            f"{path} holds {len(graphs)} graphs in GML form. Save one graph to each file."
        )
    found = {"node": Records(str(path), ("id",)), "edge": Records(str(path), ENDS)}
    # The blocks within a node or an edge, such as `graphics`, describe its drawing.
    for key, line, values, _ in graphs[0].blocks:
        if records := found.get(key):
            keys = tuple(values.pop(name, None) for name in records.key_names)
            if key == "edge":
                values.pop("id", None)
                if graphs[0].values.get("multigraph") == "1":
                    values.pop("key", None)
            lists = {n: _numbers_if_all_are(v) for n, v in values.items() if isinstance(v, list)}
            records.add(keys, values | lists, line)
    edges, nodes = named_by_label(found["edge"].table(), found["node"].table())
    value = edges.columns.get("value")
    if value and value.is_scalar and not (edges.get("weight") or cells.numbers(value).unread.any()):
        edges = changed(edges, value, name="weight")
    return assembled(edges, nodes, graphs[0].values.get("directed", "0").lower() in ("1", "true"))
