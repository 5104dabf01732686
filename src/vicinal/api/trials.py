"""What goes into one training, and what comes out of it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from vicinal.api.model import Model
from vicinal.api.outputs import Rows
from vicinal.graph.arrays import Array
from vicinal.methods import Method
from vicinal.methods.registry import Settings
from vicinal.training import History
from vicinal.training.runtime import Machine


@dataclass(frozen=True)
class Trial:
    """
    Attributes:
        announce: Whether to say what was read, and how training is batched.
        checkpoints: A folder for them. Training goes on from one that is there.
        label: What the progress bar and the checkpoint are called, if not after the method.
        pause: Stop after this epoch, with a checkpoint to go on from.
        start: A model to train again, whose encoders stay as they are.
        warm: Whether to begin with that model's weights.
        ship: Whether the model is wanted for more than its score.
    """

    method: Method
    settings: Settings
    split: Any
    seed: int
    machine: Machine = Machine()  # noqa: RUF009
    progress: bool = False
    announce: bool = False
    checkpoints: Path | None = None
    label: str = ""
    pause: int = 0
    start: Model | None = None
    warm: bool = False
    ship: bool = True

    @property
    def name(self) -> str:
        return self.label or self.method.name


class Tested(NamedTuple):
    """For each target, the test rows' estimates and true values, as `Heads.metrics` takes them.

    For links there is one column of logits, and one that says which pairs are links.
    """

    estimates: list[Array]
    values: list[Array]


class Trained(NamedTuple):
    """
    Attributes:
        rows: The predictions for the input rows.
        described: What was read, and how each column was understood.
        curves: The history of each network that was trained, by name.
        vectors: Gives the embeddings of some items or, for links and ratings, of some nodes.
    """

    model: Model
    history: History
    rows: Rows
    batching: str
    described: dict[str, Any]
    tested: Tested
    curves: dict[str, History]
    vectors: Callable[[Array], Array]
