"""Flows that send frames to be labelled and take labels in."""

from pathlib import Path
from typing import Annotated, Any

from prefect import flow
from pydantic import Field

from cagecount.services.archive import Archive
from cagecount.services.labelling import importing, loop
from cagecount.site import load_site


@flow
def push_frames(site: Path, cage: str, frames: Annotated[int, Field(ge=1)] = 100) -> dict[str, Any]:
    """Send the frames most worth labelling to the cage's project in Label Studio."""
    from cagecount.services.training.dataset import Dataset

    archive = Archive(load_site(site), cage)
    studio = loop.connect_studio(archive.site)
    with archive.lock():
        return loop.push(archive, studio, Dataset(archive.site, cage), frames)


@flow
def pull_labels(site: Path, cage: str) -> dict[str, Any]:
    """Take what people have submitted, with their edits and deletions."""
    archive = Archive(load_site(site), cage)
    studio = loop.connect_studio(archive.site)
    with archive.lock():
        return loop.pull(archive, studio)


@flow
def import_labels(site: Path, cage: str, file: Path, classes: list[str] | None = None) -> dict[str, Any]:
    archive = Archive(load_site(site), cage)
    with archive.lock():
        return importing.import_labels(archive, file, classes or ())
