"""The decision rule: priors, costs, cutoffs, and one function for every command."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from helpers import fit_to_json, make_blobs, predict_probabilities, raises_code
from numpy.testing import assert_allclose

import fisher_cli
from fisher_cli.reporting.plots.plane import Plane
from fisher_cli.stats import solver
from fisher_cli.stats.classifier import Classifier
from fisher_cli.stats.discriminant import Discriminant


class NearestMean(Discriminant):
    name = "nearest-mean"

    def compute_log_likelihoods(self, classifier, x):
        return -((x - classifier.means[:, None]) ** 2).sum(axis=2)

    def marginalize(self, weights):
        return self


def test_equal_means_predict_the_class_with_the_largest_prior():
    frame = pd.DataFrame({"x": [-1, 1, -2, 2, 0], "label": list("aabbb")})
    assert set(fisher_cli.fit(frame).predict(frame)["predicted"]) == {"b"}


def test_costs_select_the_class_with_the_lowest_expected_cost():
    frame = make_blobs(300, separation=0.4)
    model = fisher_cli.fit(frame, cost={("c0", "c1"): 4, ("c2", "c0"): 0.2})
    actual = predict_probabilities(model, frame)
    expected_indices = (actual @ np.array([[0, 4, 1], [1, 0, 1], [0.2, 1, 0]])).argmin(axis=1)
    assert model.predict(frame)["predicted"].tolist() == [f"c{k}" for k in expected_indices]
    assert (expected_indices != actual.argmax(axis=1)).any()
    assert_allclose(actual, predict_probabilities(fisher_cli.fit(frame), frame))


def test_class_names_in_priors_and_costs_may_contain_delimiters():
    frame = make_blobs(classes=2).replace({"c0": "<=50K, a:b", "c1": ">50K"})
    model = fit_to_json(frame, priors="<=50K, a:b=0.25,>50K=0.75", cost=["<=50K, a:b:>50K=3"])
    assert (model["priors"], model["costs"]) == ([0.25, 0.75], [[0, 3], [1, 0]])


def test_cutoff_and_min_confidence_apply_to_the_probabilities():
    frame = make_blobs(200, classes=2, separation=0.5)
    model = fisher_cli.fit(frame)
    actual = model.predict(frame, probabilities=True, cutoff="c0=0.2")
    assert ((actual["predicted"] == "c0") == (actual["p_c0"] > 0.2)).all()
    assert_allclose(
        actual["confidence"], np.where(actual["p_c0"] > 0.2, actual["p_c0"], actual["p_c1"])
    )
    actual = model.predict(frame, min_confidence=0.8)
    assert (actual["predicted"].isna() == (actual["confidence"] < 0.8)).all()


@pytest.mark.parametrize("class_count", [2, 3])
def test_predict_evaluate_and_plots_use_the_same_decision_function(class_count):
    frame = make_blobs(60, 2, class_count, separation=5)
    model = fisher_cli.fit(frame)

    def select_last_class(self, x, log_posteriors):
        return np.arange(class_count, dtype=float)[:, None].repeat(len(x), axis=1)

    with mock.patch.object(Classifier, "decision_function", select_last_class):
        assert set(model.predict(frame)["predicted"]) == {model.classes[-1]}
        for options in ({}, {"loo": True}, {"model": model}):
            assert fisher_cli.evaluate(frame, **options)["accuracy"] == 1 / class_count
        x = frame[model.features].to_numpy()
        decision_values = Plane.from_rows(model.fitted_model, x).decision_function(x)
        assert (decision_values.argmax(axis=0) == class_count - 1).all()


@pytest.mark.parametrize("class_count", [2, 3])
def test_a_new_discriminant_needs_only_its_likelihoods(class_count):
    frame = make_blobs(90, 3, class_count, separation=0.6)
    x = frame.drop(columns="label")
    means = x.groupby(frame["label"]).mean()
    nearest = means.index[((x.to_numpy()[:, None] - means.to_numpy()) ** 2).sum(2).argmin(1)]
    with mock.patch.object(solver, "_build_discriminant", lambda *_: NearestMean()):
        model = fisher_cli.fit(frame)
        scores = fisher_cli.evaluate(frame)
    assert model.predict(frame)["predicted"].tolist() == list(nearest)
    assert scores["log_loss"] != fisher_cli.evaluate(frame)["log_loss"]
    assert "a nearest-mean model does not classify by them" in model.explain(full=True)
    with raises_code("sql-nonlinear-model", fisher_cli.DataError):
        model.explain("sql")
