"""Draw a molecule with its atoms coloured by effect."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vicinal.api.explaining import pictures
from vicinal.api.explaining.regions import Region
from vicinal.data.molecules import ATOM_VALUES, BOND_VALUES
from vicinal.graph.arrays import Array


def molecule_of(region: Region) -> Any:
    """The RDKit molecule whose atoms are the region's nodes, in order."""
    from rdkit import Chem, rdBase

    source = region.source
    with rdBase.BlockLogs():
        if not source.roles.get("smiles"):
            return _from_features(region)
        molecule = Chem.MolFromSmiles(source.keys[-1].cell(region.subject.row))
    return Chem.AddHs(molecule) if source.roles["hydrogens"] else molecule


def fragments(molecule: Any, present: Array) -> list[str]:
    """The SMILES of what is left of a molecule, for each row of atoms that are present."""
    from rdkit import Chem

    # Part of an aromatic ring is a valid fragment only with single and double bonds.
    Chem.KekulizeIfPossible(molecule := Chem.Mol(molecule), clearAromaticFlags=True)
    return [Chem.MolFragmentToSmiles(molecule, np.flatnonzero(own).tolist()) for own in present]


def _decoded(one_hot: Array, vocabularies: Sequence[Sequence[int]]) -> list[list[int]]:
    """A list for each feature, with 0 for a value that its vocabulary lacks."""
    blocks = np.split(one_hot, np.cumsum([len(own) + 1 for own in vocabularies])[:-1], axis=1)
    pairs = zip(vocabularies, blocks, strict=True)
    return [np.append(own, 0)[block.argmax(axis=1)].tolist() for own, block in pairs]


def _from_features(region: Region) -> Any:
    """An SDF file's records are not kept, but their features say enough for a drawing."""
    from rdkit import Chem

    source, molecule = region.source, Chem.RWMol()
    elements, _, hydrogens, charges, *_ = _decoded(
        source.nodes["atoms"].values[region.nodes], ATOM_VALUES
    )
    for number, count, charge in zip(elements, hydrogens, charges, strict=True):
        atom = Chem.Atom(number)
        atom.SetNumExplicitHs(count)
        atom.SetFormalCharge(charge)
        atom.SetNoImplicit(True)
        molecule.AddAtom(atom)
    orders = _decoded(source.edges["bonds"].values[region.rows], BOND_VALUES)[0]
    for (a, b), order in zip(region.ends.tolist(), orders, strict=True):
        if a < b:
            molecule.AddBond(a, b, Chem.BondType.values[order])
    Chem.SanitizeMol(molecule, catchErrors=True)
    return molecule.GetMol()


def drawn(molecule: Any, effects: Array, numbered: Array) -> str:
    """The atoms in `numbered` carry their numbers, as the table gives them."""
    from rdkit.Chem.Draw import rdMolDraw2D

    for atom in numbered.tolist():
        molecule.GetAtomWithIdx(atom).SetProp("atomNote", str(atom + 1))
    drawer = rdMolDraw2D.MolDraw2DSVG(pictures.DRAWING_WIDTH, pictures.DRAWING_HEIGHT)
    options = drawer.drawOptions()
    # Red oxygen and blue nitrogen would read as effects.
    options.useBWAtomPalette()
    options.clearBackground, options.atomHighlightsAreCircles = False, True
    options.fixedBondLength, options.highlightRadius = 55, 0.42
    tints = {atom: tuple(pictures.tint(s)) for atom, s in enumerate(pictures.shares(effects)) if s}
    drawer.DrawMolecule(
        molecule, highlightAtoms=list(tints), highlightBonds=[], highlightAtomColors=tints
    )
    drawer.FinishDrawing()
    document: str = drawer.GetDrawingText()
    return document[document.index(">", document.index("<svg")) + 1 : document.rindex("</svg>")]
