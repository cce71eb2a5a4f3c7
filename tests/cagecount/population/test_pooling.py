import numpy as np
import pytest

from cagecount.population.estimate import Reading
from cagecount.population.pooling import pool, read


def readings(*populations, weight=1, size=0.158):
    return [
        Reading(recording=str(index), name="", population=population, weight=weight, fish_size=size)
        for index, population in enumerate(populations)
    ]


def width(pooled):
    return np.log(pooled.high / pooled.low)


@pytest.mark.parametrize(
    ("given", "status", "population"),
    [
        ([], "no_data", None),
        ([Reading(recording="", name="", fault="failed", dropped="broke")], "failed", None),
        (readings(48, 50, 52, 50), "ok", 50),
        (readings(48, 50, 52, 50, 9), "ok", 50),
        (readings(50), "low_confidence", 50),
        (readings(50, 50, 50, weight=0.3), "low_confidence", 50),
        (readings(25, 25, 25, 64, 64, 64), "low_confidence", 40),
        (readings(50, 50, 50, size=0.2), "low_confidence", 50),
        (readings(50, 50, 50, size=0.26), "needs_retraining", None),
        (readings(1, 1, 1, size=0.05), "extrapolated", 1),
        (readings(150, 150, 150), "extrapolated", 150),
    ],
)
def test_statuses(estimator, given, status, population):
    pooled = pool(given, estimator)
    assert (pooled.status, pooled.population) == (status, population)
    assert bool(pooled.reason) == (status != "ok")


def test_an_outlier_is_dropped_with_its_reason(estimator):
    assert [bool(each.dropped) for each in pool(readings(48, 50, 52, 9), estimator).readings] == [0, 0, 0, 1]


def test_the_interval_narrows_with_recordings_but_keeps_the_calibration_error(estimator):
    one, six, many = (width(pool(readings(*[50] * count), estimator)) for count in (1, 6, 600))
    rounding = 2 / 50
    assert one > six > many > 2 * 1.64 * np.sqrt(estimator.calibration_variance(50)) - rounding > 0.04


def test_growth_in_the_diary_widens_the_interval_and_then_withholds_the_number(estimator):
    same, grown, outgrown = (pool(readings(50, 50, 50), estimator, ratio) for ratio in (1, 1.35, 1.6))
    assert width(grown) > 1.3 * width(same)
    assert (outgrown.status, outgrown.population) == ("needs_retraining", None)


def test_a_saturated_sonar_gives_only_a_lower_bound(estimator):
    pooled = pool(readings(90, 90, 90), estimator.model_copy(update={"saturates_at": 60}))
    assert (pooled.status, pooled.population, pooled.high) == ("saturated", None, None)
    assert 40 < pooled.low < 60


def test_rough_and_short_recordings_weigh_less(estimator, features):
    calm = features(50, 1).iloc[0].to_dict() | {"log_sway": estimator.log_sway}
    changes = {}, {"log_sway": estimator.log_sway + np.log(3.6)}, {"duration_s": 300}, {"duration_s": 20}
    assert [read("", "", calm | change, estimator).weight for change in changes] == pytest.approx([1, 0.25, 0.5, 0])
