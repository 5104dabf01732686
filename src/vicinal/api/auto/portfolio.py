"""What `auto` tries, given what the data is like."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from vicinal.api.auto.views import LABELS, PLAIN
from vicinal.methods.auto import Effort

QUICK, NORMAL, THOROUGH = range(3)
EFFORTS: tuple[Effort, ...] = "quick", "normal", "thorough"
NO_GRAPH = "no graph"

_DEEP = {
    "input_layer": True,
    "head": True,
    "residual": "linear",
    "norm": "layer",
    "input_dropout": 0.0,
}
_FEW_LABELS_A_CLASS, _MOST_KERNEL_GRAPHS, _MOST_WIDE_NODES = 50, 3000, 20_000


class Candidate(NamedTuple):
    """
    Attributes:
        effort: The least at which it is tried.
        raced: Whether it may be dropped early. The others are cheap, or add what none else has.
    """

    name: str
    method: str
    settings: dict[str, Any]
    effort: int = NORMAL
    view: str = PLAIN
    raced: bool = False

    @property
    def portable(self) -> bool:
        """Whether it is of use on a graph with other nodes."""
        return LABELS not in self.view.split("+") and self.settings.get("ids", "none") == "none"


class Profile(NamedTuple):
    """
    Attributes:
        labels: How many training items there are for each output column.
        width: Of the node features; 0 if there are none.
        homophily: How far linked training nodes agree beyond chance, up to 1; None if few are linked.
        large: Whether only sampled networks can take the graph.
        derived: Whether tables can be derived from it, and `known` whether labels can be inputs.
    """

    task: str
    items: int
    labels: float
    width: int
    sparse: bool
    edges: bool
    edge_features: bool
    relations: bool
    molecules: bool
    homophily: float | None
    large: bool
    derived: bool
    known: bool

    def reasons(self) -> list[str]:
        said = []
        if self.large:
            said.append(
                "Only networks that can train on mini-batches were tried, for the data's size."
            )
        if self.molecules and self.derived:
            said.append(
                "These are molecules, so models of descriptors and fingerprints were tried."
            )
        if self.homophily is not None:
            alike = "mostly agree" if self.homophily > 0.3 else "agree little more than any two"
            said.append(
                f"Linked nodes' targets {alike} (homophily {self.homophily:.2f}, where chance is 0)."
            )
        if self.task == "node" and not self.width:
            said.append(
                "The nodes have no features, so degrees and the graph's own structure stand in."
            )
        if self.task == "node" and self.labels < _FEW_LABELS_A_CLASS:
            said.append("There are few labels, so small, strongly regularised networks were tried.")
        if self.relations:
            said.append(
                "The graph has types, so a network with weights for each relation was tried."
            )
        return said


def for_items(data: Profile) -> Iterator[Candidate]:
    yield from _for_graphs(data) if data.task == "graph" else _for_nodes(data)


def _for_nodes(data: Profile) -> Iterator[Candidate]:
    pace = (
        {} if data.large else {"epochs": 200, "patience": 20, "lr": 0.01 if data.sparse else 0.02}
    )
    few, alike = data.labels < _FEW_LABELS_A_CLASS, data.homophily is None or data.homophily > 0.3

    def network(name: str, method: str, effort: int, **settings: Any) -> Candidate:
        return Candidate(name, method, pace | settings, effort, raced=True)

    if data.large:
        yield network("sage", "sage", QUICK)
        yield network("gcn", "gcn", THOROUGH)
        yield Candidate(NO_GRAPH, "mlp", {}, QUICK)
        return
    firm = {"hidden": 64, "input_dropout": 0.5, "weight_decay": 5e-4}
    yield network(
        "sage",
        "sage",
        QUICK,
        **firm if few else {"hidden": 64, "weight_decay": 5e-4 if data.sparse else 5e-5},
    )
    if data.edges:
        deep = _DEEP | {
            "hidden": 64,
            "layers": 3 if data.sparse else 4,
            "dropout": 0.4 if data.sparse else 0.1,
        }
        if data.relations:
            yield network("rgcn", "rgcn", QUICK, ids="featureless")
        if alike or data.sparse:
            yield network("gcn", "gcn", NORMAL, **firm if few else {"hidden": 64})
        if few and alike:
            # It starts too slowly to survive a race.
            slow = {"edge_dropout": 0.5, "normalise_rows": data.sparse, "epochs": 200, "lr": 0.02}
            yield Candidate("appnp", "appnp", firm | slow, QUICK)
        if data.known and not data.width:
            yield network("gcn on ids", "gcn", NORMAL, hidden=64, ids="all", input_dropout=0.5)
        yield network("deep sage", "sage", THOROUGH if few or data.sparse else NORMAL, **deep)
        yield network("deep gcn", "gcn", THOROUGH, **deep)
        yield network("gat", "gat", THOROUGH, **deep | {"layers": 2})
        yield network("wide sage", "sage", THOROUGH, hidden=256, lr=0.005)
        if data.edge_features:
            yield network("gin", "gin", NORMAL, hidden=64)
    yield Candidate(
        NO_GRAPH, "mlp", pace | {"hidden": 64, "weight_decay": 5e-4 if data.sparse else 5e-5}, QUICK
    )
    if data.derived and data.width and not data.sparse:
        yield Candidate(f"forest, {NO_GRAPH}", "forest", {"trees": 50}, NORMAL)
    if data.edges and data.derived:
        around = "summary" + "+labels" * data.known
        yield Candidate("forest on neighbourhoods", "forest", {}, NORMAL, around)
        yield Candidate(
            "mlp on neighbourhoods",
            "mlp",
            pace | {"hidden": 64, "input_dropout": 0.1},
            QUICK,
            around,
        )
        if data.known:
            linear = {"layers": 1, "input_dropout": 0.0, "lr": 0.05, "epochs": 60}
            yield Candidate("label propagation", "mlp", pace | linear, QUICK, LABELS)


def _for_graphs(data: Profile) -> Iterator[Candidate]:
    # About the same number of steps for any size of data, within bounds.
    size = 32 if data.items < 2000 else 64 if data.items < 20_000 else 256
    pace = {"batch_size": size, "epochs": min(60, max(25, 1500 * size // data.items)), "lr": 0.003}
    yield Candidate("gin", "gin", pace | {"hidden": 96}, QUICK, raced=True)
    yield Candidate("mpnn", "mpnn", pace, THOROUGH, raced=True)
    yield Candidate(
        "gin, mean readout",
        "gin",
        pace | {"readout": "mean", "layers": 4},
        THOROUGH if data.molecules else NORMAL,
        raced=True,
    )
    yield Candidate("sage", "sage", pace, THOROUGH, raced=True)
    yield Candidate(NO_GRAPH, "mlp", pace | {"epochs": 12}, QUICK)
    if not data.derived:
        return
    if data.molecules:
        yield Candidate(
            "kernel on descriptors", "kernel-ridge", {"reach": 2.0}, QUICK, "descriptors+summary"
        )
        yield Candidate("forest on descriptors", "forest", {}, NORMAL, "descriptors+summary")
        yield Candidate("kernel on fingerprints", "kernel-ridge", {}, NORMAL, "fingerprints")
        return
    yield Candidate("forest on summaries", "forest", {}, QUICK, "summary")
    if data.items <= _MOST_KERNEL_GRAPHS:
        yield Candidate("wl-kernel", "wl-kernel", {"rounds": 3, "cost": 10, "choose_rounds": False})


def for_links(relations: bool, features: bool, large: bool) -> Iterator[Candidate]:
    pace = {} if large else {"patience": 20, "epochs": 200, "lr": 0.02}
    firm = {"input_dropout": 0.5, "weight_decay": 0.001} if features and not large else {}
    yield Candidate("gae", "gae", pace | firm | {"hidden": 64}, QUICK, raced=True)
    if relations:
        yield Candidate("rgcn", "rgcn", pace, QUICK, raced=True)
    if not large:
        yield Candidate(
            "shallow gae", "gae", pace | {"layers": 1, "input_dropout": 0.3}, raced=True
        )
        yield Candidate(
            "sage", "sage", pace | {"hidden": 64}, NORMAL if features else THOROUGH, raced=True
        )
        yield Candidate("vgae", "vgae", pace, THOROUGH, raced=True)
        yield Candidate("pinsage", "pinsage", {}, THOROUGH)


def for_ratings(side_graphs: bool, nodes: int) -> Iterator[Candidate]:
    narrow = {"hidden": 100, "width": 32, "side_width": 16} if nodes > _MOST_WIDE_NODES else {}
    yield Candidate("gcmc", "gcmc", {"patience": 25} | narrow, QUICK)
    yield Candidate(
        "rmgcnn" if side_graphs else "factors",
        "rmgcnn",
        {"patience": 25, "steps": 4, "epochs": 400},
    )
    yield Candidate(
        "gcmc, summed",
        "gcmc",
        {"accumulate": "sum", "normalise": "symmetric", "hidden": 200},
        THOROUGH,
    )
