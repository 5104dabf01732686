"""Tables of the best new links."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow.compute as pc
import torch
from torch import Tensor

from vicinal import scratch
from vicinal.data.link_table import relation_code
from vicinal.data.names import Names, texts
from vicinal.data.table import to_numpy
from vicinal.errors import InputError, listing
from vicinal.graph import KnownLinks
from vicinal.graph.arrays import Array
from vicinal.tasks.ranking import best
from vicinal.tasks.scorers import Scorer

if TYPE_CHECKING:
    from pandas import DataFrame

MOST_TOP = 10_000


@dataclass(frozen=True)
class Recommender:
    """`forms` are the source types, relations and target types that links are proposed for."""

    names: Names
    relations: list[str]
    forms: list[list[str]]
    known: KnownLinks
    roles: dict[str, Any]

    def _of_types(self, types: set[str]) -> Array:
        return np.isin(self.names.type_names, list(types))[self.names.types]

    def _oriented(self) -> list[list[str]]:
        """Users get items, whichever column comes first."""
        if pair := self.roles.get("bipartite"):
            return [[pair[0], relation, pair[1]] for _, relation, _ in self.forms]
        return self.forms

    def tables(
        self,
        scorer: Scorer,
        columns: Callable[[Tensor], dict[str, Any]],
        top: int,
        ids: list[str],
        only: list[str],
    ) -> Iterator["DataFrame"]:
        if not 1 <= top <= MOST_TOP:
            raise InputError(f"--top must be from 1 to {MOST_TOP:,}, not {top}.")
        chosen = [self.relations[relation_code(name, self.relations)] for name in only]
        forms = [form for form in self._oriented() if form[1] in (chosen or self.relations)]
        asked = self._of_types({form[0] for form in forms})
        if ids:
            asked &= to_numpy(pc.is_in(self.names.ids, texts(ids)))
            if absent := sorted(set(ids) - set(self.names.ids.filter(asked).to_pylist())):
                raise InputError(
                    f"The graph has no node to recommend for with the id {listing(map(repr, absent))}."
                )
        yield self._table(np.arange(0), np.arange(0), 0, np.arange(0), columns(torch.zeros(0, 1)))
        for source_type, relation in dict.fromkeys((a, name) for a, name, _ in forms):
            targets = self._of_types(
                {b for a, name, b in forms if (a, name) == (source_type, relation)}
            )
            sources, kind = (
                np.flatnonzero(asked & self._of_types({source_type})),
                self.relations.index(relation),
            )
            for run in scratch.pieces(len(sources), 256 * top):
                found, scores = best(
                    scorer, sources[run], np.flatnonzero(targets), kind, self.known, top
                )
                rows, ranks = np.nonzero(found >= 0)
                values = columns(torch.from_numpy(scores[rows, ranks])[:, None])
                yield self._table(sources[run][rows], found[rows, ranks], kind, ranks + 1, values)

    def _table(
        self, src: Array, dst: Array, kind: int, ranks: Array, values: dict[str, Any]
    ) -> "DataFrame":
        import pandas as pd

        titles, cells = [self.roles["src"], self.roles["dst"]], {}
        pair, ends = self.roles.get("bipartite"), list(self.roles.get("end_types", {}).values())
        titles = titles[::-1] if pair and list(ends[0]) != list(pair) else titles
        for title, nodes in zip(titles, (src, dst), strict=True):
            if len(self.names.type_names) > 1 and not pair:
                cells[f"{title}_type"] = self.names[nodes].type_cells.to_pandas()
            cells[title] = self.names.ids.take(nodes).to_pandas()
        if self.relations != [""]:
            cells[self.roles["edge_type"]] = (
                texts(self.relations).take(np.full(len(src), kind)).to_pandas()
            )
        return pd.DataFrame(cells | {"rank": ranks} | values)
