"""Changing a layout's champion by hand."""

from pathlib import Path
from typing import Any

from prefect import flow

from cagecount.services.registry import current_registry
from cagecount.site import load_site


@flow
def promote(site: Path, cage: str, version: int | None = None) -> dict[str, Any]:
    registry = current_registry(load_site(site), cage)
    return {"model": registry.name, "champion": registry.promote(version)}


@flow
def rollback(site: Path, cage: str) -> dict[str, Any]:
    registry = current_registry(load_site(site), cage)
    return {"model": registry.name, "champion": registry.rollback()}
