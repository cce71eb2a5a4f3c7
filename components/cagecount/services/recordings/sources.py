"""Where recordings come from: files, folders, and prefixes in a bucket."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath
from typing import TYPE_CHECKING

from cagecount.services.addresses import expand
from cagecount.services.drafts import scratch
from cagecount.services.store import is_s3
from cagecount.site import Site
from cagecount.sonar import SUFFIXES, is_hidden

if TYPE_CHECKING:
    from cagecount.services.store.bucket import Bucket


@dataclass(frozen=True)
class S3Object:
    bucket: "Bucket"
    key: str
    size: int
    etag: str

    def __str__(self) -> str:
        return f"s3://{self.bucket.name}/{self.key}"


Source = Path | S3Object


def find_sources(site: Site, places: Iterable[str | Path]) -> list[Source]:
    """Named files as they are, and the recordings under folders and prefixes."""
    sources: list[Source] = []
    for place in places:
        if is_s3(place):
            sources += _objects(site, str(place))
        elif (path := Path(place)).is_dir():
            inside = (file for file in sorted(path.rglob("*")) if _is_recording(file.relative_to(path)))
            sources += [file for file in inside if not file.is_dir()]
        else:
            sources.append(path)
    return list({str(source): source for source in sources}.values())


def identity(source: Source) -> tuple[object, ...]:
    """Changes when the source does."""
    if isinstance(source, S3Object):
        return str(source), source.size, source.etag
    stat = source.stat() if source.is_file() else None
    return (str(source.resolve()), stat.st_size, stat.st_mtime_ns) if stat else ()


@contextmanager
def fetched(site: Site, source: Source) -> Iterator[Path]:
    if isinstance(source, Path):
        yield source
        return
    with scratch(site) as folder:
        with (path := folder / PurePosixPath(source.key).name).open("wb") as file:
            source.bucket.download(source.key, file)
        yield path


def _is_recording(path: PurePath) -> bool:
    return path.suffix.lower() in SUFFIXES and not is_hidden(path)


def _objects(site: Site, address: str) -> list[S3Object]:
    from cagecount.services.store.bucket import Bucket

    (bucket := Bucket(address, expand(site.s3_url))).greet()
    folder = f"{bucket.path.rstrip('/')}/".lstrip("/")
    return [
        S3Object(bucket, key, each["Size"], each["ETag"])
        for each in bucket.objects(bucket.path)
        if (key := each["Key"]) == bucket.path
        or (key.startswith(folder) and _is_recording(PurePosixPath(key.removeprefix(folder))))
    ]
