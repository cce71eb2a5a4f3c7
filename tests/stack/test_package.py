"""The wheel, outside the checkout. It is here because building one needs a package index."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_wheel_has_all_that_the_manual_imports_and_the_program_reads(tmp_path):
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", tmp_path, ROOT], check=True)
    pages = "".join(path.read_text() for path in ROOT.glob("docs/*.md"))
    imports = re.findall(r"from cagecount[\w.]* import [\w, ]+", pages)
    script = f"""{chr(10).join(imports)}
import cagecount, cagecount_flows
from cagecount.presets import load_preset
from cagecount.services.training.tuning import load_spaces
from cagecount_flows.cli import main
assert all(each.__file__.startswith({str(tmp_path)!r}) for each in (cagecount, cagecount_flows))
assert main(["init"]) == main(["report"]) == main(["simulate", "a", "--recordings", "1", "--seconds", "1"]) == 0
assert load_preset("fast") and load_preset("paper") and load_spaces(load_site("."))
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONPATH": ""}, check=True)
    assert len(imports) > 5
