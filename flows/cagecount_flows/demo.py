"""The whole loop on a simulated farm: two cages, one model, and a week with an escape."""

import datetime as dt
import logging
import shlex
import shutil
import sys
from pathlib import Path

import yaml

from cagecount.errors import CagecountError
from cagecount.services.archive import Archive
from cagecount.simulator import PAPER_LAYOUT, Scene, Sonar
from cagecount.simulator.farm import Take, campaign, record
from cagecount.site import load_site
from cagecount_flows import commands
from cagecount_flows.commands import Result
from cagecount_flows.output import as_text

MARK = "# A simulated farm, written by `cagecount demo`. Running the demo again replaces it.\n"
SONAR = Sonar(frames_per_s=1, samples=325)
CALIBRATION = {"raft-1": [20, 40], "raft-2": [60, 80]}
WEEK = {"raft-1": [50] * 7, "raft-2": [70] * 4 + [45] * 3}  # stocks that the model never trains on
RECORDINGS_A_NIGHT = 6

log = logging.getLogger("cagecount")


def run_demo(folder: Path) -> Result:
    first_night = dt.datetime.combine(dt.date.today() - dt.timedelta(days=16), dt.time(20))
    _new_site(folder, first_night.date())
    week_begins = first_night + dt.timedelta(days=9)
    for seed, (cage, levels) in enumerate(CALIBRATION.items(), 1):
        log.info("%s: simulating and ingesting 14 recordings at %d and %d fish", cage, *levels)
        made = _record(folder, cage, list(campaign(levels, 7, 2, first_night, seed)))
        commands.flow("ingest", "import_counts")(folder, cage=cage, file=made / "counts.csv")
        commands.flow("label", "import_labels")(folder, cage=cage, file=made / "labels.csv")
    if not (outcome := commands.flow("train", "train")(folder, cage="raft-1").data)["promoted"]:
        raise CagecountError(outcome["decision"])

    for seed, (cage, nights) in enumerate(WEEK.items(), 3):
        log.info("%s: simulating and ingesting a week of nights", cage)
        _record(folder, cage, list(campaign(nights, RECORDINGS_A_NIGHT, RECORDINGS_A_NIGHT, week_begins, seed)))
    log.info("Scoring the week")
    rows = commands.estimate(folder).data
    for row in rows:
        row["true_count"] = WEEK[row["cage"]][(dt.date.fromisoformat(row["date"]) - week_begins.date()).days]
    report, video = commands.report(folder, None).data["report"], _video(folder, week_begins)

    keys = ("cage", "date", "true_count", "population", "low", "high", "trend", "status")
    program = shlex.join(["cagecount" if shutil.which("cagecount") else sys.argv[0], "--site", str(folder), "serve"])
    text = (
        f"\nSimulated results, from a model calibrated at 20, 40, 60 and 80 fish:\n\n"
        f"{as_text([{key: row[key] for key in keys} for row in rows])}\n\n"
        f"The report:               {report}\n"
        f"A video of detections:    {video}\n"
        f"The MLflow UI:            run `{program}`, then open http://127.0.0.1:5000"
    )
    return Result({"estimates": rows, "report": report, "video": str(video)}, text)


def _new_site(folder: Path, since: dt.date) -> None:
    site_file = folder / "site.yaml"
    if site_file.is_file() and site_file.read_text(errors="replace").startswith(MARK):
        earlier = load_site(folder)
        names = [stored.name for cage in earlier.cages for stored in Archive(earlier, cage).recordings()]
        if set(earlier.cages) != set(WEEK) or not all(name.startswith("simulated_") for name in names):
            raise CagecountError(f"{folder} has cages or recordings of your own. Give the demo another folder.")
        shutil.rmtree(folder)
    if folder.exists() and any(folder.iterdir()):
        raise CagecountError(f"{folder} is not empty. Give the demo another folder.")
    cages = {
        name: {
            "mean_weight_g": 110,
            "feed_rate_percent": 2.5,
            "layouts": [{"since": since.isoformat(), "name": "raft"}],
        }
        for name in WEEK
    }
    site: dict[str, object] = {
        "timezone": "UTC",
        "layouts": {"raft": PAPER_LAYOUT.model_dump(mode="json")},
        "cages": cages,
    }
    site["max_error_percent"] = 50  # four held-out recordings at one frame a second judge only roughly
    folder.mkdir(parents=True, exist_ok=True)
    site_file.write_text(MARK + yaml.safe_dump(site, sort_keys=False, default_flow_style=None))


def _record(folder: Path, cage: str, takes: list[Take]) -> Path:
    made = folder / "simulated" / f"{cage}_{takes[0].start:%F}"
    record(made, takes, SONAR, labelled_frames=10)
    commands.ingest(folder, cage=cage, paths=[made])
    for take in takes:
        (made / take.name).unlink()
    return made


def _video(folder: Path, start: dt.datetime) -> Path:
    take, clips = Take(Scene(50, 0, 5), start), folder / "simulated/clip"
    record(clips, [take], Sonar(seconds=40, samples=650))
    commands.render(folder, clips / take.name, folder / "detections.mp4", None, "raft-1")
    return folder / "detections.mp4"
