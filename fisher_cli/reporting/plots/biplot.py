"""Biplot arrows for the strongest features. Each points towards higher values of its feature."""

import numpy as np
from matplotlib.axes import Axes

from fisher_cli.messages.formatting import abbreviate_all
from fisher_cli.model.fitted import FittedModel
from fisher_cli.reporting.plots.canvas import FOREGROUND_COLOR, get_font_size
from fisher_cli.stats import inference
from fisher_cli.stats.arrays import Indices, Matrix

_MAX_CORRELATION = 0.9  # within classes, between the features of two arrows


def compute_axis_correlations(model: FittedModel) -> Matrix:
    """Return each feature's total correlation with each axis, of shape (axes, features)."""
    classifier = model.classifier
    diagnostics = model.diagnostics
    centroids = classifier.centroids
    coefficients = inference.compute_standardized_coefficients(classifier, diagnostics)
    # The scores' within-class standard deviation, which is 1 unless the covariance was shrunk.
    score_std = (coefficients * diagnostics.structure).sum(axis=1)
    within = classifier.dof * diagnostics.structure * np.outer(score_std, diagnostics.within_std)
    between = (classifier.counts * centroids.T) @ (classifier.means - classifier.center)
    sums_of_squares = classifier.dof * score_std**2 + classifier.counts @ centroids**2
    total_std = inference.compute_total_std(classifier, diagnostics)
    norms = np.outer(np.sqrt(sums_of_squares * (classifier.counts.sum() - 1)), total_std)
    correlations: Matrix = (within + between) / np.where(norms > 0, norms, np.inf)
    return correlations


def select_top_features(
    model: FittedModel, feature_count: int, axis_pair: tuple[int, int]
) -> tuple[Matrix, list[str]]:
    """Return the best separators' correlations with the axes in `axis_pair`, and their names."""
    indices = _select_separators(model, feature_count, axis_pair)
    names = abbreviate_all([model.encoder.feature_names[j] for j in indices], 24)
    return compute_axis_correlations(model).T[indices][:, list(axis_pair)], names


def _select_separators(
    model: FittedModel, feature_count: int, axis_pair: tuple[int, int]
) -> Indices:
    """Return the features whose class means differ most along the axes, relative to their spread.

    Coefficients would favour collinear features, whose large weights cancel. A feature that is
    collinear with a stronger one is selected only if no other is left.
    """
    classifier = model.classifier
    diagnostics = model.diagnostics
    weighted_centroids = classifier.counts * classifier.centroids.T[list(axis_pair)]
    sums_of_squares = np.vecdot(weighted_centroids, classifier.centroids.T[list(axis_pair)])
    products = weighted_centroids @ (classifier.means - classifier.center)
    between = (products**2 / sums_of_squares.clip(1e-300)[:, None]).sum(axis=0)
    total_std = inference.compute_total_std(classifier, diagnostics)
    order = np.argsort(-between / np.where(total_std > 0, total_std**2, np.inf), kind="stable")
    if diagnostics.within_scatter is None:
        return order[:feature_count]
    correlations = inference.compute_correlations(
        diagnostics.within_scatter, diagnostics.within_std
    )
    distinct: list[int] = []
    redundant: list[int] = []
    for index in order.tolist():
        is_redundant = (abs(correlations[index, distinct]) > _MAX_CORRELATION).any()
        (redundant if is_redundant else distinct).append(index)
    return np.array([*distinct, *redundant][:feature_count])


def draw_arrows(axes: Axes, directions: Matrix) -> Matrix:
    """Draw `directions` from the origin, scaled to the limits of `axes`, and return their tips."""
    low, high = np.transpose([axes.get_xlim(), axes.get_ylim()])
    max_extent = (directions / np.where(directions > 0, high, low)).max()
    tips: Matrix = directions * 0.8 / max(max_extent, 1e-9)
    style = {
        "arrowstyle": "-|>",
        "mutation_scale": get_font_size(),
        "shrinkA": 0,
        "shrinkB": 0,
        "color": FOREGROUND_COLOR,
        "linewidth": get_font_size() / 10,
    }
    for tip in tips:
        axes.annotate("", xy=tuple(tip), xytext=(0, 0), arrowprops=style, zorder=5)
    return tips
