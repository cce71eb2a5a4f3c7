"""Choosing and fitting an estimator, and measuring how far it can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from pandas.api.typing import SeriesGroupBy
from pydantic import BaseModel

from cagecount.errors import NotEnoughDataError
from cagecount.estimator.candidates import Candidate, EstimatorChoice
from cagecount.estimator.levels import folds_within, levels_of
from cagecount.estimator.metrics import mape
from cagecount.estimator.regressors import Curve, Regressor

MAX_DEPARTURE = 1.6  # no candidate may leave the curve by more, so an empty cage never reads as full
NIGHT_SHARE, NIGHT_SHARE_WEIGHT = 0.05, 20  # the prior, and the number of recordings that it counts as
CLEAR_WIN = 0.8  # the share of the first candidate's error that another must beat
ROUT = 0.6  # under this share it may even be worse at some level
MIN_NOISE = 0.03
FLAT_EXPONENT = 0.3  # counts that grow more slowly with the stock cannot tell more fish apart


class Estimator(BaseModel, frozen=True):
    """A regressor with the spread of its errors. Spreads are of the logarithm of the stock."""

    name: str
    regressor: Regressor
    curve: Curve
    fish_range: tuple[float, float]
    saturates_at: float | None
    noise: float  # of one recording of `duration_s`
    night_share: float  # of that noise's variance, common to a night's recordings
    misfit: float  # of whole levels, beyond what noise explains
    degrees_of_freedom: int
    independent_recordings: float
    log_fish_mean: float
    log_fish_variance: float
    duration_s: float
    log_sway: float | None
    carried: bool = False  # its slope is an earlier layout's, and no level was left out to test it

    @property
    def reads_energy(self) -> bool:
        return self.regressor.kind == "energy"

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        estimates = self.regressor.predict(table)
        return estimates if self.reads_energy else _bounded(estimates, self.curve.predict(table))

    def calibration_variance(self, fish: float) -> float:
        """The part of the error that no number of recordings averages away."""
        log_fish = np.log(np.clip(fish, *self.fish_range))
        leverage = 1 + (log_fish - self.log_fish_mean) ** 2 / self.log_fish_variance
        extrapolation = 0.25 * (np.log(fish) - log_fish)
        return self.noise**2 * leverage / self.independent_recordings + self.misfit**2 + extrapolation**2


@dataclass(frozen=True, eq=False)
class Calibration:
    """Recordings with a known count above zero: their features, counts and dates."""

    table: pd.DataFrame
    fish: np.ndarray
    nights: np.ndarray

    def left_out(self, candidate: EstimatorChoice) -> np.ndarray:
        """Each recording's estimate by a fit that never saw its stocking level."""
        return self._estimates(candidate, levels_of(self.fish))

    def _estimates(self, candidate: EstimatorChoice, folds: np.ndarray) -> np.ndarray:
        data = self.table, self.fish, folds
        estimates = out_of_fold(candidate, *data)
        return estimates if candidate.reads_energy else _bounded(estimates, out_of_fold(Curve.fit, *data))

    def error(self, candidate: EstimatorChoice) -> float:
        return mape(self.left_out(candidate), self.fish)

    def choose(self, candidates: Sequence[EstimatorChoice]) -> EstimatorChoice:
        """The first, unless another is clearly better, and worse at no level: on so few recordings, less is luck."""
        has_energy = self.table["log_energy"].notna().all()
        candidates = [each for each in candidates if has_energy or not each.reads_energy]
        misses = pd.DataFrame([np.abs(self.left_out(candidate) / self.fish - 1) for candidate in candidates]).T
        errors, by_level = misses.mean().to_numpy(), misses.groupby(levels_of(self.fish)).mean().to_numpy()
        wins = (errors < CLEAR_WIN * errors[0]) & (by_level <= by_level[:, :1]).all(axis=0)
        wins |= errors < ROUT * errors[0]
        return candidates[int(np.where(wins, errors, np.inf).argmin())]

    def fit(self, candidate: EstimatorChoice) -> Estimator:
        levels, log_fish = levels_of(self.fish), np.log(self.fish)
        gauge = "log_energy" if candidate.reads_energy else "log_mean"
        if np.polyfit(log_fish, self.table[gauge], 1)[0] <= 0:
            raise NotEnoughDataError(
                "The detections do not grow with the known counts. Check the counts, and look at the "
                "detections with `render --cage`; the detector may need more labels."
            )
        # Noise is measured where the fit is at home. Leaving a level out would add the error of extrapolating.
        errors = pd.Series(np.log(self._estimates(candidate, folds_within(levels))) - log_fish)
        # From the mean absolute error, as pooling tames the tails, and less the share of the curve's two
        # parameters, which `calibration_variance` counts.
        noise = max(errors.abs().mean() * np.sqrt(np.pi / 2 / (1 + 2 / len(errors))), MIN_NOISE)
        share = _night_share(errors.groupby([levels, self.nights]), noise)
        clustering = 1 + share * (errors.groupby(self.nights).transform("size").mean() - 1)
        # A left-out level's mean error holds its own noise and about as much from the fit.
        expected = 2 * noise**2 * clustering / errors.groupby(levels).size()
        level_errors = pd.Series(np.log(self.left_out(candidate)) - log_fish).groupby(levels).mean()
        sway = self.table["log_sway"].dropna()
        return Estimator(
            name=str(candidate),
            regressor=candidate(self.table, self.fish),
            curve=Curve.fit(self.table, self.fish),
            fish_range=(self.fish.min(), self.fish.max()),
            saturates_at=self._saturation(levels, gauge),
            noise=noise,
            night_share=share,
            misfit=np.sqrt(max((level_errors**2 - expected).median(), 0)),
            degrees_of_freedom=len(errors) - 2,
            independent_recordings=len(errors) / clustering,
            log_fish_mean=log_fish.mean(),
            log_fish_variance=log_fish.var(),
            duration_s=self.table["duration_s"].median(),
            log_sway=sway.median() if len(sway) else None,
        )

    def _saturation(self, levels: np.ndarray, gauge: str) -> float | None:
        """The lowest level above which the counts have clearly stopped growing."""
        counts = self.table[gauge].groupby(levels)
        means, variances = counts.mean(), (counts.var().mean() / counts.size())
        saturation = None
        for higher, lower in pairwise(means.index[::-1]):
            most = means[higher] - means[lower] + 1.5 * np.sqrt(variances[higher] + variances[lower])
            if most > FLAT_EXPONENT * np.log(higher / lower):
                break
            saturation = float(lower)
        return saturation


def out_of_fold(candidate: Candidate, table: pd.DataFrame, fish: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each recording's estimate by a fit to the other folds."""
    estimates = np.empty(len(fish))
    for fold in np.unique(folds):
        own = folds == fold
        estimates[own] = candidate(table[~own], fish[~own]).predict(table[own])
    return estimates


def _bounded(estimates: np.ndarray, curve: np.ndarray) -> np.ndarray:
    return estimates.clip(curve / MAX_DEPARTURE, curve * MAX_DEPARTURE)


def _night_share(by_night: SeriesGroupBy, noise: float) -> float:
    """From the scatter within nights, drawn towards the prior. One night a level tells nothing."""
    within = by_night.size() - 1
    weight = min(within.sum(), by_night.ngroups - within.index.get_level_values(0).nunique())
    if not weight:
        return NIGHT_SHARE
    measured = 1 - (by_night.var() * within).sum() / within.sum() / noise**2
    return max(float(np.average([measured, NIGHT_SHARE], weights=[weight, NIGHT_SHARE_WEIGHT])), 0)
