"""Each command as a whole process, on recordings of the paper's size: its time and its peak memory."""

import subprocess
import time
from contextlib import suppress
from datetime import timedelta

import psutil

from benchmarks.dataset import START
from benchmarks.markdown import print_table
from benchmarks.site import CAGE, BenchmarkSite
from cagecount.simulator import Scene, Sonar, write_aris


def measure(site: BenchmarkSite, title: str, *words: object) -> list[str]:
    """Memory is summed over the process and its children, so it includes the embedded Prefect server."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(site.command(*words), stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"{title} failed")
    return [title, f"{time.perf_counter() - started:.1f}", f"{peak / 1e6:.0f}"]


def main() -> None:
    site = BenchmarkSite("commands")
    with (site.folder / "site.yaml").open("a") as file:
        file.write("max_error_percent: 100\n")  # this model is only timed
    site.calibrate("--recordings", 4, "--fish", 20, 50, 80, "--labelled-frames", 8, "--seed", 7)
    rows = [measure(site, "`--help`", "--help")]
    for minutes in (1, 10):
        path, size = site.folder / f"{minutes}.aris", f"{minutes} min"
        write_aris(path, Scene(50, 0, minutes), Sonar(seconds=60 * minutes), START + timedelta(days=30 + minutes))
        picture = "--cage", CAGE, "--out", site.folder / "frame.png"
        rows += [
            measure(site, f"`inspect`, {size}", "inspect", path),
            measure(site, f"`ingest`, {size}", "ingest", CAGE, path),
            measure(site, f"`estimate`, {size}", "estimate"),
            measure(site, f"`render --cage`, one frame of {size}", "render", path, *picture),
        ]
    video = "--cage", CAGE, "--out", site.folder / "every-frame.mp4"
    rows += [
        measure(site, "`render --cage`, every frame of 10 min", "render", path, *video),
        measure(site, "`estimate`, nothing pending", "estimate"),
        measure(site, "`history`", "history"),
        measure(site, "`report`", "report"),
    ]
    print_table(["Command", "Seconds", "Peak memory, MB"], rows)


if __name__ == "__main__":
    main()
