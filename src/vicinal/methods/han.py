import itertools
import logging
import re
from dataclasses import dataclass, replace
from typing import Self

from vicinal import nn
from vicinal.data.relations import INVERSE, spelt
from vicinal.data.type_words import matching
from vicinal.errors import InputError, listing
from vicinal.graph import Inputs, meta_paths
from vicinal.methods import Method, MethodOptions, Recipe, Shape
from vicinal.nn.relational import arc_relations
from vicinal.options import option

log = logging.getLogger(__name__)

_MOST_PROPOSED, _MOST_PROPOSED_ARCS = 8, 10_000_000


def _steps(written: str, shape: Shape) -> meta_paths.Path:
    """`paper-author-paper` goes by types, and `#2-#0` by the relations' numbers."""
    names, kinds = [part.strip() for part in re.split(r"[->]+", written.lower())], shape.relations
    if all(re.fullmatch(r"#\d+", name) for name in names):
        steps = [[code for code in [int(name[1:])] if code < max(shape.edges, 1)] for name in names]
    else:
        known = sorted({kind[0] for kind in kinds})
        types = [matching(name, known) for name in names]
        steps = [
            [code for code, (a, _, b) in enumerate(kinds) if (a, b) == pair]
            for pair in itertools.pairwise(types)
        ]
    if not (steps and all(steps)):
        choices = listing((f"#{code} {spelt(list(kind))}" for code, kind in enumerate(kinds)), 40)
        raise InputError(
            f"The graph has no meta-path {written!r}. Write types, as in paper-author-paper, or the "
            f"numbers of relations, as in #1-#0. The relations are: {choices}."
        )
    return steps


def _proposed(shape: Shape) -> list[str]:
    """From a predicted type to each neighbouring type and back, or to its own type in one step."""
    kinds, paths = [tuple(kind) for kind in shape.relations], []
    for code, (a, name, b) in enumerate(kinds):
        if b not in shape.subjects:
            continue
        twins = (b, name, a), (b, INVERSE + name, a), (b, name.removeprefix(INVERSE), a)
        alone = bool(re.fullmatch(r"[\w ]+", a + b)) and sum(k[::2] == (a, b) for k in kinds) == 1
        if a == b:
            paths.append(f"{a}-{a}" if alone else f"#{code}")
        elif out := [kinds.index(twin) for twin in twins if twin in kinds]:
            paths.append(f"{b}-{a}-{b}" if alone else f"#{out[0]}-#{code}")
    return paths or [f"#{code}" for code in range(max(shape.edges, 1))]


@dataclass(frozen=True, kw_only=True)
class HANOptions(MethodOptions):
    metapaths: str = option(
        "", "such as paper-author-paper,paper-subject-paper; by default proposed"
    )
    hidden: int = option(64, "width of the embeddings, all heads together", least=1, most=16384)
    heads: int = option(8, "attention heads", least=1, most=1024)
    query_width: int = option(128, "width of the attention over meta-paths", least=1, most=16384)
    dropout: float = option(
        0.0, "dropout rate on the features and the embeddings", least=0, below=1
    )
    attention_dropout: float = option(
        0.0, "dropout rate on the neighbours' weights", least=0, below=1
    )

    def settled(self, inputs: Inputs, shape: Shape) -> Self:
        if self.metapaths:
            return self
        graph, kinds = inputs.graph, arc_relations(inputs.graph, inputs.edge_attr)
        sizes = {
            own: meta_paths.reach(graph, kinds, _steps(own, shape)) for own in _proposed(shape)
        }
        most = max(_MOST_PROPOSED_ARCS, graph.num_edges, min(sizes.values()))
        fitting = [own for own in sizes if sizes[own] <= most]
        chosen = sorted(
            sorted(fitting, key=lambda own: -sizes[own])[:_MOST_PROPOSED], key=fitting.index
        )
        if left := [own for own in sizes if own not in chosen]:
            log.info(
                f"These meta-paths are too large or too many, and are left out: {listing(left)}."
            )
        return replace(self, metapaths=",".join(chosen))


def _build(shape: Shape, options: HANOptions) -> nn.HAN:
    written = list(filter(None, map(str.strip, options.metapaths.split(",")))) or _proposed(shape)
    sizes = options.hidden, options.heads, options.query_width
    paths = {_name(own, shape): _steps(own, shape) for own in written}
    return nn.HAN(
        shape.inputs, shape.outputs, paths, *sizes, options.dropout, options.attention_dropout
    )


def _name(written: str, shape: Shape) -> str:
    if not shape.relations:
        return written
    return re.sub(
        r"#(\d+)", lambda own: spelt(list(shape.relations[int(own[1]) % shape.edges])), written
    )


# The paper's rate and penalty suit binary features, and stall on rows of small numbers.
_DEFAULTS = {"dropout": 0.6, "attention_dropout": 0.6, "lr": 0.02, "weight_decay": 1e-4}
_SHORT = {"epochs": 70, "monitor": "score"}
_PROTOCOL = "another cut of the data, and nearest neighbours on the embeddings"

METHOD = Method(
    name="han",
    summary="HAN: attention over the neighbours along each meta-path, and then over the paths",
    paper="Wang et al. 2019, Heterogeneous Graph Attention Network",
    options=HANOptions,
    build=_build,
    relational=True,
    defaults={"node": _DEFAULTS | {"ids": "featureless"}},
    recipes=(
        Recipe("acm", 89.4, _PROTOCOL, _SHORT, metric="macro_f1", seeds=3),
        Recipe("imdb", 50.0, _PROTOCOL, _SHORT, "random:0.4", "macro_f1", seeds=5),
    ),
    exemptions={"blocks": "The weights of the meta-paths depend on the whole graph."},
)
