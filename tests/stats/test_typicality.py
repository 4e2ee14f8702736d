"""Typicality is a p-value: uniform on new rows, and equal to Hotelling's test."""

import numpy as np
import pytest
from helpers import load_edited_model, make_blobs, raises_code
from numpy.testing import assert_allclose
from scipy import stats

import fisher_cli
from fisher_cli import DataError


def split_blobs(row_count, feature_count, class_count, separation, seed=0):
    """Return `row_count` training rows, and 600 new rows from the same distribution."""
    frame = make_blobs(row_count + 600, feature_count, class_count, seed, separation)
    return frame[:row_count], frame[row_count:]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row_count", "feature_count", "options"),
    [(60, 8, {}), (900, 250, {}), (90, 6, {"quadratic": True}), (60, 300, {})],
)
def test_five_percent_of_new_rows_have_a_typicality_below_five_percent(
    row_count, feature_count, options
):
    atypical_rates = []
    for seed in range(2 if row_count > 100 else 12):
        train, new = split_blobs(row_count, feature_count, 3, separation=3, seed=seed)
        actual = fisher_cli.fit(train, **options).predict(new, typicality=True)
        atypical_rates.append((actual["typicality"] < 0.05).mean())
    assert 0.025 < np.mean(atypical_rates) < 0.075


def test_typicality_is_hotellings_test_of_the_full_mahalanobis_distance():
    frame = make_blobs(80, 3, 2, separation=2)
    model = fisher_cli.fit(frame)
    by_class = frame.groupby("label")
    covariance = sum(part.iloc[:, :3].cov() * 39 for _, part in by_class).to_numpy() / 78
    step = np.cross(model.w, [1, 0, 0])  # orthogonal to w
    step *= 3 / np.sqrt(step @ np.linalg.solve(covariance, step))
    actual = model.predict(by_class.mean()[:1] + step, typicality=True)["typicality"]
    assert_allclose(actual, stats.f.sf(9 * 40 / 41 * 76 / (78 * 3), 3, 76))


def test_typicality_needs_the_saved_covariance():
    frame = make_blobs()
    model = load_edited_model(fisher_cli.fit(frame), within_scatter=None)
    with raises_code("typicality-unavailable", DataError) as raised:
        model.predict(frame, typicality=True)
    raised.match("needs the covariance")


def test_typicality_of_a_regularized_model_is_calibrated():
    rows = make_blobs(4000, 5, 2, separation=3)
    model = fisher_cli.fit(rows[:300], pooling=0.5, shrinkage=0.4)
    actual = model.predict(rows[300:], typicality=True)
    assert 0.03 < (actual["typicality"] < 0.05).mean() < 0.07


def test_a_fully_shrunk_quadratic_model_has_no_typicality():
    frame = make_blobs(300)
    model = fisher_cli.fit(frame, quadratic=True, shrinkage=1)
    with raises_code("typicality-unavailable", DataError) as raised:
        model.predict(frame, typicality=True)
    raised.match("shrinkage of 1")
