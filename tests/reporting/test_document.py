"""The statements of a report that depend on the options and on the diagnostic checks."""

import numpy as np
import pandas as pd
import pytest
from helpers import IRIS, make_blobs, write_file
from samples.reports import read_report

import fisher_cli

pytestmark = pytest.mark.slow


def build_report(frame, **options):
    fisher_cli.report(frame, "report.html", "label", **options)
    return read_report("report.html")


def build_new_rows_report(model, frame, **options):
    fisher_cli.report(frame, "report.html", model=model, **options)
    return read_report("report.html")


def get_check(report, assumption):
    """Return the evidence, the verdict and the remedy for `assumption`."""
    return next(cells for name, *cells in report.tables["Assumptions"] if name == assumption)


def make_imbalanced_rows():
    """Return 200 rows of c0 and 20 rows of c1."""
    frame = make_blobs(400, 2, 2)
    return frame.drop(frame.index[frame.label == "c1"][20:])


@pytest.mark.parametrize(
    ("options", "phrases"),
    [
        (
            {"pooling": 0.5, "priors": "equal", "cost": "c0:c1=3"},
            ["(Friedman, 1989), with λ = 0.5", "probabilities were equal", "least expected cost"],
        ),
        (
            {"pca": 2, "priors": "c0=0.7,c1=0.3", "threshold": "midpoint"},
            ["reduced to 2 principal components", "were set in advance", "(midpoint)."],
        ),
        ({"recall": "c1=0.9"}, ["The cut-off for 'c1' was", "chosen for a recall of 90.0%"]),
        (
            {"loo": True, "calibration": "always"},
            ["calibrated on held-out observations", "every step of fitting but the calibration"],
        ),
    ],
)
def test_methods_state_the_options(options, phrases):
    methods = build_report(make_blobs(121, 3, 2), **options).texts["Methods"]
    for phrase in phrases:
        assert phrase in methods


def test_repetitions_and_permutations_are_stated():
    report = build_report(make_blobs(120, 3, 2, separation=2), repeats=2, permutations=19)
    assert "means of 2 repeated cross-validations" in report.overview
    assert "repeated 2 times" in report.texts["Methods"]
    # No permutation matches well separated classes, so p = 1 / (19 + 1).
    assert "permutation test of the labels gives p = 0.05" in report.overview
    assert "In 19 permutations of the labels, p = 0.05" in report.texts["Methods"]


def test_methods_state_the_effective_sample_size_of_sampling_weights():
    frame = make_blobs(120, 3, 2)
    frame["w"] = np.linspace(0.5, 3, 120)
    methods = build_report(frame, weights="w", weight_type="sampling").texts["Methods"]
    expected = frame.w.sum() ** 2 / (frame.w**2).sum()
    assert f"Kish's effective sample size, {expected:.1f}." in methods


def test_methods_name_a_level_that_is_not_modelled():
    frame = make_blobs(120, 3, 2).assign(note=["b", "c"] * 59 + ["b", "rare"])
    assert "were not modelled: 'note=rare'" in build_report(frame).texts["Methods"]


def test_class_imbalance_is_a_violation_with_a_remedy():
    report = build_report(make_imbalanced_rows())
    assert get_check(report, "No severe class imbalance") == [
        "the smallest class has 10.0% of the rows of the largest",
        "violated",
        "priors='equal' or `recall`",
    ]
    recall = next(float(row[3].strip("%")) for row in report.tables["By class"] if row[0] == "c1")
    caveat = f"misses {100 - recall:.0f}% of the rows whose class is 'c1'"
    assert caveat in report.texts["Before you rely on it"]


def test_equal_priors_correct_for_class_imbalance():
    report = build_report(make_imbalanced_rows(), priors="equal")
    verdict = get_check(report, "No severe class imbalance")[1]
    assert verdict == "imbalanced; priors, costs or the threshold are adjusted"


def test_collinearity_is_a_violation():
    frame = make_blobs(120, 2, 2)
    frame["total"] = frame.x0 + frame.x1
    report = build_report(frame)
    evidence, verdict, _ = get_check(report, "No strong collinearity")
    assert evidence == "3 features span 2 dimensions"
    assert verdict.startswith("violated")


def test_heavy_tails_violate_normality():
    frame = make_blobs(1000, 4, 2)
    # With one scale for each row, the classes have a multivariate t distribution.
    scales = np.sqrt(5 / np.random.default_rng(0).chisquare(5, 1000))
    frame.iloc[:, :4] = frame.iloc[:, :4].mul(scales, axis=0)
    _, verdict, remedy = get_check(build_report(frame), "Normality within each class")
    assert verdict == "violated"
    assert remedy == "`log` on skewed columns, or kernel=True"


def test_small_sample_without_calibration_is_a_violation():
    report = build_report(make_blobs(30, 20, 2), calibration="none")
    _, verdict, remedy = get_check(report, "Sufficient sample size")
    assert verdict == "too small"
    assert remedy == "more rows, or calibration='auto'"
    assert "learned from only 30 rows for 20 features" in report.texts["Before you rely on it"]


