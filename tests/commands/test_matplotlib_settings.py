"""Plots neither depend on nor change the user's Matplotlib settings."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import run_failing, run_fisher, write_file

pytestmark = pytest.mark.slow

MATPLOTLIBRC = """\
axes.formatter.use_mathtext: True
text.usetex: True
text.color: white
font.weight: bold
savefig.bbox: tight
savefig.transparent: True
figure.autolayout: True
lines.linewidth: 9
backend: module://absent
no.such.key: 1
"""


def test_a_plot_does_not_depend_on_matplotlibrc(timber: str) -> None:
    run_fisher("fit", timber, "--plot", "expected.png")
    write_file("matplotlibrc", MATPLOTLIBRC)
    jupyter_environment = os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    assert not run_fisher(
        "fit", timber, "-q", "--plot", "actual.png", env=jupyter_environment
    ).errors
    assert Path("actual.png").read_bytes() == Path("expected.png").read_bytes()
    write_file("matplotlibrc", b"# caf\xe9\n")
    assert "matplotlibrc" in run_failing("fit", timber, "--plot", "actual.png", env=os.environ)


def test_a_plot_does_not_change_the_global_matplotlib_settings() -> None:
    write_file("matplotlibrc", "lines.linewidth: 9\n")
    script = (
        "from fisher_cli.reporting.plots.canvas import DEFAULT_OPTIONS, create_figure\n"
        "import logging, os, matplotlib as mpl\n"
        "create_figure(lambda f: f.subplots(), [], (4, 3), DEFAULT_OPTIONS).to_bytes('png')\n"
        "print(os.environ['MPLBACKEND'], mpl.get_backend(), mpl.rcParams['lines.linewidth'],"
        " logging.getLogger('matplotlib').level)"
    )
    actual = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"MPLBACKEND": "pdf"}, text=True
    )
    assert actual.split() == ["pdf", "pdf", "9.0", "0"]
