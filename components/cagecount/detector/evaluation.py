"""One evaluator for every detector."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cagecount.detector.spec import Thresholds
from cagecount.labels.boxes import iou

EVERY_BOX = Thresholds(confidence=0.01)  # low enough to trace the whole precision-recall curve


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Detections in descending score, each matched to at most one label at IoU 0.5."""

    scores: np.ndarray
    hits: np.ndarray
    labels: int

    @property
    def precision(self) -> np.ndarray:
        return self.hits.cumsum() / np.arange(1, len(self.hits) + 1)

    @property
    def recall(self) -> np.ndarray:
        return self.hits.cumsum() / max(self.labels, 1)

    @property
    def map50(self) -> float:
        """The area under the precision envelope, formula 4, in percent."""
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        return float(100 * envelope[self.hits].sum() / max(self.labels, 1))

    @property
    def best_confidence(self) -> float:
        """The threshold with the highest F1."""
        if not self.hits.any():
            return Thresholds().confidence
        f1 = self.hits.cumsum() / (self.labels + np.arange(1, len(self.hits) + 1))
        return float(np.clip(self.scores[f1.argmax()], 0.02, 0.9))


def count_error(detections: Sequence[np.ndarray], labels: Sequence[np.ndarray]) -> float:
    """The mean absolute error of a frame's count."""
    return float(np.mean([abs(len(found) - len(truth)) for found, truth in zip(detections, labels, strict=True)]))


def evaluate(detections: Sequence[np.ndarray], labels: Sequence[np.ndarray]) -> Evaluation:
    """Each frame's rows of `xyxy` and score against its rows of `xyxy`."""
    scores, hits = [], []
    for found, truth in zip(detections, labels, strict=True):
        found = found[np.argsort(-found[:, 4], kind="stable")]
        overlaps, hit = iou(found[:, None], truth[None]), np.zeros(len(found), bool)
        for row in np.flatnonzero((overlaps >= 0.5).any(axis=1)):
            best = overlaps[row].argmax()
            if overlaps[row, best] >= 0.5:
                hit[row], overlaps[:, best] = True, 0
        scores.append(found[:, 4])
        hits.append(hit)
    order = np.argsort(-np.concatenate(scores), kind="stable")
    return Evaluation(np.concatenate(scores)[order], np.concatenate(hits)[order], sum(map(len, labels)))
