"""The command line. Each command imports what it needs, so that help is instant."""

import argparse
import datetime as dt
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cagecount.errors import CagecountError, DiskFullError, ServiceError, is_disk_full
from cagecount_flows import commands

Argument = tuple[str, dict[str, Any]]


def _number(kind: type, least: float, most: float = 1e9) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not least <= (value := kind(text)) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least:g} to {most:g}")
        return value

    return number


def _path(text: str) -> Path:
    return Path(text).absolute()


def _place(text: str) -> str:
    if "://" in text and "@" in text.split("/")[2]:
        raise argparse.ArgumentTypeError("keys go in the environment, not in an address")
    return text if "://" in text else str(_path(text))


def arg(name: str, about: str, type: Callable[[str], Any] | None = None, **options: Any) -> Argument:
    shown = f" (default: {options['default']})" if "default" in options else ""
    return name, {"help": about + shown, **({"type": type} if type else {}), **options}


CAGE, ANY_CAGE = arg("cage", "its name in site.yaml"), arg("cage", "every cage unless given", nargs="?")
PRESET = arg("--preset", "fast, paper, or one in the site's configs/presets", default="fast")
TABLE = arg("file", "a CSV or xlsx file", _path)
RECORDING = arg("file", "an .aris, MP4 or AVI file", _path)

