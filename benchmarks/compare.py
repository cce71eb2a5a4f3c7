"""`cagecount compare` on a simulated cage: 40 recordings as in the paper, with 12 labelled frames each."""

from benchmarks.site import CAGE, BenchmarkSite
from cagecount_flows.output import as_text

if __name__ == "__main__":
    site = BenchmarkSite("compare")
    site.calibrate("--recordings", 10, "--seed", 41)
    print(as_text(site.run("compare", CAGE)))
