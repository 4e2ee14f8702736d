"""Sampling units determine folds, sample sizes, intervals and significance tests."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    dump_model_json,
    fit_to_json,
    get_warning_codes,
    make_blobs,
    make_noise,
    parse_suggested_flags,
    run_failing,
    run_fisher,
    write_file,
)
from numpy.testing import assert_allclose
from scipy import stats

import fisher_cli
from fisher_cli.sampling import row_sample
from fisher_cli.sklearn import FisherDiscriminant


def make_replicates(unit_count=20, feature_count=20, replicate_count=3, noise_std=0.05):
    """Return noise with `replicate_count` rows for each unit. The index is the unit number."""
    frame = make_noise(unit_count, feature_count)
    frame = frame.loc[frame.index.repeat(replicate_count)]
    shape = (len(frame), feature_count)
    frame.iloc[:, :feature_count] += np.random.default_rng(1).normal(0, noise_std, shape).round(4)
    return frame


def add_identifier(frame, name, template="U{unit}"):
    """Add the column `name`, with `template` formatted by unit and replicate number `n`."""
    numbers = frame.groupby(level=0).cumcount() + 1
    values = [template.format(unit=u, n=n) for u, n in zip(frame.index, numbers, strict=True)]
    return frame.assign(**{name: values}).reset_index(drop=True)


GROUPED_FRAME_FACTORIES = {
    "identifier": lambda: add_identifier(make_replicates(), "sample_id"),
    "any name": lambda: add_identifier(make_replicates(), "fish"),
    "suffix": lambda: add_identifier(make_replicates(), "tube", "U{unit}_{n}"),
    "named index": lambda: make_replicates().rename_axis("animal"),
    "unnamed index": make_replicates,
    "suffix in the index": lambda: add_identifier(make_replicates(), "i", "U{unit}-r{n}").set_index(
        "i"
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", GROUPED_FRAME_FACTORIES)
def test_groups_are_inferred_and_held_out_together(case):
    frame = GROUPED_FRAME_FACTORIES[case]()
    assert fisher_cli.evaluate(frame, no_group=True)["accuracy"] > 0.95
    scores = fisher_cli.evaluate(frame, loo=True)
    assert scores["method"] == "Leave-one-group-out cross-validation"
    explicit_scores = fisher_cli.evaluate(
        add_identifier(make_replicates(), "g"), group="g", loo=True
    )
    assert scores["sampling_units"] == 20
    assert scores["accuracy"] == pytest.approx(
        explicit_scores["accuracy"], abs=0.1
    )  # inner folds differ
    model = dump_model_json(fisher_cli.fit(frame))
    assert model["units"] == [10, 10]
    assert model["too_few_rows"]
    assert model["columns"] == [f"x{j}" for j in range(20)]


@pytest.mark.slow
def test_replicates_of_noise_have_chance_accuracy():
    accuracies = []
    for seed in range(12):
        frame = make_noise(20, 20, seed)
        frame = add_identifier(frame.loc[frame.index.repeat(3)], "fish")
        frame.iloc[:, :20] += np.random.default_rng(seed).normal(0, 0.05, (60, 20))
        accuracies.append(fisher_cli.evaluate(frame)["accuracy"])
    assert 0.4 < np.mean(accuracies) < 0.6


@pytest.mark.slow
def test_leave_one_group_out_equals_refitting():
    frame = add_identifier(make_replicates(12, 3), "g")
    options = {"group": "g", "priors": "equal"}
    actual = fisher_cli.evaluate(frame, loo=True, predictions=True, **options).predictions
    for name, rows in frame.groupby("g"):
        expected = fisher_cli.fit(frame[frame.g != name], **options).predict(rows)
        assert_allclose(actual.confidence[rows.index], expected.confidence, atol=1e-7)


def test_a_shared_prefix_of_dissimilar_rows_is_not_a_group():
    frame = make_noise(60, 5).sort_values("label").reset_index(drop=True)
    frame["tube"] = [f"rack{row // 5}_{row % 5}" for row in range(60)]
    assert "group" not in fisher_cli.evaluate(frame)


def test_the_index_of_concatenated_frames_is_not_a_group():
    assert "group" not in fisher_cli.evaluate(pd.concat([make_noise(seed=0), make_noise(seed=1)]))


@pytest.mark.slow
def test_group_pattern_selects_its_column_and_rejects_unmatched_values():
    path = write_file("rows.csv", add_identifier(make_replicates(), "tube", "run{n}/U{unit}/x"))
    run = run_fisher("evaluate", path, "--group-pattern", r"/(U\d+)/", "--json")
    assert (run.json["group"], run.json["sampling_units"]) == ("tube", 20)
    assert run_fisher("fit", path, "--group-pattern", r"U\d+").json["units"] == [10, 10]
    assert "no identifier" in run_failing("fit", path, "--group-pattern", "V")
    message = run_failing("fit", path, "--group", "tube", "--group-pattern", "U0")
    assert "line 5, column 'tube': 'run1/U1/x' does not match" in message
    assert "regular expression" in run_failing("fit", path, "--group-pattern", "(", status=2)


@pytest.mark.slow
def test_nested_levels_of_dissimilar_rows_are_ambiguous():
    frame = (
        make_noise(48, 4).sort_values("label").assign(tank=[f"T{row // 6}" for row in range(48)])
    )
    path = write_file("tanks.csv", frame)
    flags = parse_suggested_flags(run_failing("evaluate", path))
    assert flags == ["--group", "tank"]
    assert run_fisher("evaluate", path, *flags, "--json").json["sampling_units"] == 8
    assert "tank" in run_fisher("fit", path, "--trust", "tank").json["columns"]


def test_numeric_group_codes_are_ambiguous_but_a_separating_measurement_is_not():
    frame = make_replicates(16, 10).sort_values("label", kind="stable")
    frame = frame.assign(fish=np.arange(48) // 3).reset_index(drop=True)
    message = run_failing("fit", write_file("fish.csv", frame))
    assert parse_suggested_flags(message) == ["--group", "fish"]
    frame = make_blobs(200, 4, 2)
    frame["length"] = (3 * frame.x0 + 60 * (frame.label == "c1")).round()
    assert "length" in fisher_cli.fit(frame).features


@pytest.mark.slow
def test_duplicate_rows_give_the_significance_tests_of_the_distinct_rows():
    frame = make_blobs(40, 3, separation=0.3)
    once, thrice = (
        run_fisher("explain", "-", "--format", "json", stdin=run_fisher("fit", path).data).json
        for path in (
            write_file("once.csv", frame),
            write_file("thrice.csv", pd.concat([frame] * 3)),
        )
    )
    expected = stats.f_oneway(*(rows.x0 for _, rows in frame.groupby("label"))).pvalue
    assert thrice["univariate"][0]["p"] == pytest.approx(expected)
    assert thrice["wilks_tests"][0] == pytest.approx(once["wilks_tests"][0])


def test_ties_of_rounded_measurements_are_not_duplicates():
    random = np.random.default_rng(0)
    labels = np.arange(500) % 2
    x = random.normal(180 + 8 * labels[:, None], 9, (500, 2)).round()
    frame = pd.DataFrame(x, columns=["length", "width"]).assign(label=labels)
    assert frame.duplicated().sum() > 30
    scores = fisher_cli.evaluate(frame, loo=True)
    assert (scores["sampling_units"], scores["notes"]) == (500, [])


def test_sites_that_span_the_classes_leave_the_rows_independent():
    frame = make_blobs(900, 3).assign(site_id=np.arange(900) % 3)
    frame["x0"] += frame.site_id
    assert {"units", "calibration"}.isdisjoint(dump_model_json(fisher_cli.fit(frame)))


def test_units_are_estimated_from_a_bounded_sample(monkeypatch):
    monkeypatch.setattr(row_sample, "MAX_SAMPLE_ROWS", 2_000)
    frame = add_identifier(make_replicates(2_000, 2, 4), "g").sample(frac=1, random_state=0)
    unit_counts = fit_to_json(frame, group="g")["units"]
    assert sum(unit_counts) == pytest.approx(2_000, rel=0.1)


@pytest.mark.slow
def test_few_groups_in_a_long_pipe_are_counted():
    frame = add_identifier(make_replicates(12, 8, 4_000, noise_std=0.3), "subject")
    model = run_fisher("fit", stdin=frame.to_csv(index=False)).json
    assert model["units"] == [6, 6]
    assert "calibration" in model


def test_the_estimator_counts_groups():
    frame = make_replicates()
    estimator = FisherDiscriminant().fit(frame.iloc[:, :20], frame.label, groups=frame.index)
    assert dump_model_json(estimator.model_)["units"] == [10, 10]


def test_groups_widen_the_interval_of_a_saved_model():
    model = fisher_cli.fit(make_blobs(300, 3, 2, separation=0.3))
    frame = add_identifier(make_replicates(30, 3, 5, noise_std=0.001), "sample_id")
    grouped, ungrouped = (
        np.ptp(fisher_cli.evaluate(frame, model=model, no_group=no_group)["accuracy_interval"])
        for no_group in (False, True)
    )
    assert grouped > 2 * ungrouped


@pytest.mark.slow
def test_large_integer_weights_on_measurements_are_ambiguous():
    weights = np.random.default_rng(0).integers(500, 3_000, 60)
    path = write_file("survey.csv", make_noise(60, 2).assign(w=weights))
    write_file("model.json", run_fisher("fit", path, "-C", "w").data)
    for command in (["fit"], ["evaluate"], ["moments"], ["evaluate", "--model", "model.json"]):
        flags = parse_suggested_flags(run_failing(*command, path, "--weights", "w"))
        assert flags == ["--weight-type", "sampling"]
    effective_count = weights.sum() ** 2 / (weights @ weights)
    counts = run_fisher("fit", path, "--weights", "w", *flags).json["counts"]
    assert sum(counts) == pytest.approx(effective_count)
    scores = run_fisher("evaluate", path, "--weights", "w", *flags, "--json").json
    assert scores["rows"] == pytest.approx(effective_count)
    assert not scores["beats_baseline"]
    model = run_fisher("fit", path, "--weights", "w", "--weight-type", "frequency").json
    assert sum(model["counts"]) == weights.sum()
    assert "units" not in model


def test_a_table_of_counts_needs_no_weight_type():
    rows = make_blobs(5_000, 3, 2).round()
    table = rows.value_counts().reset_index()
    model = dump_model_json(fisher_cli.fit(table, weights="count"))
    assert "units" not in model
    assert_allclose(model["w"], fisher_cli.fit(rows).w)


def test_frequency_weights_must_be_integers():
    path = write_file("rows.csv", make_noise(30).assign(w=1.5))
    assert "not an integer" in run_failing(
        "fit", path, "--weights", "w", "--weight-type", "frequency"
    )
    assert "needs --weights" in run_failing("fit", path, "--weight-type", "sampling", status=2)


def test_the_pooled_covariance_of_grouped_rows_is_that_of_the_rows():
    frame = add_identifier(make_replicates(30, 2, noise_std=0.5), "sample_id")
    residuals = frame[["x0", "x1"]] - frame.groupby("label")[["x0", "x1"]].transform("mean")
    actual = fisher_cli.fit(frame).tables()["pooled_covariance"]
    assert_allclose(actual, residuals.T @ residuals / 88)


def test_a_table_of_counts_is_cross_validated_by_observation():
    rows = (make_blobs(3_000, 2, 2).set_index("label") > 0).astype(int).reset_index()
    table = rows.value_counts().reset_index()
    scores = fisher_cli.evaluate(table, weights="count")
    assert scores["confusion"] == fisher_cli.evaluate(rows, loo=True)["confusion"]
    assert "whole cell" in fisher_cli.evaluate(table, weights="count", folds=4)["notes"][0]


@pytest.mark.slow
@pytest.mark.parametrize("template", ["U{unit}_{n}", "U{unit}_{n:03}.csv", "U{unit}"])
def test_one_mislabelled_row_does_not_prevent_group_detection(template):
    frame = add_identifier(make_replicates(), "tube", template)
    frame.loc[0, "label"] = {"c0": "c1", "c1": "c0"}[frame.label[0]]
    if "_" in template:
        assert fisher_cli.evaluate(frame)["group"] == "tube (prefix)"
    else:
        message = run_failing("fit", write_file("rows.csv", frame))
        assert parse_suggested_flags(message) == ["--group", "tube"]


def test_few_large_subclasses_are_not_sampling_units(caplog):
    frame = make_blobs(300, 3, 6).rename(columns={"label": "area"})
    frame["label"] = np.where(frame.area < "c3", "north", "south")
    message = run_failing("fit", write_file("rows.csv", frame))
    assert parse_suggested_flags(message) == ["--group", "area"]
    assert "units" not in dump_model_json(fisher_cli.fit(frame, exclude="area"))
    assert "ambiguous-group" in get_warning_codes(caplog)
    assert "'area'" in caplog.text


def test_an_index_of_sources_is_not_a_group():
    frame = pd.concat(
        {"old": make_noise(seed=0), "new": make_noise(seed=1)}, names=["source", None]
    )
    assert "group" not in fisher_cli.evaluate(frame)


def test_ignore_case_merges_groups():
    frame = add_identifier(make_replicates(), "g")
    frame.loc[::2, "g"] = frame.g[::2].str.lower()
    assert fisher_cli.evaluate(frame, group="g", ignore_case=True)["sampling_units"] == 20


def test_duplicate_rows_do_not_narrow_the_interval_of_a_saved_model():
    model = fisher_cli.fit(make_blobs(300, 3, 2, separation=0.3))
    frame = make_noise(60)
    once, repeated = (
        np.ptp(fisher_cli.evaluate(pd.concat([frame] * n), model=model)["accuracy_interval"])
        for n in (1, 20)
    )
    assert repeated == pytest.approx(once, rel=0.1)


@pytest.mark.slow
def test_moments_name_an_inferred_group_and_fit_can_ignore_it():
    run = run_fisher(
        "moments", write_file("rows.csv", add_identifier(make_replicates(), "sample_id"))
    )
    assert "--no-group" in run.errors
    assert run_fisher("fit", stdin=run.data).json["units"] == [10, 10]
    assert "units" not in run_fisher("fit", "--no-group", stdin=run.data).json


def test_no_complete_row_is_an_error_before_groups_are_inferred():
    frame = make_noise(40).assign(code=np.arange(40) // 4, first=1.5, second=2.5)
    frame.loc[::2, "first"] = frame.loc[1::2, "second"] = np.nan
    assert "missing" in run_failing("fit", write_file("rows.csv", frame))
