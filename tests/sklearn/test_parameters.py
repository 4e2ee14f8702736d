"""The parameters of `FisherDiscriminant`: their declarations, effects and recovery from a file."""

import inspect

import numpy as np
import pytest
from helpers import make_blobs
from numpy.testing import assert_allclose
from sklearn.base import clone

import fisher_cli
from fisher_cli.options import FitOptions
from fisher_cli.options.estimator import ESTIMATOR_DECLARATIONS
from fisher_cli.options.keywords import EstimatorKeywords
from fisher_cli.sklearn import FisherDiscriminant

FRAME = make_blobs(classes=2)
X = FRAME.drop(columns="label")
Y = FRAME.label


def test_parameters_are_the_declared_options():
    names = ESTIMATOR_DECLARATIONS.keys()
    assert FitOptions.declarations.keys() <= names
    assert FisherDiscriminant().get_params().keys() == names
    assert inspect.signature(FisherDiscriminant).parameters.keys() == names
    assert EstimatorKeywords.__optional_keys__ == names


def test_signature_and_docstring_have_the_declared_defaults():
    parameters = inspect.signature(FisherDiscriminant).parameters
    for name, actual in FisherDiscriminant().get_params().items():
        declaration = ESTIMATOR_DECLARATIONS[name]
        expected = None if declaration.default == () else declaration.default
        assert actual == parameters[name].default == expected
        assert parameters[name].kind == inspect.Parameter.KEYWORD_ONLY
        entry = f"\n{name} : {declaration.python_type}, default {expected!r}\n"
        assert entry in FisherDiscriminant.__doc__


def test_repr_shows_only_non_default_parameters():
    assert repr(FisherDiscriminant(pca=2, seed=0)) == "FisherDiscriminant(pca=2)"


def test_unknown_parameter_raises_type_error():
    with pytest.raises(TypeError, match="unexpected keyword argument 'solver'"):
        FisherDiscriminant(solver="svd")


def test_subclass_with_its_own_parameters_can_be_cloned():
    class ShrunkDiscriminant(FisherDiscriminant):
        def __init__(self, shrinkage=0.5):
            super().__init__(shrinkage=shrinkage)

    estimator = clone(ShrunkDiscriminant(0.25))
    assert estimator.get_params() == {"shrinkage": 0.25}
    assert estimator.fit(X, Y).model_.shrinkage == 0.25


@pytest.mark.parametrize(
    ("parameters", "expected_text"),
    [
        ({"shrinkage": 2}, "`shrinkage` expects 'auto' or a number from 0 to 1, not 2"),
        ({"missing": "skip"}, "`missing` expects 'fill' or 'error', not 'skip'"),
        ({"n_components": 0}, "`n_components` expects an integer of 1 or more"),
        ({"jobs": -2}, "`jobs` expects an integer of 1 or more"),
        ({"priors": [1.0]}, "`priors` needs a value for each of the 2 classes"),
        ({"pca": 5}, "`pca` is more than the 4 feature"),
        ({"kernel": True, "quadratic": True}, "kernel=True cannot be combined with quadratic=True"),
    ],
)
def test_invalid_parameter_raises_value_error_in_fit(parameters, expected_text):
    estimator = FisherDiscriminant(**parameters)
    with pytest.raises(ValueError, match=expected_text):
        estimator.fit(X, Y)


def test_list_of_priors_follows_the_order_of_classes():
    estimator = FisherDiscriminant(priors=[0.2, 0.8], jobs=-1).fit(X, Y.map({"c0": 10, "c1": 9}))
    assert estimator.classes_.tolist() == [9, 10]
    assert_allclose(estimator.priors_, [0.2, 0.8])


@pytest.mark.parametrize(
    "parameters",
    [
        {"priors": {"c0": 0.25, "c1": 0.75}},
        {"calibration": "always"},
        {"threshold": 0.01},
        {"cutoff": {"c0": 0.25}},
        {"log": ["size"], "categorical": ["site"]},
        {"missing": "fill", "na": ["-99"], "column_na": {"site": ["3"]}},
    ],
    ids=str,
)
def test_loaded_estimator_has_the_parameters_of_its_model(parameters):
    x = X.assign(size=np.exp(X.x0 * X.x1 / 9), site=[1, 2, 3] * 30)
    model = fisher_cli.fit(x.assign(label=Y), **parameters)
    model.save("model.json")
    loaded = FisherDiscriminant.load("model.json")
    assert {name: getattr(loaded, name) for name in parameters} == parameters
    expected = model.predict(x, probabilities=True)[["p_c0", "p_c1"]]
    assert_allclose(clone(loaded).fit(x, Y).predict_proba(x), expected, atol=1e-9)
