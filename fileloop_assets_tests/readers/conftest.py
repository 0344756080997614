import pytest


@pytest.fixture
def small_pieces(monkeypatch):
    """Makes a file of a few lines stream, as a large one does."""
    monkeypatch.setattr("fileloop_assets.readers.text.PIECE", 64)
    monkeypatch.setattr("fileloop_assets.readers.delimited._START_PIECES", 4)
    monkeypatch.setattr("fileloop_assets.readers.delimited._WORTH_HALVING", 16)
    monkeypatch.setattr("fileloop_assets.shaping.stack.CHUNK_CELLS", 40)
