"""Nightly accuracy on simulated detections, beside the paper's method on the same recordings.

Each farm is independent: it calibrates on 28 recordings of its own and then has its own nights.
Standard errors come from resampling whole farms.
"""

import argparse
import datetime as dt
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import torch

from benchmarks.dataset import BUILD, LEVELS, START
from benchmarks.markdown import print_table
from cagecount.estimator.calibration import Calibration
from cagecount.estimator.candidates import CANDIDATES, PAPER, PAPER_STUDY
from cagecount.estimator.features import extract, top
from cagecount.estimator.levels import hold_out
from cagecount.population.estimate import Estimate
from cagecount.population.pooling import pool, read
from cagecount.population.trend import follow
from cagecount.presets import load_preset
from cagecount.progress import bar
from cagecount.simulator import Scene, Sonar, simulate_scan
from cagecount.simulator.farm import campaign

UNSEEN = (30, 50, 70)
EVERY_FRAME, SCORED = Sonar(), Sonar(frames_per_s=load_preset("fast").frames_per_s)
STEP = round(EVERY_FRAME.frames_per_s / SCORED.frames_per_s)


def both_views(scene: Scene) -> tuple[dict, dict]:
    """The paper's method gets every frame. Ours gets those that the default preset scores."""
    scan = simulate_scan(scene, EVERY_FRAME)
    return extract(scan), extract(scan.take(scan.boxes.frames % STEP == 0))


def calibrate(features: list[dict], scenes: list[Scene]):
    """As `train` does, with recordings held out. The paper's method keeps all 28."""
    held_out = hold_out({str(row): scene.fish for row, scene in enumerate(scenes)}, (), (), ())
    kept = [row for row in range(len(scenes)) if str(row) not in held_out]
    fish, nights = np.array([(scenes[row].fish, scenes[row].night) for row in kept], float).T
    calibration = Calibration(pd.DataFrame([features[row] for row in kept]), fish, nights)
    return calibration.fit(calibration.choose(CANDIDATES["auto"]))


def pooled(features: list[dict], estimator, day: int = 0) -> Estimate:
    readings = [read(str(number), "", each, estimator) for number, each in enumerate(features)]
    return Estimate(cage="", date=START.date() + dt.timedelta(day), **dict(pool(readings, estimator)))


def paper_pooled(estimates: np.ndarray) -> float:
    """The paper drops recordings that disagree and gives no rule: here, three deviations by the MAD."""
    distance = np.abs(estimates - np.median(estimates))
    return estimates[distance <= 3 * 1.4826 * np.median(distance)].mean()


def farm(seed: int) -> list[dict]:
    torch.set_num_threads(1)
    scenes = [take.scene for take in campaign(LEVELS, 7, 2, START, seed)]
    full, scored = zip(*map(both_views, scenes), strict=True)
    table, fish = pd.DataFrame(full), np.array([scene.fish for scene in scenes], float)
    paper, cubic, ours = PAPER(table, fish), PAPER_STUDY["degree3-top10"](table, fish), calibrate(scored, scenes)
    unskipped = calibrate(full, scenes)
    peaks = table[list(top(10))].mean(axis=1)
    rows = [{"kind": "peak", "fish": stock, "peak": peak} for stock, peak in zip(fish, peaks, strict=True)]
    night_ids = iter(range(seed * 10**6 + 1000, (seed + 1) * 10**6))

    def six(stock: int, length_m: float = 0.15) -> list[Scene]:
        night = next(night_ids)
        return [Scene(stock, turn, night, length_m=length_m) for turn in range(6)]

    def night(stock: int, day: int = 0, length_m: float = 0.15) -> Estimate:
        return pooled([extract(simulate_scan(scene, SCORED)) for scene in six(stock, length_m)], ours, day)

    def night_row(kind: str, stock: int, estimate: Estimate) -> dict:
        if estimate.population is None:
            return {"kind": kind, "fish": stock, "blank": 1}
        covered = float(estimate.low <= stock <= estimate.high)
        return {"kind": kind, "fish": stock, "blank": 0, "ours": estimate.population, "covered": covered}

    levels = sorted(LEVELS + UNSEEN)
    for stock in (levels[(4 * seed + turn) % len(levels)] for turn in range(4)):
        week, paper_week = [], []
        for day in range(7):
            full, scored = zip(*map(both_views, six(stock)), strict=True)
            singles = [regressor.predict(pd.DataFrame(full)) for regressor in (paper, cubic)]
            week.append(pooled(scored, ours, day))
            paper_week.append(paper_pooled(singles[0]))
            for reading, by_paper, by_cubic in zip(week[-1].readings, *singles, strict=True):
                estimates = {"ours": reading.population, "paper": by_paper, "cubic": by_cubic}
                rows.append({"kind": "seen" if stock in LEVELS else "unseen", "fish": stock, **estimates})
            rows.append(
                night_row("night", stock, week[-1])
                | {"unskipped": pooled(full, unskipped, day).population}
                | {"paper": paper_week[-1], "paper_mean": singles[0].mean(), "cubic": paper_pooled(singles[1])}
            )
        trend = follow(week).population.get(week[-1].date)
        rows.append({"kind": "week", "fish": stock, "ours": trend, "paper": np.mean(paper_week)})
        after = [night(round(0.75 * stock), day) for day in (7, 8)]
        rows.append(
            {
                "kind": "loss",
                "flagged": float(any(each.noticed >= after[0].date for each in follow(week + after).losses)),
            }
        )

    stock = levels[seed % len(levels)]
    month = [night(stock, day) for day in range(30)]
    alarms = {loss.noticed for loss in follow(month).losses}
    rows += [{"kind": "steady", "flagged": float(each.date in alarms)} for each in month]
    for length_cm in np.linspace(15, 25, 21):
        rows.append(night_row("growth", stock, night(stock, 0, length_cm / 100)) | {"length_cm": length_cm})
    return [row | {"farm": seed} for row in rows]