@pytest.mark.parametrize(
    ("has_true_labels", "expected"),
    [(True, "The class proportions have changed"), (False, "but their labels differ")],
)
def test_label_shift_is_distinguished_from_drift_toward_a_class(has_true_labels, expected):
    frame = make_blobs(1200, 3, 2, separation=2)
    model = fisher_cli.fit(frame[:600])
    new_rows = frame[600:].query("label == 'c1'")
    if not has_true_labels:
        new_rows = new_rows.assign(label=np.resize(["c0", "c1"], len(new_rows)))
    overview = build_new_rows_report(model, new_rows).overview
    assert expected in overview
    assert "resemble 'c1'" in overview


def test_drift_in_a_trusted_column_is_stated():
    frame = make_blobs(400, separation=2)
    new_rows = frame[200:].assign(x1=frame.x1 + 30)
    report = build_new_rows_report(fisher_cli.fit(frame[:200]), new_rows, trust="x1")
    assert "Only trusted columns have drifted: 'x1'." in report.overview


def test_mean_cost_is_compared_with_the_best_constant_prediction():
    frame = make_blobs(200, 1, 2, separation=0)
    frame["x0"] += 20 * (frame.label == "c1")
    model = fisher_cli.fit(frame, cost="c0:c1=3")
    # One error of cost 3 in 8 rows. Always predicting c0 would make 4 errors of cost 1.
    new_rows = pd.DataFrame({"x0": [0, 0, 0, 20] + [20] * 4, "label": ["c0"] * 4 + ["c1"] * 4})
    overview = build_new_rows_report(model, new_rows).overview
    assert "The mean cost is 0.375 per row, against 0.500" in overview


def test_two_features_that_correlate_strongly_are_a_caveat():
    frame = make_blobs(400, 3, 2)
    frame["twin"] = frame.x0 + 0.25 * np.random.default_rng(1).normal(size=400)
    residuals = frame.drop(columns="label") - frame.groupby("label").transform("mean")
    correlation = residuals.x0.corr(residuals.twin)
    assert 0.98 < correlation < 0.99
    report = build_report(frame)
    assert get_check(report, "No strong collinearity")[1] == "violated by 2 features"
    caveat = f"'x0' and 'twin' measure nearly the same thing (correlation {correlation:.3f})"
    assert caveat in report.texts["Before you rely on it"]
    assert "relies most" not in report.overview


def test_skipped_rows_of_a_saved_model_include_those_with_no_label():
    frame = make_blobs()
    model = fisher_cli.fit(frame)
    frame.loc[3, "label"] = frame.loc[7, "x0"] = None
    report = build_new_rows_report(model, write_file("rows.csv", frame))
    assert "line 5 and line 9" in report.texts["Skipped rows"]


def test_class_that_is_often_missed_is_a_caveat_without_severe_imbalance():
    frame = make_blobs(900, 2, 3, separation=0).replace(
        {"c0": "stays", "c1": "stays", "c2": "leaves"}
    )
    frame["x1"] += 1.5 * (frame.label == "leaves")
    recall = fisher_cli.evaluate(frame)["per_class"]["leaves"]["recall"]
    caveat = f"misses {1 - recall:.0%} of the rows whose class is 'leaves'"
    assert caveat in build_report(frame).texts["Before you rely on it"]


def test_totals_of_flagged_rows_equal_those_of_the_held_out_predictions():
    frame = make_blobs(3000, 3, 2, separation=1.5)
    frame.loc[:60, "label"] = "c0"
    frame.loc[frame.label == "c1", "x2"] *= 2
    predictions = fisher_cli.evaluate(frame, predictions=True).predictions
    is_wrong = (predictions.predicted != frame.label)[predictions.confidence > 0.9]
    assert is_wrong.sum() > 10
    report = build_report(frame)
    assert f"{is_wrong.sum()} of 3,000 rows were" in report.texts["Confidently misclassified"]
    assert f"it is wrong {is_wrong.mean():.1%} of the time" in report.texts["Before you rely on it"]


@pytest.mark.parametrize("options", [{}, {"columns": "x*"}, {"exclude": "patient_id,specimen"}])
def test_skipped_rows_have_their_line_and_the_most_specific_identifier(options):
    frame = make_blobs(120)
    frame.insert(0, "patient_id", frame.label + (frame.index // 12).astype(str))
    frame["specimen"] = "s" + frame.index.astype(str)
    frame.loc[[3, 50], "x1"] = None
    path = write_file("rows.csv", frame.to_csv(index=False) + ",,,,,,\n")
    text = build_report(path, **options).texts["Skipped rows"]
    assert "2 rows could not be used, in rows.csv: line 5 (s3) and line 52 (s50)." in text


def test_title_names_the_file():
    fisher_cli.report(IRIS, "report.html")
    assert (
        "<h1>What separates the classes of species in iris.csv" in read_report("report.html").source
    )


def test_long_class_names_are_whole_in_tables_and_distinct_in_sentences():
    prefix = "a name of more than sixty characters, which all classes have in common: "
    frame = make_blobs(200, 2, 2, separation=0.3).assign(label=lambda rows: prefix + rows.label)
    report = build_report(frame)
    assert report.tables["Confusion matrix"][0][1:] == [f"{prefix}c0", f"{prefix}c1"]
    assert "c0' as 'a name" in report.overview
