"""Folds depend only on the rows, and keep dependent rows together to prevent leakage."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from helpers import force_block_size, make_blobs, make_noise, raises_code, write_file
from numpy.testing import assert_allclose

import fisher_cli
from fisher_cli.sampling import splitters


def make_replicates(sample_count=60, replicate_count=4):
    """Return noise that is measured several times for each sample."""
    frame = make_noise(sample_count, 25).loc[np.arange(sample_count).repeat(replicate_count)]
    frame.iloc[:, :-1] += np.random.default_rng(1).normal(0, 0.01, (len(frame), 25))
    return frame.assign(sample=frame.index * 13 + 100).sample(frac=1, random_state=0)


def assert_same_scores(actual, expected):
    assert actual["confusion"] == expected["confusion"]
    assert_allclose(actual["log_loss"], expected["log_loss"], rtol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("max_stratified_rows", [50, 50_000])
@pytest.mark.parametrize("grouped", [False, True])
def test_order_dialect_and_container_change_no_fold(max_stratified_rows, grouped):
    frame = make_blobs(300, separation=0.5).round(3).assign(site=list("abc") * 100)
    if grouped:
        frame["patient_id"] = np.arange(300) // 5
    shuffled = frame.sample(frac=1, random_state=0).iloc[:, ::-1]
    with mock.patch.object(splitters, "MAX_STRATIFIED_ROWS", max_stratified_rows):
        expected = fisher_cli.evaluate(frame)
        with force_block_size(700):
            path = write_file("data.csv", shuffled.to_csv(index=False, sep=";", decimal=","))
            assert_same_scores(fisher_cli.evaluate(path), expected)
        assert fisher_cli.evaluate(frame, seed=1)["log_loss"] != expected["log_loss"]


def test_units_and_names_change_no_fold():
    frame = make_blobs(200, separation=0.5)
    scaled = frame.assign(x0=frame["x0"] * 2.54 + 32).rename(columns={"x0": "z", "x3": "A"})
    assert_same_scores(fisher_cli.evaluate(scaled), fisher_cli.evaluate(frame))


@pytest.mark.slow
@pytest.mark.parametrize("max_stratified_rows", [20, 50_000])
def test_duplicate_rows_share_a_fold(max_stratified_rows):
    frame = make_noise(100, 35)
    with mock.patch.object(splitters, "MAX_STRATIFIED_ROWS", max_stratified_rows):
        once = fisher_cli.evaluate(frame)
        twice = fisher_cli.evaluate([frame, frame])
    assert abs(twice["accuracy"] - once["accuracy"]) < 0.03


def test_duplicate_rows_do_not_narrow_the_interval():
    frame = make_blobs(100, 3, 2, separation=0.5)
    once, many = (fisher_cli.evaluate([frame] * n)["accuracy_interval"] for n in (1, 4))
    assert_allclose(np.ptp(many), np.ptp(once), rtol=0.1)


def test_leave_one_out_leaves_out_a_row_with_its_duplicates():
    frame = make_noise(100, 35)
    scores = fisher_cli.evaluate([frame, frame], loo=True)
    once = fisher_cli.evaluate(frame, loo=True)
    assert scores["confusion"] == (2 * np.array(once["confusion"])).tolist()
    assert (scores["sampling_units"], scores["notes"]) == (100, [])
    assert_allclose(scores["accuracy_interval"], once["accuracy_interval"], atol=0.005)


def test_duplicate_rows_of_discrete_features_get_independent_folds():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(0, 2, (400, 2)), columns=["a", "b"])
    frame["label"] = np.where(frame["a"] ^ (random.random(400) < 0.2), "yes", "no")
    scores = fisher_cli.evaluate(frame)
    assert scores["accuracy"] == ((frame["label"] == "yes") == frame["a"]).mean()


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"exclude": "sample"}])
def test_an_identifier_that_repeats_is_the_group(options):
    frame = make_replicates()
    scores = fisher_cli.evaluate(frame, **options)
    assert "identifier 'sample' repeat" in scores["notes"][0]
    assert_same_scores(scores, fisher_cli.evaluate(frame, group="sample"))
    assert scores["accuracy"] < 0.65


@pytest.mark.parametrize("option", ["no_group", "blocked"])
def test_split_options_override_the_inferred_group(option):
    scores = fisher_cli.evaluate(make_replicates(), **{option: True})
    assert "grouped" not in scores["method"]
    assert scores["accuracy"] > 0.65


@pytest.mark.parametrize("folds", [2, 5])
def test_a_numeric_threshold_is_rescaled_for_each_fold(folds):
    frame = make_blobs(400, 3, 2, separation=1)
    frame["x0"] += 100
    threshold = fisher_cli.fit(frame).threshold
    actual = fisher_cli.evaluate(frame, threshold=threshold, folds=folds)
    assert actual["confusion"] == fisher_cli.evaluate(frame, folds=folds)["confusion"]


def test_fractional_weights_count_as_kishs_effective_rows():
    frame = make_noise(200, 12)
    weights = np.random.default_rng(0).uniform(500, 9000, 200)
    effective_row_count = weights.sum() ** 2 / (weights**2).sum()
    scores = fisher_cli.evaluate(frame.assign(w=weights), weights="w")
    assert_allclose(scores["rows"], effective_row_count)
    assert np.ptp(scores["accuracy_interval"]) > 0.13
    large, small = (fisher_cli.fit(frame.assign(w=weights * s), weights="w") for s in (1, 1e-4))
    assert_allclose(large.w, small.w)
    with raises_code("no-features-selected", fisher_cli.DataError):
        fisher_cli.fit(
            frame.assign(w=weights)[["x0", "x1", "label", "w"]], weights="w", stepwise=True
        )


def test_auc_ranks_rows_whose_probabilities_are_all_one():
    rows = pd.DataFrame({"x": [0, 0.1, 0.2, 5, 5.1, 5.2], "label": list("aaabbb")})
    model = fisher_cli.fit(rows, calibration="none")
    distant_rows = pd.DataFrame({"x": [6, 7, 8, 9], "label": list("aabb")})
    assert (model.predict(distant_rows)["confidence"] == 1).all()
    assert fisher_cli.evaluate(distant_rows, model=model)["auc"] == 1


def test_the_baseline_comparison_uses_the_models_objective():
    frame = make_blobs(3000, 2, 2, separation=0).assign(label=["rare"] * 150 + ["common"] * 2850)
    frame.loc[:149, "x1"] += 1.5
    scores = fisher_cli.evaluate(frame, priors="equal")
    assert scores["accuracy"] < scores["baseline"]
    assert (scores["aim"], scores["beats_baseline"]) == ("balanced_accuracy", True)
    assert not fisher_cli.evaluate(make_noise(), priors="equal")["beats_baseline"]


def test_an_oversampled_class_does_not_inflate_the_accuracy():
    frame = make_noise(420, 40).assign(label=["rare"] * 20 + ["common"] * 400)
    assert fisher_cli.evaluate([frame, *[frame[:20]] * 19])["balanced_accuracy"] < 0.6


@pytest.mark.slow
@pytest.mark.parametrize(("name", "sample_count"), [("cage", 40), ("subject", 10)])
def test_integers_nested_in_the_classes_are_groups(name, sample_count):
    frame = make_replicates(sample_count).rename(columns={"sample": name})
    frame[name] = (frame[name] - 100) // 13
    assert f"identifier '{name}' repeat" in fisher_cli.evaluate(frame)["notes"][0]


@pytest.mark.slow
def test_one_repeated_identifier_does_not_split_duplicate_rows():
    frame = pd.concat([make_noise(100, 35)] * 2)
    scores = fisher_cli.evaluate(frame.assign(order_id=[0, *range(199)]))
    assert scores["confusion"] == fisher_cli.evaluate(frame)["confusion"]


@pytest.mark.parametrize("seed", range(4))
def test_groups_of_a_rare_class_go_to_different_folds(seed):
    frame = make_blobs(120, 2, 2).assign(
        label=["rare"] * 8 + ["common"] * 112, farm=np.arange(120) // 4
    )
    assert not fisher_cli.evaluate(frame, group="farm", folds=2, seed=seed)["notes"]
