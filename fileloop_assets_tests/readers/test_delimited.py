import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fileloop_assets_tests.shaping.loading import good, load, refusal

CLEAN = "item,qty\nnut,1\nbolt,2\n"
ROWS = [("nut", 1), ("bolt", 2)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        CLEAN.rstrip(),
        CLEAN + "\x1a",
        "sep=:\n" + CLEAN.replace(",", ":"),
        '\ufeff"item",qty\nnut,1\nbolt,2\n',
        '"item", "qty"\n"nut", "1"\n"bolt", "2"\n',
        "\n\nitem,qty\n\nnut,1\n   \n,\nbolt,2\n,\n\n",
        "item,qty\nnut,1,\nbolt,2,\n",
        "item,qty,\nnut,1\nbolt,2, \n",
        ",item,,qty\n,nut,,1\n,bolt, ,2\n",
        " ITEM ,Ｑty\n\xa0nut,1\nbolt\u3000,2\n",
        "item,qty\nnut,1\nitem,qty\nbolt,2\n",
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_a_file_saved_another_way_gives_the_same_rows(tmp_path, content):
    loaded = good(tmp_path, {"STOCK[1].XLS": content})
    assert (loaded.types, loaded.rows) == ({"item": "text", "qty": "bigint"}, ROWS)


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ('pipe 2" long', 'pipe 2" long'),
        ('"Big" nut', '"Big" nut'),
        ('"a ""b"", c"', 'a "b", c'),
        ('"two\r\nlines"', "two\r\nlines"),
        ('="007"', "007"),
        ("a;b|c", "a;b|c"),
        ("cafe\u0301", "caf\xe9"),
    ],
)
def test_quotes_and_marks_within_a_value_are_kept(tmp_path, written, value):
    loaded = good(tmp_path, f"item,qty\n{written},1\nnut,2\n{written},3\n")
    assert loaded.rows == [(value, 1), ("nut", 2), (value, 3)]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("\ufeff \n,,\n", "empty"),
        ("item,qty,price\nnut,1,3.5\nbolt,24", "last row, 3"),
        ("item,qty\nnut,1\nbolt,2,500\npin,3\n", 'row 3 has "500"'),
        ("item,qty\nnut,1\nbolt,tbd,x\npin,3\nwasher,4\n", 'row 3 has "x"'),
        ("name\nAnn\nSmith, John\nEve\n", 'row 3 has "John"'),
        ('item,qty\nnut,"1\nbolt,2\n', "row 2 does not end"),
        ('item,qty\n"nut,1\nbolt,2\n"pin",3\n', "row 2 does not end"),
        ("item,note,qty\nnut,a\nb,1\nbolt,c,2\n", "rows 2 and 3"),
        ("item,qty,Qty \nnut,1,2\n", 'B and C are both named "qty"'),
        ("<!DOCTYPE html><table></table>", "HTML"),
        ('[{"item": "nut"}]', "JSON"),
        (CLEAN + "\0\0\0", "zero bytes"),
        ("品名\n螺母\n".encode("gbk"), "read.encoding"),
        (CLEAN.encode("utf-16"), "set read.encoding to utf-16"),
        (CLEAN.encode("utf-16-le"), "read.encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-6], "cut off"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, content, words):
    assert words in refusal(tmp_path, content)


def test_rows_that_leave_out_their_last_blanks_are_padded(tmp_path):
    loaded = good(tmp_path, "item,qty,note\nnut,1\npin,3,x\nbolt,2\n")
    assert loaded.rows == [("nut", 1, None), ("pin", 3, "x"), ("bolt", 2, None)]


def test_a_header_alone_is_a_file_of_no_rows(tmp_path):
    loaded = good(tmp_path, "item,qty")
    assert (loaded.types, loaded.rows) == ({"item": "blank", "qty": "blank"}, [])


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "cp1252"])
def test_the_set_encoding_is_used(tmp_path, encoding):
    loaded = good(tmp_path, "item\ncafé\n".encode(encoding), read={"encoding": encoding})
    assert loaded.rows == [("café",)]


@pytest.mark.parametrize("text", ["item\ncafé\n", "品名\n螺母\n", "\ufeffitem\nnut\n"])
def test_a_legacy_encoding_refuses_a_file_that_is_plainly_utf8(tmp_path, text):
    assert "overrides" in refusal(tmp_path, text, read={"encoding": "cp1252"})


