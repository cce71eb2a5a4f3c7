"""A layout's models in MLflow's registry, with their `champion` and `challenger` aliases."""

import json
import os
import shutil
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from cagecount.errors import CagecountError, DamagedError
from cagecount.model import CageModel
from cagecount.services.drafts import scratch
from cagecount.services.tracking import Run, connect, mlflow_server, tracking_uri
from cagecount.site import Site, key_part

DATA = "data/model"  # inside a version's folder
EARLIER = "earlier_champions"  # a tag on the champion, or else on its registered model


class Versioned(NamedTuple):
    version: int
    model: CageModel


def model_name(layout: str) -> str:
    return "cagecount-" + ".".join(map(key_part, layout.split(".")))


class Registry:
    def __init__(self, site: Site, layout: str) -> None:
        self.site, self.layout, self.name = site, layout, model_name(layout)
        self._client, self._loaded = connect(site), dict[int, Versioned]()

    def _registered(self) -> Any:
        return next(iter(self._client.search_registered_models(f"name = '{self.name}'")), None)

    def alias(self, alias: str) -> int | None:
        version = self._client.get_registered_model(self.name).aliases.get(alias) if self._registered() else None
        return None if version is None else int(version)

    @cached_property
    def champion(self) -> Versioned | None:
        version = self.alias("champion")
        return None if version is None else self.versioned(version)

    def versioned(self, version: int) -> Versioned:
        if version not in self._loaded:
            self._loaded[version] = Versioned(version, self.load(version))
        return self._loaded[version]

    def run_of(self, version: int) -> str:
        return str(self._client.get_model_version(self.name, str(version)).run_id)

    def load(self, version: int) -> CageModel:
        """From this machine's copy, which is fetched if it is absent or damaged."""
        from mlflow.artifacts import download_artifacts

        found = self._client.get_model_version(self.name, str(version))
        folder = self.site.work_path("models", f"{found.run_id}")
        with FileLock(self.site.work_path("locks", "models")):
            with suppress(DamagedError, OSError, ValueError):
                return CageModel.load(folder)
            shutil.rmtree(folder, ignore_errors=True)
            with scratch(self.site) as draft, mlflow_server(self.site).reaching():
                source, uri = f"{found.source}/{DATA}", tracking_uri(self.site)
                Path(download_artifacts(source, dst_path=str(draft / "copy"), tracking_uri=uri)).rename(folder)
            return CageModel.load(folder)

    def register(self, run: Run, model: CageModel, description: str) -> int:
        """A new version, as the challenger. `mlflow.pyfunc` can load it."""
        import mlflow.pyfunc

        with scratch(self.site) as draft:
            mlflow.pyfunc.save_model(
                str(draft / "saved"),
                loader_module="cagecount.services.pyfunc",
                data_path=str(shutil.copytree(model.detector.folder, draft / Path(DATA).name)),
                pip_requirements=[f"cagecount=={installed_version('cagecount')}"],
            )
            source = run.files(draft / "saved", "model")
        os.sync()  # after a power cut, no version may name files that never reached the disk
        if not self._registered():
            self._client.create_registered_model(self.name, description=f"Fish counts for layout {self.layout}")
        version = self._client.create_model_version(self.name, source, run.id, description=description).version
        self._client.set_registered_model_alias(self.name, "challenger", version)
        return int(version)

    def record(self, version: int, decision: str) -> None:
        self._client.update_model_version(self.name, str(version), decision)

    def promote(self, version: int | None = None) -> int:
        """Make a version, by default the challenger, the champion."""
        version = self.alias("challenger") if version is None else version
        known = self.numbers()
        if version is None or version not in known:
            wanted = "challenger" if version is None else f"version {version}"
            raise CagecountError(f"{self.name} has no {wanted}. Its versions are: {known or 'none'}.")
        earlier, champion = self._earlier_champions(), self.alias("champion")
        self._crown(version, earlier if champion in (None, version) else [*earlier, champion])
        return version

    def rollback(self) -> int:
        """Bring back the champion before this one."""
        if not (earlier := self._earlier_champions()):
            raise CagecountError(f"{self.name} has no earlier champion. Choose a version with `models promote`.")
        self._crown(earlier[-1], earlier[:-1])
        return earlier[-1]

    def _found(self) -> list[Any]:
        return self._client.search_model_versions(f"name = '{self.name}'", order_by=["version_number ASC"])

    def numbers(self) -> list[int]:
        return [int(found.version) for found in self._found()]

    def versions(self) -> list[dict[str, Any]]:
        roles, rows = {self.alias(alias): alias for alias in ("challenger", "champion")}, []
        for found in self._found():
            metrics = self._client.get_run(str(found.run_id)).data.metrics
            rows.append(
                {
                    "model": self.name,
                    "version": int(found.version),
                    "alias": roles.get(int(found.version)),
                    "created": f"{datetime.fromtimestamp(found.creation_timestamp / 1e3, self.site.timezone):%F %R}",
                    **{key: metrics.get(key) for key in ("map50", "held_out_mape")},
                    "decision": found.description,
                }
            )
        return rows

    def _earlier_champions(self) -> list[int]:
        """Those that still exist, oldest first."""
        if (champion := self.alias("champion")) is None:
            return []
        tags = self._registered().tags | self._client.get_model_version(self.name, str(champion)).tags
        earlier = json.loads(tags.get(EARLIER, "[]"))
        known = self.numbers()
        return [version for version in earlier if version in known]

    def _crown(self, version: int, earlier: list[int]) -> None:
        """The tag counts only once the alias has moved, so a kill between them changes nothing."""
        self._client.set_model_version_tag(self.name, str(version), EARLIER, json.dumps(earlier))
        self._client.set_registered_model_alias(self.name, "champion", str(version))
        if self.alias("challenger") == version:
            self._client.delete_registered_model_alias(self.name, "challenger")
        self.__dict__.pop("champion", None)


def current_registry(site: Site, cage: str) -> Registry:
    return Registry(site, site.current_layout(cage)[0])
