"""The model file: safetensors, with versioned JSON in its metadata. Reading it runs no code."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from vicinal import __version__
from vicinal.errors import InputError
from vicinal.files import PathLike, reading, replacing

FORMAT = 3
"""Formats 1 and 2 differ only in having fewer fields, all of which have defaults."""


def _checksum(description: str, tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(description.encode())
    for name in sorted(tensors):
        digest.update(
            tensors[name].reshape(-1).view(torch.uint8).numpy().data
            if tensors[name].numel()
            else b""
        )
    return digest.hexdigest()


def write(path: PathLike, description: dict[str, Any], state: dict[str, Tensor]) -> None:
    tensors = {name: value.detach().cpu().contiguous().clone() for name, value in state.items()}
    text = json.dumps({"format": FORMAT, "written_by": __version__, **description})
    content = safetensors.torch.save(tensors, {"vicinal": text, "sha256": _checksum(text, tensors)})
    with replacing(path) as draft:
        draft.write_bytes(content)


def read(path: PathLike) -> tuple[dict[str, Any], dict[str, Tensor]]:
    path = Path(path).expanduser()
    if path.is_dir():
        path /= "model.vicinal"
    form = "a Vicinal model file (it is damaged, or is another kind of file)"
    with reading(path, form, safetensors.SafetensorError, KeyError, TypeError, RuntimeError):
        path.stat()
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            description = json.loads(metadata["vicinal"])
            if description["format"] > FORMAT:
                raise InputError(
                    f"{path} was written by a newer version of Vicinal, in model format "
                    f"{description['format']}; this one reads up to {FORMAT}. Upgrade Vicinal."
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata["sha256"] != _checksum(metadata["vicinal"], tensors):
            raise InputError(f"{path} is damaged: it does not match its checksum. Copy it again.")
    return description, tensors
