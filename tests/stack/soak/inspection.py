"""What a site has come to, and what has been left lying in it. These run apart from the tests' process."""

import random
from pathlib import Path

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter

from cagecount.labels.samples import fingerprint_labels
from cagecount.services import tracking
from cagecount.services.archive import Archive
from cagecount.services.recordings import stocktaking
from cagecount.services.registry import current_registry
from cagecount.services.store import is_s3, open_store
from cagecount.services.training import tuning
from cagecount.site import load_site
from cagecount_flows.runs import UNFINISHED


def outcome(folder):
    archive = Archive(site := load_site(folder), "raft-1")
    registry = current_registry(site, "raft-1")
    model = registry.champion.model
    assert len(registry.numbers()) <= 2
    return {
        "recordings": stocktaking.list_recordings(archive),
        "contents": archive.store.keys("recordings"),
        "inbox": sorted(path.name for path in folder.glob("inbox/*/*")),
        "labels": [archive.labels_version(), fingerprint_labels(archive.labels())],
        "history": [row | {"model_version": None} for row in archive.history()],  # a cut-off version keeps its number
        "losses": [alert.message for alert in archive.alerts() if alert.kind == "loss"],
        "champion": [model.detector.fingerprint, model.card.estimator.model_dump()],
        "leftovers": leftovers(archive, registry.name),
    }


def leftovers(archive, model):
    site, store = archive.site, archive.store
    found = [path for path in site.folder.rglob(".draft-*") if path.suffix != ".lock"]
    found += stocktaking.find_damage(archive)
    with archive.lock(), store.lock("intake"), store.lock(model):  # each is free
        if is_s3(site.store):
            uploads = store.bucket.client.list_multipart_uploads(Bucket=store.bucket.name).get("Uploads", ())
            found += [each["Key"] for each in uploads if each["Key"].startswith(store.bucket.path)]
    client = tracking.connect(site)
    found += client.search_runs([client.get_experiment_by_name(model).experiment_id], "attributes.status = 'RUNNING'")
    for study in (optuna := tuning.connect_optuna(site)).get_all_studies():
        if model in study.study_name:
            found += [trial for trial in optuna.get_all_trials(study._study_id) if trial.state.name == "RUNNING"]
    with get_client(sync_client=True) as prefect:
        runs = prefect.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(UNFINISHED))
    return found + [run.name for run in runs if run.parameters.get("site") == str(site.folder)]


def upload(folder):
    """The site's folder store, into the bucket that it names."""
    old, new = open_store(site := load_site(folder), "store"), open_store(site)
    for key in old.walk():
        new.put(key, old.get(key))


def _overwrite(store, key, content):
    """Behind the store's back, as a fault would."""
    if is_s3(store.address):
        noted = store._call("head_object", key)["Metadata"]
        store._call("put_object", key, Body=content, Metadata=noted)
    else:
        store.local(key).write_bytes(content)


def damage(folder, seed, spared):
    """One bit, or the end, of one object. Each kind of object is as likely. Its backup goes beside the site."""
    store, rng = open_store(load_site(folder)), random.Random(seed)
    kinds = {}
    for key in store.walk():
        kinds.setdefault(Path(key).parent, []).append(key)
    key = rng.choice(rng.choice([keys for kind, keys in kinds.items() if kind.name != spared]))
    (folder.parent / "backup").write_bytes(content := store.get(key))
    place = rng.randrange(len(content))
    flipped = content[:place] + bytes([content[place] ^ 1 << rng.randrange(8)]) + content[place + 1 :]
    _overwrite(store, key, rng.choice([flipped, flipped, content[:place]]))
    return key


def restore_if_named(folder, key):
    """As `store check` asks. All else must mend itself."""
    archive = Archive(load_site(folder), "raft-1")
    named = [row["object"] for row in stocktaking.find_damage(archive)]
    assert named in ([], [key])
    if named:
        archive.store.put(key, (folder.parent / "backup").read_bytes())
