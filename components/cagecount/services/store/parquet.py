"""Labels and detections as Parquet, one row a frame."""

import io
import json
from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cagecount.errors import NewerFormatError
from cagecount.labels import Boxes, Scan
from cagecount.services.store import seal
from cagecount.sonar.canvas import Extent

FORMAT = 1
ATTITUDE, VISIBILITY = ("heading_deg", "pitch_deg", "roll_deg"), ("background", "contrast")


def dump_labels(labels: Mapping[str, Boxes], project: str | None = None) -> bytes:
    """With a project, they are all that it holds."""
    tables = [
        _table(boxes, recording=pa.array([key] * len(boxes.frames), pa.string()))
        for key, boxes in (labels or {"": Boxes.from_frames({})}).items()
    ]
    return _dump(pa.concat_tables(tables), project=project)


def load_labels(content: bytes) -> tuple[dict[str, Boxes], str | None]:
    table, notes = _load(content)
    labels, first = {}, 0
    for key, rows in groupby(table["recording"].to_pylist()):
        labels[key] = _boxes(table.slice(first, length := len(list(rows))))
        first += length
    return labels, notes.get("project")


def dump_scan(scan: Scan) -> bytes:
    columns = dict(zip(ATTITUDE + VISIBILITY, [*scan.attitude_deg.T, *scan.visibility.T], strict=True))
    table = _table(scan.boxes, time_s=scan.times_s, energy=scan.energy, **columns)
    return _dump(table, extent=scan.extent, net_view=scan.net_view.tolist(), fish_size=scan.fish_size)


def load_scan(content: bytes) -> Scan:
    table, notes = _load(content)
    attitude, visibility = (np.column_stack([table[name] for name in names]) for names in (ATTITUDE, VISIBILITY))
    per_frame = table["time_s"].to_numpy(), attitude, visibility
    energy = table["energy"].to_numpy() if "energy" in table.column_names else np.full(len(table), np.nan)
    view = np.array(notes["net_view"])
    return Scan(_boxes(table), Extent(*notes["extent"]), *per_frame, view, notes["fish_size"], energy)


def _table(boxes: Boxes, **columns: Any) -> pa.Table:
    offsets = np.concatenate([[0], boxes.counts.cumsum()]).astype(np.int32)
    xyxy = pa.FixedSizeListArray.from_arrays(boxes.xyxy.astype(np.float32).ravel(), 4)
    lists = {"xyxy": xyxy, "score": boxes.scores.astype(np.float32)}
    nested = {name: pa.ListArray.from_arrays(offsets, values) for name, values in lists.items()}
    return pa.table({"frame": boxes.frames, **nested, **columns})


def _boxes(table: pa.Table) -> Boxes:
    xyxy, scores = table["xyxy"].combine_chunks(), table["score"].combine_chunks()
    corners = xyxy.flatten().flatten().to_numpy().reshape(-1, 4)
    return Boxes(table["frame"].to_numpy(), xyxy.value_lengths().to_numpy(), corners, scores.flatten().to_numpy())


def _dump(table: pa.Table, **notes: Any) -> bytes:
    buffer = io.BytesIO()
    text = json.dumps({"format": FORMAT, **notes, seal.KEY: seal.BLANK}, separators=(",", ":"))
    pq.write_table(table.replace_schema_metadata({"cagecount": text}), buffer, write_page_checksum=True)
    return seal.seal(buffer.getvalue())


def _load(content: bytes) -> tuple[pa.Table, dict[str, Any]]:
    """Raises ValueError if it is damaged."""
    if seal.is_broken(content):
        raise ValueError("the checksum differs")
    try:
        table = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True).read(use_threads=False)
        notes = json.loads(table.schema.metadata[b"cagecount"])
    except (OSError, KeyError, TypeError) as error:
        raise ValueError(error) from error
    if notes["format"] > FORMAT:
        raise NewerFormatError
    return table, notes
