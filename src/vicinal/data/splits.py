"""Seeded, stratified splits of the labelled items."""

import logging
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicinal.data.table import Column, positions
from vicinal.errors import InputError
from vicinal.graph.arrays import Array

log = logging.getLogger(__name__)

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


def deal_whole(
    items: Array, groups: Array, shares: list[float], rng: np.random.Generator
) -> list[Array]:
    """Deal groups of very unequal sizes, such as scaffolds, so that the parts get their shares.

    Groups too large to sit well in the smallest part go first, to the part with most room.
    """
    _, unit, sizes = np.unique(groups[items], return_inverse=True, return_counts=True)
    wanted, order = np.array(shares) * len(items), rng.permutation(len(sizes))
    large = sizes > wanted.min() / 2
    order = order[np.argsort(-(sizes * large)[order], kind="stable")]
    room, part = wanted.copy(), np.empty(len(sizes), int)
    for group in order:
        part[group] = np.argmax(room if large[group] else room / wanted)
        room[part[group]] -= sizes[group]
    return [items[part[unit] == place] for place in range(len(shares))]


@dataclass(frozen=True)
class Splitter:
    """Splits the labelled `items`: evenly within `strata` or, with `by_size`, by whole groups."""

    items: Array
    strata: Array
    groups: Array | None = None
    by_size: bool = False

    def _deal(
        self, items: Array, shares: list[float], seed: int, anchor: bool = True
    ) -> list[Array]:
        rng = np.random.default_rng(seed)
        if self.by_size and self.groups is not None:
            return deal_whole(items, self.groups, shares, rng)
        return deal(items, self.strata, self.groups, shares, rng, anchor)

    def random(self, seed: int, share: float | None = None) -> Split:
        share = share or held_out_share(len(self.items))
        return Split(*self._deal(self.items, [1 - 2 * share, share, share], seed))

    def few(self, seed: int, share: float, test: int) -> Split:
        """A share of the items, the same number from each stratum, and no validation items."""
        shuffled = np.random.default_rng(seed).permutation(self.items)
        strata, kinds = self.strata[shuffled], np.unique(self.strata[shuffled])
        each = max(1, round(share * len(shuffled) / len(kinds)))
        chosen = np.concatenate([np.flatnonzero(strata == kind)[:each] for kind in kinds])
        return Split(
            np.sort(shuffled[chosen]), shuffled[:0], np.sort(np.delete(shuffled, chosen)[:test])
        )

    def given(self, parts: Array, seed: int, share: float | None = None) -> Split:
        """The user's split. If it has no validation rows, they are drawn from its training rows."""
        train, validation, test = (self.items[parts[self.items] == part] for part in range(3))
        if self.groups is not None:
            before = len(train) + len(validation)
            validation = validation[~np.isin(self.groups[validation], self.groups[test])]
            train = train[~np.isin(self.groups[train], self.groups[np.append(validation, test)])]
            if repeats := before - len(train) - len(validation):
                log.warning(
                    f"{repeats:,} rows repeat a held-out molecule or edge, and are left out."
                )
        if not len(train):
            raise InputError("The split marks no labelled row as 'train'.")
        if not len(validation) and share != 0:
            share = share or held_out_share(len(train))
            train, validation = self._deal(train, [1 - share, share], seed)
        return Split(train, validation, test)

    def folds(self, count: int, seed: int) -> list[Split]:
        """Each fold is the test set once, and a tenth of the other items is then for validation."""
        tests = []
        if 2 <= count <= len(self.items):
            tests = self._deal(self.items, [1 / count] * count, seed, anchor=False)
        if not (tests and all(map(len, tests))):
            raise InputError(
                f"{len(self.items):,} labelled rows cannot be dealt into {count} folds. Pass --folds "
                "with a number from 2 up to the count of distinct rows or scaffolds."
            )
        rests = (self._deal(np.setdiff1d(self.items, test), [0.9, 0.1], seed) for test in tests)
        return [Split(train, held, test) for (train, held), test in zip(rests, tests, strict=True)]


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
