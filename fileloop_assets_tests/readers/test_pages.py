"""Reports that repeat their titles and header on each page."""

import pytest

from fileloop_assets_tests.shaping.loading import good, refusal, workbook

HEADER = "item,qty,price\n"
ROWS = [(f"nut{page}", page, 5) for page in range(1, 41)]


def report(top, foot=""):
    """A page for each of ROWS. `{}` stands for the page's number."""
    return "".join(
        f"{top}{item},{qty},{price}\n{foot}".replace("{}", str(qty)) for item, qty, price in ROWS
    )


@pytest.mark.parametrize(
    "titles",
    [
        "Stock report\n",
        "\fStock report\nPage {} of 40\n\n",
        "Stock report,,Page {}\n",
        "Stock report,,,,Page {}\n",
        "Stock report\nPage:,{}\n",
        "Branch:,Leeds\nPrinted 08:30,,\n",
        "31.01.2024   Stock list   {}\n\n",
        "库存表,,第{}页 共40页\n",
    ],
)
def test_titles_go_with_the_repeats_of_the_header(tmp_path, saved, titles):
    assert good(tmp_path, saved(report(titles + HEADER))).rows == ROWS


@pytest.mark.parametrize("padding", range(0, 30, 7))
def test_a_page_may_start_in_one_block_and_go_on_in_the_next(tmp_path, small_pieces, padding):
    text = report(f"Stock report{' ' * padding}\nPage {{}}\n{HEADER},pcs,EUR\n")
    assert good(tmp_path, text, read={"header_row": 3, "data_row": 5}).rows == ROWS


def test_a_merged_title_goes_too(tmp_path):
    page = [["Stock report"], ["item", "qty"], ["nut", 1]]
    assert good(tmp_path, workbook(*page, *page, merged=["A1:B1"])).rows == [("nut", 1)] * 2


@pytest.mark.parametrize(
    ("top", "read"), [(",qty,price\n", {}), ("item,stock,\n,qty,price\n", {"header_row": [1, 2]})]
)
def test_a_header_with_a_gap_or_of_two_rows_is_a_repeat_as_well(tmp_path, saved, top, read):
    assert good(tmp_path, saved(report(top)), read=read).rows == ROWS


@pytest.mark.parametrize("titles", ["", "Stock report\n"])
def test_a_number_at_the_foot_of_each_page_goes(tmp_path, saved, titles):
    content = saved(report(titles + HEADER, ",,Page {} of 40\n"))
    assert "read.footer_rows to 1" in refusal(tmp_path, content)
    assert good(tmp_path, content, read={"footer_rows": 1}).rows == ROWS


def test_a_total_over_all_the_pages_is_noticed(tmp_path, saved):
    assert "adds up" in refusal(
        tmp_path, saved(report(f"Stock\nPage,{{}}\n{HEADER}") + "Total,820,\n")
    )


def test_a_row_that_reads_like_the_title_is_data(tmp_path, saved):
    text = (
        f"Stock\n{HEADER}Stock,,\nnut,1,2\nStock,,\nStock,,\n{HEADER}Stock,3,4\n{HEADER}pin,5,6\n"
    )
    assert good(tmp_path, saved(text)).column("qty") == [None, 1, None, 3, 5]


@pytest.mark.parametrize("titles", ["Store {}\n", "Branch:,B{}\n", "Stock report\n{}th shop\n"])
def test_pages_with_titles_of_their_own_are_refused(tmp_path, saved, titles):
    content = saved(report(titles + HEADER))
    assert "filter" in refusal(tmp_path, content)
    loaded = good(tmp_path, content, filter="price IS NOT NULL")
    assert loaded.rows == ROWS


def test_a_footer_pattern_for_the_last_page_loses_no_other_page(tmp_path, saved):
    content = saved(report(HEADER, "Page {} of 40\n"))
    assert good(tmp_path, content, read={"footer_from": "^Page"}).rows == ROWS


def test_a_title_that_says_it_is_continued_goes(tmp_path, saved):
    text = f"Stock\n{HEADER}nut,1,2\nStock (continued)\n{HEADER}pin,3,4\n"
    assert good(tmp_path, saved(text)).column("item") == ["nut", "pin"]


