from pathlib import Path

import pytest

from cagecount.detector.spec import DetectorSpec
from cagecount.estimator.features import extract
from cagecount.model import ModelCard
from cagecount.population.pooling import read
from cagecount.services.archive import Archive
from cagecount.site import load_site


def test_what_was_stored_in_format_1_opens():
    folder = Path(__file__).with_name("format-1")
    archive = Archive(load_site(folder), "raft-1")
    assert (len(archive.recordings()), len(archive.known_counts()), len(archive.labels())) == (14, 12, 12)
    [waiting, scored], card = archive.estimates(), ModelCard.model_validate_json((folder / "model.json").read_bytes())
    [reading] = scored.readings
    scan = archive.cached_scan(reading.recording, scored.detector)
    assert read(reading.recording, reading.name, extract(scan), card.estimator).population == pytest.approx(
        reading.population
    )
    assert (waiting.population, len(archive.alerts())) == (None, 1)
    assert not (spec := DetectorSpec.load(folder).network).slim and not spec.motion
