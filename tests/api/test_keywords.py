"""The keywords are in the signatures, are typed, and match the flags."""

import inspect
import os
import socket
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import typer
from helpers import IRIS, ROOT, TIMBER, make_blobs, raises_code, write_file

import fisher_cli
from fisher_cli.cli.app import create_app
from fisher_cli.sklearn import FisherDiscriminant

COMMANDS = typer.main.get_command(create_app([])).commands
# A call returns what these flags would show or write.
COMMAND_LINE_ONLY = {"quiet", "plot", "json", "paths", "output"}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_has_a_keyword(command):
    name = command.replace("-", "_")
    flags = {flag.name for flag in COMMANDS[command].params}
    if command == "explain":  # `Model.plot_weights` takes the place of its figure
        flags.remove("spectrum")
    if "plot" in flags:  # the methods that return a figure take these
        flags -= {"size", "dpi"}
    call = getattr(fisher_cli, name)
    assert set(inspect.signature(call).parameters) - {"data", "output"} == flags - COMMAND_LINE_ONLY
    assert name in dir(fisher_cli)


def test_signature_defaults_equal_the_effective_defaults():
    parameters = list(inspect.signature(fisher_cli.evaluate).parameters.values())[1:]
    defaults = {parameter.name: parameter.default for parameter in parameters}
    assert fisher_cli.evaluate(IRIS, **defaults) == fisher_cli.evaluate(IRIS)
    assert all(f"\n{name} : " in fisher_cli.evaluate.__doc__ for name in defaults)


@pytest.mark.parametrize(
    ("keywords", "expected_text"),
    [
        ({"shrinkge": 1}, "Did you mean 'shrinkage'"),
        ({"quadratic": "no"}, "`quadratic` expects True or False"),
        ({"seed": 1.5}, "`seed` expects an integer"),
        ({"jobs": "2"}, "`jobs` expects an integer"),
        ({"cutoff": 0.3}, "`cutoff` expects a dict"),
        ({"priors": {"c0": "half"}}, "`priors` expects a number"),
        ({"label": make_blobs().label}, "`label` expects a name"),
        ({"pca": "many"}, "`pca` expects an integer"),
        ({"delimiter": 9}, "`delimiter` expects one character"),
        ({"join": 3}, "`join` expects a path"),
    ],
)
def test_invalid_keyword_is_named_in_the_error(keywords, expected_text):
    with pytest.raises(fisher_cli.UsageError, match=expected_text):
        fisher_cli.fit(make_blobs(), **keywords)


def test_cluster_rejects_a_dataframe():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        with raises_code("cluster-needs-paths", fisher_cli.UsageError):
            fisher_cli.fit(make_blobs(), cluster=address)


def test_estimator_as_model_is_rejected():
    with pytest.raises(TypeError, match="give its `model_`"):
        fisher_cli.predict(FisherDiscriminant(), IRIS)


def test_model_as_label_is_rejected():
    with pytest.raises(TypeError, match="model=MODEL"):
        fisher_cli.evaluate(IRIS, fisher_cli.fit(IRIS))


@pytest.mark.parametrize(
    ("data", "expected_text"),
    [
        (make_blobs().x0, "to_frame"),
        (np.eye(3), "FisherDiscriminant"),
        ([], "list"),
        (pl.DataFrame({"x": [1]}), "to_pandas"),
    ],
)
def test_unsupported_data_type_error_suggests_a_conversion(data, expected_text):
    with pytest.raises(fisher_cli.UsageError, match=expected_text):
        fisher_cli.fit(IRIS).predict(data)


def test_tab_is_a_delimiter():
    path = write_file("rows.txt", TIMBER.replace(",", "\t"))
    assert fisher_cli.fit(path, delimiter="tab").features == ["girth", "height"]


SCRIPT = """
import pandas as pd
import fisher_cli
from fisher_cli.sklearn import FisherDiscriminant

frame = pd.read_csv("rows.csv")
model = fisher_cli.fit(frame, "y", priors={0: 0.5, 1: 0.5}, pca=[2, 3], exclude=frame.columns[:2])
scored: pd.DataFrame = fisher_cli.predict(model, frame, cutoff=(1, 0.3), prefix="new_")
fisher_cli.predict("model.json", ["a.csv", "b.csv"], "scored.csv", digits=4)
model.plot(frame, size=(3.5, 3)).savefig("figure.pdf")
confusion: pd.DataFrame = fisher_cli.evaluate(frame, folds=5).tables()["confusion"]
FisherDiscriminant(shrinkage="auto").fit(frame, frame["y"]).predict_proba(frame).argmax(axis=1)
fisher_cli.fit(frame, shrinkge=0.5)  # invalid
model.predict(frame, reasons="2")  # invalid
FisherDiscriminant(quadradic=True)  # invalid
fisher_cli.fitt(frame)  # invalid
"""


@pytest.mark.slow
def test_mypy_reports_exactly_the_invalid_calls():
    options = ["--strict", "--config-file", ROOT / "pyproject.toml", "--follow-imports=silent"]
    script_path = os.path.abspath(write_file("script.py", SCRIPT))
    command = [sys.executable, "-m", "mypy", *options, script_path]
    output = subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout
    actual = {int(line.split(":")[1]) for line in output.splitlines() if ": error:" in line}
    expected = {number for number, line in enumerate(SCRIPT.splitlines(), 1) if "# invalid" in line}
    assert actual == expected, output
