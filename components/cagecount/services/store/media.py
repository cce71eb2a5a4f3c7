"""Opening the store's recordings and pictures without fetching more of them than is needed."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from cagecount.errors import DamagedError
from cagecount.services.store import Store
from cagecount.sonar import Recording, open_recording
from cagecount.sonar.aris import ArisRecording
from cagecount.sonar.picture import PICTURE_SUFFIXES, Picture


def open_media(store: Store, key: str, whole: bool = False) -> Recording:
    """One that is asked for `whole` is checked first. Otherwise a remote .aris file is read frame by frame."""
    if key.endswith(PICTURE_SUFFIXES):
        return Picture(store.checked(key))
    if whole:
        return open_recording(store.checked(key))
    if store.is_local(key) or not key.endswith(".aris"):
        return open_recording(store.local(key))
    with suppress(FileNotFoundError, ValueError, EOFError, DamagedError):  # an index can be made again
        return ArisRecording(Path(key), partial(store.open, key), store.get(index_key(key)))
    put_index(store, key, recording := open_recording(store.local(key)))
    return recording


def index_key(key: str) -> str:
    return f"indexes/{Path(key).stem}.npy"


def put_index(store: Store, key: str, recording: Recording) -> None:
    if isinstance(recording, ArisRecording) and not store.is_local(index_key(key)):  # a folder needs none
        store.put(index_key(key), recording.index())
