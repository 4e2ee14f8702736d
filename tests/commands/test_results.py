"""The result of each command carries the warnings that the command emitted."""

import inspect
from contextlib import contextmanager

import pytest
from helpers import make_blobs, write_file

import fisher_cli
from fisher_cli.commands import explain
from fisher_cli.commands.evaluate import run_evaluate
from fisher_cli.commands.explain import run_explain
from fisher_cli.commands.fit import run_fit
from fisher_cli.commands.frontend import Frontend
from fisher_cli.commands.gen_data import run_gen_data
from fisher_cli.commands.moments import run_moments
from fisher_cli.commands.plot import run_plot
from fisher_cli.commands.predict import run_predict
from fisher_cli.commands.project import run_project
from fisher_cli.commands.report import run_report
from fisher_cli.execution.executor import ProgressCallbacks
from fisher_cli.messages.syntax import PYTHON
from fisher_cli.messages.warnings import Message, emit_message, record_warnings
from fisher_cli.options import OutputAndPlotOptions

ROWS = make_blobs(60, 2, 2).round(3)
WARNING = Message("test-warning", "A warning.")


def run_command(command, **arguments):
    """Call `command` with `arguments`, and with the defaults of its other option groups."""
    available = {
        "model_source": "model.json",
        "invocation": "",
        "frontend": Frontend(syntax=PYTHON),
    }
    for name, parameter in inspect.signature(command).parameters.items():
        if name.endswith("options"):
            arguments.setdefault(name, parameter.annotation())
        elif name in available:
            arguments.setdefault(name, available[name])
    return command(**arguments)


@pytest.fixture(autouse=True)
def saved_model():
    fisher_cli.fit(ROWS).save("model.json")


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", [run_fit, run_moments, run_predict, run_project, run_evaluate, run_report, run_plot]
)
def test_a_result_has_the_warning_about_skipped_rows(command):
    path = write_file("rows.csv", ROWS.assign(x0=ROWS["x0"].mask(ROWS.index < 3)))
    arguments = {"model_source": None} if command in (run_evaluate, run_report) else {}
    with record_warnings() as emitted:
        result = run_command(command, sources=[path], **arguments)
    assert result.warnings == tuple(emitted)
    (warning,) = (warning for warning in result.warnings if warning.code == "skipped-rows")
    assert "3 of 60 rows" in PYTHON.render(warning.text)


def test_a_result_has_no_warnings_of_an_earlier_command():
    incomplete = write_file("incomplete.csv", ROWS.assign(x0=ROWS["x0"].mask(ROWS.index < 3)))
    with record_warnings():
        assert run_command(run_fit, sources=[incomplete]).warnings
        assert run_command(run_fit, sources=[write_file("rows.csv", ROWS)]).warnings == ()


# No input makes `explain` or `gen-data` warn, so these tests emit a warning from a dependency.
def test_the_result_of_explain_has_its_warnings(monkeypatch):
    def render_with_warning(*arguments, **keywords):
        emit_message(WARNING)
        return b""

    monkeypatch.setattr(explain, "render_page", render_with_warning)
    assert run_command(run_explain).warnings == (WARNING,)


def test_the_result_of_gen_data_has_its_warnings():
    @contextmanager
    def open_progress(total_work):
        emit_message(WARNING)
        yield ProgressCallbacks()

    result = run_command(
        run_gen_data,
        output_options=OutputAndPlotOptions(output="rows.csv"),
        frontend=Frontend(syntax=PYTHON, open_progress=open_progress),
    )
    assert result.warnings == (WARNING,)
