"""Reading and first writing `site.yaml`."""

import json
import os
import re
from pathlib import Path
from typing import TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from tzlocal import get_localzone_name

from cagecount.configs import CONFIGS
from cagecount.errors import SiteError
from cagecount.site.schema import Site
from cagecount.site.yaml_text import TextLoader, explain

Model = TypeVar("Model", bound=BaseModel)
WORKERS_SITE = "${CAGECOUNT_SITE}"  # stands for the site's folder on whichever machine runs a deployment
MAX_BYTES = 1_000_000
REMEDIES = {  # by how the type of pydantic's error begins
    "float_parsing": "write a number alone, with a point for decimals",
    "missing": "this key is needed. See the example that `cagecount init` writes",
    "date_": "write the date as YYYY-MM-DD",
    "time_": "write the time as HH:MM",
    "model_type": "expected `key: value` lines here, with a space after each colon",
    "list_type": "expected a list. Put it between [ and ], or begin each entry with `- `",
    "too_long": "too many values. Write decimals with a point",
}


def _read(path: Path) -> str:
    """In YAML's own encodings only. Cage names are keys in the store, so they must never rest on a guess."""
    if path.stat().st_size > MAX_BYTES:
        raise SiteError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Is it the right file?")
    try:
        return path.read_text(yaml.reader.Reader(path.read_bytes()).encoding).removeprefix("\ufeff")
    except yaml.YAMLError:
        raise SiteError(f"{path} is not UTF-8 text, or has control characters. Save it as plain UTF-8.") from None


def load_yaml(path: Path, model: type[Model]) -> Model:
    """A YAML file as a validated model, or a one-line error."""
    text = _read(path)
    try:
        return model.model_validate(yaml.load(text, TextLoader))
    except yaml.MarkedYAMLError as error:
        cause = f"{explain(error, text)}."
    except RecursionError:
        cause = "its lists or keys are nested too deeply. Is it the right file?"
    except ValidationError as error:
        first = error.errors()[0]
        remedy = next((said for kind, said in REMEDIES.items() if first["type"].startswith(kind)), first["msg"])
        cause = f"{'.'.join(map(str, first['loc'])) or 'top level'}: {remedy.removeprefix('Value error, ')}"
    # Addresses hold secrets. So do the errors above, which is why none is chained.
    raise SiteError(f"{path}, " + re.sub(r"(?<!\bs3)://\S+|\S+@\S+", "…", cause))


def load_site(folder: Path | str) -> Site:
    folder = Path(os.path.expandvars(folder) if str(folder) == WORKERS_SITE else folder).resolve()
    if not (folder / "site.yaml").is_file():
        for misnamed in folder.glob("[Ss]ite.[Yy]*[Ll]*"):
            raise SiteError(f"{folder} has no site.yaml. Rename {misnamed.name} to that.")
        raise SiteError(
            f"{folder} has no site.yaml. Change to your site's folder, or run `cagecount init` for a new one."
        )
    site = load_yaml(folder / "site.yaml", Site)
    site._folder = folder
    return site


def with_setting(path: Path, key: str, value: str) -> str:
    """The file's text with one top-level key set, and its comments kept."""
    text, line = _read(path), f"{key}: {json.dumps(value, ensure_ascii=False)}"
    edited, found = re.subn(rf"(?m)^{key} *:.*$", lambda _: line, text)
    edited = edited if found else f"{text.rstrip()}\n{line}\n"
    try:
        if (settings := yaml.load(edited, TextLoader)) == yaml.load(text, TextLoader) | {key: value}:
            Site.model_validate(settings)
            return edited
    except ValidationError as error:
        raise SiteError(f"{value}: {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None
    except yaml.YAMLError:
        pass
    raise SiteError(f"{path} cannot be edited safely. Put `{key}` on a line of its own, at the left margin.")


def init_site(folder: Path) -> Path:
    """Write the commented example site, in this machine's time zone, and make its inboxes."""
    path = folder / "site.yaml"
    if path.exists():
        raise SiteError(f"{path} exists already. Edit it, or choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    example = (CONFIGS / "site.yaml").read_text(encoding="utf-8")
    path.write_text(example.replace("Asia/Shanghai", get_localzone_name() or "UTC"), encoding="utf-8")
    for cage in load_site(folder).cages.values():
        if cage.inbox:
            (folder / cage.inbox).mkdir(parents=True, exist_ok=True)
    return path
