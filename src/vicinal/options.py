"""Typed options: each is stated once, and checked, parsed and listed from that statement."""

import dataclasses
import math
import numbers
from collections.abc import Mapping
from typing import Any, Literal, Self, TypeVar, get_args, get_origin, get_type_hints

from vicinal.errors import InputError, listing, unknown

T = TypeVar("T")

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def option(
    default: T,
    meaning: str,
    *,
    least: float = -math.inf,
    most: float = math.inf,
    below: float = math.inf,
) -> T:
    """A field of an `Options` class."""
    metadata = {"meaning": meaning, "least": least, "most": most, "below": below}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """The base of every set of options. Fields are `bool`, `int`, `float`, `str` or `Literal`.

    A value may be given as text, as it is on the command line.
    """

    def __post_init__(self) -> None:
        kinds = get_type_hints(type(self))
        for field in dataclasses.fields(self):
            value = _converted(field.name, kinds[field.name], getattr(self, field.name))
            _check_range(field, value)
            object.__setattr__(self, field.name, value)

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        for name in values:
            if name not in cls.names():
                raise unknown("option", name, cls.names())
        return cls(**values)

    @classmethod
    def describe(cls) -> list[dict[str, Any]]:
        kinds = get_type_hints(cls)
        return [
            {
                "name": field.name,
                "default": field.default,
                "choices": list(get_args(kinds[field.name])),
                "meaning": field.metadata.get("meaning", ""),
            }
            for field in dataclasses.fields(cls)
        ]


def _converted(name: str, kind: Any, value: Any) -> Any:
    if get_origin(kind) is Literal:
        choice = str(value).strip().lower().replace("_", "-")
        if choice not in get_args(kind):
            raise InputError(f"{name} cannot be {value!r}. Choose from: {listing(get_args(kind))}.")
        return choice
    try:
        if kind is bool:
            return _TRUTH[str(value).strip().lower()]
        if kind is int and not isinstance(value, str | numbers.Integral):
            raise ValueError(value)
        return kind(value)
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{name} must be {_KINDS[kind]}, not {value!r}.") from None


def _check_range(field: dataclasses.Field[Any], value: Any) -> None:
    limits = field.metadata
    if isinstance(value, str | bool) or not limits:
        return
    if not (limits["least"] <= value <= limits["most"] and value < limits["below"]):
        words = {"least": "at least", "most": "at most", "below": "below"}
        rules = [
            f"{word} {limits[key]:g}" for key, word in words.items() if math.isfinite(limits[key])
        ]
        raise InputError(f"{field.name} must be {' and '.join(rules) or 'finite'}, not {value}.")
