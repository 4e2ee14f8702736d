"""The command `fit`."""

from collections.abc import Callable, Sequence

from fisher_cli.commands.executors import open_executor
from fisher_cli.commands.frontend import Frontend
from fisher_cli.commands.inputs import create_labelled_inputs
from fisher_cli.commands.plot_format import infer_plot_format
from fisher_cli.commands.result import CommandResult, attach_warnings
from fisher_cli.dataset.training_data import read_training_data
from fisher_cli.execution.executor import Executor
from fisher_cli.io.inputs import Inputs
from fisher_cli.io.storage.outputs import open_outputs, resolve_output_format
from fisher_cli.messages.errors import UsageError
from fisher_cli.messages.text import Command, Option
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.persistence.model_file import dump_model
from fisher_cli.options import (
    ClusterOptions,
    ColumnOptions,
    FitOptions,
    FoldOptions,
    OutputAndPlotOptions,
    ReadOptions,
    Source,
)
from fisher_cli.schema.moments_validation import validate_moments
from fisher_cli.training.fit import fit_model, with_atypical_rate
from fisher_cli.training.fit_warnings import (
    emit_fit_warnings,
    emit_model_warnings,
    emit_search_warnings,
)
from fisher_cli.training.result import FitResult
lazy from fisher_cli.reporting.plots.rows import plot_model


class FitCommandResult(CommandResult):
    """The fitted `model`, and the `inputs` that it was fitted to."""

    model: FittedModel
    inputs: Inputs


@attach_warnings
def run_fit(
    sources: Sequence[Source],
    *,
    output_options: OutputAndPlotOptions,
    column_options: ColumnOptions,
    fit_options: FitOptions,
    fold_options: FoldOptions,
    read_options: ReadOptions,
    cluster_options: ClusterOptions,
    frontend: Frontend,
    show_summary: Callable[[FitResult], None] | None = None,
) -> FitCommandResult:
    """Fit a model to the tables or moments files `sources`, and write any outputs.

    `show_summary` is called before the model is written, with a sample of the training rows.
    """
    inputs = create_labelled_inputs(sources, read_options, column_options)
    plot_format = infer_plot_format(output_options.plot)
    if plot_format and cluster_options.cluster:
        raise UsageError(
            "conflicting-options",
            t"{Option('plot')} cannot be combined with {Option('cluster')}, which returns no rows. "
            t"Use {Command('plot')}.",
        )
    paths = output_options.output, output_options.plot
    with open_outputs(*paths, inputs=inputs.all_paths) as (model_file, plot_file):
        # After the check that no output is an input, which is the more useful error.
        resolve_output_format(output_options.output, "a model", ["json"])
        with open_executor(inputs, cluster_options, frontend) as executor:
            fit_result = train_model(
                inputs,
                column_options=column_options,
                fit_options=fit_options,
                fold_options=fold_options,
                executor=executor,
                fills_reservoir=bool(plot_format or show_summary),
            )
        if plot_format:
            figure = plot_model(
                fit_result.model,
                fit_result.points,
                is_training_data=True,
                options=output_options.get_plot_options(),
            )
            plot_file.write(figure.to_bytes(plot_format))
        if show_summary:
            show_summary(fit_result)
        if output_options.output:
            model_file.write(dump_model(fit_result.model))
    return FitCommandResult(fit_result.model, inputs)


def save_model(model: FittedModel, path: str) -> None:
    """Write `model` to `path` as JSON, atomically."""
    resolve_output_format(path, "a model", ["json"])
    with open_outputs(path) as (model_file,):
        model_file.write(dump_model(model))


def train_model(
    inputs: Inputs,
    *,
    column_options: ColumnOptions,
    fit_options: FitOptions,
    fold_options: FoldOptions,
    executor: Executor,
    fills_reservoir: bool,
) -> FitResult:
    """Fit a model to `inputs`. With `fills_reservoir`, the result has a sample of their rows."""
    emit_search_warnings(fit_options)
    data = read_training_data(
        inputs,
        column_options,
        fit_options,
        fold_options,
        executor=executor,
        fills_reservoir=fills_reservoir,
    )
    labelled_moments = data.labelled_moments
    if data.has_moments_files:
        labelled_moments = validate_moments(labelled_moments, column_options, inputs.options)
    if labelled_moments.saved_options.ignore_case:
        labelled_moments = labelled_moments.merge_case_variants()
    labelled_moments.skipped.warn_or_raise("skipped", by_class=True)
    rows = data.get_rows(labelled_moments)
    model, training_result = fit_model(labelled_moments, fit_options, rows, fold_options, executor)
    model = with_atypical_rate(model, labelled_moments, rows)
    emit_fit_warnings(labelled_moments, model, training_result, fit_options)
    emit_model_warnings(model, fit_options, from_moments=data.has_moments_files)

    points = None
    if data.scanned_input is not None and data.scanned_input.reservoir is not None:
        points = data.scanned_input.reservoir.get_sample(data.scanned_input.plan.encoder, model)
    return FitResult(model, labelled_moments.skipped, points)
