"""The compound file around an xls workbook, and around any password-protected Office file."""

import struct
from collections.abc import Sequence

from fileloop_assets.readers.workbook.base import damaged

SIGNATURE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_LAST_SECTOR = 0xFFFFFFFA
_ENTRY = struct.Struct("<64sHBxIII36xII4x")
_STREAM, _SMALL_STREAM, _SMALL_SECTOR = 2, 4096, 64


class CompoundFile:
    """The streams at the top of the file. Those of objects embedded in it are not listed."""

    def __init__(self, data: bytes) -> None:
        shift, directory, small_table, more = struct.unpack_from("<30xH16xI8xI4xI", data)
        if shift not in (9, 12):
            raise damaged("its sectors have no valid size")
        self._size = 1 << shift
        self._body = memoryview(data)[self._size :]
        table_sectors = list(struct.unpack_from("<109I", data, 76))
        while more <= _LAST_SECTOR:
            *listed, more = struct.unpack_from(f"<{self._size // 4}I", self._body, more << shift)
            table_sectors += listed
            if len(table_sectors) > 109 + len(data) // self._size:
                raise damaged("its sectors form a loop")
        self._table = _numbers(
            b"".join(self._body[n << shift : (n + 1) << shift] for n in table_sectors)
        )
        entries = list(_ENTRY.iter_unpack(self._chain(directory)))
        *_, first_child, small_start, _ = entries[0]
        self._small_body = memoryview(self._chain(small_start))
        self._small_table = _numbers(self._chain(small_table))
        self._streams: dict[str, tuple[int, int]] = {}
        waiting, seen = [first_child], set()
        while waiting:
            if (number := waiting.pop()) < len(entries) and number not in seen:
                seen.add(number)
                name, length, kind, left, right, _, start, size = entries[number]
                waiting += left, right
                if kind == _STREAM:
                    self._streams[name[: length - 2].decode("utf-16-le").lower()] = start, size

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._streams

    def stream(self, name: str) -> bytes:
        start, size = self._streams[name.lower()]
        if size < _SMALL_STREAM:
            data = _follow(self._small_body, self._small_table, _SMALL_SECTOR, start)
        else:
            data = self._chain(start)
        if len(data) < size:
            raise damaged("its end is missing")
        return data[:size]

    def _chain(self, start: int) -> bytes:
        return _follow(self._body, self._table, self._size, start)


def wrapped(name: str, stream: bytes) -> bytes:
    """A compound file of one stream: a header, the stream, its directory, the table of sectors."""
    size, end, free = _SMALL_STREAM, 0xFFFFFFFE, 0xFFFFFFFF
    count = len(stream) // size + 1
    tables = range(count + 1, count + 2 + count // (size // 4 - 2))
    header = struct.pack("<8s16x5H6x", SIGNATURE, 0x3E, 4, 0xFFFE, 12, 6)
    header += struct.pack("<9I", 1, len(tables), count, 0, size, end, 0, end, 0)
    header += struct.pack("<109I", *tables, *[free] * (109 - len(tables)))
    directory = _ENTRY.pack(b"", 0, 5, free, free, 1, 0, 0) + _ENTRY.pack(
        name.encode("utf-16-le"), 2 * len(name) + 2, _STREAM, free, free, free, 0, count * size
    )
    table = struct.pack(f"<{count + 1}I", *range(1, count), end, end)
    return b"".join(
        [
            header.ljust(size, b"\0"),
            stream.ljust(count * size, b"\0"),
            directory.ljust(size, b"\0"),
            table.ljust(len(tables) * size, b"\xff"),
        ]
    )


def _numbers(data: bytes) -> Sequence[int]:
    return struct.unpack(f"<{len(data) // 4}I", data)


def _follow(body: memoryview, table: Sequence[int], size: int, sector: int) -> bytes:
    pieces: list[memoryview] = []
    while sector <= _LAST_SECTOR:
        if sector * size >= len(body) or sector >= len(table):
            raise damaged("its end is missing")
        if len(pieces) * size > len(body):
            raise damaged("its sectors form a loop")
        pieces.append(body[sector * size : (sector + 1) * size])
        sector = table[sector]
    return b"".join(pieces)
