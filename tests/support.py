"""Builders shared by the tests."""

import os
import socket
import struct
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from cagecount.services.recordings.intake import take_in
from cagecount.simulator import Scene, Sonar, write_aris

SHARED = Path(__file__).parents[2] / "shared/data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real sample files are not beside the checkout")

START = datetime(2026, 3, 1, 20)
SHORT = Sonar(seconds=2, frames_per_s=5, samples=130)
LAYOUT = "{since: 2026-01-01, net_m: [6, 3, 4], sonar: {depth_m: 0.35, pan_deg: 45, tilt_deg: 10}}"


def short_recording(path, seed=0, start=START):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_aris(path, Scene(40, seed, 0), SHORT, start)
    return path


def aris_bytes(frames, *, ping_mode=3, changes=None, **fields):
    """An .aris file packed from the format's offsets, apart from the product's own table."""
    layout = {
        "time_us": (4, "Q", None),
        "signature": (12, "I", 0x05464444),
        "gain": (68, "I", 20),
        "pitch": (164, "f", -10),
        "ping_mode": (436, "I", ping_mode),
        "period_us": (452, "I", 40),
        "transmitting": (456, "I", 1),
        "frame_rate": (460, "f", 10),
        "sound_speed": (464, "f", 1500),
        "samples": (468, "I", frames[0].shape[0]),
        "delay_us": (476, "I", 2000),
        "telephoto": (480, "I", 0),
        "model": (484, "I", 0),
        "reordered": (516, "I", 1),
    }
    content = struct.pack("<I", 0x05464444).ljust(1024, b"\xff")  # a reader must trust none of the rest
    for index, samples in enumerate(frames):
        header = bytearray(1024)
        values = {"time_us": 1_772_395_200_000_000 + index * 100_000} | fields | (changes or {}).get(index, {})
        for name, (offset, kind, default) in layout.items():
            struct.pack_into(f"<{kind}", header, offset, values.get(name, default))
        content += header + samples.astype(np.uint8).tobytes()
    return content


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=180, step=0.5):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(step)
    return result


def without_prefect():
    """The environment for a process that must start its own Prefect, as on a user's machine."""
    return {key: value for key, value in os.environ.items() if not key.startswith("PREFECT_")}


def drain_prefect():
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    EventsWorker.drain_all()
    APILogWorker.drain_all()


def add_recording(archive, seed=0, start=START):
    return take_in(archive, short_recording(archive.site.folder / f"{seed}.aris", seed, start)).recording
