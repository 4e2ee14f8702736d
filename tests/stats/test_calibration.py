"""Probabilities and distances of small samples are calibrated on new rows."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import (
    dump_model_json,
    get_warning_codes,
    load_edited_model,
    make_blobs,
    predict_probabilities,
    raises_code,
    save_moments,
)
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

import fisher_cli
from fisher_cli import DataError


def split_blobs(row_count, feature_count, class_count, separation, seed=0):
    """Return `row_count` training rows, and 600 new rows from the same distribution."""
    frame = make_blobs(row_count + 600, feature_count, class_count, seed, separation)
    return frame[:row_count], frame[row_count:]


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, {"quadratic": True}, {"max_features": 10}, {"pca": 20}, {"shrinkage": 0.05}]
)
def test_probabilities_on_noise_are_near_the_priors(options):
    train, new = split_blobs(60, 400, 3, separation=0)
    actual = predict_probabilities(fisher_cli.fit(train, priors="equal", **options), new)
    assert log_loss(new["label"], actual) < 1.15 * np.log(3)


def test_mean_confidence_matches_accuracy_for_a_weak_signal():
    train, new = split_blobs(80, 600, 2, separation=0.12)
    predicted = fisher_cli.fit(train).predict(new)
    accuracy = (predicted["predicted"] == new["label"]).mean()
    assert accuracy > 0.65
    assert abs(predicted["confidence"].mean() - accuracy) < 0.1


def test_a_strong_signal_has_a_low_log_loss():
    train, new = split_blobs(60, 400, 3, separation=0.6)
    assert log_loss(new["label"], predict_probabilities(fisher_cli.fit(train), new)) < 0.1


def test_a_large_sample_keeps_its_normal_theory_probabilities():
    model = dump_model_json(fisher_cli.fit(make_blobs()))
    assert model["likelihood_scale"] == 1
    assert "held_out" not in model


def test_class_distances_on_wide_noise_are_small():
    tables = json.loads(fisher_cli.fit(make_blobs(60, 400, separation=0)).explain("json"))
    assert np.sqrt(tables["squared_mahalanobis"]).max() < 1.5
    assert max(tables["canonical_correlations"]) < 0.6


def test_replicates_are_held_out_together():
    train, new = split_blobs(30, 300, 2, separation=0)
    train = train.loc[train.index.repeat(3)].assign(sample_id=lambda f: f.index)
    train.iloc[:, :300] += np.random.default_rng(1).normal(0, 0.05, (90, 300))
    actual = predict_probabilities(fisher_cli.fit(train, priors="equal"), new)
    assert log_loss(new["label"], actual) < 1.15 * np.log(2)


def test_a_small_sample_fit_from_moments_warns_of_overconfidence(caplog):
    save_moments("moments.json", make_blobs(40, 30))
    model = fisher_cli.fit("moments.json")
    assert "overconfident-probabilities" in get_warning_codes(caplog)
    with raises_code("typicality-unavailable", DataError) as raised:
        model.predict(make_blobs(5, 30), typicality=True)
    raised.match("held-out rows")


@pytest.mark.parametrize("options", [{}, {"quadratic": True}])
def test_duplicate_columns_change_no_probability(options):
    frame = make_blobs(45, 8, 2, separation=0.5)
    frame_with_duplicates = pd.concat(
        [frame, frame.iloc[:, :8].add_prefix("a") * 3, frame.iloc[:, :8].add_prefix("b")], axis=1
    )
    model = fisher_cli.fit(frame_with_duplicates, **options)
    assert model.shrinkage == 0
    expected = predict_probabilities(fisher_cli.fit(frame, **options), frame)
    assert_allclose(predict_probabilities(model, frame_with_duplicates), expected, atol=1e-8)


def test_confidence_is_bounded_after_few_rows_with_no_error():
    train, new = split_blobs(30, 200, 2, separation=2)
    confidence = fisher_cli.fit(train).predict(new)["confidence"]
    # Laplace's rule of succession, after no error in 30 rows.
    assert_allclose(confidence.median(), 31 / 32, atol=0.01)
    assert confidence.max() <= 31 / 32 + 1e-12


def test_a_small_sample_version_1_model_reports_that_no_rows_were_held_out():
    model = load_edited_model(
        fisher_cli.fit(make_blobs(40, 30)), version=1, held_out=None, too_few_rows=None
    )
    assert "none were held out" in model.explain()