@pytest.mark.parametrize("condition", [None, "qty > 0"])
@pytest.mark.parametrize(
    ("first", "later", "cell"),
    [
        ("31.01.2026 Depot 1", "31.01.2026 Depot 2", {"cell": "A1", "pattern": r"Depot (\d+)"}),
        ("31.01.2026,Depot,1", "31.01.2026,Depot,2", "C1"),
        ("Count at 08:00", "Count at 16:00", {"cell": "A1", "pattern": "at (.*)"}),
        ("Branch:,Leeds", "Branch:,York", "Branch"),
        ("Leeds", "York", "A1"),
    ],
)
def test_no_part_gets_the_label_of_another(tmp_path, saved, first, later, cell, condition):
    columns = {"from_cells": {"part": cell}}
    settings = {"read": {"header_row": 2}, "columns": columns, "filter": condition}
    text = f"{first}\n{HEADER}nut,1,2\n{{}}\n{HEADER}pin,3,4\n"
    assert "from_cells.part" in refusal(tmp_path, saved(text.format(later)), **settings)
    assert len(good(tmp_path, saved(text.format(first)), **settings).rows) == 2


def test_a_label_beside_a_page_number_holds_for_every_page(tmp_path, saved):
    content = saved(report(f"Depot:,1,Page {{}}\n{HEADER}"))
    loaded = good(tmp_path, content, columns={"from_cells": {"depot": "Depot"}})
    assert loaded.column("depot") == [1] * len(ROWS)


@pytest.mark.parametrize(
    ("top", "row"), [("Books\n", "Ulysses,Page 12,"), ("Emma,old,2\n", "Emma,old,2")]
)
def test_a_row_that_may_be_data_is_never_dropped_as_part_of_a_page(tmp_path, saved, top, row):
    content = saved(f"{top}book,note,qty\nKim,new,1\n{row}\nbook,note,qty\nShe,new,3\n")
    read = {"header_row": 2}
    assert "may be data" in refusal(tmp_path, content, read=read)
    assert len(good(tmp_path, content, read=read, filter="book IS NOT NULL").rows) == 3


@pytest.mark.parametrize("top", ["item,202{},\n,qty,price\n", HEADER + ",pcs,EUR{}\n"])
def test_a_part_under_another_year_or_unit_is_refused(tmp_path, saved, top):
    text = f"{top.format(5)}nut,1,2\n{top.format(6)}pin,3,4\n"
    assert "heading" in refusal(tmp_path, saved(text), read={"header_row": [1, 2]})


@pytest.mark.parametrize("again", ["ITEM,NET QTY", "item,net_qty", " Item , Net  Qty "])
def test_a_header_repeated_in_another_spelling_goes(tmp_path, saved, again):
    text = f"Item,Net Qty\nnut,1\nbolt,2\n{again}\npin,3\n"
    assert good(tmp_path, saved(text)).rows == [("nut", 1), ("bolt", 2), ("pin", 3)]


def test_another_spelling_is_found_in_any_block(tmp_path, small_pieces):
    assert good(tmp_path, HEADER + report(HEADER.upper()).partition("\n")[2]).rows == ROWS


def test_among_words_the_header_in_another_spelling_may_be_data(tmp_path, saved):
    text = "field,label\nCity,Town\nField,Label\nZip,Postcode\n"
    assert good(tmp_path, saved(text)).column("field") == ["City", "Field", "Zip"]


def test_each_pages_line_of_dashes_goes(tmp_path, saved):
    assert good(tmp_path, saved(report(HEADER + "----,---,-----\n"))).rows == ROWS


def test_a_repeat_stands_out_under_years_too(tmp_path, saved):
    text = "Store,2023,2024\na,1,5\nb,2,6\nSTORE,2023,2024\nc,3,7\n"
    assert good(tmp_path, saved(text)).column("2023") == [1, 2, 3]


def test_one_number_in_a_column_of_words_makes_no_repeat_of_a_row(tmp_path, saved):
    text = "key,value\nport,80\nKey,Value\nhost,x\n"
    assert good(tmp_path, saved(text)).column("key") == ["port", "Key", "host"]


@pytest.mark.parametrize("padding", range(0, 64, 9))
def test_joined_files_may_each_start_with_a_mark_and_quotes(tmp_path, small_pieces, padding):
    name = "A" * (padding + 1)
    text = f'\ufeff"last, first","city"\r\n"{name}","Leeds"\r\n' * 40
    assert good(tmp_path, text).rows == [(name, "Leeds")] * 40
