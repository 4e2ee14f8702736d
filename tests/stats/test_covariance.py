"""The pooled covariance: singular scatter, wide data, shrinkage and PCA."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import (
    fit_to_json,
    get_warning_codes,
    make_blobs,
    predict_probabilities,
    raises_code,
    save_moments,
)
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

import fisher_cli


def compute_expected_posteriors(frame, new, shrinkage, quadratic=False):
    """Return the posteriors of `new` from explicit P x P covariances."""
    groups = [rows.drop(columns="label").to_numpy() for _, rows in frame.groupby("label")]
    pooled = sum(np.cov(x.T) * (len(x) - 1) for x in groups) / (len(frame) - len(groups))
    log_densities = []
    for x in groups:
        covariance = np.cov(x.T) if quadratic else pooled
        shrunk = (1 - shrinkage) * covariance + shrinkage * np.diag(np.diag(covariance))
        log_densities.append(
            multivariate_normal(x.mean(axis=0), shrunk).logpdf(new.drop(columns="label"))
            + np.log(len(x))
        )
    return softmax(log_densities, axis=0).T


def compute_accuracy(model, frame):
    return (model.predict(frame)["predicted"] == frame["label"]).mean()


@pytest.mark.parametrize("quadratic", [False, True])
@pytest.mark.parametrize(("row_count", "feature_count"), [(90, 4), (21, 60)])
def test_shrunk_posteriors_of_tall_and_wide_data_equal_the_explicit_formula(
    row_count, feature_count, quadratic
):
    frame, new = (
        make_blobs(row_count, feature_count, seed=seed, separation=0.1) for seed in (0, 1)
    )
    model = fisher_cli.fit(frame, shrinkage=0.6, quadratic=quadratic, calibration="none")
    expected = compute_expected_posteriors(frame, new, 0.6, quadratic)
    assert_allclose(predict_probabilities(model, new), expected, atol=1e-9)


def test_a_fit_from_moments_shrinks_by_the_oas_estimate_on_correlations():
    frame = make_blobs(30, 50)
    residuals = frame.drop(columns="label") - frame.groupby("label").transform("mean")
    squares = (np.corrcoef(residuals.T) ** 2).sum()
    p, n = 50, 27  # features and residual degrees of freedom
    expected = ((1 - 2 / p) * squares + p**2) / ((n + 1 - 2 / p) * (squares - p))
    path = save_moments("moments.json", frame.assign(constant=3))
    assert fisher_cli.fit(path).shrinkage == pytest.approx(expected)


@pytest.mark.parametrize(
    ("row_count", "feature_count", "is_shrunk"),
    [
        (11, 5, True),
        (12, 5, False),
        (21, 10, True),
        (22, 10, False),
        (23, 11, True),
        (24, 11, False),
    ],
)
def test_shrinkage_is_on_by_default_only_with_too_few_rows(row_count, feature_count, is_shrunk):
    assert (fisher_cli.fit(make_blobs(row_count, feature_count, 2)).shrinkage > 0) == is_shrunk


@pytest.mark.slow
def test_wide_data_allocates_no_square_matrix():
    frame = make_blobs(20, 5000)
    tracemalloc.start()
    model = fisher_cli.fit(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000**2 * 8 / 5
    assert compute_accuracy(model, frame) == 1


def test_wide_data_with_no_shrinkage_separates_its_rows():
    frame = make_blobs(12, 40, separation=0)
    assert compute_accuracy(fisher_cli.fit(frame, shrinkage=0), frame) == 1


@pytest.mark.parametrize("quadratic", [False, True])
def test_constant_and_collinear_columns_change_no_probability(quadratic, caplog):
    frame = make_blobs(3000, 3)
    padded = frame.assign(tenth=0.1, total=frame["x0"] + 2 * frame["x1"], duplicate=frame["x0"])
    model = fisher_cli.fit(padded, quadratic=quadratic)
    assert not model.axes[:, model.features.index("tenth")].any()
    assert_allclose(
        predict_probabilities(model, padded),
        predict_probabilities(fisher_cli.fit(frame, quadratic=quadratic), frame),
        atol=1e-8,
    )
    assert get_warning_codes(caplog) == ["constant-features", "collinear-features"]
    assert "no weight: 'tenth'" in caplog.text
    assert "'x0', 'x1', 'total' and 'duplicate'" in caplog.text


@pytest.mark.parametrize(
    "options", [{}, {"shrinkage": 0.5}, {"quadratic": True}, {"stepwise": True}]
)
def test_a_column_constant_within_classes_is_used_with_a_leakage_warning(options, caplog):
    frame = make_blobs(separation=0)
    frame["flag"] = frame["label"].map({"c0": 0.1, "c1": 0.2, "c2": 0.7})
    assert compute_accuracy(fisher_cli.fit(frame, **options), frame) == 1
    assert "leakage: 'flag'" in caplog.text


def test_a_combination_constant_within_classes_is_used_with_a_leakage_warning(caplog):
    frame = make_blobs(classes=2, separation=0)
    frame["shifted"] = frame["x1"] + 0.01 * (frame["label"] == "c1")
    assert compute_accuracy(fisher_cli.fit(frame), frame) == 1
    assert "leakage: a combination of 'x1' and 'shifted' separates" in caplog.text


@pytest.mark.parametrize("offset", [-999_999, -1e9])
def test_a_distant_class_does_not_reduce_the_precision_of_the_others(offset):
    frame = make_blobs(300)
    shifted = frame.assign(x0=frame["x0"] + offset * (frame["label"] == "c2"))
    assert_allclose(
        predict_probabilities(fisher_cli.fit(shifted), shifted),
        compute_expected_posteriors(shifted, shifted, 0),
        atol=1e-6,
    )


@pytest.mark.parametrize("quadratic", [False, True])
def test_a_singleton_class_is_predicted_and_adds_no_scatter(quadratic, caplog):
    frame = make_blobs(classes=2)
    frame.loc[len(frame)] = [9, 9, 9, 9, "singleton"]
    model = fisher_cli.fit(frame, quadratic=quadratic)
    assert model.predict(frame)["predicted"].iloc[-1] == "singleton"
    assert fit_to_json(frame)["within_scatter"] == fit_to_json(frame.iloc[:-1])["within_scatter"]
    singletons = pd.DataFrame({"x": [1, 2], "y": [5, 5], "label": ["a", "b"]})
    with raises_code("singleton-classes", fisher_cli.DataError) as raised:
        fisher_cli.fit(singletons, quadratic=quadratic)
    raised.match("'label'")
    assert "Class 'singleton' has only one row" in caplog.text


def test_pca_equals_a_discriminant_on_the_components():
    frame = make_blobs(200, 8)
    components = PCA(3).fit_transform(scale(frame.drop(columns="label")))
    reduced = pd.DataFrame(components).assign(label=frame["label"])
    for quadratic in (False, True):
        model = fisher_cli.fit(frame, pca=3, quadratic=quadratic)
        assert_allclose(
            predict_probabilities(model, frame),
            compute_expected_posteriors(reduced, reduced, 0, quadratic),
            atol=1e-9,
        )


@pytest.mark.parametrize(("noise_std", "min_accuracy"), [(20, 0.9), (0, 1)])
def test_a_small_difference_of_two_large_columns_is_not_collinearity(
    noise_std, min_accuracy, caplog
):
    random = np.random.default_rng(0)
    is_long = np.arange(1000) % 2
    start = 1.7e9 + random.integers(0, 31_000_000, 1000)
    end = start + 100 + 60 * is_long + noise_std * random.normal(size=1000)
    frame = pd.DataFrame({"start": start, "end": end, "label": is_long.astype(str)})
    assert compute_accuracy(fisher_cli.fit(frame), frame) >= min_accuracy
    codes = get_warning_codes(caplog)
    assert "collinear-features" not in codes
    assert ("label-leakage" in codes) == (noise_std == 0)


@pytest.mark.parametrize("decimals", [5, 6, 7, 9])
def test_a_rounded_sum_of_columns_is_collinear(decimals, caplog):
    frame = make_blobs(200)
    padded = frame.assign(total=(frame["x0"] + frame["x1"]).round(decimals))
    assert_allclose(
        predict_probabilities(fisher_cli.fit(padded), padded),
        predict_probabilities(fisher_cli.fit(frame), frame),
        atol=1e-4,
    )
    assert get_warning_codes(caplog) == ["collinear-features"]


@pytest.mark.parametrize("bias", [2e-8, 5e-8, 2e-7])
def test_class_dependent_rounding_error_does_not_reduce_accuracy(bias):
    rows = make_blobs(6000, 12, 3)
    random = np.random.default_rng(1)
    rounding = random.normal(bias * (rows["label"] == "c1"), 1e-7)
    rows["total"] = rows["x0"] + rows["x1"] + rounding
    actual, expected = (
        fisher_cli.evaluate(rows[5000:], model=fisher_cli.fit(rows[:5000], exclude=exclude))
        for exclude in ((), "total")
    )
    assert actual["accuracy"] > expected["accuracy"] - 0.01
