"""Workbooks, JSON Lines, and tables without a header or with rows that are not data."""

import datetime
import gzip
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from helpers import write

from vicinal import InputError
from vicinal.data import cells
from vicinal.data.encoders import Category
from vicinal.data.read import read
from vicinal.data.source import Request
from vicinal.data.table import Column
from vicinal.data.tables import read_table
from vicinal.data.targets import Classes

ROWS = [["id", "size"], ["a", 1], ["b", 2.5], ["c", 3]]
CLEAN = "id,size\na,1\nb,2.5\nc,3\n"
EXPECTED = {"id": ["a", "b", "c"], "size": ["1", "2.5", "3"]}


def cells_of(source, role="nodes"):
    return {column.name: column.text.to_pylist() for column in read_table(source, role)}


def workbook(merged=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
        if merged:
            sheet.merge_cells(merged)
    book.save("t.xlsx")
    return "t.xlsx"


def test_a_sheet_keeps_its_values_and_row_numbers():
    rows = [
        ["Accounts"],
        [],
        [None, "id", "joined", "paid", "share", "note", "team"],
        [None, "007", datetime.date(2024, 2, 1), True, 1.234567890123e-7, 'a\t"b"\nc', "red"],
        [None, 12345678901, datetime.datetime(2024, 2, 3, 12), False, 1200, None, None],
    ]
    assert cells_of(workbook("G4:G5", data=rows)) == {
        "id": ["007", "12345678901"],
        "joined": ["2024-02-01", "2024-02-03 12:00:00"],
        "paid": ["True", "False"],
        "share": ["1.234567890123e-07", "1200"],
        "note": ['a\t"b"\nc', ""],
        "team": ["red", "red"],
    }
    assert read_table("t.xlsx", "nodes")["id"].where(0) == "t.xlsx, row 4, column 'id'"


def test_the_sheet_is_chosen_only_where_there_is_no_doubt():
    other = [["x", "y"], [1, 2]]
    assert cells_of(workbook(Notes=other, Empty=[], hidden=other, Sheet1=ROWS)) == EXPECTED
    assert cells_of(workbook(Edges=other, Nodes=ROWS)) == EXPECTED
    assert cells_of("t.xlsx", "edges") == {"x": ["1"], "y": ["2"]}
    with pytest.raises(InputError, match=r"Which sheet .* May, June, as in 't.xlsx#May'"):
        cells_of(workbook(May=other, June=ROWS))
    assert cells_of("t.xlsx#june") == EXPECTED
    with pytest.raises(InputError, match="No sheet 'July'"):
        cells_of("t.xlsx#July")


def test_text_under_a_workbook_ending():
    assert cells_of(write("t.xls", CLEAN)) == EXPECTED
    with pytest.raises(InputError, match="as a workbook"):
        cells_of(write("t.xlsx", "PK damaged"))


LINES = '{"id": "a", "size": 1}\n{"size": 2.5, "id": "b"}\n{"id": "c", "size": 3}\n'


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("t.jsonl", LINES, "utf-8"),
        ("t.json", LINES, "utf-8-sig"),
        ("t.ndjson", LINES.replace("\n", "\r\n \r\n"), "utf-16"),
        ("t.jsonl", LINES.replace("2.5", '"2.5"'), "utf-8"),
        ("t.jsonl", "[" + LINES.replace("}\n{", "},\n{") + "]", "utf-8"),
    ],
)
def test_json_lines(name, text, encoding):
    assert cells_of(write(name, text, encoding)) == EXPECTED


@pytest.mark.parametrize("ids", [['"2024-01-01"', '"2024-01-02"'], [str(2**64), str(2**64 + 1)]])
def test_json_lines_keep_ids_as_written(ids):
    Path("t.jsonl.gz").write_bytes(gzip.compress("\n".join(f'{{"id": {i}}}' for i in ids).encode()))
    assert cells_of("t.jsonl.gz") == {"id": [each.strip('"') for each in ids]}


def test_a_bad_json_line_is_named():
    with pytest.raises(InputError, match="row 5 is not a JSON record"):
        cells_of(write("t.jsonl", LINES + "\n{oops}\n"))


@pytest.mark.parametrize(
    "text",
    [
        "A17,A30\nA2,A5\nA6,A9\n",
        "a,NA,y\nb,2,y\nc,3,y\n",
        "a;1,5\nb;NA\nc;2,25\n",
        "a,2024-01-05\nb,2023-11-01\nc,2022-01-09\n",
        "a,shipped from the port,1.5\nb,late,2\nc,lost,3\n",
    ],
)
def test_a_first_row_of_data_is_no_header(text):
    table = read_table(write("t.csv", text), "nodes")
    assert (table.has_header, table.length) == (False, 3)


@pytest.mark.parametrize(
    "text", ["CCO\nCCN\nc1ccccc1\n", "CCO ethanol\nCCN amine\nc1ccccc1 benzene\n", "CCO\n"]
)
def test_a_list_of_molecules_keeps_its_first(text):
    source = read(Request(data=write("t.smi", text)))
    assert source.keys[0].text.to_pylist() == [line.split()[0] for line in text.splitlines()]


def test_a_column_named_like_a_molecule_is_still_a_header():
    source = read(Request(data=write("t.csv", "mol,C\nCCO,1\nCCN,2\n")))
    assert list(source.graphs.columns) == ["C", "(smiles)"]


@pytest.mark.parametrize(
    ("text", "reported"),
    [
        (CLEAN.replace("size\n", "size\n,kg\n"), "row 2 holds units"),
        (CLEAN.replace("size\n", "size\n,-\n"), "row 2 holds units"),
        (CLEAN.replace("b,", "\ufeffid,size\nb,"), "row 3 holds the header again"),
        (CLEAN + "\nSource: the annual survey\n", "row 6 holds a note"),
        (CLEAN + "Total,6.5\n\n* Sizes are rounded.\n", "holds a total"),
        (CLEAN.replace("b,", "b\0\0,"), ""),
    ],
)
def test_rows_that_are_not_data(text, reported, caplog):
    assert cells_of(write("t.csv", text)) == EXPECTED
    assert reported in caplog.text


@pytest.mark.parametrize(
    "text",
    ["id,size\na,big\nb,2\nc,3\n", "id,size\na,1\nb,2\n\nNew York,\n", "id,n\nid,1\nb,2\nc,3\n"],
)
def test_odd_rows_of_data_stay(text):
    assert read_table(write("t.csv", text), "nodes").length == 3


def test_a_spreadsheet_serial_number_is_a_date():
    parsed = cells.dates(Column("d", pa.array(["2024-01-31", "45322", "45322.5", "7"])), None)
    np.testing.assert_array_equal(parsed.values, [19753, 19753, 19753.5, np.nan])


def test_a_full_stop_makes_no_new_class():
    column = Column("plan", pa.array(["plus", "plus.", "plus", "pro"]))
    assert Classes.fit(column).classes == ["plus", "pro"]
    assert Category("plan", ["plus", "pro."]).encode(column).indices.tolist() == [0, 0, 0, 1]
