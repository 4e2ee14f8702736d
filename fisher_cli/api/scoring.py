"""The functions that apply a `Model`, or a model file."""

from collections.abc import Hashable
from typing import Unpack, overload

from fisher_cli.api.calls import wrap_api_call
from fisher_cli.api.dispatch import call_explain, call_plot, call_predict, call_project
from fisher_cli.api.frames import create_scored_frame
from fisher_cli.api.model import Model, convert_model
from fisher_cli.options import ExplainFormat, SqlStyle
from fisher_cli.options.keywords import PlotKeywords, PredictKeywords, ProjectKeywords
from fisher_cli.options.python_types import Data, DataFrame, Figure, Path


@overload
def predict(model: Model | Path, data: Data, **keywords: Unpack[PredictKeywords]) -> DataFrame: ...
@overload
def predict(
    model: Model | Path,
    data: Data,
    output: Path | None = None,
    *,
    output_dir: Path | None = None,
    cluster: str | None = None,
    **keywords: Unpack[PredictKeywords],
) -> None: ...
@wrap_api_call(PredictKeywords)
def predict(
    model: Model | Path,
    data: Data,
    output: Path | None = None,
    *,
    output_dir: Path | None = None,
    cluster: str | None = None,
    **keywords: Unpack[PredictKeywords],
) -> DataFrame | None:
    """Predict the class of each row, and return or write the results.

    Parameters
    ----------
    model : Model or path
        The fitted model.
    data : pandas.DataFrame, path, or list of them
        The rows.
    output : path, optional
        Write the rows with their new columns to this file, in constant memory.
    output_dir : path, optional
        Write one file for each input to this directory.
    cluster : str, optional
        The address of a Dask scheduler, whose workers write to `output_dir`.
    **keywords
        The options under Other Parameters.

    Returns
    -------
    pandas.DataFrame or None
        The result of `Model.predict`, or None if the rows are written.
    """
    options = {**keywords, "output": output, "output_dir": output_dir, "cluster": cluster}
    result = call_predict(convert_model(model), data, options)
    return None if result.chunks is None else create_scored_frame(result, has_predictions=True)


@overload
def project(model: Model | Path, data: Data, **keywords: Unpack[ProjectKeywords]) -> DataFrame: ...
@overload
def project(
    model: Model | Path,
    data: Data,
    output: Path | None = None,
    *,
    output_dir: Path | None = None,
    cluster: str | None = None,
    **keywords: Unpack[ProjectKeywords],
) -> None: ...
@wrap_api_call(ProjectKeywords)
def project(
    model: Model | Path,
    data: Data,
    output: Path | None = None,
    *,
    output_dir: Path | None = None,
    cluster: str | None = None,
    **keywords: Unpack[ProjectKeywords],
) -> DataFrame | None:
    """Compute each row's scores on the discriminant axes, and return or write them.

    Parameters
    ----------
    model : Model or path
        The fitted model.
    data : pandas.DataFrame, path, or list of them
        The rows.
    output : path, optional
        Write the rows with their new columns to this file, in constant memory.
    output_dir : path, optional
        Write one file for each input to this directory.
    cluster : str, optional
        The address of a Dask scheduler, whose workers write to `output_dir`.
    **keywords
        The options under Other Parameters.

    Returns
    -------
    pandas.DataFrame or None
        The result of `Model.project`, or None if the rows are written.
    """
    options = {**keywords, "output": output, "output_dir": output_dir, "cluster": cluster}
    result = call_project(convert_model(model), data, options)
    return None if result.chunks is None else create_scored_frame(result, has_predictions=False)


@wrap_api_call()
def explain(
    model: Model | Path,
    format: ExplainFormat | None = None,
    full: bool = False,
    probability_of: Hashable | None = None,
    *,
    output: Path | None = None,
    digits: int | None = None,
    sql_style: SqlStyle | None = None,
) -> str:
    """Describe what separates the classes, and the decision rule.

    Parameters
    ----------
    model : Model or path
        The fitted model.
    format : {"text", "markdown", "json", "sql", "xlsx"}, optional
        The format of the result. Default: from the suffix of `output`, else text.
    full : bool, default False
        Whether to add the full statistical tables.
    probability_of : hashable, optional
        In SQL, compute this class's probability instead of the predicted class.
    output : path, optional
        Also write the result to this file. A workbook needs one.
    digits : int, optional
        Significant digits in tables. Default: as in a journal.
    sql_style : {"strict", "plain"}, default "strict"
        Whether SQL validates each cell, or is short and trusts the columns' types.

    Returns
    -------
    str
        The explanation, or '' for a workbook.
    """
    keywords = {
        "format": format,
        "full": full,
        "probability_of": probability_of,
        "output": output,
        "digits": digits,
        "sql_style": sql_style,
    }
    return call_explain(convert_model(model), keywords).text


@wrap_api_call(PlotKeywords)
def plot(
    model: Model | Path, data: Data, output: Path | None = None, **keywords: Unpack[PlotKeywords]
) -> Figure:
    """Plot rows on the discriminant axes.

    Parameters
    ----------
    model : Model or path
        The fitted model.
    data : pandas.DataFrame, path, or list of them
        The rows.
    output : path, optional
        Also save the figure to this file: .png, .svg, .pdf or .tiff.
    **keywords
        The options under Other Parameters.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return call_plot(convert_model(model), data, {**keywords, "output": output}).figure
