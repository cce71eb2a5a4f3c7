"""Pascal VOC: one XML file a picture."""

from pathlib import Path
from xml.etree import ElementTree

from cagecount.labels.formats.drawn import FISH, Drawn
from cagecount.tables.text import read_text


def read_voc(path: Path) -> list[Drawn]:
    if (root := ElementTree.fromstring(read_text(path).lstrip())).tag != "annotation":
        return []

    def numbers(element: ElementTree.Element, parent: str, *names: str) -> list[float]:
        texts = {child.tag: child.text or "" for child in element.iterfind(f"{parent}/*")}
        return [float(texts[name].replace(",", ".")) for name in names]

    boxes = [
        (each.findtext("name", FISH), numbers(each, "bndbox", "xmin", "ymin", "xmax", "ymax"))
        for each in root.findall("object")
    ]
    width, height = numbers(root, "size", "width", "height")
    return [Drawn.of(str(path), boxes, (width, height))]  # its own name, since `filename` outlives renaming
