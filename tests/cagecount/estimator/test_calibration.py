import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cagecount.errors import NotEnoughDataError
from cagecount.estimator.calibration import Calibration, Estimator
from cagecount.estimator.candidates import CANDIDATES, PAPER
from cagecount.estimator.features import COUNTS, MOMENTS, SCHOOL, SWAY, extract
from cagecount.estimator.levels import hold_out, levels_of, shortfall
from cagecount.simulator import Scene, Sonar, simulate_scan

DEFAULT = CANDIDATES["auto"][0]


def test_features_depend_on_neither_length_nor_frame_rate():
    scan, names = simulate_scan(Scene(50, 0, 0), Sonar()), [*COUNTS, *MOMENTS, *SCHOOL, *SWAY]
    frames = np.arange(len(scan.times_s))
    whole = [extract(scan)[name] for name in names]
    assert [extract(scan.take(frames % 10 == 0))[name] for name in names] == pytest.approx(whole, abs=0.03)
    longer = extract(simulate_scan(Scene(50, 0, 0), Sonar(seconds=3000, frames_per_s=1)))
    assert [longer[name] for name in names] == pytest.approx(whole, abs=0.15)


def test_validation_prefers_whole_recordings_to_the_papers_peaks(calibration):
    assert calibration.choose([PAPER, DEFAULT]) == DEFAULT


def test_a_candidate_that_is_worse_at_any_level_does_not_replace_the_first(calibration, monkeypatch):
    errors = {DEFAULT: [0.3, 0.2, 0.2, 0.1], PAPER: [0.1, 0.1, 0.1, 0.2]}
    monkeypatch.setattr(Calibration, "left_out", lambda self, choice: self.fish * (1 + np.repeat(errors[choice], 7)))
    assert calibration.choose([DEFAULT, PAPER]) == DEFAULT


def test_more_fish_never_lowers_the_estimate(estimator, features):
    stocks = (0, 5, 10, 15, 20, 26, 33, 42, 53, 66, 83, 110, 160, 300)
    estimates = np.array([estimator.predict(features(fish, 4)) for fish in stocks])
    assert (np.diff(estimates, axis=0) > 0).all()


@pytest.mark.parametrize("fish", [30, 50, 70])
def test_unseen_levels_do_not_snap_to_calibrated_ones(estimator, features, fish):
    assert estimator.predict(features(fish, 24, 900 + fish)).mean() == pytest.approx(fish, rel=0.1)


@pytest.mark.parametrize("candidate", CANDIDATES["auto"], ids=str)
def test_an_empty_cage_reads_near_zero(calibration, features, candidate):
    assert calibration.fit(candidate).predict(features(0)).max() < 3


def test_an_estimator_survives_json(estimator, features):
    table = features(50)
    np.testing.assert_array_equal(
        Estimator.model_validate_json(estimator.model_dump_json()).predict(table), estimator.predict(table)
    )


def test_counts_that_stop_growing_saturate(calibration, estimator):
    mislabelled = np.where(calibration.fish == 80, 400, calibration.fish)
    assert estimator.saturates_at is None
    assert Calibration(calibration.table, mislabelled, calibration.nights).fit(DEFAULT).saturates_at == 60


def test_counts_that_fall_with_the_stock_are_refused(calibration):
    with pytest.raises(NotEnoughDataError, match="do not grow"):
        Calibration(calibration.table, calibration.fish[::-1], calibration.nights).fit(DEFAULT)


def test_a_calibration_that_spans_growth_allows_for_it(calibration, features, estimator):
    grown = [features(fish, 6, 500 + fish, length_m=0.3) for fish in (40, 80)]
    fish = np.append(calibration.fish, np.repeat([40, 80], 6))
    refitted = Calibration(pd.concat([calibration.table, *grown], ignore_index=True), fish, np.arange(40)).fit(DEFAULT)
    later = features(60, 12, 700, length_m=0.3)
    assert refitted.predict(later).mean() == pytest.approx(60, rel=0.1)
    assert abs(refitted.predict(later).mean() - 60) < abs(estimator.predict(later).mean() - 60)


def test_mortalities_make_no_new_level():
    assert levels_of(np.array([1000, 998, 950, 500])).tolist() == [950, 950, 950, 500]


@pytest.mark.parametrize(
    ("fish", "words"),
    [
        ([], "has none. Record or complete 3 more levels"),
        ([20] * 7 + [40] * 3 + [60], "1 at 60 fish. Record or complete 1 more level,"),
    ],
)
def test_too_little_data_is_told_what_to_record(fish, words):
    assert words in shortfall(np.array(fish))


@given(st.lists(st.sampled_from([20, 40, 60]), min_size=1, max_size=40), st.sets(st.integers(0, 39).map(str)))
def test_what_the_champion_used_is_never_held_out_and_the_rest_stays_so(counts, used):
    known = {str(index): count for index, count in enumerate(counts)}
    held_out = hold_out(known, (), used, ())
    assert not held_out & used
    assert held_out <= hold_out(known | {"!": 20, "!!": 40}, held_out, used, held_out)
