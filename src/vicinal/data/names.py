"""Nodes by their type and id, as the user wrote them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicinal.data.source import Source
from vicinal.data.table import Column, positions, to_numpy
from vicinal.graph.arrays import Array

UNKNOWN, AMBIGUOUS = -1, -2
JOINT = pa.scalar("\0", pa.large_string())


def texts(values: Any) -> pa.Array:
    return pa.array(values, pa.large_string())


def coded(values: pa.Array) -> tuple[list[str], Array]:
    """The distinct texts, sorted, and each cell's place among them."""
    distinct = sorted(values.unique().to_pylist())
    return distinct, positions(values, texts(distinct))


def node_types(source: Source) -> tuple[list[str], Array]:
    """The types' names and each node's type. Without types, there is one with an empty name."""
    column = source.nodes.get(source.roles.get("node_type"))
    return coded(column.folded) if column else ([""], np.zeros(source.nodes.length, np.int32))


@dataclass(frozen=True)
class Names:
    """Where several graphs number their nodes afresh, each graph counts as a type."""

    ids: pa.Array
    types: Array
    type_names: list[str]

    @classmethod
    def of(cls, source: Source) -> "Names":
        *scope, ids = source.names or per_node(source.keys, source.item_of_row)
        kinds = coded(scope[0].text) if scope else None
        type_names, types = kinds if kinds and not source.roles.get("typed") else node_types(source)
        return cls(ids.text, types, type_names)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, nodes: Array) -> "Names":
        return Names(self.ids.take(nodes), self.types[nodes], self.type_names)

    @property
    def type_cells(self) -> pa.Array:
        return texts(self.type_names).take(self.types)

    @cached_property
    def _keys(self) -> pa.Array:
        return pc.binary_join_element_wise(self.type_cells, self.ids, JOINT)

    @cached_property
    def _shared(self) -> Array:
        """Whether each id stands again further on, in another type."""
        return np.bincount(positions(self.ids, self.ids), minlength=len(self)) > 1

    def find(self, ids: pa.Array, types: pa.Array | None = None) -> Array:
        """Each id's node, or `UNKNOWN`. Without `types`, an id that two types have is `AMBIGUOUS`."""
        if types is not None:
            return positions(pc.binary_join_element_wise(types, ids, JOINT), self._keys)
        found = positions(ids, self.ids)
        if len(self.type_names) == 1:
            return found
        return np.where(np.append(self._shared, False)[found], AMBIGUOUS, found)

    @cached_property
    def hashes(self) -> Array:
        """A number for each node, by which a model knows it without holding its id."""
        from pandas.util import hash_array

        return hash_array(to_numpy(self._keys), categorize=False).view(np.int64)

    def places_among(self, hashes: Array) -> Array:
        """Where each node stands among these, or -1."""
        return positions(pa.array(self.hashes), pa.array(hashes))

    def to_arrays(self, prefix: str) -> dict[str, Array]:
        """As arrays, since a model file's JSON holds at most 100 MB."""
        cells = pa.concat_arrays([texts(self.type_names), self.ids]).cast(pa.large_binary())
        offsets = np.frombuffer(cells.buffers()[1], np.int64)[: len(cells) + 1]
        text = np.frombuffer(cells.buffers()[2] or b"", np.uint8)[: offsets[-1]]
        return {f"{prefix}text": text, f"{prefix}offsets": offsets, f"{prefix}types": self.types}

    @classmethod
    def from_arrays(cls, saved: dict[str, Array], prefix: str) -> "Names":
        text, offsets, types = (saved[prefix + part] for part in ("text", "offsets", "types"))
        buffers = pa.py_buffer(offsets), pa.py_buffer(text)
        cells = pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers)
        cells.validate(full=True)
        count = len(cells) - len(types)
        return cls(cells[count:], types, cells[:count].to_pylist())


def per_node(keys: list[Column], item_of_row: Array | None) -> list[Column]:
    """Columns with a cell for each input row, cut to the first row of each node."""
    if item_of_row is None:
        return keys
    return [key.take(np.unique(item_of_row, return_index=True)[1]) for key in keys]


def whole_numbers(column: Column) -> bool:
    return bool(to_numpy(pc.utf8_is_digit(column.head(5000).text)).all())
