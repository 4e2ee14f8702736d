"""The contributions of columns to a prediction."""

import numpy as np
import pytest
from helpers import make_blobs, predict_probabilities
from numpy.testing import assert_allclose

import fisher_cli
from fisher_cli.model.reasons import compute_contributions


@pytest.mark.parametrize("quadratic", [False, True])
def test_contributions_of_a_calibrated_model_use_its_unsmoothed_log_odds(quadratic):
    frame = make_blobs(20, 3, 2, separation=0.5)
    model = fisher_cli.fit(frame, quadratic=quadratic)
    uncalibrated = fisher_cli.fit(frame, quadratic=quadratic, calibration="none")
    calibration = model.fitted_model.classifier.calibration
    assert calibration.smoothing > 0

    def compute_log_odds(rows):
        probabilities = predict_probabilities(uncalibrated, rows, trust="*")
        return calibration.scale * np.log(probabilities[:, 1] / probabilities[:, 0])

    log_odds = compute_log_odds(frame)
    expected = [
        np.sign(log_odds)
        * (log_odds - compute_log_odds(frame.assign(**{name: frame[name].mean()})))
        for name in model.features
    ]
    actual = compute_contributions(model.fitted_model, frame[model.features].to_numpy())
    assert_allclose(actual.T, expected, atol=1e-8)
