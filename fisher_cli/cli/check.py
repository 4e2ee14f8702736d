"""`fisher check`."""

from typer import Context

from fisher_cli.cli.arguments import InputPaths, ModelPath, default_to_stdout, resolve_input_paths
from fisher_cli.cli.terminal import create_frontend, print_result
from fisher_cli.options import (
    CheckOutputOptions,
    ModelReadOptions,
    TableOptions,
    TerminalOptions,
    ThreadOptions,
)
lazy from fisher_cli.commands.check import run_check


def check(
    context: Context,
    model: ModelPath,
    paths: InputPaths = None,
    *,
    output_options: CheckOutputOptions,
    table_options: TableOptions,
    read_options: ModelReadOptions,
    thread_options: ThreadOptions,
    terminal_options: TerminalOptions,
) -> None:
    """Test new rows for drift from a model's training rows. The exit status is 3 if they fail."""
    run_check(
        model,
        resolve_input_paths(context, paths),
        output_options=default_to_stdout(output_options),
        table_options=table_options,
        read_options=read_options,
        thread_options=thread_options,
        frontend=create_frontend(shows_progress=not terminal_options.quiet),
        show_failure=print_result,
    )
