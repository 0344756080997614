"""Names as a source gives them, and as listings spell them: valid Unicode, one step of a path."""

import re

# U+FFFD and two hex digits stand for a byte. Unlike "%" or "\", everyday names do not hold it.
_MARK = "\ufffd"
_AWKWARD = re.compile(f"[\0/\ud800-\udfff]|{_MARK}(?=[0-9A-F]{{2}}|u[0-9A-F]{{4}})")
_SPELLED = re.compile(f"{_MARK}(?:([0-9A-F]{{2}})|u([0-9A-F]{{4}}))")
_BYTES = 0xDC00  # where Python's "surrogateescape" keeps undecodable bytes
# Windows reads "\" as a separator and ignores trailing dots and spaces.
_CLIMBS = re.compile(r"(?:^|\\)\.\.[. ]*(?:\\|$)")


def spell(name: str) -> str:
    """A name as listings show it. No two names share a spelling."""
    return _AWKWARD.sub(_marked, name)


def unspell(spelled: str) -> str:
    """The name that `spell` was given."""
    return _SPELLED.sub(_unmarked, spelled)


def encode(path: str, encoding: str) -> bytes:
    """A path as a server writes it."""
    try:
        return path.encode(encoding, "surrogateescape")
    except UnicodeEncodeError:
        raise OSError(f"source.options.encoding, {encoding}, cannot write its name") from None


def is_safe(name: str, forbidden: str = "") -> bool:
    """Whether a name can only mean something inside its own folder."""
    if name in ("", ".") or _CLIMBS.search(name):
        return False
    return not any(character in name for character in f"/\0{forbidden}")


def _marked(found: re.Match[str]) -> str:
    point = ord(found[0])
    is_byte = 0x80 <= point - _BYTES <= 0xFF
    return f"{_MARK}{point - _BYTES:02X}" if is_byte else f"{_MARK}u{point:04X}"


def _unmarked(found: re.Match[str]) -> str:
    return chr(_BYTES + int(found[1], 16) if found[1] else int(found[2], 16))
