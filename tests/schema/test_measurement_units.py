"""Numbers that are typed with a unit give the same results as plain numbers."""

import numpy as np
import pandas as pd
import pytest
from helpers import force_block_size, make_blobs, raises_matching, save_moments, write_file
from numpy.testing import assert_allclose

import fisher_cli


def make_rows(row_count=300, decimals=1):
    frame = make_blobs(row_count)
    return frame.assign(x0=(frame.x0 * 9 + 40).round(decimals))


def add_unit(frame, suffix):
    return frame.assign(x0=frame.x0.astype(str) + suffix)


@pytest.mark.parametrize("suffix", [" mm", "g", "°C", " mg/dL", " kg/m2", " m²", " sec"])
@pytest.mark.parametrize(("row_count", "decimals"), [(45, 1), (300, 0), (30_000, 4)])
def test_a_unit_does_not_change_the_model_or_its_predictions(suffix, row_count, decimals):
    rows = make_rows(row_count, decimals)
    expected = fisher_cli.fit(write_file("plain.csv", rows))
    model = fisher_cli.fit(write_file("rows.csv", add_unit(rows, suffix)))
    predictions = expected.predict("plain.csv")
    for data in ("rows.csv", "plain.csv"):
        pd.testing.assert_frame_equal(model.predict(data), predictions, check_dtype=False)


def test_units_are_read_by_every_job():
    rows = make_rows()
    expected = fisher_cli.fit(rows).predict(rows, only=True).confidence
    with_units = add_unit(rows, " mm")
    shards = [save_moments(f"{k}.json", with_units[k::2]) for k in range(2)]
    sources = [
        with_units,
        write_file("rows.csv", with_units),
        shards,
        [shards[0], write_file("odd.csv", with_units[1::2])],
    ]
    for source in sources:
        confidence = fisher_cli.fit(source).predict(with_units, only=True).confidence
        assert_allclose(confidence, expected, rtol=1e-9)
    scores = fisher_cli.evaluate("rows.csv", predictions="held_out.parquet")
    assert scores["confusion"] == fisher_cli.evaluate(rows)["confusion"]
    assert_allclose(pd.read_parquet("held_out.parquet").x0, rows.x0)


def test_singular_and_plural_units_are_the_same():
    rows = make_rows().assign(x0=np.arange(300) % 37 + 1)
    days = rows.assign(x0=[f"{count} day{'s' * (count > 1)}" for count in rows.x0])
    assert (
        fisher_cli.fit(days)
        .predict(days, only=True)
        .equals(fisher_cli.fit(rows).predict(rows, only=True))
    )


def test_a_unit_that_varies_only_after_the_first_rows_is_read():
    rows = make_rows(8_000)
    rows.loc[:6_000, "x0"] = rows.x0[:6_001].clip(39, 41).round()
    expected = fisher_cli.fit(rows).predict(rows, only=True).confidence
    model = fisher_cli.fit(write_file("rows.csv", add_unit(rows, " mm")))
    assert_allclose(model.predict(rows, only=True).confidence, expected, rtol=1e-9)


@pytest.mark.parametrize(
    "levels",
    [
        ["5 mg", "10 mg", "20 mg"],
        [f"{subject} {side}" for subject in range(8) for side in ("L", "R")],
        [f"{batch}A" for batch in range(20)],
        [f"{hour}.30{half}" for hour in range(1, 9) for half in ("am", "pm")],
        ["< 1 year", "1 year", *(f"{count} years" for count in range(2, 10)), "10+ years"],
    ],
)
def test_doses_names_and_intervals_stay_text(levels):
    rows = make_rows().assign(x0=np.random.default_rng(0).choice(levels, 300))
    names = fisher_cli.fit(rows).features
    assert sum(name.startswith("x0=") for name in names) == len(levels) - 1


@pytest.mark.parametrize("is_sorted", [False, True])
def test_doses_are_text_in_any_row_order(is_sorted):
    doses = np.random.default_rng(0).choice(["0", "5 mg", "10 mg"], 16_000, p=[0.4, 0.3, 0.3])
    rows = make_rows(16_000).assign(x0=np.sort(doses) if is_sorted else doses)
    features = fisher_cli.fit(write_file("rows.csv", rows)).features
    assert {"x0=5 mg", "x0=10 mg"} <= set(features)


@pytest.mark.parametrize("suffix", [" mm", "%"])
def test_a_column_sentinel_matches_a_value_with_a_unit(suffix):
    rows = make_rows()
    rows.loc[::30, "x0"] = 0
    model = fisher_cli.fit(write_file("rows.csv", add_unit(rows, suffix)), column_na="x0=0")
    assert_allclose(model.means, fisher_cli.fit(rows[rows.x0 != 0]).means)


@pytest.mark.parametrize("suffix", [" g", " €"])
def test_possible_thousands_are_ambiguous_with_a_unit_too(suffix):
    rows = make_rows().assign(x0=lambda rows: (rows.x0 * 10).astype(int))
    model = fisher_cli.fit(write_file("rows.csv", add_unit(rows, suffix)))
    with raises_matching("ambiguous-number", "could be a fraction or thousands"):
        model.predict(write_file("new.csv", rows[:1].assign(x0="1.050" + suffix)))


def test_a_detection_limit_with_a_unit_is_not_skipped():
    rows = add_unit(make_rows(), " mm")
    rows.loc[7, "x0"] = "<0.5 mm"
    with raises_matching("invalid-number", "skipping such rows would bias"):
        fisher_cli.fit(rows)


def test_few_values_with_a_unit_can_be_declared_numeric():
    rows = make_rows().assign(x0=np.random.default_rng(0).choice([5, 10, 20], 300))
    model = fisher_cli.fit(add_unit(rows, " mg"), numeric="x0")
    assert model.predict(rows).equals(fisher_cli.fit(rows).predict(rows))


@pytest.mark.parametrize("block_size", [2_000, 10**6])
@pytest.mark.parametrize(
    ("value", "detail"), [("12.5", "lacks the unit"), ("1.3 cm", "has a unit that")]
)
def test_a_value_in_another_unit_is_located(block_size, value, detail):
    rows = add_unit(make_rows(), " mm")
    model = fisher_cli.fit(rows)
    rows.loc[250, "x0"] = value
    for command in (fisher_cli.fit, model.predict):
        with (
            force_block_size(block_size),
            raises_matching("inconsistent-unit-symbol", f"line 252.*'{value}' {detail}"),
        ):
            command(write_file("mixed.csv", rows))


def test_a_unit_must_be_that_of_the_training_rows():
    rows = make_rows()
    in_centimetres = add_unit(rows, " cm")
    with raises_matching("inconsistent-unit-symbol", "is not in mm"):
        fisher_cli.fit(add_unit(rows, " mm")).predict(in_centimetres)
    with raises_matching("inconsistent-unit-symbol", "the training rows had none"):
        fisher_cli.fit(rows).predict(in_centimetres)
    shards = [
        save_moments("mm.json", add_unit(rows, " mm")),
        save_moments("cm.json", in_centimetres),
    ]
    with raises_matching("inconsistent-unit-symbol", "has a unit, .* in one input"):
        fisher_cli.fit(shards)
