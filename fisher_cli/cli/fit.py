"""`fisher fit`."""

from functools import partial

from typer import Context

from fisher_cli.cli.arguments import InputPaths, default_to_stdout, resolve_input_paths
from fisher_cli.cli.terminal import create_frontend, is_terminal_output, print_page
from fisher_cli.options import (
    ClusterOptions,
    ColumnOptions,
    FitOptions,
    FoldOptions,
    OutputAndPlotOptions,
    ReadOptions,
    TerminalOptions,
)
lazy from fisher_cli.commands.fit import run_fit
lazy from fisher_cli.reporting.fit_summary import build_summary_page
lazy from fisher_cli.training.result import FitResult


def fit(
    context: Context,
    paths: InputPaths = None,
    *,
    output_options: OutputAndPlotOptions,
    column_options: ColumnOptions,
    fit_options: FitOptions,
    fold_options: FoldOptions,
    read_options: ReadOptions,
    cluster_options: ClusterOptions,
    terminal_options: TerminalOptions,
) -> None:
    """Fit a model to labelled rows or moments files, and write it as JSON."""
    is_saved = output_options.output is not None or not is_terminal_output(None)
    run_fit(
        resolve_input_paths(context, paths),
        output_options=default_to_stdout(output_options) if is_saved else output_options,
        column_options=column_options,
        fit_options=fit_options,
        fold_options=fold_options,
        read_options=read_options,
        cluster_options=cluster_options,
        frontend=create_frontend(shows_progress=not terminal_options.quiet),
        show_summary=None if terminal_options.quiet else partial(_print_summary, is_saved=is_saved),
    )


def _print_summary(training: FitResult, *, is_saved: bool) -> None:
    reminder = [] if is_saved else ["The model was not saved. To keep it, add -o model.json"]
    print_page([*build_summary_page(training.model, training), *reminder])
