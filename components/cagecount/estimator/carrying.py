"""Calibrating a new layout on one known count, with the curve of the layout before it."""

import numpy as np

from cagecount.errors import NotEnoughDataError
from cagecount.estimator.calibration import Calibration, Estimator
from cagecount.estimator.regressors import Curve

CURVE_NOISE = 1.4  # the curve alone is this much noisier than with its corrections, which do not carry over
PRIOR_RECORDINGS = 6  # that the earlier layout's noise counts as
MIN_SLOPE = 0.5
MIN_MEAN_COUNT = 0.2  # fish a frame; fewer may all be false


def can_carry(earlier: Estimator, fish: np.ndarray) -> bool:
    """Not where fish hide one another: how much they do is particular to a layout."""
    crowded = earlier.reads_energy or earlier.saturates_at
    return not crowded and earlier.curve.slope(np.log(fish).mean()) >= MIN_SLOPE


def carry(earlier: Estimator, anchor: Calibration) -> Estimator:
    """The earlier slope at that stock, through the new recordings."""
    log_fish, table = np.log(anchor.fish), anchor.table
    if np.exp(table["log_mean"].mean()) < MIN_MEAN_COUNT:
        raise NotEnoughDataError(
            "The detector finds next to no fish in the recordings with a known count. Look at them with "
            "`render`; the sonar may miss the school, or the detector may need more labels."
        )
    exponent = earlier.curve.slope(log_fish.mean())
    curve = Curve.fit(table, anchor.fish).model_copy(
        update={"exponent": exponent, "size_exponent": 0, "bend": None}
        | {"intercept": float((table["log_mean"] - exponent * log_fish).mean())}
    )
    errors, sway = np.log(curve.predict(table)) - log_fish, table["log_sway"].dropna()
    prior = earlier.noise * (1 if earlier.carried else CURVE_NOISE)
    freedom = PRIOR_RECORDINGS + len(errors) - 1
    per_night = np.unique(anchor.nights, return_counts=True)[1]
    return Estimator(
        name="carried-curve",
        regressor=curve,
        curve=curve,
        fish_range=(anchor.fish.min(), anchor.fish.max()),
        saturates_at=None,
        noise=np.sqrt((PRIOR_RECORDINGS * prior**2 + errors @ errors) / freedom),
        night_share=(share := max(earlier.night_share, 0.1)),
        misfit=0,
        degrees_of_freedom=freedom,
        independent_recordings=(per_night / (1 + share * (per_night - 1))).sum(),
        log_fish_mean=log_fish.mean(),
        log_fish_variance=1,
        duration_s=table["duration_s"].median(),
        log_sway=sway.median() if len(sway) else None,
        carried=True,
    )
