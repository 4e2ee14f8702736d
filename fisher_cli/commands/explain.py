"""The command `explain`."""

from fisher_cli.commands.frontend import Frontend
from fisher_cli.commands.inputs import ModelSource, list_input_paths, open_model
from fisher_cli.commands.pages import render_page, validate_page_format
from fisher_cli.commands.plot_format import infer_plot_format
from fisher_cli.commands.result import CommandResult, attach_warnings
from fisher_cli.io.storage.outputs import open_outputs, resolve_output_format
from fisher_cli.messages.errors import check_usage
from fisher_cli.messages.text import Option
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.persistence.json_file import dump_json
from fisher_cli.options import ExplainOptions, OutputAndPlotOptions, TableOptions
from fisher_cli.records import replace
from fisher_cli.reporting.page import Page
lazy from fisher_cli.reporting import explain
lazy from fisher_cli.reporting.model_statistics import compute_model_statistics
lazy from fisher_cli.reporting.plots.features import plot_features
lazy from fisher_cli.reporting.sql import to_sql
lazy from fisher_cli.reporting.sql_plain import to_plain_sql

_SUFFIX_FORMATS = ("markdown", "json", "sql", "xlsx")


class ExplainResult(CommandResult):
    """The explanation, as `text` in the selected format. That is empty for a workbook."""

    text: str


@attach_warnings
def run_explain(
    model_source: ModelSource,
    *,
    options: ExplainOptions,
    table_options: TableOptions,
    output_options: OutputAndPlotOptions,
    frontend: Frontend,
) -> ExplainResult:
    """Describe the model `model_source`, and write any outputs."""
    output_path = output_options.output
    plot_format = infer_plot_format(output_options.plot)
    check_usage(
        plot_format or not options.spectrum,
        "missing-option",
        t"{Option('spectrum', True)} needs {Option('plot')}.",
    )
    output_format = (
        options.format
        or resolve_output_format(
            output_path, "an explanation", _SUFFIX_FORMATS, has_text_format=True
        )
        or "text"
    )
    validate_page_format(output_format, output_path, table_options, frontend)
    for name in ("probability_of", "sql_style"):
        check_usage(
            output_format == "sql" or getattr(options, name) is None,
            "missing-option",
            t"{Option(name)} requires {Option('format', 'sql')}.",
        )
    input_paths = list_input_paths(model_source)
    with open_outputs(output_path, output_options.plot, inputs=input_paths) as (
        output_file,
        plot_file,
    ):
        model = open_model(model_source)
        if output_format == "sql":
            build_sql = to_plain_sql if options.sql_style == "plain" else to_sql
            content = build_sql(model, options.probability_of).encode()
        elif output_format == "json":
            content = dump_json(compute_model_statistics(model))
        else:
            page = _build_page(model, output_format, is_full=options.full)
            content = render_page(
                page, output_format, output_path, table_options, frontend, wraps_paragraphs=True
            )
        output_file.write(content)
        if plot_format:
            plot_options = replace(output_options.get_plot_options(), spectrum=options.spectrum)
            plot_file.write(plot_features(model, plot_options).to_bytes(plot_format))
    return ExplainResult("" if output_format == "xlsx" else content.decode())


def _build_page(model: FittedModel, page_format: str, *, is_full: bool) -> Page:
    if page_format == "xlsx":
        return explain.build_workbook_page(model)
    if is_full:
        return explain.build_full_explanation_page(model)
    return explain.build_explanation_page(model)
