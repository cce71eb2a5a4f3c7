import json
from zipfile import ZipFile

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cagecount.errors import CagecountError, TableError
from cagecount.labels.formats import export, open_export
from cagecount.labels.formats.label_studio import read_tasks, results
from cagecount.labels.rendered import frame_name, rendered_canvas
from cagecount.labels.samples import split_by_recording
from cagecount.services.archive import Archive
from cagecount.services.dataset import draw_frames
from cagecount.services.intake import take_in
from cagecount.services.label_import import import_labels
from cagecount.site import init_site, load_site
from tests.support import SHARED, needs_shared, short_recording

BOXES = np.array([[100.0, 200, 130, 212], [210, 300, 222, 330]])
HEADER = "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n"


def task(picture, regions, **annotation):
    return {"data": {"image": picture}, "annotations": [{"id": 1, "result": regions} | annotation]}


def label_studio(name, size, boxes, label="fish"):
    uploaded = f"/data/upload/3/0a1b2c3d-{name.replace(' ', '_')}"
    return {"export.json": json.dumps([task(uploaded, results(boxes, *size))])}


def coco(name, size, boxes, label="fish"):
    content = {
        "images": [{"id": 7, "file_name": f"images\\{name}", "width": size[0], "height": size[1]}],
        "categories": [{"id": 1, "name": label}],
        "annotations": [{"image_id": 7, "category_id": 1, "bbox": [x, y, r - x, b - y]} for x, y, r, b in boxes],
    }
    return {"annotations/train.json": "\ufeff" + json.dumps(content)}


def yolo(name, size, boxes, label="fish"):
    rows = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]]) / (size * 2)
    lines = "\r\n".join("0.000 {:.6f} {:.6f} {:.6f} {:.6f}".format(*row) for row in rows)
    return {name.replace(".png", ".txt"): lines, "README.txt": "Exported today", "__MACOSX/._a.txt": "0 litter"}


def voc(name, size, boxes, label="fish"):
    box = (
        "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
    )
    head = "<size><width>{}</width><height>{}</height></size>".format(*size)
    return {
        name.replace(".png", ".xml"): f"<annotation>{head}{''.join(box.format(label, *b) for b in boxes)}</annotation>"
    }


def headless(name, size, boxes, label="fish"):
    return {"a.csv": "\n".join(f"{label},{x},{y},{r - x},{b - y},{name},{size[0]},{size[1]}" for x, y, r, b in boxes)}


def makesense(name, size, boxes, label="fish"):
    return {"a.csv": (HEADER + headless(name, size, boxes, label)["a.csv"]).replace(",", ";").replace(".0", ",0")}


def write(path, files):
    if path.suffix == ".zip":
        with ZipFile(path, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    for name, content in {} if path.suffix else files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def picture(width, height, grey=60):
    return cv2.imencode(".png", np.full((height, width), grey, np.uint8))[1].tobytes()


@pytest.fixture
def archive(tmp_path):
    archive = Archive(load_site(init_site(tmp_path / "site").parent), "raft-1")
    take_in(archive, short_recording(tmp_path / "Night 1.aris"))
    return archive


FORMATS = pytest.mark.parametrize("form", [label_studio, coco, yolo, voc, makesense, headless])


@FORMATS
@pytest.mark.parametrize(("packed", "scale"), [("", 1), (".zip", 2)])
def test_a_rendered_frame_finds_its_way_back(archive, tmp_path, form, packed, scale):
    canvas = rendered_canvas(archive.open(stored := archive.recordings()[0]))
    size = tuple(scale * side for side in canvas.shape[::-1])
    import_labels(
        archive, write(tmp_path / f"labels{packed}", form(frame_name("Night 1", 7), size, scale * BOXES, "Salmon"))
    )
    [(frame, rows)] = archive.labels()[stored.id].by_frame().items()
    assert frame == 7
    np.testing.assert_allclose(canvas.to_pixels(rows[:, :4]), BOXES, atol=0.01)


@FORMATS
def test_a_picture_without_a_recording_keeps_its_pixels(archive, tmp_path, form):
    files = form("other.png", (300, 400), BOXES)
    with pytest.raises(TableError, match="picture is not beside the labels"):
        import_labels(archive, write(tmp_path / "labels", files))
    assert (
        import_labels(archive, write(tmp_path / "a.zip", files | {"images/other.png": picture(300, 400)}))["pictures"]
        == 1
    )
    [sample] = draw_frames(archive.site, archive.labels(), (200, 150))
    np.testing.assert_allclose(sample.xyxy, BOXES / 2, atol=0.01)


def test_pictures_alone_can_train_and_the_last_validate(archive, tmp_path):
    files = {}
    for number in range(10):
        files |= yolo(f"{number}.png", (300, 400), BOXES) | {f"{number}.png": picture(300, 400, number)}
    import_labels(archive, write(tmp_path / "labels", files))
    training, validation = split_by_recording(labels := archive.labels())
    assert (len(training), validation) == (8, sorted(list(labels)[-2:]))


def test_several_classes_are_never_guessed_at(archive, tmp_path):
    rows = [
        headless(frame_name("night_1", frame), (434, 800), BOXES, label)["a.csv"]
        for frame, label in enumerate(["cod", "net"])
    ]
    size = "{1},{0}".format(*rendered_canvas(archive.open(archive.recordings()[0])).shape)
    folder = write(tmp_path / "labels", {"a.csv": "\n".join(rows).replace("434,800", size)})
    with pytest.raises(TableError, match="the classes cod, net"):
        import_labels(archive, folder)
    report = import_labels(archive, folder / "a.csv", ["Cod"])
    assert (report["frames"], report["other_classes"]) == (1, {"net": 2})


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.md": ""}, "holds no submitted labels"),
        ({"a.json": "[{"}, "a.json is not a whole export"),
        ({"a.json": '[{"image": "a.png", "annotation_id": 1}]'}, "JSON-MIN"),
        ({"a.json": json.dumps([task("a", [{"value": {"x": 5, "y": 5, "radiusX": 1}}])])}, "no boxes"),
        ({"a.txt": "", "b.csv": "left,top\n1,2"}, "b.csv has no header"),
        ({"a.txt": "0 0.5 0.5"}, "a.txt is not a whole export"),
        ({"a.txt": "0 120 300 20 10"}, "far outside"),
        ({"a.txt": "0 nan 0.5 0.1 0.1"}, "far outside"),
        (coco(frame_name("Night 1", 1), (500, 500), BOXES), "uncropped"),
        (yolo(frame_name("Night 1", 10), (500, 500), BOXES), "no readable frame 10"),
        (yolo("a.png", (500, 500), BOXES) | {"a.png": b"rot"}, "cannot be read as a picture"),
    ],
)
def test_a_wrong_export_is_named_and_imports_nothing(archive, tmp_path, files, message):
    with pytest.raises(CagecountError, match=message):
        import_labels(archive, write(tmp_path / "labels.zip", files))
    assert not archive.labels()


