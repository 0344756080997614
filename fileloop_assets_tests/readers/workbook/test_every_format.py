"""What holds for every format and writer."""

import datetime as dt
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fileloop_assets.errors import BadFile
from fileloop_assets.readers.grid import CellKind
from fileloop_assets.readers.workbook import SheetInfo, is_workbook, open_workbook
from fileloop_assets.settings.reading import Limits
from fileloop_assets_tests.readers.workbook.books import Sheet, grid, rows

KNOWN = [
    ("00042", "00042", CellKind.TEXT),
    ("731904826551203987", "731904826551203987", CellKind.TEXT),
    ("1.10", "1.10", CellKind.TEXT),
    ("NULL", "NULL", CellKind.TEXT),
    ("  R&D <北京>\n&amp; 😀 ", "  R&D <北京>\n&amp; 😀 ", CellKind.TEXT),
    (7, "7", CellKind.NUMBER),
    (-12.34, "-12.34", CellKind.NUMBER),
    (0.123456789012, "0.123456789012", CellKind.NUMBER),
    (2.5e-10, "0.00000000025", CellKind.NUMBER),
    (1.5e22, "15000000000000000000000", CellKind.NUMBER),
    (0, "0", CellKind.NUMBER),
    (True, "true", CellKind.OTHER),
    (False, "false", CellKind.OTHER),
    (dt.date(2024, 5, 6), "2024-05-06", CellKind.DATE),
    (dt.datetime(2024, 5, 6, 8, 30), "2024-05-06 08:30:00", CellKind.DATE),
    (dt.datetime(1950, 5, 6, 23, 59, 59, 250_000), "1950-05-06 23:59:59.250", CellKind.DATE),
    (dt.time(8, 30), "08:30:00", CellKind.OTHER),
    (dt.time(0, 0), "00:00:00", CellKind.OTHER),
    (dt.timedelta(hours=36, seconds=5), "36:00:05", CellKind.OTHER),
    (dt.timedelta(days=100), "2400:00:00", CellKind.OTHER),
]


@pytest.mark.parametrize("from_1904", [False, True])
def test_a_mixed_column_keeps_each_value_and_its_kind(write, path, from_1904):
    found = grid(write(path, Sheet([[value] for value, _, _ in KNOWN]), from_1904=from_1904))
    assert list(zip(found.cells["A"], found.kinds["A"], strict=True)) == [k[1:] for k in KNOWN]
    assert found.from_1904 == from_1904
    assert is_workbook(path.read_bytes()[:8])


def test_positions_count_from_a1(write, path):
    write(path, Sheet([[], [], [None, "a", *[None] * 26, 1], [None, None, "b"]]))
    found = grid(path)
    assert found.cells.shape == found.kinds.shape == (4, 29)
    assert (found.cells["B"][2], found.cells["AC"][2], found.cells["C"][3]) == ("a", "1", "b")
    assert sum(found.cells.null_count().row(0)) == 4 * 29 - 3


def test_sheets_are_listed_with_their_visibility_and_read_by_name(write, path):
    write(path, Sheet([["old"]], "Old", hidden=True), Sheet([], "Empty"), Sheet([["x"]], "R&D 北"))
    book = open_workbook(path, Limits())
    assert book.sheets == (SheetInfo("Old", False), ("Empty", True), ("R&D 北", True))
    assert [book.has_data(sheet.name) for sheet in book.sheets] == [True, False, True]
    assert [book.grid(sheet.name).cells.rows() for sheet in book.sheets] == [
        [("old",)],
        [],
        [("x",)],
    ]


def test_merged_ranges_are_reported_and_not_spread(write, path):
    merged = ((0, 0, 1, 0), (0, 1, 0, 2))
    found = grid(write(path, Sheet([["north", "Q1"], [None, 1, 2]], merged=merged)))
    assert found.merged == merged
    assert found.cells.rows() == [("north", "Q1", None), (None, "1", "2")]


def test_the_limit_on_cells_is_exact_and_names_its_setting(write, path):
    write(path, Sheet([[1, 2, 3]] * 4))
    assert len(rows(path, sheet_cells=12)) == 4
    with pytest.raises(BadFile, match=r'"Data".* C4.*limits\.sheet_cells to at least 12\.'):
        grid(path, sheet_cells=11)


def test_the_limit_on_unpacked_size_names_its_setting(write, path):
    with pytest.raises(BadFile, match=r"raise limits\.unpacked_mb to 1\."):
        grid(write(path, Sheet([[1]])), unpacked_mb=0.0005)


def test_a_file_that_is_cut_off_is_refused(write, path):
    whole = write(path, Sheet([["a", 1]] * 50)).read_bytes()
    for length in (8, 100, 600, len(whole) // 2, len(whole) - 200):
        path.write_bytes(whole[:length])
        with pytest.raises(BadFile, match="damaged or cut off"):
            grid(path)


def _to_the_second(value):
    return value.replace(microsecond=0)


VALUES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**53), 2**53),
    # The xlsx writers store 16 digits at most.
    st.floats(-1e300, 1e300, allow_subnormal=False).map(lambda number: float(f"{number:.15g}")),
    st.text("ab 01.,&<>\"';/é北😀\n", min_size=1).filter(str.strip),
    st.dates(dt.date(1900, 3, 1)),
    st.datetimes(dt.datetime(1900, 3, 1)).map(_to_the_second),
    st.times().map(_to_the_second),
)


def _expected(value):
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{Decimal(repr(value)).normalize():f}" if value else "0"
    return str(value).lower().removesuffix(" 00:00:00")


@settings(max_examples=25)
@given(st.lists(st.lists(VALUES, min_size=4, max_size=4), max_size=8))
def test_any_table_comes_back_as_written(write, path, table):
    table.append(["end"] * 4)
    assert rows(write(path, Sheet(table))) == [list(map(_expected, row)) for row in table]


@pytest.mark.parametrize("from_1904", [False, True])
@pytest.mark.parametrize("stray", [[], ["NA"], ["NaN"]])
def test_columns_of_one_kind_under_a_header_keep_each_value(write, path, from_1904, stray):
    known = [one for one in KNOWN if not isinstance(one[0], dt.timedelta)]
    table = [[f" {at}" for at in range(len(known))], [value for value, _, _ in known]]
    found = grid(write(path, Sheet([*table, stray * len(known)]), from_1904=from_1904))
    assert found.cells.row(0) == tuple(table[0])
    assert list(zip(found.cells.row(1), found.kinds.row(1), strict=True)) == [k[1:] for k in known]
    assert found.cells.rows()[2:] == [(text,) * len(known) for text in stray]
