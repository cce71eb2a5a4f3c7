"""The candidate ways from a table of features, one row a recording, to the stock."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from cagecount.estimator.bp import BPNetwork
from cagecount.estimator.features import top

SHRINKAGE = 0.4
FEW_BOXES = 0.35  # as a share of those at the lowest calibrated stock
CLEAR_BEND = 1.5  # standard errors
MIN_BEND_LEVERAGE = 0.018  # as three levels over a fivefold range give; a bend over less matters little
MIN_EXPONENT = 0.15  # a flatter curve would turn noise into thousands of fish


class Curve(BaseModel, frozen=True):
    """The mean count as a power of the stock and of the fishes' size, solved for the stock.

    Fitted in the direction in which the noise acts, it neither shrinks towards the middle of the
    calibration nor snaps to its levels. It rises with the count, from about zero. In a dense cage it bends.
    """

    kind: Literal["curve"] = "curve"
    intercept: float
    exponent: float
    size_exponent: float
    size_range: tuple[float, float]
    bend: tuple[float, float, float] | None = None  # how the exponent falls, and between which log stocks

    @classmethod
    def fit(cls, table: pd.DataFrame, fish: np.ndarray) -> Self:
        sizes = table["fish_size"].dropna() if table["fish_size"].notna().any() else pd.Series([1.0])
        size_range, log_fish = (float(sizes.min()), float(sizes.max())), np.log(fish)
        design = np.column_stack([np.ones(len(fish)), log_fish, _log_size(table, size_range)])
        # One more row holds the size's exponent at 0 unless the calibration spans real growth.
        design, counts = np.vstack([design, [0, 0, 0.4]]), np.append(table["log_mean"], 0)
        span = float(log_fish.min()), float(log_fish.max())
        fall = _fall(design, counts, shape := np.append(_bent(log_fish, *span), 0))
        solution = np.linalg.lstsq(design, counts + fall * shape)[0]
        exponent = max(solution[1], MIN_EXPONENT)
        return cls(
            intercept=solution[0] + (solution[1] - exponent) * log_fish.mean(),
            exponent=exponent,
            size_exponent=solution[2],
            size_range=size_range,
            bend=(min(fall, (exponent - MIN_EXPONENT) / (span[1] - span[0])), *span) if fall else None,
        )

    def slope(self, log_fish: float) -> float:
        fall, low, high = self.bend or (0, 0, 0)
        return self.exponent - fall * (min(max(log_fish, low), high) - low)

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        size_effect = self.size_exponent * _log_size(table, self.size_range)
        counts = table["log_mean"].to_numpy() - self.intercept - size_effect
        if not self.bend:
            return np.exp(counts / self.exponent)
        fall, low, high = self.bend
        log_fish = np.concatenate([[low - 20], np.linspace(low, high, 100), [high + 20]])
        return np.exp(np.interp(counts, self.exponent * log_fish - fall * _bent(log_fish, low, high), log_fish))


def _bent(log_fish: np.ndarray, low: float, high: float) -> np.ndarray:
    """A parabola across the calibrated stocks, and straight beyond them."""
    inside = log_fish.clip(low, high)
    return (inside - low) * ((inside - low) / 2 + log_fish - inside)


def _fall(design: np.ndarray, counts: np.ndarray, shape: np.ndarray) -> float:
    """How fast the exponent falls as fish hide one another. 0 unless the calibration clearly shows it."""
    own, left = (each - design @ np.linalg.lstsq(design, each)[0] for each in (shape, counts))
    if own @ own < MIN_BEND_LEVERAGE * len(own):
        return 0
    fall = -(own @ left) / (own @ own)
    error = np.sqrt(((left + fall * own) ** 2).sum() / max(len(own) - 5, 1) / (own @ own))
    return float(fall) if fall > CLEAR_BEND * error else 0


def _log_size(table: pd.DataFrame, size_range: tuple[float, float]) -> np.ndarray:
    return np.nan_to_num(np.log(table["fish_size"].to_numpy().clip(*size_range) / size_range[0]))


class WholeRecording(BaseModel, frozen=True):
    """The curve, corrected by a BP network with a linear bypass.

    Both see only how each feature departs from what is usual at the curve's reading, so they learn the
    school's and the sea's effect on the count and cannot learn the calibrated levels. The bypass
    treats each feature as one more noisy reading of the stock. The network takes what is left.
    """

    kind: Literal["whole_recording"] = "whole_recording"
    curve: Curve
    features: list[str]
    usual: list[list[float]]  # each feature's slope and intercept in the logarithm of the stock
    log_range: tuple[float, float]
    limits: list[float]
    bypass: list[float]
    network: BPNetwork

    @classmethod
    def fit(cls, table: pd.DataFrame, fish: np.ndarray, features: Sequence[str], hidden_units: int) -> Self:
        curve, log_fish = Curve.fit(table, fish), np.log(fish)
        names = [name for name in features if table[name].notna().all()]
        values, reading = table[names].to_numpy(), np.log(curve.predict(table))
        usual = np.polyfit(log_fish, values, 1)
        departures = values - np.vander(reading, 2) @ usual

        # Generalised least squares. So few recordings overstate correlations, so those are shrunk.
        covariance = np.cov((values - np.vander(log_fish, 2) @ usual).T)
        covariance = (1 - SHRINKAGE) * covariance + np.diag(SHRINKAGE * covariance.diagonal() + 1e-6)
        bypass = np.linalg.solve(covariance, usual[0])
        bypass /= max(bypass @ usual[0], 1e-9)
        return cls(
            curve=curve,
            features=names,
            usual=usual.tolist(),
            log_range=(log_fish.min(), log_fish.max()),
            limits=(1.5 * np.abs(departures).max(axis=0)).tolist(),
            bypass=bypass.tolist(),
            network=BPNetwork.fit(departures, log_fish - reading - departures @ bypass, hidden_units),
        )

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        reading = np.log(self.curve.predict(table))
        departures = table[self.features].to_numpy() - np.vander(reading, 2) @ self.usual
        departures = np.nan_to_num(departures).clip(np.negative(self.limits), self.limits)
        correction = departures @ self.bypass + self.network.predict(departures)
        # What is usual is known only near the calibrated range, so the correction fades beyond it.
        beyond = reading - reading.clip(*self.log_range)
        return np.exp(reading + correction * np.exp(-((beyond / 0.7) ** 2)))


class Energy(BaseModel, frozen=True):
    """The curve on echo energy instead of boxes. Energy has a floor of noise, so boxes still tell an empty cage."""

    kind: Literal["energy"] = "energy"
    curve: Curve
    fewest: float
    fewest_log_mean: float  # of the boxes at that stock

    @classmethod
    def fit(cls, table: pd.DataFrame, fish: np.ndarray) -> Self:
        at_fewest = table["log_mean"][fish == fish.min()].mean()
        return cls(curve=Curve.fit(by_energy(table), fish), fewest=fish.min(), fewest_log_mean=at_fewest)

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        share = np.exp(table["log_mean"].to_numpy() - self.fewest_log_mean)
        return np.where(share < FEW_BOXES, share * self.fewest, self.curve.predict(by_energy(table)))


def by_energy(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(log_mean=table["log_energy"])


class Peaks(BaseModel, frozen=True):
    """The paper's estimator: a BP network on the highest per-frame counts."""

    kind: Literal["peaks"] = "peaks"
    top_k: int
    network: BPNetwork

    @classmethod
    def fit(cls, table: pd.DataFrame, fish: np.ndarray, top_k: int = 20, hidden_units: int = 30) -> Self:
        return cls(top_k=top_k, network=BPNetwork.fit(table[list(top(top_k))].to_numpy(), fish, hidden_units))

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        return self.network.predict(table[list(top(self.top_k))].to_numpy())


class Polynomial(BaseModel, frozen=True):
    """The paper's baselines: a polynomial in the mean of the highest counts."""

    kind: Literal["polynomial"] = "polynomial"
    top_k: int
    coefficients: list[float]  # highest power first

    @classmethod
    def fit(cls, table: pd.DataFrame, fish: np.ndarray, top_k: int, degree: int) -> Self:
        powers = np.vander(table[list(top(top_k))].mean(axis=1).to_numpy(), degree + 1)
        return cls(top_k=top_k, coefficients=np.linalg.lstsq(powers, fish)[0].tolist())

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        return np.polyval(self.coefficients, table[list(top(self.top_k))].mean(axis=1).to_numpy())


Regressor = Annotated[Curve | WholeRecording | Energy | Peaks | Polynomial, Field(discriminator="kind")]
