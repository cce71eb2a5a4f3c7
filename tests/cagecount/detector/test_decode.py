import numpy as np

from cagecount.detector.decode import decode
from cagecount.detector.spec import Thresholds


def test_no_limit_cuts_a_crowded_frame_short():
    cells = sum(288 * 160 // stride**2 for stride in (4, 8, 16, 32))
    logits, bins = np.full(cells, -9.0), np.zeros((4, 4, cells))
    logits[:1000], bins[:, 0] = 2, 3
    assert len(decode(logits, bins.reshape(16, -1), (288, 160), Thresholds())) == 1000
