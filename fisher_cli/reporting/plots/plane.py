"""The one or two dimensions onto which a figure projects rows, and the model's decisions there."""

import math
from typing import ClassVar, override

import numpy as np

from fisher_cli.model.fitted import FittedModel
from fisher_cli.records import Record, replace
from fisher_cli.stats import fisher, inference
from fisher_cli.stats.arrays import Matrix, Vector
from fisher_cli.stats.kernel import KernelDiscriminant
from fisher_cli.stats.kernel_held_out import HELD_OUT_SAMPLE_SIZE


class Plane(Record):
    """The projection `(x - origin) @ weights.T`, onto a plane or a line.

    Attributes
    ----------
    origin : of shape (features,).
    weights : of shape (dimensions, features).
    names : the axis label of each dimension.
    is_feature_space : whether the dimensions are the model's only two features.
    is_projection_scale : whether a linear rule is shown on the scale of w·x, and not of LD1.
    """

    model: FittedModel
    origin: Vector
    weights: Matrix
    names: tuple[str, ...]
    is_feature_space: bool = False
    is_projection_scale: bool = False

    @classmethod
    def from_rows(cls, model: FittedModel, x: Matrix, *, on_projection: bool = False) -> Plane:
        """Return the default plane. If `model` has one axis, the rows `x` determine the other.

        With `on_projection`, that axis is on the scale of w·x, if the model has a linear rule.
        """
        geometry = create_geometry(model)
        if geometry.prefers_feature_space:
            return replace(geometry.create_feature_plane(), is_projection_scale=on_projection)
        if len(model.axis_names) > 1:
            return cls.from_axes(model, [0, 1])
        line = cls.from_first_axis(model, on_projection=on_projection)
        center = model.classifier.center
        weights = np.vstack([_compute_residual_principal_axis(model, x), line.weights])
        # The line keeps its own scale, and the other direction is centred.
        origin = center - np.linalg.pinv(weights)[:, 1] * line.project_rows(center)
        return cls(
            model,
            origin,
            weights,
            ("principal component of the rest", *line.names),
            is_projection_scale=line.is_projection_scale,
        )

    @classmethod
    def from_axes(cls, model: FittedModel, axis_indices: list[int]) -> Plane:
        """Return the projection onto the one or two discriminant axes in `axis_indices`."""
        names = tuple(model.axis_names[index] for index in axis_indices)
        if len(axis_indices) == 2:
            proportions = inference.compute_explained_variance_ratio(model.classifier)[axis_indices]
            names = (
                f"{names[0]} ({proportions[0]:.1%} of the separation)",
                f"{names[1]} ({proportions[1]:.1%})",
            )
        return create_geometry(model).create_axes_plane(axis_indices, names)

    @classmethod
    def from_first_axis(cls, model: FittedModel, *, on_projection: bool = False) -> Plane:
        """Return the projection onto LD1 or, with `on_projection`, onto w if the model has one."""
        if on_projection and (rule := model.classifier.linear_rule):
            origin = np.zeros(len(rule.w))
            return cls(model, origin, rule.w[None], ("projection, w·x",), is_projection_scale=True)
        return cls.from_axes(model, [0])

    @property
    def has_equal_units(self) -> bool:
        """Whether both dimensions are in within-class standard deviations."""
        return not (self.is_feature_space or self.is_projection_scale)

    @property
    def threshold(self) -> float | None:
        """A linear rule's threshold on the scale of w·x if this is on it, and otherwise on LD1."""
        classifier = self.model.classifier
        if (rule := classifier.linear_rule) is None:
            return None
        if self.is_projection_scale:
            return rule.threshold
        if not (squared_norm := rule.w @ rule.w):
            return math.inf
        slope = classifier.axes[0] @ rule.w / squared_norm
        return float(slope * (rule.threshold - rule.w @ classifier.center))

    @property
    def is_exact(self) -> bool:
        """Whether the model's decisions depend on nothing outside the plane."""
        dimension_count, input_count = self.weights.shape
        if input_count == dimension_count:
            return True
        return len(self.model.axis_names) <= dimension_count and self.model.classifier.is_linear

    @property
    def has_regions(self) -> bool:
        """Whether the decision regions are valid in the coordinates at which rows are drawn."""
        return (
            self.is_feature_space
            or self.model.classifier.is_linear
            or not self.model.diagnostics.held_out
        )

    @property
    def means(self) -> Matrix:
        """The class means. Held-out centroids are preferred, since new rows are centred on them."""
        classifier = self.model.classifier
        held_out = self.model.diagnostics.held_out
        if held_out and not self.is_feature_space:
            return self.project_scores(held_out.compute_centroids(classifier))
        return self.project_rows(classifier.means)

    def project_rows(self, x: Matrix) -> Matrix:
        """Return the coordinates of the rows whose features are `x`."""
        coordinates: Matrix = (x - self.origin) @ self.weights.T
        return coordinates

    def project_scores(self, scores: Matrix) -> Matrix:
        """Return the coordinates of rows with `scores`. The model's axes must span the plane."""
        classifier = self.model.classifier
        slopes = np.linalg.pinv(classifier.axes).T @ self.weights.T
        coordinates: Matrix = self.project_rows(classifier.center) + scores @ slopes
        return coordinates

    def decision_function(self, coordinates: Matrix) -> Matrix:
        """Return the marginal model's decision values at `coordinates`, as (classes, points)."""
        marginal = self.model.classifier.marginalize(self.origin, self.weights)
        return marginal.decision_function(coordinates, marginal.compute_log_posteriors(coordinates))


