"""`fisher report`."""

import sys
lazy import shlex

from typer import Context

from fisher_cli.cli.arguments import InputPaths, default_to_stdout, resolve_input_paths
from fisher_cli.cli.terminal import create_frontend, is_terminal_output
from fisher_cli.messages.errors import UsageError
from fisher_cli.options import (
    ColumnOptions,
    FitOptions,
    ModelReadOptions,
    OutputOptions,
    SavedModelOptions,
    SplitOptions,
    TableOptions,
    TerminalOptions,
    ThreadOptions,
)
lazy from fisher_cli.commands.report import run_report
lazy from fisher_cli.io.storage.urls import redact_argument


def report(
    context: Context,
    paths: InputPaths = None,
    *,
    output_options: OutputOptions,
    model_options: SavedModelOptions,
    table_options: TableOptions,
    split_options: SplitOptions,
    column_options: ColumnOptions,
    fit_options: FitOptions,
    read_options: ModelReadOptions,
    thread_options: ThreadOptions,
    terminal_options: TerminalOptions,
) -> None:
    """Fit, evaluate, explain and plot, in one HTML, Word or Markdown report."""
    if is_terminal_output(output_options.output):
        raise UsageError(
            "missing-option",
            "Name the output file, as in -o report.html, report.docx or report.md.",
        )
    run_report(
        model_options.model,
        resolve_input_paths(context, paths),
        output_options=default_to_stdout(output_options),
        table_options=table_options,
        split_options=split_options,
        column_options=column_options,
        fit_options=fit_options,
        read_options=read_options,
        thread_options=thread_options,
        frontend=create_frontend(shows_progress=not terminal_options.quiet),
        invocation=shlex.join(["fisher", *map(redact_argument, sys.argv[1:])]),
    )
