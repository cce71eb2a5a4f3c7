"""What a series of imports and pulls comes to."""

from collections.abc import Iterable, Mapping

import numpy as np

from cagecount.labels.boxes import Boxes


def replay(versions: Iterable[tuple[Mapping[str, Boxes], str | None]]) -> list[tuple[str, int, np.ndarray]]:
    """Each labelled frame's recording, number and rows, so ordered that of two on one frame the later holds.

    An import adds to the earlier ones. A pull is all that its project holds, and is news only where that changed.
    """
    sources: dict[str | None, dict[tuple[str, int], tuple[int, np.ndarray]]] = {}
    for version, (labels, project) in enumerate(versions):
        before = sources.get(project, {})
        sources[project] = now = {} if project else before
        for key, boxes in labels.items():
            for frame, rows in boxes.by_frame().items():
                old = before.get((key, frame)) if project else None
                now[key, frame] = old if old and np.array_equal(old[1], rows) else (version, rows)
    said = sorted((each for source in sources.values() for each in source.items()), key=lambda each: each[1][0])
    return [(key, frame, rows) for (key, frame), (_, rows) in said]
