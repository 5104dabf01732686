"""Vicinal: graph neural networks, from files to predictions and as PyTorch modules."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from vicinal import checks, convert, estimators, graph, methods, nn, ops, sampling
    from vicinal.api.comparing import compare
    from vicinal.api.explaining import explain
    from vicinal.api.fitting import fit
    from vicinal.api.inspecting import inspect
    from vicinal.api.model import Model, load
    from vicinal.api.preparing import prepare
    from vicinal.api.reproducing import reproduce
    from vicinal.errors import InputError
    from vicinal.graph import Graph
    from vicinal.methods import build

# Names are imported on first use, so that `vicinal --help` does not wait for PyTorch.
_HOMES = {
    "Graph": "graph",
    "InputError": "errors",
    "Model": "api.model",
    "build": "methods",
    "compare": "api.comparing",
    "explain": "api.explaining",
    "fit": "api.fitting",
    "inspect": "api.inspecting",
    "load": "api.model",
    "prepare": "api.preparing",
    "reproduce": "api.reproducing",
}

__all__ = [
    "Graph",
    "InputError",
    "Model",
    "build",
    "checks",
    "compare",
    "convert",
    "estimators",
    "explain",
    "fit",
    "graph",
    "inspect",
    "load",
    "methods",
    "nn",
    "ops",
    "prepare",
    "reproduce",
    "sampling",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'vicinal' has no attribute {name!r}")
    module = importlib.import_module(f"vicinal.{_HOMES.get(name, name)}")
    return getattr(module, name) if name in _HOMES else module


def __dir__() -> list[str]:
    return __all__
