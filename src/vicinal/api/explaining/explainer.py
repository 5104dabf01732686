"""From a model and its data to an `Explanation`."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from vicinal.api.explaining import diagrams, molecules, pictures, subjects
from vicinal.api.explaining.columns import TABLES
from vicinal.api.explaining.measuring import Effects, Probe, is_tied
from vicinal.api.explaining.outcomes import Outcome
from vicinal.api.explaining.regions import Region
from vicinal.api.explaining.result import Explanation
from vicinal.api.model import Model, load
from vicinal.data.source import Request, Source, as_list
from vicinal.data.table import plain_name
from vicinal.data.tables import TableLike, is_path
from vicinal.errors import InputError, listing
from vicinal.files import PathLike
from vicinal.graph.arrays import Array

if TYPE_CHECKING:
    from pandas import DataFrame

_NOTABLE_DIFFERENCE = 0.05


def explain(
    model: Model | PathLike,
    data: TableLike = None,
    *,
    node: Any = None,
    row: int | None = None,
    target: str | list[str] | None = None,
    top: int = 10,
    seed: int = 0,
    **options: Any,
) -> Explanation:
    """The neighbours, edges, columns or atoms that drove one prediction.

    `data` and `options` are as for `Model.predict`, though one process does all the work.

    Args:
        model: A model, its file or its run folder.
        node: The id of a node, graph or molecule; `TYPE:ID` where types share ids.
        row: In place of `node`, a row of the data, counted from 1.
        target: Which of several targets to explain; the first by default.
        top: The most rows of each kind in the table.
        seed: Fixes which parts are taken away together.
    """
    model = model if isinstance(model, Model) else load(model)
    _check(model, node, row, top, seed)
    options.pop("workers", None)
    with model._working(data, options | {"target": target}, tuple) as (request, machine):
        subject = subjects.find(request, node, row)
        source = subject.source
        # Graphs do not depend on each other, so one's own region gives its exact prediction.
        exact = None
        if not source.level == model.task == "graph":
            exact = model._run(source, machine, embed=False)[subject.item : subject.item + 1]
        with subjects.without_repeated_warnings():
            probe = Probe.of(model, machine, subject, exact)
            outputs = probe.intact if exact is None else exact
            outcome = Outcome.of(model.heads, _target_place(model, target), outputs)
            effects = probe.effects(outcome, seed)
        names = subjects.node_names(source, probe.region.nodes)

    notes = _notes(model, target, outcome, effects)
    difference = abs(outcome.scores(probe.intact) - outcome.scores(outputs))[0]
    if difference > _NOTABLE_DIFFERENCE * outcome.scale:
        notes.append(
            f"Effects were measured on the nearest {len(names):,} nodes, which alone give "
            f"{outcome.spelt(probe.intact)}: {difference:.2g} off in {outcome.unit}."
        )
    table, drawing = _shown(probe, names, effects, top)
    title, predicted = subject.title[0].upper() + subject.title[1:], outcome.spelt(outputs)
    estimate, is_number = float(outcome.estimates(outputs)[0]), outcome.name is None
    return Explanation(
        table=table,
        target=outcome.target.column,
        prediction=estimate if outcome.name is None else outcome.name,
        probability=None if is_number else estimate,
        summary=f"{title}: {predicted}",
        unit=outcome.unit,
        notes=notes,
        picture=pictures.page(
            title, predicted, outcome.unit, drawing, table, subjects.joiner(source)
        ),
        inputs=_files(request, source),
    )


def _check(model: Model, node: Any, row: int | None, top: int, seed: int) -> None:
    if model.task not in ("node", "edge", "graph"):
        raise InputError(
            f"This model does the {model.task} task, and only predictions for nodes, edges and "
            "graphs can be explained. Use `predict` or `recommend` for its scores."
        )
    model._require_targets()
    if (node is None) == (row is None):
        raise InputError("Say what to explain with either --node ID or --row N.")
    for name, value, least in (("row", row, 1), ("top", top, 1), ("seed", seed, 0)):
        given = name != "row" or node is None
        if given and not (isinstance(value, Integral) and int(value) >= least):
            raise InputError(f"--{name} must be a whole number from {least} up, not {value!r}.")


def _target_place(model: Model, target: str | list[str] | None) -> int:
    own = [plain_name(each.column) for each in model.encoding.targets]
    return own.index(plain_name(as_list(target)[0])) if target else 0


def _notes(
    model: Model, target: str | list[str] | None, outcome: Outcome, effects: Effects
) -> list[str]:
    notes = []
    others = [own.column for own in model.encoding.targets if own is not outcome.target]
    if others and len(as_list(target)) != 1:
        notes.append(f"The model also predicts {listing(others)}; choose one with --target.")
    if is_tied(model):
        notes.append(
            f"{model.method} works only on the graph that it was trained on, so no node or edge "
            "can be taken away, and only columns are explained."
        )
    if not any(own.any() for own in effects):
        notes.append("Nothing that could be taken away changes this prediction.")
    return notes


def _strongest(effects: Array, top: int) -> Array:
    return np.argsort(-abs(effects), stable=True)[: min(top, np.count_nonzero(effects))]


def _shown(probe: Probe, names: list[str], effects: Effects, top: int) -> tuple["DataFrame", str]:
    """The table, and the drawing that goes with it."""
    import pandas as pd

    region, groups = probe.region, probe.copier.columns.groups
    nodes, edges, cells = (_strongest(own, top) for own in effects)
    if subjects.holds_molecules(region.source):
        molecule = molecules.molecule_of(region)
        kind, details = "atom", [molecule.GetAtomWithIdx(int(n)).GetSymbol() for n in nodes]
        drawing = molecules.drawn(molecule, effects.nodes, nodes)
    else:
        kind, details = "neighbour", [f"{h} hop{'s' * int(h > 1)}" for h in region.hops[nodes]]
        if region.source.level == "graph":
            kind, details = "node", [""] * len(nodes)
        drawing = diagrams.drawn(region, names, effects, nodes, edges)
    rows = [(kind, names[n], "", d, effects.nodes[n]) for n, d in zip(nodes, details, strict=True)]
    rows += [
        ("edge", names[a], names[b], _relations(region, edge), effects.edges[edge])
        for edge, (a, b) in zip(edges, region.edges[edges], strict=True)
    ]
    rows += [("column", groups[c].column, "", groups[c].detail, effects.cells[c]) for c in cells]
    table = pd.DataFrame(rows, columns=["kind", "name", "to", "detail", "effect"])
    return table.astype({"effect": float}), drawing


def _relations(region: Region, edge: int) -> str:
    column = region.source.edges.get(region.source.roles.get("edge_type"))
    if not column:
        return ""
    own = column.take(region.rows[region.edge_of[region.of_rows] == edge])
    return listing(own.text.unique().to_pylist(), 3)


def _files(request: Request, source: Source) -> list[str]:
    """With those that a reader found by itself, such as the table beside an SDF file."""
    tables = [getattr(source, name) for name in TABLES]
    columns = [*source.keys, *(column for table in tables for column in table)]
    named = [*filter(is_path, request.files), *(own.file for own in (*tables, *columns))]
    return list(dict.fromkeys(map(str, named)))
