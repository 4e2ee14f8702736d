"""The region that holds 95% of a normal class: an ellipse on a plane, or an interval on a line."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from fisher_cli.reporting.plots.canvas import (
    MAX_DRAWN_CLASSES,
    get_color,
    get_font_size,
    get_marker,
)
from fisher_cli.reporting.plots.plane import Plane
from fisher_cli.reporting.plots.points import Points
from fisher_cli.stats.arrays import Indices, Matrix, Vector
from fisher_cli.stats.kernel import KernelDiscriminant
from fisher_cli.stats.quadratic import QuadraticDiscriminant

# The square root of the 95% quantile of the chi-squared distribution.
_RADIUS_BY_DIMENSION = {1: 1.959964, 2: 2.447747}


class CovarianceEllipse(NamedTuple):
    """One class's mean and covariance, in the one or two coordinates of a `Plane`."""

    class_index: int
    mean: Vector
    covariance: Matrix

    def compute_outline(self) -> Matrix:
        """Return points around the ellipse, or the two ends of the interval."""
        angles = np.linspace(0, 2 * np.pi, 121)
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        unit_points = circle if len(self.mean) == 2 else np.array([[-1.0], [1.0]])
        # Decompose the correlation matrix, since the two scales may differ greatly.
        std = np.sqrt(self.covariance.diagonal().clip(1e-150))
        eigenvalues, eigenvectors = np.linalg.eigh(self.covariance / np.outer(std, std))
        offsets = unit_points * np.sqrt(eigenvalues.clip(0)) @ eigenvectors.T * std
        points: Matrix = self.mean + _RADIUS_BY_DIMENSION[len(self.mean)] * offsets
        return points


def compute_sample_ellipses(
    coordinates: Matrix, codes: Indices, weights: Vector | None = None
) -> list[CovarianceEllipse]:
    """Return an ellipse for each class in `codes` that has more rows than there are dimensions."""
    if weights is None:
        weights = np.ones(len(codes))
    ellipses = []
    for k in np.flatnonzero(np.bincount(codes) > coordinates.shape[1]).tolist():
        class_coordinates = coordinates[codes == k]
        class_weights = weights[codes == k]
        mean = np.average(class_coordinates, axis=0, weights=class_weights)
        covariance = np.atleast_2d(np.cov(class_coordinates.T, aweights=class_weights))
        ellipses.append(CovarianceEllipse(k, mean, covariance))
    return ellipses


def compute_training_ellipses(plane: Plane) -> list[CovarianceEllipse]:
    """Return each training class's ellipse on `plane`, from the rows or moments in the model."""
    model = plane.model
    held_out = model.diagnostics.held_out
    match model.classifier.discriminant:
        case KernelDiscriminant() as kernel if plane.is_feature_space:
            return compute_sample_ellipses(kernel.landmarks.rows, kernel.landmarks.classes)
        case _ if held_out:
            points = Points.from_held_out(held_out, model.classes)
            coordinates = points.project_onto(plane)
            return compute_sample_ellipses(coordinates, points.codes, points.rows.weights)
        case QuadraticDiscriminant() as quadratic:
            identity = np.eye(len(plane.weights))
            covariances = [
                class_covariance.covariance.compute_projected_covariance(identity)
                for class_covariance in quadratic.marginalize(plane.weights).class_covariances
            ]
        case _:
            covariances = [_compute_pooled_covariance(plane)] * len(model.classes)
    return [
        CovarianceEllipse(k, mean, covariance)
        for k, (mean, covariance) in enumerate(zip(plane.means, covariances, strict=True))
    ]


def _compute_pooled_covariance(plane: Plane) -> Matrix:
    classifier = plane.model.classifier
    scatter = plane.model.diagnostics.within_scatter
    if scatter is None:  # the scores have unit within-class variance
        basis = plane.project_scores(np.eye(len(classifier.axes)))
        basis -= plane.project_rows(classifier.center)
        return np.asarray(basis.T @ basis)
    return np.asarray(plane.weights @ scatter @ plane.weights.T / classifier.dof)


def draw_ellipses(axes: Axes, ellipses: list[CovarianceEllipse], linestyle: str) -> None:
    """Draw `ellipses`. An interval is a vertical bar, to the right of the content of `axes`."""
    line_width = get_font_size() / 9
    for ellipse in ellipses[:MAX_DRAWN_CLASSES]:
        outline = ellipse.compute_outline()
        color = get_color(ellipse.class_index)
        if len(ellipse.mean) == 1:
            x = axes.dataLim.x1 + 0.15
            outline = np.column_stack([[x, x], outline])
            axes.plot(x, ellipse.mean[0], color=color, marker=get_marker(ellipse.class_index))
        axes.plot(*outline.T, color=color, linestyle=linestyle, linewidth=line_width, zorder=3)
