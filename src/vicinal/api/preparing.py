"""Read files once, into a store."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from vicinal.api import outputs
from vicinal.data import splits, store
from vicinal.data.encoding import named_columns
from vicinal.data.read import read
from vicinal.data.source import Request, as_list
from vicinal.data.tables import TableLike
from vicinal.errors import InputError
from vicinal.files import PathLike
from vicinal.memory import Size
from vicinal.training.runtime import using_machine


def prepare(
    data: TableLike = None,
    *,
    out: PathLike,
    target: str | Sequence[str] | None = None,
    task: str | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    memory: Size = None,
    **options: Any,
) -> Path:
    """Write a store, which any command takes as its data, and give its path.

    The files may be larger than memory. `target` and `split_column` become the store's defaults,
    and columns in `ignore` are left out of it. The other arguments are those of `fit`.
    """
    folder, targets = Path(out).expanduser(), [str(name) for name in as_list(target)]
    request = Request.of({"data": data, **options}, targets=targets, task=task)
    if request.feature:
        raise InputError(
            "A store keeps every column that is not ignored. Pass --feature to `train`."
        )
    if (folder / store.MANIFEST).exists() and not overwrite:
        raise InputError(
            f"{folder} already holds a store. Choose another --out, or pass --overwrite."
        )
    # A store would hide the tables beside it from a command that is given the folder.
    if folder.is_dir() and not store.holds_store(folder) and any(folder.glob("[!.]*.*")):
        raise InputError(f"{folder} holds other files. Choose a new or empty folder for --out.")
    outputs.check_folder(folder, (store.MANIFEST,), overwrite, request.files)
    with using_machine(threads=threads, most_memory=memory):
        source = read(request)
        targets = [source.items[name].name for name in targets] or source.targets
        dropped = [c for c in named_columns(request.ignore, source) if c.name not in targets]
        if request.split_column:
            dropped.append(marked := source.items[request.split_column])
            source = replace(source, parts=splits.read_parts(marked))
        source = replace(
            source,
            nodes=source.nodes.without(*dropped),
            edges=source.edges.without(*dropped),
            graphs=source.graphs.without(*dropped),
            targets=targets,
            dropped=[*source.dropped, *(column.name for column in dropped)],
        )
        store.write(source, folder, request.split)
    return folder
