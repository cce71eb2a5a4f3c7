"""Reading and first writing `site.yaml`."""

import json
import os
import re
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from tzlocal import get_localzone_name

from cagecount.configs import CONFIGS
from cagecount.errors import SiteError
from cagecount.site.schema import Site

Model = TypeVar("Model", bound=BaseModel)
WORKERS_SITE = "${CAGECOUNT_SITE}"  # stands for the site's folder on whichever machine runs a deployment


class _TextLoader(yaml.BaseLoader):
    """Leaves values as text for pydantic. YAML's own types would read 18:00 as 1080 and `no` as false."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' stands twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return {key: value for key, value in super().construct_mapping(node, deep).items() if value != ""}


def load_yaml(path: Path, model: type[Model]) -> Model:
    """A YAML file as a validated model, or a one-line error."""
    try:
        return model.model_validate(yaml.load(path.read_bytes(), _TextLoader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise SiteError(f"{path}, line {line}: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise SiteError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "top level"
        raise SiteError(f"{path}, {place}: {first['msg'].removeprefix('Value error, ')}") from error


def load_site(folder: Path | str) -> Site:
    folder = Path(os.path.expandvars(folder) if str(folder) == WORKERS_SITE else folder).resolve()
    if not (folder / "site.yaml").is_file():
        raise SiteError(f"{folder} has no site.yaml. Run `cagecount init` there, or give --site.")
    site = load_yaml(folder / "site.yaml", Site)
    site._folder = folder
    return site


def with_setting(path: Path, key: str, value: str) -> str:
    """The file's text with one top-level key set, and its comments kept."""
    text, line = path.read_text(encoding="utf-8-sig"), f"{key}: {json.dumps(value, ensure_ascii=False)}"
    edited, found = re.subn(rf"(?m)^{key} *:.*$", lambda _: line, text)
    edited = edited if found else f"{text.rstrip()}\n{line}\n"
    try:
        if (settings := yaml.load(edited, _TextLoader)) == yaml.load(text, _TextLoader) | {key: value}:
            Site.model_validate(settings)
            return edited
    except ValidationError as error:
        raise SiteError(f"{value}: {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from error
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
