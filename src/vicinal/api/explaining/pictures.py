"""The SVG page: a heading, a drawing, and the table's effects as bars."""

import html
from typing import TYPE_CHECKING

import numpy as np

from vicinal.graph.arrays import Array

if TYPE_CHECKING:
    from pandas import DataFrame

DRAWING_WIDTH, DRAWING_HEIGHT = 620, 520
INK, FAINT = "#222222", "#666666"
_RAISES, _LOWERS = np.array([0.89, 0.35, 0.2]), np.array([0.24, 0.52, 0.8])
_WIDTH, _HEADING, _LINE, _BARS = 1060, 64, 17, 130
_MOST_BARS = 15


def printable(words: str) -> str:
    """Control characters are spelt out: XML cannot hold them, and a terminal would obey them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in words)


def escaped(words: str) -> str:
    return html.escape(printable(words))


def shortened(words: str, most: int) -> str:
    """Cut in the middle, since ids often differ only at their ends."""
    return words if len(words) <= most else f"{words[: most // 2]}…{words[-((most - 1) // 2) :]}"


def element(tag: str, content: str = "", /, **attributes: object) -> str:
    """`content` is markup already."""
    spelt = "".join(
        f' {name.replace("_", "-")}="{f"{value:.1f}" if isinstance(value, float) else value}"'
        for name, value in attributes.items()
    )
    return f"<{tag}{spelt}>{content}</{tag}>"


def text(words: str, x: float, y: float, **attributes: object) -> str:
    return element("text", escaped(words), x=x, y=y, **attributes)


def shares(effects: Array) -> Array:
    """Effects as parts of the largest, from -1 to 1."""
    return effects / (abs(effects).max(initial=0) or 1)


def tint(share: float) -> Array:
    """Red, green and blue from 0 to 1: white for no effect."""
    return 1 - abs(share) * (1 - (_RAISES if share > 0 else _LOWERS))


def colour(share: float) -> str:
    return "#" + bytes(np.round(255 * tint(share)).astype(np.uint8)).hex()


def page(
    title: str, predicted: str, unit: str, drawing: str, table: "DataFrame", joiner: str
) -> str:
    predicted = shortened(predicted, 70)
    heading = f"{shortened(title, 98 - len(predicted))}: {predicted}"
    bars, bottom = _bars(table, joiner)
    height = max(_HEADING + DRAWING_HEIGHT, bottom) + 8
    parts = [
        element("title", escaped(title)),
        element("rect", width=_WIDTH, height=height, fill="white"),
        text(heading, 16, 26, font_size=16, font_weight="bold"),
    ]
    for x, share, verb in ((16, 1, "raises"), (96, -1, "lowers")):
        parts.append(element("rect", x=x, y=38, width=12, height=12, fill=colour(share)))
        words = verb if share > 0 else f"{verb} {shortened(unit, 80)}"
        parts.append(text(words, x + 18, 48, fill=FAINT))
    parts += [element("g", drawing, transform=f"translate(0 {_HEADING})"), *bars]
    size = {"width": _WIDTH, "height": height, "viewBox": f"0 0 {_WIDTH} {height}"}
    style = {"font_family": "DejaVu Sans, Verdana, sans-serif", "font_size": 12, "fill": INK}
    return element("svg", "\n".join(parts), xmlns="http://www.w3.org/2000/svg", **size, **style)


def _bars(table: "DataFrame", joiner: str) -> tuple[list[str], int]:
    """All bars share one scale. Gives where they end, too."""
    parts, y, start = [], _HEADING, _WIDTH - _BARS - 74
    table = table.assign(share=shares(table["effect"].to_numpy()))
    for kind, own in table.groupby("kind", sort=False):
        y += _LINE + 6
        parts.append(
            text(f"{kind.capitalize()}s", start - 8, y, font_weight="bold", text_anchor="end")
        )
        for row in own.head(_MOST_BARS).itertuples():
            y += _LINE
            label = {
                "edge": f"{shortened(row.name, 15)}{joiner}{shortened(row.to, 15)}",
                "column": f"{shortened(row.name, 19)} ({row.detail.partition(':')[0]})",
                "atom": row.detail + row.name,
            }.get(kind, shortened(row.name, 32))
            length, fill = max(1.0, _BARS * abs(row.share)), colour(np.sign(row.share))
            parts += [
                text(label, start - 8, y, text_anchor="end", font_size=11),
                element("rect", x=start, y=y - 10, width=length, height=12, fill=fill),
                text(f"{row.effect:+.3g}", start + length + 5, y, fill=FAINT, font_size=11),
            ]
    return parts, y
