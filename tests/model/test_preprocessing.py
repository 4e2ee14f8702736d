"""`--preprocess`: its values, its errors, and every command that reads such a model."""

import json
import sqlite3

import numpy as np
import pandas as pd
import pytest
from helpers import (
    dump_model_json,
    force_block_size,
    get_warning_codes,
    load_edited_model,
    make_blobs,
    make_spectra,
    predict_probabilities,
    raises_code,
    raises_matching,
    run_failing,
    run_fisher,
    write_file,
)
from scipy import signal, stats
from sklearn.base import clone

import fisher_cli
from fisher_cli.sklearn import FisherDiscriminant
from fisher_cli.stats.preprocessing import filter_rows

REFERENCE_STEPS = {
    "asinh": np.arcsinh,
    "snv": lambda x: stats.zscore(x, axis=1, ddof=1),
    "sum": lambda x: x / x.sum(axis=1, keepdims=True),
    "clr": lambda x: np.log(x / stats.gmean(x, axis=1, keepdims=True)),
    "smooth": lambda x: signal.savgol_filter(x, 11, 2),
    "d1:15": lambda x: signal.savgol_filter(x, 15, 2, deriv=1),
    "d2:5": lambda x: signal.savgol_filter(x, 5, 2, deriv=2),
}


def apply_reference_steps(frame, steps):
    numbers = frame.select_dtypes("number")
    x = numbers.to_numpy()
    for step in steps.split(","):
        x = REFERENCE_STEPS[step](x)
    return frame.assign(**dict(zip(numbers.columns, x.T, strict=True)))


