"""From file to counts: the default detector beside every stock route, on the same labels and the same recording.

`--prepare` only trains, exports and judges, which needs no idle machine. All of that is kept for the timed run.
"""

import json
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np

from benchmarks.dataset import BUILD, START, held_out, training_and_validation
from benchmarks.detectors import FAST, Detect, detecting, found_and_true, trained
from benchmarks.markdown import print_table
from cagecount.detector.evaluation import count_error, evaluate
from cagecount.detector.inference import Detector
from cagecount.presets import load_preset
from cagecount.simulator import Scene, Sonar, write_aris
from cagecount.sonar import open_recording

FAMILIES, SIZES, BATCHES = ("yolov8n", "yolo26n"), (640, 416, 288), (1, 8)
ROUTES = ("torch", "OpenVINO", "OpenVINO INT8")
RECORDING = BUILD / "two-minutes.aris"
ROUNDS, ROUND_S = 3, 1.5


class Row(NamedTuple):
    family: str
    size: int
    route: str

    @property
    def stock(self):
        from benchmarks.stock import Stock

        return Stock(self.family, self.size)

    def detector(self, batch: int = 1) -> Detect:
        if self == OURS:
            return detecting(default_detector())
        from benchmarks.stock import StockDetector

        return StockDetector(self.stock, self.route, batch)


OURS = Row("cagecount", FAST.network.long_side_px, "OpenVINO")
YARDSTICK = Row("yolov8n", 640, "OpenVINO INT8")
STOCK = [Row(family, size, route) for family in FAMILIES for size in SIZES for route in ROUTES]


def write_recording() -> None:
    if not RECORDING.exists():
        write_aris(RECORDING, Scene(60, 0, 990), Sonar(seconds=120), START)


def default_detector() -> Detector:
    return trained(FAST, *training_and_validation())


def accuracy(row: Row) -> dict[str, float]:
    """Counts are taken at the confidence that suits the validation recordings."""
    folder = default_detector().folder if row == OURS else row.stock.folder
    if not (path := folder / f"{row.route}.json").exists():
        detect, *_ = [row.detector(batch) for batch in BATCHES]  # each is exported now, and not while timed
        confidence = evaluate(*found_and_true(detect, training_and_validation()[1])).best_confidence
        found, truth = found_and_true(detect, held_out())
        error = count_error([rows[rows[:, 4] >= confidence] for rows in found], truth)
        path.write_text(json.dumps({"map50": evaluate(found, truth).map50, "error": error, "confidence": confidence}))
    return json.loads(path.read_text())


def frames_per_s(detect: Detect, frames: int, confidence: float) -> float:
    started = time.perf_counter()
    recording = open_recording(RECORDING)
    return len(detect(recording, recording.frames[:frames], confidence).counts) / (time.perf_counter() - started)


def timed(row: Row, confidence: float) -> dict[str, float]:
    """The best round at the best batch size, and the process's memory up to then."""
    results = []
    for batch in BATCHES[: 1 if row == OURS else None]:
        frames_per_s(detect := row.detector(batch), 16, confidence)
        frames = 8 * max(round(frames_per_s(detect, 32, confidence) * ROUND_S / 8), 4) if row != OURS else 10**6
        speed = max(frames_per_s(detect, frames, confidence) for _ in range(ROUNDS))
        results.append({"speed": speed, "batch": batch, "memory": peak_mb()})
    return max(results, key=lambda result: result["speed"])


def peak_mb() -> float:
    """The kernel's own figure would start from the parent's."""
    with open("/proc/self/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6


def paper_network() -> list[str]:
    from cagecount.detector.network import Yolo
    from cagecount.detector.rivals import measure

    spec = load_preset("paper").network
    figures = measure(Yolo(spec), np.zeros((2, spec.long_side_px, spec.long_side_px), np.uint8), frames=2)
    return [
        "The paper's network, untrained",
        "640",
        "torch",
        "2",
        "",
        "",
        f"{figures['frames_per_s']:.1f}",
        f"{peak_mb():.0f}",
    ]


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def training_times() -> None:
    def row(name: str, folder) -> list[str]:
        seconds, map50 = np.array(json.loads((folder / "epochs.json").read_text())).T
        return [name, str(len(seconds)), f"{seconds[-1]:.0f}", f"{seconds[map50.argmax()]:.0f}", f"{map50.max():.1f}"]

    torch_rows = (each for each in STOCK if each.route == "torch" and each.family == YARDSTICK.family)
    stock = [row(f"{each.family} at {each.size}", each.stock.folder) for each in torch_rows]
    header = ["Training", "Epochs", "Processor seconds", "To the best epoch", "Its validation mAP50"]
    print_table(header, [row("cagecount", default_detector().folder), *stock])


def main() -> None:
    figures = {row: accuracy(row) for row in (OURS, *STOCK)}
    write_recording()
    if "--prepare" in sys.argv:
        return
    for row, own in figures.items():
        own |= in_new_process(timed, row, own["confidence"])
    formats = {"batch": ".0f", "map50": ".1f", "error": ".2f", "speed": ".0f", "memory": ".0f"}
    print_table(
        ["Detector", "Size", "Route", "Batch", "mAP50", "Count error", "Frames/s", "Memory, MB"],
        [[*map(str, row), *(format(own[key], how) for key, how in formats.items())] for row, own in figures.items()]
        + [in_new_process(paper_network)],
    )
    ours = figures.pop(OURS)
    rivals = [row for row, own in figures.items() if own["map50"] >= ours["map50"] - 1]
    fastest = max(rivals, key=lambda row: figures[row]["speed"], default=YARDSTICK)
    print_table(
        ["cagecount against", "Row", "Times its speed", "mAP50 less its"],
        [
            [title, "{} at {}, {}".format(*row), f"{ours['speed'] / figures[row]['speed']:.1f}",
             f"{ours['map50'] - figures[row]['map50']:+.1f}"]
            for title, row in {
                "The fastest within a point or above": fastest,
                "The yardstick": YARDSTICK,
                "The most accurate": max(figures, key=lambda row: figures[row]["map50"]),
                "The fastest of all": max(figures, key=lambda row: figures[row]["speed"]),
            }.items()
        ],
    )  # fmt: skip
    training_times()


if __name__ == "__main__":
    main()
