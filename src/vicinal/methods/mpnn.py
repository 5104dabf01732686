from dataclasses import dataclass

from vicinal import nn
from vicinal.methods import (
    GRAPH_HEAD,
    EncoderOptions,
    Method,
    Recipe,
    Shape,
    assembled,
)
from vicinal.methods.protocols import on_esol
from vicinal.nn.mpnn import MessageKind
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class MPNNOptions(EncoderOptions):
    layers: int = option(3, "message passing steps, which share their weights", least=1, most=1000)
    message: MessageKind = option("edge-network", "the message function")
    edge_hidden: int = option(32, "width of the message function's MLP", least=1, most=4096)
    edge_layers: int = option(1, "hidden layers of that MLP", least=1, most=20)
    towers: int = option(1, "slices of the state that pass messages separately", least=1, most=1024)
    master_width: int = option(
        0, "width of each graph's master node; 0 for none", least=0, most=16384
    )
    virtual_edges: bool = option(
        False, "join all other pairs of nodes by an edge type of their own"
    )
    distances: bool = option(
        True, "give each edge its length, if the molecules have 3D coordinates"
    )
    dropout: float = option(0.0, "node task: dropout before the last layer", least=0, below=1)

    @property
    def reads_positions(self) -> bool:
        return self.distances


def _encoder(shape: Shape, out_width: int | None, options: MPNNOptions) -> nn.GilmerMPNN:
    return nn.GilmerMPNN(
        shape.inputs,
        options.hidden,
        shape.edges,
        out_width,
        steps=options.layers,
        message=options.message,
        hidden=[options.edge_hidden] * options.edge_layers,
        towers=options.towers,
        master_width=options.master_width,
        virtual_edges=options.virtual_edges,
        positions=shape.positions,
        dropout=options.dropout,
    )


_MOLECULES = {
    "layers": 4,
    "readout": "gated",
    "head_layers": 3,
    "head_width": 128,
    "batch_size": 64,
    "lr": 0.003,
    "clip": 4,
}

METHOD = Method(
    name="mpnn",
    summary="Message passing with edge networks and a GRU, made for molecules",
    paper="Gilmer et al. 2017, Neural Message Passing for Quantum Chemistry",
    options=MPNNOptions,
    build=assembled(_encoder),
    defaults={
        "node": {"layers": 2, "dropout": 0.5, "lr": 0.003, "weight_decay": 5e-4, "clip": 4},
        "graph": GRAPH_HEAD | _MOLECULES,
    },
    edge_features=True,
    recipes=(
        on_esol(None, "the paper has no figure for ESOL", {"epochs": 120, "patience": 80}),
        Recipe(
            "qm9",
            None,
            "the paper trains on all of QM9 with 3D distances, one model for each target",
            {"epochs": 30},
            split="random:0.1",
            metric="mae",
            seeds=1,
            every=10,
        ),
    ),
    exemptions={"blocks": "Messages also run against the arcs, which a block does not hold."},
)