@pytest.mark.parametrize("window", [3, 11, 61])
@pytest.mark.parametrize("derivative", [0, 1, 2])
def test_filters_equal_those_of_scipy(window, derivative):
    x = np.random.default_rng(0).normal(5, size=(20, 61))
    expected = signal.savgol_filter(x, window, 2, derivative)
    np.testing.assert_allclose(filter_rows(x, window, derivative), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("derivative", [1, 2])
def test_the_derivative_of_a_flat_region_is_exactly_zero(derivative):
    x = np.random.default_rng(0).normal(size=(1_003, 60))
    x[:, :30] = 1.37
    assert not filter_rows(x, 15, derivative)[:, :23].any()


@pytest.mark.parametrize("steps", [*REFERENCE_STEPS, "snv,d1:15", "d2:5,snv", "asinh,sum,smooth"])
def test_a_saved_model_equals_one_of_rows_that_scipy_preprocessed(steps):
    frame = make_spectra(600).assign(site=["north", "south", "south"] * 200)
    expected_frame = apply_reference_steps(frame, steps)
    expected = fisher_cli.fit(expected_frame, shrinkage=0.01)
    with force_block_size(20_000):
        path = write_file("spectra.csv", frame)
        fisher_cli.fit(path, preprocess=steps, shrinkage=0.01).save("model.json")
    model = fisher_cli.load("model.json")
    np.testing.assert_allclose(model.means, expected.means, atol=1e-12)
    np.testing.assert_allclose(
        predict_probabilities(model, frame[frame.columns[::-1]]),  # matched by name
        predict_probabilities(expected, expected_frame),
        atol=1e-8,
    )


@pytest.mark.parametrize("options", [{"select": 5}, {"max_features": 3}, {"pls": 2}])
def test_selection_and_reduction_follow_the_steps(options):
    frame = make_spectra(600)
    expected_frame = apply_reference_steps(frame, "snv,d1:15")
    expected = fisher_cli.fit(expected_frame, **options)
    saved = dump_model_json(fisher_cli.fit(frame, preprocess=["snv", "d1:15"], **options))
    assert saved["features"] == expected.features
    assert saved["columns"] == list(frame.columns[:-1])
    np.testing.assert_allclose(
        predict_probabilities(fisher_cli.load("saved.json"), frame),
        predict_probabilities(expected, expected_frame),
        atol=1e-8,
    )


def test_leave_one_out_equals_that_of_preprocessed_rows():
    frame = make_spectra(500)
    actual = fisher_cli.evaluate(frame, preprocess="clr", loo=True)
    expected = fisher_cli.evaluate(apply_reference_steps(frame, "clr"), loo=True)
    assert actual["log_loss"] == pytest.approx(expected["log_loss"])


@pytest.mark.parametrize("steps", ["snv", "sum", "clr", "d1", "snv,d2"])
def test_the_dependence_that_a_step_creates_causes_no_warning(steps, caplog):
    frame = make_spectra(2_000)
    fisher_cli.fit(frame, preprocess=steps).predict(make_spectra(300, seed=1))
    assert get_warning_codes(caplog) == []


def test_a_row_counter_is_not_combined_with_the_spectrum():
    frame = make_spectra(200)
    numbered = frame.assign(position=np.arange(200) + 1)
    with force_block_size(5_000):
        model = fisher_cli.fit(write_file("numbered.csv", numbered), preprocess="snv")
    np.testing.assert_allclose(model.means, fisher_cli.fit(frame, preprocess="snv").means)


def test_moments_files_keep_their_steps():
    frame = make_spectra(600)
    fisher_cli.moments(frame[:300], "first.json", preprocess="snv,d1")
    fisher_cli.moments(frame[300:], "raw.json")
    fisher_cli.moments(frame[300:].iloc[:, ::-1], "reversed.json", preprocess="snv,d1")
    merged = fisher_cli.fit(["first.json", write_file("second.csv", frame[300:])])
    np.testing.assert_allclose(merged.means, fisher_cli.fit(frame, preprocess="snv,d1").means)
    for code, sources, options in [
        ("transform-mismatch", ["first.json", "raw.json"], {}),
        ("column-order-mismatch", ["first.json", "reversed.json"], {}),
        ("incompatible-moments", "raw.json", {"preprocess": "snv"}),
        ("incompatible-moments", "first.json", {"exclude": "1100"}),
        ("conflicting-options", "first.json", {"missing": "fill"}),
    ]:
        with raises_code(code):
            fisher_cli.fit(sources, **options)


def test_an_incomplete_row_is_skipped_and_never_imputed(caplog):
    frame = make_spectra(100)
    incomplete = frame.copy()
    incomplete.iloc[3, 5] = np.nan
    model = fisher_cli.fit(incomplete, preprocess="d1")
    np.testing.assert_allclose(model.means, fisher_cli.fit(frame.drop(3), preprocess="d1").means)
    assert model.predict(incomplete).predicted.isna().tolist() == [i == 3 for i in range(100)]
    assert "fill" not in caplog.text
    with raises_code("conflicting-options"):
        model.predict(incomplete, missing="fill")
    with raises_code("conflicting-options"):
        fisher_cli.evaluate(incomplete, preprocess="d1", missing="fill")


@pytest.mark.parametrize(
    ("steps", "row", "pattern"),
    [
        ("snv", "0.1,0.1,0.1", r"line 3: the row has one value"),
        ("sum", "0,0,0", r"line 3: the row has no positive total"),
        ("clr", "1,0,3", r"line 3.*'b'.*has no log"),
        ("d1:3,snv", "1,2,3", r"line 3: the row has one value.*after d1:3"),
    ],
)
def test_a_row_outside_the_domain_of_a_step_is_located(steps, row, pattern):
    path = write_file("rows.csv", f"a,b,c,label\n1,2,4,x\n{row},y\n2,2,5,x\n3,1,1,y\n")
    with raises_matching("outside-domain", pattern):
        fisher_cli.fit(path, preprocess=steps)


@pytest.mark.parametrize("steps", ["svn", "d1:4", "d1:1", "d1:", "snv:3", "snv,asinh", "", "d1:²"])
def test_an_invalid_step_is_a_usage_error(steps):
    assert "--preprocess" in run_failing("fit", "absent.csv", "--preprocess", steps, status=2)


def test_a_window_must_fit_the_columns():
    with raises_matching("too-few-columns", "needs 11 numeric features.* has 4"):
        fisher_cli.fit(make_blobs(), preprocess="d1")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ([f"{2500 - 4 * j}" for j in range(40)], []),
        ([f"X{round(400 + 1.93 * j)}" for j in range(40)], []),
        ([f"{(j - 20) / 10:.1f} ppm" for j in range(40)], []),
        ([f"band-{j}" for j in range(40)], []),
        ([f"{400 + 2 * j + 50 * (j > 20)}nm" for j in range(40)], ["uneven-axis"]),
        ([f"w{j + (j > 20)}" for j in range(40)], ["uneven-axis"]),
        (sorted(f"{900 + 4 * j}" for j in range(40)), ["unsorted-axis"]),
        ([*(f"{400 + j}" for j in range(39)), "moisture"], ["columns-off-axis"]),
    ],
)
def test_a_filter_warns_of_names_that_contradict_an_even_axis(names, expected, caplog):
    fisher_cli.fit(make_spectra(500).set_axis([*names, "label"], axis=1), preprocess="d1")
    assert get_warning_codes(caplog) == expected


