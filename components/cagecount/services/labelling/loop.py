"""The loop with Label Studio: frames out, labels back."""

import os
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from cagecount.errors import CagecountError, ServiceError, SiteError
from cagecount.labels.formats.drawn import FISH
from cagecount.labels.formats.label_studio import picture_of, read_tasks
from cagecount.labels.rendered import frame_name, rendered_canvas
from cagecount.labels.samples import fingerprint_labels
from cagecount.labels.selection import Candidate, choose, spaced_frames
from cagecount.progress import track
from cagecount.services.addresses import expand
from cagecount.services.archive import Archive
from cagecount.services.labelling.importing import ID_CHARS, FrameFinder, only_fish, tally
from cagecount.services.store.records import Project, Pushed
from cagecount.site import Site

if TYPE_CHECKING:
    from cagecount.services.labelling.studio import Studio
    from cagecount.services.training.dataset import Dataset

RECORDINGS, CANDIDATES = 25, 60  # looked at for one push: so many recordings, and frames of each, or more


def studio_address(site: Site) -> str:
    return expand(site.label_studio_url) or os.environ.get("LABEL_STUDIO_URL", "")


def connect_studio(site: Site) -> "Studio":
    from cagecount.services.labelling.studio import Studio

    if not (address := studio_address(site)):
        raise SiteError("Label Studio has no address. Set `label_studio_url` in site.yaml, or use `label import`.")
    return Studio(address)


def project_of(archive: Archive) -> Project | None:
    return next(reversed(archive.shelf.all("projects", Project)), None)


def push(archive: Archive, studio: "Studio", data: "Dataset", count: int) -> dict[str, Any]:
    """The caller holds the cage's lock."""
    if not ((project := project_of(archive)) and studio.exists(project)):
        archive.append("projects", project := studio.create(archive.cage))
    chosen = choose(list(_candidates(archive, data, _taken(archive, studio, project), count)), count)
    if not chosen:
        raise CagecountError(f"{archive.cage} has no frames left that were not sent or labelled. Ingest more.")
    sent = defaultdict[str, list[int]](list)
    archive.keep(each.recording for each in chosen)
    try:
        for key, group in groupby(track(chosen, "Sending frames"), lambda each: each.recording):
            recording = archive.open(stored := data.entries[key].stored)
            canvas, boxes = rendered_canvas(recording), {each.frame: each.xyxy for each in group}
            for frame, picture in recording.draw(canvas, boxes):
                name, about = frame_name(key[:ID_CHARS], frame), {"recording": stored.name, "frame": frame}
                studio.add(project, name, picture, canvas.to_pixels(boxes[frame]), about)
                if not sent:
                    studio.show_pre_labels(project)
                sent[key].append(frame)
    finally:
        archive.append("pushed", Pushed(frames=sent))
    facts = {"frames": sum(map(len, sent.values())), "recordings": len(sent)}
    source = "an earlier model" if data.latest_model else "background subtraction"
    return {"cage": archive.cage, **facts, "pre_labelled_by": source, "project": studio.address_of(project)}


def _taken(archive: Archive, studio: "Studio", project: Project) -> dict[str, set[int]]:
    """Labelled, sent before, or in the project: a killed push leaves no record, and people delete tasks."""
    taken, finder = defaultdict[str, set[int]](set), FrameFinder(archive)
    for key, boxes in archive.labels().items():
        taken[key].update(boxes.frames.tolist())
    for pushed in archive.shelf.all("pushed", Pushed):
        for key, frames in pushed.frames.items():
            taken[key].update(frames)
    for stored, frame in filter(None, (finder.find(picture_of(task)) for task in studio.tasks(project))):
        taken[stored.id].add(frame)
    return taken


def _candidates(archive: Archive, data: "Dataset", taken: dict[str, set[int]], count: int) -> Iterator[Candidate]:
    """From recordings spread over time, those with the fewest labels first. Labels on held-out ones would go unused."""
    from cagecount.detector import blobs

    held_out = data.held_out({key for key, frames in taken.items() if frames})
    own = [key for key, entry in data.entries.items() if entry.archive.cage == archive.cage and key not in held_out]
    periods = np.array_split(np.array(own), min(len(own), max(RECORDINGS, count // 8))) if own else []
    for period in track(periods, "Looking for frames"):
        key = str(min(period, key=lambda key: (key not in data.known, len(taken[key]))))
        recording = archive.open(data.entries[key].stored)
        frames = spaced_frames(recording, max(CANDIDATES, 4 * count // len(periods)), taken[key])
        if model := data.latest_model:
            thresholds = model.detector.spec.thresholds
            lenient = thresholds.model_copy(update={"confidence": thresholds.confidence / 4})
            found, confidence = model.detector.scan(recording, frames, lenient).boxes, thresholds.confidence
        else:
            found, confidence = blobs.find_blobs(recording, frames), blobs.CONFIDENCE
        for frame, rows in found.by_frame().items():
            yield Candidate.of(key, frame, rows, recording.extent, confidence)


def pull(archive: Archive, studio: "Studio") -> dict[str, Any]:
    """The project as it stands replaces what it gave before. The caller holds the cage's lock."""
    if not (project := project_of(archive)):
        raise CagecountError(f"{archive.cage} has no project in Label Studio. Run `cagecount label push`.")
    if not studio.exists(project):
        raise ServiceError(
            f"Label Studio no longer has {archive.cage}'s project {project.id}. Its pulled labels stay in use. "
            "Check `label_studio_url`, or start a new project with `cagecount label push`."
        )
    submitted = read_tasks(tasks := studio.tasks(project))
    drawings, others = only_fish(submitted, {FISH})
    finder, expired = FrameFinder(archive), archive.expired()
    usable = [each for each in drawings if not ((found := finder.find(each.picture)) and found[0].id in expired)]
    labels, strangers = finder.labels(usable)
    version = archive.add_labels(labels, project.created)
    left = {"not_submitted": len(tasks) - len(submitted), "not_of_this_cage": len(strangers), "other_classes": others}
    left["expired"] = len(drawings) - len(usable)
    dataset = {"version": version, "fingerprint": fingerprint_labels(archive.labels())}
    return {"cage": archive.cage, "tasks": len(tasks), **tally(labels), **left, **dataset}
