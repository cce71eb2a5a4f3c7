import numpy as np
import pandas as pd
import pytest

from cagecount.estimator.calibration import Calibration
from cagecount.estimator.candidates import CANDIDATES
from cagecount.estimator.features import extract
from cagecount.simulator import Scene, Sonar, simulate_scan


@pytest.fixture(scope="session")
def features():
    def of(fish, recordings=6, first_night=0, length_m=0.15):
        scenes = (Scene(fish, turn, first_night + turn // 2, length_m=length_m) for turn in range(recordings))
        return pd.DataFrame(extract(simulate_scan(scene, Sonar(frames_per_s=1))) for scene in scenes)

    return of


@pytest.fixture(scope="session")
def calibration(features):
    fish = np.repeat([20.0, 40, 60, 80], 7)
    table = pd.concat([features(level, 7, 100 * level) for level in (20, 40, 60, 80)], ignore_index=True)
    return Calibration(table, fish, fish + np.tile(np.arange(7) // 2, 4))


@pytest.fixture(scope="session")
def estimator(calibration):
    return calibration.fit(calibration.choose(CANDIDATES["auto"]))
