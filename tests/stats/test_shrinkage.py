"""Selecting the shrinkage on held-out rows."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_blobs
from numpy.testing import assert_allclose

import fisher_cli
from fisher_cli.stats.hyperparameters import Hyperparameters
from fisher_cli.stats.moments import Moments
from fisher_cli.stats.shrinkage import SHRINKAGE_GRID, compute_shrinkage_path
from fisher_cli.stats.solver import PriorsAndCosts, solve


@pytest.mark.parametrize("n_components", [None, 12])
def test_the_shrinkage_path_equals_solving_for_each_value(n_components):
    frame = make_blobs(30, 40)
    x = frame.iloc[:, :40].to_numpy(copy=True)
    labels = pd.factorize(frame.label)[0]
    x[:, 0] = 7
    x[:, 1] = x[:, 2]
    moments = Moments.from_rows(x[:20], labels[:20], 3, None, False)
    priors = PriorsAndCosts(np.full(3, 1 / 3), None, 1)
    solution = solve(moments, priors, Hyperparameters(n_components=n_components))
    for shrinkage, actual in zip(
        SHRINKAGE_GRID, compute_shrinkage_path(solution, x[20:]), strict=True
    ):
        fixed = Hyperparameters(n_components=n_components, shrinkage=float(shrinkage))
        expected = solve(moments, priors, fixed).classifier.compute_log_posteriors(x[20:])
        assert_allclose(actual - actual[0], expected - expected[0], rtol=1e-6)


def test_spectra_with_a_weak_signal_get_little_shrinkage():
    random = np.random.default_rng(0)
    axis = np.linspace(0, 1, 120)
    labels = np.arange(80) % 2
    baselines = random.normal(size=(80, 12)) @ np.cos(np.pi * np.outer(np.arange(12), axis))
    peaks = 0.02 * np.outer(labels, np.exp(-(((axis - 0.5) / 0.03) ** 2)))
    frame = pd.DataFrame(baselines + peaks + random.normal(0, 0.002, (80, 120))).add_prefix("w")
    assert fisher_cli.fit(frame.assign(label=labels)).shrinkage <= 0.01
    assert fisher_cli.evaluate(frame.assign(label=labels))["accuracy"] > 0.97
