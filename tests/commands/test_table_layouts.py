"""Workbooks, aligned text, and transposed and joined tables, in each command."""

from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from helpers import get_shared_path, run_failing, run_fisher, write_file
from samples.forms import CELLS, FORMS, ROWS, transpose_rows

pytestmark = pytest.mark.slow


def get_output(command, *arguments, **options):
    """Run `command`, and return its JSON as text or its rows as a dict."""
    run = run_fisher(*command, *arguments, **options)
    return run.frame.to_dict() if command[0] in ("predict", "project") else run.text


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clean")
    rows = write_file(directory / "rows.csv", ROWS)
    model = directory / "model.json"
    write_file(model, run_fisher("fit", rows).data)
    commands = [
        ["fit"],
        ["moments"],
        ["evaluate", "--json"],
        ["predict", model],
        ["project", model],
    ]
    return [(command, get_output(command, rows)) for command in commands]


@pytest.mark.parametrize("form", FORMS)
def test_every_layout_gives_the_output_of_clean_csv(form, expected):
    arguments = FORMS[form]()
    for command, output in expected:
        assert get_output(command, *arguments) == output


@pytest.mark.parametrize("form", ["spaces", "units", "transposed and joined"])
def test_layouts_are_read_from_a_pipe(form, expected):
    path, *flags = FORMS[form]()
    for command, output in (expected[0], expected[2], expected[3]):
        assert get_output(command, *flags, stdin=Path(path).read_bytes()) == output


def test_the_joined_file_can_be_standard_input(expected):
    path, *_ = FORMS["joined"]()
    command, output = expected[2]
    assert get_output(command, path, "--join", "-", stdin=Path("labels.csv").read_bytes()) == output
    assert "only once" in run_failing("fit", "--join", "-", status=2)


@pytest.mark.parametrize(
    "flags", [["--transpose"], ["--join", "rows.csv"], ["--skip-after-header=1"], ["--sheet=1"]]
)
def test_layout_options_are_rejected_for_moments_files(flags):
    moments = run_fisher("moments", write_file("rows.csv", ROWS)).data
    name = flags[0].partition("=")[0]
    assert name in run_failing("fit", write_file("part.json", moments), *flags, status=2)
    assert name in run_failing("fit", *flags, stdin=moments, status=2)


@pytest.mark.parametrize(
    ("name", "flags", "row_count", "feature_count", "hint"),
    [
        ("ecoli.data", ["-H", "-l", "9"], 336, 7, "--no-header"),
        ("seeds.txt", ["-H", "-l", "8"], 210, 7, "--no-header"),
        ("banknotes.txt", [], 200, 6, None),
        ("horse-colic.data", ["-H", "-l", "24", "-c", "2"], 300, 1, "--no-header"),
        (
            "alcohols.xlsx",
            ["--sheet", "TRAIN"],
            52,
            8,
            "'TRAIN' and 'TEST'. Choose one with --sheet",
        ),
        (
            "coffee-spectra.csv",
            ["--transpose", "-l", "Wavenumbers", "-C", "Group Code:"],
            56,
            286,
            "--transpose",
        ),
        ("../../faults/description-row.csv", ["--skip-after-header=1"], 30, 2, "-after-header 1."),
    ],
)
def test_unmodified_public_files_are_read(name, flags, row_count, feature_count, hint):
    path = get_shared_path(f"data/as-found/{name}")
    model = run_fisher("fit", path, *flags).json
    assert (sum(model["counts"]), len(model["features"])) == (row_count, feature_count)
    assert hint is None or hint in run_failing("fit", path)


def test_one_sheet_trains_and_another_tests():
    path = get_shared_path("data/as-found/alcohols.xlsx")
    run_fisher("fit", path, "--sheet", "TRAIN", "-o", "model.json")
    rows = run_fisher("predict", "model.json", path, "--sheet", "test").rows
    assert (len(rows), sum(row["TYPE"] != row["predicted"] for row in rows)) == (50, 9)


def test_parquet_is_joined_and_transposed(expected):
    path, *flags = FORMS["joined"]()
    pd.read_csv(path).to_parquet("t.parquet")
    pd.read_csv("labels.csv", sep=";").to_parquet("labels.parquet")
    names, *rows = transpose_rows([row[:-2] for row in CELLS])
    pd.DataFrame(rows, columns=[f"{name}_{j}" for j, name in enumerate(names)]).to_parquet(
        "w.parquet"
    )
    for command, output in expected[2:]:
        assert get_output(command, "t.parquet", *flags) == output
        assert get_output(command, path, "--join", "labels.parquet") == output
    command, output = expected[3]
    for source in ("t.parquet", path):
        for name, read in [
            ("out.parquet", pd.read_parquet),
            ("out.xlsx", partial(pd.read_excel, engine="calamine")),
        ]:
            run_fisher(*command, source, *flags, "-o", name)
            pd.testing.assert_frame_equal(read(name), pd.DataFrame(output), check_dtype=False)
    classes = ROWS["label"].set_axis([f"{name}_{j}" for j, name in enumerate(names[1:], 1)])
    write_file("classes.csv", classes.to_csv())
    actual = run_fisher("fit", "w.parquet", "--transpose", "--join", "classes.csv").json
    assert (
        actual["means"] == run_fisher("fit", write_file("a.csv", ROWS), "-C", "site").json["means"]
    )
