"""A method is a record. The command line, the catalogue and the shared checks all derive from it."""

import importlib
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from typing import Any, NamedTuple, Self

import torch

import vicinal.methods
from vicinal.errors import InputError, listing, unknown
from vicinal.graph import Graph, Inputs
from vicinal.graph.arrays import Array
from vicinal.nn import LinkDecoder, Linked, Network, Scale
from vicinal.nn.base import Linear
from vicinal.options import Options
from vicinal.training import Sampler, Schedule
from vicinal.training.schedule import LinkSchedule, schedule_for
from vicinal.training.supervised import Supervised

Settings = Mapping[str, Any]

LINK_DEFAULTS: dict[str, Any] = {"ids": "auto", "monitor": "auc", "lr": 0.01, "weight_decay": 0.0}
"""What a method for nodes changes when it encodes for links."""
_TABLE_DEVIATION = 0.1


class Shape(NamedTuple):
    """The widths of a network's node features, outputs and edge features, and its task.

    With `positions`, the last three node features are coordinates. No outputs means no target.

    Attributes:
        ids: How many of the last node features are one-hot ids.
        relations: The source type, name and target type of each of the `edges` relations.
        subjects: The types of the nodes that are predicted.
        link_kinds: How many relations links have.
        scale: For the rating task.
    """

    inputs: int
    outputs: int
    edges: int = 0
    task: str = "node"
    positions: bool = False
    ids: int = 0
    relations: Sequence[Sequence[str]] = ()
    subjects: Sequence[str] = ()
    link_kinds: int = 1
    scale: Scale | None = None

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Shape":
        return cls(**saved)._replace(scale=Scale(*saved["scale"]) if saved.get("scale") else None)


@dataclass(frozen=True, kw_only=True)
class MethodOptions(Options):
    """A method's options, and what follows from them."""

    @property
    def reads_edges(self) -> bool:
        """Whether a method that can take edge features does so under these options."""
        return True

    @property
    def reads_positions(self) -> bool:
        """Whether 3D coordinates, where the data has them, should end each node's features."""
        return False

    def settled(self, inputs: Inputs, shape: Shape) -> Self:
        """These options, with those that depend on the data filled in."""
        return self


@dataclass(frozen=True)
class Recipe:
    """A published experiment that `vicinal reproduce` can run.

    Attributes:
        paper: The published figure, in percent for accuracy and AUC; None if there is none.
        protocol: How that figure was obtained.
        split: `public`, or `public:SHARE` to draw that share of its training items for validation;
            `whole`, which draws none; `full`, which trains on all but its validation and test nodes;
            `few:SHARE`, with that share labelled, 1,000 for test and none for validation;
            `folds:COUNT`; `random:SHARE` with that share for validation and again for test; or
            `links:VALIDATION:TEST` with those shares. A seed runs every fold.
        task: If it is not the one that the data sets.
        every: Use only every so many rows of a molecule table.
        name: What to call it, if the method has another recipe for the same data.
    """

    dataset: str
    paper: float | None
    protocol: str
    settings: Settings
    split: str = "public"
    metric: str = "accuracy"
    seeds: int = 10
    every: int = 1
    name: str = ""
    task: str | None = None


