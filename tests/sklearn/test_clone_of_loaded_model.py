"""A clone of a loaded estimator has the options that its model was fitted with."""

import numpy as np
import pytest
from helpers import dump_model_json, make_blobs
from numpy.testing import assert_allclose
from sklearn.base import clone

import fisher_cli
from fisher_cli.sklearn import FisherDiscriminant


def test_clone_keeps_transforms_and_categorical_columns():
    frame = make_blobs(200, 2, 2)
    frame = frame.assign(x0=np.exp(frame.x0), zip=[10, 20, 30, 40] * 50)
    model = fisher_cli.fit(frame, log="x0", categorical="zip")
    model.save("model.json")
    estimator = clone(FisherDiscriminant.load("model.json"))
    estimator.fit(frame.drop(columns="label"), frame.label)
    actual = dump_model_json(estimator.model_)
    expected = dump_model_json(model)
    assert actual["features"] == expected["features"]
    assert_allclose(actual["w"], expected["w"])


@pytest.mark.parametrize(
    "options", [{"quadratic": True}, {"calibration": "none"}, {"shrinkage": 0}]
)
def test_clone_of_a_model_with_few_rows_gives_the_same_probabilities(options):
    frame = make_blobs(16, 10, 2)
    x = frame.drop(columns="label")
    fisher_cli.fit(frame, **options).save("model.json")
    loaded = FisherDiscriminant.load("model.json")
    assert_allclose(clone(loaded).fit(x, frame.label).predict_proba(x), loaded.predict_proba(x))
