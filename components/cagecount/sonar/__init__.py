"""Recordings from disk to images: .aris files, video exports and their geometry."""

from pathlib import Path, PurePath

from cagecount.errors import RecordingError
from cagecount.sonar.aris import ArisRecording
from cagecount.sonar.canvas import Canvas
from cagecount.sonar.recording import Recording
from cagecount.sonar.video import VideoRecording

__all__ = ["SUFFIXES", "Canvas", "Recording", "is_hidden", "open_recording"]

VIDEO_SUFFIXES = (".avi", ".mp4")
SUFFIXES = (".aris", ".ddf", *VIDEO_SUFFIXES)


def is_hidden(path: PurePath) -> bool:
    """Hidden files, recycle bins, and what macOS adds to a zip."""
    return any(part[0] in ".$" or part == "__MACOSX" for part in path.parts)


def open_recording(path: Path | str) -> Recording:
    """Index an .aris file or a video. Frames stay on disk until they are drawn."""
    path = Path(path)
    if not path.is_file():
        raise RecordingError(f"{path} is not a file. Check the path.")
    return VideoRecording(path) if path.suffix.lower() in VIDEO_SUFFIXES else ArisRecording(path)