# The words of each command, what it does, its function and its arguments.
COMMANDS: list[tuple[str, str, Callable[..., Any], list[Argument]]] = [
    ("init", "write a commented site file", commands.init, [arg("folder", "the site's folder", _path, nargs="?")]),
    ("doctor", "check the site, each service and each cage's model", commands.doctor, []),
    ("demo", "run the whole loop on a simulated farm", commands.demo, [
        arg("folder", "a new folder, or an earlier demo's", _path, nargs="?", default="demo"),
    ]),
    ("simulate", "write simulated recordings, labels and known counts", commands.simulate, [
        arg("folder", "where to write", _path),
        arg("--fish", "the stocking levels", _number(int, 0, 20_000), nargs="+", default=[20, 40, 60, 80]),
        arg("--recordings", "at each level", _number(int, 1, 1000), default=7),
        arg("--per-night", "recordings a night", _number(int, 1, 48), default=2),
        arg("--seconds", "of each recording", _number(float, 0.1, 86_400), default=600),
        arg("--frames-per-s", "an ARIS gives up to 15", _number(float, 0.01, 20), default=1),
        arg("--samples", "a beam; the paper's has about 1300", _number(int, 64, 4096), default=325),
        arg("--length-cm", "of the fish", _number(float, 2, 150), default=15),
        arg("--labelled-frames", "of each recording", _number(int, 0), default=12),
        arg("--start", "of the first recording", dt.datetime.fromisoformat, default="2026-03-01T20:00"),
        arg("--seed", "of the school and the sea", _number(int, 0), default=0),
        arg("--cage", "use this cage's layout instead of the paper's"),
    ]),
    ("inspect", "describe a recording", commands.inspect, [RECORDING]),
    ("render", "draw a recording", commands.render, [
        RECORDING,
        arg("--out", "a .png, an .mp4, or a folder for PNGs", _path, required=True),
        arg("--frames", "counted from 0; all unless given, or the first for a .png", _number(int, 0), nargs="+"),
        arg("--cage", "draw what this cage's champion detects"),
    ]),
    ("ingest", "take recordings into the store", commands.ingest, [
        ANY_CAGE,
        arg("paths", "files, folders or s3:// prefixes; the inbox unless given", _place, nargs="*"),
        arg("--known-count", "the fish that the cage held in these recordings", _number(int, 0)),
    ]),
    ("recordings", "list the recordings, with their known counts and labels", commands.recordings, [ANY_CAGE]),
    ("counts import", "known counts from a file", commands.flow("ingest", "import_counts"), [CAGE, TABLE]),
    ("counts withdraw", "take back the known counts of some dates", commands.flow("ingest", "withdraw_counts"), [
        CAGE,
        arg("first", "YYYY-MM-DD", dt.date.fromisoformat),
        arg("last", "included", dt.date.fromisoformat),
    ]),
    ("events import", "the stock's diary from a file", commands.flow("ingest", "import_events"), [
        CAGE,
        TABLE,
        arg("--replace", "the file is the whole diary: forget every earlier import", action="store_true"),
    ]),
    ("label push", "frames to Label Studio", commands.flow("label", "push_frames"), [
        CAGE,
        arg("--frames", "how many", _number(int, 1, 5000), default=100),
    ]),
    ("label pull", "labels from Label Studio", commands.flow("label", "pull_labels"), [CAGE]),
    ("label import", "labels from files", commands.flow("label", "import_labels"), [
        CAGE,
        arg("file", "a file, folder or zip of Label Studio JSON, COCO, YOLO, VOC or CSV", _path),
        arg("--classes", "those that are fish; unless given, the only one, or the one called fish", nargs="+"),
    ]),
    ("withdraw", "take a recording out of use", commands.flow("ingest", "withdraw"), [
        CAGE,
        arg("recording", "its file name, or the start of its id"),
        arg("--count-only", "withdraw only its known count", action="store_true"),
    ]),
    ("train", "train, tune, register, and promote if better", commands.flow("train", "train"), [
        CAGE,
        PRESET,
        arg("--trials", "of the detector; 1 is the preset, untuned", _number(int, 1), default=1),
        arg("--minutes", "start no further trial after this long", _number(float, 0.001)),
        arg("--weights", "start from this YOLOv8 .pt or .safetensors file", _path),
        arg("--from-scratch", "do not start from the champion's weights", action="store_true"),
    ]),
    ("compare", "rerun the paper's study on a cage's data", commands.flow("train", "compare"), [
        CAGE,
        PRESET,
        arg("--minutes", "of training for each detector", _number(float, 0.001), default=10),
        arg("--detectors", "only these rows", nargs="+"),
    ]),
    ("models list", "the versions of a cage's model", commands.list_models, [CAGE]),
    ("models promote", "make a version the champion", commands.flow("models", "promote"), [
        CAGE,
        arg("version", "the challenger unless given", int, nargs="?"),
    ]),
    ("models rollback", "bring back the previous champion", commands.flow("models", "rollback"), [CAGE]),
    ("estimate", "score all that is pending", commands.estimate, [
        ANY_CAGE,
        arg("--rescore-from", "score again from this date on", dt.date.fromisoformat, metavar="DATE"),
    ]),
    ("history", "past estimates", commands.history, [
        ANY_CAGE,
        arg("--csv", "write them to this file", _path, metavar="FILE"),
    ]),
    ("report", "write the site's HTML report", commands.report, [
        arg("--out", "report.html in the site unless given", _path),
    ]),
    ("store check", "read everything back, and name what is damaged", commands.check_store, []),
    ("store move", "copy the store elsewhere, and use it there", commands.flow("store", "move_store"), [
        arg("to", "an empty folder, or s3://BUCKET/PREFIX", _place),
    ]),
    ("worker", "run the trainings of the site's training_pool on this machine", commands.worker, []),
    ("serve", "run the schedules and the Prefect and MLflow UIs", commands.serve, [
        arg("--prefect-port", "on 127.0.0.1", _number(int, 1, 65535), default=4200),
        arg("--mlflow-port", "on 127.0.0.1", _number(int, 1, 65535), default=5000),
    ]),
]  # fmt: skip


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        about = "the site's folder (default: CAGECOUNT_SITE, then the current folder)"
        self.add_argument("--site", type=_path, metavar="DIR", default=argparse.SUPPRESS, help=about)
        self.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print one JSON document")

    def error(self, message: str) -> Any:
        self.exit(2, f"Error: {message}. See `{self.prog} --help`.\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version  # only now, as it would slow every command

        print(version("cagecount"))
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="cagecount", description="Nightly fish counts for farm cages from ARIS sonar recordings.")
    parser.add_argument("--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="print it and exit")
    groups = {"": parser.add_subparsers(metavar="COMMAND", required=True)}
    for words, about, function, arguments in COMMANDS:
        group, _, name = words.rpartition(" ")
        if group not in groups:
            members = "; ".join(
                f"{each[0].split()[1]}: {each[1]}" for each in COMMANDS if each[0].startswith(f"{group} ")
            )
            groups[group] = groups[""].add_parser(group, help=members).add_subparsers(metavar="ACTION", required=True)
        command = groups[group].add_parser(name, help=about, description=about)
        command.set_defaults(function=function)
        for flag, options in arguments:
            command.add_argument(flag, **options)
    return parser


def _cause(error: Exception, site: Path) -> Exception | None:
    """What the user can put right. On a full disk, each library fails in its own way."""
    if isinstance(error, CagecountError) and not isinstance(error, ServiceError):
        return error
    if site.is_dir() and shutil.disk_usage(site).free < 10**6:
        return DiskFullError(site)
    if is_disk_full(error):
        return DiskFullError(getattr(error, "filename", None) or "the site or its store")
    return error if isinstance(error, CagecountError | OSError) else None


def main(argv: list[str] | None = None) -> int:
    options = vars(build_parser().parse_args(argv))
    function, as_json = options.pop("function"), options.pop("json", False)
    options.setdefault("site", _path(os.environ.get("CAGECOUNT_SITE", ".")))

    from contextlib import redirect_stdout

    from cagecount_flows.output import log_to_stderr, show

    log_to_stderr()
    try:
        with redirect_stdout(sys.stderr):  # whatever a library prints, stdout holds only the result
            result = function(**options)
        show(result, as_json)
    except Exception as error:
        if not (cause := _cause(error, options["site"])):
            raise
        print(f"Error: {cause}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 1 if result.failed else 0
