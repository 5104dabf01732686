"""Models of links and ratings. They keep their nodes' embeddings, so a pair needs no other file."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal.api import outputs
from vicinal.api.model import Model
from vicinal.api.recommending import Recommender
from vicinal.data import graph_files, splits
from vicinal.data.encoding import Encoding, split_column
from vicinal.data.link_table import LinkTable, as_links, link_label, says_linked
from vicinal.data.names import Names, texts
from vicinal.data.pairs import Pairs, read_pairs
from vicinal.data.rating_table import RatingTable
from vicinal.data.read import read
from vicinal.data.source import Request, Source, as_list
from vicinal.data.table import Column, Table, positions
from vicinal.data.tables import TableLike
from vicinal.errors import InputError
from vicinal.files import PathLike
from vicinal.graph import KnownLinks, Links
from vicinal.graph.arrays import Array, beside
from vicinal.nn import Decoder, Rated, RatingNetwork
from vicinal.tasks.links import LinkTest
from vicinal.tasks.metrics import Metrics
from vicinal.tasks.ranking import separation
from vicinal.tasks.scorers import Embedded, Scorer
from vicinal.training.runtime import Machine

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger(__name__)


class Kept(NamedTuple):
    """A graph's nodes, their embeddings, and its links.

    Attributes:
        relations: The names that `links.kind` numbers.
        forms: The source type, relation and target type of the links that are predicted.
    """

    names: Names
    z: Tensor
    links: Links
    relations: list[str]
    forms: list[list[str]]


@dataclass(eq=False, repr=False)
class PairModel(Model):
    """`predict` and `evaluate` take `pairs`. With `edges` as well, nodes are embedded on that graph."""

    kept: Kept = None  # type: ignore[assignment]

    @property
    def decoder(self) -> Decoder:
        assert isinstance(self.network.decoder, Decoder)
        return self.network.decoder

    @property
    def learns_embeddings(self) -> bool:
        return False

    @property
    def directed(self) -> bool:
        return bool(self.encoding.roles.get("directed"))

    @property
    def embedding_width(self) -> int:
        return self.shape.outputs if self.task == "link" else self.network.width

    def vectors(self, nodes: Array) -> Array:
        return self.kept.z.numpy()[nodes]

    def scorer(self, kept: Kept, machine: Machine) -> Scorer:
        return Embedded(kept.z.to(machine.device), self.decoder)

    def recommend(
        self, data: TableLike = None, *, top: int = 10, node: Any = None, **options: Any
    ) -> "DataFrame":
        """For each source, or each id in `node`, the `top` best targets that it has no link to."""
        return self._stream(outputs.one_table, _recommending(top, node), data, options)

    def recommend_to(
        self,
        out: PathLike | BinaryIO,
        data: TableLike = None,
        *,
        top: int = 10,
        node: Any = None,
        **options: Any,
    ) -> int:
        """Write what `recommend` would give, piece by piece, and give the number of rows."""
        return self._stream(
            partial(outputs.write, out), _recommending(top, node), data, options, everywhere=False
        )

    def _recommendations(
        self, request: Request, machine: Machine, top: int, ids: list[str]
    ) -> Iterator["DataFrame"]:
        kept = self._graph(request, machine)
        known = KnownLinks(kept.links, self.directed)
        recommender = Recommender(
            kept.names, kept.relations, kept.forms, known, self.encoding.roles
        )
        return recommender.tables(
            self.scorer(kept, machine), self.columns, top, ids, request.relation
        )

    def _keep(self, source: Source, machine: Machine) -> Kept:
        raise NotImplementedError

    def _graph(self, request: Request, machine: Machine) -> Kept:
        if request.data is None and request.edges is None:
            if request.nodes:
                raise InputError("Nodes are embedded on a graph, so pass --edges with --nodes.")
            return self.kept
        return self._keep(read(request), machine)

    def _asked(self, request: Request, machine: Machine) -> tuple[Kept, Pairs]:
        """Without `pairs`, the edges are the pairs, and the graph is the one that the model keeps."""
        kept, given = self.kept, request.pairs
        if given is not None:
            kept = self._graph(request, machine)
        elif (
            request.data is None
            and len(request.edge_tables) == 1
            and not request.edge_tables[0].name
        ):
            given = request.edge_tables[0].table
        elif request.data is None and request.edges is None:
            raise InputError("Name the pairs to score with --pairs, or use `recommend`.")
        elif (whole := graph_files.read(request.data, is_data=True)) and whole.implied:
            given = whole.edges
        else:
            source = read(request)
            source = source if source.level == "rating" else as_links(source)
            given = Table.of(source.edges.file, source.edges.length, [*source.keys, *source.edges])
        return kept, read_pairs(given, request, kept.names, kept.relations, kept.forms)

    def _embeddings(self, request: Request, machine: Machine) -> Iterator["DataFrame"]:
        names, z, *_ = self._graph(request, machine)
        keys = [
            Column("type", names.type_cells),
            Column(self.encoding.roles.get("id") or "id", names.ids),
        ]
        rows = outputs.Rows(z, keys[len(names.type_names) == 1 :], np.arange(len(z)), {})
        return self._tables(rows, embed=True)

    def _scored(self, request: Request, machine: Machine) -> tuple[Kept, Pairs, Array]:
        """The rows to evaluate on: the test rows, if any are marked, that the graph does not hold."""
        kept, pairs = self._asked(request, machine)
        source = Source(
            level="link", graph=kept.links[:0].graph, nodes=pairs.rest, edges=pairs.rest, keys=[]
        )
        marked = split_column(source, request)
        scored = splits.read_parts(marked) == 2 if marked else np.ones(len(pairs.src), bool)
        found = np.flatnonzero(np.min([pairs.src, pairs.dst, pairs.kind], axis=0) >= 0)
        links = Links.of(pairs.src[found], pairs.dst[found], len(kept.z), pairs.kind[found])
        scored[found[KnownLinks(kept.links, self.directed).holds(links)]] = False
        return kept, pairs, np.flatnonzero(scored)

    def _require_some(self, rows: Array, pairs: Pairs) -> None:
        if not len(rows):
            raise InputError(
                f"{pairs.rest.file} has no row to score. Those that the model's graph already holds do "
                "not count, as they would flatter it."
            )
        log.info(f"Scoring the {len(rows):,} of {len(pairs.src):,} rows that are new to the model.")

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        names, z, links, relations, forms = self.kept
        arrays = names.to_arrays("names.") | {
            "z": z.numpy(),
            "links": np.array(links.arrays, np.int32),
        }
        return {"relations": relations, "forms": forms}, arrays

    def restore(self, saved: dict[str, Any], arrays: dict[str, Array]) -> None:
        names, (src, dst, kind) = Names.from_arrays(arrays, "names."), arrays["links"]
        z, links = torch.from_numpy(arrays["z"]), Links.of(src, dst, len(names), kind)
        self.kept = Kept(names, z, links, saved["relations"], saved["forms"])


def _recommending(top: int, node: Any) -> Any:
    return partial(
        PairModel._recommendations,
        top=top,
        ids=[str(own).strip() for own in np.ravel(np.array(as_list(node), object))],
    )


class LinkModel(PairModel):
    def columns(self, values: Tensor) -> dict[str, Any]:
        return {"score": values[:, 0].double().sigmoid().numpy()}

    def embeddings(self, table: LinkTable, rows: Array, machine: Machine) -> Tensor:
        return self._run(table.graph_of(rows), machine, embed=False)

    def _keep(self, source: Source, machine: Machine) -> Kept:
        table = LinkTable.of(source)
        rows = np.arange(len(table.links))
        if marked := split_column(table.source, Request()):
            rows = table.given(marked, 0).shipped
        links = table.links[rows]
        kinds = positions(texts(table.relations), texts(self.kept.relations)).astype(np.int64)
        links = replace(links, kind=kinds[links.kind])[kinds[links.kind] >= 0]
        return self.kept._replace(
            names=table.names, z=self.embeddings(table, rows, machine), links=links
        )

    def _predictions(self, request: Request, machine: Machine) -> Iterator["DataFrame"]:
        kept, (keys, _, src, dst, kind, problems) = self._asked(request, machine)
        found = np.min([src, dst, kind], axis=0) >= 0
        scores = self.scorer(kept, machine).pairs(
            Links.of(src[found], dst[found], len(kept.z), kind[found])
        )
        items = np.where(found, found.cumsum() - 1, -1)
        return self._tables(
            outputs.Rows(torch.from_numpy(scores)[:, None], keys, items, problems), False
        )

    def _evaluation(self, request: Request, machine: Machine) -> Metrics:
        kept, pairs, rows = self._scored(request, machine)
        rows = rows[np.min([pairs.src, pairs.dst, pairs.kind], axis=0)[rows] >= 0]
        self._require_some(rows, pairs)
        links = Links.of(pairs.src[rows], pairs.dst[rows], len(kept.z), pairs.kind[rows])
        if label := link_label(pairs.rest, request.ignore):
            scores, linked = self.scorer(kept, machine).pairs(links), says_linked(label)[rows]
            if linked.all() or not linked.any():
                raise InputError(
                    f"The rows to score all have the same {label.name!r}. Both 0 and 1 are needed."
                )
            return separation(scores[linked], scores[~linked])
        every = Links.joined([kept.links, links])
        (test,) = LinkTest.of(
            [links[links.firsts(self.directed)]], every, self.directed, kept.names.types, 0
        )
        return test.metrics(self.scorer(kept, machine))


def with_averages(z: Tensor, users: int, unknown: Array) -> Tensor:
    """Give each `unknown` user the mean embedding of the others, and likewise each item."""
    if not unknown.any():
        return z
    sides = np.array([np.arange(len(z)) < users, np.arange(len(z)) >= users])
    shares = (sides & ~unknown) / np.maximum((sides & ~unknown).sum(axis=1, keepdims=True), 1)
    return torch.where(
        beside(z, unknown)[:, None], beside(z, sides.T * 1.0) @ (beside(z, shares) @ z), z
    )


class RatingModel(PairModel):
    @staticmethod
    def rated(encoding: Encoding, table: RatingTable, rows: Array, ratings: Array) -> Rated:
        assert encoding.ids is not None
        x, ids = (
            replace(encoding, ids=None).inputs(table.nodes).x,
            table.names.places_among(encoding.ids),
        )
        return Rated(table.users, table.links[rows], ratings[rows], table.source.graph, x, ids)

    def columns(self, values: Tensor) -> dict[str, Any]:
        return {f"{self.encoding.targets[0].column}_pred": values[:, 0].numpy()}

    @torch.no_grad()
    def keep(self, table: RatingTable, rows: Array, ratings: Array) -> Kept:
        rated = self.rated(self.encoding, table, rows, ratings)
        assert isinstance(self.network, RatingNetwork)
        z = with_averages(self.network(rated), table.users, self.network.unknown(rated)).cpu()
        return Kept(table.names, z, rated.links, [""], [table.form])

    def _keep(self, source: Source, machine: Machine) -> Kept:
        table, scale = RatingTable(source), self.shape.scale
        assert scale is not None
        if (scale.user_graph or scale.item_graph) and not source.graph.num_edges:
            raise InputError(
                "The model was trained with --user-graph or --item-graph, so pass the same."
            )
        ratings, marked = (
            self.encoding.target_values(source)[0][:, 0],
            split_column(source, Request()),
        )
        shown = ~np.isnan(ratings) & (
            np.isin(splits.read_parts(marked), (0, 1)) if marked else True
        )
        return self.keep(table, np.flatnonzero(shown), ratings)

    def notes(self, kept: Kept, links: Links) -> dict[int, str]:
        """For the pairs with a user or an item that has no rating in the graph."""
        counts = np.bincount(np.concatenate(kept.links.arrays[:2]), minlength=links.nodes)
        user, _, item = kept.forms[0]
        which = (counts[links.src] == 0) + 2 * (counts[links.dst] == 0)
        said = [
            "",
            *(f"no rating is known for this {own}" for own in (user, item, f"{user} or {item}")),
        ]
        return {row: said[which[row]] for row in np.flatnonzero(which).tolist()}

    def _ratings(self, kept: Kept, pairs: Pairs, machine: Machine) -> tuple[Array, Links]:
        """An id that the graph lacks is one of two more nodes: the average user and the average item."""
        count, types = len(kept.z), kept.names.types
        users = int(np.count_nonzero(types == types[0]))
        z = torch.cat(
            [kept.z, *(own.mean(dim=0, keepdim=True) for own in (kept.z[:users], kept.z[users:]))]
        )
        src, dst = (
            np.where(pairs.src < 0, count, pairs.src),
            np.where(pairs.dst < 0, count + 1, pairs.dst),
        )
        links = Links.of(src, dst, count + 2)
        return self.scorer(kept._replace(z=z), machine).pairs(links), links

    def _predictions(self, request: Request, machine: Machine) -> Iterator["DataFrame"]:
        kept, pairs = self._asked(request, machine)
        ratings, links = self._ratings(kept, pairs, machine)
        rows = (
            torch.from_numpy(ratings)[:, None],
            pairs.keys,
            np.arange(len(links)),
            self.notes(kept, links),
        )
        return self._tables(outputs.Rows(*rows), embed=False)

    def _evaluation(self, request: Request, machine: Machine) -> Metrics:
        kept, pairs, rows = self._scored(request, machine)
        truth = (target := self.encoding.targets[0]).encode(pairs.rest[target.column])
        self._require_some(rows := rows[~np.isnan(truth[rows, 0])], pairs)
        return self.heads.metrics(
            [self._ratings(kept, pairs, machine)[0][rows, None]], [truth[rows]]
        )
