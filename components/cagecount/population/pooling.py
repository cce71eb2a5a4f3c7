"""One estimate, with its 90 % interval, from a date's recordings."""

import math
from collections.abc import Sequence
from typing import get_args

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cagecount.estimator.calibration import Estimator
from cagecount.estimator.features import Features
from cagecount.population.estimate import Fault, Pooled, Reading, Status, refusal

MIN_DURATION = 0.1  # as a share of the calibration recordings'
ROUGH_SWAY = 1.8  # times the calibration's
OUTLIER = 3.0  # standard deviations from the date's median
ENOUGH_WEIGHT = 2.5  # in calm recordings of full length
DISAGREEMENT = 2.0  # times the expected scatter
RANGE_MARGIN = 1.1  # an estimate this near the calibrated range is inside it
GROWTH_WARNING, GROWTH_LIMIT = 1.15, 1.5  # in length, either way
GROWTH_ERROR = 0.3  # the standard deviation of the log estimate, per unit of log growth
ENERGY_GROWTH_ERROR = 1.5  # a fish's echo grows with its area
DOUBT = 1.25  # widens an interval of low confidence


def read(recording: str, name: str, features: Features, estimator: Estimator) -> Reading:
    """One recording's estimate. Its weight is 1 if it is as long and as calm as the calibration's."""
    length = features["duration_s"] / max(estimator.duration_s, 1e-9)
    if round(length, 3) < MIN_DURATION:
        why = f"only {features['duration_s']:.0f} s are usable; record {estimator.duration_s:.0f} s"
        return refusal(recording, name, "no_data", why)
    sway = math.exp(features["log_sway"] - estimator.log_sway) if estimator.log_sway is not None else math.nan
    return Reading(
        recording=recording,
        name=name,
        population=estimator.predict(pd.DataFrame([features]))[0],
        weight=min(length, 1) * ((ROUGH_SWAY / sway) ** 2 if sway > ROUGH_SWAY else 1),
        fish_size=None if math.isnan(features["fish_size"]) else features["fish_size"],
    )


def unusable(readings: Sequence[Reading]) -> Pooled:
    """A date without one usable recording takes the fault that most needs a person."""
    for fault in get_args(Fault):
        if reasons := dict.fromkeys(reading.dropped or "" for reading in readings if reading.fault == fault):
            return Pooled(status=fault, reason="; ".join(reasons), readings=list(readings))
    return Pooled(status="no_data", reason="nothing was recorded")


def pool(readings: Sequence[Reading], estimator: Estimator, sampled_growth: float = 1) -> Pooled:
    """`sampled_growth` is the diary's word on the fishes' length, against the calibration's."""
    if not any(reading.weight for reading in readings):
        return unusable(readings)
    readings, disagree = _drop_outliers(readings, estimator.noise)
    kept = [reading for reading in readings if reading.weight]
    logs, weights = _logs_and_weights(kept)
    log_fish = float(np.average(logs, weights=weights))
    fish, (fewest, most) = math.exp(log_fish), estimator.fish_range

    # The boxes of a nearly empty cage are mostly false, and say nothing of size.
    seen_growth = _seen_growth(kept, estimator) if fish > fewest / 2 else 1
    growth = max(seen_growth, sampled_growth, key=lambda ratio: abs(math.log(ratio)))
    size_note = f"the fish are {growth:.2f} times as long as at calibration"
    if max(growth, 1 / growth) > GROWTH_LIMIT:
        return Pooled(status="needs_retraining", reason=f"{size_note}; add known counts", readings=readings)

    doubts = {
        "few, short or rough-sea recordings": weights.sum() < ENOUGH_WEIGHT,
        "the recordings disagree": disagree,
        size_note: max(growth, 1 / growth) > GROWTH_WARNING,
    }
    reasons = [reason for reason, holds in doubts.items() if holds]
    share = estimator.night_share
    nightly = estimator.noise**2 * (share + (1 - share) / weights.sum())
    nightly = max(nightly, logs.var() / len(logs) if disagree else 0)
    growth_error = ENERGY_GROWTH_ERROR if estimator.reads_energy else GROWTH_ERROR
    variance = nightly + estimator.calibration_variance(fish) + (growth_error * math.log(growth)) ** 2
    reach = stdtrit(estimator.degrees_of_freedom, 0.95) * math.sqrt(variance) * (DOUBT if reasons else 1)

    if estimator.saturates_at and fish * max(math.exp(reach), RANGE_MARGIN) > estimator.saturates_at:
        least = round(min(fish, estimator.saturates_at) / math.exp(reach))
        why = f"the sonar cannot tell more than {estimator.saturates_at:g} fish apart"
        return Pooled(status="saturated", reason=why, low=least, readings=readings)
    if estimator.carried:  # its own variances allow for that already
        reasons.append("the previous layout's curve is anchored on one known count, and not validated")
    status: Status = "low_confidence" if reasons else "ok"
    if not fewest / RANGE_MARGIN <= fish <= most * RANGE_MARGIN:
        status = "extrapolated"
        reasons.insert(0, f"outside the calibrated {f'{fewest:g} to ' * (fewest < most)}{most:g} fish")
    low, high = fish / math.exp(reach), fish * math.exp(reach)
    return Pooled(
        status=status,
        reason="; ".join(reasons),
        population=round(fish),
        low=min(math.ceil(low), round(fish)) if low >= 1 else 0,  # the whole numbers inside the interval
        high=max(math.floor(high), round(fish)),
        log_population=log_fish,
        log_variance=nightly,
        readings=readings,
    )


def _logs_and_weights(readings: Sequence[Reading]) -> tuple[np.ndarray, np.ndarray]:
    populations, weights = np.array([(reading.population, reading.weight) for reading in readings], float).T
    return np.log(populations.clip(0.1)), weights


def _drop_outliers(readings: Sequence[Reading], noise: float) -> tuple[list[Reading], bool]:
    """Also whether the recordings disagree so widely that no few of them are to blame."""
    usable = [reading for reading in readings if reading.weight]
    logs, weights = _logs_and_weights(usable)
    scores = (logs - np.median(logs)) * np.sqrt(weights) / noise
    far = np.abs(scores) > OUTLIER
    if 3 * far.sum() > len(usable):
        return list(readings), True
    outliers = {reading.recording for reading, is_far in zip(usable, far, strict=True) if is_far}
    dropped = {"weight": 0, "dropped": "far from the date's other recordings"}
    readings = [each.model_copy(update=dropped) if each.recording in outliers else each for each in readings]
    return readings, bool(np.sqrt(np.mean(scores[~far] ** 2)) > DISAGREEMENT)


def _seen_growth(readings: Sequence[Reading], estimator: Estimator) -> float:
    sizes = [reading.fish_size for reading in readings if reading.fish_size]
    return float(np.median(sizes) / np.clip(np.median(sizes), *estimator.curve.size_range)) if sizes else 1
