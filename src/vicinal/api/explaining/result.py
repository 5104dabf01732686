"""An explanation, as text, in a notebook and in files."""

import itertools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from vicinal.api import outputs
from vicinal.api.explaining.pictures import escaped, printable
from vicinal.data.tables import suffix_of
from vicinal.errors import InputError
from vicinal.files import PathLike, replacing
from vicinal.text import columns

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Explanation:
    """What `explain` returns.

    Attributes:
        table: `kind`, `name`, `to` (an edge's other end), `detail` and `effect`.
        prediction: The class or label that is explained, or the number.
        probability: That of the class or label.
        summary: What was explained, and its prediction, in a line.
        unit: What the effects are changes in.
        notes: Whatever limits this explanation.
        picture: An SVG document.
        inputs: The files and folders that were read, whose contents `save` will not replace.
    """

    table: "DataFrame"
    target: str
    prediction: str | float
    probability: float | None
    summary: str
    unit: str
    notes: list[str]
    picture: str
    inputs: list[str]

    def save(self, out: PathLike | None = None) -> Path:
        """Write the table to `out` and the picture beside it, and give the picture's path.

        A name that ends in `.svg` takes the picture alone. Only a file that `out` names is
        replaced: otherwise the picture gets a number.
        """
        stem = Path("explanation")
        if out is not None:
            path = Path(out).expanduser()
            self._require_not_an_input(path)
            if path.suffix.lower() == ".svg":
                return self._save_picture(path)
            if (suffix := suffix_of(path)) in (".png", ".jpg", ".jpeg", ".pdf", ".html"):
                raise InputError(
                    f"Cannot write {path}. End --out in .csv, .tsv or .parquet for the table and "
                    "the picture, or in .svg for the picture alone."
                )
            outputs.write_tables([self.table], path)
            if path.is_file():
                kept = path.name.lower().rfind(suffix)
                stem = path.with_name(path.name[:kept])
        names = (Path(f"{stem}{f'-{n}' * (n > 1)}.svg") for n in itertools.count(1))
        return self._save_picture(next(itertools.filterfalse(os.path.lexists, names)))

    def _require_not_an_input(self, path: Path) -> None:
        outputs.require_not_an_input(path, list(self.inputs))
        folders = {Path(own).expanduser().resolve() for own in self.inputs}
        if path.exists() and path.resolve().parent in folders:
            raise InputError(
                f"{path} is in a folder that was read as DATA, so it may be one of the inputs. "
                "Choose another name for --out."
            )

    def _save_picture(self, path: Path) -> Path:
        with replacing(path) as draft:
            draft.write_text(self.picture, "utf-8")
        return path

    def __repr__(self) -> str:
        lines = [printable(self.summary)]
        if len(self.table):
            shown = self.table.loc[:, (self.table != "").any()]
            rows = [
                [*map(printable, texts), f"{effect:+.3g}"]
                for *texts, effect in shown.itertuples(index=False)
            ]
            lines += [printable(f"An effect is what a part adds to {self.unit}."), ""]
            lines += [columns([list(shown.columns), *rows])]
        return "\n".join([*lines, *[""] * bool(self.notes), *map(printable, self.notes)])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escaped(note)}</p>" for note in self.notes)
        return f"<div>{self.picture}{notes}{self.table.to_html(index=False)}</div>"
