"""Stocking levels: how calibration recordings are grouped, checked, held out and validated."""

from collections.abc import Collection, Mapping

import numpy as np

LEVEL_WIDTH = 1.1  # known counts within this ratio are one level, as mortalities make them
MIN_LEVELS, MIN_RECORDINGS = 3, 3
HELD_OUT_SHARE = 0.2
FOLDS = 10


def levels_of(fish: np.ndarray) -> np.ndarray:
    """Each known count's level, named by the level's lowest count."""
    lowest: list[float] = []
    for count in np.unique(fish):
        if not lowest or count > lowest[-1] * LEVEL_WIDTH:
            lowest.append(count)
    return np.array(lowest)[np.searchsorted(lowest, fish, "right") - 1]


def folds_within(levels: np.ndarray) -> np.ndarray:
    """Folds for cross-validation that each leave some of every level in."""
    return np.argsort(np.argsort(levels, kind="stable")) % FOLDS


def shortfall(fish: np.ndarray, spare: int = 0) -> str | None:
    """What is still to be recorded before these known counts can calibrate, with `spare` held out of each level."""
    levels, recordings = np.unique(levels_of(fish), return_counts=True)
    missing = MIN_LEVELS - (recordings + spare >= MIN_RECORDINGS).sum()
    if missing <= 0:
        return None
    have = ", ".join(f"{count} at {level:g} fish" for level, count in zip(levels, recordings, strict=True))
    return (
        f"Calibration needs {MIN_RECORDINGS} recordings (better 7) at each of {MIN_LEVELS} stocking levels "
        f"more than 10 % apart, and has {have or 'none'}. Record or complete {missing} more "
        f"level{'s' * int(missing > 1)}, and give the counts with `ingest --known-count` or `counts import`."
    )


def hold_out(
    known: Mapping[str, float], kept: Collection[str], used: Collection[str], labelled: Collection[str]
) -> set[str]:
    """About a fifth of each level's recordings, on which models are judged and never trained or tuned.

    Those `kept` out before stay out, what the champion has `used` never is, and of the new ones unlabelled come first.
    """
    levels, chosen = levels_of(np.array(list(known.values()))), set(kept) & known.keys() - set(used)
    for level in np.unique(levels):
        new = {key for key, own in zip(known, levels, strict=True) if own == level} - {*kept, *used}
        chosen |= set(sorted(new, key=lambda key: (key in labelled, key))[: round(HELD_OUT_SHARE * len(new))])
    return chosen
