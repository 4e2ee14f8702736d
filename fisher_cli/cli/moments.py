"""`fisher moments`."""

from typer import Context

from fisher_cli.cli.arguments import InputPaths, default_to_stdout, resolve_input_paths
from fisher_cli.cli.terminal import create_frontend, print_page
from fisher_cli.messages.formatting import pluralize
from fisher_cli.options import (
    ClusterOptions,
    ColumnOptions,
    MomentsOptions,
    OutputOptions,
    ReadOptions,
    TerminalOptions,
)
lazy from fisher_cli.commands.moments import run_moments
lazy from fisher_cli.model.labelled_moments import LabelledMoments


def moments(
    context: Context,
    paths: InputPaths = None,
    *,
    output_options: OutputOptions,
    options: MomentsOptions,
    column_options: ColumnOptions,
    read_options: ReadOptions,
    cluster_options: ClusterOptions,
    terminal_options: TerminalOptions,
) -> None:
    """Save the counts, means and scatter of some rows, to fit with others later."""
    result = run_moments(
        resolve_input_paths(context, paths),
        options=options,
        output_options=default_to_stdout(output_options),
        column_options=column_options,
        read_options=read_options,
        cluster_options=cluster_options,
        frontend=create_frontend(shows_progress=not terminal_options.quiet),
    )
    if not terminal_options.quiet:
        print_page([_describe_moments(result.labelled_moments)])


def _describe_moments(labelled_moments: LabelledMoments) -> str:
    has_frequency_weights = labelled_moments.moments.weight_sums.is_integer
    row_count = (
        labelled_moments.moments.total_weight
        if has_frequency_weights
        else labelled_moments.skipped.used_count
    )
    rows = pluralize(row_count, "row")
    columns = pluralize(len(labelled_moments.encoder.columns), "column")
    classes = pluralize(len(labelled_moments.classes), "class", "classes")
    return f"Moments of {rows}, {columns} and {classes}."
