import pytest

from fileloop_assets_tests.readers.workbook import binary_books, books, open_books

WRITERS = {
    "xlsxwriter": books.by_xlsxwriter,
    "openpyxl": books.by_openpyxl,
    "iso-dates": books.with_iso_dates,
    "xls": books.by_xlwt,
    "xlsb": binary_books.by_hand,
    "ods": open_books.by_odfpy,
}


@pytest.fixture
def path(tmp_path):
    """With no ending, like a kept file."""
    return tmp_path / "book"


@pytest.fixture(params=WRITERS)
def write(request):
    return WRITERS[request.param]
