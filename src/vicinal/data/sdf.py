"""SDF and MOL files: molecules with their data fields and, if they have them, 3D coordinates."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from vicinal import memory
from vicinal.data import molecules
from vicinal.data.source import Request, Source, numbered
from vicinal.data.spooling import joined
from vicinal.data.table import Column, Table
from vicinal.data.tables import read_table, text_blocks
from vicinal.errors import InputError

_END = re.compile(r"^\$\$\$\$.*\n?", re.MULTILINE)
_FIELD = re.compile(r"^>[^<\n]*<(.+)>", re.MULTILINE)
_TELLING_RECORDS = 1000
_X_TOOL = re.compile(r"(?:.*\n){1,2}.*X-TOOL")
_ATOM_NOTES = re.compile(r"(?m)^((?: *-?\d+\.\d{4}){3} .{11})[ \d]+$")
_BOND_NOTES = re.compile(r"(?m)^([ \d]{12})[ \d]{6}$")


def _texts(path: Path, fields: dict[str, None]) -> Iterator[pa.Array]:
    """The text of each record, in runs. The names of their data fields are added to `fields`."""
    rest = ""
    for block in text_blocks(path):
        fields.update(dict.fromkeys(_FIELD.findall(block)))
        *texts, rest = _END.split(rest + block.replace("\r\n", "\n"))
        yield pa.array(texts, pa.large_string())
    yield pa.array([rest] * bool(rest.strip()), pa.large_string())


def _plain(text: str) -> str:
    """X-TOOL, which wrote PDBbind's ligands, keeps notes in the fields for search conditions.

    RDKit would read a search pattern, whose hydrogens are nodes and whose atoms are not aromatic.
    """
    if not _X_TOOL.match(text):
        return text
    table, end, fields = text.partition("M  END")
    return _BOND_NOTES.sub(r"\1", _ATOM_NOTES.sub(r"\1", table)) + end + fields


def _parsed(texts: pa.Array) -> list[Any]:
    from rdkit import Chem, rdBase

    with rdBase.BlockLogs():
        streams = (io.BytesIO(f"{_plain(text)}$$$$\n".encode()) for text in texts.to_pylist())
        suppliers = (Chem.ForwardSDMolSupplier(s, sanitize=False, removeHs=False) for s in streams)
        return [next(supplier, None) for supplier in suppliers]


def _any_solid(records: list[Any]) -> bool:
    return any(r is not None and r.GetNumConformers() and r.GetConformer().Is3D() for r in records)


def read(path: Path, request: Request) -> molecules.Unread:
    """Targets are data fields, or columns of a table with a row for each molecule, in order:
    the one given as `graphs`, or `NAME.sdf.csv` beside the file."""
    fields: dict[str, None] = {}
    beside, side = path.with_name(f"{path.name}.csv"), []
    with memory.limited_to(molecules.TEXT_MEMORY):
        texts = Column("", joined(_texts(path, fields)), str(path))
        titles = (pc.extract_regex(p.values, "^(?P<name>.*)").field(0) for p in texts.pieces())
        key = Column("name", Column("", joined(titles)).text, str(path))
        if request.graphs is not None or beside.is_file():
            table = read_table(beside if request.graphs is None else request.graphs, "graphs")
            if table.length != len(texts):
                raise InputError(
                    f"{table.file} has {table.length:,} rows, but {path} has {len(texts):,} molecules."
                )
            side = list(table)
    first = _parsed(texts.values[:_TELLING_RECORDS])
    if not any(record is not None for record in first):
        raise InputError(f"{path} holds no molecule in SDF form.")
    if not key.filled.all():
        key = replace(numbered("molecule", len(texts), first=1), file=str(path))
    solid = _any_solid(first)

    def part(rows: slice) -> Source:
        records = _parsed(texts.values[rows])
        values = [{} if r is None else {n: r.GetProp(n) for n in r.GetPropNames()} for r in records]
        columns = [
            Column(
                name,
                pa.array([own.get(name) for own in values], pa.string()),
                str(path),
                rows.start + 1,
            )
            for name in fields | dict.fromkeys(name for own in values for name in own)
        ]
        table = Table.of(str(path), len(records), [*columns, *(c.part(rows) for c in side)])
        with_positions = solid or _any_solid(records)
        source = molecules.source_of(
            _checked(records), key.part(rows), table, request, with_positions
        )
        return replace(source, roles=source.roles | {"smiles": None})

    return molecules.Unread(len(texts), part)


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
