"""Stock YOLOv8n, trained, exported and run through Ultralytics' own interface."""

import os
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks.dataset import BUILD, training_and_validation
from cagecount.labels import Boxes
from cagecount.labels.samples import draw_samples
from cagecount.sonar import Canvas, Recording

FOLDER = (BUILD / "stock").resolve()
IMGSZ, EPOCHS = 640, 80
os.environ["YOLO_CONFIG_DIR"] = str(FOLDER)
FOLDER.mkdir(parents=True, exist_ok=True)

from ultralytics import YOLO, settings  # noqa: E402
from ultralytics.data import utils as data_utils  # noqa: E402
from ultralytics.utils.ops import xyxy2xywhn  # noqa: E402

settings.update(sync=False, mlflow=False)
data_utils.check_font = lambda *_: None  # it would download one, even offline


def write_dataset() -> tuple[Path, tuple[int, int]]:
    for part, pairs in zip(("train", "val"), training_and_validation(), strict=True):
        height, width = pairs[0][0].extent.shape(IMGSZ, 32)
        (FOLDER / part).mkdir(exist_ok=True)
        for number, (image, xyxy) in enumerate(draw_samples(pairs, (height, width))):
            cv2.imwrite(FOLDER / part / f"{number}.png", image)
            rows = xyxy2xywhn(xyxy, width, height, clip=True)
            np.savetxt(FOLDER / part / f"{number}.txt", rows, fmt="0 %.6f %.6f %.6f %.6f")
    (FOLDER / "data.yaml").write_text("train: train\nval: val\nnames: [fish]\n")
    return FOLDER / "data.yaml", (height, width)


def train() -> Path:
    """From scratch, with the settings that suit a small grey dataset. Kept between runs."""
    weights = FOLDER / "run/weights/best.pt"
    if not (FOLDER / "trained").exists():
        YOLO("yolov8n.yaml").train(
            data=write_dataset()[0], imgsz=IMGSZ, epochs=EPOCHS, batch=8, nbs=8, rect=True, cache="ram",
            optimizer="AdamW", lr0=0.002, momentum=0.9, warmup_bias_lr=0.0, cos_lr=True,
            mosaic=0.0, scale=0.2, hsv_h=0.0, hsv_s=0.0, hsv_v=0.2,
            amp=False, plots=False, project=FOLDER, name="run", exist_ok=True,
        )  # fmt: skip
        (FOLDER / "trained").touch()
    return weights


class StockDetector:
    """The OpenVINO INT8 export, at the fan's own aspect so that no time goes to padding."""

    def __init__(self, batch: int) -> None:
        self.batch, (data, self.shape) = batch, write_dataset()
        folder = FOLDER / f"batch{batch}_openvino_model"
        if not folder.exists():
            options = {"imgsz": self.shape, "batch": batch, "data": data, "split": "train"}
            Path(YOLO(train()).export(format="openvino", int8=True, **options)).rename(folder)
        self.model = YOLO(folder, task="detect")

    def detect(self, recording: Recording, frames: np.ndarray, confidence: float) -> Boxes:
        canvas = Canvas.fit(recording.extent, self.shape)
        drawn, rows = recording.draw(canvas, frames), {}
        while batch := dict(islice(drawn, self.batch)):
            images = [cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) for image in batch.values()]
            images += images[-1:] * (self.batch - len(images))
            options = {"imgsz": self.shape, "batch": self.batch, "conf": confidence, "iou": 0.5}
            for frame, result in zip(batch, self.model.predict(images, verbose=False, **options), strict=False):
                found = result.boxes.data.numpy()
                rows[frame] = np.column_stack([canvas.from_pixels(found[:, :4]), found[:, 4]])
        return Boxes.from_frames(rows)
