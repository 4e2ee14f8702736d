"""Fisher's direction and the thresholds, against their formulas."""

import numpy as np
import pandas as pd
import pytest
from helpers import fit_to_json, make_blobs, predict_probabilities
from numpy.testing import assert_allclose

import fisher_cli


def test_covariance_is_unbiased():
    frame = pd.DataFrame({"x": [-1, 0, 1, 1, 2, 3], "label": list("aaabbb")})
    actual = predict_probabilities(
        fisher_cli.fit(frame, calibration="none"), pd.DataFrame({"x": [0]})
    )
    assert actual[0, 0] == pytest.approx(1 / (1 + np.exp(-2)))


def test_positive_only_negates_the_direction():
    frame = make_blobs(classes=2)
    default = fisher_cli.fit(frame)
    negated = fisher_cli.fit(frame, positive="c0")
    assert_allclose(negated.w, -default.w)
    assert_allclose(negated.project(frame), -default.project(frame))
    assert negated.predict(frame)["predicted"].equals(default.predict(frame)["predicted"])


def test_threshold_changes_the_class_but_not_the_probabilities():
    frame = make_blobs(classes=2)
    default = fisher_cli.fit(frame)
    thresholded = fisher_cli.fit(frame, threshold=0.02)
    is_above = thresholded.project(frame)["projection"] > 0.02
    assert ((thresholded.predict(frame)["predicted"] == "c1") == is_above).all()
    assert not thresholded.predict(frame)["predicted"].equals(default.predict(frame)["predicted"])
    assert_allclose(
        predict_probabilities(thresholded, frame), predict_probabilities(default, frame)
    )


@pytest.mark.parametrize(("positive", "negative"), [("a", "b"), ("b", "a")])
def test_a_tie_predicts_the_negative_class(positive, negative):
    frame = pd.DataFrame({"x": [-3, -1, 1, 3], "label": list("aabb")})
    model = fisher_cli.fit(frame, positive=positive)
    assert model.predict(pd.DataFrame({"x": [0]}))["predicted"][0] == negative


def test_priors_change_neither_scatter_nor_axes():
    default, weighted = (
        fit_to_json(make_blobs(100), priors=p)
        for p in ("proportional", {"c0": 0.8, "c1": 0.1, "c2": 0.1})
    )
    assert (default["axes"], default["within_scatter"]) == (
        weighted["axes"],
        weighted["within_scatter"],
    )
    assert weighted["priors"] == [0.8, 0.1, 0.1]
