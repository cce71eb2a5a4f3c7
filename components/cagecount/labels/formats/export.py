"""An export as a file, a folder or a zip: its label files and its pictures."""

import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import ParseError

from cagecount.errors import TableError
from cagecount.labels import box_csv
from cagecount.labels.formats import makesense, yolo
from cagecount.labels.formats.coco import read_coco
from cagecount.labels.formats.drawn import Drawn
from cagecount.labels.formats.label_studio import read_tasks
from cagecount.labels.formats.unzip import unzip
from cagecount.labels.formats.voc import read_voc
from cagecount.sonar import is_hidden
from cagecount.sonar.picture import PICTURE_SUFFIXES
from cagecount.tables import read_table
from cagecount.tables.text import MAX_BYTES, read_text

TABLES = (".csv", ".tsv", ".xlsx")


def stems(picture: str) -> list[str]:
    """A picture's name without folder and suffix, and then without what Label Studio puts before an upload's."""
    name = PureWindowsPath(picture)
    stem = name.stem if name.suffix.lower() in (*PICTURE_SUFFIXES, ".txt", ".xml") else name.name
    return list(dict.fromkeys([stem, re.sub(r"^[0-9a-f]{8}(-|__)", "", stem)]))


class Export:
    """`tables` are in cagecount's own columns. `drawings` come from all the other label files."""

    def __init__(self, path: Path) -> None:
        inside = (file for file in sorted(path.rglob("*")) if not is_hidden(file.relative_to(path)) and file.is_file())
        inside = (file for file in inside if not file.name.startswith("~$"))  # Excel's locks
        files = list(inside) if path.is_dir() else [path]
        for file in files:
            if file.suffix.lower() in (".json", ".xml", ".txt", ".names") and file.stat().st_size > MAX_BYTES:
                raise TableError(f"{file.name} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")
        lists = {tuple(yolo.read_classes(file)) for file in files if file.name.lower() in yolo.CLASS_FILES} - {()}
        if len(lists) > 1:
            raise TableError(f"{path.name} holds lists of classes that differ. Import their folders one by one.")
        self._classes = next(iter(lists), ())
        self._pictures, self.tables, self.drawings = defaultdict(list), list[Path](), list[Drawn]()
        for file in files if path.is_dir() else path.parent.iterdir():
            if file.suffix.lower() in PICTURE_SUFFIXES:
                self._pictures[file.stem.casefold()].append(file)
        for file in files:
            try:
                self.drawings += self._read(file, alone=file == path)
            except (
                ValueError,
                OverflowError,
                LookupError,
                TypeError,
                AttributeError,
                StopIteration,
                RecursionError,
                ParseError,
            ) as error:
                cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
                raise TableError(f"{file.name} is not a whole export: {cause:.100}. Nothing was imported.") from error
        if not (self.tables or self.drawings):
            raise TableError(f"{path.name} holds no submitted labels as Label Studio JSON, COCO, YOLO, VOC or CSV.")

    def picture(self, drawn: Drawn) -> Path | None:
        """Of several with its name, the one whose folders are most like those in the export."""
        found = next(filter(None, (self._pictures.get(stem.casefold()) for stem in stems(drawn.picture))), None)
        if not found:
            return None
        shared = [len(set(file.parts) & set(PureWindowsPath(drawn.picture).parts)) for file in found]
        if shared.count(max(shared)) > 1:
            raise TableError(f"Several pictures are called {found[0].stem}. Import their folders one by one.")
        return found[shared.index(max(shared))]

    def _read(self, file: Path, alone: bool) -> list[Drawn]:
        suffix = file.suffix.lower()
        if file.name.lower() in yolo.CLASS_FILES:
            return []
        if suffix == ".json":
            return _read_json(file)
        if suffix == ".xml":
            return read_voc(file)
        if suffix == ".txt" and (drawings := yolo.read_yolo(file, self._classes)):
            return drawings
        if suffix in TABLES or alone:
            forms = box_csv.columns("m"), box_csv.columns("px"), makesense.COLUMNS
            form, rows = read_table(file, *forms, headless=makesense.COLUMNS)
            if form == makesense.COLUMNS:
                return makesense.read_makesense(rows)
            self.tables.append(file)
        return []


@contextmanager
def open_export(path: Path, scratch: Path | None = None) -> Iterator[Export]:
    """A zip is unpacked under `scratch`, or else among the system's temporary files."""
    if not path.exists():
        raise TableError(f"{path} is not a file or a folder. Check the path.")
    if path.suffix.lower() != ".zip" or path.is_dir():
        yield Export(path)
        return
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        unzip(path, unpacked := Path(folder, path.name))
        yield Export(unpacked)


def _read_json(file: Path) -> list[Drawn]:
    content = json.loads(read_text(file))
    if isinstance(content, dict):
        return read_coco(content) if "images" in content else read_tasks([content] if "data" in content else [])
    if any("annotation_id" in task for task in content):
        raise TableError(f"{file.name} is Label Studio's JSON-MIN, which hides skipped tasks. Export as JSON.")
    return read_tasks(content)
