"""One pipeline's part of the ledger, in memory."""

from collections.abc import Iterable
from dataclasses import replace

from pydantic import TypeAdapter, ValidationError

from fileloop_assets.state.files import FileRecord, PipelineRecord
from fileloop_assets.state.ledger import PIPELINE_KEY, Ledger

_FILE = TypeAdapter(FileRecord)
_PIPELINE = TypeAdapter(PipelineRecord)


class Book:
    """Changes stay in memory until `save`. A detached book keeps them there: a dry run."""

    def __init__(self, ledger: Ledger | None, pipeline: str) -> None:
        self.files: dict[str, FileRecord] = {}
        self.pipeline = PipelineRecord()
        self._ledger = ledger
        self._name = pipeline
        self._revision = 0
        self._changed: set[str] = set()

    def refresh(self) -> None:
        """Take in what other processes have saved."""
        if self._ledger is None:
            return
        for file, revision, text in self._ledger.read(self._name, self._revision):
            self._revision = max(self._revision, revision)
            try:
                if text is None:
                    self.files.pop(file, None)
                elif file == PIPELINE_KEY:
                    self.pipeline = _PIPELINE.validate_json(text)
                else:
                    self.files[file] = _FILE.validate_json(text)
            except ValidationError:
                raise self._ledger.damaged(f'its record of "{file}" cannot be read') from None

    def detach(self) -> None:
        """From now on, read and write nothing."""
        self._ledger = None

    def put(self, record: FileRecord) -> None:
        """Store a record, noting if the history in the target now lags behind it."""
        old = self.files.get(record.file)
        if record.published and (old is None or _history_of(old) != _history_of(record)):
            record = replace(record, published=False)
        if record != old:
            self.put_as_is(record)

    def put_as_is(self, record: FileRecord) -> None:
        self.files[record.file] = record
        self._changed.add(record.file)

    def put_pipeline(self, record: PipelineRecord) -> None:
        if record != self.pipeline:
            self.pipeline = record
            self._changed.add(PIPELINE_KEY)

    def forget(self, files: Iterable[str]) -> None:
        for file in files:
            del self.files[file]
            self._changed.add(file)

    def save(self) -> None:
        """Write the changes in one transaction. The caller holds the pipeline's lock."""
        if self._ledger is not None and self._changed:
            texts = {file: self._text(file) for file in self._changed}
            self._ledger.write(self._name, self._revision + 1, texts)
            self._revision += 1
            self._changed.clear()

    def _text(self, file: str) -> str | None:
        if file == PIPELINE_KEY:
            return _PIPELINE.dump_json(self.pipeline).decode()
        record = self.files.get(file)
        return _FILE.dump_json(record, exclude_defaults=True).decode() if record else None


def _history_of(record: FileRecord) -> object:
    return record.versions, record.hold, record.place
