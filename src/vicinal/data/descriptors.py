"""A row of numbers for each molecule: RDKit's quick descriptors, and a count fingerprint."""

import numpy as np
import scipy.sparse as sp

from vicinal.data.table import Column
from vicinal.graph.arrays import Array

# Saved models depend on this list and on these sizes: add a new view rather than edit them.
_PROPERTIES = [
    "amw", "lipinskiHBA", "lipinskiHBD", "NumRotatableBonds", "NumHBD", "NumHBA", "NumHeavyAtoms",
    "NumAtoms", "NumHeteroatoms", "NumAmideBonds", "FractionCSP3", "NumRings", "NumAromaticRings",
    "NumAliphaticRings", "NumSaturatedRings", "NumHeterocycles", "NumAromaticHeterocycles",
    "NumSaturatedHeterocycles", "NumSpiroAtoms", "NumBridgeheadAtoms", "labuteASA", "tpsa",
    "CrippenClogP", "CrippenMR", "chi0v", "chi1v", "chi0n", "chi1n", "hallKierAlpha", "kappa1",
    "kappa2", "Phi",
]  # fmt: skip
_WIDTH = len(_PROPERTIES) + 14 + 10 + 12 + 42 + 4
_BITS, _RADIUS = 1024, 2


def descriptors(smiles: Column) -> Array:
    from rdkit import Chem, rdBase
    from rdkit.Chem import rdMolDescriptors as own

    properties, rows = own.Properties(_PROPERTIES), np.zeros((len(smiles), _WIDTH))
    with rdBase.BlockLogs():
        for row, molecule in zip(
            rows, map(Chem.MolFromSmiles, smiles.text.to_pylist()), strict=True
        ):
            if molecule is None or not molecule.GetNumAtoms():
                continue
            areas = *own.PEOE_VSA_(molecule), *own.SMR_VSA_(molecule), *own.SlogP_VSA_(molecule)
            # Computing the first of those areas left these charges on the atoms.
            atoms = map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))
            charges = np.array([atom.GetDoubleProp("_GasteigerCharge") for atom in atoms])
            extremes = (
                charges.min(),
                charges.max(),
                np.abs(charges).sum(),
                Chem.GetFormalCharge(molecule),
            )
            row[:] = (
                *properties.ComputeProperties(molecule),
                *areas,
                *own.MQNs_(molecule),
                *extremes,
            )
    return np.nan_to_num(rows, posinf=0, neginf=0)


def fingerprints(smiles: Column) -> sp.csr_array:
    """The logarithms of Morgan counts."""
    from rdkit import Chem, rdBase
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    generator, counts = GetMorganGenerator(_RADIUS, fpSize=_BITS), []
    with rdBase.BlockLogs():
        for molecule in map(Chem.MolFromSmiles, smiles.text.to_pylist()):
            counts.append(
                generator.GetCountFingerprint(molecule).GetNonzeroElements() if molecule else {}
            )
    bits = np.array([bit for own in counts for bit in own], np.int32)
    values = np.log1p(np.array([count for own in counts for count in own.values()], np.float32))
    return sp.csr_array((values, bits, np.cumsum([0, *map(len, counts)])), (len(counts), _BITS))
