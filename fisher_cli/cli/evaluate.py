"""`fisher evaluate`."""

from typer import Context

from fisher_cli.cli.arguments import InputPaths, default_to_stdout, resolve_input_paths
from fisher_cli.cli.terminal import create_frontend, print_page, print_result
from fisher_cli.messages.syntax import COMMAND_LINE
from fisher_cli.options import (
    ColumnOptions,
    EvaluateOptions,
    EvaluateOutputOptions,
    FitOptions,
    ModelReadOptions,
    SavedModelOptions,
    SplitOptions,
    TableOptions,
    TerminalOptions,
    ThreadOptions,
)
lazy from fisher_cli.commands.evaluate import run_evaluate
lazy from fisher_cli.evaluation.results import Assessment
lazy from fisher_cli.model.persistence.json_file import dump_json
lazy from fisher_cli.reporting.evaluation import build_evaluation_page


def evaluate(
    context: Context,
    paths: InputPaths = None,
    *,
    model_options: SavedModelOptions,
    options: EvaluateOptions,
    table_options: TableOptions,
    output_options: EvaluateOutputOptions,
    split_options: SplitOptions,
    column_options: ColumnOptions,
    fit_options: FitOptions,
    read_options: ModelReadOptions,
    thread_options: ThreadOptions,
    terminal_options: TerminalOptions,
) -> None:
    """Measure how well a model predicts held-out rows."""

    def show_failure(assessment: Assessment) -> None:
        print_page(build_evaluation_page(assessment), table_options.digits)
        if output_options.json:
            print_result(dump_json(assessment.to_json(COMMAND_LINE)))

    run_evaluate(
        model_options.model,
        resolve_input_paths(context, paths),
        options=options,
        table_options=table_options,
        output_options=default_to_stdout(output_options),
        split_options=split_options,
        column_options=column_options,
        fit_options=fit_options,
        read_options=read_options,
        thread_options=thread_options,
        frontend=create_frontend(shows_progress=not terminal_options.quiet),
        show_failure=show_failure,
    )
