"""Mutated .aris files, each read as far as ingest and scoring read it, under a cap on memory and time.

`python -m tests.cagecount.sonar.fuzz COUNT [FIRST_SEED]`. A case is made from its seed alone.
"""

import faulthandler
import json
import random
import resource
import struct
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import psutil

from cagecount.errors import RecordingError
from cagecount.sonar import Canvas, open_recording
from cagecount.sonar.energy import echo_energy
from cagecount.sonar.header import FRAME_HEADER
from cagecount.sonar.motion import draw_for_detector, still
from cagecount.sonar.quality import coarse, visibility
from tests.support import aris_bytes

MORE_BYTES, CASE_S = 200_000_000, 10
FIELDS = [offset + part for kind, offset in FRAME_HEADER.fields.values() for part in range(0, kind.itemsize, 4)]
EDGES = [struct.pack("<I", each) for each in (0, 1, 2, 3, 9, 12, 13, 999, 8192, 8193, 199_999, 2**31, 2**32 - 1)]
EDGES += [struct.pack("<f", each) for each in (np.nan, np.inf, -np.inf, 1e-40, 3e38, -1, 360, 1000.1, 1999.9)]
EDGES += [b"DDF\x05", b"DDF\x03"]
SHAPES = [(1, 48, 1, 1), (3, 96, 20, 3), (6, 64, 7, 12), (9, 128, 64, 5)]  # ping mode, beams, samples, frames
ORIGINALS = [
    (aris_bytes(np.random.default_rng(0).integers(0, 256, (frames, samples, beams)), ping_mode=mode), frames)
    for mode, beams, samples, frames in SHAPES
]


def mutated(seed):
    rng = random.Random(seed)
    original, frames = rng.choice(ORIGINALS)
    content, starts = bytearray(original), range(1024, len(original), (len(original) - 1024) // frames)
    for _ in range(rng.randint(1, 6)):
        value, field = rng.choice([rng.choice(EDGES), rng.randbytes(4)]), rng.choice(FIELDS)
        place, length = rng.randrange(len(content) + 1), rng.randrange(3000)
        match rng.choice(["field"] * 5 + ["every frame"] * 5 + ["bit", "cut", "drop", "insert", "blank", "repeat"]):
            case "field":
                content[(at := rng.choice([0, *starts]) + field) : at + 4] = value
            case "every frame":
                for start in starts:
                    content[start + field : start + field + 4] = value
            case "bit":
                content[place : place + 1] = bytes(byte ^ 1 << rng.randrange(8) for byte in content[place : place + 1])
            case "cut":
                del content[place:]
            case "drop":
                del content[place : place + length]
            case "insert":
                content[place:place] = rng.randbytes(length)
            case "blank":
                content[place : place + length] = bytes(length)
            case "repeat":
                content += content[1024:]
    return content


def read(path):
    try:
        recording = open_recording(path)
    except RecordingError:
        return "refused"
    json.dumps(recording.summary(), allow_nan=False)
    assert recording.opening()
    assert (np.diff(recording.times_s) > 0).all()
    canvas, frames = Canvas.fit(recording.extent, recording.extent.shape(64, 32)), recording.frames
    images = [still(image) for _, image in draw_for_detector(recording, canvas, frames, motion=True)]
    assert len(images) == len(frames) >= len(recording.sample(1))
    assert np.isfinite([*visibility(coarse(images[0])), echo_energy(images[0])]).all()
    return "read, with its flaws named" if recording.problems else "read"


def main(count, first=0):
    warnings.simplefilter("error")
    outcomes, slowest_s = Counter(), 0
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "a.aris")).write_bytes(ORIGINALS[1][0])
        read(path)  # starts the libraries' threads
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + MORE_BYTES,) * 2)
        for seed in range(first, first + count):
            path.write_bytes(mutated(seed))
            faulthandler.dump_traceback_later(CASE_S, exit=True)
            started = time.perf_counter()
            try:
                outcomes[read(path)] += 1
            except Exception as error:
                error.add_note(f"seed {seed}")
                raise
            slowest_s = max(slowest_s, time.perf_counter() - started)
    print(json.dumps({**outcomes, "slowest_s": round(slowest_s, 3)}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
