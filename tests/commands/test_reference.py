"""Models, predictions and scores against R's MASS and against published values."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    IRIS,
    ROOT,
    align_signs,
    dump_model_json,
    get_shared_path,
    load_reference,
    predict_probabilities,
    run_fisher,
)
from numpy.testing import assert_allclose

import fisher_cli

pytestmark = pytest.mark.slow

FLAGS_BY_CASE = {
    "penguins": ["--na", "NA", "-C", "year"],
    "default_student_balance": ["-c", "student,balance"],
    "iris_priors": ["--priors", "setosa=0.2,versicolor=0.3,virginica=0.5"],
    "soils_priors": ["--priors", "a=0.1,b=0.2,c=0.3,d=0.4"],
    "rare_priors": ["--priors", "equal"],
}
SHARED_CASES = [
    "iris",
    "iris_priors",
    "wine",
    "vowel",
    "sonar",
    "default",
    "default_student_balance",
    "german_credit",
    "penguins",
]
# Written by tests/reference/make.R, so these run in any clone.
COMMITTED_CASES = [
    pytest.param(path, id=f"committed-{path.stem}")
    for path in sorted((ROOT / "tests" / "reference").glob("*.json"))
]
CASES = [*COMMITTED_CASES, *SHARED_CASES]
# The cases with so few rows that the default model is calibrated, unlike that of MASS.
SMALL_FOR_LINEAR = {"boxes", "sonar"}
SMALL_FOR_QUADRATIC = SMALL_FOR_LINEAR | {
    "rare",
    "rare_priors",
    "soils",
    "soils_priors",
    "wine",
    "vowel",
    "german_credit",
}


def load_case(case, small_cases=SMALL_FOR_LINEAR):
    """Return the expected values, the data's path, and the flags that are equivalent to MASS."""
    name = Path(case).stem
    if isinstance(case, Path):
        expected = json.loads(case.read_text())
        path = str(ROOT / expected["data"])
    else:
        expected = load_reference(name)
        path = get_shared_path(f"data/{expected['data']}")
    flags = ["-l", expected["label"], *FLAGS_BY_CASE.get(name, [])]
    if name in small_cases:
        flags += ["--calibration", "none"]
    return expected, path, flags


def select_reference_rows(values, expected):
    """Return the rows of `values` for which `expected` has scores and posteriors."""
    return np.asarray(values)[np.array(expected["rows"]) - 1]


@pytest.mark.parametrize("case", CASES)
def test_fit_project_and_predict_equal_mass(case):
    expected, path, flags = load_case(case)
    run_fisher("fit", path, *flags, "-o", "model.json")
    model = json.loads(Path("model.json").read_text())
    order = [model["features"].index(feature) for feature in expected["features"]]
    assert len(order) == len(model["features"])
    assert model["classes"] == expected["classes"]
    assert model["counts"] == expected["counts"]
    assert_allclose(np.array(model["means"])[:, order], expected["means"], rtol=1e-11)
    scatter = np.array(model["within_scatter"])[np.ix_(order, order)]
    assert_allclose(scatter, expected["within_scatter"], rtol=1e-9, atol=1e-9)

    predictions = run_fisher("predict", "model.json", path, "--probabilities", "--only").frame
    assert predictions["predicted"].dropna().tolist() == expected["predicted"]
    posteriors = select_reference_rows(predictions.filter(regex="^p_"), expected)
    assert_allclose(posteriors, expected["posterior"], rtol=0, atol=1e-8)

    if "--priors" not in flags:  # in MASS, the priors rotate the axes
        projections = run_fisher("project", "model.json", path, "--only").frame
        scores = select_reference_rows(projections.filter(like="LD"), expected)
        actual = align_signs(scores, expected["scores"])
        assert_allclose(actual, expected["scores"], rtol=0, atol=1e-8)


@pytest.mark.parametrize("case", CASES)
def test_leave_one_out_equals_mass(case):
    expected, path, flags = load_case(case)
    flags += ["--loo", "--json", "--predictions", "held_out.csv"]
    assert run_fisher("evaluate", path, *flags).json["confusion"] == expected["loo_confusion"]
    posteriors = select_reference_rows(pd.read_csv("held_out.csv").filter(regex="^p_"), expected)
    assert_allclose(posteriors, expected["loo_posterior"], rtol=0, atol=1e-8)


@pytest.mark.parametrize("case", [case for case in CASES if case != "penguins"])
def test_quadratic_equals_mass(case):
    expected, path, flags = load_case(case, SMALL_FOR_QUADRATIC)
    run_fisher("fit", path, *flags, "--quadratic", "-o", "model.json")
    model = fisher_cli.load("model.json")
    posteriors = select_reference_rows(predict_probabilities(model, path), expected)
    assert_allclose(posteriors, expected["qda"]["posterior"], rtol=0, atol=1e-7)
    scores = fisher_cli.evaluate(path, model="model.json")
    assert scores["confusion"] == expected["qda"]["confusion"]


