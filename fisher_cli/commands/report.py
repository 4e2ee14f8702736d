"""The command `report`."""

import os
from collections.abc import Sequence
from contextlib import suppress

from fisher_cli.commands.evaluate import open_evaluation
from fisher_cli.commands.frontend import Frontend
from fisher_cli.commands.inputs import (
    ModelSource,
    create_labelled_inputs,
    list_input_paths,
    validate_standard_input,
)
from fisher_cli.commands.result import CommandResult, attach_warnings
from fisher_cli.evaluation.run import run_evaluation
from fisher_cli.io.storage.outputs import (
    Output,
    open_outputs,
    resolve_output_format,
    resolve_output_path,
)
from fisher_cli.io.storage.streams import STDIO_PATH, get_file_name, infer_compression
from fisher_cli.messages.warnings import record_warnings
from fisher_cli.options import (
    ColumnOptions,
    FitOptions,
    OutputOptions,
    ReadOptions,
    Source,
    SplitOptions,
    TableOptions,
    ThreadOptions,
)
from fisher_cli.records import replace
from fisher_cli.reporting.document import Document
from fisher_cli.reporting.document.figures import FIGURE_NAMES, PNG_SOFTWARE
from fisher_cli.reporting.document.sections import build_document
from fisher_cli.version import __version__
lazy from fisher_cli.reporting.document.word import to_docx


class ReportResult(CommandResult):
    """The `document` that was written."""

    document: Document


@attach_warnings
def run_report(
    model_source: ModelSource | None,
    sources: Sequence[Source],
    *,
    output_options: OutputOptions,
    table_options: TableOptions,
    split_options: SplitOptions,
    column_options: ColumnOptions,
    fit_options: FitOptions,
    read_options: ReadOptions,
    thread_options: ThreadOptions,
    frontend: Frontend,
    invocation: str,
) -> ReportResult:
    """Evaluate as `run_evaluate` does, and write HTML, Word, or Markdown and its figures.

    `invocation` is the command line or the call that the report quotes.
    """
    validate_standard_input(model_source, sources)
    inputs = create_labelled_inputs(sources, read_options, column_options)
    with open_evaluation(
        model_source,
        inputs,
        split_options=split_options,
        column_options=column_options,
        fit_options=fit_options,
        thread_options=thread_options,
        frontend=frontend,
    ) as (job, model):
        path = output_options.output or os.devnull
        report_format = resolve_output_format(path, "a report", ["html", "docx", "markdown"])
        stem = _remove_suffixes(path)
        figure_names = FIGURE_NAMES if report_format == "markdown" and path != STDIO_PATH else ()
        figure_paths = (f"{stem}-{name}.png" for name in figure_names)
        input_paths = list_input_paths(model_source, inputs)
        with open_outputs(path, *figure_paths, inputs=input_paths) as (page_file, *figure_files):
            with record_warnings() as warnings:
                evaluation = run_evaluation(replace(job, inspects_rows=True), model)
            job.executor.report_progress("Drawing")
            input_names = [
                get_file_name(name) for name in inputs.paths if os.path.splitext(name)[1]
            ]
            document = build_document(
                evaluation, warnings, invocation, __version__, split_options.group, input_names
            )
            syntax = frontend.syntax.with_digits(table_options.digits)
            if report_format == "docx":
                page_file.write(to_docx(document, syntax))
            elif report_format == "markdown":
                page_file.write(document.to_markdown(os.path.basename(stem), syntax).encode())
            else:
                page_file.write(document.to_html(syntax).encode())
            _write_figures(document, dict(zip(figure_names, figure_files, strict=True)))
    return ReportResult(document)


def _remove_suffixes(path: str) -> str:
    """Return the local `path` without the suffixes of its compression and its format."""
    uncompressed_path = resolve_output_path(path).removesuffix(f".{infer_compression(path)}")
    return os.path.splitext(uncompressed_path)[0]


def _write_figures(document: Document, files_by_name: dict[str, Output]) -> None:
    """Write the figures of `document`, and remove those of an earlier report that it lacks."""
    png_by_name = {figure.name: figure.png for figure in document.figures}
    for name, file in files_by_name.items():
        if name in png_by_name:
            file.write(png_by_name[name])
        else:
            file.cancel(remove=_is_report_figure(file.path))


def _is_report_figure(path: str) -> bool:
    """Return whether an earlier report wrote the file at `path`."""
    if not os.path.isfile(path):
        return False
    with suppress(OSError), open(path, "rb") as file:
        return b"tEXtSoftware\0" + PNG_SOFTWARE.encode() in file.read(256)
    return False
