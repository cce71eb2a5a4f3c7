"""A zip from any system, unpacked within a folder and within limits."""

import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile, ZipInfo

from cagecount.errors import TableError
from cagecount.tables.text import ZIP_METHODS, decode

MAX_FILES, MAX_UNPACKED_BYTES, MAX_DEPTH = 200_000, 10**10, 32
NAME_ENCODINGS = ["utf_8", "gb18030", "cp850"]
UTF8_FLAG = 0x800


def unzip(path: Path, folder: Path) -> None:
    """`extractall` keeps every name inside the folder, makes no links, and stops at the declared sizes."""
    folder.mkdir()
    remedy = "Unpack it, and import the folder."
    try:
        with ZipFile(path) as archive:
            members = archive.infolist()
            if len(members) > MAX_FILES or sum(each.file_size for each in members) > MAX_UNPACKED_BYTES:
                raise TableError(
                    f"{path.name} is past the limit of {MAX_FILES:,} files or {MAX_UNPACKED_BYTES / 1e9:g} GB."
                    " Split it."
                )
            if any(each.compress_type not in ZIP_METHODS for each in members):
                raise TableError(f"{path.name} has a password, or a compression other than Deflate. {remedy}")
            _mend_names(members)
            if any(each.filename.count("/") > MAX_DEPTH for each in members):
                raise TableError(f"{path.name} is past the limit of {MAX_DEPTH} folders deep. {remedy}")
            archive.extractall(folder, members)
    except (BadZipFile, RuntimeError, EOFError, IndexError, ValueError, zlib.error) as error:
        raise TableError(f"{path.name} is damaged or has a password. {remedy}") from error
    except OSError as error:
        raise TableError(f"{path.name} cannot be unpacked: {error.strerror}. {remedy}") from error


def _mend_names(members: list[ZipInfo]) -> None:
    """Windows writes names in its own code page, and some of its tools part folders with backslashes."""
    legacy = [each for each in members if not (each.flag_bits & UTF8_FLAG or each.orig_filename.isascii())]
    names = decode("\0".join(each.orig_filename for each in legacy).encode("cp437"), NAME_ENCODINGS)
    for each, name in zip(legacy, names.split("\0"), strict=False):
        each.filename = name
    for each in members:
        each.filename = each.filename.replace("\\", "/")
