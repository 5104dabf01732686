"""Spreadsheets. A sheet is written out as text, so that its layout is read as a CSV file's is."""

import csv
import io
import logging
import re
from pathlib import Path
from typing import Any

from vicinal.data.table import name_words, plain_name
from vicinal.errors import InputError, listing, unknown
from vicinal.files import reading

log = logging.getLogger(__name__)

_NOTES = {"about", "info", "instructions", "legend", "metadata", "note", "notes", "readme"}
_NAME = re.compile(r"(?is)(.+\.(?:xlsx|xlsm|xlsb|xls|ods))(?:#(.+))?")
SEPARATOR = "\t"


def locate(path: Path) -> tuple[Path, str | None] | None:
    """The file and the sheet that `book.xlsx#Sheet` names; None if it is no workbook."""
    named = _NAME.fullmatch(path.name)
    if not named:
        return None
    # Web applications often export plain text under the ending `.xls`.
    file = path.with_name(named[1])
    with reading(file, "a workbook"), file.open("rb") as opened:
        return (file, named[2]) if opened.read(2) in (b"PK", b"\xd0\xcf") else None


def sheet_text(path: Path, wanted: str | None, role: str) -> tuple[str, str]:
    """A sheet's name for messages, and its text. `role` picks a sheet that is called so."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with reading(path, "a workbook", CalamineError), CalamineWorkbook.from_path(path) as book:
        tables = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        if wanted:
            names = [each.name for each in tables if each.name == wanted]
            names = names or [e.name for e in tables if plain_name(e.name) == plain_name(wanted)]
            if not names:
                raise unknown("sheet", wanted, [each.name for each in tables], str(path))
        else:
            names = [each.name for each in tables if each.visible == SheetVisibleEnum.Visible]
            names = [n for n in names if {role, role[:-1]} & set(name_words(n))] or names
        merges = path.suffix.lower() != ".ods"
        sheets = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in names]
    sheets = [sheet for sheet in sheets if sheet.height]
    if not sheets:
        raise InputError(f"{path} is empty. It needs at least a header row.")
    if len(sheets) > 1 and len(rest := [s for s in sheets if not _holds_notes(s)]) == 1:
        log.info(f"{path}: reading the sheet {rest[0].name!r}, as the others hold notes.")
        sheets = rest
    if len(sheets) > 1:
        raise InputError(
            f"Which sheet of {path} holds the {role}? Choose from "
            f"{listing(sheet.name for sheet in sheets)}, as in '{path}#{sheets[0].name}'."
        )
    rows: list[list[Any]] = sheets[0].to_python(skip_empty_area=False)
    # A cell that is merged over several rows holds for each of them.
    for (top, left), (bottom, _) in (sheets[0].merged_cell_ranges or []) if merges else []:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    text = io.StringIO()
    csv.writer(text, delimiter=SEPARATOR, lineterminator="\n").writerows(
        map(_as_shown, row) for row in rows
    )
    return f"{path}#{sheets[0].name}" if len(tables) > 1 else str(path), text.getvalue()


def _holds_notes(sheet: Any) -> bool:
    return plain_name(sheet.name) in _NOTES or sheet.height == 1


def _as_shown(cell: Any) -> Any:
    """A spreadsheet holds every number as a float, ids included."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
