"""After a change of layout: few labels with a warm start, and one known count with the old layout's curve."""

import numpy as np
import pandas as pd

from benchmarks import net
from benchmarks.accuracy import calibrate, pooled
from benchmarks.dataset import LEVELS, START, labelled, nights, split
from benchmarks.detectors import judged, scans, trained, varied
from benchmarks.elsewhere import ELSEWHERE
from cagecount.estimator.calibration import Calibration
from cagecount.estimator.carrying import carry
from cagecount.estimator.features import extract
from cagecount.simulator import Scene
from cagecount.simulator.farm import campaign

KNOWN, ANCHORS = 50, 4
STOCKS = (30, 35, 40, 45, 50, 50, 55, 60, 65, 70)


def measure(seed: int) -> dict[str, dict[str, float]]:
    first, there, before = 10_000 * seed + 3000, ELSEWHERE[seed], net.home_detector(seed)
    scenes, preset = nights(first, 10, **there.scene), varied(seed=seed)
    few, many = (split(labelled(*share, there.sonar)) for share in ((scenes[::2], 5), (scenes, 10)))
    test = labelled(nights(first - 900, 16, **there.scene), 40, there.sonar)
    after = trained(preset, *few, start=before)
    detectors = {
        "25 frames, warm start": after,
        "100 frames, from scratch": trained(preset, *many),
    }

    old_scenes = [take.scene for take in campaign(LEVELS, 7, 2, START, 7000 + seed)]
    earlier = calibrate(list(map(extract, scans(before, old_scenes, net.SONAR))), old_scenes)

    def night(fish: int, number: int) -> list[dict]:
        six = [Scene(fish, turn, first + 100 + number, **there.scene) for turn in range(6)]
        return list(map(extract, scans(after, six, there.sonar)))

    anchors = [
        Calibration(pd.DataFrame(night(KNOWN, 50 + each)), np.full(6, KNOWN), np.zeros(6)) for each in range(ANCHORS)
    ]
    scored = [(fish, night(fish, number)) for number, fish in enumerate(STOCKS)]
    estimators = {
        "One known count": [carry(earlier, each) for each in anchors],
        "The old calibration as it is": [earlier],
    }
    rows = {name: {"mAP50": judged(detector, test).map50} for name, detector in detectors.items()}
    for name, own in estimators.items():
        if name.startswith("The old"):  # it would ask for retraining, at another size of fish
            scored = [(fish, [each | {"fish_size": np.nan} for each in features]) for fish, features in scored]
        estimates = [(pooled(features, estimator), fish) for estimator in own for fish, features in scored]
        rows[name] = nightly(estimates)
    return rows


def nightly(estimates: list) -> dict[str, float]:
    """A night without a number counts as 100 % wrong."""
    return {
        "Nightly MAPE, %": 100 * np.mean([abs((each.population or 0) / fish - 1) for each, fish in estimates]),
        "Inside their interval, %": 100
        * np.mean([(each.low or 0) <= fish <= (each.high or 0) for each, fish in estimates]),
    }