def test_overrides_apply_to_their_files_only(tmp_path):
    files = {
        "beijing.csv": "品名;数\n螺母;1\n合计;1\n".encode("gbk"),
        "wuhan.csv": "品名,数\n垫圈,7\n",
    }
    overrides = [{"match": "beijing*", "read": {"encoding": "gbk", "footer_rows": 1}}]
    assert good(tmp_path, files, overrides=overrides).rows == [("螺母", 1), ("垫圈", 7)]


@pytest.mark.parametrize(
    ("content", "limits", "setting"),
    [
        (CLEAN * 100, {"file_mb": 0.001}, "limits.file_mb"),
        (
            gzip.compress(CLEAN.encode() * 1000, mtime=0),
            {"unpacked_mb": 0.001},
            "limits.unpacked_mb",
        ),
        (CLEAN, {"columns": 1}, "limits.columns"),
    ],
    ids=["file", "unpacked", "columns"],
)
def test_a_file_past_a_limit_is_refused(tmp_path, content, limits, setting):
    assert setting in refusal(tmp_path, content, limits=limits)


@pytest.mark.usefixtures("small_pieces")
@given(
    rows=st.lists(st.tuples(*[st.text('ab ,;"\n\r\té', max_size=6)] * 2), max_size=40),
    separator=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_reads_back(tmp_path_factory, rows, separator, ending, quoting):
    lines = []
    for row in [("one", "two"), *rows]:
        stream = io.StringIO()
        csv.writer(stream, delimiter=separator, quoting=quoting).writerow(row)
        lines.append(stream.getvalue().removesuffix("\r\n") + ending)
    read = {"separator": separator, "header_row": 1}
    loaded = good(tmp_path_factory.getbasetemp(), "".join(lines), read=read)
    expected = [tuple(text.strip() or None for text in row) for row in rows]
    assert loaded.rows == [row for row in expected if any(row)]


@given(st.text('ab1,;"\n\r .-/:e=', max_size=60))
def test_no_text_raises_an_exception_of_its_own(tmp_path_factory, text):
    reasons = load(tmp_path_factory.getbasetemp(), text).refused.values()
    assert not any("cannot be" in reason for reason in reasons)


@pytest.mark.usefixtures("small_pieces")
class TestAFileThatStreams:
    BODY = "item,qty,day\n" + "nut,1,01/02/2024\n" * 100

    def test_is_typed_and_read_by_its_last_row_too(self, tmp_path):
        loaded = good(tmp_path, self.BODY + "pin,1,01/02/2024\n" * 200 + "bolt,2.5,31/01/2024\n")
        assert loaded.chunks > 2
        assert loaded.types["qty"] == "double"
        assert {str(day) for day in loaded.column("day")} == {"2024-02-01", "2024-01-31"}

    def test_is_filtered_on_the_types_of_all_its_rows(self, tmp_path):
        loaded = good(tmp_path, self.BODY + "bolt,10,31/01/2024\n", filter="day < '2024-02-01'")
        assert (loaded.column("qty"), loaded.shaped["a.csv"].rows_in) == ([10], 101)

    def test_names_the_row_of_a_late_fault_and_gives_no_rows(self, tmp_path):
        loaded = load(tmp_path, self.BODY + "bolt,2,,x\n" + "nut,1,\n" * 50)
        assert loaded.refused["a.csv"].startswith('a.csv: row 102 has "x"')
        assert (loaded.rows, loaded.shaped["a.csv"].readable) == ([], False)

    def test_has_its_total_noticed_and_its_footer_taken_off(self, tmp_path):
        content = self.BODY + "Total,100,\n" + "\n" * 200 + "END 100\n"
        read = {"date_order": "dmy", "trailer": "^END"}
        assert "read.footer_rows" in refusal(tmp_path, content, read=read)
        loaded = good(tmp_path, content, read=read | {"footer_rows": 1})
        assert (len(loaded.rows), loaded.shaped["a.csv"].trailer) == (100, "END 100")

    def test_ends_at_its_range(self, tmp_path):
        assert good(tmp_path, self.BODY, read={"range": "A1:B61"}).rows == [("nut", 1)] * 60
