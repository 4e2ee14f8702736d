"""`fisher project` and `fisher predict`."""

from typer import Context

from fisher_cli.cli.arguments import InputPaths, ModelPath, default_to_stdout, resolve_input_paths
from fisher_cli.cli.terminal import create_frontend, is_file_output
from fisher_cli.options import (
    ClusterOptions,
    ModelReadOptions,
    PredictOptions,
    ProjectOptions,
    ScoringOutputOptions,
    TerminalOptions,
    WriteOptions,
)
lazy from fisher_cli.commands.predict import run_predict
lazy from fisher_cli.commands.project import run_project


def project(
    context: Context,
    model: ModelPath,
    paths: InputPaths = None,
    *,
    options: ProjectOptions,
    output_options: ScoringOutputOptions,
    cluster_options: ClusterOptions,
    terminal_options: TerminalOptions,
    write_options: WriteOptions,
    read_options: ModelReadOptions,
) -> None:
    """Write each row with its scores on the discriminant axes."""
    run_project(
        model,
        resolve_input_paths(context, paths),
        options=options,
        output_options=_resolve_output(output_options),
        write_options=write_options,
        read_options=read_options,
        cluster_options=cluster_options,
        frontend=create_frontend(
            shows_progress=_should_show_progress(output_options, terminal_options)
        ),
    )


def predict(
    context: Context,
    model: ModelPath,
    paths: InputPaths = None,
    *,
    options: PredictOptions,
    output_options: ScoringOutputOptions,
    cluster_options: ClusterOptions,
    terminal_options: TerminalOptions,
    write_options: WriteOptions,
    read_options: ModelReadOptions,
) -> None:
    """Write each row with its predicted class and the confidence in it."""
    run_predict(
        model,
        resolve_input_paths(context, paths),
        options=options,
        output_options=_resolve_output(output_options),
        write_options=write_options,
        read_options=read_options,
        cluster_options=cluster_options,
        frontend=create_frontend(
            shows_progress=_should_show_progress(output_options, terminal_options)
        ),
    )


def _resolve_output(output_options: ScoringOutputOptions) -> ScoringOutputOptions:
    return output_options if output_options.output_dir else default_to_stdout(output_options)


def _should_show_progress(
    output_options: ScoringOutputOptions, terminal_options: TerminalOptions
) -> bool:
    if terminal_options.quiet:
        return False
    return output_options.output_dir is not None or is_file_output(output_options.output)
