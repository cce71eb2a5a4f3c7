"""Nights through rendered .aris files and the trained detector, beside simulated detections of the same scenes."""

import datetime as dt

import numpy as np

from benchmarks.accuracy import SCORED, UNSEEN, calibrate, pooled
from benchmarks.dataset import LEVELS, START
from benchmarks.markdown import print_table
from benchmarks.site import BenchmarkSite
from cagecount.estimator.features import extract
from cagecount.simulator import Sonar, simulate_scan
from cagecount.simulator.farm import campaign, record

SEED = 6000
NIGHTS = sorted(LEVELS + UNSEEN) * 2
SONAR = Sonar(frames_per_s=SCORED.frames_per_s, samples=325)


def summary(title: str, estimates: list[dict]) -> list[str]:
    numbered = [(each, fish) for each, fish in zip(estimates, NIGHTS, strict=True) if each["population"] is not None]
    errors = np.array([100 * abs(each["population"] / fish - 1) for each, fish in numbered])
    covered = sum(each["low"] <= fish <= each["high"] for each, fish in numbered)
    error = f"{errors.mean():.1f} ± {errors.std(ddof=1) / np.sqrt(len(errors)):.1f}"
    return [title, f"{len(numbered)} of {len(NIGHTS)}", error, str(covered)]


def main() -> None:
    site = BenchmarkSite("rendered")
    site.calibrate("--seed", SEED, "--frames-per-s", SONAR.frames_per_s, "--samples", SONAR.samples)
    takes = list(campaign(NIGHTS, 6, 6, START + dt.timedelta(days=30), SEED + 1))
    record(site.folder / "nights", takes, SONAR)
    site.ingest(site.folder / "nights")
    rendered = site.run("estimate")

    scenes = [take.scene for take in campaign(LEVELS, 7, 2, START, SEED)]
    estimator = calibrate([extract(simulate_scan(scene, SONAR)) for scene in scenes], scenes)
    features = [extract(simulate_scan(take.scene, SONAR)) for take in takes]
    simulated = [dict(pooled(features[first : first + 6], estimator)) for first in range(0, len(takes), 6)]
    print_table(
        ["The same nights", "With a number", "MAPE, %", "Inside their interval"],
        [summary("Rendered, through the trained detector", rendered), summary("Simulated detections", simulated)],
    )


if __name__ == "__main__":
    main()
