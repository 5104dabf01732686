"""Choose the reader for what the user passed."""

import glob
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from vicinal.data import graph_files, graph_tables, known, molecules, node_arrays, sdf, store, tu
from vicinal.data.graph_files.base import GraphFile
from vicinal.data.source import Request, Source
from vicinal.data.tables import is_path, suffix_of
from vicinal.data.type_words import stem
from vicinal.data.union import union
from vicinal.data.workbooks import locate
from vicinal.errors import InputError, listing

log = logging.getLogger(__name__)

_SDF = ".sdf", ".sd", ".mol"


def read_in_pieces(request: Request) -> list[Callable[[], Source]]:
    """Molecules do not depend on each other, so a long file of them is read a run at a time."""
    found = _read(request)
    if isinstance(found, Source):
        return [lambda: found]
    starts = range(0, max(found.length, 1), molecules.AT_ONCE)
    return [partial(found.source, slice(start, start + molecules.AT_ONCE)) for start in starts]


def read(request: Request) -> Source:
    found = _read(request)
    source = found if isinstance(found, Source) else found.whole()
    if request.split == "scaffold" and "hydrogens" not in source.roles:
        raise InputError("A scaffold split needs molecules: a SMILES table or an SDF file.")
    return source


def _read(request: Request) -> Source | molecules.Unread:
    if request.several:
        return union(request.several, [read(replace(request, data=p)) for p in request.several])
    if is_path(request.data) and suffix_of(Path(request.data)) in _SDF:
        return sdf.read(Path(request.data).expanduser(), request)
    alone = request.data is None or request.edges is None
    given = request.edges if request.data is None else request.data
    is_data = request.data is not None and not request.smiles
    if alone and (whole := graph_files.read(given, is_data)):
        return _read_whole(whole, request)
    tables = request.edges is not None or request.nodes or request.graphs is not None
    if request.data is None:
        if request.edges is None and not request.nodes:
            raise InputError("There is nothing to read. Pass a data file, or --edges and --nodes.")
        return graph_tables.read(request)
    if tables:
        raise InputError("Pass either one data file that holds everything, or --edges and --nodes.")
    if not is_path(request.data):
        return molecules.read(request.data, request)
    path = Path(request.data).expanduser()
    dataset = known.find(str(request.data))
    # A folder that happens to share a known set's name, such as a run's, does not hide that set.
    if dataset and not _holds_data(path):
        if dataset.tables:
            own: dict[str, Any] = {"data": None, "task": request.task or dataset.task}
            own["targets"] = request.targets or list(dataset.targets)
            return replace(
                read(replace(request, **own | dataset.tables(dataset.locate()))),
                targets=own["targets"],
            )
        source = _read_path(dataset.locate(), request)
        return replace(source, targets=list(dataset.targets) or source.targets)
    return _read_path(path, request)


def _read_whole(whole: GraphFile, request: Request) -> Source:
    directed = request.directed or request.learned.get("directed", whole.directed)
    # The user's tables come first, so that the predictions follow their rows and names.
    edges, nodes = whole.arcs() if directed else whole.edges, [*request.nodes, whole.nodes]
    # The ends of a plain list may be two types of node, which one table of ids would merge.
    if whole.implied and (not request.nodes or any(stem(end.name) for end in list(edges)[:2])):
        return graph_tables.read(replace(request, data=None, edges=edges, directed=directed))
    source = graph_tables.read(
        replace(request, data=None, edges=edges, nodes=nodes, directed=directed)
    )
    if (extra := source.graph.num_nodes - whole.nodes.length) > 0 and whole.nodes.length:
        log.warning(
            f"{extra:,} ids of the node tables are not in {whole.nodes.file}, so they have no "
            f"edges. Its own ids are like {whole.nodes['id'].cell(0)!r}."
        )
    return source


def files_of(path: Path) -> list[Path]:
    """What is read for a path: itself, the tables in a folder, or the table beside an SDF file."""
    if not path.is_dir():
        return [path, path.with_name(f"{path.name}.csv")] if suffix_of(path) in _SDF else [path]
    stems = "edges.*", "nodes.*", "*_edges.*", "*_nodes.*", "*_target.*", "*_features.*"
    return [file for own in (*stems, "*_*.txt", "ind.*", store.MANIFEST) for file in path.glob(own)]


def _holds_data(path: Path) -> bool:
    sets = node_arrays.planetoid_sets(path)
    return path.is_file() or tu.holds_tu(path) or store.holds_store(path) or bool(sets)


def _read_path(path: Path, request: Request) -> Source | molecules.Unread:
    directed = request.directed or request.learned.get("directed", False)
    if path.name.startswith("ind.") and path.name.split(".")[1] in node_arrays.planetoid_sets(
        path.parent
    ):
        return node_arrays.read_planetoid(path.parent, path.name.split(".")[1], directed)
    if not (path.exists() or locate(path)):
        raise InputError(
            f"{path} does not exist. Check the path, or name a known data set: "
            f"{listing(known.DATASETS, 40)}."
        )
    if store.holds_store(path):
        return store.read(path, request)
    if suffix_of(path) == ".zip" or tu.holds_tu(path):
        return tu.read(path)
    if path.is_dir():
        return _read_folder(path, request, directed)
    if suffix_of(path) == ".npz":
        return node_arrays.read_npz(path, directed)
    return molecules.read(path, request)


def _read_folder(path: Path, request: Request, directed: bool) -> Source:
    sets = node_arrays.planetoid_sets(path)
    if len(sets) == 1:
        return node_arrays.read_planetoid(path, sets[0], directed)
    if sets:
        choices = listing(path / f"ind.{name}" for name in sets)
        raise InputError(f"{path} holds several Planetoid sets. Choose from: {choices}.")
    edges, nodes = sorted(path.glob("edges.*")), sorted(path.glob("nodes.*"))
    if not edges and len(edges := sorted(path.glob("*_edges.*"))) == 1:
        # The layout of the MUSAE sets: NAME_edges.csv, NAME_target.csv and NAME_features.json.
        stem = glob.escape(edges[0].name.rpartition("_edges.")[0])
        nodes = [
            f for part in ("nodes", "target", "features") for f in path.glob(f"{stem}_{part}.*")
        ]
        return graph_tables.read(replace(request, data=None, edges=edges[0], nodes=nodes))
    if len(edges) == 1 and len(nodes) <= 1:
        return graph_tables.read(replace(request, data=None, edges=edges[0], nodes=nodes))
    raise InputError(
        f"{path} is not a store or a TU or Planetoid folder, and holds no edges.csv and nodes.csv. Name its "
        "files with --edges and --nodes."
    )
