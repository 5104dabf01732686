"""Draw the nodes and edges that matter, with enough of the others to show where they lie."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse import csgraph

from vicinal.api.explaining import pictures
from vicinal.api.explaining.measuring import Effects
from vicinal.api.explaining.pictures import INK, colour, element, shares
from vicinal.api.explaining.regions import Region
from vicinal.graph.arrays import Array

_MOST_WHOLE, _MOST_NAMED, _USUAL_NODES, _USUAL_EDGES = 60, 15, 28, 40
_RADIUS, _MARGIN, _LONGEST_EDGE = 10, np.array([60, 36]), 130
_GREY = "#cccccc"
_ROUNDS = 200


def drawn(region: Region, names: list[str], effects: Effects, nodes: Array, edges: Array) -> str:
    """`nodes` and `edges` are those of the table."""
    count, edges = len(region.nodes), edges[:_MOST_NAMED]
    links = sp.csr_array((np.ones(len(region.edges)), region.edges.T), (count, count))
    own = np.flatnonzero(region.hops == 0)
    named = np.unique(np.concatenate([own, nodes[:_MOST_NAMED], region.edges[edges].ravel()]))
    shown = _shown(region, links, named)
    points = np.zeros((count, 2))
    points[shown] = _layout(links[shown][:, shown])

    parts, edge_shares, node_shares = [], shares(effects.edges), shares(effects.nodes)
    among = np.flatnonzero(np.isin(region.edges, shown).all(axis=1))
    for edge in among[np.argsort(abs(edge_shares[among]), stable=True)]:
        a, b = region.edges[edge]
        share = edge_shares[edge] if edge in edges else 0
        stroke = colour(np.sign(share) * (0.4 + 0.6 * abs(share))) if share else _GREY
        if a != b and a in own and b in own:
            stroke, share = INK, 0.4
        arrow = bool(region.source.roles.get("directed"))
        parts.append(_edge(points[a], points[b], stroke, 1.0 + 4 * abs(share), arrow))
    for node in shown:
        (x, y), is_own = points[node], node in own
        look = {"fill": INK if is_own else colour(node_shares[node]), "stroke": pictures.FAINT}
        title = element("title", pictures.escaped(names[node]))
        radius = _RADIUS if node in named else 0.6 * _RADIUS
        parts.append(element("circle", title, cx=x, cy=y, r=radius, **look))
    for node in named:
        x, y = points[node]
        words, weight = pictures.shortened(names[node], 18), "bold" if node in own else "normal"
        font = {"text_anchor": "middle", "font_size": 11, "font_weight": weight}
        for halo in ({"stroke": "white", "stroke_width": 3}, {}):
            parts.append(pictures.text(words, x, y - _RADIUS - 4, **font, **halo))
    return "\n".join(parts)


def _shown(region: Region, links: sp.csr_array, named: Array) -> Array:
    """The named nodes, the paths that lead to them, and some nodes beside those."""
    if region.source.level == "graph" and len(region.nodes) <= _MOST_WHOLE:
        return np.arange(len(region.nodes))
    shown = named if len(named) else np.arange(1)
    if len(own := np.flatnonzero(region.hops == 0)):
        before = csgraph.dijkstra(links, False, own, True, unweighted=True, min_only=True)[1]
        for _ in range(region.hops.max()):
            shown = np.union1d(shown, before[shown][before[shown] >= 0])
    beside = np.setdiff1d(np.append(links[shown].indices, links.T.tocsr()[shown].indices), shown)
    beside = beside[np.argsort(-region.closeness[beside], stable=True)]
    for node in beside[: max(0, _USUAL_NODES - len(shown))]:
        if links[shown][:, shown].nnz < _USUAL_EDGES:
            shown = np.append(shown, node)
    return shown


def _layout(links: sp.csr_array) -> Array:
    """Points whose distances follow those in the graph, by stress majorisation."""
    wanted = csgraph.shortest_path(links, directed=False, unweighted=True)
    wanted[np.isinf(wanted)] = wanted[np.isfinite(wanted)].max() + 1
    weights = np.divide(1, wanted**2, out=np.zeros_like(wanted), where=wanted > 0)
    solver = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)
    # Classical scaling gives the start, and a little noise parts the nodes that it puts together.
    squares = wanted**2 - (wanted**2).mean(axis=0)
    values, vectors = np.linalg.eigh((squares.mean(axis=1)[:, None] - squares) / 2)
    points = np.random.default_rng(0).normal(0, 0.05, (len(wanted), 2))
    points += (vectors * np.sqrt(values.clip(0)))[:, :-3:-1]
    for _ in range(_ROUNDS):
        apart = np.linalg.norm(points[:, None] - points, axis=2)
        pull = weights * wanted / np.maximum(apart, 1e-6)
        points = solver @ (pull.sum(axis=1)[:, None] * points - pull @ points)
    size = np.array([pictures.DRAWING_WIDTH, pictures.DRAWING_HEIGHT])
    scale = (size - 2 * _MARGIN) / np.maximum(np.ptp(points, axis=0), 1e-6)
    scale = np.minimum(scale, min(1.5 * scale.min(), _LONGEST_EDGE))
    return (points - (points.min(axis=0) + points.max(axis=0)) / 2) * scale + size / 2


def _edge(start: Array, end: Array, stroke: str, width: float, arrow: bool) -> str:
    look = {"stroke": stroke, "stroke_width": width}
    if not (length := np.linalg.norm(end - start)):
        x, y = start + _RADIUS
        return element("circle", cx=x, cy=y, r=_RADIUS, fill="none", **look)
    line = element("line", x1=start[0], y1=start[1], x2=end[0], y2=end[1], **look)
    if not arrow:
        return line
    along = (end - start) / length
    tip, across, size = start + 0.7 * (end - start), along[::-1] * [1, -1], 3 + width
    corners = tip, tip - size * (2 * along + across), tip - size * (2 * along - across)
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in corners)
    return line + element("polygon", points=points, fill=stroke)
