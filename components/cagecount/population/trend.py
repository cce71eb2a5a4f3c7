"""The stock across nights: a Kalman filter on its logarithm that starts afresh after a sudden change."""

import datetime as dt
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cagecount.population.diary import Event
from cagecount.population.estimate import Estimate

DAILY_DRIFT = 0.008  # the standard deviation of a day's unrecorded change
WINDOW = 4  # nights over which the evidence of a change adds up
ALARM = 3.0  # standard deviations
MIN_LOSS = 0.1
SCALE_ERROR = 0.08  # of the estimates against the diary's exact numbers
MODEL_ERROR, OFFSET_ERROR = 0.2, 0.03  # between two models that have read no night in common, and that have
LARGE_EVENT = 0.05  # as a share of the stock


@dataclass(frozen=True)
class Loss:
    since: dt.date
    noticed: dt.date
    before: float
    after: float

    def __str__(self) -> str:
        return (
            f"Possible loss of {1 - self.after / self.before:.0%} since {self.since}: "
            f"from about {self.before:.0f} to {self.after:.0f} fish. Check the net."
        )


@dataclass
class Trend:
    population: dict[dt.date, float] = field(default_factory=dict)
    losses: list[Loss] = field(default_factory=list)


@dataclass
class _Belief:
    mean: float
    variance: float

    def blend(self, other: "_Belief") -> "_Belief":
        gain = self.variance / (self.variance + other.variance)
        return _Belief(self.mean + gain * (other.mean - self.mean), (1 - gain) * self.variance)


@dataclass
class _Night:
    date: dt.date
    expected: _Belief
    seen: _Belief


def follow(estimates: Sequence[Estimate], diary: Sequence[Event] = ()) -> Trend:
    """Each date's trend rests on that date and earlier ones only. Estimates come in date order."""
    changes: Counter[dt.date] = Counter()
    for event in diary:
        changes[event.date] += event.change
    trend, belief, last, offsets = Trend(), _Belief(0, 0), None, _model_offsets(estimates)
    recent: list[_Night] = []
    for estimate in estimates:
        if estimate.status == "saturated":  # a fall below its lower bound is still a loss
            belief, recent, last = _Belief(math.log(estimate.low or 1), SCALE_ERROR**2), [], estimate
        if estimate.log_population is None or estimate.log_variance is None:
            continue
        # Near zero, one fish more or less is a large ratio and no news.
        seen = _Belief(estimate.log_population, estimate.log_variance + math.exp(-2 * estimate.log_population))
        today = changes[estimate.date]
        if last is None:
            belief = _Belief(seen.mean, 1) if _is_large(today, seen) else seen
        else:
            days = (estimate.date - last.date).days
            belief = _Belief(belief.mean, belief.variance + days * DAILY_DRIFT**2)
            if last.model != estimate.model:
                offset = offsets.get((last.model, estimate.model))
                belief = _move(belief, recent, offset or 0, (MODEL_ERROR if offset is None else OFFSET_ERROR) ** 2)
            change = sum(changes[estimate.date - dt.timedelta(days=back)] for back in range(days))
            belief = _apply(change, belief, recent)
            if evidence := _after_the_days_events(seen, belief, today):
                recent = [*recent[1 - WINDOW :], _Night(estimate.date, belief, evidence)]
                belief = belief.blend(evidence)
                if step := _step(recent):
                    first, belief = step
                    before, after, recent = math.exp(first.expected.mean), math.exp(belief.mean), []
                    if after < (1 - MIN_LOSS) * before:
                        trend.losses.append(Loss(first.date, estimate.date, before, after))
        trend.population[estimate.date], last = math.exp(belief.mean), estimate
    return trend


def _is_large(change: int, stock: _Belief) -> bool:
    return abs(change) > LARGE_EVENT * math.exp(stock.mean)


def _after_the_days_events(seen: _Belief, expected: _Belief, change: int) -> _Belief | None:
    """Recordings may be from before a day's harvest or after it, so a reading between the two is no evidence."""
    if not _is_large(change, expected):
        return seen
    before, after = math.log(max(math.exp(expected.mean) - change, 1)), expected.mean
    if min(before, after) <= seen.mean <= max(before, after):
        return None
    nearer = min(before, after, key=lambda level: abs(level - seen.mean))
    return _Belief(seen.mean + after - nearer, seen.variance)


def _model_offsets(estimates: Sequence[Estimate]) -> dict[tuple[object, object], float]:
    """How much higher one model reads than another, from nights that both have read."""
    offsets: dict[tuple[object, object], float] = {}
    for estimate in estimates:
        for version, log_population in estimate.other_versions.items():
            other, offset = (estimate.layout, version), (estimate.log_population or 0) - log_population
            offsets |= {(other, estimate.model): offset, (estimate.model, other): -offset}
    return offsets


def _apply(change: int, belief: _Belief, recent: Sequence[_Night]) -> _Belief:
    """Add the diary's fish."""
    after = max(math.exp(belief.mean) + change, min(math.exp(belief.mean), 1))
    doubt = (belief.variance + SCALE_ERROR**2) * (change / after) ** 2
    return _move(belief, recent, math.log(after) - belief.mean, doubt)


def _move(belief: _Belief, recent: Sequence[_Night], shift: float, doubt: float) -> _Belief:
    """The recent nights move with the belief, so that they stay comparable."""
    for night in recent:
        night.expected = _Belief(night.expected.mean + shift, night.expected.variance + doubt)
        night.seen = _Belief(night.seen.mean + shift, night.seen.variance)
    return _Belief(belief.mean + shift, belief.variance + doubt)


def _step(recent: Sequence[_Night]) -> tuple[_Night, _Belief] | None:
    """The night on which the stock most surely jumped, if it did, and its level since."""
    since, levels, scores = recent[-1].seen, [], []
    for night in reversed(recent):
        since = since if night is recent[-1] else since.blend(night.seen)
        levels.append((night, since))
        scores.append(abs(since.mean - night.expected.mean) / math.sqrt(since.variance + night.expected.variance))
    return levels[np.argmax(scores)] if max(scores) > ALARM else None