class _KernelFeaturePlane(Plane):
    """A kernel model's only two features. It has no marginal, and needs none here."""

    @override
    def decision_function(self, coordinates: Matrix) -> Matrix:
        classifier = self.model.classifier
        log_posteriors = classifier.compute_log_posteriors(coordinates)
        return classifier.decision_function(coordinates, log_posteriors)


class _KernelAxesPlane(Plane, kw_only=True):
    """Some of a kernel model's axes. `weights` selects them from the scores."""

    kernel: KernelDiscriminant

    @property
    @override
    def has_regions(self) -> bool:
        return self.is_exact

    @override
    def project_rows(self, x: Matrix) -> Matrix:
        return self.project_scores(self.model.classifier.compute_scores(x))

    @override
    def project_scores(self, scores: Matrix) -> Matrix:
        coordinates: Matrix = scores @ self.weights.T
        return coordinates

    @override
    def decision_function(self, coordinates: Matrix) -> Matrix:
        classifier = self.model.classifier
        log_likelihoods = self.kernel.scores_to_log_likelihoods(coordinates @ self.weights)
        return classifier.decision_function(coordinates, classifier.apply_priors(log_likelihoods))


class Geometry(Record):
    """How a kind of model is projected. This class is for axes that are linear in the features."""

    has_linear_axes: ClassVar[bool] = True
    _feature_plane_type: ClassVar[type[Plane]] = Plane

    model: FittedModel

    @property
    def prefers_feature_space(self) -> bool:
        """Whether to draw on the model's only two features, which show its boundary best."""
        return len(self.model.encoder.feature_names) == 2 and bool(self.model.classifier.rule)

    @property
    def has_plane(self) -> bool:
        """Whether there is a second dimension in which the class distributions are known."""
        if len(self.model.axis_names) > 1:
            return True
        diagnostics = self.model.diagnostics
        if not self.model.classifier.rule or diagnostics.within_scatter is None:
            return False
        return not diagnostics.held_out and (self.prefers_feature_space or diagnostics.rank > 1)

    @property
    def may_lack_held_out_rows(self) -> bool:
        """Whether the model may store the held-out scores of only a sample of its training rows."""
        return False

    def is_overfitted(self, plane: Plane | None) -> bool:
        """Return whether the training rows are better separated on `plane` than new rows are."""
        return self.model.diagnostics.has_too_few_rows

    def create_feature_plane(self) -> Plane:
        """Return the identity projection of a model with two features."""
        names = tuple(self.model.encoder.feature_names)
        return self._feature_plane_type(
            self.model, origin=np.zeros(2), weights=np.eye(2), names=names, is_feature_space=True
        )

    def create_axes_plane(self, axis_indices: list[int], names: tuple[str, ...]) -> Plane:
        """Return the projection onto the axes in `axis_indices`, labelled with `names`."""
        classifier = self.model.classifier
        return Plane(self.model, classifier.center, classifier.axes[axis_indices], names)


