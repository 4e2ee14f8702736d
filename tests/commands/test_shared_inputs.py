"""Reference CSV files with irregular formats, each with its expected result."""

import pytest
from helpers import get_shared_path, predict_probabilities, run_failing, run_fisher
from numpy.testing import assert_allclose

import fisher_cli

pytestmark = pytest.mark.slow

W = [-0.5447395047822683, -0.1857161948034593]
THRESHOLD = -2.6171989843645593
DIALECT_FILES = [
    "clean",
    "bom-crlf",
    "utf16-tabs",
    "semicolon-decimal-comma",
    "title-and-blank-rows",
    "spaces",
]
LAYOUT_FILES = [
    "trailing-comma",
    "pandas-index",
    "r-row-names",
    "id-column",
    "quoted-notes",
    "missing",
    "wavelength-header",
]


def get_path(name):
    return get_shared_path(f"inputs/{name}.csv")


@pytest.mark.parametrize(
    "arguments", [*DIALECT_FILES, *LAYOUT_FILES, "windows-1252 -e cp1252", "no-header -H"]
)
def test_irregular_csv_gives_the_clean_model(arguments):
    name, *flags = arguments.split()
    model = run_fisher("fit", get_path(name), *flags).json
    assert (model["classes"], model["counts"]) == (["chêne", "pine"], [6, 6])
    assert_allclose([*model["w"], model["threshold"]], [*W, THRESHOLD], rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("windows-1252", "--encoding"),
        ("no-header", "--no-header"),
        ("short-row", "line 6 has 2 fields, not 3"),
        ("long-first-row", "line 2 has 4 fields, not 3"),
        ("typo-in-number", "line 11, column 'depth': '2.7S'"),
        ("repeated-name", "'width' is both column 1 and column 2"),
        ("two-files-joined", "line 8 repeats the header"),
        ("unclosed-quote", "line 5 opens a quote that never closes"),
        ("opaque-labels", "--na"),
    ],
)
def test_invalid_csv_is_rejected(name, expected):
    assert expected in run_failing("fit", get_path(name))


@pytest.mark.parametrize(
    ("name", "tolerance"), [("collinear", 1e-10), ("units-and-offset", 1e-5), ("reordered", 1e-10)]
)
def test_equivalent_features_give_the_clean_probabilities(name, tolerance):
    clean = predict_probabilities(fisher_cli.fit(get_path("clean")), get_path("clean"))
    assert_allclose(
        predict_probabilities(fisher_cli.fit(get_path(name)), get_path(name)),
        clean,
        rtol=0,
        atol=tolerance,
    )


@pytest.mark.parametrize(
    ("name", "flags"), [("opaque-labels", ["--na", ""]), ("separating-column", [])]
)
def test_every_row_is_predicted_correctly(name, flags):
    model = run_fisher("fit", get_path(name), *flags).data
    rows = run_fisher("predict", "-", get_path(name), stdin=model).rows
    assert [row["predicted"] for row in rows] == [row["label"] for row in rows] != []


def test_predict_keeps_every_row_and_its_text():
    run_fisher("fit", get_path("clean"), "-o", "model.json")
    rows = {
        name: run_fisher("predict", "model.json", get_path(name)).rows
        for name in ("missing", "reordered", "quoted-notes")
    }
    assert [row["predicted"] == "" for row in rows["missing"]] == [False] * 12 + [True, True, False]
    assert {(row["batch"], row["predicted"] == row["label"]) for row in rows["reordered"]} == {
        ("007", True)
    }
    assert [row["note"] for row in rows["quoted-notes"]][1:4] == ["a, b", 'say "hi"', '6" plank']