def mape(rows: pd.DataFrame, column: str) -> float:
    return 100 * (rows[column] / rows["fish"] - 1).abs().mean()


def with_error(rows: pd.DataFrame, figure: Callable[[pd.DataFrame], float], digits: int = 1) -> str:
    farms, rng = [own for _, own in rows.groupby("farm")], np.random.default_rng(0)
    resampled = [figure(pd.concat(farms[i] for i in rng.integers(len(farms), size=len(farms)))) for _ in range(200)]
    return f"{figure(rows):.{digits}f} ± {np.std(resampled):.{digits}f}"


def report(rows: pd.DataFrame) -> None:
    of = dict(list(rows.groupby("kind")))
    peaks = of["peak"].groupby("fish")["peak"].mean()
    print_table(["Fish", *map(str, LEVELS)], [["Top-10 mean count", *(f"{peak:.1f}" for peak in peaks)]])

    def errors(title: str, kind: str, paper: str = "paper") -> list[str]:
        own = of[kind].dropna(subset="ours")
        return [
            title,
            str(len(own)),
            with_error(own, lambda rows: mape(rows, "ours")),
            with_error(own, lambda rows: mape(rows, paper)),
            with_error(own, lambda rows: mape(rows, "ours") / mape(rows, paper), 2),
            with_error(own, lambda rows: mape(rows, "cubic"))
            if own["cubic"].notna().any() and paper == "paper"
            else "",
        ]

    print_table(
        ["MAPE, %", "Cases", "cagecount", "The paper's BP", "Ratio", "The paper's cubic"],
        [
            errors("One recording, calibrated levels", "seen"),
            errors("One recording, unseen levels", "unseen"),
            errors("A night of six, all levels", "night"),
            errors("The same, the paper's dropping nothing", "night", "paper_mean"),
            errors("The same, against cagecount on every frame", "night", "unskipped"),
            errors("The trend after a steady week", "week"),
        ],
    )

    def share(title: str, kind: str, column: str) -> list[str]:
        own = of[kind].dropna(subset=column)
        return [title, str(len(own)), with_error(own, lambda rows: 100 * rows[column].mean())]

    print_table(
        ["Share, %", "Cases", "cagecount"],
        [
            share("Nights without a number", "night", "blank"),
            share("Nights inside their 90 % interval", "night", "covered"),
            share("The same while fish grow from 15 to 25 cm", "growth", "covered"),
            share("Nights of that growth that ask for recalibration", "growth", "blank"),
            share("25 % losses flagged within two nights", "loss", "flagged"),
            share("Steady nights with a false alarm", "steady", "flagged"),
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--farms", type=int, default=21)
    parser.add_argument("--seed", type=int, default=5000, help="keep the default for reporting; develop on others")
    options, rows = parser.parse_args(), []
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as workers, bar("Farms", options.farms) as advance:
        for own in workers.map(farm, range(options.seed, options.seed + options.farms)):
            rows += own
            advance()
    BUILD.mkdir(parents=True, exist_ok=True)
    (table := pd.DataFrame(rows)).to_csv(BUILD / "accuracy.csv", index=False)
    report(table)


if __name__ == "__main__":
    main()
