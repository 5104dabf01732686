"""Choose the reader for what the user passed."""

from dataclasses import replace
from pathlib import Path

from vicinal.data import graph_tables, known, molecules, node_arrays, sdf, tu
from vicinal.data.source import Request, Source
from vicinal.data.tables import is_path, read_table, suffix_of
from vicinal.errors import InputError, listing


def read(request: Request) -> Source:
    source = _read(request)
    if request.split == "scaffold" and "hydrogens" not in source.roles:
        raise InputError("A scaffold split needs molecules: a SMILES table or an SDF file.")
    return source


def _read(request: Request) -> Source:
    if is_path(request.data) and suffix_of(Path(request.data)) in (".sdf", ".sd", ".mol"):
        return sdf.read(Path(request.data).expanduser(), request)
    tables = request.edges is not None or request.nodes or request.graphs is not None
    if request.data is None:
        if request.edges is None and not request.nodes:
            raise InputError("There is nothing to read. Pass a data file, or --edges and --nodes.")
        return graph_tables.read(request)
    if tables:
        raise InputError("Pass either one data file that holds everything, or --edges and --nodes.")
    if not is_path(request.data):
        return molecules.read(read_table(request.data, "molecules"), request)
    path = Path(request.data).expanduser()
    dataset = known.find(str(request.data))
    # A folder that happens to share a known set's name, such as a run's, does not hide that set.
    if dataset and not (path.is_file() or tu.holds_tu(path) or node_arrays.planetoid_sets(path)):
        source = _read_path(dataset.locate(), request)
        return replace(source, targets=list(dataset.targets) or source.targets)
    return _read_path(path, request)


def _read_path(path: Path, request: Request) -> Source:
    directed = request.directed or request.learned.get("directed", False)
    if path.name.startswith("ind.") and path.name.split(".")[1] in node_arrays.planetoid_sets(
        path.parent
    ):
        return node_arrays.read_planetoid(path.parent, path.name.split(".")[1], directed)
    if not path.exists():
        raise InputError(
            f"{path} does not exist. Check the path, or name a known data set: "
            f"{listing(known.DATASETS, 40)}."
        )
    if suffix_of(path) == ".zip" or tu.holds_tu(path):
        return tu.read(path)
    if path.is_dir():
        return _read_folder(path, request, directed)
    if suffix_of(path) == ".npz":
        return node_arrays.read_npz(path, directed)
    return molecules.read(read_table(path, "molecules"), request)


def _read_folder(path: Path, request: Request, directed: bool) -> Source:
    sets = node_arrays.planetoid_sets(path)
    if len(sets) == 1:
        return node_arrays.read_planetoid(path, sets[0], directed)
    if sets:
        choices = listing(path / f"ind.{name}" for name in sets)
        raise InputError(f"{path} holds several Planetoid sets. Choose from: {choices}.")
    edges, nodes = sorted(path.glob("edges.*")), sorted(path.glob("nodes.*"))
    if len(edges) == 1 and len(nodes) <= 1:
        return graph_tables.read(replace(request, data=None, edges=edges[0], nodes=nodes))
    raise InputError(
        f"{path} is not a TU or Planetoid folder, and holds no edges.csv and nodes.csv. Name its "
        "files with --edges and --nodes."
    )
