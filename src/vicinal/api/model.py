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

from vicinal import model_file
from vicinal.api import outputs
from vicinal.data import splits
from vicinal.data.encoding import Encoding, split_column
from vicinal.data.molecules import Problems
from vicinal.data.read import read, read_in_pieces
from vicinal.data.source import Request, Source, as_list
from vicinal.data.table import plain_name
from vicinal.data.tables import TableLike
from vicinal.errors import InputError, listing
from vicinal.files import PathLike, reading
from vicinal.graph import Inputs
from vicinal.graph.arrays import Array
from vicinal.methods import Shape
from vicinal.nn import Network
from vicinal.options import Options
from vicinal.tasks.heads import Heads
from vicinal.tasks.metrics import Metrics
from vicinal.training import Schedule
from vicinal.training.inference import every_item
from vicinal.training.plan import Plan
from vicinal.training.runtime import Machine, using_machine

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger(__name__)

Producer = Callable[[Any, Request, Machine], Iterator["DataFrame"]]
KEPT = "kept/"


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

    @property
    def readers(self) -> list["Model"]:
        """This model and those within it that read the data as it is."""
        return [self]

    @cached_property
    def predictions(self) -> "DataFrame | None":
        """Straight after `fit`, the predictions for its rows or, with no target, their embeddings."""
        return None if self.fitted is None else outputs.one_table(self.fitted_tables())

    @property
    def learns_embeddings(self) -> bool:
        """Whether it has nothing to predict."""
        return not self.encoding.targets

    def fitted_tables(self) -> Iterator["DataFrame"]:
        assert self.fitted is not None
        return self._tables(self.fitted, self.learns_embeddings)

    def predict(self, data: TableLike = None, **options: Any) -> "DataFrame":
        """A row for each input row: its id, the predictions, and a note if there are none."""
        return self._stream(outputs.one_table, self._predicting, data, options)

    def embed(self, data: TableLike = None, **options: Any) -> "DataFrame":
        """A row for each input row: its id, and the vector that its prediction is made from."""
        return self._stream(outputs.one_table, type(self)._embeddings, data, options)

    def predict_to(self, out: PathLike | BinaryIO, data: TableLike = None, **options: Any) -> int:
        """Write what `predict` would give, piece by piece, and give the number of rows."""
        return self._stream(partial(outputs.write, out), self._predicting, data, options, False)

    def embed_to(self, out: PathLike | BinaryIO, data: TableLike = None, **options: Any) -> int:
        """Write what `embed` would give, piece by piece, and give the number of rows."""
        return self._stream(
            partial(outputs.write, out), type(self)._embeddings, data, options, False
        )

    def recommend(self, data: TableLike = None, **options: Any) -> "DataFrame":
        raise InputError(
            f"This model does the {self.task} task. Links come from --task link or rating."
        )

    def recommend_to(self, out: PathLike | BinaryIO, data: TableLike = None, **options: Any) -> int:
        return len(self.recommend())

    def columns(self, values: Tensor) -> dict[str, Any]:
        """The prediction columns for some rows of outputs."""
        return self.heads.columns(self.heads.estimates(values))

    def _tables(self, rows: outputs.Rows, embed: bool) -> Iterator["DataFrame"]:
        if embed:
            return rows.tables(
                lambda own: {f"embedding_{i}": v for i, v in enumerate(own.numpy().T)}
            )
        return rows.tables(self.columns)

    def _stream(
        self,
        consume: Callable[[Iterator["DataFrame"]], Any],
        produce: Producer,
        data: TableLike,
        options: dict[str, Any],
        everywhere: bool = True,
    ) -> Any:
        """Hand the result's pieces to `consume`: in every process, or only in the leader."""
        job = partial(replace(self, fitted=None)._stream, _count, produce, data, options)
        with self._working(data, options, job) as (request, machine):
            tables = produce(self, request, machine)
            return (consume if everywhere or machine.team.leads else _count)(tables)

    @property
    def _predicting(self) -> Producer:
        self._require_targets()
        return type(self)._predictions

    def _embeddings(self, request: Request, machine: Machine) -> Iterator["DataFrame"]:
        return self._every_row(request, machine, embed=True)

    def _predictions(self, request: Request, machine: Machine) -> Iterator["DataFrame"]:
        return self._every_row(request, machine, embed=False)

    def _every_row(self, request: Request, machine: Machine, embed: bool) -> Iterator["DataFrame"]:
        pieces = read_in_pieces(request)

        def rows_of(piece: Callable[[], Source], sharing: Machine) -> outputs.Rows:
            return outputs.Rows.of(source := piece(), self._run(source, sharing, embed))

        # The team shares out a stream's pieces, or else the work on the one piece.
        results = (
            machine.team.map(partial(rows_of, sharing=Machine(machine.device)), pieces)
            if len(pieces) > 1
            else [rows_of(pieces[0], machine)]
        )
        results = _reported(results) if "hydrogens" in self.encoding.roles else results
        return (table for rows in results for table in self._tables(rows, embed))

    def _require_targets(self) -> None:
        if self.learns_embeddings:
            raise InputError(
                "This model was trained without a target. Use `embed` for its vectors."
            )

    def evaluate(
        self, data: TableLike = None, *, out: PathLike | None = None, **options: Any
    ) -> Metrics:
        """Metrics on the rows that have a target; only on the test rows, if the data has a split."""
        self._require_targets()
        job = partial(replace(self, fitted=None).evaluate, data, out=out, **options)
        with self._working(data, options, job) as (request, machine):
            metrics = self._evaluation(request, machine)
            if out is not None:
                machine.team.lead(lambda: outputs.write_json(metrics, out))
        return metrics

    def _evaluation(self, request: Request, machine: Machine) -> Metrics:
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
        if request.pairs is not None and self.task not in ("link", "rating"):
            raise InputError(
                f"--pairs is for link and rating models, and this does the {self.task} task."
            )
        with using_machine(device, *limits, job=job) as machine:  # type: ignore[misc]
            self.network.to(machine.device).eval()
            yield request, machine

    def _run(
        self, source: Source, machine: Machine, embed: bool, inputs: Inputs | None = None
    ) -> Tensor:
        inputs, network = inputs or self.encoding.inputs(source), self.network
        plan = Plan.of(self.method, network, inputs, self.task, machine)
        prepared = network.prepare(plan.placed(inputs, machine.device))
        return every_item(network, prepared, self.task, source.items.length, plan, machine, embed)

    def describe(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "task": self.task,
            "parameters": sum(parameter.numel() for parameter in self.network.parameters()),
            "options": asdict(self.options) | asdict(self.schedule),
            "structure": {
                role: name
                for role, name in self.encoding.roles.items()
                if name and isinstance(name, str | bool) and role not in ("typed", "by_file")
            },
            **self.encoding.describe(),
            **{
                part: self.metrics[part]
                for part in ("validation", "test", "meta_path_weights")
                if part in self.metrics
            },
        }

    def save(self, path: PathLike) -> None:
        model_file.write(path, *self.packed())

    def packed(self, whole: bool = True) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """What the model file holds. A member of an ensemble is not `whole`, and keeps no graph."""
        description: dict[str, Any] = {
            "method": self.method,
            "shape": self.shape._asdict(),
            "options": asdict(self.options),
            "schedule": asdict(self.schedule),
            "encoding": self.encoding.to_json(),
            "metrics": self.metrics,
        }
        description["kept"], arrays = self.stored() if whole else (None, {})
        arrays |= self.encoding.to_arrays()
        kept = {KEPT + name: torch.tensor(values) for name, values in arrays.items()}
        return description, self.network.state_dict() | kept

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """What a subclass adds to the model file, for `restore`."""
        return {}, {}

    def restore(self, saved: dict[str, Any], arrays: dict[str, Array]) -> None:
        pass

    def __repr__(self) -> str:
        targets = [target.column for target in self.encoding.targets]
        return f"Model(method={self.method!r}, task={self.task!r}, targets={targets})"


def _count(tables: Iterator["DataFrame"]) -> int:
    return sum(map(len, tables))


def _reported(pieces: Iterable[outputs.Rows]) -> Iterator[outputs.Rows]:
    """Say once, at the end, which rows held no molecule."""
    problems = Problems()
    for rows in pieces:
        problems.add(rows.keys[-1], rows.problems)
        yield rows
    problems.report()


def load(path: PathLike) -> Model:
    """Open a model file, or the one in a run folder."""
    from vicinal.api.loading import unpacked

    saved, state = model_file.read(path)
    with reading(path, "a Vicinal model file", KeyError, TypeError, IndexError, RuntimeError):
        return unpacked(saved, state)
