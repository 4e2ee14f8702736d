"""Properties of a model, and the changes of input that must not affect it."""

import numpy as np
import pandas as pd
import pytest
from helpers import fit_to_json, force_block_size, make_blobs, predict_probabilities, write_file
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fisher_cli

pytestmark = pytest.mark.slow

seeds = st.integers(0, 10_000)


frames = st.builds(make_blobs, st.integers(40, 120), st.integers(2, 6), st.integers(2, 4), seeds)


fit_options = st.sampled_from([{}, {"shrinkage": "auto"}, {"quadratic": True}, {"pca": 2}])


def drop_label(frame):
    return frame.drop(columns="label")


@given(frames, seeds, fit_options)
def test_predictions_are_invariant_to_units_and_order(frame, seed, options):
    random = np.random.default_rng(seed)
    feature_count = frame.shape[1] - 1
    scale = 10.0 ** random.integers(-9, 10, feature_count) * random.choice([-1, 1], feature_count)
    if (scale < 0).any():  # a sign change reorders the rows, and so the inner folds
        options = options | {"calibration": "none"}
    transformed = ((drop_label(frame) + random.normal(0, 1000, feature_count)) * scale).assign(
        label=frame["label"]
    )
    transformed = transformed.sample(frac=1, random_state=seed).sample(
        frac=1, axis=1, random_state=seed
    )
    expected = fisher_cli.fit(frame, **options).predict(frame)
    actual = fisher_cli.fit(transformed, **options).predict(transformed).sort_index()
    assert actual["predicted"].tolist() == expected["predicted"].tolist()
    assert_allclose(actual["confidence"], expected["confidence"], atol=1e-8)


@given(frames, st.integers(20, 3000), fit_options)
def test_block_size_changes_only_rounding(frame, block_size, options):
    frame = frame.assign(site=np.resize(["north", "south", "east", "east", "west"], len(frame)))
    path = write_file("data.csv", frame.sort_values(["label", "site"], ascending=False))
    expected = fisher_cli.fit(frame, **options)
    with force_block_size(block_size):
        actual = fisher_cli.fit(path, **options)
    assert actual.features == expected.features
    assert_allclose(actual.means, expected.means, atol=1e-12)
    assert_allclose(
        predict_probabilities(actual, frame), predict_probabilities(expected, frame), atol=1e-9
    )


@given(st.builds(make_blobs, st.integers(20, 80), st.integers(2, 6), st.just(2), seeds), seeds)
def test_no_direction_has_a_larger_criterion(frame, seed):
    model = fit_to_json(frame)
    random = np.random.default_rng(seed)
    w = np.array(model["w"])
    scatter = np.array(model["within_scatter"])
    directions = w + random.normal(size=(200, len(w))) * np.geomspace(1e-4, 10, 200)[:, None]
    mean_difference = np.diff(model["means"], axis=0)[0]
    criteria = (directions @ mean_difference) ** 2 / (directions @ scatter * directions).sum(axis=1)
    assert criteria.max() <= model["criterion"] * (1 + 1e-12)


@given(frames)
def test_scores_are_whitened_centered_and_signed(frame):
    scores = fisher_cli.fit(frame).project(frame).filter(like="LD")
    centroids = scores.groupby(frame["label"]).mean()
    residuals = (scores - centroids.loc[frame["label"]].to_numpy()).to_numpy()
    assert_allclose(
        residuals.T @ residuals / (len(frame) - len(centroids)), np.eye(scores.shape[1]), atol=1e-9
    )
    assert_allclose(scores.mean(), 0, atol=1e-9)
    assert (centroids.iloc[0] < 0).all()


@given(frames, seeds, fit_options)
def test_integer_weights_equal_duplicate_rows(frame, seed, options):
    weights = np.random.default_rng(seed).integers(0, 4, len(frame))
    weighted = fisher_cli.fit(frame.assign(n=weights), weights="n", **options)
    repeated = fisher_cli.fit(frame.loc[frame.index.repeat(weights)], **options)
    assert_allclose(
        predict_probabilities(weighted, frame), predict_probabilities(repeated, frame), atol=1e-7
    )


@given(frames, st.booleans())
def test_full_rank_pca_changes_no_prediction(frame, quadratic):
    feature_count = frame.shape[1] - 1
    expected = predict_probabilities(fisher_cli.fit(frame, quadratic=quadratic), frame)
    # With a duplicate column, PCA drops a dimension but still keeps the full rank.
    for data in (frame, frame.assign(copy=frame["x0"] * 3)):
        model = fisher_cli.fit(data, pca=feature_count, quadratic=quadratic)
        assert_allclose(predict_probabilities(model, data), expected, atol=1e-8)


def test_merging_blocks_is_accurate_with_an_offset_of_a_billion():
    frame = make_blobs(3000, 2, 2)
    path = write_file("far.csv", frame.assign(x0=frame["x0"] + 1e9))
    with force_block_size(2000):
        assert_allclose(fisher_cli.fit(path).w, fisher_cli.fit(frame).w, rtol=1e-5)


def test_a_row_far_from_every_class_has_finite_probabilities():
    outlier = pd.DataFrame([[1e90, -1e90, 0, 1]], columns=drop_label(make_blobs()).columns)
    for quadratic in (False, True):
        model = fisher_cli.fit(make_blobs(), quadratic=quadratic)
        assert predict_probabilities(model, outlier).sum() == 1
