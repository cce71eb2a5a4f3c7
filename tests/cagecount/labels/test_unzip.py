import stat
import struct
from pathlib import Path
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile, ZipInfo

import pytest

from cagecount.errors import TableError
from cagecount.labels.formats import open_export, unzip

BOX = "0 .5 .5 .1 .1"


@pytest.fixture
def packed(tmp_path):
    def pack(files, method=ZIP_DEFLATED):
        with ZipFile(tmp_path / "a.zip", "w", method) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return tmp_path / "a.zip"

    return pack


def declare(path, offset, value):
    """Overwrite a field of the first member's entry in the zip's directory."""
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.index(b"PK\1\2") + offset, value)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("name", ["../a.txt", "x/../../a.txt", "..\\a.txt", "{}/a.txt", "C:\\..\\..\\a.txt"])
def test_a_member_stays_in_the_folder(tmp_path, packed, name):
    unzip.unzip(packed({name.format(tmp_path): BOX}), tmp_path / "out")
    [file] = tmp_path.rglob("*.txt")
    assert file.is_relative_to(tmp_path / "out")


def test_a_link_becomes_a_plain_file(tmp_path, packed):
    link = ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with pytest.raises(TableError, match="cannot be unpacked"):
        unzip.unzip(packed({link: str(tmp_path), "link/a.txt": BOX}), tmp_path / "out")
    assert not (tmp_path / "out/link").is_symlink()
    assert not list(tmp_path.rglob("*.txt"))


@pytest.mark.parametrize(("stem", "encoding"), [("网箱一号", "gbk"), ("网箱一号", "utf-8"), ("natt ø 1", "cp850")])
def test_names_from_windows_are_read_as_they_were_typed(tmp_path, packed, stem, encoding):
    stand_in = "x" * len(stem.encode(encoding))
    path = packed({f"labels\\{stand_in}.txt": BOX, f"images\\{stand_in}.png": "", "labels\\classes.txt": "cod"})
    path.write_bytes(path.read_bytes().replace(stand_in.encode(), stem.encode(encoding)))
    (scratch := tmp_path / "scratch").mkdir()
    with open_export(path, scratch) as opened:
        [drawn] = opened.drawings
        assert (Path(drawn.picture).stem, drawn.classes) == (stem, ["cod"])
        assert opened.picture(drawn).is_relative_to(scratch)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda pack: pack(dict.fromkeys("abc", BOX)), "past the limit of 2 files"),
        (lambda pack: declare(pack({"a": BOX}), 24, 2 * 10**9), "or 1 GB"),
        (lambda pack: declare(pack({"a": bytes(10**6)}), 24, 10), "damaged"),
        (lambda pack: declare(pack({"a": BOX}), 8, ZIP_DEFLATED << 16 | 1), "password"),
        (lambda pack: pack({"a": BOX}, ZIP_BZIP2), "other than Deflate"),
        (lambda pack: pack({"a/" * 40 + "a": BOX}), "folders deep"),
        (lambda pack: pack({"a" * 300: BOX}), "too long"),
    ],
)
def test_a_zip_past_its_limits_is_refused_before_it_fills_the_disk(tmp_path, packed, monkeypatch, make, cause):
    monkeypatch.setattr(unzip, "MAX_FILES", 2)
    monkeypatch.setattr(unzip, "MAX_UNPACKED_BYTES", 10**9)
    with pytest.raises(TableError, match=cause):
        unzip.unzip(make(packed), tmp_path / "out")
    assert sum(file.stat().st_size for file in (tmp_path / "out").iterdir()) <= 10
