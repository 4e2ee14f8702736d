"""Column roles do not depend on the row order, the block block_size or the input format."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from helpers import (
    fit_to_json,
    force_block_size,
    get_warning_codes,
    make_blobs,
    make_noise,
    raises_code,
    save_moments,
    write_file,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples.tables import make_late_column

import fisher_cli
from fisher_cli.io.storage import streams

FEATURES = ["x0", "x1", "x2"]
RANDOM = np.random.default_rng(0)
DISTINCT_INTEGERS = RANDOM.choice(np.arange(1000, 9000), 200, replace=False)
IDENTIFIER_NAMES = [
    "Sample",
    "No.",
    "patient_no",
    "subject",
    "childid",
    "idno",
    "PATNO",
    "ID2",
    "Unnamed: 0.1",
]


@pytest.mark.parametrize("name", IDENTIFIER_NAMES)
def test_integers_with_an_identifier_name_are_excluded(name):
    frame = make_noise().assign(**{name: DISTINCT_INTEGERS})
    assert fit_to_json(frame)["features"] == FEATURES
    assert fit_to_json(frame, trust=name)["features"] == [*FEATURES, name]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("vertebra number", DISTINCT_INTEGERS % 15 + 30),
        ("liquid", DISTINCT_INTEGERS),
        ("Chlorid", DISTINCT_INTEGERS),
        ("sales_to_date", DISTINCT_INTEGERS + 20_000),
        ("age", np.arange(200) % 50 + 20),
        ("sample", DISTINCT_INTEGERS / 7),
        ("subject", DISTINCT_INTEGERS % 3),
        ("income", DISTINCT_INTEGERS + 40_000),
        ("month", np.arange(200) % 12 + 1),
    ],
)
def test_counts_and_measurements_are_features(name, values):
    assert fit_to_json(make_noise().assign(**{name: values}))["features"] == [*FEATURES, name]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("visit_date", 45_600 + DISTINCT_INTEGERS % 90),
        ("anything", RANDOM.permutation(200) + 7),
        ("catalogue", [f"B{n}" if n % 5 == 0 else str(n) for n in DISTINCT_INTEGERS]),
    ],
)
def test_dates_row_counters_and_codes_are_excluded(name, values, caplog):
    content = make_noise().assign(**{name: values}).to_csv(index=False)
    assert fit_to_json(content)["features"] == FEATURES
    assert "excluded-columns" in get_warning_codes(caplog)
    assert f"Excluded: '{name}'" in caplog.text


def test_several_rank_columns_are_features():
    ranks = {f"rank{j}": RANDOM.permutation(200) + 1 for j in range(4)}
    assert fit_to_json(make_noise().assign(**ranks))["features"] == [*FEATURES, *ranks]


def make_mixed_table():
    frame = make_blobs(240, 2, 2).round(3).sort_values("label", ignore_index=True)
    return frame.assign(
        serial=frame.index + 1,
        batch=[f"b{n // 4}" for n in frame.index],
        site=[f"s{n % 12}" for n in frame.index],
        visits=[str(n % 3) if n < 200 else "3+" for n in frame.index],
        remark=[f"note {n}" if n > 60 else "" for n in frame.index],
    )


@pytest.mark.slow
@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(100, 20_000), st.sampled_from(",;\t"))
def test_roles_do_not_depend_on_row_order_block_size_or_dialect(seed, block_size, delimiter):
    frame = make_mixed_table()
    expected = fit_to_json(frame)
    assert expected["columns"] == ["x0", "x1", "site", "visits"]
    shuffled = frame.sample(frac=1, random_state=seed)
    decimal = "." if delimiter == "," else ","
    with force_block_size(block_size):
        actual = fit_to_json(shuffled.to_csv(index=False, sep=delimiter, decimal=decimal))
    assert actual["features"] == expected["features"]
    assert_allclose(actual["w"], expected["w"], rtol=1e-8)


def test_a_column_that_is_empty_in_the_sample_is_a_feature():
    frame = make_blobs(12_000, 2, 2).round(3)
    frame.loc[:5_500, "x1"] = np.nan
    model = fit_to_json(frame.to_csv(index=False), missing="skip")
    assert_allclose(model["w"], fit_to_json(frame.dropna())["w"])


def test_cardinality_is_computed_from_all_rows():
    towns = [f"t{n}" for n in np.arange(6_000) // 50]
    frame = make_blobs(6_000, 1, 2).assign(town=towns)
    interleaved = frame.iloc[np.arange(6_000).reshape(120, 50).T.ravel()]
    assert fit_to_json(frame)["features"] == fit_to_json(interleaved)["features"]
    assert len(fit_to_json(frame)["features"]) == 120


@pytest.mark.slow
def test_a_pipe_that_cannot_be_reread_suggests_options():
    path = write_file("data.csv", make_late_column())
    with (
        mock.patch.object(streams, "PIPE_CACHE_BYTES", 1000),
        mock.patch.object(streams, "get_file_size", lambda _: None),
    ):
        with raises_code("pipe-not-rereadable") as raised:
            fisher_cli.fit(path)
        assert str(raised.value).endswith("add: categorical='visits'")
        actual = fisher_cli.fit(path, categorical="visits")
    assert_allclose(actual.w, fisher_cli.fit(path).w)


@pytest.mark.parametrize("name", ["serial", "anything"])
def test_a_row_counter_is_detected_in_merged_shards(name):
    frame = make_blobs(60, 2, 2).assign(**{name: np.arange(60)})
    paths = [save_moments(f"{shard}.json", frame[shard::4]) for shard in range(4)]
    assert fisher_cli.fit(paths).features == ["x0", "x1"]


def test_a_text_identifier_is_detected_in_merged_shards(caplog):
    frame = make_blobs(240, 2, 2).sort_values("label", ignore_index=True)
    frame["town"] = [f"t{index // 10}" for index in frame.index]
    paths = [
        save_moments(f"{start}.json", frame[start : start + 60]) for start in (0, 60, 120, 180)
    ]
    caplog.clear()
    assert fisher_cli.fit(paths).features == ["x0", "x1"]
    assert "Excluded: 'town'" in caplog.text
    assert len(fisher_cli.fit(paths, trust="town").features) == 2 + 23


def test_an_empty_first_file_does_not_affect_roles():
    frame = make_mixed_table()
    paths = [write_file("empty.csv", frame[:0]), write_file("rows.csv", frame)]
    assert fisher_cli.fit(paths).features == fisher_cli.fit(frame).features


def test_an_identifier_is_not_a_candidate_for_the_label():
    frame = make_noise().rename(columns={"label": "species"}).assign(id=["a", "b"] * 100)
    assert fit_to_json(frame)["label"] == "species"


def test_distinct_text_is_excluded_when_its_summary_saturates_in_a_later_block():
    remarks = ["none" if index < 6_000 else f"note {index}" for index in range(12_000)]
    content = make_noise(12_000).assign(remark=remarks).to_csv(index=False)
    with force_block_size(20_000):
        assert fit_to_json(content)["features"] == FEATURES


def test_a_shuffled_row_counter_does_not_inflate_accuracy():
    frame = make_noise().sort_values("label").assign(number=np.arange(200))
    shuffled = frame.sample(frac=1, random_state=0)
    assert fisher_cli.evaluate(shuffled, trust="number")["accuracy"] > 0.9
    assert fisher_cli.evaluate(shuffled)["accuracy"] < 0.62
    assert fisher_cli.evaluate(pd.concat([frame[::2], frame[1::2]]))["accuracy"] < 0.62
