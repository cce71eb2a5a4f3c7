from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cagecount.errors import NotEnoughDataError, TableError
from cagecount.labels import Boxes
from cagecount.labels.box_csv import columns, read_boxes, write_boxes
from cagecount.labels.boxes import iou
from cagecount.labels.samples import split_by_recording
from cagecount.services.store import parquet
from cagecount.sonar import open_recording
from tests.support import short_recording

HEADER = "recording,frame,x_min_m,y_min_m,x_max_m,y_max_m\n"
ONE = Boxes.from_frames({0: np.array([[0, 0, 1, 1]])})

box = st.tuples(st.floats(-1, 1), st.floats(1, 4), st.floats(0.01, 1), st.floats(0.01, 1)).map(
    lambda numbers: np.array([*numbers[:2], numbers[0] + numbers[2], numbers[1] + numbers[3]])
)


@pytest.fixture
def read(tmp_path):
    recording = open_recording(short_recording(tmp_path / "a.aris"))

    def read_text(text):
        (tmp_path / "labels.csv").write_text(text)
        return read_boxes(tmp_path / "labels.csv", lambda row: ("a", recording))["a"]

    return read_text


@given(box, box)
def test_overlap_is_symmetric_and_bounded(first, second):
    assert 0 <= iou(first, second) == iou(second, first) <= 1
    assert iou(first, first) == pytest.approx(1)


@given(st.dictionaries(st.integers(0, 99), st.lists(box, max_size=3).map(np.array), min_size=1))
def test_boxes_and_empty_frames_survive_the_store(rows):
    stored = parquet.load_labels(parquet.dump_labels({"a": Boxes.from_frames(rows), "b": ONE}))[0]["a"].by_frame()
    assert stored.keys() == rows.keys()
    for frame, boxes in rows.items():
        np.testing.assert_allclose(stored[frame][:, :4], boxes.reshape(-1, 4), atol=1e-6)


def test_the_csv_keeps_boxes_and_empty_frames(read, tmp_path):
    write_boxes(
        tmp_path / "own.csv", {"a": Boxes.from_frames({1: np.array([[-0.1, 2, 0.1, 2.1]]), 3: np.empty((0, 4))})}
    )
    european = HEADER.replace(",", ";") + "a;1;-0,100;2,000;0,100;2,100\n" * 2 + "a;3;;;;"
    for boxes in (read((tmp_path / "own.csv").read_text()), read(european)):
        assert (boxes.frames.tolist(), boxes.counts.tolist()) == ([1, 3], [1, 0])
        np.testing.assert_allclose(boxes.xyxy, [[-0.1, 2, 0.1, 2.1]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + "a,10,0,2,0.1,2.1", "no readable frame 10"),
        (HEADER + ",1,0,2,0.1,2.1", "it has no recording"),
        (HEADER + "a,1,0.1,2,0,2.1", "minimum"),
        (HEADER + "a,1,100,200,110,210", "outside the recording"),
        (HEADER + "a,1,0,2,,2.1", "row 2: it has no x_max_m"),
        (HEADER.replace("_m,", "_px,").replace("_m\n", "_px\n") + "a,1,0,2,1,3", "takes the columns"),
    ],
)
def test_wrong_labels_are_refused(read, text, cause):
    with pytest.raises(TableError, match=cause):
        read(text)


def test_pixels_with_thousands_marks_are_not_read_as_fractions(tmp_path):
    video = SimpleNamespace(frames=np.arange(5), extent=SimpleNamespace(unit="px"))
    (path := tmp_path / "a.csv").write_text(",".join(columns("px")) + '\na,1,"1,100",20,"1,130",30')
    with pytest.raises(TableError, match="without thousands marks"):
        read_boxes(path, lambda row: ("a", video))


@given(st.sets(st.text(min_size=1), min_size=2, max_size=30))
def test_no_recording_is_in_two_splits(keys):
    training, validation = split_by_recording(dict.fromkeys(keys, ONE))
    assert sorted(training + validation) == sorted(keys)
    assert 0 < len(validation) <= len(training)


def test_one_labelled_recording_is_too_few():
    with pytest.raises(NotEnoughDataError, match="at least 2 recordings"):
        split_by_recording({"a": ONE, "b": Boxes.from_frames({0: np.empty((0, 4))})})
