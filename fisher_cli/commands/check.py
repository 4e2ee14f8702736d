"""The command `check`."""

from collections.abc import Callable, Sequence
from typing import Any

from fisher_cli.commands.executors import open_thread_executor
from fisher_cli.commands.frontend import Frontend
from fisher_cli.commands.inputs import (
    ModelSource,
    list_input_paths,
    open_model,
    validate_standard_input,
)
from fisher_cli.commands.pages import render_page, resolve_report_format, validate_page_format
from fisher_cli.commands.result import CommandResult, attach_warnings
from fisher_cli.evaluation.drift_check import check_rows
from fisher_cli.io.storage.outputs import open_outputs
from fisher_cli.io.storage.streams import STDIO_PATH
from fisher_cli.messages.errors import GateError
from fisher_cli.model.persistence.json_file import dump_json
from fisher_cli.options import CheckOutputOptions, ReadOptions, Source, TableOptions, ThreadOptions
from fisher_cli.reporting.check import Verdict
from fisher_cli.scoring.new_rows import create_model_inputs


class CheckResult(CommandResult):
    """The JSON `report` on rows that passed."""

    report: dict[str, Any]


@attach_warnings
def run_check(
    model_source: ModelSource,
    sources: Sequence[Source],
    *,
    output_options: CheckOutputOptions,
    table_options: TableOptions,
    read_options: ReadOptions,
    thread_options: ThreadOptions,
    frontend: Frontend,
    show_failure: Callable[[bytes], None] | None = None,
) -> CheckResult:
    """Test `sources` for drift from the training rows of `model_source`, and write any output.

    If they fail, `show_failure` gets the report, `GateError` is raised and no file is written.
    """
    validate_standard_input(model_source, sources)
    output_path = output_options.output
    report_format = resolve_report_format(output_path, is_json=output_options.json)
    validate_page_format(report_format, output_path, table_options, frontend)
    model = open_model(model_source, sources)
    inputs = create_model_inputs(model, sources, read_options)
    with open_outputs(output_path, inputs=list_input_paths(model_source, inputs)) as (output_file,):
        with open_thread_executor(inputs, thread_options, frontend) as executor:
            verdict = Verdict.from_check(check_rows(model, inputs, executor), inputs.options)
        report = verdict.to_json(frontend.syntax)

        def render_report(output_format: str, path: str) -> bytes:
            if output_format == "json":
                return dump_json(report)
            page = verdict.build_page()
            return render_page(
                page, output_format, path, table_options, frontend, wraps_paragraphs=True
            )

        if verdict.failures:
            if show_failure:
                show_failure(
                    render_report("json" if report_format == "json" else "text", STDIO_PATH)
                )
            first_failure = next(iter(verdict.failures.values()))
            raise GateError("drift-check-failed", t"Drift check failed. {first_failure}", report)
        if output_path:
            output_file.write(render_report(report_format, output_path))
    return CheckResult(report)
