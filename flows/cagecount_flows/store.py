"""Flows on the store as a whole."""

from pathlib import Path
from typing import Any

from prefect import flow

from cagecount.services.archive import Archive
from cagecount.services.recordings import moving, stocktaking
from cagecount.site import load_site


@flow
def check_store(site: Path) -> list[dict[str, str]]:
    """Read back all that cannot be made again, and name what is damaged or missing."""
    settings = load_site(site)
    return [row for cage in settings.cages for row in stocktaking.find_damage(Archive(settings, cage))]


@flow
def move_store(site: Path, to: str) -> dict[str, Any]:
    """Copy the store to another folder or bucket, and point site.yaml there."""
    return {"objects": moving.move_store(load_site(site), to), "store": to}
