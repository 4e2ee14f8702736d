"""`fisher explain`."""

from fisher_cli.cli.arguments import ModelPath, default_to_stdout
from fisher_cli.cli.terminal import create_frontend
from fisher_cli.options import ExplainOptions, OutputAndPlotOptions, TableOptions, TerminalOptions
lazy from fisher_cli.commands.explain import run_explain


def explain(
    model: ModelPath,
    options: ExplainOptions,
    table_options: TableOptions,
    output_options: OutputAndPlotOptions,
    terminal_options: TerminalOptions,
) -> None:
    """Describe what separates the classes, and export the decision rule."""
    run_explain(
        model,
        options=options,
        table_options=table_options,
        output_options=default_to_stdout(output_options),
        frontend=create_frontend(shows_progress=not terminal_options.quiet),
    )
