"""`fisher check`: its verdict, its exit status and its outputs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    force_block_size,
    get_shared_path,
    make_blobs,
    raises_code,
    run_failing,
    run_fisher,
    write_file,
)

import fisher_cli


@pytest.fixture
def new_rows():
    """Save model.json, and return further rows from its population."""
    frame = make_blobs(1200, separation=2)
    frame["site"] = np.random.default_rng(0).choice(["north", "south"], 1200)
    fisher_cli.fit(frame[:600]).save("model.json")
    return frame[600:]


def get_failure_report(rows, **options):
    with raises_code("drift-check-failed", fisher_cli.GateError) as raised:
        fisher_cli.check("model.json", rows, **options)
    return raised.value.report


@pytest.mark.parametrize("has_labels", [True, False])
def test_rows_without_drift_pass_from_a_file_and_a_pipe(new_rows, has_labels):
    path = write_file("new.csv", new_rows if has_labels else new_rows.drop(columns="label"))
    run = run_fisher("check", "model.json", path)
    assert run.text.startswith("Drift check of 600 rows: passed\nNo column has drifted")
    assert not run.errors
    run_fisher("check", "model.json", "-o", "drift.json", stdin=Path(path).read_bytes())
    report = run_fisher("check", "model.json", path, "--json").json
    assert Path("drift.json").read_text() == run_fisher("check", "model.json", path, "--json").text
    assert (report["passed"], report["drifted"], report["rows"]) == (True, [], 600)
    predicted = fisher_cli.predict("model.json", path).predicted
    assert report["predicted"] == predicted.value_counts().to_dict()
    means = {feature["feature"]: feature["mean"] for feature in report["features"]}
    assert means["x2"] == pytest.approx(new_rows.x2.mean())


@pytest.mark.parametrize("change", ["x1 = x1 + 2", "x0 = x0 * 1000", "x3 = x3 * 3"])
def test_drift_exits_3_with_the_columns_of_evaluate_and_writes_no_file(new_rows, change):
    path = write_file("new.csv", new_rows.eval(change))
    expected = run_fisher("evaluate", path, "--model", "model.json", "--json").json["drifted"]
    assert change[:2] in expected
    run = run_fisher("check", "model.json", path, "--json", "-o", "drift.json", status=3)
    assert (run.json["passed"], run.json["drifted"]) == (False, expected)
    assert "error: Drift check failed." in run.errors
    assert not list(Path().glob("*drift*"))
    assert "drifted" in run_fisher("check", "model.json", path, status=3).text
    assert run_fisher("check", "model.json", path, "--trust", ",".join(expected), "--json").json[
        "passed"
    ]


def test_changed_class_proportions_pass_unless_the_labels_contradict_them(new_rows):
    rows = new_rows.query("label == 'c1'")
    assert "class proportions have changed" in fisher_cli.check("model.json", rows)["notes"][0]
    assert fisher_cli.check("model.json", rows.drop(columns="label"))["passed"]
    relabelled = rows.assign(label=np.resize(["c0", "c1", "c2"], len(rows)))
    assert get_failure_report(relabelled)["failures"] == ["drift-toward-class"]


@pytest.mark.parametrize("changes", [{"x2": np.nan}, {"site": "east"}])
def test_rows_that_predict_could_not_score_fail(new_rows, changes):
    rows = pd.concat([new_rows[:300], new_rows[300:].assign(**changes)])
    assert "too-many-skipped-rows" in get_failure_report(rows)["failures"]
    assert fisher_cli.check("model.json", rows, missing="skip")["unscored_rows"] == 300


def test_emptied_column_fails_even_if_the_model_imputes(new_rows):
    fisher_cli.fit(new_rows, missing="fill").save("model.json")
    rows = new_rows.assign(x2=np.nan)
    assert get_failure_report(rows)["failures"] == ["missing-values"]
    assert fisher_cli.check("model.json", rows, trust="x2")["passed"]
    assert fisher_cli.check("model.json", rows.drop(columns="x2"), absent="x2")["passed"]


@pytest.mark.parametrize("changes", [{"x2": np.nan}, {"site": "east"}])
def test_emptied_or_recoded_column_fails_with_the_flag_to_impute(new_rows, changes):
    report = get_failure_report(new_rows.assign(**changes), missing="fill")
    assert report["failures"] == ["missing-values"]


def test_emptied_column_fails_even_if_most_training_rows_were_incomplete():
    frame = make_blobs(1000, 20)
    frame.iloc[:, :20] = frame.iloc[:, :20].mask(np.random.default_rng(0).random((1000, 20)) < 0.1)
    fisher_cli.fit(frame[:500], missing="fill").save("model.json")
    assert fisher_cli.check("model.json", frame[500:])["passed"]
    assert "missing-values" in get_failure_report(frame[500:].assign(x3=np.nan))["failures"]


def test_report_does_not_depend_on_the_threads(new_rows):
    path = write_file("new.csv", new_rows)
    with force_block_size(3000):
        reports = [fisher_cli.check("model.json", path, jobs=jobs) for jobs in (1, 3)]
    assert reports[0] == reports[1]


def test_bad_input_is_not_drift(new_rows):
    assert "no rows" in run_failing("check", "model.json", write_file("new.csv", new_rows[:0]))
    path = write_file("new.csv", new_rows.drop(columns="x0"))
    assert "--absent x0" in run_failing("check", "model.json", path)


@pytest.mark.parametrize("has_labels", [True, False])
def test_last_step_of_a_pipeline_without_its_scaler_is_caught(has_labels):
    pipeline = pytest.importorskip("sklearn.pipeline")
    from sklearn.preprocessing import StandardScaler

    from fisher_cli.sklearn import FisherDiscriminant

    loans = pd.read_csv(get_shared_path("data/german_credit.csv"))
    x = loans.select_dtypes("number")
    steps = pipeline.make_pipeline(StandardScaler(), FisherDiscriminant())
    steps.set_output(transform="pandas").fit(x, loans.risk)[-1].save("model.json")
    path = write_file("loans.csv", loans if has_labels else x)
    assert "Are the units those of the training rows?" in run_failing("predict", "model.json", path)
    assert "amount" in get_failure_report(path)["drifted"]


def test_blank_rows_and_a_row_of_totals_do_not_change_the_report(new_rows):
    text = new_rows.round(3).to_csv(index=False)
    expected = fisher_cli.check("model.json", write_file("clean.csv", text))
    totals = ",".join(f"{total:.3f}" for total in new_rows.round(3).sum(numeric_only=True))
    for ending in (",,,,,\n" * 500, f"{totals},Total,\n"):
        actual = fisher_cli.check("model.json", write_file("new.csv", text + ending))
        assert (actual["rows"], actual["notes"]) == (600, expected["notes"])
        assert {feature["missing_rate"] for feature in actual["features"]} == {0}
