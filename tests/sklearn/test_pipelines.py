"""The estimator in scikit-learn's pipelines and splitters."""

import numpy as np
import pytest
from helpers import make_blobs
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fisher_cli.sklearn import FisherDiscriminant

FRAME = make_blobs(120)
X = FRAME.drop(columns="label")
Y = FRAME.label
GROUPS = np.arange(120) // 4


@pytest.mark.parametrize("has_scaler", [False, True])
def test_groups_are_routed_to_the_splitter_and_to_fit_with_no_request(has_scaler):
    estimator = FisherDiscriminant()
    if has_scaler:
        estimator = make_pipeline(StandardScaler(), estimator)
    with config_context(enable_metadata_routing=True):
        actual = cross_val_predict(
            estimator, X, Y, cv=GroupKFold(3), params={"groups": GROUPS}, method="predict_proba"
        )
    for train, test in GroupKFold(3).split(X, Y, GROUPS):
        fitted = FisherDiscriminant().fit(X.iloc[train], Y.iloc[train], groups=GROUPS[train])
        assert_allclose(actual[test], fitted.predict_proba(X.iloc[test]), atol=1e-6)


def test_grid_search_routes_groups():
    search = GridSearchCV(FisherDiscriminant(), {"pooling": [0, 1]}, cv=GroupKFold(3))
    with config_context(enable_metadata_routing=True):
        search.fit(X, Y, groups=GROUPS)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()


@pytest.mark.parametrize("options", [{}, {"shrinkage": 0.4}, {"pca": 2}, {"quadratic": True}])
def test_a_scaler_does_not_change_the_probabilities(options):
    x = X * [1, 1e3, 1e-3, 7] + 50
    scaled = make_pipeline(StandardScaler(), FisherDiscriminant(**options)).fit(x, Y)
    expected = FisherDiscriminant(**options).fit(x, Y).predict_proba(x)
    assert_allclose(scaled.predict_proba(x), expected, atol=1e-8)


@pytest.mark.parametrize(("column_count", "n_components"), [(4, 3), (1, 2)])
def test_more_components_than_axes_is_an_error(column_count, n_components):
    x = X.iloc[:, :column_count]
    estimator = FisherDiscriminant(n_components=n_components)
    with pytest.raises(ValueError, match=f"more than the number of axes, {n_components - 1}"):
        estimator.fit(x, Y)
    with pytest.raises(ValueError, match="more than the number of axes"):
        estimator.partial_fit(x, Y).transform(x)
    assert estimator.set_params(n_components=1).fit_transform(x, Y).shape == (120, 1)