def test_a_zip_stays_in_its_folder_and_within_its_limit(tmp_path, monkeypatch):
    path = write(
        tmp_path / "a.zip", dict.fromkeys((f"{tmp_path}/a.txt", f"{'../' * 9}{tmp_path}/b.txt"), "0 .5 .5 .1 .1")
    )
    with open_export(path) as opened:
        assert (len(opened.drawings), list(tmp_path.iterdir())) == (2, [path])
    monkeypatch.setattr(export, "MAX_UNPACKED_BYTES", 20)
    with pytest.raises(TableError, match="past the limit"), open_export(path):
        pass


@given(st.floats(-360, 360), st.floats(-20, 20).filter(lambda side: abs(side) > 1), st.integers(500, 900))
def test_a_rotated_box_is_bounded_by_its_corners_in_pixels(degrees, height, picture_width):
    value = {"x": 50, "y": 50, "width": 10, "height": height, "rotation": degrees}
    [drawn] = read_tasks([task("a", [{"value": value, "original_width": picture_width, "original_height": 600}])])
    corners = [[[x, y] for x in (0, picture_width / 10) for y in (0, 6 * height)]]
    turned = cv2.transform(np.array(corners, float), cv2.getRotationMatrix2D((0, 0), -degrees, 1))[0]
    expected = np.array([turned.min(axis=0), turned.max(axis=0)]) / [picture_width, 600] + 0.5
    np.testing.assert_allclose(drawn.xyxy[0], expected.ravel(), atol=1e-9)


def test_ground_truth_beats_a_later_annotation():
    tasks = [task("a", results(BOXES[:count], 500, 500), id=count, ground_truth=count == 1) for count in (1, 2)]
    assert [len(drawn.xyxy) for drawn in read_tasks(tasks)] == [1]


def shared(name):
    with open_export(SHARED / "label-studio" / name) as opened:
        return sorted(opened.drawings, key=lambda drawn: drawn.picture)


@needs_shared
def test_a_servers_export_gives_one_box_and_one_empty_picture():
    labelled, empty = shared("server-1.23-export.json")
    assert (labelled.xyxy * (labelled.size * 2)).round(6).tolist() == [[32, 48, 128, 144]]
    assert (empty.picture, len(empty.xyxy)) == ("/raw/1.jpg", 0)


@needs_shared
def test_of_two_annotations_the_later_holds():
    first, second = shared("two-annotations.json")
    assert (first.xyxy * 2800).round().tolist() == [[1061, 2009, 1168, 2137], [1377, 648, 1525, 760]]
    assert (first.classes, second.classes) == (["parasites", "white"], ["white"] * 2)


@needs_shared
def test_real_rotated_boxes_agree_with_the_sdks_own_conversion():
    from label_studio_sdk.converter.utils import convert_annotation_to_yolo_obb

    tasks = json.loads((SHARED / "label-studio/rotated-boxes.json").read_text())
    for own in tasks:
        [drawn] = read_tasks([own])
        corners = np.array(
            [convert_annotation_to_yolo_obb(each | each["value"]) for each in own["annotations"][0]["result"]]
        )
        np.testing.assert_allclose(
            drawn.xyxy, np.hstack([corners.min(axis=1), corners.max(axis=1)]).clip(0, 1), atol=1e-9
        )
    assert len(shared("rotated-boxes.json")) == 3
