"""The command `evaluate`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from fisher_cli.commands.executors import open_thread_executor
from fisher_cli.commands.frontend import Frontend
from fisher_cli.commands.inputs import (
    ModelSource,
    create_labelled_inputs,
    list_input_paths,
    open_model,
    validate_standard_input,
)
from fisher_cli.commands.pages import render_page, resolve_report_format, validate_page_format
from fisher_cli.commands.plot_format import infer_plot_format
from fisher_cli.commands.result import CommandResult, attach_warnings
from fisher_cli.evaluation.gates import list_gate_failures, validate_gates
from fisher_cli.evaluation.job import EvaluationJob
from fisher_cli.evaluation.results import Assessment
from fisher_cli.evaluation.run import run_evaluation
from fisher_cli.io.inputs import Inputs
from fisher_cli.io.storage.outputs import open_outputs
from fisher_cli.io.writers import open_row_writer, resolve_row_format
from fisher_cli.messages.errors import GateError
from fisher_cli.model.fitted import FittedModel
from fisher_cli.options import (
    ColumnOptions,
    EvaluateOptions,
    EvaluateOutputOptions,
    FitOptions,
    ReadOptions,
    Source,
    SplitOptions,
    TableOptions,
    ThreadOptions,
    WriteOptions,
)
from fisher_cli.records import replace
from fisher_cli.scoring.appenders import DATAFRAME_FORMAT, DataFrameChunk
lazy from fisher_cli.model.persistence.json_file import dump_json
lazy from fisher_cli.reporting.evaluation import (
    build_evaluation_page,
    build_evaluation_workbook_page,
)
lazy from fisher_cli.reporting.plots.evaluation import plot_evaluation

_CROSS_VALIDATION_PASS_COUNT = 3  # over the inputs, for the progress bar


class EvaluateResult(CommandResult):
    """The `assessment` of the `inputs`.

    Attributes
    ----------
    model : the saved model that was tested, if any.
    prediction_chunks : the held-out predictions, if the option `predictions` was True.
    """

    assessment: Assessment
    inputs: Inputs
    model: FittedModel | None
    prediction_chunks: Sequence[DataFrameChunk]


@attach_warnings
def run_evaluate(
    model_source: ModelSource | None,
    sources: Sequence[Source],
    *,
    options: EvaluateOptions,
    table_options: TableOptions,
    output_options: EvaluateOutputOptions,
    split_options: SplitOptions,
    column_options: ColumnOptions,
    fit_options: FitOptions,
    read_options: ReadOptions,
    thread_options: ThreadOptions,
    frontend: Frontend,
    show_failure: Callable[[Assessment], None] | None = None,
) -> EvaluateResult:
    """Test `model_source` on `sources`, or cross-validate if it is None, and write any outputs.

    If a quality gate fails, `show_failure` is called, `GateError` is raised and no file is written.
    """
    validate_standard_input(model_source, sources)
    inputs = create_labelled_inputs(sources, read_options, column_options)
    plot_format = infer_plot_format(output_options.plot)
    validate_gates(options, may_have_costs=bool(fit_options.cost) or model_source is not None)
    report_format = resolve_report_format(output_options.output, is_json=output_options.json)
    validate_page_format(report_format, output_options.output, table_options, frontend)
    keeps_predictions = options.predictions is True
    predictions_path = options.predictions if isinstance(options.predictions, str) else None
    row_format = DATAFRAME_FORMAT if keeps_predictions else resolve_row_format(predictions_path)
    chunks: list[DataFrameChunk] = []
    paths = output_options.output, predictions_path, output_options.plot
    input_paths = list_input_paths(model_source, inputs)
    with (
        open_outputs(*paths, inputs=input_paths) as (report_file, predictions_file, plot_file),
        open_row_writer(predictions_file) as write_rows,
    ):
        with open_evaluation(
            model_source,
            inputs,
            split_options=split_options,
            column_options=column_options,
            fit_options=fit_options,
            thread_options=thread_options,
            frontend=frontend,
        ) as (job, model):
            if options.predictions:
                job = replace(
                    job,
                    write_predictions=chunks.append if keeps_predictions else write_rows,
                    write_options=WriteOptions(prefix=options.prefix, only=keeps_predictions),
                    predictions_format=row_format,
                )
            assessment = run_evaluation(job, model).assessment
        assert assessment is not None  # only a report accepts rows with no labels
        if failures := list_gate_failures(options, assessment.scores):
            if show_failure:
                show_failure(assessment)
            text = f"Quality gate failed: {'; '.join(failures)}."
            raise GateError("gate-failed", text, assessment.to_json(frontend.syntax))
        if plot_format:
            figure = plot_evaluation(assessment, output_options.get_plot_options())
            plot_file.write(figure.to_bytes(plot_format))
        if path := output_options.output:
            report_file.write(
                _render_report(assessment, report_format, path, table_options, frontend)
            )
    return EvaluateResult(assessment, inputs, model, chunks)


@contextmanager
def open_evaluation(
    model_source: ModelSource | None,
    inputs: Inputs,
    *,
    split_options: SplitOptions,
    column_options: ColumnOptions,
    fit_options: FitOptions,
    thread_options: ThreadOptions,
    frontend: Frontend,
) -> Iterator[tuple[EvaluationJob, FittedModel | None]]:
    """Open the executor and any saved model, and yield the arguments of `run_evaluation`."""
    pass_count = _CROSS_VALIDATION_PASS_COUNT if model_source is None else 1
    with open_thread_executor(inputs, thread_options, frontend, pass_count) as executor:
        job = EvaluationJob(
            inputs=inputs,
            column_options=column_options,
            fit_options=fit_options,
            split_options=split_options,
            executor=executor,
        )
        yield job, None if model_source is None else open_model(model_source)


def _render_report(
    assessment: Assessment,
    report_format: str,
    path: str,
    table_options: TableOptions,
    frontend: Frontend,
) -> bytes:
    if report_format == "json":
        return dump_json(assessment.to_json(frontend.syntax))
    build_page = (
        build_evaluation_workbook_page if report_format == "xlsx" else build_evaluation_page
    )
    return render_page(build_page(assessment), report_format, path, table_options, frontend)
