"""The paper's measures of an estimator."""

import numpy as np
from numpy.typing import ArrayLike


def mape(estimated: ArrayLike, actual: ArrayLike) -> float:
    """Mean absolute percentage error. The paper's accuracy is 100 minus this."""
    return float(100 * np.abs(np.divide(estimated, actual) - 1).mean())


def r_squared(estimated: ArrayLike, actual: ArrayLike) -> float:
    return float(1 - np.square(np.subtract(estimated, actual)).mean() / np.var(np.asarray(actual)))
