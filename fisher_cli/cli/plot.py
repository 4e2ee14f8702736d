"""`fisher plot`."""

from typer import Context

from fisher_cli.cli.arguments import InputPaths, ModelPath, resolve_input_paths
from fisher_cli.cli.terminal import create_frontend
from fisher_cli.options import (
    FigureOutputOptions,
    ModelReadOptions,
    PlotOptions,
    TerminalOptions,
    ThreadOptions,
)
lazy from fisher_cli.commands.plot import run_plot


def plot(
    context: Context,
    model: ModelPath,
    paths: InputPaths = None,
    *,
    output_options: FigureOutputOptions,
    options: PlotOptions,
    read_options: ModelReadOptions,
    thread_options: ThreadOptions,
    terminal_options: TerminalOptions,
) -> None:
    """Plot rows on a model's discriminant axes, as a figure for publication."""
    run_plot(
        model,
        resolve_input_paths(context, paths),
        options=options,
        output_options=output_options,
        read_options=read_options,
        thread_options=thread_options,
        frontend=create_frontend(shows_progress=not terminal_options.quiet),
    )
