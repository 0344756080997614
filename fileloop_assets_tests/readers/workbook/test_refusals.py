"""Files that are no workbook, are locked, or would exhaust the machine."""

import json
import struct
import subprocess
import sys
import zipfile

import pytest
import python_calamine

from fileloop_assets.errors import BadFile
from fileloop_assets.readers.workbook import is_workbook
from fileloop_assets_tests.readers.workbook.books import (
    Sheet,
    by_xlwt,
    grid,
    xls_record,
    xlsx_parts,
    xlsx_with,
    zipped,
)
from fileloop_assets_tests.readers.workbook.open_books import ods_with

MEMORY_MB, SECONDS = 500, 60
# Address space says little about memory once threads run, so the child watches what is resident.
CAPPED = f"""
import json, os, sys, threading, time, psutil
from pathlib import Path
from fileloop_assets.errors import BadFile
from fileloop_assets.readers.workbook import open_workbook
from fileloop_assets.settings.reading import Limits

def check():
    if psutil.Process().memory_info().rss > {MEMORY_MB}e6:
        os._exit(3)

def watch():
    while not time.sleep(0.005):
        check()

threading.Thread(target=watch, daemon=True).start()
outcomes = {{}}
for path in Path(sys.argv[1]).iterdir():
    print(path.name, file=sys.stderr, flush=True)
    try:
        found = open_workbook(path, Limits()).grid("Data")
        outcomes[path.name] = f"read {{found.cells.shape}}"
        check()
    except BadFile as error:
        outcomes[path.name] = str(error)
print(json.dumps(outcomes))
"""


def test_text_is_no_workbook():
    assert not any(map(is_workbook, [b"", b"PK,name\n1,a", b"<html>", b"\x1f\x8b\x08"]))


@pytest.mark.parametrize(
    ("parts", "what"),
    [
        ({}, "a zip archive"),
        ({"sales.csv": "a,b"}, "a zip archive"),
        ({"word/document.xml": "<document/>"}, "a Word document"),
        ({"mimetype": "opendocument.text", "META-INF/manifest.xml": ""}, "an OpenDocument text"),
    ],
)
def test_another_kind_of_zip_is_named(path, parts, what):
    with pytest.raises(BadFile, match=f"it is {what}.*, not a workbook"):
        grid(zipped(path, parts))


@pytest.mark.parametrize(
    ("stream", "reason"),
    [("EncryptedPackage", "password-protected"), ("WordDocument", "a Word document")],
)
def test_another_kind_of_compound_file_is_named(path, stream, reason):
    def entry(name):
        return struct.pack("<64sH", name.encode("utf-16-le"), 2 * len(name) + 2)

    data = by_xlwt(path, Sheet([[1]])).read_bytes()
    path.write_bytes(data.replace(entry("Workbook"), entry(stream)))
    with pytest.raises(BadFile, match=reason):
        grid(path)


def test_a_locked_xls_or_ods_is_named_as_such(path):
    data = by_xlwt(path, Sheet([[1]])).read_bytes()
    path.write_bytes(data.replace(xls_record(0xE1, b"\xb0\x04"), xls_record(0x2F, b"\x01\x00")))
    with pytest.raises(BadFile, match="password-protected"):
        grid(path)
    with pytest.raises(BadFile, match="password-protected"):
        grid(ods_with(path, "", manifest="<manifest><encryption-data/></manifest>"))


def test_a_changed_digit_fails_the_checksum(path):
    with zipfile.ZipFile(path, "w") as archive:
        parts = xlsx_parts('<row><c r="A1"><v>1234</v></c></row>', after=" " * 200_000)
        for name, xml in parts.items():
            archive.writestr(name, xml)
    path.write_bytes(path.read_bytes().replace(b"1234", b"1235"))
    with pytest.raises(BadFile, match="CRC"):
        grid(path)


def test_a_panic_in_rust_fails_the_file_but_an_interrupt_goes_through(path, monkeypatch):
    class PanicException(BaseException):
        pass

    def fail(_):
        raise errors.pop()

    errors = [KeyboardInterrupt(), PanicException("index out of bounds")]
    monkeypatch.setattr(python_calamine, "load_workbook", fail)
    with pytest.raises(BadFile, match="damaged"):
        grid(by_xlwt(path, Sheet([["a"]])))
    with pytest.raises(KeyboardInterrupt):
        grid(path)


def _bomb(path, megabytes, declared=None):
    parts = xlsx_parts("")
    head, _, _ = parts.pop("xl/sheet.xml").partition("</sheetData>")
    with zipfile.ZipFile(
        zipped(path, parts), "a", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        with archive.open("xl/sheet.xml", "w") as part:
            part.write(head.encode() + b"<row><c><v>")
            for _ in range(megabytes):
                part.write(b"0" * 1_000_000)
        if declared:
            archive.getinfo("xl/sheet.xml").file_size = declared


def test_hostile_files_end_quickly_within_a_cap_on_memory(tmp_path):
    def at(row, column):
        return f'<row r="{row}"><c r="{column}{row}"><v>1</v></c></row>'

    long = "".join(at(n, "A") for n in range(1, 100_001))
    first = at(1, "A")
    xlsx_with(tmp_path / "corner", first + at(1_048_576, "XFD"))
    xlsx_with(tmp_path / "right", long + at(100_001, "XFD"), before='<dimension ref="A1:A9"/>')
    xlsx_with(tmp_path / "right within the limit", long + at(100_001, "AAA"))
    xlsx_with(tmp_path / "near", long + at(100_001, "CA"))
    xlsx_with(tmp_path / "wide", first + at(500, "XFD"))
    xlsx_with(tmp_path / "low", first + at(1_048_576, "A"))
    _bomb(tmp_path / "bomb", 210)
    _bomb(tmp_path / "small bomb", 30)
    _bomb(tmp_path / "bomb that lies", 30, declared=1000)
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    parts = xlsx_parts("<row><c><v>&e9;</v></c></row>")
    parts["xl/sheet.xml"] = f'<!DOCTYPE a [<!ENTITY e0 "ha">{laughs}]>' + parts["xl/sheet.xml"]
    zipped(tmp_path / "entities", parts)
    expected = {
        "corner": "all the way to XFD1048576",
        **dict.fromkeys(["right", "right within the limit"], "limits.sheet_cells"),
        "near": "read (100001, 79)",
        "wide": "read (500, 16384)",
        "low": "read (1048576, 1)",
        "bomb": "limits.unpacked_mb",
        "small bomb": "damaged",
        "bomb that lies": "damaged",
        "entities": "entities",
    }

    child = subprocess.run(
        [sys.executable, "-c", CAPPED, tmp_path], capture_output=True, text=True, timeout=SECONDS
    )

    assert child.returncode == 0, child.stderr
    outcomes = json.loads(child.stdout)
    assert {name: outcomes[name] for name in expected if expected[name] not in outcomes[name]} == {}
