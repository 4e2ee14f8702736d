"""The figures of a report. Each is narrow enough to be read on a phone, and has a caption."""

from collections.abc import Iterator

from fisher_cli.evaluation.inspection import Inspection
from fisher_cli.evaluation.results import Assessment, Evaluation
from fisher_cli.messages.formatting import quote_names
from fisher_cli.options import PlotOptions
from fisher_cli.reporting.page import EmbeddedFigure, Page
from fisher_cli.reporting.plots.canvas import StyledFigure
from fisher_cli.reporting.plots.error_curve import plot_error_curve
from fisher_cli.reporting.plots.evaluation import list_panels, plot_evaluation
from fisher_cli.reporting.plots.features import plot_permutation_importance, plot_strengths
from fisher_cli.reporting.plots.rows import plot_model
from fisher_cli.reporting.plots.spectrum import has_spectral_columns, plot_spectrum
from fisher_cli.stats.preprocessing import is_spectrum

FIGURE_NAMES = (
    "scores",
    "weights",
    "loadings",
    "spectrum",
    "confusion",
    "roc",
    "calibration",
    "selection",
)
PNG_SOFTWARE = "fisher report"  # identifies the PNG files that a later report may remove
_OPTIONS = PlotOptions(is_compact=True, title="")

_LOADINGS_CAPTION = (
    "The correlation of each feature with each axis, within classes. Unlike a coefficient, it does "
    "not depend on which other features are in the model."
)
_SPECTRUM_CAPTION = "The mean spectrum of each class, and the weight of each column."
_SELECTION_CAPTION = (
    "The error in five folds, each of which selects its own features. The lowest point is "
    "optimistically biased; the Validation section has the estimate to report."
)

# A figure's name, its caption, and the figure.
type _CaptionedFigure = tuple[str, str, StyledFigure]


def render_figures(evaluation: Evaluation, inspection: Inspection) -> Page:
    """Return every figure that applies to `evaluation`, as a PNG image."""
    return [
        EmbeddedFigure(
            name, caption, figure.to_bytes("png", {"Software": PNG_SOFTWARE}), figure.get_figwidth()
        )
        for name, caption, figure in _iter_figures(evaluation, inspection)
    ]


def _iter_figures(evaluation: Evaluation, inspection: Inspection) -> Iterator[_CaptionedFigure]:
    is_predicted = evaluation.assessment is None
    if inspection.points:
        figure = plot_model(
            inspection.model, inspection.points, is_predicted, inspection.is_training_data, _OPTIONS
        )
        caption = "The rows on the axes that best separate the classes. Each point is a row."
        yield "scores", caption, figure
    yield from _iter_weight_figures(inspection, is_predicted=is_predicted)
    if evaluation.assessment:
        rows = "these rows" if inspection.has_new_rows else "held-out rows"
        yield from _iter_validation_figures(evaluation.assessment, rows)
    if evaluation.error_curve:
        yield "selection", _SELECTION_CAPTION, plot_error_curve(evaluation.error_curve, _OPTIONS)


def _iter_weight_figures(
    inspection: Inspection, *, is_predicted: bool
) -> Iterator[_CaptionedFigure]:
    """Yield the figures of the weights, and one of the class means if the rows are spectra."""
    model = inspection.model
    rows = inspection.points
    has_spectral_names = rows is not None and has_spectral_columns(model, rows.numeric_names)
    has_numbers = rows is not None and model.encoder.is_numeric.any()
    spectrum = None
    if rows and has_numbers and (has_spectral_names or is_spectrum(rows.numbers)):
        spectrum = plot_spectrum(model, rows, is_predicted=is_predicted, options=_OPTIONS)
    if spectrum and has_spectral_names and not model.encoder.text_columns:
        yield "weights", _SPECTRUM_CAPTION, spectrum
        return
    caption = "The features that matter most in the model."
    if model.kernel:
        figure = plot_permutation_importance(model, model.kernel.importance, _OPTIONS)
        yield "weights", caption, figure
    else:
        if not model.classifier.is_linear:
            caption = "The features that matter most in separating the class means."
        yield "weights", caption, plot_strengths(model, _OPTIONS, ["strengths"])
        yield "loadings", _LOADINGS_CAPTION, plot_strengths(model, _OPTIONS, ["loadings"])
    if spectrum:
        yield "spectrum", _SPECTRUM_CAPTION, spectrum


def _iter_validation_figures(assessment: Assessment, rows: str) -> Iterator[_CaptionedFigure]:
    """Yield each panel of `evaluate`'s figure. `rows` names the rows that were scored."""
    name = quote_names(assessment.scores.classes).get(assessment.positive_class or "")
    captions = {
        "confusion": f"True against predicted classes, for {rows}. The diagonal is correct.",
        "roc": (
            f"ROC curve. As the cut-off falls, the model finds more of the {name} rows (up) and "
            "raises more false alarms (right). The nearer the top left corner, the better; the "
            "diagonal is guessing. The dot is the cut-off in use."
        ),
        "calibration": (
            f"Calibration. Rows are grouped by their predicted probability of {name}, and each dot "
            f"shows how many really were {name}. On the diagonal, the probabilities can be taken "
            "at face value; below it they are too high, and above it too low."
        ),
    }
    for panel in list_panels(assessment):
        yield panel, captions[panel], plot_evaluation(assessment, _OPTIONS, [panel])
