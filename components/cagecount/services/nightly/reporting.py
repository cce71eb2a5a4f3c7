"""Gathering the report from the store."""

import datetime as dt
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from cagecount.errors import CagecountError
from cagecount.population.diary import last_sample
from cagecount.population.trend import follow
from cagecount.report.overlay import pictures
from cagecount.report.page import CageView, render_page
from cagecount.services.archive import Archive
from cagecount.services.store import FolderStore, reach_store
from cagecount.site import Site

BUSIEST = 3
PICTURE_PX = 560


def write_report(site: Site, path: Path | None = None) -> Path:
    path, views = path or site.folder / "report.html", []
    reach_store(site)
    with FileLock(site.work_path("locks", "report")):  # or a slower run would write over a newer page
        for name in site.cages:
            try:
                views.append(_view(Archive(site, name)))
            except (CagecountError, OSError) as error:
                views.append(CageView(name, error=str(error)))
        page = render_page(views, dt.datetime.now(site.timezone), site.today())
        FolderStore(path.parent).put(path.name, page.encode())
    return path


def _view(archive: Archive) -> CageView:
    cage, estimates, diary = archive.site.cages[archive.cage], archive.estimates(), archive.diary()
    view = CageView(archive.cage, estimates, follow(estimates, diary), feed_rate_percent=cage.feed_rate_percent)
    if not (latest := view.latest):
        return view
    weighed = last_sample(diary, "weight_g", latest.date)
    view.weight_g = weighed.weight_g if weighed else cage.mean_weight_g
    for reading in latest.readings if latest.detector else ():
        scan = archive.cached_scan(reading.recording, latest.detector or "")
        if scan and len(scan.times_s):
            view.scans[reading.recording] = scan
    for key, scan in sorted(view.scans.items(), key=lambda item: -item[1].boxes.counts.max())[:BUSIEST]:
        stored, index = archive.stored(key), scan.boxes.counts.argmax()
        frame = int(scan.boxes.frames[index])
        with suppress(CagecountError):  # without its recording, the estimate still stands
            for _, picture in pictures(archive.open(stored), [frame], scan.boxes.by_frame(), PICTURE_PX):
                moment = stored.start + dt.timedelta(seconds=scan.times_s[index])
                view.busiest.append((f"{moment:%T}, frame {frame} of {stored.name}", picture))
    return view
