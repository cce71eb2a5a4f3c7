"""A streaming reader of .aris files."""

import hashlib
import io
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib.recfunctions import repack_fields

from cagecount.errors import RecordingError
from cagecount.sonar.canvas import Canvas
from cagecount.sonar.fan import Fan, projection
from cagecount.sonar.header import (
    BEAMS_BY_PING_MODE,
    DIDSON_SIGNATURES,
    FRAME_HEADER,
    HEADER_BYTES,
    MODELS,
    SIGNATURE,
)
from cagecount.sonar.recording import MAX_FRAMES, Recording, start_from_name

MAX_SAMPLES = 8192  # twice what any ARIS records
SEARCH_BYTES = 4 << 20  # three frames of the largest kind
MAX_GAP_S = 600  # a longer step between frames is a clock being set
PLAUSIBLE_TIME_US = (946_684_800e6, 4_102_444_800e6)  # the years 2000 to 2099
OPERATOR_SETTINGS = ["start_delay_us", "sample_period_us", "gain_db", "high_frequency", "telephoto"]
PACKED_HEADER = repack_fields(FRAME_HEADER)


def _shape_at(content: bytes, offset: int) -> tuple[int, int] | None:
    """The beams and samples of a frame header, if one begins there, in line with its own frame size."""
    if not HEADER_BYTES <= offset <= len(content) - HEADER_BYTES:
        return None
    [header] = np.frombuffer(content, FRAME_HEADER, 1, offset)
    if not (0 < header["ping_mode"] < len(BEAMS_BY_PING_MODE) and 0 < header["samples"] <= MAX_SAMPLES):
        return None
    beams, samples = int(BEAMS_BY_PING_MODE[header["ping_mode"]]), int(header["samples"])
    return None if (offset - HEADER_BYTES) % (HEADER_BYTES + beams * samples) else (beams, samples)


