"""100 cages with a year of six recordings a night, in a folder and on a loopback S3 server."""

import datetime as dt
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from benchmarks.dataset import START
from benchmarks.markdown import print_table
from benchmarks.site import CAGE, BenchmarkSite, timed_site
from cagecount.services.archive import Archive
from cagecount.services.store import open_store
from cagecount.services.store.media import open_media, put_index
from cagecount.simulator import Sonar
from cagecount.simulator.farm import campaign, record
from cagecount.site import load_site
from infra.stack import PORTS, Stack

CAGES, DAYS = 100, 365


def fill(site: BenchmarkSite) -> None:
    """One night is really scored. Every cage gets it as its last, and its records under other names as its past."""
    takes = list(campaign([50], 6, 6, START + dt.timedelta(days=DAYS - 100), 9))
    record(site.folder / "night", takes, Sonar(frames_per_s=1, samples=325))
    site.ingest(site.folder / "night")
    site.run("estimate")
    archive, cage = (
        Archive(load_site(site.folder), CAGE),
        yaml.safe_load((site.folder / "site.yaml").read_text())["cages"][CAGE],
    )
    [last], night = archive.estimates(), archive.recordings()[-6:]
    site.set(cages={f"cage-{number}": cage for number in range(CAGES)})
    for number in range(CAGES):
        folder = site.folder / f"store/cages/cage-{number}"
        for part in ("recordings", "estimates"):
            (folder / part).mkdir(parents=True)
        for back in map(dt.timedelta, range(DAYS)):
            ids = [f"{each.id[:-4]}{back.days:04}" if back else each.id for each in night]
            for key, each in zip(ids, night, strict=True):
                stored = each.model_copy(update={"id": key, "opening": None, "start": each.start - back})
                (folder / f"recordings/{key}.json").write_text(stored.model_dump_json())
            readings = [
                each.model_copy(update={"recording": key}) for key, each in zip(ids, last.readings, strict=True)
            ]
            estimate = last.model_copy(
                update={"cage": f"cage-{number}", "date": last.date - back, "readings": readings}
            )
            (folder / f"estimates/{estimate.date}_0001.json").write_text(estimate.model_dump_json())
    assert site.run("estimate") == []  # makes the packs, as the nightly runs would have


def upload(site: BenchmarkSite, stack: Stack) -> None:
    """All but the 218,400 records of past recordings, which none of the timed commands reads."""
    old = open_store(load_site(site.folder))
    last = {each.id: each.key for each in Archive(load_site(site.folder), "cage-0").recordings()[-6:]}
    site.set(**{key: stack.settings[key] for key in ("store", "s3_url")})
    new = open_store(load_site(site.folder))
    keys = [key for key in old.walk() if "recordings/" not in key or Path(key).stem in last]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda key: new.put(key, old.get(key)), keys))
    for key in last.values():
        put_index(new, key, open_media(old, key))


def timings(site: BenchmarkSite) -> list[str]:
    return [f"{site.seconds(*words):.1f}" for words in (("history", "cage-50"), ("report",), ("estimate",))]


def main() -> None:
    fill(site := BenchmarkSite("large", timed_site()))
    rows = [["Folder", *timings(site)]]
    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(Path(folder), PORTS)
        os.environ.update({key: value for key, value in stack.environment.items() if key.startswith("AWS_")})
        try:
            stack.start_s3()
            upload(site, stack)
            rows.append(["S3", *timings(site)])
        finally:
            stack.down()
    print_table(["Store", "`history` of one cage, s", "`report`, s", "`estimate`, nothing pending, s"], rows)


if __name__ == "__main__":
    main()
