"""The closed form of leave-one-out cross-validation, against refitting."""

import numpy as np
import pytest
from helpers import make_blobs
from numpy.testing import assert_allclose

from fisher_cli.stats.hyperparameters import Hyperparameters
from fisher_cli.stats.leave_one_out import compute_downdated_log_likelihoods
from fisher_cli.stats.moments import Moments
from fisher_cli.stats.solver import PriorsAndCosts, solve


def solve_rows(x, labels, weights):
    moments = Moments.from_rows(x, labels, 3, weights, by_class=False)
    priors = PriorsAndCosts(np.full(3, 1 / 3), None, 1)
    return solve(moments, priors, Hyperparameters(calibration="none"))


@pytest.mark.parametrize("weights", [np.ones(30), np.arange(30) % 4 + 1.0, np.linspace(0.2, 3, 30)])
def test_downdating_equals_refitting_without_each_row(weights):
    frame = make_blobs(30, 3)
    x = frame.drop(columns="label").to_numpy()
    labels = frame["label"].factorize()[0]
    solution = solve_rows(x, labels, weights)
    scaled_weights = weights * solution.moments.total_weight / weights.sum()
    actual, is_valid = compute_downdated_log_likelihoods(solution, x, labels, scaled_weights)
    assert is_valid.all()
    for index in range(len(x)):
        is_training = np.arange(len(x)) != index
        refitted = solve_rows(x[is_training], labels[is_training], weights[is_training])
        expected = refitted.classifier.compute_log_posteriors(x[[index]])[:, 0]
        assert_allclose(np.diff(actual[:, index]), np.diff(expected), atol=1e-9)
