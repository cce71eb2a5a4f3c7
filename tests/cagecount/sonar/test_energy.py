import numpy as np

from cagecount.sonar.energy import echo_energy


def test_energy_counts_fish_behind_others_more_and_ignores_the_net():
    def energy(*bands, beams=slice(0, 40)):
        image = np.full((160, 100), 60, np.uint8)
        for top in bands:
            image[top : top + 10, beams] = 140
        return echo_energy(image)

    assert energy() == energy(20) == echo_energy(np.zeros((160, 100), np.uint8)) == 0
    assert energy(80, 120) > 2.2 * energy(80) > 0