@pytest.mark.parametrize(("quadratic", "expected"), [(False, [167, 257]), (True, [6, 244])])
def test_vowel_error_counts_equal_the_published_values(quadratic, expected):
    paths = [get_shared_path(f"data/vowel_{split}.csv") for split in ("train", "test")]
    model = fisher_cli.fit(paths[0], "y", quadratic=quadratic)
    confusions = [np.array(fisher_cli.evaluate(path, model=model)["confusion"]) for path in paths]
    assert [matrix.sum() - matrix.trace() for matrix in confusions] == expected


def test_iris_coefficient_ratios_equal_those_of_fisher_1936():
    w = fisher_cli.fit(pd.read_csv(IRIS).head(100), "species").w
    assert_allclose(w / w[0], [1, 5.9037, -7.1299, -10.1036], rtol=0, atol=2e-4)


def test_iris_misclassified_rows_and_canonical_correlations_equal_the_published_values():
    iris = pd.read_csv(IRIS)
    model = fisher_cli.fit(iris)
    is_misclassified = model.predict(iris)["predicted"] != iris["species"]
    assert list(iris.index[is_misclassified] + 1) == [71, 84, 134]
    eigenvalues = np.array(dump_model_json(model)["eigenvalues"])
    assert_allclose(np.sqrt(eigenvalues / (1 + eigenvalues)), [0.984821, 0.471197], atol=1e-6)


def test_credit_default_confusion_matrix_equals_the_published_values():
    path = get_shared_path("data/default.csv")
    model_json = run_fisher("fit", path, "-l", "default", "-c", "student,balance").data
    scores = run_fisher("evaluate", path, "--model", "-", "--json", stdin=model_json).json
    assert scores["confusion"] == [[9644, 23], [252, 81]]


def test_khan_is_shrunk_by_default_and_has_no_test_error():
    run = run_fisher("fit", get_shared_path("data/khan_train.csv"), "-l", "y")
    assert "shrunk" in run.errors
    assert 0 < run.json["shrinkage"] < 1
    test_path = get_shared_path("data/khan_test.csv")
    rows = run_fisher("predict", "-", test_path, "--keep", "y", stdin=run.data).rows
    assert len(rows) == 20
    assert all(row["predicted"] == row["y"] for row in rows)


def test_german_credit_costs_move_the_cutoff_and_reduce_the_mean_cost():
    path = get_shared_path("data/german_credit.csv")
    model = fisher_cli.fit(path, "risk", cost="bad:good=5")
    predictions = model.predict(path, probabilities=True)
    assert ((predictions["predicted"] == "bad") == (predictions["p_bad"] > 1 / 6)).all()
    assert fisher_cli.evaluate(path, model=model)["mean_cost"] == pytest.approx(0.487)
    default_model = fisher_cli.fit(path, "risk")
    default_scores = fisher_cli.evaluate(path, model=default_model, cost="bad:good=5")
    assert default_scores["mean_cost"] == pytest.approx(0.775)


@pytest.mark.parametrize(
    ("name", "label", "row_count", "feature_count"),
    [
        ("winequality-red", "quality", 1599, 11),
        ("bank", "y", 4521, 42),
        ("ionosphere", "Class", 351, 34),
    ],
)
def test_public_data_sets_need_only_the_label_flag(name, label, row_count, feature_count):
    model = run_fisher("fit", get_shared_path(f"data/{name}.csv"), "-l", label).json
    assert sum(model["counts"]) == row_count
    assert len(model["features"]) == feature_count


def test_row_number_column_does_not_leak_the_sonar_labels():
    sonar = pd.read_csv(get_shared_path("data/sonar.csv"))
    numbered = sonar.assign(n=np.arange(len(sonar)) + 1)
    assert fisher_cli.evaluate(numbered)["confusion"] == fisher_cli.evaluate(sonar)["confusion"]


def test_penguins_quadratic_model_is_accurate_despite_singular_class_covariances():
    path = get_shared_path("data/penguins.csv")
    scores = fisher_cli.evaluate(path, "species", na="NA", exclude="year", quadratic=True)
    assert scores["accuracy"] > 0.98


def test_golub_minority_class_is_detected_after_stepwise_selection():
    path = get_shared_path("data/wide/golub.csv.xz")
    scores = run_fisher("evaluate", path, "--json", "--max-features", 20).json
    assert scores["per_class"]["AML"]["recall"] > 0.8


def test_mayonnaise_spectra_are_classified_accurately():
    path = get_shared_path("data/wide/mayonnaise.csv")
    labels_path = get_shared_path("data/wide/mayonnaise-labels.csv")
    scores = run_fisher("evaluate", path, "--json", "--join", labels_path, "-l", "oil").json
    assert scores["accuracy"] >= 0.97


def test_nci9_is_as_accurate_as_shrinkage_discriminant_analysis():
    folds = np.array(json.loads(Path(get_shared_path("data/wide/folds.json")).read_text())["nci9"])
    frame = pd.read_csv(get_shared_path("data/wide/nci9.csv.xz"))
    predictions = pd.concat(
        fisher_cli.fit(frame[folds != fold]).predict(frame[folds == fold]) for fold in range(1, 6)
    )
    error_count = (predictions.predicted.sort_index() != frame.label).sum()
    assert error_count <= 25  # R's sda makes 23 errors
