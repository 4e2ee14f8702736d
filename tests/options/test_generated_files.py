"""The generators in `tools/`, and the files that they write."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

pytest.importorskip("ruff")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["generate_keywords", "generate_flag_reference"])
def test_generated_file_is_current(name):
    command = [sys.executable, ROOT / "tools" / f"{name}.py", "--check"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def test_check_detects_a_stale_file_and_does_not_write_it(monkeypatch):
    write_or_check = runpy.run_path(str(ROOT / "tools" / "generated_files.py"))["write_or_check"]
    path = Path("generated.txt")
    path.write_text("stale")
    monkeypatch.setattr(sys, "argv", ["generate.py", "--check"])
    with pytest.raises(SystemExit, match="out of date"):
        write_or_check(path, "current", None)
    assert path.read_text() == "stale"

    monkeypatch.setattr(sys, "argv", ["generate.py"])
    write_or_check(path, "current", None)
    assert path.read_text() == "current"
