"""Smooth random motion as a function of time, so that every frame rate samples the same scene."""

from functools import reduce

import numpy as np

TERMS = 3


class Wander:
    """Signals of mean 0 and variance 1, each a sum of sines with random periods and phases."""

    def __init__(self, seed: list[int], shape: tuple[int, ...], periods_s: tuple[float, float]) -> None:
        draws = np.random.default_rng(seed).random((*shape, TERMS, 2), np.float32)
        shortest, longest = periods_s
        self._rate = 2 * np.pi / (shortest * (longest / shortest) ** draws[..., 0])
        self._phase = 2 * np.pi * draws[..., 1]

    def __call__(self, times_s: np.ndarray) -> np.ndarray:
        """An array of `(len(times_s), *shape)`."""
        times = times_s.astype(np.float32).reshape(-1, *[1] * (self._rate.ndim - 1))
        sines = (np.sin(times * self._rate[..., term] + self._phase[..., term]) for term in range(TERMS))
        return reduce(np.add, sines) * np.float32(np.sqrt(2 / TERMS))
