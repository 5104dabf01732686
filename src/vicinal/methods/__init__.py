"""One short module for each paper, and the registry that lists them."""

from vicinal.methods.assembly import EncoderOptions, assembled
from vicinal.methods.registry import (
    Method,
    MethodOptions,
    Recipe,
    Shape,
    build,
    catalogue,
    find,
    register,
)
from vicinal.methods.stacked import (
    GRAPH_DEFAULTS,
    GRAPH_HEAD,
    GRAPH_SCHEDULE,
    NODE_DEFAULTS,
    Layer,
    StackedOptions,
    stacked,
)

__all__ = [
    "GRAPH_DEFAULTS",
    "GRAPH_HEAD",
    "GRAPH_SCHEDULE",
    "NODE_DEFAULTS",
    "EncoderOptions",
    "Layer",
    "Method",
    "MethodOptions",
    "Recipe",
    "Shape",
    "StackedOptions",
    "assembled",
    "build",
    "catalogue",
    "find",
    "register",
    "stacked",
]
