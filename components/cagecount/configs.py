"""The files of the top-level `configs/` folder, which the wheel carries inside this package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
CONFIGS = _PACKAGE / "_configs" if (_PACKAGE / "_configs").is_dir() else _PACKAGE.parents[1] / "configs"
