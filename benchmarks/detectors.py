"""Training and judging cagecount's detectors without a site."""

import hashlib
import json
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from benchmarks.dataset import BUILD, BURST, START, Bursts, Labelled
from cagecount.detector.evaluation import EVERY_BOX, Evaluation, evaluate
from cagecount.detector.inference import WEIGHTS, Detector
from cagecount.detector.spec import DetectorSpec, Thresholds
from cagecount.labels import Boxes, Scan
from cagecount.labels.samples import draw_samples
from cagecount.presets import Preset, load_preset
from cagecount.simulator import Scene, write_aris
from cagecount.sonar import Recording, open_recording

Detect = Callable[[Recording, np.ndarray, float], Boxes]
FAST = load_preset("fast")


def varied(network: dict | None = None, **recipe) -> Preset:
    changes = {"network": FAST.network.model_copy(update=network), "recipe": FAST.recipe.model_copy(update=recipe)}
    return FAST.model_copy(update=changes)


def trained(preset: Preset, training: Labelled, validation: Labelled, start: Detector | None = None) -> Detector:
    """Kept between runs, with each epoch's processor time and validation mAP50."""
    files = [
        [(recording.path.name, boxes.frames.tolist()) for recording, boxes in part] for part in (training, validation)
    ]
    inputs = repr((preset, files, start and start.fingerprint))
    folder = BUILD / "detectors" / hashlib.sha256(inputs.encode()).hexdigest()[:12]
    if not (folder / "epochs.json").exists():
        from cagecount.detector.export import save_detector  # torch would count in the memory of scoring
        from cagecount.detector.network import Yolo
        from cagecount.detector.training import train, validate
        from cagecount.detector.weights import read_weights, transfer

        started, epochs, network = time.process_time(), [], Yolo(preset.network, preset.recipe.seed)
        shape = preset.network.input_shape(training[0][0].extent)
        samples = [draw_samples(part, shape, preset.network.motion) for part in (training, validation)]
        if start:
            transfer(read_weights(start.folder / WEIGHTS), network)
        network = train(
            network,
            *samples,
            preset.recipe,
            lambda _, seen: epochs.append([time.process_time() - started, seen["map50"]]),
        )
        thresholds = Thresholds(confidence=validate(network, samples[1]).best_confidence)
        spec = DetectorSpec(
            network=preset.network, shape=shape, thresholds=thresholds, frames_per_s=preset.frames_per_s
        )
        save_detector(network, spec, folder)
        (folder / "epochs.json").write_text(json.dumps(epochs))
    return Detector(folder)


def detecting(detector: Detector) -> Detect:
    return lambda recording, frames, least: detector.scan(recording, frames, Thresholds(confidence=least)).boxes


def found_and_true(detect: Detect, labelled: Labelled) -> tuple[list[np.ndarray], list[np.ndarray]]:
    found = [detect(recording, boxes.frames, EVERY_BOX.confidence) for recording, boxes in labelled]
    truth = [boxes for _, boxes in labelled]
    return tuple([rows for boxes in each for rows in boxes.by_frame().values()] for each in (found, truth))


def judged(detector: Detector, labelled: Labelled) -> Evaluation:
    return evaluate(*found_and_true(detecting(detector), labelled))


def scans(detector: Detector, scenes: Iterable[Scene], sonar: Bursts) -> list[Scan]:
    """Of the middle frame of each burst."""
    with tempfile.TemporaryDirectory() as folder:
        path, made = Path(folder, "scene.aris"), []
        for scene in scenes:
            frames = write_aris(path, scene, sonar, START).frames[1::BURST]
            made.append(detector.scan(open_recording(path), frames))
        return made
