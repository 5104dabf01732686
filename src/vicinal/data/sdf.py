"""SDF and MOL files: molecules with their data fields and, if they have them, 3D coordinates."""

import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from vicinal.data import molecules
from vicinal.data.source import Request, Source, numbered
from vicinal.data.table import Column, Table
from vicinal.data.tables import read_table, read_text
from vicinal.errors import InputError


def read(path: Path, request: Request) -> Source:
    """Targets are data fields, or columns of a table with a row for each molecule, in order:
    the one given as `graphs`, or `NAME.sdf.csv` beside the file."""
    from rdkit import Chem, rdBase

    stream = io.BytesIO(read_text(path).encode())
    with rdBase.BlockLogs():
        records = list(Chem.ForwardSDMolSupplier(stream, sanitize=False, removeHs=False))
    if not any(record is not None for record in records):
        raise InputError(f"{path} holds no molecule in SDF form.")
    fields = [{} if r is None else {n: r.GetProp(n) for n in r.GetPropNames()} for r in records]
    columns = [
        Column(name, pa.array([own.get(name) for own in fields]), str(path))
        for name in dict.fromkeys(name for own in fields for name in own)
    ]
    beside = path.with_name(f"{path.name}.csv")
    if request.graphs is not None or beside.is_file():
        side = read_table(beside if request.graphs is None else request.graphs, "graphs")
        if side.length != len(records):
            raise InputError(
                f"{side.file} has {side.length:,} rows, but {path} has {len(records):,} molecules."
            )
        columns += side
    names = ["" if record is None else record.GetProp("_Name").strip() for record in records]
    key = (
        Column("name", pa.array(names)) if all(names) else numbered("molecule", len(names), first=1)
    )
    solid = any(r is not None and r.GetNumConformers() and r.GetConformer().Is3D() for r in records)
    table = Table.of(str(path), len(records), columns)
    source = molecules.source_of(_checked(records), key, table, request, with_positions=solid)
    return replace(source, roles=source.roles | {"smiles": None})


def _checked(records: list[Any]) -> Iterator[Any]:
    from rdkit import Chem

    for record in records:
        if record is None or not record.GetNumAtoms():
            yield "the record cannot be parsed, or has no atoms"
            continue
        try:
            Chem.SanitizeMol(record)
        except ValueError as error:
            yield f"invalid molecule: {error}"
        else:
            if record.GetConformer().Is3D():
                Chem.AssignStereochemistryFrom3D(record)
            Chem.AssignStereochemistry(record, cleanIt=True, force=True)
            yield record
