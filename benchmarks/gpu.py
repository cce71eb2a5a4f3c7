"""The speed comparison on a GPU: half precision in torch on both sides, from file to boxes."""

from benchmarks.dataset import held_out
from benchmarks.detectors import found_and_true
from benchmarks.markdown import print_table
from benchmarks.speed import OURS, STOCK, frames_per_s, write_recording
from benchmarks.stock import StockDetector
from cagecount.detector.evaluation import evaluate

BATCHES = (32, 128)


def main() -> None:
    write_recording()
    labelled, rows = held_out(), {OURS: [OURS.detector()]}
    for row in (row for row in STOCK if row.route == "torch"):
        rows[row] = [StockDetector(row.stock, row.route, batch, half=True) for batch in BATCHES]
    table = []
    for row, detectors in rows.items():
        speed = max(frames_per_s(detect, 1792, 0.25) for detect in detectors for _ in range(2))
        table.append(
            [
                row.family,
                str(row.size),
                f"{evaluate(*found_and_true(detectors[0], labelled)).map50:.1f}",
                f"{speed:.0f}",
            ]
        )
    print_table(["Detector", "Size", "mAP50", "Frames/s"], table)


if __name__ == "__main__":
    main()
