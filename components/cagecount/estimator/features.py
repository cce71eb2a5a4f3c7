"""What a recording says about the stock, as named numbers."""

import numpy as np

from cagecount.labels import Scan

TOP_K = 30
RANGE_BANDS = 4
FLOOR = 0.05  # fish a frame, added before a logarithm

Features = dict[str, float]

COUNTS = ("occupancy", "log_upper_twentieth")
MOMENTS = ("log_mean", "log_spread", "log_upper_quarter")
SCHOOL = ("extent", *(f"band_{band}" for band in range(RANGE_BANDS)))
SWAY = ("log_sway",)


def top(k: int) -> tuple[str, ...]:
    """The paper's inputs: the highest per-frame counts. Only these depend on length and frame rate."""
    return tuple(f"top_{rank}" for rank in range(1, k + 1))


def extract(scan: Scan) -> Features:
    """A feature that the recording cannot give, such as a video's sway, is NaN."""
    counts = np.sort(scan.boxes.counts)[::-1]
    peaks = np.pad(counts[:TOP_K], (0, max(TOP_K - len(counts), 0)), mode="edge")
    quarter, twentieth = (counts[: max(1, round(share * len(counts)))].mean() for share in (0.25, 0.05))
    mean, spread, quarter, twentieth = np.log(FLOOR + np.array([counts.mean(), counts.std(), quarter, twentieth]))
    values = {
        **dict(zip(top(TOP_K), peaks, strict=True)),
        **dict(zip(COUNTS, ((counts > 0).mean(), twentieth), strict=True)),
        **dict(zip(MOMENTS, (mean, spread, quarter), strict=True)),
        **dict(zip(SCHOOL, _school(scan), strict=True)),
        "log_sway": np.log(0.1 + _sway_deg(scan.attitude_deg)),
        "log_energy": np.log(1e-4 + scan.energy.mean()),
        "fish_size": scan.fish_size,
        "duration_s": scan.duration_s,
    }
    return {name: float(value) for name, value in values.items()}


def _school(scan: Scan) -> list[float]:
    """The school's spread along the beam and each range band's share of the fish."""
    counts = scan.boxes.counts
    ahead = ((scan.boxes.centres[:, 1] - scan.extent.y_min) / scan.extent.height).clip(0, 1)
    frame = np.repeat(np.arange(len(counts)), counts)
    middle = np.bincount(frame, ahead, len(counts)) / counts.clip(1)
    extent = np.sqrt(((ahead - middle[frame]) ** 2).sum() / max((counts - 1).clip(0).sum(), 1))
    return [extent, *np.histogram(ahead, RANGE_BANDS, (0, 1))[0] / max(len(ahead), 1)]


def _sway_deg(attitude_deg: np.ndarray) -> float:
    """The root mean square tilt about the resting pitch and roll."""
    tilt = attitude_deg[np.isfinite(attitude_deg[:, 1:]).all(axis=1), 1:]
    return float(np.sqrt(tilt.var(axis=0).sum())) if len(tilt) else np.nan
