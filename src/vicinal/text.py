"""Plain-text layout of results."""

from collections.abc import Sequence
from typing import Any


def columns(rows: Sequence[Sequence[Any]], indent: str = "") -> str:
    cells = [
        [f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join((indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells)


def as_text(described: dict[str, Any], most: int = 25) -> str:
    """A line for each value, and an indented table of at most `most` rows for each mapping."""
    lines = []
    for title, content in described.items():
        if not isinstance(content, dict):
            lines.append(f"{title}: {content}")
        elif content:
            lines += [f"{title}:", columns(list(content.items())[:most], "  ")]
            if len(content) > most:
                lines.append(f"  and {len(content) - most:,} more")
    return "\n".join(lines)
