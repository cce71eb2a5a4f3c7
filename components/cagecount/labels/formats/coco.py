"""COCO JSON. A listed image without annotations holds no fish."""

from typing import Any

from cagecount.labels.formats.drawn import Drawn


def read_coco(content: dict[str, Any]) -> list[Drawn]:
    classes = {category["id"]: str(category["name"]) for category in content["categories"]}
    boxes: dict[object, list] = {image["id"]: [] for image in content["images"]}
    for each in content["annotations"]:
        x, y, width, height = map(float, each["bbox"])
        boxes[each["image_id"]].append((classes[each["category_id"]], (x, y, x + width, y + height)))
    return [
        Drawn.of(image["file_name"], boxes[image["id"]], (float(image["width"]), float(image["height"])))
        for image in content["images"]
    ]
