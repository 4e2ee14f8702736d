"""Saving and loading model and moments files of every format version."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    ROOT,
    dump_model_json,
    load_edited_model,
    make_blobs,
    predict_probabilities,
    raises_code,
    save_moments,
    write_file,
)
from numpy.testing import assert_allclose

import fisher_cli
from fisher_cli.data.exclusion_reasons import ExclusionReason, describe_exclusion_reason
from fisher_cli.model.persistence.moments_file import dump_moments, parse_moments
from fisher_cli.records import replace


@pytest.mark.parametrize("name", ["linear", "quadratic", "kernel"])
def test_version_2_models_give_their_original_probabilities(name):
    """The files in `version_2` were written by that release, and are never regenerated."""
    directory = ROOT / "tests" / "version_2"
    actual = predict_probabilities(
        fisher_cli.load(directory / f"{name}.json"), directory / "new.csv"
    )
    assert_allclose(actual, pd.read_csv(directory / f"{name}.csv").filter(regex="^p_"), atol=1e-12)


def test_version_2_moments_merge_with_new_ones():
    directory = ROOT / "tests" / "version_2"
    new = pd.read_csv(directory / "new.csv")
    part = save_moments("part.json", pd.concat([new] * 3))
    model = dump_model_json(fisher_cli.fit([directory / "moments.json", part]))
    assert (model["counts"], model["units"]) == ([24, 24], [16, 16])


# The values of `left_out`, as the release that wrote format version 2 defined them.
SAVED_REASONS = {
    "no name": ExclusionReason.UNNAMED,
    "named as an identifier": ExclusionReason.IDENTIFIER_NAME,
    "dates": ExclusionReason.DATES,
    "counts the rows": ExclusionReason.ROW_COUNTER,
    "mostly distinct text": ExclusionReason.DISTINCT_TEXT,
    "each level lies in one class": ExclusionReason.NESTED_LEVELS,
    "the key of --join": ExclusionReason.JOIN_KEY,
    "the DataFrame's index": ExclusionReason.INDEX,
    "one value, and mostly missing": ExclusionReason.SPARSE_CONSTANT,
    "empty": ExclusionReason.EMPTY,
    "not chosen": ExclusionReason.UNSELECTED,
}


def write_released_moments(version, /, **changes):
    """Write the moments file of format `version` with these keys changed, and return its path."""
    content = json.loads((ROOT / "tests" / f"version_{version}" / "moments.json").read_text())
    return Path(write_file("moments.json", json.dumps(content | changes)))


def load_moments(path):
    return parse_moments(Path(path).read_bytes(), str(path), by_class=None)


def make_mixed_rows(row_count=90, class_count=2):
    """Return rows with a text column, a positive column and a column of sampling weights."""
    frame = make_blobs(row_count, 4, class_count)
    return frame.assign(
        x0=np.exp(frame["x0"]),
        site=np.resize(["a", "b", "élm"], row_count),
        weight=np.linspace(0.5, 2, row_count),
    )


@pytest.mark.parametrize(
    ("row_count", "class_count", "options"),
    [
        (90, 2, {}),
        (90, 3, {"log": "x0", "weights": "weight", "priors": "equal"}),
        (90, 2, {"cutoff": {"c0": 0.3}, "positive": "c0"}),
        (90, 2, {"recall": {"c0": 0.8}}),
        (90, 3, {"cost": {("c0", "c1"): 4}, "missing": "fill"}),
        (90, 2, {"calibration": "always"}),
        (90, 3, {"stepwise": True}),
        (90, 2, {"shrinkage": [0.1, 0.5]}),
        (90, 2, {"quadratic": True, "pca": 3}),
        (90, 3, {"pooling": 0.5}),
        (90, 2, {"kernel": True, "bandwidth": 1, "ridge": 0.1}),
        (12, 2, {}),
    ],
)
def test_a_model_round_trips_to_the_same_file_and_predictions(row_count, class_count, options):
    frame = make_mixed_rows(row_count, class_count)
    model = fisher_cli.fit(frame, label="label", **options)
    model.save("first.json")
    loaded = fisher_cli.load("first.json")
    loaded.save("second.json")
    assert json.loads(Path("second.json").read_text()) == json.loads(Path("first.json").read_text())
    pd.testing.assert_frame_equal(
        loaded.predict(frame, probabilities=True, typicality=True),
        model.predict(frame, probabilities=True, typicality=True),
        rtol=1e-12,
        atol=1e-15,
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"quadratic": True}, {"log": "x0", "weights": "weight"}],
)
def test_moments_round_trip_to_the_same_file(options):
    frame = make_mixed_rows()
    frame.iloc[0, 1] = np.nan
    fisher_cli.moments(write_file("rows.csv", frame), "moments.json", label="label", **options)
    assert dump_moments(load_moments("moments.json")) == Path("moments.json").read_bytes()


def test_sampling_units_round_trip_in_format_version_3():
    labelled_moments = load_moments(write_released_moments(2))
    data = dump_moments(replace(labelled_moments, unit_fractions={"c0": 0.25}))
    assert json.loads(data)["version"] == 3
    assert parse_moments(data, "grouped.json", None).unit_counts.tolist() == [3, 12]


def test_version_1_moments_load_with_no_exclusion_reasons():
    """Version 1 has no key `left_out`."""
    assert load_moments(write_released_moments(1)).exclusion_reasons == {}


def test_every_version_2_exclusion_reason_loads_and_is_saved_unchanged():
    saved = {f"column{index}": text for index, text in enumerate(SAVED_REASONS)}
    labelled_moments = load_moments(write_released_moments(2, left_out=saved))
    assert list(labelled_moments.exclusion_reasons.values()) == list(SAVED_REASONS.values())
    assert set(SAVED_REASONS.values()) == set(ExclusionReason)
    assert json.loads(dump_moments(labelled_moments))["left_out"] == saved


def test_an_unknown_exclusion_reason_loads_and_is_saved_unchanged():
    saved = {"notes": "a reason from a later release"}
    path = write_released_moments(2, left_out=saved)
    labelled_moments = load_moments(path)
    assert describe_exclusion_reason(labelled_moments.exclusion_reasons["notes"]) == saved["notes"]
    assert json.loads(dump_moments(labelled_moments))["left_out"] == saved
    assert len(fisher_cli.fit(path).features) == 14


@pytest.mark.parametrize(
    ("changes", "code", "detail"),
    [
        ({"version": 99}, "unsupported-version", "version 99"),
        ({"format": "fisher-model"}, "wrong-file-type", "a model"),
        ({"extra": 1}, "unknown-keys", "'extra'"),
        ({"counts": [12]}, "corrupt-file", "'counts'"),
        ({"counts": [12, -1]}, "corrupt-file", "'counts'"),
        ({"classes": ["c1", "c0"]}, "corrupt-file", "'classes'"),
        ({"left_out": {"id": 1}}, "corrupt-file", "'left_out'"),
    ],
)
def test_an_invalid_moments_file_is_an_error(changes, code, detail):
    with raises_code(code) as raised:
        load_moments(write_released_moments(2, **changes))
    raised.match(f"moments.json .*{detail}")


def test_edited_priors_are_rejected_if_the_file_has_no_bayes_threshold():
    model = fisher_cli.fit(make_blobs(200, 2, 2))
    with raises_code("corrupt-file") as raised:
        load_edited_model(model, priors=[0.2, 0.8], bayes_threshold=None)
    raised.match("threshold")