class ArisRecording(Recording):
    """Trusts the frame headers and the file's size. The file header can only show that frames are lost."""

    def __init__(self, path: Path, opener: Callable[[], BinaryIO] | None = None, index: bytes | None = None) -> None:
        """A file that is elsewhere comes with its `opener`, and an earlier `index()` spares reading each header."""
        self.path, self.problems = path, []
        self._open = opener or (lambda: path.open("rb", buffering=0))
        with self._open() as file:
            self.beams, self.samples = self._frame_shape(file)
            self._headers = self._read_headers(file, index)
        self.frames = self._readable_frames()
        headers = self._headers[self.frames]
        self.steady = self._steady(headers)
        self.start, self.times_s = self._clock(headers)
        attitude = headers["attitude_deg"]
        self.attitude_deg = np.where(np.abs(attitude) <= 360, attitude, np.nan)

        typical = headers[self.steady.argmax()]
        self.fan = self._fan(typical)
        self.extent = self.fan.extent
        self.settings = {
            "model": MODELS.get(int(typical["model"]), "ARIS"),
            "lens": "telephoto" if self.fan.telephoto else "standard",
            "frequency": "high" if typical["high_frequency"] else "low",
            "beams": self.beams,
            "gain_db": int(typical["gain_db"]),
            "range_start_m": round(self.fan.start_m, 3),
            "range_end_m": round(self.fan.end_m, 3),
            "sound_speed_m_s": round(float(typical["sound_speed"])),
        }

    def draw(self, canvas: Canvas, frames: Iterable[int]) -> Iterator[tuple[int, np.ndarray]]:
        samples = np.empty((self.samples, self.beams), np.uint8)
        with self._open() as file:
            for frame in frames:
                file.seek(self._offset(frame) + HEADER_BYTES)
                if file.readinto(samples.data) < samples.size:  # type: ignore[attr-defined]
                    raise RecordingError(f"{self.path.name} shrank while it was being read. Try again.")
                yield frame, projection(self._fan(self._headers[frame]), canvas)(samples)

    def opening(self) -> str:
        with self._open() as file:
            file.seek(self._offset(self.frames[0]))
            return hashlib.sha256(file.read(self._offset(1) - HEADER_BYTES)).hexdigest()

    def index(self) -> bytes:
        np.save(buffer := io.BytesIO(), self._headers)
        return buffer.getvalue()

    def summary(self) -> dict[str, Any]:
        range_m = [self.settings["range_start_m"], self.settings["range_end_m"]]
        return super().summary() | {"beams": self.beams, "samples": self.samples, "range_m": range_m}

    def _offset(self, frame: int) -> int:
        return HEADER_BYTES + int(frame) * (HEADER_BYTES + self.beams * self.samples)

    def _fan(self, header: np.void) -> Fan:
        metres_per_us = float(header["sound_speed"]) / 2e6
        start_m, step_m = (int(header[key]) * metres_per_us for key in ("start_delay_us", "sample_period_us"))
        # Rounded well under a pixel, so that a drifting sound speed keeps the cached projection.
        step_m = round(step_m * self.samples, 3) / self.samples or step_m
        return Fan(self.beams, bool(header["telephoto"]), self.samples, round(start_m, 3), step_m)

    def _refusal(self, cause: str) -> RecordingError:
        return RecordingError(f"{self.path.name} {cause}")

    def _frame_shape(self, file: BinaryIO) -> tuple[int, int]:
        head = file.read(2 * HEADER_BYTES)
        signature, self._promised = (int.from_bytes(head[at : at + 4], "little") for at in (0, 4))
        if signature in DIDSON_SIGNATURES:
            raise self._refusal("is a DIDSON file, which has another layout. Export it as MP4 or AVI.")
        if signature != SIGNATURE:
            raise self._refusal("is not a recording: it has no ARIS signature. Give an .aris, MP4 or AVI file.")
        if len(head) < 2 * HEADER_BYTES:
            raise self._refusal("holds no whole frame. Copy it again from the sonar's computer.")
        signature_bytes, within = head[:4], FRAME_HEADER.fields["signature"][1]  # type: ignore[index]
        if shape := _shape_at(head, HEADER_BYTES):
            file.seek(2 * HEADER_BYTES + shape[0] * shape[1] + within)
            if file.read(4) == signature_bytes:
                return shape
        file.seek(0)  # the first header may be the damaged one, so the next ones have a say
        head = file.read(SEARCH_BYTES)
        offsets = (found.start() - within for found in islice(re.finditer(re.escape(signature_bytes), head), 1000))
        if not (shapes := Counter(filter(None, [_shape_at(head, offset) for offset in offsets][::-1]))):
            raise self._refusal("has only damaged frame headers. Copy it again from the sonar's computer.")
        return shapes.most_common(1)[0][0]

    def _read_headers(self, file: BinaryIO, index: bytes | None) -> np.ndarray:
        count, spare = divmod(file.seek(0, os.SEEK_END) - HEADER_BYTES, self._offset(1) - HEADER_BYTES)
        if count > MAX_FRAMES:
            raise self._refusal(f"has {count:,} frames; the limit is {MAX_FRAMES:,}. Record shorter files.")
        if spare:
            self.problems.append(f"cut off in frame {count}: its {spare:,} bytes and all after it are lost")
        elif count < self._promised <= MAX_FRAMES:
            self.problems.append(f"cut off: {self._promised - count:,} of its {self._promised:,} frames are lost")
        if index:
            if (known := np.load(io.BytesIO(index))).dtype != PACKED_HEADER or len(known) != count:
                raise ValueError("the index is not this file's")
            return known
        headers = np.empty(count, PACKED_HEADER)
        for first in range(0, count, 1024):
            block = bytearray()
            for frame in range(first, min(first + 1024, count)):
                file.seek(self._offset(frame))
                block += file.read(HEADER_BYTES)
            headers[first : first + 1024] = np.frombuffer(block, FRAME_HEADER)
        return headers

    def _readable_frames(self) -> np.ndarray:
        headers = self._headers
        whole = (
            (headers["signature"] == SIGNATURE)
            & np.isin(headers["ping_mode"], np.flatnonzero(np.equal(BEAMS_BY_PING_MODE, self.beams)))
            & (headers["samples"] == self.samples)
            & (headers["sound_speed"] > 1000)
            & (headers["sound_speed"] < 2000)
            & (headers["sample_period_us"] > 0)
            & (headers["sample_period_us"] < 1000)
            & (headers["start_delay_us"] < 200_000)
        )
        if not whole.any():
            raise self._refusal("holds no whole frame. Copy it again from the sonar's computer.")
        readable = whole & (headers["reordered"] != 0)
        if not readable.any():
            raise self._refusal("holds scrambled samples, as the sonar sends them. Record with ARIScope.")
        self._report(~readable, "are damaged and left out")
        return np.flatnonzero(readable)

    def _steady(self, headers: np.ndarray) -> np.ndarray:
        pinging = headers["transmitting"] != 0
        self._report(~pinging, "were recorded while the sonar was not pinging and are not counted")
        _, group = np.unique(headers[OPERATOR_SETTINGS], return_inverse=True)
        usual = group == np.bincount(group, weights=pinging).argmax()
        self._report(pinging & ~usual, "have another range, gain, frequency or lens and are not counted")
        return pinging & usual

    def _clock(self, headers: np.ndarray) -> tuple[datetime | None, np.ndarray]:
        stamps_us = headers["time_us"].astype(float)
        steps_s = np.diff(stamps_us) / 1e6
        jumped = (steps_s <= 0) | (steps_s > MAX_GAP_S)
        if jumped.any():
            self.problems.append(f"the clock stands or jumps {jumped.sum():,} times; the frame rate fills in")
            rate = float(headers["frame_rate"][0])
            steps_s[jumped] = 1 / rate if 1 / MAX_GAP_S < rate < 1000 else 1 / 15
        times_s = np.concatenate([[0], steps_s.cumsum()])

        dated = (stamps_us > PLAUSIBLE_TIME_US[0]) & (stamps_us < PLAUSIBLE_TIME_US[1])
        if not dated.any():
            self.problems.append("the clock was not set; only the file's name can date it")
            return start_from_name(self.path), times_s
        start_us = np.quantile((stamps_us - times_s * 1e6)[dated], 0.5, method="lower")  # as most frames have it
        return datetime(1970, 1, 1) + timedelta(microseconds=start_us), times_s

    def _report(self, affected: np.ndarray, what: str) -> None:
        if affected.any():
            self.problems.append(f"{affected.sum():,} of {len(affected):,} frames {what}")
