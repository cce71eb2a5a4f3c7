from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cagecount.labels.selection import Candidate, choose, spaced_frames
from cagecount.simulator import Scene, Sonar, write_aris
from cagecount.sonar import open_recording
from cagecount.sonar.canvas import Extent
from tests.support import START


def candidate(recording, frame, *fish):
    """Each fish is its place along both axes, and its score."""
    rows = np.array([[at, at, at + 1, at + 1, score] for at, score in fish]).reshape(-1, 5)
    return Candidate.of(recording, frame, rows, Extent(0, 0, 100, 100, "px"), 0.5)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.booleans()), max_size=40), st.integers(1, 30))
def test_as_many_as_asked_and_none_twice(frames, count):
    chosen = choose([candidate(name, row, *[(9, 0.9)] * fish) for row, (name, fish) in enumerate(frames)], count)
    assert len({each.frame for each in chosen}) == min(count, len(frames))


def test_doubtful_and_unlike_frames_come_first_from_every_recording_with_some_empty():
    plain = [candidate("a", frame, (10, 0.99)) for frame in range(9)]
    special = [candidate("a", 10, (10, 0.99), (12, 0.45)), candidate("a", 11, (90, 0.99))]
    assert [each.frame for each in choose(plain + special, 2)] == [10, 11]
    many = [
        candidate(name, frame, *[(10, 0.6)] * (frame % 2))
        for name in "ab"
        for frame in range(99 if name == "a" else 30)
    ]
    chosen = choose(many, 20)
    assert Counter((each.recording, len(each.xyxy)) for each in chosen) == {
        ("a", 1): 9,
        ("b", 1): 9,
        ("a", 0): 1,
        ("b", 0): 1,
    }


def test_no_frame_is_offered_beside_one_that_is_taken(tmp_path):
    write_aris(tmp_path / "a.aris", Scene(0, 0, 0), Sonar(seconds=10, frames_per_s=5, samples=65), START)
    assert spaced_frames(open_recording(tmp_path / "a.aris"), 99, {0, 25}).tolist() == pytest.approx(
        [10, 35, 45], abs=1
    )
