import re

import pytest

from fileloop_assets_tests.shaping.loading import workbook


@pytest.fixture
def small_pieces(monkeypatch):
    """Makes a file of a few lines stream, as a large one does."""
    monkeypatch.setattr("fileloop_assets.readers.text.PIECE", 64)
    monkeypatch.setattr("fileloop_assets.readers.delimited._START_PIECES", 4)
    monkeypatch.setattr("fileloop_assets.readers.delimited._WORTH_HALVING", 16)
    monkeypatch.setattr("fileloop_assets.shaping.stack.CHUNK_CELLS", 40)


@pytest.fixture(params=["text", "sheet"])
def saved(request):
    def cell(text):
        return float(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else text or None

    def as_sheet(text):
        return workbook(*([cell(one) for one in line.split(",")] for line in text.splitlines()))

    return str if request.param == "text" else as_sheet
