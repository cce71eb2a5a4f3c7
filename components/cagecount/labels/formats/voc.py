"""Pascal VOC: one XML file a picture."""

from pathlib import Path
from xml.etree import ElementTree

from cagecount.labels.formats.drawn import FISH, Drawn


def read_voc(path: Path) -> list[Drawn]:
    if (root := ElementTree.parse(path).getroot()).tag != "annotation":
        return []

    def numbers(element: ElementTree.Element, parent: str, *names: str) -> list[float]:
        return [float(element.findtext(f"{parent}/{name}", "")) for name in names]

    boxes = [
        (each.findtext("name", FISH), numbers(each, "bndbox", "xmin", "ymin", "xmax", "ymax"))
        for each in root.findall("object")
    ]
    width, height = numbers(root, "size", "width", "height")
    return [Drawn.of(str(path), boxes, (width, height))]  # its own name, since `filename` outlives renaming
