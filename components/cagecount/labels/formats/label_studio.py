"""Label Studio's tasks, from its JSON export or its API."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from cagecount.labels.formats.drawn import FISH, NO_BOX, Drawn

Json = dict[str, Any]
CONFIG = f"""<View>
  <Header value="Box every fish. If there are none, delete the boxes and submit."/>
  <RectangleLabels name="label" toName="image" canRotate="false" opacity="0.1">
    <Label value="{FISH}" background="#ffc828" selected="true"/>
  </RectangleLabels>
  <Image name="image" value="$image" zoomControl="true" brightnessControl="true" contrastControl="true"/>
</View>"""


def read_tasks(tasks: Iterable[Json]) -> list[Drawn]:
    """For each picture, one submitted annotation: that marked as ground truth, or else the latest.

    Skips, drafts and predictions are no labels.
    """
    submitted = [
        (picture_of(task), annotation)
        for task in tasks
        for annotation in task["annotations"] or ()
        if not annotation.get("was_cancelled")
    ]
    submitted.sort(key=lambda pair: (bool(pair[1].get("ground_truth")), str(pair[1].get("updated_at")), pair[1]["id"]))
    return [_drawn(picture, annotation["result"]) for picture, annotation in dict(submitted).items()]


def picture_of(task: Json) -> str:
    data = task["data"]
    address = urlsplit(data.get("image") or next(value for value in data.values() if isinstance(value, str)))
    return parse_qs(address.query).get("d", [unquote(address.path)])[0]  # local files come as ?d=PATH


def results(xyxy: np.ndarray, width: int, height: int) -> list[Json]:
    """Boxes in pixels as the regions of a prediction or an annotation."""
    common = {"from_name": "label", "to_name": "image", "type": "rectanglelabels"}
    size = {"original_width": width, "original_height": height}
    return [
        common | size | {"id": f"box{number}", "value": _value(*box)}
        for number, box in enumerate((100 * xyxy[:, :4] / [width, height, width, height]).clip(0, 100).tolist())
    ]


def _value(left: float, top: float, right: float, bottom: float) -> Json:
    return {"x": left, "y": top, "width": right - left, "height": bottom - top, "rectanglelabels": [FISH]}


def _drawn(picture: str, regions: list[Json]) -> Drawn:
    boxes, size = dict[object, tuple[str, list[float]]](), None
    for place, region in enumerate(regions):
        value = region.get("value", {})
        if not value.keys() & {"x", "points", "rle"}:  # a choice, a note or a relation
            continue
        size = float(region.get("original_width") or 1), float(region.get("original_height") or 1)
        names = [name for key, names in value.items() if key.endswith("labels") for name in names]
        key = region.get("id", place)  # a shape and its class may come as two results
        if (corners := _corners(value, size)) is None:
            boxes[key] = NO_BOX, [0, 0, *size]
        elif names or key not in boxes:
            boxes[key] = names[0] if names else FISH, [*corners.min(axis=0), *corners.max(axis=0)]
    return Drawn.of(picture, list(boxes.values()), size)


def _corners(value: Json, size: tuple[float, float]) -> np.ndarray | None:
    """In pixels, because a box turns clockwise about its first corner there, and not in percent."""
    scale = np.array(size) / 100
    if "points" in value:
        return np.array(value["points"], float) * scale
    if not {"x", "y", "width", "height"} <= value.keys():
        return None
    angle = np.radians(value.get("rotation") or 0)
    sides = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * [value["width"], value["height"]] * scale
    return sides @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]] + scale * [value["x"], value["y"]]
