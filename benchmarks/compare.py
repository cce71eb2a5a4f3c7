"""`cagecount compare` on a simulated cage: 40 recordings as in the paper, with 12 labelled frames each."""

from benchmarks.detectors import varied
from benchmarks.site import CAGE, BenchmarkSite
from cagecount_flows.output import as_text

NETWORK = {"width": 0.125, "max_channels": 512, "slim": False, "motion": False}
STUDY = varied(NETWORK, transplants=0, gain=0.15, epochs=60, patience=30).model_copy(update={"frames_per_s": 3})

if __name__ == "__main__":
    site = BenchmarkSite("compare")
    site.preset("study", STUDY)
    site.calibrate("--recordings", 10, "--seed", 41, train=("--preset", "study"))
    print(as_text(site.run("compare", CAGE, "--preset", "study")))
