import numpy as np
import pandas as pd
import pytest

from cagecount.estimator.candidates import PAPER
from cagecount.estimator.features import extract, top
from cagecount.estimator.metrics import mape
from cagecount.labels.samples import draw_samples
from cagecount.simulator import Scene, Sonar, simulate_scan, write_aris
from cagecount.sonar import open_recording
from tests.support import START

LEVELS = (20, 40, 60, 80)


@pytest.fixture(scope="module")
def papers_cage():
    fish = np.repeat(LEVELS, 35)
    table = pd.DataFrame(extract(simulate_scan(Scene(stock, 0, night), Sonar())) for night, stock in enumerate(fish))
    return table, fish


def test_peak_counts_saturate_as_in_the_paper(papers_cage):
    table, fish = papers_cage
    peaks = table[list(top(10))].mean(axis=1).groupby(fish).mean()
    np.testing.assert_allclose(peaks, [11.5, 15.5, 19.7, 18.7], rtol=0.2)
    assert peaks[80] <= 1.15 * peaks[60]


def test_the_papers_estimator_errs_as_in_the_paper(papers_cage):
    table, fish = papers_cage
    splits = (np.arange(len(fish)) % 5 == fold for fold in range(5))
    errors = [mape(PAPER(table[fit], fish[fit] * 1.0).predict(table[~fit]), fish[~fit]) for fit in splits]
    assert 13 <= np.mean(errors) <= 18


def test_a_night_shares_a_fifth_of_the_disturbance():
    pairs = np.array([[Scene(1, turn, night).disturbance for turn in (0, 1)] for night in range(3000)])
    np.testing.assert_allclose((pairs[:, 0] * pairs[:, 1]).mean(axis=0), 0.2, atol=0.05)


def test_fish_stay_inside_the_net():
    positions = Scene(300, 0, 0).positions_m(np.arange(300.0))
    assert ((positions > [-3, 0, 0]) & (positions < [3, 3, 4])).all()


@pytest.mark.parametrize(("ping_mode", "telephoto"), [(3, False), (1, True), (9, False)])
def test_a_written_file_shows_its_fish_where_the_boxes_are(tmp_path, ping_mode, telephoto):
    scene, sonar = Scene(60, 0, 0), Sonar(frames_per_s=0.1, samples=325, ping_mode=ping_mode, telephoto=telephoto)
    boxes = write_aris(tmp_path / "a.aris", scene, sonar, START)
    recording = open_recording(tmp_path / "a.aris")
    assert (recording.start, recording.problems, len(recording.frames)) == (START, [], 60)
    np.testing.assert_allclose(recording.attitude_deg[:, 1:], scene.attitude_deg(sonar.times_s)[:, 1:], atol=1e-4)

    on_fish, mirrored = [], []
    for image, xyxy in draw_samples([(recording, boxes)], (576, 320)):
        columns, rows = ((xyxy[:, :2] + xyxy[:, 2:]) / 2).astype(int).clip(0, [319, 575]).T
        on_fish += image[rows, columns].tolist()
        mirrored += image[rows, 319 - columns].tolist()
    assert np.median(on_fish) > np.median(mirrored) + 20


def test_simulated_detections_follow_the_rendered_truth(tmp_path):
    scene, sonar = Scene(60, 0, 0), Sonar(frames_per_s=0.3, samples=130)
    truth, found = write_aris(tmp_path / "a.aris", scene, sonar, START).counts, simulate_scan(scene, sonar).boxes.counts
    assert np.corrcoef(truth, found)[0, 1] > 0.95
    assert 0.8 < found.sum() / truth.sum() < 1.05
