"""Text tables as people save them: any usual separator, with titles, comments and empty rows."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.csv

from vicinal.data.cells import NO_VALUE
from vicinal.data.spooling import ColumnSpool
from vicinal.data.table import name_words
from vicinal.errors import InputError

_SEPARATORS = "\t", ",", ";", "|", " "
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 200, 1 << 22
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_BINARY = re.compile(r"\A[^\n\r]*\0|[\x01-\x08]")
_BLANKS = {*NO_VALUE, "na"}
_HEADER_WORDS = {"id", "node", "source", "src", "from", "smiles"}

IsData = Callable[[list[str]], bool]
"""Whether a column's first cells are values that the caller knows, so that none is a header."""


@dataclass(frozen=True)
class Cells:
    """A table's cells as text. `first_line` numbers the first row as a spreadsheet would."""

    names: list[str] | None
    columns: list[pa.Array]
    first_line: int
    separator: str


def parse(
    blocks: Iterator[str], file: str, is_data: IsData | None = None, separator: str | None = None
) -> Cells:
    """Blocks end with a whole row, and the first shows whatever is not given of the layout."""
    text = next(blocks, "")
    if "\0" in text[:_SAMPLE_CHARACTERS] and _BINARY.search(text, 0, _SAMPLE_CHARACTERS):
        raise InputError(f"{file} is not a text table. Save it as CSV, TSV, xlsx or Parquet.")
    # Fixed-width exports pad their text with NULs.
    text, blocks = text.replace("\0", ""), (block.replace("\0", "") for block in blocks)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.startswith("```"):
        text = re.sub(r"(?m)^```.*$", "", text)
    sample = text[:_SAMPLE_CHARACTERS]
    separator = separator or _separator(sample)
    rows = _sample_rows(sample, separator)
    skipped = _rows_above_table(rows, separator)
    if skipped == len(rows):
        raise InputError(f"{file} is empty. It needs at least a header row.")
    first, body = rows[skipped], [row for row in rows[skipped + 1 :] if any(row)]
    tops = itertools.zip_longest(first, *body, fillvalue="")
    named = _is_header(first, body) and not (is_data and any(is_data(list(top)) for top in tops))
    spools, above, line = (
        [ColumnSpool(len(first)) for _ in first],
        skipped + named,
        skipped + named + 1,
    )
    for number, block in enumerate(itertools.chain([text], blocks)):
        columns = _columns(block, separator, 0 if number else above, len(first), file, line)
        for spool, values in zip(spools, columns, strict=True):
            spool.add(values)
        line += len(columns[0])
    return Cells(first if named else None, [s.finish() for s in spools], above + 1, separator)


def _separator(sample: str) -> str:
    if stated := re.match(r'"?sep=(.)"?\n', sample):
        return stated[1]
    best = max(_SEPARATORS, key=lambda each: _regularity(sample, each))
    return best if _regularity(sample, best)[0] else "\t"


def _reader(text: str, separator: str) -> Iterator[list[str]]:
    if separator == " ":
        text = re.sub(r"(?m)^ +| +$", "", text)
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _sample_rows(sample: str, separator: str) -> list[list[str]]:
    rows = []
    try:
        for row in itertools.islice(_reader(sample, separator), _SAMPLE_ROWS):
            rows.append([cell.strip() for cell in row])
    except csv.Error:
        pass  # A wrong separator can make one cell of the rest of the file.
    return rows


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith(("#", "%", "sep="))


def _regularity(sample: str, separator: str) -> tuple[float, bool, bool]:
    """How much the text looks like a table under this separator; 0 if it gives one column."""
    rows = [row for row in _sample_rows(sample, separator) if any(row)]
    rows = [row for row in rows if not _is_comment(row)] or rows
    if not rows:
        return 0, False, False
    width, count = Counter(map(len, rows)).most_common(1)[0]
    if width == 1 and len(rows[0]) > 1 and separator != " ":
        # Rows typed without their trailing blank cells.
        return 0.5, False, False
    if width == 1 or (separator == " " and len(rows[0]) == 1):
        return 0, False, False
    # Spaces also stand inside cells, and commas inside numbers, so each yields in a tie.
    return count / len(rows) - 0.3 * (separator == " "), separator != " ", separator != ","


