import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import write

from vicinal import InputError
from vicinal.data import cells
from vicinal.data.table import Column
from vicinal.data.tables import read_table

CLEAN = "id,name,size\n007,Zoë,1\n7,NA,\n8,b c,3\n"
EXPECTED = {"id": ["007", "7", "8"], "name": ["Zoë", "NA", "b c"], "size": ["1", "", "3"]}
FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "spaces": CLEAN.replace(",", " , "),
    "title": "Accounts, 2024\n\n" + CLEAN,
    "padded title": "Accounts,,\n,,\n" + CLEAN,
    "grouped header": "Who,,Size\n" + CLEAN,
    "totals": CLEAN + "Total,,4\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "comments": "# made by: a script, today\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n7", "\n\n,,\n7") + ",,\n\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "short rows": CLEAN.replace("NA,", "NA"),
    "quoted": "".join(
        ",".join(f'"{c}"' for c in line.split(",")) + "\n" for line in CLEAN.splitlines()
    ),
}


def cells_of(source):
    return {column.name: column.text.to_pylist() for column in read_table(source, "nodes")}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_layouts(text):
    assert cells_of(write("t.csv", text)) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(encoding):
    assert cells_of(write("t.csv", CLEAN, encoding)) == EXPECTED


def test_containers():
    frame = pd.DataFrame(EXPECTED | {"size": [1, np.nan, 3]})
    frame.to_parquet("t.parquet")
    frame.to_json("t.json", orient="records")
    Path("t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    for source in (
        "t.parquet",
        "t.json",
        "t.csv.gz",
        frame,
        frame.set_index("id"),
        pa.table(frame),
    ):
        assert cells_of(source) == EXPECTED


def test_a_table_without_a_header_loses_no_row():
    expected = {"column_1": ["1", "2"], "column_2": ["2", "30"]}
    for text in ("1,2\n2,30\n", "# two edges\n1 2\n 2  30\n"):
        assert cells_of(write("t.txt", text)) == expected


def test_a_repeated_column_name_keeps_both():
    assert cells_of(write("t.csv", "a,a\n1,2\n")) == {"a": ["1"], "a.1": ["2"]}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "id,a\n1,2\n2,3\n3,4,5\n", "row 4 has 3 cells"),
        ("t.csv", 'id,a\n1,"2\n2,3\n', "row 2 opens a quote"),
        ("t.csv", "PK\0\0", "not a text table"),
        ("t.csv.gz", "id", "Cannot read t.csv.gz"),
        ("t.parquet", "id", "as Parquet"),
        ("t.json", "{", "as JSON"),
        ("t.json", '{"a": [1], "a": [2]}', "'a' twice"),
    ],
)
def test_damaged_files_are_named(name, text, message):
    with pytest.raises(InputError, match=message):
        read_table(write(name, text), "nodes")


@pytest.mark.parametrize(
    ("written", "semicolons", "expected"),
    [
        (["1.5", "-2e3", "NA", ""], False, [1.5, -2000, np.nan, np.nan]),
        (["1,234.5", "$20", "(3)", "50%"], False, [1234.5, 20, -3, 0.5]),
        (["1.234,5", "2,25 €", "\N{MINUS SIGN}1"], False, [1234.5, 2.25, -1]),
        (["1,234", "5"], False, [1234, 5]),
        (["1,234", "5"], True, [1.234, 5]),
        (["\N{FULLWIDTH DIGIT ONE}.5"], False, [1.5]),
        (["0,123", "1,234"], False, [0.123, 1.234]),
        (["1.200", "950"], True, [1200, 950]),
        (["1.25", "950"], True, [1.25, 950]),
    ],
)
def test_numbers(written, semicolons, expected):
    parsed = cells.numbers(Column("n", pa.array(written), decimal_comma=semicolons))
    np.testing.assert_allclose(parsed.values, expected)
    assert not parsed.unread.any()


@pytest.mark.parametrize(
    "written",
    [
        ["1970-02-01", "1970-01-13"],
        ["01/02/1970", "13/01/1970"],
        ["2/1/1970", "1/13/1970"],
        ["1 Feb 1970", "January 13, 1970"],
        ["1970-02-01T01:00:00+01:00", "13.01.1970"],
    ],
)
def test_dates(written):
    column = Column("d", pa.array(written))
    assert cells.looks_like_dates(column)
    assert cells.dates(column, cells.day_first(column)).values.tolist() == [31, 12]


def test_ambiguous_dates_are_refused():
    with pytest.raises(InputError, match=r"row 1.*'01/02/2024'.*day or the month"):
        cells.day_first(Column("d", pa.array(["01/02/2024", "03/04/2024"])))
