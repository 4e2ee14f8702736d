"""The functions that measure a model's performance."""

import os
from collections.abc import Hashable
from typing import Any, Unpack

from fisher_cli.api.calls import PYTHON_FRONTEND, wrap_api_call
from fisher_cli.api.data import convert_data
from fisher_cli.api.frames import find_labels
from fisher_cli.api.model import Model, convert_column_options, convert_model
from fisher_cli.api.scores import Scores
from fisher_cli.commands.evaluate import EvaluateResult, run_evaluate
from fisher_cli.io.storage.urls import redact_argument
from fisher_cli.options import (
    CheckOutputOptions,
    EvaluateOptions,
    EvaluateOutputOptions,
    FitOptions,
    ModelReadOptions,
    OutputOptions,
    SplitOptions,
    TableOptions,
    ThreadOptions,
)
from fisher_cli.options.keywords import CheckKeywords, EvaluateKeywords, ReportKeywords
from fisher_cli.options.python_types import Data, Path
from fisher_cli.options.values import convert_path, is_dataframe
lazy from fisher_cli.commands.check import run_check
lazy from fisher_cli.commands.report import run_report
lazy from fisher_cli.io.label_types import restore_class_types
lazy from fisher_cli.scoring.frames import create_dataframe


@wrap_api_call(EvaluateKeywords)
def evaluate(
    data: Data,
    label: Hashable | None = None,
    model: Model | Path | None = None,
    *,
    output: Path | None = None,
    **keywords: Unpack[EvaluateKeywords],
) -> Scores:
    """Measure how well a model predicts held-out rows, by cross-validation.

    Parameters
    ----------
    data : pandas.DataFrame, path, or list of them
        The rows.
    label : hashable, optional
        The class column. Default: `label`, `class` or the only text column.
    model : Model or path, optional
        Test this model on `data` instead of cross-validating.
    output : path, optional
        Also write the report to this file: .xlsx, .md, .json or text.
    **keywords
        The options under Other Parameters.

    Returns
    -------
    Scores

    Raises
    ------
    GateError
        If a score is beyond its limit in `min` or `max`. Its `report` has the scores.
    """
    result = run_evaluate(
        None if model is None else convert_model(model),
        convert_data(data),
        options=EvaluateOptions.from_python(keywords),
        table_options=TableOptions.from_python(keywords),
        output_options=EvaluateOutputOptions.from_python({"output": output}),
        column_options=convert_column_options(label, keywords),
        read_options=ModelReadOptions.from_python(keywords),
        fit_options=FitOptions.from_python(keywords),
        split_options=SplitOptions.from_python(keywords),
        thread_options=ThreadOptions.from_python(keywords),
        frontend=PYTHON_FRONTEND,
    )
    return _create_scores(result)


@wrap_api_call(ReportKeywords)
def report(
    data: Data,
    output: Path,
    label: Hashable | None = None,
    model: Model | Path | None = None,
    **keywords: Unpack[ReportKeywords],
) -> None:
    """Fit, evaluate, explain and plot, in one report.

    Parameters
    ----------
    data : pandas.DataFrame, path, or list of them
        The rows.
    output : path
        The file to write: Word if its suffix is .docx, Markdown if .md, and otherwise HTML.
    label : hashable, optional
        The class column. Default: `label`, `class` or the only text column.
    model : Model or path, optional
        Test this model on `data` instead of fitting one.
    **keywords
        The options under Other Parameters.
    """
    arguments = [_format_argument(data), _format_argument(output)]
    for name, value in {"label": label, "model": model, **keywords}.items():
        if value is not None:
            arguments.append(f"{name}={_format_argument(value)}")
    run_report(
        None if model is None else convert_model(model),
        convert_data(data),
        output_options=OutputOptions(output=convert_path("output", output)),
        table_options=TableOptions.from_python(keywords),
        column_options=convert_column_options(label, keywords),
        read_options=ModelReadOptions.from_python(keywords),
        fit_options=FitOptions.from_python(keywords),
        split_options=SplitOptions.from_python(keywords),
        thread_options=ThreadOptions.from_python(keywords),
        frontend=PYTHON_FRONTEND,
        invocation=f"fisher_cli.report({', '.join(arguments)})",
    )


@wrap_api_call(CheckKeywords)
def check(
    model: Model | Path, data: Data, output: Path | None = None, **keywords: Unpack[CheckKeywords]
) -> dict[str, Any]:
    """Test new rows for drift from a model's training rows.

    Parameters
    ----------
    model : Model or path
        The fitted model.
    data : pandas.DataFrame, path, or list of them
        The rows, with or without labels.
    output : path, optional
        Also write the report to this file, if the rows pass: .json, .md, .xlsx or text.
    **keywords
        The options under Other Parameters.

    Returns
    -------
    dict
        The JSON report.

    Raises
    ------
    GateError
        If the rows fail. Its `report` is the JSON report.
    """
    result = run_check(
        convert_model(model),
        convert_data(data),
        output_options=CheckOutputOptions.from_python({"output": output}),
        table_options=TableOptions.from_python(keywords),
        read_options=ModelReadOptions.from_python(keywords),
        thread_options=ThreadOptions.from_python(keywords),
        frontend=PYTHON_FRONTEND,
    )
    return result.report


def _create_scores(result: EvaluateResult) -> Scores:
    assessment = result.assessment
    chunks = result.prediction_chunks
    label = assessment.label
    saved_type = result.model.label_type if result.model else None
    labels = find_labels(result.inputs, label)
    if labels is None and not (saved_type or chunks):
        return Scores(assessment, None, None)  # which avoids importing pandas
    predictions = None
    if chunks and (predicted := chunks[-1].new_columns.predicted):
        predicted_classes = restore_class_types(predicted.levels, saved_type, labels)
        predictions = create_dataframe(chunks, result.inputs, predicted_classes, [label])
    classes = restore_class_types(assessment.scores.classes, saved_type, labels)
    return Scores(assessment, classes, predictions)


def _format_argument(value: object) -> str:
    """Return `value` as source code, without the rows of a table or the credentials of a URL."""
    if isinstance(value, str | os.PathLike):
        return repr(redact_argument(os.fspath(value)))
    if isinstance(value, list):
        return f"[{', '.join(map(_format_argument, value))}]"
    if is_dataframe(value):
        return "frame"
    return "model" if isinstance(value, Model) else repr(value)
