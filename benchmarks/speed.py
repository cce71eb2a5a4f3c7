"""From file to boxes: the default detector beside stock YOLOv8n, on the same labels and the same recording.

`--keep-detector` times the last run's detector again instead of training it.
"""

import shutil
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from benchmarks import stock
from benchmarks.dataset import BUILD, START, held_out, training_and_validation
from benchmarks.markdown import print_table
from cagecount.detector.evaluation import EVERY_BOX, evaluate
from cagecount.detector.export import save_detector
from cagecount.detector.inference import Detector
from cagecount.detector.network import Yolo
from cagecount.detector.rivals import measure
from cagecount.detector.spec import DetectorSpec, Thresholds
from cagecount.detector.torch_engine import TorchEngine
from cagecount.detector.training import train
from cagecount.labels import Boxes
from cagecount.labels.samples import draw_samples
from cagecount.presets import load_preset
from cagecount.simulator import Scene, Sonar, write_aris
from cagecount.sonar import Recording, open_recording

Detect = Callable[[Recording, np.ndarray, float], Boxes]

ROUNDS = 3


def train_default():
    preset, folder, parts = load_preset("fast"), BUILD / "detector", training_and_validation()
    shape = preset.network.input_shape(parts[0][0][0].extent)
    network = train(Yolo(preset.network), *(draw_samples(part, shape) for part in parts), preset.recipe)
    shutil.rmtree(folder, ignore_errors=True)
    save_detector(network, DetectorSpec(network=preset.network, shape=shape), folder)
    return folder


def ours(detector: Detector, recording: Recording, frames: np.ndarray, confidence: float) -> Boxes:
    return detector.scan(recording, frames, Thresholds(confidence=confidence)).boxes


def map50(detect: Detect, labelled) -> float:
    found = [detect(recording, boxes.frames, EVERY_BOX.confidence) for recording, boxes in labelled]
    truth = [boxes for _, boxes in labelled]
    return evaluate(*([rows for boxes in each for rows in boxes.by_frame().values()] for each in (found, truth))).map50


def frames_per_s(detect: Detect, path) -> float:
    started = time.perf_counter()
    recording = open_recording(path)
    detect(recording, recording.frames, Thresholds().confidence)
    return len(recording.frames) / (time.perf_counter() - started)


def paper_network() -> None:
    spec = load_preset("paper").network
    figures = measure(Yolo(spec), np.zeros((2, spec.long_side_px, spec.long_side_px), np.uint8), frames=2)
    row = ["The `paper` preset, torch", *(f"{value:.2f}" for value in figures.values())]
    print_table(["Untrained", "Parameters, M", "GFLOPs", "Frames/s"], [row])


def main() -> None:
    folder = BUILD / "detector" if "--keep-detector" in sys.argv else train_default()
    rows: dict[str, Detect] = {
        "cagecount, OpenVINO": partial(ours, Detector(folder)),
        "cagecount before export, torch": partial(ours, Detector(folder, TorchEngine(folder, "cpu", torch.float32))),
        **{f"Stock YOLOv8n, OpenVINO INT8, batch {batch}": stock.StockDetector(batch).detect for batch in (1, 8)},
    }
    labelled, path = held_out(), BUILD / "two-minutes.aris"
    write_aris(path, Scene(60, 0, 990), Sonar(seconds=120), START)
    accuracy = {name: map50(detect, labelled) for name, detect in rows.items()}  # also warms each up
    rounds = [{name: frames_per_s(detect, path) for name, detect in rows.items()} for _ in range(ROUNDS)]
    speed = {name: statistics.median(each[name] for each in rounds) for name in rows}
    best_stock = max(value for name, value in speed.items() if name.startswith("Stock"))
    print_table(
        ["Detector", "mAP50", "Frames/s", "Times the fastest stock row"],
        [[name, f"{accuracy[name]:.1f}", f"{speed[name]:.0f}", f"{speed[name] / best_stock:.1f}"] for name in rows],
    )
    paper_network()


if __name__ == "__main__":
    main()
