"""The one error that users are meant to read."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, column, option or argument cannot be used. The message names the cause and cure."""


def listing(items: Iterable[object], limit: int = 12) -> str:
    """Join items for a message, cutting a long list short."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def unknown(kind: str, name: object, choices: Iterable[str], where: str = "") -> InputError:
    """The error for a name that is not among `choices`, with the nearest one if any is close."""
    choices = list(choices)
    close = difflib.get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    place = f" in {where}" if where else ""
    return InputError(f"No {kind} {name!r}{place}.{hint} Choose from: {listing(choices, 40)}.")
