"""`Predictor`: from typed rows to classes and probabilities."""

import numpy as np
import pytest
from helpers import make_blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import multivariate_normal

import fisher_cli
from fisher_cli.data.batch import Batch
from fisher_cli.model.features import Column, FeatureEncoder


def create_predictor(frame, imputes=False, **options):
    return fisher_cli.fit(frame, **options).fitted_model.create_predictor(imputes=imputes)


def get_features(frame):
    return frame.drop(columns="label").to_numpy(copy=True)


def compute_expected_posteriors(frame):
    """Return the (classes, rows) posteriors of equally large classes with a pooled covariance."""
    groups = [get_features(rows) for _, rows in frame.groupby("label")]
    covariance = np.mean([np.cov(x.T) for x in groups], axis=0)
    densities = [multivariate_normal(x.mean(axis=0), covariance) for x in groups]
    return softmax([density.logpdf(get_features(frame)) for density in densities], axis=0)


@pytest.mark.parametrize("imputes", [False, True])
@pytest.mark.parametrize("class_count", [2, 3])
def test_predictions_follow_bayes_rule(class_count, imputes):
    frame = make_blobs(90, 4, class_count)
    predictor = create_predictor(frame, imputes, calibration="none")
    x = predictor.encode(Batch(get_features(frame), ()))
    classes, log_posteriors = predictor.predict(x)
    expected = compute_expected_posteriors(frame)
    assert_allclose(softmax(log_posteriors, axis=0), expected, atol=1e-12)
    assert_array_equal(classes, expected.argmax(axis=0))
    assert_array_equal(predictor.predict_classes(x), classes)


def test_without_an_imputer_an_incomplete_row_has_no_class():
    frame = make_blobs()
    predictor = create_predictor(frame)
    x = get_features(frame)
    x[1, 0] = np.nan
    assert np.flatnonzero(predictor.predict(x).classes == -1).tolist() == [1]
    assert np.flatnonzero(predictor.predict_classes(x) == -1).tolist() == [1]
    assert_array_equal(predictor.impute(x), x)


def test_an_imputer_marginalizes_a_missing_feature():
    frame = make_blobs()
    predictor = create_predictor(frame, imputes=True, calibration="none")
    x = get_features(frame.assign(x0=np.nan))
    expected = compute_expected_posteriors(frame.drop(columns="x0"))
    assert_allclose(softmax(predictor.predict(x).log_posteriors, axis=0), expected, atol=1e-12)
    imputed = predictor.impute(x)
    assert np.isfinite(imputed).all()
    assert_array_equal(imputed[:, 1:], x[:, 1:])


def test_encode_selects_the_columns_of_the_model_by_name():
    model = fisher_cli.fit(make_blobs(90, 2)).fitted_model
    input_encoder = FeatureEncoder((Column("x1"), Column("unused"), Column("x0")))
    predictor = model.create_predictor(imputes=False, input_encoder=input_encoder)
    assert predictor.encode(Batch(np.array([[1.0, 2.0, 3.0]]), ())).tolist() == [[3, 1]]


@pytest.mark.parametrize("row_count", [20, 200])  # the smaller sample is calibrated
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("options", [{}, {"cost": {("c0", "c1"): 3}}, {"quadratic": True}])
def test_the_highest_decision_value_is_the_predicted_class(row_count, class_count, options):
    frame = make_blobs(300, 3, class_count)
    predictor = create_predictor(frame[:row_count], **options)
    x = get_features(frame)
    classes, decision_values = predictor.decision_function(x)
    assert_array_equal(classes, predictor.predict(x).classes)
    assert_array_equal(decision_values.argmax(axis=0), classes)


def test_with_classifier_also_replaces_the_classifier_of_the_imputer():
    frame = make_blobs(90, 3, 2)
    predictor = create_predictor(frame, imputes=True, calibration="none")
    adjusted = predictor.with_classifier(predictor.classifier.with_cutoff(1, 0.9))
    actual = adjusted.predict_classes(get_features(frame.assign(x0=np.nan)))
    assert_array_equal(actual, compute_expected_posteriors(frame.drop(columns="x0"))[1] > 0.9)
