"""Class covariances: the quadratic and regularised discriminants, and Box's M test."""

import json

import numpy as np
import pytest
from helpers import dump_model_json, get_warning_codes, make_blobs, predict_probabilities
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

import fisher_cli


def split_blobs(row_count, feature_count, class_count, separation, seed=0):
    """Return `row_count` training rows, and 600 new rows from the same distribution."""
    frame = make_blobs(row_count + 600, feature_count, class_count, seed, separation)
    return frame[:row_count], frame[row_count:]


def test_singular_class_covariances_are_blended_with_the_pooled_covariance():
    train, new = split_blobs(60, 300, 4, separation=0.4)
    predicted = fisher_cli.fit(train, quadratic=True).predict(new)["predicted"]
    assert (predicted == new["label"]).mean() > 0.95


@pytest.mark.slow
def test_boxs_f_test_has_its_nominal_level_with_small_classes():
    tests = [
        json.loads(fisher_cli.fit(make_blobs(45, 10, seed=seed)).explain("json"))["box_m"]
        for seed in range(300)
    ]
    f_rate, chi_square_rate = (np.mean([t[key] < 0.05 for t in tests]) for key in ("f_p", "p"))
    assert 0.03 < f_rate < 0.085 < chi_square_rate


def test_small_classes_cause_an_overfitting_warning(caplog):
    fisher_cli.fit(make_blobs(100, 28, 2), quadratic=True)
    assert "too-few-rows-in-class" in get_warning_codes(caplog)
    assert "28 features" in caplog.text


def test_a_singular_class_gets_feature_count_plus_one_pooled_degrees_of_freedom():
    frame = make_blobs(100, 4, 2).assign(label=["rare"] * 3 + ["usual"] * 97)
    x = frame.iloc[:, :4]
    is_rare = frame["label"] == "rare"
    pooled = (2 * x[is_rare].cov() + 96 * x[~is_rare].cov()) / 98
    classes = [
        (x[is_rare], (2 * x[is_rare].cov() + 5 * pooled) / 7),
        (x[~is_rare], x[~is_rare].cov()),
    ]
    densities = np.transpose(
        [len(rows) * stats.multivariate_normal(rows.mean(), cov).pdf(x) for rows, cov in classes]
    )
    actual = predict_probabilities(fisher_cli.fit(frame, quadratic=True, calibration="none"), frame)
    assert_allclose(actual, densities / densities.sum(axis=1, keepdims=True), atol=1e-9)


@pytest.mark.parametrize(("pooling", "shrinkage"), [(0.3, 0), (0.8, 0.25), (0, 0), (1, 0)])
def test_pooling_equals_friedmans_regularized_discriminant(pooling, shrinkage):
    rows = make_blobs(100, 4, 3)
    x = rows.drop(columns="label")
    by_class = rows.groupby("label")
    pooled = (x - by_class.transform("mean")).cov() * 99 / 97
    log_densities = []
    for _, class_rows in x.groupby(rows["label"]):
        blend = ((1 - pooling) * class_rows.cov() + pooling * pooled).to_numpy()
        blend = (1 - shrinkage) * blend + shrinkage * np.diag(blend.diagonal())
        log_densities.append(
            stats.multivariate_normal(class_rows.mean(), blend).logpdf(x) + np.log(len(class_rows))
        )
    model = fisher_cli.fit(rows, pooling=pooling, shrinkage=shrinkage, calibration="none")
    model.save("model.json")
    assert_allclose(
        predict_probabilities(fisher_cli.load("model.json"), rows),
        softmax(log_densities, axis=0).T,
        atol=1e-10,
    )


def test_pooling_of_one_is_linear_and_of_zero_is_quadratic():
    rows = make_blobs()
    assert dump_model_json(fisher_cli.fit(rows, pooling=1)) == dump_model_json(fisher_cli.fit(rows))
    assert dump_model_json(fisher_cli.fit(rows, pooling=0)) == dump_model_json(
        fisher_cli.fit(rows, quadratic=True)
    )
