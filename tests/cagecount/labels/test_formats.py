import json
from zipfile import ZipFile

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cagecount.errors import CagecountError, TableError
from cagecount.labels.formats import open_export
from cagecount.labels.formats.label_studio import read_tasks, results
from cagecount.labels.rendered import frame_name, rendered_canvas
from cagecount.labels.samples import split_by_recording
from cagecount.services.archive import Archive
from cagecount.services.labelling.importing import import_labels
from cagecount.services.recordings.intake import take_in
from cagecount.services.training.dataset import draw_frames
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
        ({"a.txt": "0 0.5 0.5"}, "a.txt, line 1 is not a class number"),
        ({"a.txt": "class x y w h\n0 0.5 0.5 0.1 0.1"}, "a.txt, line 1"),
        ({"a.txt": "0 0.5 0.5 0.1 0.1\n\n-1 0.5 0.5 0.1 0.1"}, "a.txt, line 3"),
        ({"a.txt": bytes(64)}, "a.txt is damaged"),
        ({"a.txt": b"\x81\xff\x90" * 9}, "a.txt is damaged"),
        ({"a/classes.txt": "cod\nnet", "b/classes.txt": "net\ncod"}, "classes that differ"),
        ({"a.json": '{"images": [], "categories": []}'}, "'annotations' is missing"),
        ({"a.xml": "<annotation><size><width>5</width></size></annotation>"}, "'height' is missing"),
        ({"a.csv": HEADER + 'fish,"1,100",5,20,10,a.png,"1,200",800'}, "thousands mark"),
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


VOC = voc("a.png", (100, 200), [[45.0, 40, 55, 60]], "鱼")["a.xml"].replace(
    "<size>", "<path>一号网箱的图片</path><size>"
)


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": "0 0.5 0.25 0.1 0.1", "classes.txt": "鱼\r\n网箱\r\n".encode("gbk")},
        {"a.txt": "0\t0,5\t0,25\t0,1\t0,1\r\n\r\n".encode("utf-16"), "classes.txt": "\ufeff鱼"},
        {"a.txt": "0,0.5,0.25,0.1,0.1", "classes.txt": "鱼", "old/labels.txt": ""},
        {"a.TXT": "0, .5, 2.5e-1, .1, .1", "classes.txt": "鱼", "~$book.xlsx": "lock"},
        {"a.txt": "0;0,5;0,25;0,1;0,1", "classes.txt": "鱼"},
        {"a.xml": VOC.replace("45.0", "45,0").encode("gbk")},
        {"a.xml": f'\n<?xml version="1.0" encoding="GB2312"?>{VOC}'.encode("gbk")},
        {"a.csv": f"sep=;\n{HEADER.replace(',', ';')}鱼;45;40;10;20;a.png;100;200\nTotal;45;40;10;20;;100;200"},
    ],
)
def test_an_export_as_people_save_it_reads_as_the_clean_one(tmp_path, files):
    with open_export(write(tmp_path / "labels", files)) as opened:
        [drawn] = opened.drawings
    assert (drawn.classes, drawn.xyxy.round(6).tolist()) == (["鱼"], [[0.45, 0.2, 0.55, 0.3]])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_empty_yolo_file_means_no_fish(tmp_path, encoding):
    with open_export(write(tmp_path / "labels", {"a.txt": "".encode(encoding)})) as opened:
        assert [len(drawn.xyxy) for drawn in opened.drawings] == [0]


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
