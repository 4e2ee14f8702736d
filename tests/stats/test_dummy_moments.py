"""Moments from level counts equal the moments of explicit dummy variables."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from helpers import fit_to_json, make_blobs, predict_probabilities
from numpy.testing import assert_allclose

import fisher_cli
from fisher_cli.model import labelled_moments


@pytest.fixture
def towns():
    """Rows with too many levels for class scatters, which would disable level counting."""
    random = np.random.default_rng(0)
    frame = make_blobs(1500, 3)
    frame.insert(1, "town", [f"t{n}" for n in random.integers(150, size=1500)])
    return frame.assign(job=random.choice(list("abc"), 1500), w=random.uniform(0.1, 3, 1500))


@pytest.fixture
def counting_spy(monkeypatch):
    spy = mock.Mock(wraps=labelled_moments.compute_dummy_moments)
    monkeypatch.setattr(labelled_moments, "compute_dummy_moments", spy)
    return spy


@pytest.mark.parametrize("numeric_columns", [[], ["x0", "x1", "x2"]])
def test_moments_equal_those_of_explicit_dummy_variables(towns, numeric_columns, counting_spy):
    model = fit_to_json(towns, label="label", columns=["town", "job", *numeric_columns])
    assert counting_spy.called
    x = pd.get_dummies(towns.drop(columns="label"), prefix_sep="=", dtype=float)[model["features"]]
    means = x.groupby(towns.label).mean()
    deviations = x.to_numpy() - means.loc[towns.label].to_numpy()
    assert_allclose(model["means"], means, atol=1e-14)
    assert_allclose(model["within_scatter"], deviations.T @ deviations, atol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"quadratic": True, "shrinkage": 0.2}])
def test_level_counting_equals_matrix_products_with_weights_nesting_and_leakage(
    towns, options, counting_spy, monkeypatch
):
    towns["town"] = towns.town.where(towns.label != "c2", "own")
    towns["region"] = towns.town.str[:2]
    options = options | {"label": "label", "weights": "w", "trust": "*", "log1p": "x0"}
    towns["x0"] = towns.x0.abs()
    actual = fisher_cli.fit(towns, **options)
    assert counting_spy.called == ("quadratic" not in options)
    monkeypatch.setattr(labelled_moments, "_should_count_levels", lambda *_: False)
    expected = fisher_cli.fit(towns, **options)
    assert_allclose(
        predict_probabilities(actual, towns), predict_probabilities(expected, towns), atol=1e-6
    )
    assert actual.fitted_model.diagnostics.rank == expected.fitted_model.diagnostics.rank
