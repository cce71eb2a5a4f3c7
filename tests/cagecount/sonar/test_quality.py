import numpy as np
import pytest

from cagecount.population.conditions import NET_TOLERANCE
from cagecount.simulator import PAPER_LAYOUT, Scene, Sonar
from cagecount.simulator.frames import render_frames
from cagecount.sonar import Canvas
from cagecount.sonar.fan import projection
from cagecount.sonar.quality import coarse, net_view

SONAR = Sonar(frames_per_s=0.15, samples=195)


def view(fish, night, pan_deg=45):
    layout = PAPER_LAYOUT.model_copy(update={"sonar": PAPER_LAYOUT.sonar.model_copy(update={"pan_deg": pan_deg})})
    draw = projection(SONAR.fan, Canvas.fit(SONAR.fan.extent, (288, 160)))
    frames = render_frames(Scene(fish, 0, night, layout), SONAR.fan, SONAR.times_s)
    return net_view([coarse(draw(samples)) for samples, _ in frames])


def test_the_net_stays_put_whatever_the_stock_the_sea_and_the_fouling():
    views = np.array([view(fish, night) for night, fish in enumerate([0, 20, 80, 300] * 5)])
    assert np.abs(views - np.median(views, axis=0)).max() < NET_TOLERANCE


@pytest.mark.parametrize("pan_deg", [35, 55])
def test_a_turn_of_ten_degrees_moves_the_net(pan_deg):
    assert (np.abs(view(50, 1, pan_deg) - view(50, 2)) > NET_TOLERANCE).sum() >= 2


def test_open_water_has_no_net():
    assert np.isnan(net_view(list(np.random.default_rng(0).integers(60, 70, (9, 18, 20))))).all()
