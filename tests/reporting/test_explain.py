"""The statistics and the text of `Model.explain`."""

import json
import re

import numpy as np
from helpers import IRIS, make_blobs, predict_probabilities
from numpy.testing import assert_allclose
from samples.tables import assert_json_close
from scipy.special import softmax
from scipy.stats import f_oneway

import fisher_cli


def compute_tables(data, **options):
    """Fit a model to `data`, and return its tables by key."""
    return json.loads(fisher_cli.fit(data, **options).explain("json"))


def test_univariate_tests_equal_scipy_anova():
    frame = make_blobs(100)
    actual = [[test["f"], test["p"]] for test in compute_tables(frame)["univariate"]]
    expected = f_oneway(*(rows.drop(columns="label") for _, rows in frame.groupby("label")))
    assert_allclose(actual, np.transpose(expected))


def test_softmax_of_the_classification_functions_equals_the_probabilities():
    frame = make_blobs(100)
    functions = compute_tables(frame)["classification_functions"]
    x = frame.drop(columns="label")
    scores = x @ np.transpose(functions["coefficients"]) + functions["constants"]
    expected = predict_probabilities(fisher_cli.fit(frame), frame)
    assert_allclose(softmax(scores, axis=1), expected, atol=1e-12)


def test_iris_test_statistics_equal_those_of_spss():
    tables = compute_tables(IRIS, stepwise=True)
    chi_squares = [test["chi_square"] for test in tables["wilks_tests"]]
    assert_allclose(chi_squares, [546.115, 36.530], atol=1e-3)
    f_to_enter = [step["f"] for step in tables["stepwise"]]
    assert_allclose(f_to_enter, [1180.161, 43.035, 34.569, 4.721], atol=1e-3)
    box_m = [tables["box_m"][key] for key in ("m", "f", "df1", "df2")]
    assert_allclose(box_m, [146.663, 7.045, 20, 77566.751], atol=1e-3)


def test_shrinkage_omits_wilks_tests():
    tables = compute_tables(make_blobs(100), shrinkage=0.3)
    assert "wilks_tests" not in tables
    assert "shrunk" in tables["notes"]["wilks_tests"]


def test_duplicate_column_omits_box_m_and_does_not_change_wilks_tests():
    frame = make_blobs(100)
    tables = compute_tables(frame.assign(copy=frame["x0"]))
    assert "box_m" not in tables
    assert "singular" in tables["notes"]["box_m"]
    assert_json_close(tables["wilks_tests"], compute_tables(frame)["wilks_tests"])


def test_many_features_omit_box_m():
    assert "too large" in compute_tables(make_blobs(900, 250))["notes"]["box_m"]


def test_quadratic_model_omits_classification_functions():
    assert "classification_functions" not in compute_tables(make_blobs(100), quadratic=True)


def test_stepwise_p_values_have_a_selection_bias_note():
    assert "too small" in fisher_cli.fit(make_blobs(100), stepwise=True).explain(full=True)


def test_text_is_short_for_many_features_and_classes():
    assert len(fisher_cli.fit(make_blobs(100, 900, 20)).explain().splitlines()) < 80


def test_stepwise_model_equals_a_model_of_the_selected_columns():
    frame = make_blobs(300, 8, 2, separation=0)
    frame["x5"] += 3 * (frame["label"] == "c1")
    model = fisher_cli.fit(frame, max_features=2)
    assert json.loads(model.explain("json"))["stepwise"][0]["entered"] == "x5"
    assert len(model.features) == 2
    actual = predict_probabilities(model, frame[model.features])
    expected = predict_probabilities(fisher_cli.fit(frame, columns=model.features), frame)
    assert_allclose(actual, expected)


def test_stepwise_selects_few_features_from_few_rows():
    assert len(fisher_cli.fit(make_blobs(12, 500, 2), stepwise=True).features) == 5


def test_markdown_escapes_names():
    frame = make_blobs().rename(columns={"x0": "a|b *c* <d> $x_1$ _e"})
    markdown = fisher_cli.fit(frame).explain("markdown", full=True)
    assert r"| a\|b \*c\* \<d\> \$x_1\$ \_e |" in markdown


def test_strength_weights_each_axis_by_its_proportion_of_trace():
    tables = compute_tables(IRIS)
    proportions = np.array(tables["percent_of_variance"]) / 100
    strengths = np.sqrt(np.square(tables["standardized_coefficients"]) @ proportions)
    text = fisher_cli.fit(IRIS).explain()
    for name, strength in zip(tables["features"], strengths, strict=True):
        assert re.search(rf"^{name} +\w+ +{strength:.3f} ", text, re.MULTILINE)


def test_favoured_class_follows_the_coefficient_and_not_the_class_means():
    frame = make_blobs(400, 1, 2, separation=0)
    is_c1 = frame["label"] == "c1"
    frame["x0"] += 3 * is_c1
    # x1 is higher in c1 only through x0. Given x0, it is higher in c0.
    frame["x1"] = frame["x0"] - 2 * is_c1 + make_blobs(400, 1, seed=1, separation=0)["x0"] / 3
    assert frame["x1"][is_c1].mean() > frame["x1"][~is_c1].mean()
    assert re.search(r"^x1 +c0 ", fisher_cli.fit(frame).explain(), re.MULTILINE)


def test_classification_functions_with_costs_give_the_probabilities():
    frame = make_blobs(100)
    tables = compute_tables(frame, cost="c0:c1=5")
    assert "lowest expected cost" in tables["notes"]["classification_functions"]
    functions = tables["classification_functions"]
    x = frame.drop(columns="label")
    scores = x @ np.transpose(functions["coefficients"]) + functions["constants"]
    expected = predict_probabilities(fisher_cli.fit(frame, cost="c0:c1=5"), frame)
    assert_allclose(softmax(scores, axis=1), expected, atol=1e-12)


def test_few_sampling_units_omit_box_m():
    frame = make_blobs(8, 5, 2)
    frame = frame.loc[frame.index.repeat(20)].assign(subject=lambda rows: rows.index.map(str))
    frame.iloc[:, :5] += np.random.default_rng(0).normal(scale=0.01, size=(160, 5))
    tables = compute_tables(frame, label="label", group="subject")
    assert "box_m" not in tables
    assert "too few sampling units" in tables["notes"]["box_m"]


def test_cutoff_is_stated():
    model = fisher_cli.fit(make_blobs(classes=2), cutoff="c1=0.2")
    assert "Predict c1 if its probability is over 0.2." in model.explain()


def test_infinite_f_ratio_is_null_in_json_and_a_dash_in_text():
    frame = make_blobs(60, 1, 2)
    frame["flag"] = 2.5 * (frame.label == "c1")
    model = fisher_cli.fit(frame, trust="flag")
    assert json.loads(model.explain("json"))["univariate"][1]["f"] is None
    assert re.search(r"^flag +0.00 +– ", model.explain(full=True), re.MULTILINE)
