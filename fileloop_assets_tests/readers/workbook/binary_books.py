"""xlsb workbooks, record by record: no library writes them."""

import struct

from fileloop_assets_tests.readers.workbook.books import CODES, relationships, serial, zipped


def record(kind, data=b""):
    def digits(number):
        return (
            bytes([number]) if number < 128 else bytes([number & 127 | 128]) + digits(number >> 7)
        )

    return digits(kind) + digits(len(data)) + data


def text(value):
    data = value.encode("utf-16-le")
    return struct.pack("<I", len(data) // 2) + data


def row(number):
    return record(0, struct.pack("<IIH7x", number, 0, 300))


def cell(kind, column, data, style=0):
    return record(kind, struct.pack("<II", column, style) + data)


def by_hand(path, *sheets, from_1904=False, records=b""):
    """`records` are added to the cells of each sheet."""
    strings, parts, listed = [], {}, b""
    links = {"s": ("sharedStrings", "sharedStrings.bin"), "t": ("styles", "styles.bin")}
    for number, sheet in enumerate(sheets, 1):
        links[f"rId{number}"] = "worksheet", f"worksheets/sheet{number}.bin"
        names = text(f"rId{number}") + text(sheet.name)
        listed += record(156, struct.pack("<II", sheet.hidden, number) + names)
        cells, last = [], None
        for r, c, value in sheet.cells():
            cells += [row(r)] * (r != last) + [_value(c, value, strings, from_1904)]
            last = r
        merged = [record(176, struct.pack("<4I", t, b, le, ri)) for t, le, b, ri in sheet.merged]
        parts[f"xl/worksheets/sheet{number}.bin"] = _within(
            129,
            record(148, bytes(16)),
            _within(145, *cells, records),
            _within(177, *merged, head=struct.pack("<I", len(merged))),
        )
    properties = record(153, struct.pack("<II", from_1904, 0) + text(""))
    parts["xl/workbook.bin"] = _within(
        131, properties, _within(143, listed), record(157, bytes(26))
    )
    items = [record(19, b"\0" + text(value)) for value in strings]
    parts["xl/sharedStrings.bin"] = _within(159, *items, head=struct.pack("<I", len(items)) * 2)
    codes = [record(44, struct.pack("<H", n) + text(c)) for n, c in enumerate(CODES.values(), 164)]
    styles = [record(47, struct.pack("<HH12x", 0, n)) for n in (0, *range(164, 168))]
    parts["xl/styles.bin"] = _within(
        278,
        _within(615, *codes, head=struct.pack("<I", len(codes))),
        _within(626, styles[1], head=struct.pack("<I", 1)),
        _within(617, *styles, head=struct.pack("<I", len(styles))),
    )
    parts["xl/_rels/workbook.bin.rels"] = relationships(links)
    parts["_rels/.rels"] = relationships({"a": ("officeDocument", "xl/workbook.bin")})
    parts["[Content_Types].xml"] = (
        '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types"><Default '
        'Extension="bin" ContentType="application/vnd.ms-excel.sheet.binary.macroEnabled.main"/>'
        "</Types>"
    )
    return zipped(path, parts)


def _within(kind, *records, head=b""):
    return record(kind, head) + b"".join(records) + record(kind + 1)


def _value(column, value, strings, from_1904):
    if isinstance(value, str):
        strings.append(value)
        return cell(7, column, struct.pack("<I", len(strings) - 1))
    if isinstance(value, bool):
        return cell(4, column, bytes([value]))
    if type(value) in CODES:
        style = 1 + list(CODES).index(type(value))
        return cell(5, column, struct.pack("<d", serial(value, from_1904)), style)
    if isinstance(value, int) and abs(value) < 2**29:
        return cell(2, column, struct.pack("<i", value << 2 | 2))
    return cell(5, column, struct.pack("<d", value))
