"""The kernel discriminant, against direct implementations."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    align_signs,
    dump_model_json,
    make_blobs,
    make_noise,
    make_rings,
    predict_probabilities,
)
from numpy.testing import assert_allclose
from scipy import linalg
from scipy.spatial.distance import cdist

import fisher_cli
from fisher_cli.sampling import row_sample

KERNEL_OPTIONS = {"kernel": True, "bandwidth": 0.7, "ridge": 0.1, "landmarks": 100}


@pytest.mark.parametrize("class_count", [2, 4])
def test_scores_equal_mikas_when_every_row_is_a_landmark(class_count):
    """M a = λ (N + μK) a, with M and N as in Mika and others (1999), section 3."""
    rows = make_blobs(80, 3, class_count)
    new = make_blobs(30, 3, class_count, seed=1)
    x = rows.drop(columns="label").to_numpy()
    y = rows["label"].to_numpy()

    def compute_kernel(other):
        return np.exp(
            -(cdist(other, x, "seuclidean", V=x.var(axis=0, ddof=1)) ** 2) / 3 / (2 * 0.7**2)
        )

    k = compute_kernel(x)
    m = 0
    n = 0
    for name in set(y):
        class_kernel = k[:, y == name]
        size = (y == name).sum()
        m += size * np.outer(*[class_kernel.mean(axis=1) - k.mean(axis=1)] * 2)
        n += class_kernel @ (np.eye(size) - 1 / size) @ class_kernel.T
    alphas = linalg.eigh(m, n + 0.1 * k + 1e-12 * np.eye(80))[1][:, :-class_count:-1]
    expected = (compute_kernel(new.drop(columns="label").to_numpy()) - k.mean(axis=0)) @ alphas
    actual = fisher_cli.fit(rows, **KERNEL_OPTIONS).project(new).to_numpy()
    actual, expected = (a / np.linalg.norm(a, axis=0) for a in (actual, expected))
    assert_allclose(align_signs(actual, expected), expected, atol=1e-6)


def test_probabilities_are_invariant_to_units_and_order():
    rows = make_rings(200).assign(site=["a", "b"] * 100)
    other = rows.eval("x0 = 1e4 * x0 + 1e6").sample(frac=1, random_state=0).iloc[:, ::-1]
    actual = predict_probabilities(
        fisher_cli.fit(other, kernel=True, landmarks=60), other.sort_index()
    )
    expected = predict_probabilities(fisher_cli.fit(rows, kernel=True, landmarks=60), rows)
    assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.slow
def test_probabilities_and_typicality_are_calibrated_on_new_rows():
    model = fisher_cli.fit(make_rings(600, spread=0.5), kernel=True)
    new = make_rings(3000, 1, spread=0.5)
    actual = model.predict(new, typicality=True)
    accuracy = (actual["predicted"] == new["label"]).mean()
    assert actual["confidence"].mean() == pytest.approx(accuracy, abs=0.03)
    assert 0.02 < (actual["typicality"] < 0.05).mean() < 0.08
    outlier = model.predict(pd.DataFrame({"x0": [9.0], "x1": [0.0]}), typicality=True)
    assert outlier["typicality"][0] < 0.01


def test_probabilities_on_noise_are_near_the_priors():
    model = fisher_cli.fit(make_noise(200, 10), kernel=True)
    assert abs(predict_probabilities(model, make_noise(200, 10, seed=1)) - 0.5).mean() < 0.1


@pytest.mark.slow
def test_permutation_importance_ranks_the_informative_columns_first():
    rows = make_rings(400).assign(
        noise=np.random.default_rng(5).normal(size=400), site=list("aabb") * 100
    )
    model = dump_model_json(fisher_cli.fit(rows, kernel=True))
    importance = dict(zip(model["columns"], model["kernel"]["importance"], strict=True))
    assert (
        min(importance["x0"], importance["x1"])
        > 0.3
        > 5 * max(abs(importance["noise"]), abs(importance["site"]))
    )


def test_rows_outside_the_sample_contribute_to_the_fit(monkeypatch):
    monkeypatch.setattr(row_sample, "MAX_SAMPLE_ROWS", 300)
    rows = make_rings(3000, spread=0.5)
    model = fisher_cli.fit(rows, **KERNEL_OPTIONS | {"landmarks": 20})
    kernel = dump_model_json(model)["kernel"]
    x = rows[["x0", "x1"]].to_numpy()

    def compute_kernel(other):
        return np.exp(
            -(cdist(other, kernel["landmarks"], "seuclidean", V=x.var(axis=0, ddof=1)) ** 2)
            / 2
            / 0.98
        )

    k = compute_kernel(x) - compute_kernel(x).mean(axis=0)
    penalty = 0.1 * compute_kernel(kernel["landmarks"])
    expected = k @ np.linalg.solve(k.T @ k + penalty, k.T @ (rows["label"] == "c1"))
    assert np.corrcoef(model.project(rows)["LD1"], expected)[0, 1] > 1 - 1e-9
    assert len(dump_model_json(model)["held_out"]["classes"]) < 400


def test_a_singleton_class_is_predicted_and_a_missing_value_gets_the_mean():
    rows = pd.concat(
        [make_rings(150), pd.DataFrame({"x0": [6.0], "x1": [6.0], "label": "singleton"})]
    )
    model = fisher_cli.fit(rows, missing="fill", **KERNEL_OPTIONS)
    assert model.predict(rows.tail(1))["predicted"].item() == "singleton"
    actual = predict_probabilities(model, rows.assign(x0=np.nan))
    assert_allclose(actual, predict_probabilities(model, rows.assign(x0=rows["x0"].mean())))
