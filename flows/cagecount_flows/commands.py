"""What each command does. Those that change a site run a flow; the others start no Prefect server."""

import datetime as dt
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from cagecount.errors import CagecountError

if TYPE_CHECKING:
    from cagecount.services.archive import Archive


class Result(NamedTuple):
    data: Any
    text: str | None = None  # for people, in place of the data
    failed: bool = False


def flow(module: str, name: str) -> Callable[..., Result]:
    def run(site: Path, **options: Any) -> Result:
        from cagecount.site import load_site
        from cagecount_flows.runtime import run_flow

        settings = load_site(site)
        settings.cage_names(options.get("cage"))
        return Result(run_flow(settings, module, name, options))

    return run


def init(site: Path, folder: Path | None) -> Result:
    from cagecount.site import init_site

    path = init_site(folder or site)
    return Result({"site_file": str(path)}, f"Wrote {path}. Describe your cages in it, then run `cagecount ingest`.")


def doctor(site: Path) -> Result:
    from cagecount.site import load_site
    from cagecount_flows.doctor import examine

    rows = examine(load_site(site))
    return Result(rows, failed=any(row["status"] == "failed" for row in rows))


def demo(site: Path, folder: Path) -> Result:
    from cagecount_flows.demo import run_demo

    return run_demo(folder)


def simulate(
    site: Path,
    folder: Path,
    fish: list[int],
    recordings: int,
    per_night: int,
    length_cm: float,
    labelled_frames: int,
    start: dt.datetime,
    seed: int,
    cage: str | None,
    **sonar: Any,
) -> Result:
    from cagecount.simulator import PAPER_LAYOUT, Sonar
    from cagecount.simulator.farm import campaign, record
    from cagecount.site import load_site

    if folder.is_dir() and any(folder.iterdir()):
        raise CagecountError(f"{folder} is not empty. Choose a new folder.")
    layout = load_site(site).current_layout(cage)[1] if cage else PAPER_LAYOUT
    takes = list(campaign(fish, recordings, per_night, start, seed, layout, length_cm / 100))
    record(folder, takes, Sonar.for_layout(layout, **sonar), labelled_frames)
    data = {"folder": str(folder), "recordings": [take.name for take in takes]}
    return Result(data, f"Wrote {len(takes)} simulated recordings, labels.csv and counts.csv to {folder}.")


def inspect(site: Path, file: Path) -> Result:
    from cagecount.sonar import open_recording

    return Result(open_recording(file).summary())


def render(site: Path, file: Path, out: Path, frames: list[int] | None, cage: str | None) -> Result:
    from cagecount.labels.rendered import frame_name
    from cagecount.progress import bar, track
    from cagecount.report import overlay
    from cagecount.sonar import open_recording

    recording, suffix = open_recording(file), out.suffix.lower()
    chosen = sorted(set(frames or recording.frames[: 1 if suffix == ".png" else None].tolist()))
    if absent := set(chosen) - set(recording.frames.tolist()):
        raise CagecountError(f"{file.name} has no readable frame {min(absent)}. Its last is {recording.frames[-1]}.")
    if suffix == ".png" and len(chosen) > 1:
        raise CagecountError("A .png holds one frame. For several, give --out a folder or an .mp4.")
    if suffix in (".jpg", ".jpeg", ".avi", ".gif", ".mov") or (out.exists() and out.samefile(file)):
        raise CagecountError("--out must be a .png, an .mp4 or a folder, and not the recording itself.")

    boxes = None
    if cage:
        from cagecount.services.registry import current_registry
        from cagecount.site import load_site

        if not (champion := current_registry(load_site(site), cage).champion):
            raise CagecountError(f"{cage} has no model yet. Run `cagecount train`, or leave out --cage.")
        with bar("Detecting", len(chosen)) as advance:
            boxes = champion.model.detector.scan(recording, chosen, advance=advance).boxes.by_frame()
    pictures = overlay.pictures(recording, track(chosen, "Drawing"), boxes)
    if suffix == ".mp4":
        overlay.write_video(out, (picture for _, picture in pictures), 1 / (recording.interval_s or 1))
    else:
        for frame, picture in pictures:
            overlay.write_png(out if suffix == ".png" else out / frame_name(file.stem, frame), picture)
    detections = None if boxes is None else sum(map(len, boxes.values()))
    return Result({"out": str(out), "frames": len(chosen), "detections": detections})


def ingest(site: Path, **options: Any) -> Result:
    import logging

    results = flow("ingest", "ingest")(site, **options).data
    for each in results:
        for problem in each.problems:
            prefix = "Error" if each.status == "error" else Path(each.file).name
            logging.getLogger("cagecount").warning("%s: %s", prefix, problem)
    new, known, errors = (sum(each.status == status for each in results) for status in ("ingested", "known", "error"))
    text = f"{new} ingested, {known} already in the store, {errors} refused."
    return Result([each.model_dump() for each in results], text, errors > 0)


def estimate(site: Path, **options: Any) -> Result:
    rows = flow("estimate", "estimate")(site, **options).data
    return Result(rows, None if rows else "Nothing is pending.", any(row["status"] == "failed" for row in rows))


def _archives(site: Path, cage: str | None) -> list["Archive"]:
    from cagecount.services.archive import Archive
    from cagecount.services.store import reach_store
    from cagecount.site import load_site

    reach_store(settings := load_site(site))
    return [Archive(settings, name) for name in settings.cage_names(cage)]


def history(site: Path, cage: str | None, csv: Path | None) -> Result:
    from cagecount.report.spreadsheet import write_csv

    rows = [row for archive in _archives(site, cage) for row in archive.history()]
    if csv:
        write_csv(csv, rows)
        return Result(rows, f"Wrote {len(rows)} estimates to {csv}.")
    return Result(rows, None if rows else "There are no estimates yet. Run `cagecount estimate`.")


def recordings(site: Path, cage: str | None) -> Result:
    from cagecount.services.recordings.stocktaking import list_recordings

    rows = [row for archive in _archives(site, cage) for row in list_recordings(archive)]
    return Result(rows, None if rows else "There are no recordings yet. Run `cagecount ingest`.")


def check_store(site: Path) -> Result:
    rows = flow("store", "check_store")(site).data
    return Result(rows, "\n".join(row["reason"] for row in rows) or "Nothing is damaged or missing.", bool(rows))


def report(site: Path, out: Path | None) -> Result:
    from cagecount.services.nightly.reporting import write_report
    from cagecount.site import load_site

    path = write_report(load_site(site), out)
    return Result({"report": str(path)}, f"Wrote {path}.")


def list_models(site: Path, cage: str) -> Result:
    from cagecount.services.registry import current_registry
    from cagecount.site import load_site

    rows = current_registry(load_site(site), cage).versions()
    return Result(rows, None if rows else f"{cage}'s layout has no model yet. Run `cagecount train`.")


def serve(site: Path, prefect_port: int, mlflow_port: int) -> Result:
    from cagecount.site import load_site
    from cagecount_flows.servers import run_servers

    run_servers(load_site(site), prefect_port, mlflow_port)
    return Result({"stopped": True}, "Stopped.")


def worker(site: Path) -> NoReturn:
    from cagecount.site import load_site
    from cagecount_flows.servers import run_worker

    run_worker(load_site(site))
