"""Writing files so that a crash never leaves half of one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vicinal.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a temporary path to write to, and move it to `path` if nothing goes wrong."""
    path = Path(path).expanduser()
    with writing(path):
        if path.is_fifo() or path.is_char_device():
            yield path
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        # The name keeps its ending, from which writers choose their format.
        draft = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
        try:
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def remove_drafts(path: Path) -> None:
    """Delete what a process that was killed in `replacing` left of this file."""
    for draft in path.parent.glob(f".{'[0-9a-f]' * 8}.{path.name}"):
        draft.unlink(missing_ok=True)


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


@contextmanager
def reading(path: PathLike, form: str, *failures: type[Exception]) -> Iterator[None]:
    """Turn a failure to open `path`, or to parse it as `form`, into a message that names it."""
    unreadable: tuple[type[Exception], ...] = (OSError, EOFError, ValueError, *failures)
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{error.filename or path} does not exist. Check the path.") from None
    except unreadable as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"Cannot read {path} as {form}: {cause}.") from None
