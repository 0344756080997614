import subprocess
import sys
from datetime import datetime
from decimal import Decimal

import pytest

from fileloop_assets_tests.shaping.loading import good, load, one_column, refusal

LONG = "731904826551203987"


def table(kind):
    return {"k": "text", "v": kind}


def files(*texts):
    return {f"{at}.csv": one_column(text) for at, text in enumerate(texts)}


@pytest.mark.parametrize(
    ("texts", "kind", "values"),
    [
        (["1", "2.5"], "double", [1, 2.5]),
        ([LONG, "2.5"], "text", [LONG, "2.5"]),
        (["1.10", "x", "NA"], "text", ["1.10", "x", "NA"]),
        (["NA", "", "7"], "bigint", [None, None, 7]),
        (
            ["2024-01-31", "2024-01-31 01:00"],
            "timestamp",
            [datetime(2024, 1, 31, h) for h in (0, 1)],
        ),
    ],
)
def test_a_new_column_is_typed_on_all_the_waiting_files(tmp_path, texts, kind, values):
    loaded = good(tmp_path, files(*texts))
    assert (loaded.types["v"], loaded.column("v")) == (kind, values)


@pytest.mark.parametrize(
    ("before", "text", "after"),
    [
        ("bigint", "2.5", "double"),
        ("date", "2024-01-31 08:30", "timestamp"),
        ("blank", "7", "bigint"),
        ("blank", "n/a", "blank"),
        ("double", "7", "double"),
        ("boolean", "n/a", "boolean"),
        ("text", "1.10", "text"),
        ("text", "03/04/2024", "text"),
    ],
)
def test_a_stored_type_stays_or_widens(tmp_path, before, text, after):
    loaded = good(tmp_path, one_column(text), stored=table(before))
    assert loaded.types["v"] == after
    assert after != "text" or loaded.column("v") == [text]


@pytest.mark.parametrize(("kind", "text"), [("bigint", "tbd"), ("bigint", "007"), ("double", LONG)])
def test_a_stray_value_refuses_its_file_with_column_row_and_value(tmp_path, kind, text):
    reason = refusal(tmp_path, one_column("1", "2", text), stored=table(kind))
    assert f'row 4 has "{text}" in column "v"' in reason
    assert "columns.types" in reason
    assert "read.null_values" in reason


def test_a_stray_value_in_a_pivot_names_its_source_row(tmp_path):
    pivot = {"names_from": "m", "values_from": "x"}
    content = "k,m,x\na,w,1\na,v,2\nb,w,3\nb,v,tbd\n"
    assert 'row 5 has "tbd"' in refusal(tmp_path, content, stored=table("bigint"), pivot=pivot)


def test_no_widening_rounds_a_stored_or_a_waiting_value(tmp_path):
    assert "round" in refusal(tmp_path, one_column("2.5"), stored=table("bigint"), exact=False)
    loaded = load(tmp_path, files(LONG, "2.5"), stored=table("bigint"))
    assert (list(loaded.refused), loaded.column("v")) == (["1.csv"], [int(LONG)])


def test_a_refused_file_has_no_say(tmp_path):
    waiting = {"bad.csv": "v,n,new\n2.5,x,1\n", "good.csv": "v,n\n1,2\n"}
    loaded = load(tmp_path, waiting, stored={"v": "bigint", "n": "bigint"})
    assert (loaded.types, loaded.rows) == ({"v": "bigint", "n": "bigint"}, [(1, 2)])


def test_a_declared_type_overrides_a_stored_one(tmp_path):
    loaded = good(tmp_path, {}, stored=table("bigint"), columns={"types": {"v": "text"}})
    assert loaded.types == table("text")


@pytest.mark.parametrize(
    ("kind", "fine", "value", "lossy"),
    [
        ("bigint", "2.0", 2, "2.5"),
        ("decimal(5,2)", "1.2500", Decimal("1.25"), "1.255"),
        ("decimal(5,2)", "999", 999, "1000"),
    ],
)
def test_a_column_that_the_user_made_takes_only_what_fits(tmp_path, kind, fine, value, lossy):
    loaded = load(tmp_path, files(fine, lossy), stored=table(kind), fixed=["v"])
    assert (loaded.types["v"], loaded.column("v"), list(loaded.refused)) == (
        kind,
        [value],
        ["1.csv"],
    )


def test_new_missing_and_widened_columns_are_reported(tmp_path):
    assert good(tmp_path, "v,extra\n2.5,x\n", stored=table("bigint")).notes == (
        'a.csv adds the column "extra".',
        'a.csv lacks the column "k", left null.',
        'Column "v" goes from bigint to double.',
    )


def test_a_few_strays_that_make_a_column_text_are_reported(tmp_path):
    [note] = good(tmp_path, {"a.csv": one_column(*range(50)), "b.csv": one_column("tbd")}).notes
    assert note.startswith('b.csv: row 2 has "tbd" in column "v"')
    assert good(tmp_path, one_column(*"abcdefgh", 1)).notes == ()


def test_a_file_that_makes_the_numbers_of_others_text_is_reported(tmp_path):
    amounts = {"a.csv": one_column(*range(50)), "b.csv": one_column(*["$1.50"] * 30)}
    [note] = good(tmp_path, amounts).notes
    assert note.startswith('b.csv: row 2 has "$1.50" in column "v"')


@pytest.mark.parametrize(
    ("one", "other"),
    [("31/01/2024", "01/31/2024"), ("1.5", "2,5"), ("2024-01-31 08:30", "2024-01-31 08:30Z")],
)
def test_two_spellings_that_make_a_column_text_are_reported(tmp_path, one, other):
    loaded = good(tmp_path, one_column("n/a", one, one, other))
    assert loaded.column("v") == ["n/a", one, one, other]
    [note] = loaded.notes
    assert note.startswith(f'a.csv: row 3 has "{one}" in column "v", and row 5 has "{other}".')
    assert good(tmp_path, one_column(one, other), columns={"types": {"v": "text"}}).notes == ()
    assert good(tmp_path, one_column(one, other, *"abcdefgh")).notes == ()


def test_on_new_refuse_names_the_column(tmp_path):
    columns = {"on_new": "refuse"}
    assert '"extra"' in refusal(tmp_path, "v,extra\n1,x\n", stored=table("bigint"), columns=columns)


@pytest.mark.parametrize("stored", [{}, {**table("bigint"), "name": "text"}])
def test_a_file_that_shares_no_column_is_refused(tmp_path, stored):
    waiting = {"0.txt": "read me\nfirst\n", "1.csv": one_column(1), "2.csv": one_column(2)}
    reason = refusal(tmp_path, waiting, stored=stored, columns={"from_path": r"\.(?P<name>.+)"})
    assert reason.startswith('0.txt: shares no column with the table. It has "read_me"')


def test_settling_needs_no_polars():
    code = "import sys, fileloop_assets.shaping.settle; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
