"""The gradient that comes back through ReLU and dropout, without its zeros."""

from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from vicinal import kernels
from vicinal.graph.arrays import Array


class CompressedGradient(Tensor):
    """CSR arrays that stand in for a dense gradient.

    Vicinal's backward passes read `rows`. Any PyTorch operation, in a hook or another layer's
    backward pass, sees the dense matrix, which is built then and used from then on.
    """

    rows: tuple[Array, Array, Array] | None
    _dense: Tensor | None

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @staticmethod
    def __new__(cls, rows: tuple[Array, Array, Array], width: int) -> "CompressedGradient":
        shape = len(rows[0]) - 1, width
        return Tensor._make_wrapper_subclass(
            cls, shape, dtype=torch.float32, device=torch.device("cpu")
        )

    def __init__(self, rows: tuple[Array, Array, Array], width: int) -> None:
        self.rows, self._dense = rows, None

    def dense(self) -> Tensor:
        if self._dense is None:
            assert self.rows is not None
            self._dense = torch.from_numpy(kernels.cpu.expand(*self.rows, self.shape[1]))
        return self._dense

    def _hand_over(self) -> Tensor:
        # The operation may write to the matrix, or return a view that is written to later.
        dense, self.rows = self.dense(), None
        return dense

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        args, kwargs = tree_map_only(cls, cls._hand_over, (args, kwargs or {}))
        return function(*args, **kwargs)


def compressed_rows(grad: Tensor) -> tuple[Array, Array, Array] | None:
    return grad.rows if isinstance(grad, CompressedGradient) else None
