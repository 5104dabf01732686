"""One short module for each paper, and the registry that lists them."""

from vicinal.methods.registry import Method, Recipe, Shape, build, catalogue, find, register
from vicinal.methods.stacked import GRAPH_DEFAULTS, NODE_DEFAULTS, Layer, StackedOptions, stacked

__all__ = [
    "GRAPH_DEFAULTS",
    "NODE_DEFAULTS",
    "Layer",
    "Method",
    "Recipe",
    "Shape",
    "StackedOptions",
    "build",
    "catalogue",
    "find",
    "register",
    "stacked",
]
