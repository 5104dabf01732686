"""Seeded, stratified splits of the labelled items."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicinal.data.table import Column, positions
from vicinal.errors import InputError
from vicinal.graph.arrays import Array

_PART_NAMES = {
    "train": 0, "training": 0,
    "val": 1, "valid": 1, "validation": 1, "dev": 1,
    "test": 2, "testing": 2,
}  # fmt: skip


class Split(NamedTuple):
    """Item numbers."""

    train: Array
    validation: Array
    test: Array


def held_out_share(count: int) -> float:
    """The share for validation, and again for test. Small sets need more for a usable score."""
    return 0.15 if count < 2_000 else 0.1


def deal(
    items: Array, strata: Array, groups: Array | None, shares: list[float], rng: np.random.Generator,
    anchor: bool = True,
) -> list[Array]:  # fmt: skip
    """Deal items into parts of these shares, evenly within each stratum.

    A group stays whole. With `anchor`, a member of every stratum goes to the first part, so that
    a class with one member is trained on.
    """
    unit = np.arange(len(items)) if groups is None else groups[items]
    _, leaders, unit = np.unique(unit, return_index=True, return_inverse=True)
    order = rng.permutation(len(leaders))
    order = order[np.argsort(strata[items[leaders[order]]], kind="stable")]
    part = np.zeros(len(leaders), int)
    if anchor:
        order = np.delete(order, np.unique(strata[items[leaders[order]]], return_index=True)[1])
    counts = [round(share * len(leaders)) for share in shares[1:]]
    if not anchor:
        counts = np.diff(np.round(np.cumsum(shares) * len(leaders))).astype(int).tolist()
    while sum(counts) > len(order):
        counts[int(np.argmax(counts))] -= 1
    # Spacing each part's turns evenly along the sorted items gives every stratum its share.
    counts.insert(0, len(order) - sum(counts))
    turns = np.concatenate([(np.arange(count) + rng.random()) / max(count, 1) for count in counts])
    part[order] = np.repeat(np.arange(len(counts)), counts)[np.argsort(turns)]
    return [items[part[unit] == place] for place in range(len(shares))]


def random_split(
    items: Array, strata: Array, groups: Array | None, seed: int, share: float | None = None
) -> Split:
    share = share or held_out_share(len(items))
    shares = [1 - 2 * share, share, share]
    return Split(*deal(items, strata, groups, shares, np.random.default_rng(seed)))


def given_split(
    parts: Array, items: Array, strata: Array, groups: Array | None, seed: int
) -> Split:
    """The user's split. If it has no validation rows, they are drawn from its training rows."""
    train, validation, test = (items[parts[items] == part] for part in range(3))
    if not len(train):
        raise InputError("The split marks no labelled row as 'train'.")
    if not len(validation):
        share = held_out_share(len(train))
        rng = np.random.default_rng(seed)
        train, validation = deal(train, strata, groups, [1 - share, share], rng)
    return Split(train, validation, test)


def _parts(column: Column) -> Array:
    found = positions(column.folded, pa.array(list(_PART_NAMES), pa.large_string()))
    return np.array([*_PART_NAMES.values(), -1])[found]


def names_parts(column: Column) -> bool:
    """Whether every filled cell says train, validation or test, and some say train."""
    if (
        not column.is_scalar
        or not pc.any(pc.starts_with(column.text, "train", ignore_case=True)).as_py()
    ):
        return False
    return bool((_parts(column)[column.filled] >= 0).all())


def read_parts(column: Column) -> Array:
    """0, 1 or 2 for train, validation or test, and -1 for a blank."""
    parts = _parts(column)
    if (odd := (parts < 0) & column.filled).any():
        row = int(np.argmax(odd))
        raise InputError(
            f"{column.where(row)}: {column.cell(row)!r} is not a part of a split. Write train, "
            "validation or test, or leave the cell blank."
        )
    return parts
