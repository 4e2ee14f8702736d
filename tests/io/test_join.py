"""The `join` option: inferring and validating keys, and reading the joined columns."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    dump_model_json,
    fit_to_json,
    force_block_size,
    make_blobs,
    predict_bytes,
    raises_matching,
    run_fisher,
    write_file,
)
from numpy.testing import assert_allclose
from samples.forms import read_cells, write_workbook

import fisher_cli
from fisher_cli.io import table

FULL_TABLE = make_blobs(30, 3).round(2)
EXPECTED_MEANS = fisher_cli.fit(FULL_TABLE).means
SAMPLE_NAMES = [f"t{n}" for n in range(30)]
ROW_NUMBERS = np.arange(1, 31)
SHUFFLED_NUMBERS = np.random.default_rng(1).permutation(ROW_NUMBERS)


def split_table(left, right, reverse=True):
    """Return x0 and x1 with the columns `left`, and x2 and the label with the columns `right`."""
    labels = FULL_TABLE[["x2", "label"]].assign(**right)
    return FULL_TABLE[["x0", "x1"]].assign(**left), labels.iloc[::-1] if reverse else labels


def fit_joined(left, right, **options):
    return fisher_cli.fit(
        write_file("left.csv", left), join=write_file("right.csv", right), **options
    )


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ({"tube": SAMPLE_NAMES}, {"vial": SAMPLE_NAMES}),
        ({"sample": ROW_NUMBERS}, {"specimen_no": ROW_NUMBERS * 1.0}),
        ({"ring": SHUFFLED_NUMBERS * 37}, {"bird_id": SHUFFLED_NUMBERS * 37}),
        ({"ring": SHUFFLED_NUMBERS + 1000}, {"tag": SHUFFLED_NUMBERS + 1000}),
        ({"ring": [f"0{n}" for n in ROW_NUMBERS]}, {"tag": [f"0{n}" for n in ROW_NUMBERS]}),
        ({"": ROW_NUMBERS, "tube": SAMPLE_NAMES}, {"": ROW_NUMBERS[::-1], "vial": SAMPLE_NAMES}),
        ({"tube": SAMPLE_NAMES, "x2": FULL_TABLE["x2"]}, {"vial": SAMPLE_NAMES}),
    ],
)
def test_the_key_is_inferred_and_is_not_a_feature(left, right):
    model = fit_joined(*split_table(left, right))
    assert model.features == ["x0", "x1", "x2"]
    assert_allclose(model.means, EXPECTED_MEANS)


@pytest.mark.parametrize(
    ("left", "right", "code", "pattern"),
    [
        ({}, {}, "no-join-key", "on='LEFT=RIGHT'"),
        ({"size": ROW_NUMBERS / 7}, {"size": ROW_NUMBERS / 7}, "no-join-key", "on='LEFT=RIGHT'"),
        ({"No.": ROW_NUMBERS}, {"id": ROW_NUMBERS}, "uncertain-join-key", "on='No.=id'$"),
        ({"": ROW_NUMBERS}, {"": ROW_NUMBERS}, "uncertain-join-key", "row numbers"),
        (
            {"age": SHUFFLED_NUMBERS // 2 + 9},
            {"id": SHUFFLED_NUMBERS},
            "uncertain-join-key",
            "on='age=id'$",
        ),
        ({"rank": SHUFFLED_NUMBERS}, {"id": ROW_NUMBERS}, "uncertain-join-key", "on='rank=id'$"),
        (
            {"a": SAMPLE_NAMES},
            {"b": SAMPLE_NAMES, "c": SAMPLE_NAMES[::-1]},
            "ambiguous-join-key",
            "on='a=b' and on='a=c'",
        ),
    ],
)
def test_an_uncertain_key_is_rejected(left, right, code, pattern):
    with raises_matching(code, pattern):
        fit_joined(*split_table(left, right, reverse=False))


@pytest.mark.parametrize(("on", "left", "right"), [("n", "n", "n"), ("a=b=c", "a=b", "c")])
def test_on_names_the_key(on, left, right):
    assert_allclose(
        fit_joined(
            *split_table({left: SHUFFLED_NUMBERS * 3}, {right: SHUFFLED_NUMBERS * 3}), on=on
        ).means,
        EXPECTED_MEANS,
    )


@pytest.mark.parametrize(
    ("left", "right", "code", "pattern"),
    [
        (
            SAMPLE_NAMES,
            [*SAMPLE_NAMES[:-1], "t4"],
            "duplicate-join-key",
            "right.csv: line 31, column 'b': 't4' is also at line 6",
        ),
        (
            [*SAMPLE_NAMES[:-1], "t99"],
            SAMPLE_NAMES,
            "unmatched-join-key",
            "left.csv: line 31, key 'a': 't99' has no match in right",
        ),
        (
            [*SAMPLE_NAMES[:-1], ""],
            SAMPLE_NAMES,
            "unmatched-join-key",
            "line 31.*Every row needs a key",
        ),
        (
            [f"{n:03}" for n in SHUFFLED_NUMBERS],
            SHUFFLED_NUMBERS,
            "unmatched-join-key",
            r"'0\d\d' has no match.*That has '\d+'",
        ),
    ],
)
def test_an_invalid_key_is_reported_with_its_location(left, right, code, pattern):
    with raises_matching(code, pattern):
        fit_joined(*split_table({"a": left}, {"b": right}, reverse=False), on="a=b")


def test_columns_with_the_same_name_must_have_equal_values():
    pattern = r"'x2' is both column 4 and .* right\.csv, which has '.+' where line 2 has '0\.25'"
    with raises_matching("ambiguous-column", pattern):
        fit_joined(*split_table({"id": SAMPLE_NAMES, "x2": ROW_NUMBERS / 4}, {"id": SAMPLE_NAMES}))
    left, right = split_table(
        {"id": SAMPLE_NAMES, "label": FULL_TABLE["label"]}, {"id": SAMPLE_NAMES}
    )
    left = pd.concat([left] * 200 + [left.head(1).assign(label="other")])
    with raises_matching("join-value-mismatch", "line 6002, column 'label': 'other'"):
        fit_joined(left, right)


def test_rows_with_the_same_key_are_in_the_same_fold():
    left, right = split_table({"ring": ROW_NUMBERS * 37}, {"ring": ROW_NUMBERS * 37})
    replicated = pd.concat([left.head(24), left.head(24).assign(x0=left["x0"] + 0.01)])
    merged = replicated.merge(right, on="ring")
    actual = fisher_cli.evaluate(replicated, join=right, on="ring")
    assert actual["log_loss"] == fisher_cli.evaluate(merged, group="ring")["log_loss"]


def test_number_separators_are_detected_per_file():
    left, right = split_table({"id": SAMPLE_NAMES}, {"id": SAMPLE_NAMES})
    csv_options = {"index": False, "sep": ";", "decimal": ","}
    assert_allclose(fit_joined(left.to_csv(**csv_options), right).means, EXPECTED_MEANS)
    assert_allclose(fit_joined(left, right.to_csv(**csv_options)).means, EXPECTED_MEANS)
    for left_content in (left, left.to_csv(**csv_options)):
        with raises_matching("ambiguous-number", r"'1\.250'"):
            fit_joined(left_content, right.assign(x2=["1.250", "987"] * 15))


def test_dataframes_paths_and_sheets_can_be_joined():
    left, right = split_table({"id": SAMPLE_NAMES}, {"id": SAMPLE_NAMES})
    expected = fit_to_json(FULL_TABLE)
    workbook_path = write_workbook(
        "a.xlsx", *([list(f), *f.to_numpy().tolist()] for f in (left, right))
    )
    for data, options in [
        (left, {"join": right}),
        (left.set_index("id"), {"join": right.set_index("id")}),
        (left, {"join": Path(write_file("right.csv", right))}),
        (workbook_path, {"sheet": 1, "join": workbook_path, "join_sheet": 2}),
    ]:
        assert dump_model_json(fisher_cli.fit(data, **options)) == expected
    with raises_matching("ambiguous-sheet", "`join_sheet`"):
        fisher_cli.fit(left, join=workbook_path)
    actual = fisher_cli.fit(FULL_TABLE).predict(left.set_index("id"), join=right)
    assert list(actual.index) == SAMPLE_NAMES


def test_predict_writes_the_joined_columns():
    left, right = split_table({"id": SAMPLE_NAMES}, {"tube": SAMPLE_NAMES, "note": "a, b"})
    fisher_cli.fit(FULL_TABLE).save("model.json")
    merged = left.merge(right.rename(columns={"tube": "id"})).to_csv(index=False) + ",,,,,\n"
    paths = (
        write_file("left.csv", left.to_csv(index=False) + ",,\n"),
        write_file("right.csv", right),
    )
    with force_block_size(100):
        actual = predict_bytes("model.json", paths[0], join=paths[1])
    assert actual == predict_bytes("model.json", write_file("merged.csv", merged))


def test_sequential_identifiers_are_a_valid_key():
    assert_allclose(
        fit_joined(
            *split_table({"id": ROW_NUMBERS}, {"sample_id": ROW_NUMBERS}, reverse=False)
        ).means,
        EXPECTED_MEANS,
    )


@pytest.mark.slow
def test_joined_columns_keep_their_types(monkeypatch):
    monkeypatch.setattr(table, "_BLOCK_CELLS", 50)
    typed_columns = {
        "ok": ROW_NUMBERS > 9,
        "n": ROW_NUMBERS,
        "day": pd.Timestamp("2024-01-05"),
        "code": " 101",
    }
    left, right = split_table({"id": SAMPLE_NAMES}, {"id": SAMPLE_NAMES, **typed_columns})
    right = right.astype({"label": "category"})
    right.to_parquet("right.parquet", index=False, row_group_size=7)
    fisher_cli.fit(FULL_TABLE).save("model.json")
    expected = left.merge(right)
    for name in ("out.parquet", "out.xlsx"):
        run_fisher(
            "predict",
            "model.json",
            write_file("left.csv", left),
            "--join=right.parquet",
            "-o",
            name,
        )
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[expected.columns], expected)
    actual = [row[: expected.shape[1]] for row in read_cells("out.xlsx")[1:]]
    assert actual == expected.assign(day=expected["day"].dt.date).to_numpy().tolist()


@pytest.mark.parametrize("padding", [" ", "\x0c", "\x1f"])
@pytest.mark.parametrize("padded_side", ["left", "right"])
def test_keys_in_large_files_match_despite_surrounding_whitespace(padding, padded_side):
    frame = make_blobs(60_000, 1).round(2)
    keys = dict.fromkeys(["left", "right"], "k" + frame.index.astype(str))
    keys[padded_side] = [key + padding * (key == "k50000") for key in keys[padded_side]]
    left = write_file("left.csv", frame[["x0"]].assign(id=keys["left"]))
    right = write_file("right.csv", frame[["label"]].assign(id=keys["right"]))
    assert_allclose(fisher_cli.fit(left, join=right, on="id").means, fisher_cli.fit(frame).means)