def _rows_above_table(rows: list[list[str]], separator: str) -> int:
    """Count the titles, comments and empty rows before the first row that fills the table."""
    counts = [sum(map(bool, row)) for row in rows]
    used = [row for row in rows if any(row) and not _is_comment(row)]
    if not used:
        return next((index for index, count in enumerate(counts) if count), len(rows))
    usual = Counter(map(len, reversed(used))).most_common(1)[0][0]
    # A header names nearly every column that the rows below it fill.
    fullest = min(usual, max(sum(map(bool, row)) for row in used))
    for index, row in enumerate(rows):
        if not counts[index] or len(row) < min(usual, 2) or (len(row) < usual - 1):
            continue
        below = rows[index + 1 :]
        if below and len(row) < usual and (not any(below[0]) or _is_header(below[0], below[1:])):
            continue
        if below and counts[index] < counts[index + 1] and _groups_columns(row, below):
            continue
        complete = separator != " " and len(row) == counts[index] == usual > 1
        if _is_comment(row) and not (complete and _names(row)):
            continue
        title = counts[index] == 1 and row[0] and fullest > 1
        labelled = row[0].endswith(":") and counts[index] <= 2
        if not (title or labelled) and 2 * counts[index] >= fullest:
            return index
    return next(index for index, count in enumerate(counts) if count)


def _groups_columns(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row names groups of columns, as merged cells above the real header do."""
    worded = not any(map(_NUMBER.fullmatch, below[0]))
    counted = any(_NUMBER.fullmatch(cell) for later in below[1:] for cell in later)
    return bool(row[0]) and worded and counted and _is_header(below[0], below[1:])


def _names(row: list[str]) -> bool:
    """Whether a comment is really a header, such as `# FromNodeId  ToNodeId` or `#,name`."""
    return all(":" not in cell and len(cell.split()) <= 2 for cell in row)


def _is_header(first: list[str], body: list[list[str]]) -> bool:
    """Whether a row differs in kind from those below it."""
    numeric = [bool(_NUMBER.fullmatch(cell)) for cell in first]
    # A sentence with `from` in it names no column.
    names = (name_words(cell) for cell in first if not re.search(r"\d", cell))
    if any(len(words) <= 3 and set(words) & _HEADER_WORDS for words in names):
        return True
    if all(numeric):
        return False
    heads, coded = [], False
    for place, cell in enumerate(first):
        below = [row[place] for row in body if place < len(row)]
        below = [each for each in below if each.lower() not in _BLANKS]
        if cell.lower() in _BLANKS or not below:
            continue
        if all(map(_NUMBER.fullmatch, below)):
            heads.append(numeric[place])
        # Codes and dates, such as `A017` above `A230`.
        coded |= bool(re.search(r"\d", cell)) and all(_form(each) == _form(cell) for each in below)
    if heads:
        return not all(heads)
    seen = {cell for row in body if row != first for cell in row}
    return not (coded or any(cell in seen for cell in first if cell))


def _form(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _columns(
    text: str, separator: str, skipped: int, width: int, file: str, line: int
) -> list[pa.Array]:
    names = [str(place) for place in range(width)]
    # Arrow is many times faster, but takes only tables whose rows are all complete and quoted
    # by the book.
    if separator != " " and f'{separator} "' not in text and text.count('"') % 2 == 0:
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(text.encode()),
                pyarrow.csv.ReadOptions(column_names=names, skip_rows=skipped, block_size=1 << 22),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, newlines_in_values='"' in text, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
            return [column.combine_chunks() for column in table.columns]
        except pa.ArrowInvalid:
            pass
    rows: list[list[str]] = []
    # A quote that is never closed swallows the rest of the file, and this last row with it.
    reader = _reader(text.removesuffix("\n") + "\nend", separator)
    try:
        for row in itertools.islice(reader, skipped, None):
            if any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"{file}, row {line + len(rows)} has {len(row)} cells, but the table "
                    f"has {width} columns. Put quotes around a cell that holds {separator!r}."
                )
            rows.append(row[:width] + [""] * (width - len(row)))
    except csv.Error:
        rows.append([])
    if not rows or rows.pop()[:1] != ["end"]:
        raise InputError(f"{file}, row {line + len(rows)} opens a quote and never closes it.")
    return [pa.array([row[place] for row in rows], pa.large_string()) for place in range(width)]
