"""Work that is shared or skipped to save time gives what the long way gives."""

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from fileloop_assets.readers.regular import regular, split_together
from fileloop_assets.shaping.classify import tally
from fileloop_assets.shaping.forms import STORED, Spelling
from fileloop_assets.shaping.series import encoded, first_alike


@given(st.lists(st.text("a,,\n\n\r", min_size=1, max_size=12), max_size=6))
def test_texts_parsed_together_give_the_rows_that_each_gives_alone(bodies):
    texts = [f"x,y\n{body}" for body in [*bodies, "1,2\n", "3,"]]
    for at, frame in split_together([(text, ",") for text in texts]).items():
        assert frame.equals(regular(texts[at], ",", range(2)))


def test_like_texts_are_parsed_together_and_a_quoted_one_is_left_out():
    found = split_together([("a,b\n1,2\n", ","), ('"a",b\n', ","), ("c,d\r\n", ",")])
    assert {at: frame.rows() for at, frame in found.items()} == {
        0: [("a", "b"), ("1", "2")],
        2: [("c", "d")],
    }


def test_a_text_that_comes_once_in_a_long_column_gets_its_code():
    texts = pl.Series(["a"] * 30_001 + ["rare", None] + ["a"] * 30_000)
    distinct, codes = encoded(texts)
    assert distinct.to_list() == ["a", "rare"]
    assert distinct.gather(codes).equals(texts)


def test_unlike_rows_stay_apart_when_they_share_a_hash(monkeypatch):
    monkeypatch.setattr(pl.DataFrame, "hash_rows", lambda frame: pl.Series([0] * frame.height))
    assert first_alike(pl.DataFrame({"key": ["a", None, "a", None]})).to_list() == [0, 1, 0, 1]


def test_repeated_values_are_tallied_as_if_each_were_looked_at(monkeypatch):
    texts = ["1", "-0.50", "NA", None, "1,200", "2024-05-06", "nut", f"{STORED}1.250"] * 5_000
    values = pl.DataFrame({"text": texts}).with_row_index("at")
    values = values.with_columns(slot=pl.col("at") // 15_000)
    collapsed = tally(values, Spelling()).sort("at")
    monkeypatch.setattr("fileloop_assets.shaping.classify._WORTH_COLLAPSING", len(texts) + 1)
    assert collapsed.equals(tally(values, Spelling()).sort("at"))
