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
