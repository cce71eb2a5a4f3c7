"""Stock YOLOv8n and YOLO26n, trained, exported and run through Ultralytics' own interface."""

import json
import os
import time
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch

from benchmarks.dataset import BUILD, training_and_validation
from cagecount.labels import Boxes
from cagecount.sonar import Canvas, Recording

FOLDER = (BUILD / "stock").resolve()
EPOCHS = 80

os.environ.setdefault("OMP_NUM_THREADS", str(torch.get_num_threads()))  # Ultralytics would set 1
os.environ["YOLO_CONFIG_DIR"] = str(FOLDER)
FOLDER.mkdir(parents=True, exist_ok=True)
from ultralytics import YOLO, settings  # noqa: E402
from ultralytics.data import utils as data_utils  # noqa: E402
from ultralytics.utils.ops import xyxy2xywhn  # noqa: E402

settings.update(sync=False, mlflow=False)
data_utils.check_font = lambda *_: None  # it would download one, even offline


@dataclass(frozen=True)
class Stock:
    """At the fan's own aspect, so that no time goes to padding. What is made is kept between runs."""

    family: str
    imgsz: int

    @property
    def folder(self) -> Path:
        return FOLDER / f"{self.family}-{self.imgsz}"

    @cached_property
    def shape(self) -> tuple[int, int]:
        return training_and_validation()[0][0][0].extent.shape(self.imgsz, 32)

    @cached_property
    def data(self) -> Path:
        for part, pairs in zip(("train", "val"), training_and_validation(), strict=True):
            (self.folder / part).mkdir(parents=True, exist_ok=True)
            for recording, boxes in pairs:
                canvas, rows = Canvas.fit(recording.extent, self.shape), boxes.by_frame()
                for frame, image in recording.draw(canvas, rows):
                    path = self.folder / part / f"{frame}-{recording.path.stem}.png"
                    cv2.imwrite(path, image)
                    xywh = xyxy2xywhn(canvas.to_pixels(rows[frame][:, :4]), *self.shape[::-1], clip=True)
                    np.savetxt(path.with_suffix(".txt"), xywh, fmt="0 %.6f %.6f %.6f %.6f")
        (self.folder / "data.yaml").write_text("train: train\nval: val\nnames: [fish]\n")
        return self.folder / "data.yaml"

    @cached_property
    def weights(self) -> Path:
        """Trained from scratch, with the settings that suit a small grey dataset."""
        if not (weights := self.folder / "trained.pt").exists():
            model, data, epochs, started = YOLO(f"{self.family}.yaml"), self.data, [], time.process_time()
            model.add_callback(
                "on_fit_epoch_end",
                lambda run: epochs.append([time.process_time() - started, 100 * run.metrics["metrics/mAP50(B)"]]),
            )
            model.train(
                data=data, imgsz=self.imgsz, epochs=EPOCHS, batch=8, nbs=8, rect=True, cache="ram", workers=0,
                optimizer="AdamW", lr0=0.002, momentum=0.9, warmup_bias_lr=0.0, cos_lr=True,
                mosaic=0.0, scale=0.2, hsv_h=0.0, hsv_s=0.0, hsv_v=0.2,
                amp=False, plots=False, project=self.folder, name="run", exist_ok=True,
            )  # fmt: skip
            (self.folder / "epochs.json").write_text(json.dumps(epochs[:EPOCHS]))
            (self.folder / "run/weights/best.pt").rename(weights)
        return weights

    def exported(self, int8: bool, batch: int) -> Path:
        folder = self.folder / f"{'int8' if int8 else 'float'}-{batch}_openvino_model"
        if not folder.exists():
            options = {"int8": True, "data": self.data, "split": "train"} if int8 else {}
            Path(YOLO(self.weights).export(format="openvino", imgsz=self.shape, batch=batch, **options)).rename(folder)
        return folder


class StockDetector:
    def __init__(self, stock: Stock, route: str, batch: int, **options) -> None:
        self.shape, self.batch, self.options = stock.shape, batch, options
        self.model = YOLO(stock.weights if route == "torch" else stock.exported("INT8" in route, batch), task="detect")

    def __call__(self, recording: Recording, frames: np.ndarray, confidence: float) -> Boxes:
        canvas = Canvas.fit(recording.extent, self.shape)
        drawn, rows = recording.draw(canvas, frames), {}
        while batch := dict(islice(drawn, self.batch)):
            images = [cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) for image in batch.values()]
            images += images[-1:] * (self.batch - len(images))
            options = {"imgsz": self.shape, "batch": self.batch, "conf": confidence, "iou": 0.5} | self.options
            for frame, result in zip(batch, self.model.predict(images, verbose=False, **options), strict=False):
                found = result.boxes.data.float().cpu().numpy()
                rows[frame] = np.column_stack([canvas.from_pixels(found[:, :4]), found[:, 4]])
        return Boxes.from_frames(rows)