@dataclass(frozen=True, kw_only=True)
class Method:
    """
    Attributes:
        options: Their defaults give the plain form that `vicinal.build` returns.
        build: Makes the network from a `Shape` and the options.
        defaults: For each task that the method serves, the options and schedule `train` uses.
            A method for nodes also serves edges, which are turned into nodes, and links.
        edge_features: Whether it reads `edge_attr`.
        relational: Whether `edge_attr` should hold each arc's relation.
        unsupervised: The defaults for learning node embeddings without a target, if it can.
        sampler: Makes its own sampler of nodes, or None for the usual one, from the options, the
            network, the prepared inputs, the device and the batch size.
        solver: Fits the network in place of the training loop, from the options, the network, the
            inputs and the objective.
        teacher: Labels more nodes before training, from the options, the graph, each item's class
            as in `vicinal.training.pseudo_labels`, and a call that trains the method without this
            step and gives its probabilities. It returns the classes with those added.
        portfolio: For `auto`, the methods whose options it passes on.
        needs_classes: Whether the target must be one column of classes.
        exemptions: Shared checks that do not apply, each with its reason.
    """

    name: str
    summary: str
    paper: str
    options: type[MethodOptions]
    build: Callable[[Shape, Any], Network]
    defaults: Mapping[str, Settings]
    edge_features: bool = False
    relational: bool = False
    unsupervised: Settings | None = None
    sampler: Callable[[Any, Any, Inputs, torch.device, int], Sampler | None] | None = None
    solver: Callable[[Any, Any, Inputs, Supervised], None] | None = None
    teacher: Callable[[Any, Graph, Array, Callable[[], Array]], Array] | None = None
    portfolio: tuple[str, ...] = ()
    needs_classes: bool = False
    recipes: tuple[Recipe, ...] = ()
    exemptions: Mapping[str, str] = field(default_factory=dict)

    @property
    def tasks(self) -> list[str]:
        if "node" not in self.defaults:
            return list(self.defaults)
        encodes = not (self.teacher or self.solver)
        return list(dict.fromkeys([*self.defaults, "edge", *["link"] * encodes]))

    def network(self, shape: Shape, options: Any, schedule: Schedule) -> Network:
        """What `build` makes and, for links, a decoder of its outputs."""
        if not isinstance(schedule, LinkSchedule):
            return self.build(shape, options)
        width, table = schedule.dimension, None
        if shape.ids and "link" not in self.defaults:
            table, shape = Linear(shape.inputs, width), shape._replace(inputs=width, ids=0)
            torch.nn.init.normal_(table.weight, std=_TABLE_DEVIATION)
        form = "dot" if schedule.decoder == "auto" else schedule.decoder
        return Linked(self.build(shape, options), LinkDecoder(width, form, shape.link_kinds), table)

    @property
    def own_task(self) -> str | None:
        """The task that choosing this method implies."""
        return None if {"node", "graph"} & set(self.tasks) else self.tasks[0]

    def require_task(self, task: str) -> None:
        if task not in self.tasks:
            able = [method.name for method in catalogue() if task in method.tasks]
            if not able:
                raise unknown("task", task, {t: 0 for m in catalogue() for t in m.tasks})
            raise InputError(
                f"{self.name} does not do the {task} task. These do: {listing(able, 40)}."
            )

    def option_names(self, task: str) -> list[str]:
        passed_on = [name for own in self.portfolio for name in find(own).options.names()]
        return list(dict.fromkeys([*self.options.names(), *schedule_for(task).names(), *passed_on]))

    def configure(
        self, task: str, settings: Settings, supervised: bool = True
    ) -> tuple[Any, Schedule]:
        """The options and the schedule for a task, with the user's settings on top."""
        self.require_task(task)
        defaults = (
            self.defaults.get(task, self.defaults.get("node")) if supervised else self.unsupervised
        )
        assert defaults is not None
        if task == "link" and task not in self.defaults:
            defaults = {**defaults, **LINK_DEFAULTS}
        merged = {**defaults, **{k.replace("-", "_"): v for k, v in settings.items()}}
        known = self.option_names(task)
        for name in merged:
            if name not in known:
                raise unknown("option", name, known, self.name)
        options, schedule = (
            kind(**{name: merged[name] for name in kind.names() if name in merged})
            for kind in (self.options, schedule_for(task))
        )
        assert isinstance(schedule, Schedule)
        return options, schedule

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "tasks": self.tasks,
            "summary": self.summary,
            "paper": self.paper,
            "edge_features": self.edge_features,
            "options": self.options.describe(),
            "training_options": schedule_for("link" * ("link" in self.tasks)).describe(),
            "training_defaults": {task: dict(own) for task, own in self.defaults.items()},
            "recipes": [recipe.name or recipe.dataset for recipe in self.recipes],
        }


_METHODS: dict[str, Method] = {}


def register(method: Method) -> Method:
    """Make a method known. Other packages do so from a module named in a `vicinal.methods` entry point."""
    _load_built_in()
    return _add(method)


def _add(method: Method) -> Method:
    if _METHODS.setdefault(method.name, method) is not method:
        raise InputError(f"A method named {method.name!r} is already registered.")
    return method


@cache
def _load_built_in() -> None:
    """Each module of this package that defines a method holds it in `METHOD`."""
    for module in pkgutil.iter_modules(vicinal.methods.__path__):
        loaded = importlib.import_module(f"vicinal.methods.{module.name}")
        if method := getattr(loaded, "METHOD", None):
            _add(method)


def catalogue() -> list[Method]:
    _load_built_in()
    for plugin in entry_points(group="vicinal.methods"):
        plugin.load()
    return [_METHODS[name] for name in sorted(_METHODS)]


def find(name: str) -> Method:
    _load_built_in()
    key = str(name).strip().casefold()
    if key not in _METHODS and key not in (names := [method.name for method in catalogue()]):
        raise unknown("method", name, names)
    return _METHODS[key]


def build(
    method: str,
    in_width: int,
    out_width: int,
    *,
    task: str | None = None,
    edge_width: int = 0,
    **options: Any,
) -> Network:
    """A method's network, as a `torch.nn.Module` called with `(graph, x, edge_attr=None)`.

    For a method that takes relations, `edge_width` is their number.
    """
    record = find(method)
    record.require_task(task := task or record.own_task or "node")
    if task == "rating":
        raise InputError(
            f"A rating network is built from its data. See vicinal.nn.{record.name.upper()}."
        )
    if min(in_width, out_width) < 1 or edge_width < 0:
        raise InputError(f"Widths must be positive, not {in_width} and {out_width}.")
    return record.build(Shape(in_width, out_width, edge_width, task), record.options.of(options))
