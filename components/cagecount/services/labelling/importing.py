"""From boxes drawn on pictures to a cage's labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from cagecount.errors import TableError
from cagecount.labels import Boxes
from cagecount.labels.box_csv import read_boxes
from cagecount.labels.formats import Drawn, Export, open_export
from cagecount.labels.formats.drawn import fish_classes
from cagecount.labels.formats.export import stems
from cagecount.labels.rendered import frame_of, in_recording
from cagecount.labels.samples import PICTURES
from cagecount.services.archive import Archive
from cagecount.services.drafts import scratch
from cagecount.services.store.records import Stored
from cagecount.sonar import Recording
from cagecount.sonar.picture import Picture
from cagecount.tables import Row

ID_CHARS = 16  # of a recording's id, in the names of pushed frames


class FrameFinder:
    """Knows a frame by its picture's name, as `render` and `label push` write it."""

    def __init__(self, archive: Archive) -> None:
        self.archive, self._named = archive, defaultdict[str, list[Stored]](list)
        for stored in archive.nameable():
            self._named[_plain(PurePath(stored.name).stem)].append(stored)
        self._named |= {stored.id[:ID_CHARS]: [stored] for stored in archive.every_recording()}

    def find(self, picture: str) -> tuple[Stored, int] | None:
        for name, frame in filter(None, map(frame_of, stems(picture))):
            if len(found := self._named.get(_plain(name), [])) > 1:
                raise TableError(f"Several recordings are called {name}. Name the picture by the start of one's id.")
            if found:
                return found[0], frame
        return None

    def labels(self, drawings: Iterable[Drawn]) -> tuple[dict[str, Boxes], list[Drawn]]:
        """By recording, and the drawings that are of none. Of two on one frame, the later holds."""
        frames, strangers = defaultdict[str, dict[int, np.ndarray]](dict), []
        placed = [(self.find(drawn.picture), drawn) for drawn in drawings]
        key, recording = None, None
        for found, drawn in sorted(placed, key=lambda pair: pair[0][0].id if pair[0] else ""):
            if not found:
                strangers.append(drawn)
                continue
            stored, frame = found
            if recording is None or stored.id != key:
                key, recording = stored.id, self.archive.open(stored)
            if frame not in recording.frames:
                raise TableError(f"{stored.name} has no readable frame {frame}. Nothing was imported.")
            frames[stored.id][frame] = in_recording(drawn, recording)
        return {key: Boxes.from_frames(rows) for key, rows in frames.items()}, strangers


def _plain(name: str) -> str:
    """Tools change a name's letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def only_fish(drawings: list[Drawn], classes: Collection[str]) -> tuple[list[Drawn], dict[str, int]]:
    """Also how many boxes of each other class were left out."""
    others = Counter(name for drawn in drawings for name in drawn.classes if name not in classes)
    return list(filter(None, (drawn.only(classes) for drawn in drawings))), dict(others)


def tally(labels: Mapping[str, Boxes]) -> dict[str, int]:
    pictures = sum(key.startswith(PICTURES) for key in labels)
    frames, boxes = (sum(len(getattr(each, part)) for each in labels.values()) for part in ("frames", "xyxy"))
    return {"recordings": len(labels) - pictures, "frames": frames - pictures, "pictures": pictures, "boxes": boxes}


def import_labels(archive: Archive, path: Path, classes: Collection[str] = ()) -> dict[str, Any]:
    """All of an export, or nothing."""
    recordings = archive.nameable()

    def find(row: Row) -> tuple[str, Recording]:
        return (stored := archive.named_in(row, recordings)).id, archive.open(stored)

    with scratch(archive.site) as folder, open_export(path, folder) as export:
        drawings, others = only_fish(export.drawings, fish_classes(export.drawings, classes))
        framed, strangers = FrameFinder(archive).labels(drawings)
        frames = defaultdict[str, dict[int, np.ndarray]](dict)
        for part in (framed, *(read_boxes(table, find) for table in export.tables)):
            for key, boxes in part.items():
                frames[key] |= boxes.by_frame()
        labels = {key: Boxes.from_frames(rows) for key, rows in frames.items()} | _pictures(archive, export, strangers)
    version = archive.add_labels(labels)
    return {"cage": archive.cage, **tally(labels), "other_classes": others, "version": version}


def _pictures(archive: Archive, export: Export, drawings: list[Drawn]) -> dict[str, Boxes]:
    boxes = {}
    for drawn in drawings:
        if not (file := export.picture(drawn)):
            raise TableError(
                f"{stems(drawn.picture)[0]} is no frame of a recording in {archive.cage}, and its picture is not "
                "beside the labels. Ingest the recording, or add the picture. Nothing was imported."
            )
        boxes[file] = Boxes.from_frames({0: drawn.xyxy * np.tile(Picture(file).extent[2:4], 2)})
    labels = {}
    for file in sorted(boxes):
        suffix = file.suffix.lower()
        labels[f"{PICTURES}{archive.store.put_by_content(PICTURES.rstrip('/'), file, suffix)}{suffix}"] = boxes[file]
    return labels
