"""A checksum inside a record, so that damage which leaves it readable is still noticed."""

import zlib

KEY, BLANK = "crc32", "00000000"
_OPENING = f'"{KEY}":"'.encode()


def seal(content: bytes) -> bytes:
    """Fill in the last `"crc32":"00000000"` with the checksum of the whole."""
    before, found, after = content.rpartition(_OPENING)
    blank = before + found + BLANK.encode() + (rest := after[len(BLANK) :])
    return b"%b%b%08x%b" % (before, found, zlib.crc32(blank), rest)


def seal_json(text: str) -> bytes:
    return seal(f'{text[:-1]},"{KEY}":"{BLANK}"}}'.encode())


def is_broken(content: bytes) -> bool:
    """A record without a seal is taken as it is."""
    return _OPENING in content and seal(content) != content
