"""Moments files of shards merge into the model of all their rows."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    IRIS,
    dump_model_json,
    make_blobs,
    predict_probabilities,
    run_failing,
    run_fisher,
    save_moments,
    write_file,
)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fisher_cli

pytestmark = pytest.mark.slow

FRAME = (
    make_blobs(80).assign(site=list("abbc") * 20).sort_values(["label", "site"], ascending=False)
)


def save_shard(name, *frames, quadratic=False):
    return save_moments(f"{name}.json", *frames, quadratic=quadratic)


@given(st.sets(st.integers(1, 79), max_size=8), st.randoms(use_true_random=False), st.booleans())
def test_any_split_in_any_order_gives_the_one_pass_model(split_indices, random, quadratic):
    edges = [0, *sorted(split_indices), 80]
    shards = []
    for start, stop in pairwise(edges):
        rows = FRAME.iloc[start:stop][random.sample(list(FRAME.columns), FRAME.shape[1])]
        shards.append(
            save_shard(start, rows) if random.random() < 0.7 else write_file(f"{start}.csv", rows)
        )
    random.shuffle(shards)
    if len(shards) > 2:
        shards = [shards[0], save_shard("merged", *shards[1:])]
    options = {"quadratic": quadratic, "calibration": "none"}
    merged, expected = (fisher_cli.fit(data, **options) for data in (shards, FRAME))
    order = [merged.features.index(name) for name in expected.features]
    assert_allclose(merged.axes[:, order], expected.axes, rtol=0, atol=1e-9)
    assert_allclose(
        predict_probabilities(merged, FRAME),
        predict_probabilities(expected, FRAME),
        rtol=0,
        atol=1e-9,
    )


def test_moments_can_be_piped_into_fit():
    shard = run_fisher("moments", IRIS, "-l", "species")
    assert shard.json["format"] == "fisher-moments"
    assert shard.json["version"] == 2
    assert shard.json["counts"] == [50] * 3
    assert_allclose(
        run_fisher("fit", stdin=shard.data).json["axes"],
        run_fisher("fit", IRIS).json["axes"],
        atol=1e-12,
    )
    model = run_fisher("fit", "-C", "sepal*", stdin=shard.data).json
    assert model["features"] == ["petal_length", "petal_width"]
    assert run_fisher("fit", IRIS, "-", stdin=shard.data).json["counts"] == [100] * 3


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (FRAME.rename(columns={"label": "class"}), "its label is 'class'"),
        (FRAME.drop(columns="x2"), "differ from those of earlier input in 'x2'"),
        (
            FRAME.assign(site=np.arange(80) % 3),
            "'site' is numbers in one input and text in another",
        ),
    ],
)
def test_mismatched_shards_are_rejected_by_name(other, expected):
    message = run_failing("fit", save_shard("first", FRAME), save_shard("second", other))
    assert "second.json" in message
    assert expected in message


def test_a_wide_shard_is_rejected():
    assert "never holds" in run_failing("moments", write_file("wide.csv", make_blobs(20, 300)))


def test_a_moments_file_does_not_grow_with_rows():
    small_size = Path(save_shard("small", make_blobs(100))).stat().st_size
    large_size = Path(save_shard("large", make_blobs(20_000))).stat().st_size
    assert large_size < 1.1 * small_size


def test_quadratic_needs_the_scatter_of_each_class():
    frame = make_blobs(900, 150)
    assert "moments --quadratic" in run_failing("fit", save_shard("pooled", frame), "--quadratic")
    assert "quadratic" in dump_model_json(
        fisher_cli.fit(save_shard("each", frame, quadratic=True), quadratic=True)
    )


def test_a_class_skipped_in_every_shard_is_reported():
    frame = FRAME.copy()
    frame.loc[0, ["x0", "label"]] = np.nan, "rare"
    assert "No row of class 'rare'" in run_failing("fit", save_shard("shard", frame))


def test_other_json_is_rejected():
    content = json.loads(Path(save_shard("shard", FRAME)).read_text())
    assert "Upgrade" in run_failing("fit", stdin=json.dumps(content | {"version": 4}))
    assert "'means'" in run_failing("fit", stdin=json.dumps(content | {"means": [1]}))
    assert "is a model, not a moments file" in run_failing(
        "fit", stdin=run_fisher("fit", IRIS).data
    )
    assert "needs rows" in run_failing("evaluate", "shard.json")


def test_shards_must_have_the_same_sentinels():
    plain = save_shard("plain", FRAME)
    run_fisher("moments", "plain.csv", "--na", "-999", "-o", "with-na.json")
    for arguments in (
        [plain, "with-na.json"],
        [plain, "--na", "-999"],
        ["with-na.json", "plain.csv"],
    ):
        assert "--na includes '-999' for some" in run_failing("fit", *arguments)
    assert run_fisher("fit", "with-na.json", "plain.csv", "--na", "-999").json["na"] == ["-999"]


def test_a_label_is_validated_on_the_merged_shards():
    frame = make_blobs(120, classes=12).replace({f"c{k}": k for k in range(12)})
    first = frame.drop_duplicates("label")
    run_fisher("moments", write_file("first.csv", first), "-l", "label", "-o", "first.json")
    assert "looks like a measurement" in run_failing("fit", "first.json")
    remainder = write_file("remainder.csv", frame.drop(first.index))
    assert run_fisher("fit", "first.json", remainder).json["counts"] == [10] * 12
