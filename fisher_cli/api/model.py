"""A fitted model."""

import os
from collections.abc import Hashable, Mapping
from typing import Any, Unpack

from fisher_cli.api.calls import wrap_api_call
from fisher_cli.api.dispatch import call_explain, call_plot, call_predict, call_project
from fisher_cli.api.frames import create_scored_frame, get_typed_classes
from fisher_cli.api.notebook import render_notebook_html
from fisher_cli.commands.inputs import ModelSource
from fisher_cli.messages.errors import ArgumentError
from fisher_cli.model.fitted import FittedModel
from fisher_cli.options import ColumnOptions, ExplainFormat, PlotOptions, SqlStyle
from fisher_cli.options.keywords import PlotKeywords, PredictKeywords, ProjectKeywords
from fisher_cli.options.python_types import Data, DataFrame, Figure, Path
from fisher_cli.options.values import convert_path
from fisher_cli.records import Record
from fisher_cli.reporting.fit_summary import build_summary_page
from fisher_cli.stats.arrays import Matrix, Vector
lazy from fisher_cli.api.tables import build_model_tables
lazy from fisher_cli.commands.fit import save_model
lazy from fisher_cli.reporting.plots.features import plot_features


class Model(Record):
    """A fitted discriminant, from `fit` or `load`.

    Attributes
    ----------
    fitted_model : FittedModel
        The internal model, for code that is built on this API, such as the estimator.
        `Model(fitted_model)` wraps one.
    """

    fitted_model: FittedModel

    @wrap_api_call(PredictKeywords)
    def predict(self, data: Data, **keywords: Unpack[PredictKeywords]) -> DataFrame:
        """Predict the class of each row.

        Parameters
        ----------
        data : pandas.DataFrame, path, or list of them
            The rows.
        **keywords
            The options under Other Parameters.

        Returns
        -------
        pandas.DataFrame
            `predicted`, `confidence` and any other requested columns, with the index of `data`.
            A row that cannot be scored is NaN.
        """
        result = call_predict(self.fitted_model, data, keywords)
        return create_scored_frame(result, has_predictions=True)

    @wrap_api_call(ProjectKeywords)
    def project(self, data: Data, **keywords: Unpack[ProjectKeywords]) -> DataFrame:
        """Compute each row's scores on the discriminant axes.

        Parameters
        ----------
        data : pandas.DataFrame, path, or list of them
            The rows.
        **keywords
            The options under Other Parameters.

        Returns
        -------
        pandas.DataFrame
            `LD1`, `LD2`, ..., with the index of `data`. A row that cannot be scored is NaN.
        """
        result = call_project(self.fitted_model, data, keywords)
        return create_scored_frame(result, has_predictions=False)

    @wrap_api_call()
    def explain(
        self,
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
        return call_explain(self.fitted_model, keywords).text

    def tables(self) -> dict[str, DataFrame]:
        """Return the tables of `explain` that apply to this model.

        Returns
        -------
        dict of str to pandas.DataFrame
            The tables by their JSON keys. A table's caveat, if any, is in `attrs["note"]`.
        """
        return build_model_tables(self.fitted_model, get_typed_classes(self.fitted_model))

    @wrap_api_call(PlotKeywords)
    def plot(
        self, data: Data, output: Path | None = None, **keywords: Unpack[PlotKeywords]
    ) -> Figure:
        """Plot rows on the discriminant axes.

        Parameters
        ----------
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
        return call_plot(self.fitted_model, data, {**keywords, "output": output}).figure

    @wrap_api_call()
    def plot_weights(
        self,
        spectrum: bool = False,
        *,
        size: tuple[float, float] | str | None = None,
        dpi: int | None = None,
    ) -> Figure:
        """Plot the features' weights: as ranked bars, or as lines over a spectrum's wavelengths.

        Parameters
        ----------
        spectrum : bool, default False
            Whether to draw lines over the numeric columns, whatever their names.
        size : pair of float, or str, optional
            The width and the height in inches, or a string such as "89x70mm".
        dpi : int, optional
            Dots per inch. Default: 200, or 300 with `size`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        options = PlotOptions.from_python({"spectrum": spectrum, "size": size, "dpi": dpi})
        return plot_features(self.fitted_model, options)

    @wrap_api_call()
    def save(self, path: Path) -> None:
        """Write the model as JSON, atomically.

        Parameters
        ----------
        path : path
            The file. A suffix such as .gz compresses it.
        """
        save_model(self.fitted_model, convert_path("path", path))

    @property
    def label(self) -> str:
        """The name of the class column."""
        return self.fitted_model.label

    @property
    def classes(self) -> list[Any]:
        """The classes, in the type of a training DataFrame's labels, or else as strings."""
        model = self.fitted_model
        return list(get_typed_classes(model) if model.label_type else model.classes)

    @property
    def features(self) -> list[str]:
        """The names of the features, including the dummies of categorical columns."""
        return list(self.fitted_model.encoder.feature_names)

    @property
    def means(self) -> Matrix:
        """The class means, of shape (n_classes, n_features)."""
        return self.fitted_model.classifier.means.copy()

    @property
    def axes(self) -> Matrix:
        """The discriminant axes, of shape (n_axes, n_features). A kernel model has none."""
        return self.fitted_model.classifier.axes.copy()

    @property
    def shrinkage(self) -> float:
        """The shrinkage of the covariance, from 0 to 1."""
        return self.fitted_model.diagnostics.shrinkage

    @property
    def candidates(self) -> list[dict[str, Any]]:
        """The `family`, `flags`, held-out `score` and `chosen` of each candidate of a search."""
        search_result = self.fitted_model.search_result
        return search_result.to_records() if search_result else []

    @property
    def w(self) -> Vector | None:
        """Sw⁻¹(μ₊ − μ₋) for a linear model of two classes, and otherwise None."""
        rule = self.fitted_model.classifier.linear_rule
        return None if rule is None else rule.w.copy()

    @property
    def threshold(self) -> float | None:
        """The value of `w @ x` above which the positive class is predicted, if there is a `w`."""
        rule = self.fitted_model.classifier.linear_rule
        return None if rule is None else rule.threshold

    def __repr__(self) -> str:
        sizes = f"{len(self.fitted_model.classes)} classes, {len(self.features)} features"
        return f"<Model of {self.label!r}: {sizes}>"

    def _repr_html_(self) -> str:
        return render_notebook_html(build_summary_page(self.fitted_model))


def convert_model(model: Model | Path) -> ModelSource:
    """Return the argument `model` as the commands accept it."""
    if isinstance(model, Model):
        return model.fitted_model
    if not isinstance(model, str | os.PathLike):
        raise ArgumentError(
            "invalid-option-value",
            "`model` expects a Model or its path. For an estimator, give its `model_`.",
        )
    return os.fspath(model)


def convert_column_options(label: Hashable | None, keywords: Mapping[str, Any]) -> ColumnOptions:
    """Return the column options of `label` and `keywords`. `label` must not be a `Model`."""
    if isinstance(label, Model):
        raise ArgumentError(
            "invalid-option-value", "The second argument is `label`. Give a model as model=MODEL."
        )
    return ColumnOptions.from_python({**keywords, "label": label})
