"""`--column-na` in the commands, in SQL and in the estimator."""

import sqlite3

import numpy as np
import pytest
from helpers import (
    dump_model_json,
    make_blobs,
    predict_probabilities,
    run_failing,
    run_fisher,
    write_file,
)
from numpy.testing import assert_allclose
from sklearn.base import clone

import fisher_cli
from fisher_cli.sklearn import FisherDiscriminant

pytestmark = pytest.mark.slow

ROWS = make_blobs(90, 2).round(2).assign(site=["n", "s"] * 45)


def test_column_sentinels_apply_to_their_columns_and_are_saved():
    rows = ROWS.assign(count=[0, 1, 5] * 30)
    rows.loc[:4, "x0"] = 0
    rows.loc[5:9, "x1"] = 0
    rows.loc[10, "site"] = "0"
    clean = rows.assign(x0=rows.x0.replace(0, np.nan), x1=rows.x1.replace(0, np.nan))
    expected = fisher_cli.fit(clean.replace({"site": {"0": None}}))
    path = write_file("a.csv", rows)
    run_fisher("fit", path, "--column-na", "x*,site=0", "-o", "model.json")
    model = fisher_cli.load("model.json")
    column_na = {name: ["0"] for name in ("x0", "x1", "site")}
    assert dump_model_json(model) == dump_model_json(expected) | {"column_na": column_na}
    python_model = fisher_cli.fit(rows, column_na=dict.fromkeys(column_na, 0))
    assert dump_model_json(python_model) == dump_model_json(model)
    scored = run_fisher("predict", "model.json", path).frame
    assert scored.predicted.isna().tolist() == [True] * 11 + [False] * 79
    assert scored.x0.equals(rows.x0)

    with sqlite3.connect(":memory:") as database:
        rows.to_sql("rows", database)
        sql = run_fisher("explain", "model.json", "--format", "sql").data.decode()
        classes = [row[0] for row in database.execute(f"select {sql} from rows")]
    assert classes == [None] * 11 + scored.predicted[11:].tolist()


def test_column_sentinels_apply_in_the_estimator():
    rows = ROWS.drop(columns="site")
    rows.loc[:4, "x0"] = 0
    fisher_cli.fit(rows, column_na={"x0": 0}, missing="fill").save("model.json")
    x = rows[["x0", "x1"]]
    loaded = FisherDiscriminant.load("model.json")
    expected = predict_probabilities(
        fisher_cli.fit(rows.replace({"x0": {0: np.nan}}), missing="fill"),
        x.replace({"x0": {0: np.nan}}),
    )
    assert_allclose(loaded.predict_proba(x), expected)
    assert_allclose(clone(loaded).fit(x, rows.label).predict_proba(x), expected)


def test_shards_must_have_the_same_column_sentinels():
    path = write_file("a.csv", ROWS)
    run_fisher("moments", path, "--column-na", "x0=0", "-o", "a.json")
    run_fisher("moments", path, "-o", "b.json")
    model = run_fisher("fit", "a.json", path, "--column-na", "x0=0").json
    assert model["column_na"] == {"x0": ["0"]}
    assert "--column-na for 'x0' is not the same" in run_failing("fit", "a.json", "b.json")
    assert "no column 'x9'" in run_failing("fit", path, "--column-na", "x9=0")
    assert "COLUMNS=TEXT" in run_failing("fit", path, "--column-na", "x0", status=2)
