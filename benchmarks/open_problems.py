"""The paper's three open problems, on rendered recordings through trained detectors: each seed, and their mean."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import pandas as pd
import torch

from benchmarks import dense, net, new_layout
from benchmarks.markdown import print_table

PROBLEMS = {"net": net.measure, "new-layout": new_layout.measure, "dense": dense.measure}
PROBLEMS["crowded"] = partial(dense.measure, length_m=0.35)


def measure(problem: str, seed: int) -> pd.Series:
    torch.set_num_threads(1)
    return pd.DataFrame(PROBLEMS[problem](seed)).unstack().dropna()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="0 is for development")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.workers, get_context("spawn")) as workers:
        for problem in options.problems:
            table = pd.concat(workers.map(measure, [problem] * len(options.seeds), options.seeds), axis=1)
            rows = [[*names, *(f"{each:.1f}" for each in (*own, own.mean()))] for names, own in table.iterrows()]
            print_table([problem, "Figure", *(f"Seed {seed}" for seed in options.seeds), "Mean"], rows)


if __name__ == "__main__":
    main()
