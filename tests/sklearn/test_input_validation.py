"""The errors of `FisherDiscriminant` for invalid rows, labels, weights and calls."""

import importlib.util
import runpy

import numpy as np
import pandas as pd
import pytest
from helpers import make_blobs

import fisher_cli.sklearn
from fisher_cli.sklearn import FisherDiscriminant

FRAME = make_blobs(classes=2)
X = FRAME.drop(columns="label")
Y = FRAME.label


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ({"X": X.assign(day=pd.Timestamp("2024-01-01"))}, "'day' .dtype datetime64.* has dates"),
        ({"X": X.assign(tags=[[1]] * 90)}, "'tags' .dtype object. has dates, lists"),
        ({"X": X.rename(columns={"x1": "x0 "})}, "Two columns have the same name"),
        ({"y": pd.Series(["a", 1] * 45)}, "types that cannot be ordered"),
        ({"y": pd.Series(["1", 1] * 45)}, "two of its classes are written alike"),
        ({"sample_weight": -1}, "finite and not negative"),
        ({"sample_weight": np.full(90, np.nan)}, "finite and not negative"),
        ({"groups": [1, 2]}, r"X has 90 rows, and groups has the shape \(2,\)"),
    ],
)
def test_invalid_training_data_raises_value_error(arguments, expected_text):
    with pytest.raises(ValueError, match=expected_text):
        FisherDiscriminant().fit(**{"X": X, "y": Y} | arguments)


def test_scalar_weight_repeats_every_row():
    model = FisherDiscriminant().fit(X, Y, sample_weight=2).model_
    assert model.tables()["counts"].rows.tolist() == [90, 90]


def test_frequency_weights_must_be_integers():
    with pytest.raises(ValueError, match="integers in sample_weight"):
        FisherDiscriminant(weight_type="frequency").fit(X, Y, sample_weight=1.5)


def test_row_without_any_value_is_not_imputed():
    estimator = FisherDiscriminant(missing="fill").fit(X, Y)
    with pytest.raises(ValueError, match="no value at all"):
        estimator.predict(X * np.nan)


def test_partial_fit_rejects_a_label_outside_classes():
    with pytest.raises(ValueError, match="not in classes"):
        FisherDiscriminant().partial_fit(X, Y, classes=["c0", "c2"])


def test_partial_fit_rejects_a_dtype_that_would_rename_earlier_classes():
    estimator = FisherDiscriminant().partial_fit(X, Y == "c1")
    with pytest.raises(ValueError, match="int64, but earlier rows had bool"):
        estimator.partial_fit(X, np.full(90, 2))


def test_partial_fit_rejects_a_loaded_model():
    FisherDiscriminant().fit(X, Y).save("model.json")
    with pytest.raises(ValueError, match="no moments"):
        FisherDiscriminant.load("model.json").partial_fit(X, Y)


@pytest.mark.parametrize(
    "parameters", [{"calibration": "always"}, {"pca": [1, 2]}, {"recall": {"c0": 0.9}}], ids=str
)
def test_partial_fit_is_unavailable_if_rows_must_be_held_out(parameters):
    assert not hasattr(FisherDiscriminant(**parameters), "partial_fit")


def test_kernel_model_has_no_linear_attributes():
    estimator = FisherDiscriminant(kernel=True, bandwidth=1, ridge=0.1, landmarks=10).fit(X, Y)
    for name in ("scalings_", "covariance_", "coef_", "intercept_"):
        assert not hasattr(estimator, name)


def test_import_without_scikit_learn_names_the_extra(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"fisher-cli\[sklearn\]"):
        runpy.run_path(fisher_cli.sklearn.__file__)
