"""Compiled loops: arrays in, arrays out. A back end is imported when it is first used."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vicinal.kernels import cpu, cuda

__all__ = ["cpu", "cuda"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    return importlib.import_module(f"{__name__}.{name}")
