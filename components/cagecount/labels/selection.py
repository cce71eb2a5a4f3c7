"""Which frames are most worth a person's time."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from cagecount.sonar import Recording
from cagecount.sonar.canvas import Extent

EMPTY_SHARE = 0.1
MIN_GAP_S = 2.0  # nearer frames are nearly the same picture
GRID = 4


class Candidate(NamedTuple):
    recording: str
    frame: int
    xyxy: np.ndarray  # its pre-labels
    look: np.ndarray  # where its fish are
    doubt: float  # how many of its boxes could go either way

    @classmethod
    def of(cls, recording: str, frame: int, rows: np.ndarray, extent: Extent, confidence: float) -> "Candidate":
        """From rows of `xyxy` and score, with some under the detector's `confidence` among them."""
        scores, sure = rows[:, 4], rows[rows[:, 4] >= confidence, :4]
        spans = [(extent.x_min, extent.x_max), (extent.y_min, extent.y_max)]
        places = np.histogramdd((sure[:, :2] + sure[:, 2:]) / 2, GRID, spans)[0]
        doubt = np.minimum(scores / confidence, (1 - scores) / (1 - confidence)).sum()
        return cls(recording, frame, sure, np.sqrt(places.ravel()), float(doubt))


def spaced_frames(recording: Recording, count: int, taken: Collection[int]) -> np.ndarray:
    """Up to so many steady frames, evenly spread, and none close to another or to one that is taken."""
    frames, times_s = recording.frames[recording.steady], recording.times_s[recording.steady]
    taken_s = recording.times_s[np.isin(recording.frames, list(taken))]
    free = np.searchsorted(taken_s, times_s - MIN_GAP_S, "right") == np.searchsorted(taken_s, times_s + MIN_GAP_S)
    frames, times_s = frames[free], times_s[free]
    gap_s, rows, row = max(MIN_GAP_S, recording.times_s[-1] / count), [], 0
    while row < len(frames):
        rows.append(row)
        row = int(np.searchsorted(times_s, times_s[row] + gap_s))
    return frames[rows]


def choose(candidates: Sequence[Candidate], count: int) -> list[Candidate]:
    """About a tenth without fish. Fewer than asked only if there are no more."""
    empty, filled = ([each for each in candidates if bool(len(each.xyxy)) == fish] for fish in (False, True))
    empties = min(len(empty), max(round(EMPTY_SHARE * count), count - len(filled)))
    return sorted(_varied(filled, count - empties) + _varied(empty, empties), key=lambda each: each[:2])


def _varied(candidates: Sequence[Candidate], count: int) -> list[Candidate]:
    """One by one: the most doubtful and least like those before it, of a recording that has given fewest."""
    looks, doubts = np.array([each.look for each in candidates]), np.array([each.doubt for each in candidates])
    recordings = np.unique([each.recording for each in candidates], return_inverse=True)[1]
    novelty, turn, chosen = np.full(len(candidates), 10.0), np.zeros(len(candidates)), []
    for _ in range(min(count, len(candidates))):
        best = int(np.where(turn == turn.min(), (1 + novelty) * (1 + doubts), 0).argmax())
        chosen.append(candidates[best])
        turn += recordings == recordings[best]
        turn[best] = np.inf
        novelty = np.minimum(novelty, np.linalg.norm(looks - looks[best], axis=1))
    return chosen
