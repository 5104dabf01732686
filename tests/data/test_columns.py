"""Features, targets and splits."""

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from vicinal import InputError
from vicinal.data import splits
from vicinal.data.features import Schema, side_by_side
from vicinal.data.table import Column
from vicinal.data.tables import read_table
from vicinal.data.targets import fit_target

N = 60
RNG = np.random.default_rng(0)


def schema(values, name="c", seen=None, **options):
    table = read_table({name: values, "filler": 0}, "nodes")
    seen = np.ones(table.length, bool) if seen is None else np.array(seen)
    return Schema.fit(table.without(table["filler"]), seen, **options)


def encoded(fitted, values):
    return side_by_side(fitted.encode(read_table({"c": values, "filler": 0}, "nodes")))


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("size", RNG.normal(size=N).astype(str), "number"),
        ("views", RNG.choice(10**6, N), "number"),
        ("country", RNG.choice(["US", "NA", ""], N), "category"),
        ("zip", RNG.choice(["02134", "10001", "94110"], N), "category"),
        ("store_id", RNG.integers(5, size=N), "category"),
        ("bio", [f"likes thing {k}" for k in range(N)], "text"),
        ("day", [f"2024-01-{1 + k % 28:02d}" for k in range(N)], "date"),
        ("tags", [[k, k + 5, 99][: 1 + k % 3] for k in range(N)], "sparse"),
        ("counts", [[0, 0, k] for k in range(N)], "3 numbers"),
        ("customerID", RNG.choice(10**9, N), "left out: it looks like an id"),
        ("row", np.arange(N), "left out: it looks like an id"),
        ("email", [f"u{k}@x.org" for k in range(N)], "left out: it looks like an id"),
        ("same", ["a"] * N, "left out"),
    ],
)
def test_column_kinds(name, values, kind):
    assert schema(values, name).describe()[name].startswith(kind)


def test_statistics_come_from_the_training_rows_alone():
    fitted = schema(["1", "3", "", "1000"], seen=[True, True, True, False])
    assert encoded(fitted, ["2", "4", "", "1e300"]).tolist() == [[0, 0], [2, 0], [0, 1], [30, 0]]


def test_categories_ignore_case_and_keep_na():
    fitted = schema(["US", "us ", "NA", ""])
    assert encoded(fitted, ["Us", "NA", "", "JP"]).tolist() == [[0, 1], [1, 0], [0, 0], [0, 0]]


def test_a_few_stray_cells_among_numbers_are_reported(caplog):
    fitted = schema([*map(str, RNG.normal(size=N)), "unknown"])
    assert encoded(fitted, ["1", "unknown"])[1].tolist() == [0, 1]
    assert "row 2, column 'c': 'unknown'" in caplog.text
    with pytest.raises(InputError, match="'red' is not a finite number"):
        encoded(fitted, ["red", "blue"])


def test_feature_indices_stay_sparse_however_large():
    values = [[10**12 + k, 7, 7][: 2 + k % 2] for k in range(300)]
    matrix = encoded(schema(values), values)
    assert sp.issparse(matrix)
    assert (matrix.shape, matrix.sum()) == ((300, 301), 600)


def test_a_copy_of_the_target_is_left_out_unless_wanted():
    y = RNG.integers(3, size=N)
    options = {"targets": [Column("y", pa.array(y))]}
    recoded = np.array(["p", "q", "r"])[y]
    assert "the target 'y'" in schema(recoded, **options).left_out["c"]
    assert schema(recoded, **options, wanted=["c"]).encoders
    assert schema(np.minimum(y, 1), **options).encoders
    amounts = RNG.normal(size=N)
    assert schema(amounts, targets=[Column("y", pa.array(amounts))]).left_out
    assert schema(amounts, targets=[Column("y", pa.array(amounts[::-1]))]).encoders


@pytest.mark.parametrize(
    ("values", "described"),
    [
        (["b", "B", "a", "b", "", "nan"], "2 classes (a, b)"),
        (["EU", "NA", "EU"], "2 classes (EU, NA)"),
        (["yes", "NA", "no"], "2 classes (no, yes)"),
        (["1.0", "0", "1", "1", "NA"], "2 classes (0, 1)"),
        (["10", "9", "8"] * 3, "3 classes (8, 9, 10)"),
        (["1.5", "2", "3"], "a number"),
        ([str(k * k) for k in range(30)], "a number"),
        (["a|b", "b", "c"], "any of 3 labels (a, b, c)"),
        (["Paris, FR", "Rome, IT"], "2 classes (Paris, FR, Rome, IT)"),
    ],
)
def test_target_kinds(values, described):
    assert fit_target(Column("y", pa.array(values)), None).describe() == described


def test_a_stray_cell_in_a_numeric_target_is_refused():
    column = Column("y", pa.array([*(f"{k}.5" for k in range(20)), "<1"]))
    with pytest.raises(InputError, match=r"row 21.*'<1'"):
        fit_target(column, None).encode(column)


@given(st.lists(st.integers(1, 200), min_size=1, max_size=6), st.integers(0, 9))
def test_splits_are_stratified_and_train_on_every_class(sizes, seed):
    strata = np.repeat(np.arange(len(sizes)), sizes)
    items = np.arange(len(strata))
    split = splits.Splitter(items, strata).random(seed)
    assert sorted(np.concatenate(split)) == items.tolist()
    assert set(strata[split.train]) == set(strata)
    assert (
        np.abs(np.bincount(strata[split.test], minlength=len(sizes)) - 0.15 * np.array(sizes)).max()
        < 3
    )
    assert all(map(np.array_equal, split, splits.Splitter(items, strata).random(seed)))


def test_a_group_stays_on_one_side_and_seeds_differ():
    items = np.arange(300)
    first, second = (splits.Splitter(items, items % 2, items // 3).random(seed) for seed in (0, 1))
    assert sum(len(set(part // 3)) for part in first) == 100
    assert set(first.test) != set(second.test)
