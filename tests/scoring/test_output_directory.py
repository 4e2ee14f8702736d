"""How `--output-dir` names its outputs."""

import os
from pathlib import Path

import pytest
from helpers import make_blobs, raises_code, run_failing, write_file

import fisher_cli

ROWS = make_blobs(30, 2).assign(site=list("abb") * 10)


@pytest.fixture
def model():
    return fisher_cli.fit(ROWS, exclude="site")


def write_input(path):
    """Write `ROWS` in the format of the suffix, or as a Parquet directory if there is none."""
    path = Path(path)
    path.parent.mkdir(exist_ok=True)
    match path.suffix:
        case "":
            ROWS.to_parquet(path, partition_cols=["site"])
        case ".parquet":
            ROWS.to_parquet(path)
        case ".dta":
            ROWS.to_stata(path, write_index=False)
        case _:
            write_file(path, ROWS)
    return path


@pytest.mark.parametrize("command", [fisher_cli.predict, fisher_cli.project])
@pytest.mark.parametrize(
    ("paths", "output_name"),
    [
        (["east/rows.csv", "other.csv", "west/rows.csv"], "rows.csv"),
        (["rows.csv", "rows.csv"], "rows.csv"),
        (["rows.dta", "rows.dta.csv"], "rows.dta.csv"),
        (["table", "table.parquet"], "table.parquet"),
    ],
)
def test_colliding_output_names_are_an_error_before_any_output(model, command, paths, output_name):
    with raises_code("output-name-collision", fisher_cli.UsageError) as raised:
        command(model, list(map(write_input, paths)), output_dir="out")
    assert f"'{output_name}'" in str(raised.value)
    assert not Path("out").exists()


def test_inputs_that_differ_only_in_their_suffix_do_not_collide(model):
    paths = map(write_input, ["rows.csv", "rows.dta", "rows.parquet"])
    fisher_cli.predict(model, list(paths), output_dir="out")
    assert sorted(os.listdir("out")) == ["rows.csv", "rows.dta.csv", "rows.parquet"]


def test_a_dataframe_or_standard_input_cannot_name_an_output(model):
    with raises_code("unnamed-input"):
        fisher_cli.predict(model, [write_input("rows.csv"), ROWS], output_dir="out")
    model.save("model.json")
    arguments = ["predict", "model.json", "--output-dir", "out"]
    assert "needs named inputs" in run_failing(*arguments, stdin="x0,x1\n1,2\n", status=2)
