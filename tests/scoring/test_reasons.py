"""`predict --reasons`, and `explain --probability-of`."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
from helpers import IRIS, make_blobs, make_rings, run_failing, run_fisher, write_file

import fisher_cli

pytestmark = pytest.mark.slow


def make_loans(classes):
    """Return three numeric columns, with a text column of three levels in second position."""
    frame = make_blobs(240, 3, classes, seed=3).round(3)
    codes = frame.label.str[1].astype(int) + np.random.default_rng(0).integers(0, 4, 240) // 2 % 2
    codes[::7] = 2
    frame.insert(1, "home", np.array(["own", "rent", "free"])[codes % 3])
    return frame


def fit(frame, *flags):
    run_fisher("fit", write_file("rows.csv", frame), *flags, "-o", "model.json")


def predict(*flags, rows="rows.csv"):
    return run_fisher("predict", "model.json", rows, *flags)


def list_reasons(row, count):
    return [text for k in range(count) if (text := row[f"reason_{k + 1}"])]


def rank_positive_contributions(contributions, row):
    """Return `column=value` for each positive contribution, in descending order."""
    ranked = sorted(contributions, key=contributions.get, reverse=True)
    return [
        f"{name}={row[name].removesuffix('.0')}" for name in ranked if contributions[name] > 1e-9
    ]


@pytest.mark.parametrize("classes", [2, 3])
def test_reasons_are_the_largest_contributions_and_a_text_column_is_one(classes):
    fit(frame := make_loans(classes))
    dummies = pd.get_dummies(frame.drop(columns="label"), drop_first=True, dtype=float)
    source_columns = np.array([name.split("_")[0] for name in dummies])
    x = dummies.to_numpy()
    y = frame.label.str[1].astype(int).to_numpy()
    means = np.array([x[y == k].mean(axis=0) for k in range(classes)])
    within = x - means[y]
    weights = np.linalg.solve(within.T @ within / (len(x) - classes), means.T).T
    discriminants = x @ weights.T - (weights * means).sum(axis=1) / 2 + np.log(np.bincount(y))

    rows = predict("--reasons", 4).rows
    for row, values, (second, first) in zip(rows, x, discriminants.argsort()[:, -2:], strict=True):
        terms = (weights[first] - weights[second]) * (values - x.mean(axis=0))
        contributions = {name: terms[source_columns == name].sum() for name in source_columns}
        assert row["predicted"] == f"c{first}"
        assert list_reasons(row, 4) == rank_positive_contributions(contributions, row)
    assert any(row["reason_1"].startswith("home=") for row in rows)
    assert any(not row["reason_4"] for row in rows)


@pytest.mark.parametrize("flag", ["--quadratic", "--kernel"])
def test_a_nonlinear_reason_is_the_decrease_in_log_odds_at_the_columns_mean(flag):
    fit(frame := make_rings(80, spread=0.5), flag)
    model = fisher_cli.load("model.json")

    def compute_log_odds(data):
        predictions = model.predict(data, probabilities=True)
        return np.log(predictions.p_c1 / predictions.p_c0)

    odds = compute_log_odds(frame)
    decreases = {
        name: np.sign(odds) * (odds - compute_log_odds(frame.assign(**{name: frame[name].mean()})))
        for name in ("x0", "x1")
    }
    for k, row in enumerate(predict("--reasons", 2).rows):
        assert list_reasons(row, 2) == rank_positive_contributions(
            {name: decrease[k] for name, decrease in decreases.items()}, row
        )


def test_a_missing_value_is_never_a_reason():
    fit(frame := make_loans(3))
    frame.loc[::10, "x0"] = np.nan
    write_file("incomplete.csv", frame)
    unscored = predict("--reasons", 4, rows="incomplete.csv").rows
    assert not any(list_reasons(row, 4) for row in unscored[::10])
    imputed = predict("--reasons", 4, "--missing", "fill", rows="incomplete.csv").rows
    reasons = [text for row in imputed[::10] for text in list_reasons(row, 4)]
    assert reasons
    assert not any(text.startswith("x0") for text in reasons)
    assert imputed[1]["reason_1"] == unscored[1]["reason_1"]


def test_reasons_give_the_input_value_of_a_logged_column():
    run_fisher("fit", IRIS, "--log", "petal_length", "-o", "model.json")
    assert "petal_length=1.4" in list_reasons(predict("--reasons", 4, rows=IRIS).rows[0], 4)


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")
def test_reasons_are_the_same_in_a_workbook_and_in_python():
    fit(frame := make_loans(3).replace({"own": 'own, "outright"'}))
    expected = predict("--reasons", 2, "--only").frame[["reason_1", "reason_2"]].fillna("")
    predict("--reasons", 2, "-o", "out.xlsx")
    workbook = pd.read_excel("out.xlsx", engine="calamine")
    for actual in (workbook, fisher_cli.load("model.json").predict(frame, reasons=2)):
        assert actual[list(expected)].fillna("").to_numpy().tolist() == expected.to_numpy().tolist()


@pytest.mark.parametrize(("count", "expected_text"), [(0, "--reasons"), (5, "only 4 columns")])
def test_an_invalid_reason_count_is_a_usage_error(count, expected_text):
    fit(make_loans(2))
    assert expected_text in run_failing(
        "predict", "model.json", "rows.csv", "--reasons", count, status=2
    )


def compute_sql_probabilities(name, frame):
    sql = run_fisher("explain", "model.json", "--format", "sql", "--probability-of", name).text
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("rows", database)
        actual = [value for (value,) in database.execute(f"SELECT {sql} FROM rows")]
    with duckdb.connect() as database:
        other = database.from_df(frame).query("rows", f"SELECT {sql} FROM rows").fetchall()
    np.testing.assert_allclose(np.array(other, float)[:, 0], np.array(actual, float), rtol=1e-8)
    return actual


@pytest.mark.parametrize(
    ("classes", "flags"),
    [(2, []), (3, []), (3, ["--priors", "equal", "--shrinkage", 0.3]), (3, ["--pca", 2])],
)
def test_the_probability_in_sql_is_that_of_predict(classes, flags):
    fit(frame := make_loans(classes), *flags)
    distant_rows = frame.head(6).assign(x0=[1e3, -1e3, 1e6, -1e6, 1e100, -1e100])
    write_file("new.csv", frame := pd.concat([frame, distant_rows]))
    expected = predict("--probabilities", rows="new.csv").frame
    for k in range(classes):
        actual = compute_sql_probabilities(f"c{k}", frame)
        np.testing.assert_allclose(actual, expected[f"p_c{k}"], rtol=1e-8, atol=1e-290)


def test_the_probability_in_sql_is_null_for_a_missing_value_or_an_unseen_level():
    fit(frame := make_loans(2))
    rows = frame.head(2).assign(x0=[np.nan, 1], home=["own", "boat"])
    assert compute_sql_probabilities("c0", rows) == [None, None]


def test_probability_of_needs_sql_a_known_class_and_a_linear_model():
    fit(make_loans(2))
    assert "--format sql" in run_failing(
        "explain", "model.json", "--probability-of", "c0", status=2
    )
    command = ["explain", "model.json", "--format", "sql", "--probability-of"]
    assert "'c0'" in run_failing(*command, "other")
    fit(make_rings(), "--quadratic")
    assert "needs a linear model" in run_failing(*command, "c0")
