"""Retraining a cage's layout, and the paper's comparison."""

import logging
from pathlib import Path
from typing import Annotated, Any

from prefect import flow
from prefect.artifacts import create_table_artifact
from pydantic import Field

from cagecount.site import Site, load_site
from cagecount_flows.cluster import spread_of
from cagecount_flows.estimate import estimate
from cagecount_flows.label import pull_labels
from cagecount_flows.runs import own_deployed_run
from cagecount_flows.tasks import step

log = logging.getLogger("cagecount")


@flow
def train(
    site: Path,
    cage: str,
    preset: str = "fast",
    trials: Annotated[int, Field(ge=1)] = 1,
    minutes: Annotated[float, Field(gt=0)] | None = None,
    weights: Path | None = None,
    from_scratch: bool = False,
    only_with_news: bool = False,
) -> dict[str, Any]:
    """Train and calibrate a model for the cage's layout, promote it if it is better, and score the waiting dates.

    Args:
        site: The site's folder.
        cage: Every cage that shares its layout contributes labels and known counts.
        preset: The network and its recipe.
        trials: Optuna trials of the detector. The first is the preset, so 1 tunes nothing.
        minutes: Start no further trial after this long.
        weights: A YOLOv8 .pt or .safetensors file to start from, instead of the champion.
        from_scratch: Start from no weights at all.
        only_with_news: Do nothing unless the layout, the labels or the known counts have changed.
    """
    from cagecount.services.archive import Archive
    from cagecount.services.drafts import scratch
    from cagecount.services.nightly.schedule import UNSCORED
    from cagecount.services.registry import current_registry
    from cagecount.services.tracking import start_run, training_lock
    from cagecount.services.training import retraining
    from cagecount.services.training.dataset import Dataset
    from cagecount.services.training.detector import DetectorTraining, Options

    own_deployed_run(settings := load_site(site))
    options = Options(preset=preset, trials=trials, minutes=minutes, weights=weights, from_scratch=from_scratch)
    name = current_registry(settings, cage).name
    _pull_first(settings, cage)
    # Several machines cannot share a study in SQLite.
    spread = spread_of(settings) if trials > 1 and settings.optuna_url else None
    with training_lock(settings, name), scratch(settings) as folder:
        plan = DetectorTraining(data := Dataset(settings, cage), options)
        if only_with_news and not retraining.has_news(plan):
            log.warning("Nothing has changed since the last training. Is the sonar in its place?")
            return {"model": name, "promoted": False}
        with start_run(settings, name, f"train {cage}") as run:
            retraining.describe(plan, run)
            sizes = map(len, (plan.training, plan.validation, plan.held_out))
            log.info("Training the detector on labels from %d recordings; %d validate, and %d are held out", *sizes)
            # Within a task of its own, Prefect would send that task's arguments to the workers.
            train_detector = DetectorTraining.run if spread else step("train detector", DetectorTraining.run)
            detector = train_detector(plan, run, folder, spread)
            log.info("Calibrating on %d recordings", len(data.known) - len(plan.held_out))
            model = step("calibrate estimator", retraining.calibrate)(plan, detector, run)
            outcome = step("register and judge", retraining.register)(data, model, run)
    log.info("%s version %d. %s", outcome.model, outcome.version, outcome.decision)

    estimates = []
    for other in settings.cages if data.registry.champion else ():
        waiting = (each.date for each in Archive(settings, other).estimates() if each.status in UNSCORED)
        if (data.registry.layout, data.layout) in (settings.layout_on(other, date) for date in waiting):
            estimates += estimate.fn(site, other)
    return outcome.model_dump() | {"estimates": estimates}


def _pull_first(site: Site, cage: str) -> None:
    """For each cage of the layout that has a project in Label Studio."""
    from cagecount.services.archive import Archive
    from cagecount.services.labelling import loop

    for each in site.cages_sharing(cage) if loop.studio_address(site) else ():
        if project := loop.project_of(Archive(site, each)):
            if loop.connect_studio(site).exists(project):
                log.info("Pulled %d labelled frames of %s", pull_labels.fn(site.folder, each)["frames"], each)
            else:
                log.warning("Label Studio no longer has %s's project. Its pulled labels stay in use.", each)


@flow
def compare(
    site: Path, cage: str, preset: str = "fast", minutes: float = 10, detectors: list[str] | None = None
) -> list[dict[str, Any]]:
    """The paper's ablations and comparisons, with so many minutes of training for each detector."""
    from cagecount.presets import load_preset
    from cagecount.progress import track
    from cagecount.services.tracking import start_run, training_lock
    from cagecount.services.training.comparison import DetectorStudy, estimator_rows
    from cagecount.services.training.dataset import Dataset

    settings = load_site(site)
    data = Dataset(settings, cage)
    study = DetectorStudy(data, load_preset(preset, settings.folder), minutes, detectors or ())
    experiment = f"{data.registry.name}.compare"
    with training_lock(settings, experiment), start_run(settings, experiment, f"compare {cage}") as run:
        run.params({"cage": cage, "preset": preset, "labels_fingerprint": data.labels_fingerprint(data.labels)})
        for name in track(study.names, "Comparing detectors"):
            log.info("Training %s for %g minutes", name, minutes)
            step(f"train {name}", DetectorStudy.train)(study, name, run)
        rows = study.rows() + (estimators := estimator_rows(data, run))
        columns = dict.fromkeys(key for row in rows for key in row)
        table = {key: [row.get(key) for row in rows] for key in columns}
        run.client.log_table(run.id, table, "comparison.json")
    if not estimators:
        log.warning(
            "The estimators were left out: they need a champion's detections at three levels. Run `cagecount train`."
        )
    create_table_artifact(table, key="comparison", description="The paper's study")
    return rows
