from datetime import date, timedelta

import numpy as np
import pytest

from cagecount.population.alerts import new_alerts
from cagecount.population.diary import Event
from cagecount.population.estimate import Estimate
from cagecount.population.trend import follow


def day(number):
    return date(2026, 3, 1) + timedelta(number)


def nights(populations, versions=None):
    return [
        Estimate(
            cage="a",
            date=day(number),
            status="ok" if fish else "no_data",
            population=fish and round(fish),
            log_population=fish and np.log(fish),
            log_variance=fish and 0.06**2,
            model_version=versions[number] if versions else 1,
        )
        for number, fish in enumerate(populations)
    ]


def test_no_nights_no_trend():
    assert follow([]).population == {}


def test_the_trend_averages_noise_away():
    trend = follow(nights([108, 93, 104, 95, 107, 92, 106]))
    assert (trend.population[day(6)], trend.losses) == (pytest.approx(100, abs=1.5), [])


def test_slow_mortality_is_followed_and_is_no_loss():
    stock = 1000 * 0.997 ** np.arange(120)
    trend = follow(nights(stock))
    assert (trend.population[day(119)], trend.losses) == (pytest.approx(stock[-1], rel=0.03), [])


@pytest.mark.parametrize(("after", "noticed"), [([60, 60, 60], 7), ([None, 60, 60], 8), ([84, 84, 84], 8)])
def test_an_escape_is_flagged_once_and_not_smoothed(after, noticed):
    trend = follow(nights([100] * 7 + after))
    assert [loss.noticed for loss in trend.losses] == [day(noticed)]
    assert trend.population[day(9)] == pytest.approx(after[-1])


@pytest.mark.parametrize("recorded_first", [True, False])
@pytest.mark.parametrize(
    ("kind", "count", "after"), [("harvest", 60, 40), ("mortality", 60, 40), ("stocking", 50, 150)]
)
def test_the_diarys_changes_are_no_loss_whenever_that_day_was_recorded(kind, count, after, recorded_first):
    trend = follow(
        nights([100] * 7 + [100 if recorded_first else after] + [after] * 4),
        [Event(date=day(7), kind=kind, count=count)],
    )
    assert (trend.losses, trend.population[day(11)]) == ([], pytest.approx(after))


@pytest.mark.parametrize("first", [100, 40])
def test_a_harvest_on_the_first_night_is_no_loss(first):
    assert not follow(nights([first, 40, 40, 40]), [Event(date=day(0), kind="harvest", count=60)]).losses


def test_harvesting_every_fish_is_no_loss():
    assert not follow(nights([90] * 7 + [90, 0.8, 0.5, 1.2]), [Event(date=day(7), kind="harvest", count=80)]).losses


def test_an_escape_beyond_the_harvest_is_still_a_loss():
    assert follow(nights([100] * 7 + [80, 50, 50]), [Event(date=day(7), kind="harvest", count=20)]).losses


def test_an_escape_shows_through_daily_harvests():
    diary = [Event(date=day(number), kind="harvest", count=8) for number in range(7, 11)]
    assert not follow(nights([100] * 7 + [100, 84, 84, 68]), diary).losses
    assert follow(nights([100] * 7 + [92, 84, 40, 32]), diary).losses


@pytest.mark.parametrize(
    ("by_the_new_model", "by_the_old", "losses"),
    [(60, 100, 0), (60, 60, 1), (100, 60, 1), (70, None, 0), (30, None, 1)],
)
def test_a_change_of_model_is_no_loss_and_hides_none(by_the_new_model, by_the_old, losses):
    estimates = nights([100] * 7 + [by_the_new_model] * 3, [1] * 7 + [2] * 3)
    if by_the_old:
        estimates[7] = estimates[7].model_copy(update={"other_versions": {1: np.log(by_the_old)}})
    assert len(follow(estimates).losses) == losses


@pytest.mark.parametrize(("fish", "losses"), [(50, 0), (20, 1)])
def test_a_fall_from_saturation_is_a_loss(fish, losses):
    saturated = Estimate(cage="a", date=day(-1), status="saturated", low=52, model_version=1)
    assert len(follow([saturated, *nights([fish])]).losses) == losses


def test_a_second_escape_after_a_restocking_has_its_own_alert():
    estimates, diary = nights([80] * 7 + [50, 80, 80, 50]), [Event(date=day(8), kind="stocking", count=30)]
    first = new_alerts("a", estimates[:8], follow(estimates[:8], diary).losses, [])
    assert [alert.date for alert in first + new_alerts("a", estimates, follow(estimates, diary).losses, first)] == [
        day(7),
        day(10),
    ]


def test_a_revision_repeats_no_alert_but_a_second_escape_has_its_own():
    def raised(populations, before):
        return new_alerts("a", nights(populations), follow(nights(populations)).losses, before)

    first = raised([100] * 6 + [None, 75], [])
    assert [(alert.kind, alert.date) for alert in first] == [("no-estimate", day(6)), ("loss", day(7))]
    assert raised([100] * 6 + [None, 75], first) == []
    assert raised([100] * 6 + [None, 97, 75, 75], first) == []
    assert raised([100] * 6 + [70, 75], first) == []
    assert [alert.date for alert in raised([100] * 6 + [None, 75, 75, 40], first)] == [day(9)]
