"""Usage hints, and the choice of an output format by suffix."""

import json
import re
from pathlib import Path

import pytest
from helpers import IRIS, TIMBER, fit_to_json, run_failing, run_fisher

import fisher_cli

pytestmark = pytest.mark.slow


def test_conventions_of_other_tools_get_a_hint(timber):
    fit_to_json(TIMBER)
    assert "The model comes first" in run_failing("predict", timber, "saved.json")
    assert "--quadratic" in run_failing("fit", timber, "--qda", status=2)
    assert "fisher evaluate" in run_failing("fit", timber, "--cv", 5, status=2)


@pytest.mark.parametrize(
    "command",
    [
        ["predict", "saved.json", "data.csv", "-o", "out.ods"],
        ["explain", "saved.json", "-o", "out.docx"],
        ["fit", "data.csv", "-o", "out.csv"],
        ["evaluate", "data.csv", "--predictions", "out.sav"],
    ],
)
def test_suffix_of_an_unsupported_format_is_rejected(command):
    fit_to_json(TIMBER)
    assert "cannot be written as" in run_failing(*command, status=2)
    assert not Path(command[-1]).exists()


def test_suffix_selects_the_format_unless_a_flag_does():
    model = fisher_cli.fit(IRIS)
    model.save("model.json")
    run_fisher("explain", "model.json", "-o", "tables.md")
    run_fisher("explain", "model.json", "-o", "other.md", "--format", "sql")
    run_fisher("evaluate", IRIS, "-o", "scores.json")
    assert Path("tables.md").read_text() == model.explain("markdown")
    assert Path("other.md").read_text() == model.explain("sql")
    assert json.loads(Path("scores.json").read_text())["rows"] == 150


def test_no_command_prints_help_and_exits_with_status_2():
    assert "$ fisher report" in run_fisher(status=2).text


def test_quiet_scoring_and_moments_write_nothing_to_standard_error():
    fisher_cli.fit(IRIS).save("model.json")
    assert run_fisher("predict", "model.json", IRIS, "-q").errors == ""
    assert run_fisher("moments", IRIS, "-q").errors == ""


@pytest.mark.parametrize("command", ["predict", "plot", "gen-data", "fit"])
def test_help_shows_no_python_type(command):
    assert not re.search(r"<(list|str|bool)|\{MODEL\}", run_fisher(command, "--help").text)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["predict"], "Missing argument 'MODEL'"),
        (["plot", "model.json"], "Missing option '-o'"),
        (["gen-data", "rings"], "'KIND': 'rings' is not one of"),
    ],
)
def test_missing_or_invalid_argument_is_a_usage_error(arguments, expected):
    assert expected in run_failing(*arguments, status=2)
