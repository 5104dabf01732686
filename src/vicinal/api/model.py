"""A trained model: its network, and everything needed to read new files for it."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import torch
from torch import Tensor

from vicinal import methods, model_file
from vicinal.api import outputs
from vicinal.data import splits
from vicinal.data.encoding import Encoding, split_column
from vicinal.data.molecules import Problems
from vicinal.data.read import read, read_in_pieces
from vicinal.data.source import Request, Source, as_list
from vicinal.data.table import plain_name
from vicinal.data.tables import TableLike, is_path
from vicinal.errors import InputError, listing
from vicinal.files import PathLike, reading
from vicinal.methods import Shape
from vicinal.nn import Network
from vicinal.options import Options
from vicinal.tasks.heads import Heads
from vicinal.tasks.metrics import Metrics
from vicinal.training import Schedule
from vicinal.training.inference import every_item
from vicinal.training.plan import Plan
from vicinal.training.runtime import Machine, seeded, using_machine

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger(__name__)


@dataclass(eq=False, repr=False)
class Model:
    """What `fit` and `load` return.

    `predict`, `embed` and `evaluate` take data as `fit` does, with its `device`, `threads`,
    `memory` and `workers`. Columns are found by the names they had in training, and encoded as
    they were then.

    Attributes:
        network: The `torch.nn.Module`.
        metrics: What `metrics.json` holds.
    """

    method: str
    shape: Shape
    options: Options
    schedule: Schedule
    encoding: Encoding
    network: Network
    metrics: dict[str, Any] = field(default_factory=dict)
    fitted: outputs.Rows | None = None

    @property
    def task(self) -> str:
        return self.shape.task

    @property
    def heads(self) -> Heads:
        return Heads(self.encoding.targets)

    @cached_property
    def predictions(self) -> "DataFrame | None":
        """Straight after `fit`, the predictions for its rows or, with no target, their embeddings."""
        return None if self.fitted is None else outputs.one_table(self.fitted_tables())

    def fitted_tables(self) -> Iterator["DataFrame"]:
        assert self.fitted is not None
        return self._tables(self.fitted, embed=not self.encoding.targets)

    def predict(self, data: TableLike = None, **options: Any) -> "DataFrame":
        """A row for each input row: its id, the predictions, and a note if there are none."""
        return self._stream(outputs.one_table, False, data, options)

    def embed(self, data: TableLike = None, **options: Any) -> "DataFrame":
        """A row for each input row: its id, and the vector that its prediction is made from."""
        return self._stream(outputs.one_table, True, data, options)

    def predict_to(self, out: PathLike | BinaryIO, data: TableLike = None, **options: Any) -> int:
        """Write what `predict` would give, piece by piece, and give the number of rows."""
        return self._stream(partial(_write, out), False, data, options, everywhere=False)

    def embed_to(self, out: PathLike | BinaryIO, data: TableLike = None, **options: Any) -> int:
        """Write what `embed` would give, piece by piece, and give the number of rows."""
        return self._stream(partial(_write, out), True, data, options, everywhere=False)

    def _tables(self, rows: outputs.Rows, embed: bool) -> Iterator["DataFrame"]:
        heads = self.heads
        if embed:
            return rows.tables(
                lambda own: {f"embedding_{i}": v for i, v in enumerate(own.numpy().T)}
            )
        return rows.tables(lambda own: heads.columns(heads.estimates(own)))

    def _stream(
        self,
        consume: Callable[[Iterator["DataFrame"]], Any],
        embed: bool,
        data: TableLike,
        options: dict[str, Any],
        everywhere: bool = True,
    ) -> Any:
        """Hand the result's pieces to `consume`: in every process, or only in the leader."""
        if not embed:
            self._require_targets()
        job = partial(replace(self, fitted=None)._stream, _count, embed, data, options)
        with self._working(data, options, job) as (request, machine):
            pieces = read_in_pieces(request)

            def rows_of(piece: Callable[[], Source], sharing: Machine) -> outputs.Rows:
                return outputs.Rows.of(source := piece(), self._run(source, sharing, embed))

            # The team shares out a stream's pieces, or else the work on the one piece.
            results = (
                machine.team.map(partial(rows_of, sharing=Machine(machine.device)), pieces)
                if len(pieces) > 1
                else [rows_of(pieces[0], machine)]
            )
            tables = (table for rows in _reported(results) for table in self._tables(rows, embed))
            return (consume if everywhere or machine.team.leads else _count)(tables)

    def _require_targets(self) -> None:
        if not self.encoding.targets:
            raise InputError(
                "This model was trained without a target. Use `embed` for its vectors."
            )

    def evaluate(self, data: TableLike = None, **options: Any) -> Metrics:
        """Metrics on the rows that have a target; only on the test rows, if the data has a split."""
        self._require_targets()
        job = partial(replace(self, fitted=None).evaluate, data, **options)
        with self._working(data, options, job) as (request, machine):
            source = read(request)
            rows = self._run(source, machine, embed=False)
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

    @contextmanager
    def _working(
        self, data: TableLike, options: dict[str, Any], job: Callable[[], object]
    ) -> Iterator[tuple[Request, Machine]]:
        options, own = dict(options), [target.column for target in self.encoding.targets]
        for name in as_list(options.pop("target", None)):
            if plain_name(name) not in map(plain_name, own):
                raise InputError(f"The model predicts {listing(own) or 'nothing'}, not {name!r}.")
        device = options.pop("device", "cpu")
        limits = [options.pop(name, None) for name in ("threads", "memory", "workers")]
        request = Request.of({"data": data, **options}, learned=self.encoding.roles, task=self.task)
        with using_machine(device, *limits, job=job) as machine:  # type: ignore[misc]
            self.network.to(machine.device).eval()
            yield request, machine

    def _run(self, source: Source, machine: Machine, embed: bool) -> Tensor:
        inputs, network = self.encoding.inputs(source), self.network
        plan = Plan.of(self.method, network, inputs, self.task, machine)
        prepared = network.prepare(plan.placed(inputs, machine.device))
        return every_item(network, prepared, self.task, source.items.length, plan, machine, embed)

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


def _count(tables: Iterator["DataFrame"]) -> int:
    return sum(map(len, tables))


def _write(out: Any, tables: Iterator["DataFrame"]) -> int:
    return outputs.write_tables(tables, out) if is_path(out) else outputs.write_csv(tables, out)


def _reported(pieces: Iterable[outputs.Rows]) -> Iterator[outputs.Rows]:
    """Say once, at the end, which rows held no molecule."""
    problems = Problems()
    for rows in pieces:
        problems.add(rows.keys[-1], rows.problems)
        yield rows
    problems.report()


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
