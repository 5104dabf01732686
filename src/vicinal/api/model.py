"""A trained model: its network, and everything needed to read new files for it."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from vicinal import methods
from vicinal.api import model_file, outputs
from vicinal.data import splits
from vicinal.data.encoding import Encoding, split_column
from vicinal.data.read import read
from vicinal.data.source import Request, Source, as_list
from vicinal.data.table import plain_name
from vicinal.data.tables import TableLike
from vicinal.errors import InputError, listing
from vicinal.files import PathLike, reading
from vicinal.methods import Shape
from vicinal.nn import Network
from vicinal.options import Options
from vicinal.tasks import task_for
from vicinal.tasks.heads import Heads
from vicinal.tasks.metrics import Metrics
from vicinal.training import Schedule
from vicinal.training.runtime import find_device, seeded, using_threads

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger(__name__)


@dataclass(eq=False, repr=False)
class Model:
    """What `fit` and `load` return.

    `predict`, `embed` and `evaluate` take data as `fit` does, with `device` and `threads`.
    Columns are found by the names they had in training, and encoded as they were then.

    Attributes:
        network: The `torch.nn.Module`.
        metrics: What `metrics.json` holds.
        predictions: Straight after `fit`, the predictions for the rows that it read or, with no
            target, their embeddings.
    """

    method: str
    shape: Shape
    options: Options
    schedule: Schedule
    encoding: Encoding
    network: Network
    metrics: dict[str, Any] = field(default_factory=dict)
    predictions: "DataFrame | None" = None

    @property
    def task(self) -> str:
        return self.shape.task

    @property
    def heads(self) -> Heads:
        return Heads(self.encoding.targets)

    def predict(self, data: TableLike = None, **options: Any) -> "DataFrame":
        """A row for each input row: its id, the predictions, and a note if there are none."""
        self._require_targets()
        return self.table(*self._run(self.network.outputs_of, data, options)[1:], embeddings=False)

    def embed(self, data: TableLike = None, **options: Any) -> "DataFrame":
        """A row for each input row: its id, and the vector that its prediction is made from."""
        return self.table(*self._run(self.network.embedding_of, data, options)[1:], embeddings=True)

    def table(self, source: Source, rows: Tensor, *, embeddings: bool) -> "DataFrame":
        """The network's rows for a source's items, as the user sees them."""
        if embeddings:
            columns = {f"embedding_{place}": values for place, values in enumerate(rows.numpy().T)}
        else:
            columns = self.heads.columns(self.heads.estimates(rows))
        return outputs.frame(source, columns, rows)

    def _require_targets(self) -> None:
        if not self.encoding.targets:
            raise InputError(
                "This model was trained without a target. Use `embed` for its vectors."
            )

    def evaluate(self, data: TableLike = None, **options: Any) -> Metrics:
        """Metrics on the rows that have a target; only on the test rows, if the data has a split."""
        self._require_targets()
        request, source, rows = self._run(self.network.outputs_of, data, options)
        values = self.encoding.target_values(source)
        marked = split_column(source, request)
        parts = splits.read_parts(marked) if marked else source.parts
        scored = np.ones(len(rows), bool) if parts is None else parts == 2
        scored &= np.any([~np.isnan(y[:, 0]) for y in values], axis=0)
        which = "rows that have a target" if parts is None else "test rows that have a target"
        if not scored.any():
            raise InputError(f"{source.items.file} has no {which}, so there is nothing to score.")
        caution = " Any that the model was trained on will flatter it." if parts is None else ""
        log.info(f"Scoring the {scored.sum():,} {which}.{caution}")
        estimates = self.heads.estimates(rows[torch.from_numpy(scored)])
        return self.heads.metrics(estimates, [y[scored] for y in values])

    def _run(
        self, forward: Callable[[Any], Tensor], data: TableLike, options: dict[str, Any]
    ) -> tuple[Request, Source, Tensor]:
        own = [target.column for target in self.encoding.targets]
        for name in as_list(options.pop("target", None)):
            if plain_name(name) not in map(plain_name, own):
                raise InputError(f"The model predicts {listing(own) or 'nothing'}, not {name!r}.")
        device = find_device(options.pop("device", "cpu"))
        with using_threads(options.pop("threads", None)):
            request = Request.of(
                {"data": data, **options}, learned=self.encoding.roles, task=self.task
            )
            source = read(request)
            self.network.to(device).eval()
            prepared = self.network.prepare(self.encoding.inputs(source).to(device))
            items = np.arange(source.items.length)
            return (
                request,
                source,
                task_for(self.task, self.network).run(forward, prepared, items).cpu(),
            )

    def describe(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "task": self.task,
            "parameters": sum(parameter.numel() for parameter in self.network.parameters()),
            "options": asdict(self.options) | asdict(self.schedule),
            "structure": {role: name for role, name in self.encoding.roles.items() if name},
            **self.encoding.describe(),
            **{part: self.metrics[part] for part in ("validation", "test") if part in self.metrics},
        }

    def save(self, path: PathLike) -> None:
        description = {
            "method": self.method,
            "shape": self.shape._asdict(),
            "options": asdict(self.options),
            "schedule": asdict(self.schedule),
            "encoding": self.encoding.to_json(),
            "metrics": self.metrics,
        }
        model_file.write(path, description, self.network.state_dict())

    def __repr__(self) -> str:
        targets = [target.column for target in self.encoding.targets]
        return f"Model(method={self.method!r}, task={self.task!r}, targets={targets})"


def load(path: PathLike) -> Model:
    """Open a model file, or the one in a run folder."""
    saved, state = model_file.read(path)
    with reading(path, "a Vicinal model file", KeyError, TypeError, RuntimeError):
        method, shape = methods.find(saved["method"]), Shape(**saved["shape"])
        options, schedule = method.options.of(saved["options"]), Schedule.of(saved["schedule"])
        with seeded(0):
            network = method.build(shape, options)
        network.load_state_dict(state)
        encoding = Encoding.from_json(saved["encoding"])
    return Model(method.name, shape, options, schedule, encoding, network.eval(), saved["metrics"])
