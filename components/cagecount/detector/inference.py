"""Scoring: from a recording on disk to its boxes, streaming."""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from cagecount.detector.decode import decode
from cagecount.detector.sizing import fish_size_px
from cagecount.detector.spec import SPEC_FILE, DetectorSpec, Thresholds
from cagecount.labels import Boxes, Scan
from cagecount.sonar import Canvas, Recording
from cagecount.sonar.energy import echo_energy
from cagecount.sonar.motion import draw_for_detector, still
from cagecount.sonar.quality import coarse, net_view, visibility

WEIGHTS, GRAPH = "weights.safetensors", "openvino.xml"
DETECTOR_FILES = SPEC_FILE, WEIGHTS, GRAPH, "openvino.bin"
VIEWS = 200  # frames, spread over a recording, in which the net is found and the fish are measured

Outputs = Iterator[tuple[np.ndarray, np.ndarray]]
Engine = Callable[[Iterable[np.ndarray]], Outputs]


@contextmanager
def _opencv_on_one_thread() -> Iterator[None]:
    """On images this small, its threads only take time from the network's."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)


class Detector:
    """A saved detector, on CUDA where there is a GPU and otherwise on OpenVINO."""

    def __init__(self, folder: Path, engine: Engine | None = None) -> None:
        self.folder, self._given_engine = folder, engine
        self.spec = DetectorSpec.load(folder)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the weights and with every setting."""
        content = (self.folder / SPEC_FILE).read_bytes() + (self.folder / WEIGHTS).read_bytes()
        return hashlib.sha256(content).hexdigest()[:16]

    @cached_property
    def engine(self) -> Engine:
        if self._given_engine:
            return self._given_engine
        if shutil.which("nvidia-smi"):  # without a driver, torch is not worth importing
            import torch

            from cagecount.detector.torch_engine import TorchEngine

            if torch.cuda.is_available():
                return TorchEngine(self.folder, "cuda", torch.float16)
        from cagecount.detector.openvino_engine import OpenVinoEngine

        return OpenVinoEngine(self.folder)

    def scan(
        self,
        recording: Recording,
        frames: Iterable[int] | None = None,
        thresholds: Thresholds | None = None,
        advance: Callable[[], None] = lambda: None,
    ) -> Scan:
        """Detect fish in the given ascending frames, or else at the detector's own frame rate."""
        frames = recording.sample(self.spec.frames_per_s) if frames is None else frames
        canvas, seen = Canvas.fit(recording.extent, self.spec.shape), dict[int, tuple[float, float, float]]()
        views: dict[int, np.ndarray] = {}  # by their place among the scanned frames

        def images() -> Iterator[np.ndarray]:
            for frame, image in draw_for_detector(recording, canvas, frames, self.spec.network.motion):
                grey = still(image)
                if frame * VIEWS >= len(views) * recording.frames[-1]:
                    views[len(seen)] = grey
                seen[frame] = *visibility(coarse(grey)), echo_energy(grey)
                advance()
                yield image

        with _opencv_on_one_thread():
            thresholds = thresholds or self.spec.thresholds
            found = [decode(logits, bins, canvas.shape, thresholds) for logits, bins in self.engine(images())]
        table = np.concatenate([np.empty((0, 5)), *found], dtype=np.float32)
        xyxy = canvas.from_pixels(table[:, :4]).astype(np.float32)
        boxes = Boxes(np.array(list(seen), int), np.array(list(map(len, found)), int), xyxy, table[:, 4])
        rows = np.searchsorted(recording.frames, boxes.frames)
        levels = np.reshape([*seen.values()], (-1, 3))
        per_frame = recording.times_s[rows], recording.attitude_deg[rows], levels[:, :2]
        size = fish_size_px((image, found[place]) for place, image in views.items()) / canvas.scale[0]
        view = net_view(list(map(coarse, views.values())))
        return Scan(boxes, recording.extent, *per_frame, view, size, levels[:, 2])
