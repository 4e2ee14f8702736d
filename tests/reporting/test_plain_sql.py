"""The plain style of SQL gives `predict`'s results in PostgreSQL, DuckDB and SQLite."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from helpers import IRIS, get_shared_path, make_blobs, raises_code, run_fisher
from numpy.testing import assert_allclose

import fisher_cli

SQL_TYPES_BY_KIND = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "O": "VARCHAR"}


def find_postgresql_directory():
    """Return the directory of the server's programs, which Debian keeps off the PATH."""
    debian_directories = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    path = os.pathsep.join([*map(str, debian_directories), os.environ["PATH"]])
    if not (program := shutil.which("initdb", path=path)):
        assert not os.environ.get("CI"), "CI must install PostgreSQL."
        pytest.skip("PostgreSQL is not installed.")
    return Path(program).resolve().parent


@pytest.fixture(scope="module")
def postgresql_directory():
    """Start a server that listens only on a socket in the yielded directory."""
    programs = find_postgresql_directory()
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)

        def run_program(program, *arguments):
            command = [programs / program, "-D", f"{directory}/data", *arguments]
            subprocess.run(command, user=user, cwd=directory, check=True, timeout=120)

        run_program(
            "initdb", "-U", "fisher", "-E", "UTF8", "--no-locale", "--no-sync", "--auth", "trust"
        )
        options = f"-k {directory} -c listen_addresses= -c fsync=off -c jit=off"
        run_program("pg_ctl", "start", "-w", "-l", f"{directory}/log", "-o", options)
        try:
            yield directory
        finally:
            run_program("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture(params=[pytest.param("postgresql", marks=pytest.mark.slow), "duckdb", "sqlite"])
def connection(request):
    if request.param == "postgresql":
        directory = request.getfixturevalue("postgresql_directory")
        connection = psycopg.connect(host=directory, user="fisher", dbname="postgres")
    elif request.param == "duckdb":
        connection = duckdb.connect(config={"threads": 1})
    else:
        connection = sqlite3.connect(":memory:")
    with closing(connection):
        yield connection


def to_literal(value):
    if pd.isna(value):
        return "NULL"
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return f"{value:.17e}" if isinstance(value, float) else str(value)


def create_table(connection, frame, types):
    frame = frame.assign(row_index=range(len(frame)))
    columns = [
        f'"{name.replace('"', '""')}" {types.get(name) or SQL_TYPES_BY_KIND[dtype.kind]}'
        for name, dtype in frame.dtypes.items()
    ]
    rows = (f"({', '.join(map(to_literal, row))})" for row in frame.itertuples(index=False))
    connection.execute(f"CREATE TEMPORARY TABLE t ({', '.join(columns)})")
    connection.execute(f"INSERT INTO t VALUES {', '.join(rows)}")


def assert_sql_equals_predict(connection, model, frame, types=None):
    create_table(connection, frame, types or {})

    def select_values(**options):
        expression = model.explain("sql", sql_style="plain", **options)
        query = f"SELECT {expression} AS result FROM t ORDER BY row_index"
        return [value for (value,) in connection.execute(query).fetchall()]

    expected = model.predict(frame, probabilities=True, missing="skip", trust="*")
    assert select_values() == [None if pd.isna(name) else name for name in expected.predicted]
    for name in (model.classes[0], model.classes[-1]):
        actual = np.array(select_values(probability_of=name), float)
        assert_allclose(actual, expected[f"p_{name}"], rtol=1e-7, atol=1e-295)


@pytest.mark.parametrize(
    ("class_count", "options"),
    [
        (2, {}),
        (2, {"positive": "it's", "cutoff": "c1=0.2"}),
        (2, {"calibration": "always"}),
        (3, {"priors": "equal"}),
        (5, {"shrinkage": 0.3}),
        (3, {"cost": "c2:it's=7"}),
        (30, {}),
    ],
)
def test_typed_columns_give_the_classes_and_probabilities_of_predict(
    connection, class_count, options
):
    frame = make_blobs(600, 4, class_count, separation=0.7).replace({"c0": "it's"})
    frame = frame.rename(columns={"x0": 'a "b"\n    + -c', "x1": "select"}).assign(
        amount=np.exp(frame.x2),
        visits=(frame.x3 * 3).round().astype(int),
        created=1.7e9 + frame.x3.abs(),
        kind=["o'clock", "a b", "élm"] * 200,
        grade=frame.index % 7,
        is_member=frame.x1 + np.sin(frame.index) > 0,
    )
    model = fisher_cli.fit(
        frame, "label", log="amount", categorical="grade", na="-999", trust="*", **options
    )
    frame.loc[0, "select"] = np.nan
    frame.loc[1, "kind"] = "unseen"
    frame.loc[2, "kind"] = None
    frame.loc[3, "x2"] = -999
    frame.loc[4:5, "x3"] = [1e5, -1e5]  # which would overflow EXP, and underflow it
    assert_sql_equals_predict(connection, model, frame)


@pytest.mark.parametrize("sql_type", ["NUMERIC(12, 2)", "INTEGER", "SMALLINT"])
@pytest.mark.parametrize("options", [{}, {"log1p": "*"}, {"preprocess": "asinh"}])
def test_exact_numeric_types_are_not_truncated(connection, sql_type, options):
    frame = make_blobs(100, 3, 2)
    frame.iloc[:, :3] = (frame.iloc[:, :3] * 10 + 100).round(2 if "NUMERIC" in sql_type else 0)
    types = dict.fromkeys(frame.columns[:3], sql_type)
    assert_sql_equals_predict(connection, fisher_cli.fit(frame, **options), frame, types)


def test_model_that_ignores_case_does_so_in_sql(connection):
    frame = make_blobs(90, 1, 2).assign(kind=["Yes", "No", "Maybe"] * 30)
    model = fisher_cli.fit(frame, "label", ignore_case=True)
    assert_sql_equals_predict(connection, model, frame.assign(kind=frame.kind.str.upper()))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "label", "options"),
    [
        ("vowel_train.csv", "y", {}),
        ("german_credit.csv", "risk", {"cost": "bad:good=5"}),
        ("default.csv", "default", {}),
    ],
)
def test_plain_sql_equals_predict_on_public_data_sets(connection, name, label, options):
    frame = pd.read_csv(get_shared_path(f"data/{name}"), dtype={label: str})
    assert_sql_equals_predict(connection, fisher_cli.fit(frame, label, **options), frame)


def test_sql_of_two_classes_and_seven_columns_is_under_1500_characters():
    frame = make_blobs(200, 7, 2).rename(columns=lambda name: name.replace("x", "debt_to_income_"))
    model = fisher_cli.fit(frame)
    assert len(model.explain("sql", sql_style="plain")) < 500
    assert len(model.explain("sql", sql_style="plain", probability_of="c1")) < 1500


def test_style_needs_the_sql_format():
    run_fisher("fit", IRIS, "-o", "model.json")
    run_fisher("explain", "model.json", "--sql-style", "plain", "-o", "rule.sql")
    assert "TYPEOF" not in Path("rule.sql").read_text()
    with raises_code("missing-option"):
        fisher_cli.explain("model.json", sql_style="plain")
