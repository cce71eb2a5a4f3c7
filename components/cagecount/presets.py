"""Presets: a network, its recipe, the estimators to choose among, and the frame rate to score at."""

from pathlib import Path
from typing import Literal

from pydantic import PositiveFloat

from cagecount.configs import CONFIGS
from cagecount.detector.spec import NetworkSpec, Recipe
from cagecount.errors import SiteError
from cagecount.section import Section
from cagecount.site.file import load_yaml


class Preset(Section):
    network: NetworkSpec
    recipe: Recipe
    estimator: Literal["auto", "paper"] = "auto"
    frames_per_s: PositiveFloat | None = None  # every frame unless given


def presets(site_folder: Path) -> dict[str, Path]:
    """The built-in ones, and those in the site's own `configs/presets/`."""
    folders = CONFIGS / "presets", site_folder / "configs/presets"
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.yaml"))}


def load_preset(name: str, site_folder: Path = Path()) -> Preset:
    known = presets(site_folder)
    if name not in known:
        raise SiteError(f"There is no preset '{name}'. Choose {' or '.join(known)}, or add configs/presets/NAME.yaml.")
    return load_yaml(known[name], Preset)
