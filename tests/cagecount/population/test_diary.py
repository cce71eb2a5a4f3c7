from datetime import date

import pytest

from cagecount.population.diary import Event, growth


def test_the_diary_measures_growth_against_the_calibration():
    then, now = date(2026, 3, 1), date(2026, 8, 1)
    diary = [Event(date=then, kind="sample", weight_g=100, length_cm=15), Event(date=now, kind="sample", weight_g=800)]
    assert growth([], now, [([], then)]) == 1
    assert growth(diary, now, [(diary, then)]) == pytest.approx(2)
    assert growth(diary, now, [(diary, then), (diary, now)]) == 1
