"""Kearnes et al. 2016, "Molecular Graph Convolutions: Moving Beyond Fingerprints"."""

import itertools

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.graph import Graph, Inputs
from vicinal.graph.derived import from_scipy, reach, ring_systems, simple, to_scipy
from vicinal.graph.inputs import take
from vicinal.graph.sparse import dense
from vicinal.nn.base import BatchNorm, Linear, edge_features
from vicinal.nn.network import Preprocessed, output_layer

_DISTANCES = 7


def atom_pairs(inputs: Inputs, most_distance: int, like: Tensor) -> Inputs:
    """An arc for each ordered pair within this graph distance (0: any), a node with itself too.

    Its features are the bond's (zero if unbonded), whether the distance exceeds each of 0 to 6,
    and whether the two are different nodes of one ring system.
    """
    import scipy.sparse as sp

    graph, x, edge_attr = simple(inputs)
    within = nearness = sp.eye_array(graph.num_nodes, format="csr")
    step, rounds = to_scipy(graph) + within, 1
    for _ in range(most_distance) if most_distance else itertools.count():
        wider = reach(within, step, "The graph of pairs")
        if wider.nnz == within.nnz:
            break
        within, nearness, rounds = wider, nearness + wider, rounds + 1
    counted = from_scipy(nearness, graph.offsets)
    assert counted.weight is not None
    src, dst, distance = counted.indices, counted.targets, rounds - counted.weight
    rings = ring_systems(graph)
    flags = np.column_stack(
        [distance[:, None] > np.arange(_DISTANCES), (rings[src] == rings[dst]) & (src != dst)]
    )
    # Both graphs have their arcs sorted, so the bonded pairs come in the order of the bonds.
    bond = np.full(len(src), graph.num_edges)
    bond[distance == 1] = np.arange(graph.num_edges)
    bonds = take(nn.functional.pad(edge_features(graph, edge_attr, like), (0, 0, 0, 1)), bond)
    return Inputs(
        counted.reweighted(None), x, torch.cat([bonds, torch.from_numpy(flags).to(like)], dim=1)
    )


def _f(in_width: int, width: int, norm: bool) -> nn.Module:
    return nn.Sequential(Linear(in_width, width), BatchNorm(width, True) if norm else nn.ReLU())


class WeaveModule(nn.Module):
    """`a_i' = f_A([f_AA(a_i) ; sum_j f_PA(p_ij)])` and
    `p_ij' = f_P([f_PP(p_ij) ; f_AP([a_i ; a_j]) + f_AP([a_j ; a_i])])`, on a graph of pairs."""

    def __init__(
        self,
        atom_width: int,
        pair_width: int,
        width: int,
        norm: bool = False,
        update_pairs: bool = True,
    ) -> None:
        super().__init__()
        self.update_pairs = update_pairs
        self.aa, self.pa, self.a = (_f(w, width, norm) for w in (atom_width, pair_width, 2 * width))
        if update_pairs:
            self.pp, self.ap, self.p = (
                _f(w, width, norm) for w in (pair_width, 2 * atom_width, 2 * width)
            )

    def forward(self, pairs: Graph, atoms: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        heard = ops.aggregate(pairs.incidence, self.pa(states))
        new_atoms = self.a(torch.cat([self.aa(atoms), heard], dim=1))
        if self.update_pairs:
            j, i = pairs.at_ends(atoms)
            both = self.ap(torch.cat([i, j], dim=1)) + self.ap(torch.cat([j, i], dim=1))
            states = self.p(torch.cat([self.pp(states), both], dim=1))
        return new_atoms, states


class Weave(Preprocessed):
    """Weave modules on `atom_pairs`, then a linear map of each atom to `final_width`."""

    def __init__(
        self,
        in_width: int,
        width: int = 50,
        edge_width: int = 0,
        out_width: int | None = None,
        *,
        layers: int = 2,
        most_distance: int = 2,
        final_width: int = 128,
        norm: bool = False,
    ) -> None:
        super().__init__()
        self.edge_width, self.most_distance, self.width = edge_width, most_distance, final_width
        widths = [(in_width, edge_width + _DISTANCES + 1)] + [(width, width)] * (layers - 1)
        self.layers = nn.ModuleList(
            WeaveModule(*own, width, norm, place < layers) for place, own in enumerate(widths, 1)
        )
        self.final, self.head = Linear(width, final_width), output_layer(final_width, out_width)

    def prepare(self, inputs: Inputs) -> Inputs:
        inputs = inputs if self.edge_width else inputs._replace(edge_attr=None)
        return atom_pairs(inputs, self.most_distance, self.final.weight.detach())

    def embedding_of(self, prepared: Inputs) -> Tensor:
        pairs, x, states = prepared
        atoms = dense(x)
        for layer in self.layers:
            atoms, states = layer(pairs, atoms, states)
        return self.final(atoms)
