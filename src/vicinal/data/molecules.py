"""Molecules as graphs of heavy atoms, through RDKit."""

import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from vicinal import memory, scratch
from vicinal.data.source import Request, Source
from vicinal.data.table import Column, Table, name_words, positions
from vicinal.data.tables import TableLike, read_table
from vicinal.errors import InputError, listing
from vicinal.graph import Graph, arrays
from vicinal.graph.arrays import Array

log = logging.getLogger(__name__)

TEXT_MEMORY = 128 << 20
"""Under this limit, all but a small file of molecules waits on disk until its rows are wanted."""
AT_ONCE = 4096
SMILES = "(smiles)"
"""The column that descriptors are computed from."""
_EXAMPLES = 12

# Saved models depend on these lists: append a new feature set rather than edit one. Each has one
# more column, for any other value.
ATOM_VALUES = (
    (1, 3, 5, 6, 7, 8, 9, 11, 12, 13, 14, 15, 16, 17, 19, 20, 26, 29, 30, 33, 34, 35, 50, 53),
    (0, 1, 2, 3, 4, 5),  # neighbours other than implicit hydrogens
    (0, 1, 2, 3, 4),  # hydrogens
    (-2, -1, 0, 1, 2),  # formal charge
    (2, 3, 4, 6, 7),  # hybridisation: sp, sp2, sp3, sp3d, sp3d2
    (0,),  # no chiral tag; its direction is left out, as that depends on the order of the atoms
    (0,),  # not aromatic
    (0,),  # not in a ring
)
BOND_VALUES = (
    (1, 2, 3, 12),  # single, double, triple, aromatic
    (0,),  # not conjugated
    (0,),  # not in a ring
    (0, 2, 3),  # stereo: none, Z, E
)


class Molecules(NamedTuple):
    graph: Graph
    atoms: Array
    bonds: Array


def _one_hot(codes: Array, vocabularies: Sequence[Sequence[int]]) -> Array:
    blocks = []
    for values, vocabulary in zip(codes.T, vocabularies, strict=True):
        known = values[:, None] == np.array(vocabulary)
        blocks += [known, ~known.any(axis=1, keepdims=True)]
    return np.hstack(blocks).view(np.uint8)


def featurise(molecules: Iterable[Any]) -> Molecules:
    """A batch with an arc each way for every bond, and one-hot atom and bond features."""
    molecules = iter(molecules)

    def runs() -> Iterator[tuple[Array, ...]]:
        start = 0
        while True:
            yield (run := _featurised(itertools.islice(molecules, AT_ONCE), start))
            if len(run[0]) < AT_ONCE:
                return
            start += len(run[1])

    sizes, atoms, bonds, src, dst = scratch.joined_each(runs())
    offsets = arrays.pointers(sizes)
    return Molecules(Graph.from_edges(src, dst, int(offsets[-1]), offsets=offsets), atoms, bonds)


def _featurised(molecules: Iterable[Any], start: int) -> tuple[Array, ...]:
    """The sizes, atoms, bonds and arcs of some molecules, whose atoms are numbered from `start`."""
    atom_codes: list[int] = []
    bond_codes: list[int] = []
    sizes = []
    for molecule in molecules:
        size = molecule.GetNumAtoms()
        for a in map(molecule.GetAtomWithIdx, range(size)):
            atom_codes += (
                a.GetAtomicNum(), a.GetDegree(), a.GetTotalNumHs(), a.GetFormalCharge(),
                a.GetHybridization(), a.GetChiralTag(), a.GetIsAromatic(), a.IsInRing(),
            )  # fmt: skip
        for b in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
            bond_codes += (
                b.GetBeginAtomIdx() + start, b.GetEndAtomIdx() + start,
                b.GetBondType(), b.GetIsConjugated(), b.IsInRing(), b.GetStereo(),
            )  # fmt: skip
        sizes.append(size)
        start += size
    atoms = np.fromiter(atom_codes, np.int32).reshape(-1, len(ATOM_VALUES))
    bonds = np.fromiter(bond_codes, np.int32).reshape(-1, 2 + len(BOND_VALUES))
    src, dst = bonds[:, :2].ravel(), bonds[:, 1::-1].ravel()
    bond_features = np.repeat(_one_hot(bonds[:, 2:], BOND_VALUES), 2, axis=0)
    return np.array(sizes, int), _one_hot(atoms, ATOM_VALUES), bond_features, src, dst


def _parse(smiles: str) -> Any:
    """The molecule, or the reason why there is none."""
    from rdkit import Chem

    if not smiles:
        return "the SMILES is blank"
    # RDKit would take whatever follows a space for a name, and read only what precedes it.
    if any(map(str.isspace, smiles.partition(" |")[0])) or not smiles.isascii():
        return "invalid SMILES: it holds a space or a character that SMILES does not have"
    if (molecule := Chem.MolFromSmiles(smiles)) is not None:
        return molecule
    unchecked = Chem.MolFromSmiles(smiles, sanitize=False)
    problems = [] if unchecked is None else Chem.DetectChemistryProblems(unchecked)
    return f"invalid SMILES: {problems[0].Message() if problems else 'it cannot be parsed'}"


def _mostly_smiles(cells: list[str]) -> bool:
    return sum(not isinstance(_parse(cell), str) for cell in cells) > 0.7 * len(cells)


