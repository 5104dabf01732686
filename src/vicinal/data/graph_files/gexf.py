"""GEXF, of any version. A dynamic graph is read with all its nodes and edges at once."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from vicinal.data.graph_files.base import ENDS, GraphFile, Records, assembled
from vicinal.data.graph_files.markup import line_of, only_graph
from vicinal.errors import InputError
from vicinal.files import reading

_OWN_ATTRIBUTES = {
    "node": {"label": "label"},
    "edge": {"weight": "weight", "kind": "type", "label": "label"},
}


def read(path: Path) -> GraphFile:
    _, graph = only_graph(path, "GEXF")
    nodes, edges, one_way = Records(str(path), ("id",)), Records(str(path), ENDS), []
    of_node, of_edge = (_attribute_reader(graph, kind, path) for kind in ("node", "edge"))
    usual = graph.get("defaultedgetype", "undirected")
    with reading(path, "GEXF"):
        for node in graph.iter("node"):
            nodes.add((node.get("id"),), of_node(node), line_of(node))
        for edge in graph.iter("edge"):
            edges.add((edge.get("source"), edge.get("target")), of_edge(edge), line_of(edge))
            one_way.append(edge.get("type", usual) == "directed")
    table = nodes.table()
    if (label := table.columns.get("label")) and label.text.equals(table["id"].text):
        table = table.without(label)
    return assembled(edges.table(), table, np.array(one_way) if one_way else usual == "directed")


def _typed(text: str, kind: str) -> Any:
    if not kind.startswith("list"):
        return text
    items = [item.strip(" '\"") for item in re.split(r"[|,;]", text.strip("[] ")) if item.strip()]
    return items if kind in ("liststring", "listboolean", "listchar") else list(map(float, items))


def _attribute_reader(graph: Element, kind: str, path: Path) -> Callable[[Element], dict[str, Any]]:
    declared, defaults = {}, {}
    for attribute in graph.findall(f"attributes[@class='{kind}']/attribute"):
        name, form = attribute.get("title") or attribute.get("id", ""), attribute.get("type", "")
        declared[attribute.get("id")] = name, form
        if default := attribute.findtext("default"):
            defaults[name] = default, form

    def attributes(element: Element) -> dict[str, Any]:
        own = _OWN_ATTRIBUTES[kind]
        found: dict[str, tuple[str, str]] = {}
        for group in element.findall("attvalues"):
            for each in group:
                key, value = each.get("for") or each.get("id", ""), each.get("value", "")
                name, form = declared.get(key, (key, ""))
                if found.setdefault(name, (value, form))[0] != value:
                    raise InputError(
                        f"{path}, row {line_of(each)}: {name!r} changes over time, but a {kind} "
                        "needs one value. Export the graph as it is at one moment."
                    )
        # NetworkX numbers the parallel edges of a multigraph under this name.
        found.pop("networkx_key", None)
        stated = {own[name]: (text, "") for name, text in element.items() if name in own}
        return {name: _typed(*value) for name, value in (defaults | stated | found).items()}

    return attributes
