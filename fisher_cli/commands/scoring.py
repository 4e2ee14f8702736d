"""The implementation of `project` and `predict`, which differ only in their new columns."""

from collections.abc import Callable, Sequence

from fisher_cli.commands.executors import open_executor, open_thread_executor
from fisher_cli.commands.frontend import Frontend
from fisher_cli.commands.inputs import (
    ModelSource,
    list_input_paths,
    open_model,
    validate_standard_input,
)
from fisher_cli.commands.plot_format import infer_plot_format
from fisher_cli.commands.result import CommandResult
from fisher_cli.io.header import Header
from fisher_cli.io.inputs import Inputs
from fisher_cli.io.storage.outputs import open_outputs, resolve_output_path
from fisher_cli.io.writers import open_row_writer, resolve_row_format
from fisher_cli.messages.errors import UsageError
from fisher_cli.messages.text import Option
from fisher_cli.model.fitted import FittedModel
from fisher_cli.options import (
    ClusterOptions,
    PlotOptions,
    ReadOptions,
    ScoringOutputOptions,
    Source,
    WriteOptions,
)
from fisher_cli.records import replace
from fisher_cli.sampling.reservoir import Reservoir
from fisher_cli.scoring.appenders import DATAFRAME_FORMAT, DataFrameChunk
from fisher_cli.scoring.new_rows import create_model_inputs
from fisher_cli.scoring.scorers import PredictionScorer, Scorer
from fisher_cli.scoring.write import write_score_files, write_scores
lazy from fisher_cli.reporting.plots.canvas import StyledFigure
lazy from fisher_cli.reporting.plots.rows import plot_model


class ScoringResult(CommandResult):
    """The `model` and the `inputs`, and the scored rows as `chunks` unless they were written."""

    model: FittedModel
    inputs: Inputs
    chunks: Sequence[DataFrameChunk] | None = None


def score_sources(
    model_source: ModelSource,
    sources: Sequence[Source],
    create_scorer: Callable[[FittedModel, bool], Scorer],
    *,
    output_options: ScoringOutputOptions,
    write_options: WriteOptions,
    read_options: ReadOptions,
    cluster_options: ClusterOptions,
    frontend: Frontend,
) -> ScoringResult:
    """Score `sources` into one file, into a directory or, if neither is given, into memory.

    `create_scorer` is given the model, and whether missing values are imputed.
    """
    output_path = output_options.output
    output_directory = output_options.output_dir
    if cluster_options.cluster and not output_directory:
        raise UsageError(
            "missing-option",
            t"With {Option('cluster')} the workers write the rows, so give {Option('output_dir')}.",
        )
    validate_standard_input(model_source, sources)
    if destination := output_directory or output_path:
        resolve_output_path(destination)
    row_format = resolve_row_format(output_path)
    plot_format = infer_plot_format(output_options.plot)
    model = open_model(model_source, sources)
    streams_rows = frontend.streams_rows and output_directory is None
    inputs = create_model_inputs(model, sources, read_options, eager=streams_rows)
    scorer = create_scorer(model, inputs.options.imputes_missing_values)

    if output_directory is not None:
        with open_executor(inputs, cluster_options, frontend) as executor:
            write_score_files(scorer, inputs, write_options, output_directory, executor)
        return ScoringResult(model, inputs)
    if output_path is None:
        chunks = _score_in_memory(
            scorer, inputs, write_options, cluster_options=cluster_options, frontend=frontend
        )
        return ScoringResult(model, inputs, chunks)

    reservoir = Reservoir(model) if plot_format else None
    input_paths = list_input_paths(model_source, inputs)
    with open_outputs(output_path, output_options.plot, inputs=input_paths) as (
        rows_file,
        plot_file,
    ):
        with open_row_writer(rows_file) as write:
            with open_thread_executor(inputs, cluster_options, frontend) as executor:
                header, skipped = write_scores(
                    scorer, inputs, write_options, write, executor, row_format, reservoir
                )
            skipped.with_missing_policy(read_options).warn_or_raise("left unscored")
        if plot_format and reservoir is not None:
            figure = _plot_sample(
                model, scorer, reservoir, header, output_options.get_plot_options()
            )
            plot_file.write(figure.to_bytes(plot_format))
    return ScoringResult(model, inputs)


def _score_in_memory(
    scorer: Scorer,
    inputs: Inputs,
    write_options: WriteOptions,
    *,
    cluster_options: ClusterOptions,
    frontend: Frontend,
) -> list[DataFrameChunk]:
    """Return the new and the kept columns. Unscored rows are no error, as the caller sees them."""
    if write_options.digits is not None:
        raise UsageError(
            "conflicting-options", t"{Option('digits')} is for files. A DataFrame has round()."
        )
    write_options = replace(write_options, only=not write_options.keep)
    chunks: list[DataFrameChunk] = []
    with open_thread_executor(inputs, cluster_options, frontend) as executor:
        _, skipped = write_scores(
            scorer, inputs, write_options, chunks.append, executor, DATAFRAME_FORMAT
        )
    skipped.with_missing_policy(ReadOptions(missing="skip")).warn_or_raise("left unscored")
    return chunks


def _plot_sample(
    model: FittedModel, scorer: Scorer, reservoir: Reservoir, header: Header, options: PlotOptions
) -> StyledFigure:
    is_predicted = isinstance(scorer, PredictionScorer) or not header.find_matches(model.label)
    points = reservoir.get_sample(model.encoder, model)
    return plot_model(
        scorer.model, points, is_predicted, reservoir.matches_training_mean(), options
    )
