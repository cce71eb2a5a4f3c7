"""The plots of a training run."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from cagecount.detector.evaluation import Evaluation
from cagecount.labels.samples import Sample
from cagecount.sonar.motion import still

SAMPLES = 4


def precision_recall(evaluation: Evaluation) -> Figure:
    axes = (figure := Figure((5, 4))).subplots()
    axes.plot(evaluation.recall, evaluation.precision)
    title = f"Validation recordings: mAP50 {evaluation.map50:.1f}"
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02), title=title)
    return figure


def sample_detections(samples: Sequence[Sample], found: Sequence[np.ndarray]) -> Figure:
    figure = Figure((12, 5.6), layout="constrained")
    figure.suptitle("The busiest validation frames: labels in green, detections in orange")
    busiest = sorted(zip(samples, found, strict=True), key=lambda pair: -len(pair[0].xyxy))[:SAMPLES]
    for axes, (sample, boxes) in zip(figure.subplots(1, len(busiest), squeeze=False)[0], busiest, strict=True):
        height, width = sample.image.shape[:2]
        axes.imshow(still(sample.image), "gray", extent=(0, width, height, 0))
        for rows, colour in ((sample.xyxy, "lime"), (boxes, "darkorange")):
            for x, y, right, bottom in rows[:, :4]:
                axes.add_patch(Rectangle((x, y), right - x, bottom - y, fill=False, color=colour, linewidth=0.8))
        axes.set_title(f"{len(sample.xyxy)} labelled, {len(boxes)} detected", size=10)
        axes.set_axis_off()
    return figure


def predicted_against_actual(predicted: np.ndarray, actual: np.ndarray) -> Figure:
    axes = (figure := Figure((5, 5))).subplots()
    axes.axline((0, 0), slope=1, color="grey", linewidth=1)
    axes.scatter(actual, predicted, alpha=0.7)
    axes.set(xlabel="Known count", ylabel="Estimate", title="Each level, estimated without it", aspect=1)
    return figure
