import numpy as np
import pytest

from cagecount.detector.evaluation import evaluate

A, B, ELSEWHERE = [0, 0, 10, 10], [20, 0, 30, 10], [50, 50, 60, 60]


@pytest.mark.parametrize(
    ("found", "map50"),
    [
        ([], 0),
        ([[*A, 0.9], [*B, 0.8]], 100),
        ([[*A, 0.9]], 50),
        ([[*A, 0.9], [*A, 0.8], [*B, 0.7]], 50 + 50 * 2 / 3),
        ([[*ELSEWHERE, 0.9], [*A, 0.8], [*B, 0.7]], 100 * 2 / 3),
        ([[0, 0, 10, 4.9, 0.9], [20, 0, 30, 5.1, 0.8]], 25),
    ],
)
def test_map50(found, map50):
    assert evaluate([np.reshape(found, (-1, 5))], [np.array([A, B])]).map50 == pytest.approx(map50)