class _KernelGeometry(Geometry):
    has_linear_axes: ClassVar[bool] = False
    _feature_plane_type: ClassVar[type[Plane]] = _KernelFeaturePlane

    kernel: KernelDiscriminant

    @property
    @override
    def prefers_feature_space(self) -> bool:
        return len(self.model.encoder.feature_names) == 2

    @property
    @override
    def has_plane(self) -> bool:
        return self.prefers_feature_space or len(self.model.axis_names) > 1

    @property
    @override
    def may_lack_held_out_rows(self) -> bool:
        held_out = self.model.diagnostics.held_out
        return held_out is not None and len(held_out.labels) >= 0.9 * HELD_OUT_SAMPLE_SIZE

    @override
    def is_overfitted(self, plane: Plane | None) -> bool:
        return not (plane and plane.is_feature_space)

    @override
    def create_axes_plane(self, axis_indices: list[int], names: tuple[str, ...]) -> Plane:
        axis_count = len(self.model.axis_names)
        return _KernelAxesPlane(
            self.model,
            origin=np.zeros(axis_count),
            weights=np.eye(axis_count)[axis_indices],
            names=names,
            kernel=self.kernel,
        )


def create_geometry(model: FittedModel) -> Geometry:
    """Return the geometry for the kind of `model`."""
    return _KernelGeometry(model, model.kernel) if model.kernel else Geometry(model)


def build_default_plane(model: FittedModel, *, on_projection: bool = False) -> Plane | None:
    """Return a plane that depends only on `model`, so that figures of any rows are comparable."""
    geometry = create_geometry(model)
    if not geometry.has_plane:
        return None
    needs_rows = len(model.axis_names) == 1 and not geometry.prefers_feature_space
    x = _generate_surrogate_rows(model) if needs_rows else model.classifier.means
    return Plane.from_rows(model, x, on_projection=on_projection)


def _generate_surrogate_rows(model: FittedModel) -> Matrix:
    """Return a few rows with the same total scatter about the centre as the training rows."""
    classifier = model.classifier
    scatter = model.diagnostics.within_scatter
    assert scatter is not None
    scale = np.where(model.diagnostics.within_std > 0, model.diagnostics.within_std, 1)
    eigenvalues, eigenvectors = np.linalg.eigh(scatter / np.outer(scale, scale))
    within = (eigenvectors * np.sqrt(eigenvalues.clip(0))).T * scale
    between = fisher.compute_between_scatter_factor(
        classifier.counts, classifier.means, classifier.center
    )
    rows: Matrix = classifier.center + np.vstack([within, between])
    return rows


def _compute_residual_principal_axis(model: FittedModel, x: Matrix) -> Matrix:
    """Return the first principal axis of the residuals of standardised `x` on LD1."""
    classifier = model.classifier
    scale = np.where(model.diagnostics.within_std > 0, model.diagnostics.within_std, np.inf)
    standardized = (x - classifier.center) / scale
    scores = classifier.compute_scores(x)
    slopes = np.linalg.lstsq(scores, standardized)[0]
    direction = np.linalg.svd(standardized - scores @ slopes, full_matrices=False).Vh[:1]
    direction *= np.sign(direction.flat[abs(direction).argmax()])
    weights: Matrix = direction / scale - direction @ slopes.T @ classifier.axes
    scatter = model.diagnostics.within_scatter
    assert scatter is not None
    # With unit within-class variance, as LD1 has, distances on the plane are Mahalanobis's.
    std = math.sqrt(max((weights @ scatter @ weights.T).item() / classifier.dof, 0))
    return weights / (std or 1)
