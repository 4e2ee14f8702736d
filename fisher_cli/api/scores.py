"""The result of `evaluate`."""

from typing import Any

lazy import pandas as pd

from fisher_cli.api.calls import wrap_api_call
from fisher_cli.api.notebook import render_notebook_html
from fisher_cli.evaluation.results import Assessment
from fisher_cli.messages.errors import UsageError
from fisher_cli.messages.syntax import PYTHON
from fisher_cli.options import PlotOptions
from fisher_cli.options.python_types import Figure
from fisher_cli.reporting.evaluation import build_evaluation_page
lazy from fisher_cli.api.tables import build_evaluation_tables
lazy from fisher_cli.reporting.plots.evaluation import plot_evaluation


class Scores(dict[str, Any]):
    """The JSON report of `fisher evaluate`, as a dict that also has tables and a plot.

    `fisher_cli.evaluate` creates it.

    Parameters
    ----------
    assessment : Assessment
        The report and its curves.
    classes : pandas.Index or None
        The classes in the type of the labels, or None if they are strings.
    predictions : pandas.DataFrame or None
        The held-out predictions, if they were kept.
    """

    def __init__(
        self, assessment: Assessment, classes: pd.Index | None, predictions: pd.DataFrame | None
    ) -> None:
        super().__init__(assessment.to_json(PYTHON))
        self._assessment = assessment
        self._classes = classes
        self._predictions = predictions

    @property
    def predictions(self) -> pd.DataFrame:
        """Each row's held-out class and probabilities. It requires `predictions=True`."""
        if self._predictions is None:
            raise UsageError(
                "missing-option", "The rows' predictions are kept only with predictions=True."
            )
        return self._predictions

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables of the report.

        Returns
        -------
        dict of str to pandas.DataFrame
            `confusion` and `per_class`, and any of `cutoffs`, `repeats` and `stability`.
        """
        classes = self._classes
        if classes is None:
            classes = pd.Index(self._assessment.scores.classes)
        return build_evaluation_tables(self._assessment, classes)

    @wrap_api_call()
    def plot(
        self, *, size: tuple[float, float] | str | None = None, dpi: int | None = None
    ) -> Figure:
        """Plot the confusion matrix and, for two classes, the ROC and calibration curves.

        Parameters
        ----------
        size : pair of float, or str, optional
            The width and the height in inches, or a string such as "89x70mm".
        dpi : int, optional
            Dots per inch. Default: 200, or 300 with `size`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return plot_evaluation(
            self._assessment, PlotOptions.from_python({"size": size, "dpi": dpi})
        )

    def _repr_html_(self) -> str:
        return render_notebook_html(build_evaluation_page(self._assessment))
