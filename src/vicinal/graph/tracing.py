"""Let `torch.compile` and `torch.export` treat a graph as a constant.

Dynamo cannot follow the NumPy and the kernels that derive one graph from another. So while it
traces, such a function runs for real, outside the trace, and the trace sees a `StandIn`.
"""

import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from typing import Any, TypeVar

import torch
from torch.utils import _python_dispatch

F = TypeVar("F", bound=Callable[..., Any])

_GRAPHS: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_TENSORS = type("Tensors", (), {})
_FUNCTIONS: list[Callable[..., Any]] = []


def _constant(function: F) -> F:
    """`torch.compiler.assume_constant_result`, without the second that importing Dynamo takes."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


class StandIn:
    """A graph's sizes, and the handle by which code outside the trace finds the graph."""

    def __init__(
        self, handle: int, num_src: int, num_dst: int, num_edges: int, num_graphs: int
    ) -> None:
        self.handle, self.num_src, self.num_dst = handle, num_src, num_dst
        self.num_nodes, self.num_edges, self.num_graphs = num_src, num_edges, num_graphs


@_constant
def _facts(graph: Any) -> tuple[int, ...]:
    _GRAPHS[id(graph)] = graph
    return id(graph), graph.num_src, graph.num_dst, graph.num_edges, graph.num_graphs


@_constant
def _call(function: int, handle: int, *arguments: Any) -> Any:
    """The facts of a graph, or the name of a tensor. Dynamo confuses tensors given as constants."""
    result = _FUNCTIONS[function](graph := _GRAPHS[handle], *arguments)
    if not isinstance(result, torch.Tensor):
        return _facts(result)
    if not hasattr(_TENSORS, name := f"at_{id(result)}"):
        setattr(_TENSORS, name, result)
        weakref.finalize(graph, delattr, _TENSORS, name)
    return name


def structural(function: F) -> F:
    """Mark a function that gives a graph, or a tensor, which is kept on its first argument.

    The other arguments are positional constants.
    """
    number = len(_FUNCTIONS)
    _FUNCTIONS.append(function)

    @wraps(function)
    def call(graph: Any, *arguments: Any, **named: Any) -> Any:
        if not torch.compiler.is_dynamo_compiling() or named:
            return function(graph, *arguments, **named)
        handle = graph.handle if isinstance(graph, StandIn) else _facts(graph)[0]
        result = _call(number, handle, *arguments)
        return getattr(_TENSORS, result) if isinstance(result, str) else StandIn(*result)

    return call  # type: ignore[return-value]


def untraced() -> AbstractContextManager[Any]:
    """Make real tensors, even while `torch.export` makes fake ones: these will outlive it."""
    return (
        _python_dispatch._disable_current_modes()
        if torch.compiler.is_compiling()
        else nullcontext()
    )
