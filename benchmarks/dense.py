"""A larger cage with 200 to 2,000 fish, beside the paper's estimator on the same detections."""

import numpy as np
import pandas as pd

from benchmarks import net
from benchmarks.accuracy import calibrate, paper_pooled, pooled
from benchmarks.dataset import START, Bursts, labelled, split
from benchmarks.detectors import scans, trained, varied
from benchmarks.elsewhere import SAMPLES
from benchmarks.new_layout import nightly
from cagecount.estimator.candidates import PAPER
from cagecount.estimator.features import extract
from cagecount.simulator import PAPER_LAYOUT, Scene
from cagecount.simulator.farm import campaign

LAYOUT = PAPER_LAYOUT.model_copy(update={"net_m": (10, 5, 5)})
SONAR = Bursts.for_layout(LAYOUT, samples=SAMPLES, every_s=8)
LEVELS = (200, 500, 1000, 2000)
STOCKS = (200, 270, 350, 500, 700, 1000, 1400, 1700, 2000)


def campaign_of(seed: int, length_m: float) -> tuple[list[Scene], list[Scene]]:
    """The calibration's recordings, and then six a night."""
    known = campaign(LEVELS, 7, 2, START, 8000 + seed, LAYOUT, length_m)
    return [take.scene for take in known], [
        take.scene for take in campaign(STOCKS, 6, 6, START, 8100 + seed, LAYOUT, length_m)
    ]


def measure(seed: int, length_m: float = 0.15) -> dict[str, dict[str, float]]:
    known, unknown = campaign_of(seed, length_m)
    detector = trained(varied(seed=seed), *split(labelled(known[::3], 4, SONAR)), start=net.home_detector(seed))
    calibration, features = (list(map(extract, scans(detector, scenes, SONAR))) for scenes in (known, unknown))
    ours = calibrate(calibration, known)
    by_boxes = calibrate([each | {"log_energy": np.nan} for each in calibration], known)
    paper = PAPER(pd.DataFrame(calibration), np.array([scene.fish for scene in known], float))
    nights = [(features[6 * night : 6 * night + 6], fish) for night, fish in enumerate(STOCKS)]
    errors = [abs(paper_pooled(paper.predict(pd.DataFrame(six))) / fish - 1) for six, fish in nights]
    return {
        "cagecount": nightly([(pooled(six, ours), fish) for six, fish in nights]),
        "On boxes alone": nightly([(pooled(six, by_boxes), fish) for six, fish in nights]),
        "The paper's BP": {"Nightly MAPE, %": 100 * np.mean(errors)},
    }
