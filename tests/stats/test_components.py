"""PLS and principal components, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    IRIS,
    align_signs,
    get_shared_path,
    make_blobs,
    predict_probabilities,
    run_fisher,
)
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

import fisher_cli
from fisher_cli.stats.moments import Moments
from fisher_cli.stats.pls import fit_pls


def fit_reference(x, labels, n_components):
    """Return scikit-learn's PLS regression of the class indicators, and its VIP scores."""
    indicators = pd.get_dummies(labels).to_numpy(float)
    pls = PLSRegression(n_components, tol=1e-26, max_iter=5_000).fit(x, indicators)
    explained = (pls.x_scores_**2).sum(axis=0) * (pls.y_loadings_**2).sum(axis=0)
    return pls, np.sqrt(x.shape[1] * pls.x_weights_**2 @ explained / explained.sum())


def assert_equals_reference(frame, n_components):
    x = frame.drop(columns="label").to_numpy()
    labels = pd.factorize(frame.label, sort=True)[0]
    pls, vip = fit_reference(x, labels, n_components)
    actual = fit_pls(Moments.from_rows(x, labels, labels.max() + 1, None, False), n_components)
    scores = align_signs((x - x.mean(axis=0)) @ actual.basis.T, pls.x_scores_)
    np.testing.assert_allclose(scores, pls.x_scores_, atol=1e-7)
    np.testing.assert_allclose(actual.vip, vip, rtol=1e-8)
    variances = (pls.x_scores_**2).sum(axis=0) * (pls.x_loadings_**2).sum(axis=0)
    np.testing.assert_allclose(actual.variance_ratios, variances / (len(x) - 1) / x.shape[1], 1e-6)


@pytest.mark.parametrize(("rows", "features", "classes"), [(200, 8, 2), (200, 8, 3), (31, 300, 4)])
def test_pls_scores_and_vip_equal_those_of_scikit_learn(rows, features, classes):
    assert_equals_reference(make_blobs(rows, features, classes), 6)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["beef", "olive-oil", "ham", "alon", "sorlie"])
def test_twenty_pls_components_of_real_tables_equal_those_of_scikit_learn(name):
    assert_equals_reference(pd.read_csv(get_shared_path(f"data/wide/{name}.csv.xz")), 20)


@pytest.mark.parametrize("options", [{}, {"quadratic": True}])
def test_a_pls_model_is_the_discriminant_of_the_scores(options):
    frame = make_blobs(600, 8, 3, separation=0.4)
    pls, vip = fit_reference(frame.drop(columns="label").to_numpy(), frame.label, 3)
    scores = pd.DataFrame(pls.x_scores_).add_prefix("t").assign(label=frame.label)
    fisher_cli.fit(frame, pls=3, **options).save("model.json")
    model = fisher_cli.load("model.json")
    expected = predict_probabilities(fisher_cli.fit(scores, **options), scores)
    np.testing.assert_allclose(predict_probabilities(model, frame), expected, atol=1e-8)
    np.testing.assert_allclose(model.tables()["vip"].vip, vip)
    assert "wilks_tests" not in model.tables()


def test_integer_weights_give_the_vip_of_repeated_rows():
    frame = make_blobs(300, 5)
    weights = np.arange(300) % 3 + 1
    weighted = fisher_cli.fit(frame.assign(n=weights), weights="n", weight_type="frequency", pls=2)
    repeated = frame.loc[frame.index.repeat(weights)]
    _, vip = fit_reference(repeated.drop(columns="label").to_numpy(), repeated.label, 2)
    np.testing.assert_allclose(weighted.tables()["vip"].vip, vip)


def test_pls_stops_at_the_rank_of_the_rows(caplog):
    model = fisher_cli.fit(make_blobs(8, 40, 2), pls=30)
    assert len(model.tables()["components"]) <= 7
    assert "pls=30: these rows and features give only" in caplog.text


@pytest.mark.parametrize("proportion", [0.3, 0.8, 0.95, 0.9999])
def test_a_proportion_keeps_the_components_that_scikit_learn_does(proportion):
    frame = make_blobs(300, 12)
    expected = PCA(proportion).fit(scale(frame.drop(columns="label"))).explained_variance_ratio_
    table = fisher_cli.fit(frame, pca=proportion).tables()["components"]
    np.testing.assert_allclose(table.variance_ratio, expected)


def test_explain_prints_the_proportions_and_the_vip():
    model = run_fisher("fit", IRIS, "--pca", "0.95").data
    # R: summary(prcomp(iris[, 1:4], scale. = TRUE))
    assert "PC2 22.9% 95.8%" in " ".join(run_fisher("explain", "-", stdin=model).text.split())
    text = run_fisher("explain", "-", stdin=run_fisher("fit", IRIS, "--pls", "1,2,3").data).text
    assert "Variable importance in projection (VIP)" in text
    assert "--pls 3" in text
