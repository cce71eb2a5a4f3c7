"""A cage's project in Label Studio."""

import os
from typing import Any

import cv2
import httpx
import numpy as np
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError

from cagecount.errors import ServiceError
from cagecount.labels.formats.label_studio import CONFIG, Json, results
from cagecount.services.addresses import Server
from cagecount.services.store.records import Project

TOKEN = "LABEL_STUDIO_API_KEY"
PRE_LABELS = "cagecount"  # they show only while their version is the project's, so it never changes
PAGE = 250


class Studio:
    def __init__(self, address: str) -> None:
        self._server = Server("Label Studio", address, "`label_studio_url`")
        if not (token := os.environ.get(TOKEN, "").strip()):
            raise ServiceError(f"Label Studio needs a token. Copy one from Account & Settings into `{TOKEN}`.")

        def connect() -> LabelStudio:
            try:
                client = LabelStudio(base_url=address.rstrip("/"), api_key=token, timeout=120)
                client.users.whoami(request_options={"max_retries": 0})
            except ApiError as error:
                if error.status_code not in (400, 401, 403):
                    raise self._server.error(f"HTTP {error.status_code}") from None
                raise ServiceError(
                    f"Label Studio refuses the token in `{TOKEN}`. Copy a current one from Account & Settings."
                ) from None
            except httpx.LocalProtocolError:  # it would quote the token
                raise ServiceError(f"Label Studio's token in `{TOKEN}` is not one line of text.") from None
            return client

        self._client = self._server.greet(connect)

    def create(self, cage: str) -> Project:
        with self._server.reaching():
            made = self._client.projects.create(title=f"cagecount {cage}"[:50], label_config=CONFIG)
            found = self._client.projects.get(made.id or 0)
        return Project(id=found.id, created=str(found.created_at))

    def exists(self, project: Project) -> bool:
        """Another server's project may have the same number."""
        with self._server.reaching():
            try:
                return str(self._client.projects.get(project.id).created_at) == project.created
            except ApiError as error:
                if error.status_code != 404:
                    raise
        return False

    def address_of(self, project: Project) -> str:
        return f"{httpx.URL(self._server.address.rstrip('/')).copy_with(userinfo=b'')}/projects/{project.id}/data"

    def tasks(self, project: Project) -> list[Json]:
        """All of them, or an error: the SDK ends its paging at any 404, and what is missing would read as deleted."""
        with self._server.reaching():
            options = {"page_size": PAGE, "resolve_uri": False}
            listed: Any = self._client.tasks.list(project=project.id, **options)
            tasks = {task.id: task for task in listed}
            expected = self._client.projects.get(project.id).task_number
        if len(tasks) != expected:
            raise ServiceError(f"Label Studio listed {len(tasks)} of {expected} tasks. Nothing changed; try again.")
        return [{"data": task.data, "annotations": list(map(dict, task.annotations or ()))} for task in tasks.values()]

    def add(self, project: Project, name: str, picture: np.ndarray, xyxy: np.ndarray, about: Json) -> None:
        """The picture is uploaded, so it shows whatever the store is. Its name says which frame it is."""
        with self._server.reaching():
            answer = self._client._client_wrapper.httpx_client.request(  # the SDK has no call that uploads
                f"api/projects/{project.id}/import",
                method="POST",
                params={"return_task_ids": True},
                files={"file": (name, cv2.imencode(".png", picture)[1].tobytes(), "image/png")},
                request_options={"max_retries": 0},  # a second attempt could make a second task
            )
            [task] = answer.raise_for_status().json()["task_ids"]
            boxes = results(xyxy, *picture.shape[::-1])
            self._client.predictions.create(task=task, result=boxes, model_version=PRE_LABELS)
            self._client.tasks.update(task, data={"image": self._client.tasks.get(task).data["image"], **about})

    def show_pre_labels(self, project: Project) -> None:
        with self._server.reaching():
            self._client.projects.update(project.id, model_version=PRE_LABELS, show_collab_predictions=True)
