"""The step of an LSTM."""

from torch import Tensor


def lstm_step(gates: Tensor, cell: Tensor | None) -> tuple[Tensor, Tensor]:
    """The new state and cell, from the summed inputs of the gates in PyTorch's order."""
    entering, forgetting, candidate, leaving = gates.chunk(4, dim=1)
    added = entering.sigmoid() * candidate.contiguous().tanh()
    cell = added if cell is None else added.addcmul(forgetting.sigmoid(), cell)
    return leaving.sigmoid() * cell.tanh(), cell
