import pytest

from cagecount.population.conditions import setting_differences


@pytest.mark.parametrize(
    ("change", "differences"),
    [
        ({}, []),
        ({"range_start_m": 0.75, "range_end_m": 4.92, "sound_speed_m_s": 1524}, []),
        ({"sound_speed_m_s": 1524}, []),
        ({"range_end_m": 4.92}, ["range_end_m is 4.92, was 4.6"]),
        ({"range_end_m": 6.0}, ["range_end_m is 6.0, was 4.6"]),
        ({"gain_db": 24, "lens": "telephoto"}, ["gain_db is 24, was 18", "lens is telephoto, was standard"]),
    ],
)
def test_settings_differ_but_sound_speed_may_drift(change, differences):
    then = {"gain_db": 18, "lens": "standard", "range_start_m": 0.7, "range_end_m": 4.6, "sound_speed_m_s": 1425}
    assert setting_differences(then | change, then) == differences
