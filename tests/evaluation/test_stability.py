"""Feature selection as `evaluate` and `report` judge it: no leakage, and only stable names."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import IRIS, make_blobs, make_markers, run_fisher, write_file

import fisher_cli

PLANTED_NAMES = {f"x{j}" for j in range(10)}


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"select": 20}, {"max_features": 5}, {"pls": 3}])
def test_noise_scores_chance_and_has_no_stable_feature(options):
    results = [
        fisher_cli.evaluate(make_markers(60, 2_000, 0, seed), **options) for seed in range(5)
    ]
    assert np.mean([result["accuracy"] for result in results]) == pytest.approx(0.5, abs=0.1)
    assert not any(result.get("stable_features") for result in results)


def test_planted_markers_are_the_stable_features():
    result = fisher_cli.evaluate(make_markers(100, 5_000, 1.5), select=20)
    assert set(result["stable_features"]) == PLANTED_NAMES
    table = result.tables()["stability"]
    assert table.frequency.sum() == pytest.approx(20)
    assert table.selected.sum() == 20


def test_a_feature_that_must_be_selected_is_not_stable_for_that_reason():
    result = fisher_cli.evaluate(make_markers(60, 6, 0), select=6)
    assert {each["frequency"] for each in result["stability"]["features"]} == {1}
    assert result["stable_features"] == []


def test_replicates_do_not_make_noise_stable():
    frame = make_markers(24, 500, 0).assign(patient=[f"p{j}" for j in range(24)])
    frame = pd.concat([frame] * 5, ignore_index=True)
    frame.iloc[:, :500] += np.random.default_rng(1).normal(0, 0.05, (120, 500))
    assert fisher_cli.evaluate(frame, select=10, group="patient")["stable_features"] == []
    assert fisher_cli.evaluate(frame, select=10, exclude="patient", no_group=True)[
        "stable_features"
    ]


def test_a_stepwise_feature_with_no_univariate_difference_can_be_stable():
    random = np.random.default_rng(0)
    labels = np.arange(200) % 2
    baseline = random.normal(size=100).repeat(2)
    outcome = baseline + labels + random.normal(0, 0.3, 200)
    frame = pd.DataFrame({"baseline": baseline, "outcome": outcome, "label": labels})
    result = fisher_cli.evaluate(frame, stepwise=True)
    assert set(result["stable_features"]) == {"baseline", "outcome"}
    assert result.tables()["stability"].q["baseline"] > 0.9


def test_a_table_of_counts_is_resampled_by_observation():
    cells = [(a, b, k, 100 + 200 * (a == k)) for a in (0, 1) for b in (0, 1) for k in (0, 1)]
    frame = pd.DataFrame(cells, columns=["a", "b", "label", "n"])
    table = fisher_cli.evaluate(frame, select=1, weights="n").tables()["stability"]
    assert table.frequency.to_dict() == {"a": 1}


def test_q_values_count_the_rejected_candidates():
    frame = make_markers(40, 300, 1.5)
    expected = fisher_cli.fit(frame).tables()["univariate"].q
    fisher_cli.fit(frame, select=15).save("model.json")
    actual = fisher_cli.load("model.json").tables()["univariate"].q
    np.testing.assert_allclose(actual, expected[actual.index])
    stability = fisher_cli.evaluate(frame, select=15).tables()["stability"]
    np.testing.assert_allclose(stability.q, expected[stability.index])


def test_a_model_that_selects_nothing_has_no_stability():
    assert "stability" not in fisher_cli.evaluate(make_blobs(), pca=2)


def test_the_result_does_not_depend_on_the_thread_count():
    path = write_file("markers.csv", make_markers(40, 300, 1.5))
    first, second = (
        run_fisher("evaluate", path, "--select", "5,20", "--json", "--jobs", jobs).data
        for jobs in (1, 2)
    )
    assert first == second


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--select", "--max-features"])
def test_the_headline_of_a_report_names_only_stable_features(flag):
    path = write_file("markers.csv", make_markers(60, 1_000, 1.5))
    stable_names = run_fisher("evaluate", path, flag, 15, "--json").json["stable_features"]
    run_fisher("report", path, flag, 15, "-o", "report.md")
    headline = Path("report.md").read_text().partition("## The data as read")[0]
    assert set(re.findall(r"'(x\d+)'", headline)) == set(stable_names)
    assert "relies most" not in headline
    assert Path("report-selection.png").stat().st_size

    run_fisher(
        "report", write_file("noise.csv", make_markers(60, 1_000, 0)), flag, 15, "-o", "n.md"
    )
    assert "none is stable" in Path("n.md").read_text().partition("## The data as read")[0]


def test_evaluate_prints_the_frequencies():
    text = " ".join(run_fisher("evaluate", IRIS, "--select", 2).text.split())
    assert re.search(r"petal_length stable (9\d|100)%", text)


@pytest.mark.slow
@pytest.mark.parametrize(("row_count", "small_class_count"), [(46, 6), (15, 3)])
def test_sparse_noise_with_a_small_class_has_no_stable_feature(row_count, small_class_count):
    significant_count = 0
    for seed in range(4):
        counts = np.random.default_rng(seed).poisson(0.15, (row_count, 2_000))
        frame = pd.DataFrame(counts).assign(
            label=np.arange(row_count) >= row_count - small_class_count
        )
        result = fisher_cli.evaluate(frame, select=20, folds=3)
        assert result["stable_features"] == []
        significant_count += (result.tables()["stability"].q <= 0.01).sum()
    assert significant_count  # the F test alone would have passed some


@pytest.mark.parametrize("steps", ["clr", "sum", "asinh,snv"])
def test_a_constant_column_does_not_become_a_marker_of_the_total(steps):
    random = np.random.default_rng(0)
    labels = np.arange(60) % 2
    counts = random.poisson(50 * (1 + 0.6 * labels[:, None]), (60, 100)) + 1
    frame = pd.DataFrame(counts).add_prefix("x").assign(zero_a=1, zero_b=1, label=labels)
    table = fisher_cli.evaluate(frame, preprocess=steps, select=5).tables()["stability"]
    assert not table.index.str.contains("zero").any()
