"""A format or a transform that is added to a copy of the package works in every command."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, make_blobs, predict_probabilities, run_failing, run_fisher, write_file
from numpy.testing import assert_allclose

import fisher_cli

pytestmark = pytest.mark.slow

FORMAT_MODULE = """
import pandas as pd
from fisher_cli.io.dataframe import DataFrameTable

def open_table(path, options):
    frame = pd.read_json(path, lines=True, precise_float=True)
    return DataFrameTable.from_frame(frame, options, path)
"""
TRANSFORM_ENTRY = """\
    "sqrt": ColumnTransform(
        apply=np.sqrt,
        is_outside_domain=lambda x: x < 0,
        domain_error="has no square root.",
        feature_name_template="sqrt({x})",
        formula="sqrt(x)",
        sql_template="SQRT(CASE WHEN {x} >= 0 THEN {x} END)",
        is_logarithmic=False,
    ),
"""
OPTION_DECLARATION = '    sqrt: Sequence[str] = declare_option(Names(), "Transform by sqrt(x).")\n'
ESTIMATOR_SCRIPT = """
import json
import pandas as pd
from sklearn.base import clone
from fisher_cli.sklearn import FisherDiscriminant

x = pd.read_csv("squared.csv")
y = x.pop("label")
fitted = FisherDiscriminant(sqrt=["x0"]).fit(x, y)
loaded = FisherDiscriminant.load("model.json")
estimators = [fitted, loaded, clone(loaded).fit(x, y)]
print(json.dumps([estimator.predict_proba(x).tolist() for estimator in estimators]))
"""
ROWS = make_blobs(90, 3).round(3).assign(site=["north", "a, b"] * 45)


@pytest.fixture
def package():
    """Copy the package into the working directory, which `python -m` searches first."""
    return Path(shutil.copytree(ROOT / "fisher_cli", "fisher_cli"))


def insert_before(path, anchor, text):
    source = path.read_text()
    assert source.count(anchor) == 1
    path.write_text(source.replace(anchor, text + anchor))


def run_package_copy(*arguments):
    return run_fisher(*arguments, env=os.environ)


def test_a_new_format_needs_only_one_module(package):
    (package / "io" / "formats" / "jsonl.py").write_text(FORMAT_MODULE)
    ROWS.to_json("rows.jsonl", orient="records", lines=True)
    run_fisher("fit", write_file("rows.csv", ROWS), "-o", "model.json")
    for command in (["fit"], ["moments"], ["evaluate", "--json"]):
        assert (
            run_package_copy(*command, "rows.jsonl").json == run_fisher(*command, "rows.csv").json
        )
    for command in (["predict", "model.json"], ["project", "model.json", "--keep", "site"]):
        actual = run_package_copy(*command, "rows.jsonl")
        expected = run_fisher(*command, "rows.csv")
        pd.testing.assert_frame_equal(actual.frame, expected.frame)
    run_package_copy("predict", "model.json", "rows.jsonl", "--output-dir", "out")
    assert os.listdir("out") == ["rows.jsonl.csv"]
    assert "Cannot read truncated.jsonl" in run_failing(
        "fit", write_file("truncated.jsonl", '{"x'), env=os.environ
    )


def test_a_new_transform_needs_only_a_table_entry_and_an_option(package):
    insert_before(package / "model" / "transforms.py", '    "log": ', TRANSFORM_ENTRY)
    insert_before(package / "options" / "columns.py", "    log: ", OPTION_DECLARATION)
    rows = ROWS.assign(x0=ROWS["x0"].abs())
    squared_rows = rows.assign(x0=rows["x0"] ** 2)
    path = write_file("squared.csv", squared_rows)
    expected_model = fisher_cli.fit(rows)
    expected_probabilities = predict_probabilities(expected_model, rows)

    run_package_copy("fit", path, "--sqrt", "x0", "-o", "model.json")
    model = json.loads(Path("model.json").read_text())
    assert model["logs"] == {"x0": "sqrt"}
    assert_allclose(model["means"], expected_model.means)

    predictions = run_package_copy("predict", "model.json", path, "--probabilities").frame
    assert_allclose(predictions.filter(regex="^p_"), expected_probabilities, atol=1e-9)

    scores = run_package_copy("evaluate", path, "--sqrt", "x0", "--json").json
    assert_allclose(scores["log_loss"], fisher_cli.evaluate(rows)["log_loss"])

    output = subprocess.check_output([sys.executable, "-c", ESTIMATOR_SCRIPT])
    assert_allclose(json.loads(output), np.stack([expected_probabilities] * 3), atol=1e-9)

    with_negative = pd.concat([squared_rows, squared_rows[:1].assign(x0=-1.0)])
    expression = run_package_copy("explain", "model.json", "--format", "sql").text
    with closing(sqlite3.connect(":memory:")) as database:
        with_negative.to_sql("t", database)
        labels = [label for (label,) in database.execute(f"SELECT {expression} FROM t")]
    assert labels == [*predictions["predicted"], None]

    negative_path = write_file("negative.csv", with_negative)
    message = run_failing("predict", "model.json", negative_path, env=os.environ)
    assert "line 92, column 'x0': '-1.0' has no square root" in message