def test_what_needs_the_units_of_the_input_is_refused_or_left_out():
    path = write_file("spectra.csv", make_spectra(100))
    assert "snv,d1:11" in run_fisher("fit", path, "--preprocess", "snv,d1", "-o", "m.json").errors
    assert "input's units" in run_failing("explain", "m.json", "--format", "sql")
    assert "combines" in run_failing("predict", "m.json", path, "--reasons", "1", status=2)
    text = " ".join(run_fisher("explain", "m.json", "--full").text.split())
    assert "The rule Left out: --preprocess snv,d1:11" in text
    assert "×" not in text
    notes = run_fisher("explain", "m.json", "--format", "json").json["notes"]
    assert "not in the input's units" in notes["raw_coefficients"]


def test_asinh_alone_keeps_sql_and_only_the_selected_columns():
    frame = make_blobs(200, 6)
    model = fisher_cli.fit(frame, preprocess="asinh", select=2)
    assert len(dump_model_json(model)["columns"]) == 2
    with sqlite3.connect(":memory:") as connection:
        frame.to_sql("rows", connection)
        actual = [
            name for (name,) in connection.execute(f"SELECT {model.explain('sql')} FROM rows")
        ]
    connection.close()
    assert actual == model.predict(frame).predicted.tolist()


def test_drift_is_judged_after_the_steps(caplog):
    model = fisher_cli.fit(make_spectra(500), preprocess="snv")
    new_rows = make_spectra(200, seed=1).drop(columns="label")
    assert model.predict(new_rows * 1000).predicted.equals(model.predict(new_rows).predicted)
    assert get_warning_codes(caplog) == []
    with raises_matching("extreme-columns", "after preprocessing"):
        model.predict(new_rows.assign(**{"1120": new_rows["1120"] * 1000}))


@pytest.mark.parametrize("steps", [["bad"], ["d1:41"], ["asinh"], "snv"])
def test_edited_steps_are_reported_as_damage(steps):
    model = fisher_cli.fit(make_spectra(100), preprocess="snv")
    with raises_matching("corrupt-file", "'preprocess'"):
        load_edited_model(model, preprocess=steps)


def test_the_estimator_equals_the_command_and_keeps_its_steps():
    frame = make_spectra(300)
    x = frame.drop(columns="label")
    estimator = FisherDiscriminant(preprocess="snv,d1:15", select=8).fit(x, frame.label)
    expected = predict_probabilities(fisher_cli.fit(frame, preprocess="snv,d1:15", select=8), frame)
    np.testing.assert_allclose(estimator.predict_proba(x), expected, atol=1e-9)
    estimator.save("estimator.json")
    loaded = FisherDiscriminant.load("estimator.json")
    np.testing.assert_allclose(loaded.predict_proba(x), expected, atol=1e-9)
    assert json.loads(loaded.model_.explain("json"))["preprocess"] == ["snv", "d1:15"]
    refitted = clone(loaded).fit(x.to_numpy(), frame.label)
    np.testing.assert_allclose(refitted.predict_proba(x.to_numpy()), expected, atol=1e-9)
    assert isinstance(refitted.transform(pd.DataFrame(x.to_numpy())), np.ndarray)


@pytest.mark.parametrize("options", [{}, {"kernel": True}])
def test_a_constant_input_column_is_read_but_is_no_feature(options, caplog):
    frame = make_spectra(200).assign(**{"1256": 1.0})
    fisher_cli.fit(frame, preprocess="sum", **options).save("model.json")
    model = fisher_cli.load("model.json")
    assert model.features == list(frame.columns[:39])
    assert "Constant, so given no weight: '1256'" in caplog.text
    np.testing.assert_allclose(
        model.means[0], apply_reference_steps(frame, "sum").iloc[::2, :39].mean()
    )


def test_a_column_is_constant_only_if_every_shard_has_the_same_value():
    frame = make_spectra(600).assign(**{"1252": np.repeat([1.0, 2.0], 300), "1256": 1.0})
    fisher_cli.moments(frame[:300], "first.json", preprocess="clr")
    fisher_cli.moments(frame[300:], "second.json", preprocess="clr")
    assert fisher_cli.fit(["first.json", "second.json"]).features[-1] == "1252"


def test_a_step_does_not_hide_a_copy_of_the_label(caplog):
    frame = make_spectra(100).assign(**{"1256": np.arange(100) % 2})
    fisher_cli.fit(frame, preprocess="snv")
    assert "label-leakage" in get_warning_codes(caplog)
