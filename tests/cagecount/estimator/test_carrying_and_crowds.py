import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cagecount.errors import NotEnoughDataError
from cagecount.estimator.calibration import Calibration
from cagecount.estimator.candidates import CANDIDATES
from cagecount.estimator.carrying import can_carry, carry
from cagecount.estimator.regressors import Curve
from cagecount.population.pooling import pool, read

CROWDS = np.repeat([200.0, 500, 1000, 2000], 7)


def night(table, estimator):
    return pool([read(str(row), "", features, estimator) for row, features in table.iterrows()], estimator)


def thinned(table):
    """As a sonar that sees a third as many fish."""
    return table.assign(log_mean=table["log_mean"] - np.log(3))


def test_one_known_count_anchors_the_old_curve_and_the_estimate_says_so(estimator, features):
    carried = carry(estimator, Calibration(thinned(features(50, 6, 7000)), np.full(6, 50), np.arange(6) // 2))
    near, far = (night(thinned(features(fish, 6, 7000)), carried) for fish in (50, 80))
    assert (near.population, near.status) == (pytest.approx(50, abs=3), "low_confidence")
    assert (far.population, far.status) == (pytest.approx(80, rel=0.15), "extrapolated")
    assert all("not validated" in each.reason for each in (near, far))
    validated = night(features(50, 6, 7000), estimator)
    assert far.high / far.low > near.high / near.low > validated.high / validated.low


def test_a_detector_that_sees_nothing_anchors_nothing(estimator, features):
    with pytest.raises(NotEnoughDataError, match="next to no fish"):
        carry(estimator, Calibration(features(0), np.full(6, 50), np.zeros(6)))


def crowded(calibration, fish, ceiling, energy=True):
    """The small cage's features, with boxes that level off and an energy that does not."""
    noise = np.random.default_rng(0).normal(0, 0.04, (2, len(fish)))
    table = calibration.table.sample(len(fish), replace=True, random_state=0).reset_index(drop=True)
    boxes = np.log(fish / 10 / (1 + (fish / ceiling) ** 2) ** 0.5)
    return table.assign(log_mean=boxes + noise[0], log_energy=np.log(fish / 1000) + noise[1] if energy else np.nan)


def test_the_curve_bends_where_fish_hide_one_another_and_nowhere_else(calibration):
    curve = Curve.fit(crowded(calibration, CROWDS, 1500), CROWDS)
    unseen = np.repeat([300.0, 700, 1400], 10)
    assert curve.predict(crowded(calibration, unseen, 1500)).reshape(3, -1).mean(axis=1) == pytest.approx(
        [300, 700, 1400], rel=0.08
    )
    assert Curve.fit(calibration.table, calibration.fish).bend is None


@given(st.floats(-4, 6), st.floats(0.01, 2))
def test_a_bent_curve_still_rises(log_mean, more):
    curve = Curve(intercept=-2, exponent=0.9, size_exponent=0, size_range=(1, 1), bend=(0.3, 5.3, 7.6))
    less, more = curve.predict(pd.DataFrame({"log_mean": [log_mean, log_mean + more], "fish_size": 1.0}))
    assert less <= more


@pytest.mark.parametrize(("energy", "status"), [(True, "ok"), (False, "saturated")])
def test_where_boxes_stop_counting_energy_goes_on(calibration, energy, status):
    known = Calibration(crowded(calibration, CROWDS, 400, energy), CROWDS, np.arange(28) // 2)
    estimator = known.fit(known.choose(CANDIDATES["auto"]))
    full = crowded(calibration, np.full(6, 1800.0), 400, energy)
    estimate = night(full, estimator)
    assert (estimate.status, estimate.population) == (status, pytest.approx(1800, rel=0.1) if energy else None)
    assert not can_carry(estimator, np.array([500]))
    assert night(full.assign(log_mean=np.log(0.1)), estimator).population < 20