def _start_with_smiles(cells: list[str]) -> bool:
    return _mostly_smiles(cells[:1]) and _mostly_smiles([cell for cell in cells if cell][:50])


def _smiles_column(table: Table, request: Request) -> Column:
    if named := request.column("smiles", table):
        return named
    columns = [column for column in table if column.is_scalar]
    choices = [c for c in columns if {"smiles", "smile", "smi"} & set(name_words(c.name))]
    if not choices:
        choices = [c for c in columns if _mostly_smiles(c.text.filter(c.filled)[:50].to_pylist())]
    if len(choices) == 1:
        return choices[0]
    if choices:
        names = listing(column.name for column in choices)
        raise InputError(f"Which column of {table.file} holds the SMILES? Pass --smiles: {names}.")
    raise InputError(
        f"No column of {table.file} holds SMILES (it has {listing(table.columns)}). Name one with "
        "--smiles or, if this is a table of edges or nodes, pass it with --edges or --nodes."
    )


@dataclass(frozen=True)
class Unread:
    """Rows of molecules, any run of which can be made into a `Source`."""

    length: int
    source: Callable[[slice], Source]
    targets: list[str] = field(default_factory=list)

    def whole(self) -> Source:
        source, problems = self.source(slice(0, self.length)), Problems()
        problems.add(source.keys[-1], source.problems)
        problems.report()
        return replace(source, targets=self.targets)


@dataclass
class Problems:
    """The rows that hold no valid molecule: how many, and the first few."""

    file: str = ""
    count: int = 0
    examples: list[str] = field(default_factory=list)

    def add(self, key: Column, problems: dict[int, str]) -> None:
        self.file, self.count = key.file, self.count + len(problems)
        shown = list(problems)[: _EXAMPLES - len(self.examples)]
        self.examples += [f"{key.line(row)} ({key.cell(row)!r})" for row in shown]

    def report(self) -> None:
        if self.count:
            more = f" and {self.count - _EXAMPLES:,} more" * (self.count > _EXAMPLES)
            log.warning(
                f"{self.file}: {self.count:,} rows hold no valid molecule and are left out: "
                f"rows {', '.join(self.examples)}{more}."
            )


def read(source: TableLike, request: Request) -> Unread:
    from rdkit import rdBase

    with memory.limited_to(TEXT_MEMORY), rdBase.BlockLogs():
        table = read_table(source, "molecules", _start_with_smiles)
    if request.every > 1:
        table = table.take(np.arange(0, table.length, request.every))
    with rdBase.BlockLogs():
        column = _smiles_column(table, request)

    def part(rows: slice) -> Source:
        key, rest = column.part(rows), table.without(column).part(rows)
        return source_of(map(_parse, key.text.to_pylist()), key, rest, request)

    return Unread(table.length, part)


def source_of(
    records: Iterable[Any],
    key: Column,
    table: Table,
    request: Request,
    with_positions: bool = False,
) -> Source:
    """Each record is a molecule, or the reason why its row of `table` has none."""
    from rdkit import Chem, rdBase

    hydrogens = request.learned.get("hydrogens", request.hydrogens)
    problems: dict[int, str] = {}
    identities: list[str] = []
    coordinates: list[Array] = []
    spelt: list[str] = []

    def molecules() -> Iterable[Any]:
        for row, record in enumerate(records):
            if isinstance(record, str):
                problems[row] = record
                continue
            # SMILES come without hydrogens already.
            heavy = Chem.RemoveHs(record) if record.GetNumConformers() else record
            molecule = Chem.AddHs(record, addCoords=with_positions) if hydrogens else heavy
            if with_positions:
                coordinates.append(molecule.GetConformer().GetPositions())
            if record.GetNumConformers():
                spelt.append(Chem.MolToSmiles(heavy))
            # Only a split needs to know which rows belong together.
            if not request.learned:
                identities.append(_identity(heavy, request.split))
            yield molecule

    with rdBase.BlockLogs():
        graph, atoms, bonds = featurise(molecules())
    valid = np.ones(table.length, bool)
    valid[list(problems)] = False
    names = pa.array(identities, pa.large_string())
    ids = request.column("id", table)
    smiles = pa.array(spelt, pa.large_string()) if spelt else key.text.filter(valid)
    rest = table.without(ids).take(np.flatnonzero(valid))
    return Source(
        level="graph",
        graph=graph,
        nodes=Table.of(table.file, len(atoms), [Column("atoms", atoms, table.file, kind="ready")]),
        edges=Table.of(table.file, len(bonds), [Column("bonds", bonds, table.file, kind="ready")]),
        graphs=Table.of(rest.file, rest.length, [*rest, Column(SMILES, smiles, rest.file)]),
        keys=[ids, key] if ids else [key],
        item_of_row=np.where(valid, np.cumsum(valid) - 1, -1),
        problems=problems,
        positions=np.concatenate([np.empty((0, 3)), *coordinates]) if with_positions else None,
        groups=positions(names, names) if identities else None,
        opt_in=True,
        roles={"smiles": key.name, "id": ids and ids.name, "hydrogens": hydrogens},
    )


def _identity(molecule: Any, split: str) -> str:
    from rdkit import Chem

    if split == "random":
        return Chem.MolToSmiles(molecule)
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    return MurckoScaffoldSmiles(mol=molecule)
