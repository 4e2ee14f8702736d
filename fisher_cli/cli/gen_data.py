"""`fisher gen-data`."""

from fisher_cli.cli.arguments import default_to_stdout
from fisher_cli.cli.terminal import create_frontend, is_file_output
from fisher_cli.options import GenDataOptions, OutputAndPlotOptions, TerminalOptions
lazy from fisher_cli.commands.gen_data import run_gen_data


def gen_data(
    options: GenDataOptions, output_options: OutputAndPlotOptions, terminal_options: TerminalOptions
) -> None:
    """Write synthetic labelled rows."""
    shows_progress = not terminal_options.quiet and is_file_output(output_options.output)
    run_gen_data(
        options=options,
        output_options=default_to_stdout(output_options),
        frontend=create_frontend(shows_progress=shows_progress),
    )
