"""GraphML. Nested graphs are read as one."""

import logging
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import pyarrow.compute as pc

from vicinal.data.graph_files.base import ENDS, GraphFile, Records, assembled
from vicinal.data.graph_files.markup import line_of, only_graph
from vicinal.data.table import Table
from vicinal.errors import InputError, listing

log = logging.getLogger(__name__)

_GEPHI_LAYOUT, _GEPHI_COLOUR = {"x", "y", "size"}, {"r", "g", "b"}
_COLOUR = r"^(#[0-9a-fA-F]{6}([0-9a-fA-F]{2})?|rgba?\(.*\))?$"


def read(path: Path) -> GraphFile:
    root, top = only_graph(path, "GraphML")
    if (odd := top.find(".//hyperedge")) is not None:
        raise InputError(
            f"{path}, row {line_of(odd)} is a hyperedge. Write it as a node joined to its members."
        )
    keys = root.findall("key")
    names = {key.get("id"): key.get("attr.name") or key.get("id", "") for key in keys}
    # yEd keeps its drawing under keys of its own.
    drawn = {key.get("id") for key in keys if key.get("yfiles.type")}
    defaults = {kind: dict(_defaults(keys, kind)) for kind in ("node", "edge")}

    def attributes(element: Element) -> dict[str, str | None]:
        found: dict[str, str | None] = dict(defaults[element.tag])
        for data in element.findall("data"):
            if (key := data.get("key", "")) not in drawn:
                found[names.get(key, key)] = data.text
            elif label := data.findtext(".//NodeLabel"):
                found.setdefault("label", label)
        return found

    nodes, edges, one_way = Records(str(path), ("id",)), Records(str(path), ENDS), []
    for node in top.iter("node"):
        nodes.add((node.get("id"),), attributes(node), line_of(node))
    for graph in top.iter("graph"):
        usual = graph.get("edgedefault", top.get("edgedefault")) == "directed"
        for edge in graph.findall("edge"):
            edges.add((edge.get("source"), edge.get("target")), attributes(edge), line_of(edge))
            one_way.append(edge.get("directed", str(usual)).lower() in ("true", "1"))
    directed = np.array(one_way) if one_way else top.get("edgedefault") == "directed"
    return assembled(_undrawn(edges.table()), _undrawn(nodes.table()), directed)


def _defaults(keys: list[Element], kind: str) -> Iterator[tuple[str, str]]:
    for key in keys:
        if key.get("for", "all") in (kind, "all") and (value := key.findtext("default")):
            yield key.get("attr.name") or key.get("id", ""), value


def _undrawn(table: Table) -> Table:
    """Gephi saves positions and colours as attributes. A lone `x` or `size` is the user's own."""
    names, drawing = set(table.columns), set()
    if names >= _GEPHI_LAYOUT | _GEPHI_COLOUR:
        drawing = names & {*_GEPHI_LAYOUT, *_GEPHI_COLOUR, "z"}
    for column in table:
        if "colo" in column.name.lower():
            if pc.all(pc.match_substring_regex(column.text, _COLOUR)).as_py():
                drawing.add(column.name)
    if drawing:
        log.info(f"{table.file}: {listing(sorted(drawing))} describe a drawing, and are left out.")
    return table.without(*map(table.get, drawing))
