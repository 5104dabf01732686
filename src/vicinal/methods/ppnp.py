from dataclasses import dataclass

from vicinal import nn
from vicinal.methods import (
    NODE_DEFAULTS,
    Method,
    Shape,
)
from vicinal.methods.appnp import PAGERANK_CITATION, PAPER, PageRankOptions
from vicinal.methods.protocols import FAR, on_citations
from vicinal.nn.pagerank import Solver
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class PPNPOptions(PageRankOptions):
    teleport: float = option(0.1, "chance of returning to the start", least=1e-4, most=1)
    solver: Solver = option(
        "iterative", "sparse products, or the inverse of a small graph's matrix"
    )


def _build(shape: Shape, options: PPNPOptions) -> nn.Propagated:
    return options.before(nn.PPNP(options.teleport, options.solver, options.edge_dropout), shape)


METHOD = Method(
    name="ppnp",
    summary="An MLP whose predictions spread by exact personalised PageRank",
    paper=PAPER,
    options=PPNPOptions,
    build=_build,
    defaults={"node": NODE_DEFAULTS},
    recipes=on_citations(
        (None,), "the paper has no figure for the public split", PAGERANK_CITATION
    ),
    exemptions={"blocks": FAR},
)
