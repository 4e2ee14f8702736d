"""Quadratic discriminant analysis: one covariance per class, optionally blended with the pooled."""

from functools import partial
from typing import Self, override

import numpy as np

from fisher_cli.records import Record, replace
from fisher_cli.stats.arrays import Indices, Mask, Matrix, Vector
from fisher_cli.stats.components import Components
from fisher_cli.stats.conditional import compute_observed_distances
from fisher_cli.stats.covariance import VARIANCE_FLOOR, Covariance, Spectrum
from fisher_cli.stats.discriminant import (
    ClassDistances,
    Discriminant,
    DistanceFunction,
    measure_distances,
)
from fisher_cli.stats.exceptions import FullShrinkageError
from fisher_cli.stats.hyperparameters import Shrinkage
from fisher_cli.stats.moments import Moments
from fisher_cli.stats.pooled import PooledCovariance, is_dof_insufficient
from fisher_cli.stats.scatter import Scatter
lazy from fisher_cli.stats.classifier import Classifier

# With fewer degrees of freedom for each feature, a class's smallest eigenvalues are near zero.
_MIN_DOF_PER_FEATURE = 1.5


class ClassCovariance(Record):
    """The covariance of one class, and how it was regularised.

    Attributes
    ----------
    covariance : the regularised covariance.
    log_determinant : the natural logarithm of its determinant.
    shrinkage : the weight of the diagonal in it, from 0 to 1.
    pooling : the weight of the pooled covariance in it, from 0 to 1.
    """

    covariance: Covariance
    log_determinant: float
    shrinkage: float
    pooling: float = 0.0


class QuadraticDiscriminant(Discriminant, Record):
    """Normal classes, each with a covariance of its own.

    Attributes
    ----------
    components : the reduction that is applied first, which may be the identity.
    feature_indices : of shape (n_independent_features,), the features or principal components
        that the covariances cover.
    class_covariances : one for each class.
    pooling : Friedman's λ, or 0 if none was requested.
    """

    components: Components
    feature_indices: Indices
    class_covariances: tuple[ClassCovariance, ...]
    pooling: float = 0.0

    @classmethod
    def from_moments(
        cls,
        moments: Moments,
        pooled: PooledCovariance,
        *,
        requested_shrinkage: Shrinkage,
        components: Components,
        pooling: float = 0,
    ) -> Self:
        """Estimate the covariance of each class.

        Parameters
        ----------
        moments
            The moments after `components`, with the scatter of each class.
        pooled
            The pooled covariance of `moments`.
        requested_shrinkage
            A number; "auto" to estimate it; or None to estimate it if needed.
        components
            The reduction that gave `moments`.
        pooling
            Friedman's λ, from 0 to below 1.
        """
        feature_indices = _find_independent_features(pooled)
        if len(feature_indices) < moments.n_features:
            moments = moments.with_features(feature_indices)
            pooled = PooledCovariance.from_moments(moments, pooled.shrinkage)
        estimate_covariance = (
            partial(_estimate_blended_covariance, pooling=pooling)
            if pooling
            else _estimate_class_covariance
        )
        class_covariances = tuple(
            estimate_covariance(moments, k, pooled, requested_shrinkage)
            for k in range(len(moments.scatters))
        )
        return cls(components, feature_indices, class_covariances, pooling)

    @property
    @override
    def name(self) -> str:
        return "regularised" if self.pooling else "quadratic"

    @property
    @override
    def supports_missing_values(self) -> bool:
        return self.components.basis is None

    @property
    @override
    def shrinkage(self) -> float:
        return max(estimate.shrinkage for estimate in self.class_covariances)

    @property
    def uses_fallback_pooling(self) -> Mask:
        """Whether each class was pooled only for being nearly singular, of shape (n_classes,)."""
        return np.array(
            [estimate.pooling > 0 and not self.pooling for estimate in self.class_covariances]
        )

    def find_small_classes(self, counts: Vector) -> Mask:
        """Return whether each class has too few rows for a covariance, of shape (n_classes,).

        Parameters
        ----------
        counts : of shape (n_classes,)
            The rows of each class.
        """
        n_features = len(self.feature_indices)
        return np.array([is_dof_insufficient(count - 1, n_features) for count in counts])

    @override
    def compute_log_likelihoods(self, classifier: Classifier, x: Matrix) -> Matrix:
        rows = self._reduce_features(x - classifier.center)
        means = self._reduce_features(classifier.means - classifier.center)
        log_likelihoods = np.empty((len(means), len(rows)))
        for k, estimate in enumerate(self.class_covariances):
            squared_distances, missing_log_determinants = compute_observed_distances(
                estimate.covariance, rows - means[k]
            )
            log_likelihoods[k] = (
                -(squared_distances + estimate.log_determinant - missing_log_determinants) / 2
            )
        return log_likelihoods

    @override
    def marginalize(self, weights: Matrix) -> QuadraticDiscriminant:
        weights = self.components.to_component_weights(weights)[:, self.feature_indices]
        n_axes = len(weights)
        marginals = []
        for estimate in self.class_covariances:
            projected = estimate.covariance.compute_projected_covariance(weights)
            eigenvalues, eigenvectors = np.linalg.eigh(projected)
            eigenvalues = eigenvalues.clip(1e-16 * eigenvalues.max())
            covariance = Covariance(np.ones(n_axes), eigenvalues, eigenvectors.T, np.zeros(n_axes))
            log_determinant = np.log(eigenvalues).sum()
            marginals.append(ClassCovariance(covariance, log_determinant, estimate.shrinkage))
        return QuadraticDiscriminant(Components(), np.arange(n_axes), tuple(marginals))

    @override
    def create_distance_function(
        self, classifier: Classifier, within_scatter: Matrix | None, *, is_regularized: bool = False
    ) -> DistanceFunction:
        covariances = []
        for estimate, is_pooled in zip(
            self.class_covariances, self.uses_fallback_pooling, strict=True
        ):
            covariance = estimate.covariance
            if estimate.shrinkage and not (is_pooled or is_regularized):
                if estimate.shrinkage == 1:
                    raise FullShrinkageError
                covariance = _undo_shrinkage(covariance, estimate.shrinkage)
            covariances.append(covariance)
        return partial(self._measure_distances, classifier, covariances)

    def _measure_distances(
        self, classifier: Classifier, covariances: list[Covariance], x: Matrix, classes: Indices
    ) -> ClassDistances:
        values = np.empty((len(ClassDistances._fields), len(x)))
        for k in np.unique(classes).tolist():
            is_in_class = classes == k
            deviations = x[is_in_class] - classifier.means[k]
            if not self.supports_missing_values:
                deviations = np.nan_to_num(deviations)
            pooling = self.class_covariances[k].pooling
            dof = _compute_satterthwaite_dof(pooling, classifier.counts[k], classifier.dof)
            values[:, is_in_class] = measure_distances(
                covariances[k], self._reduce_features(deviations), dof
            )
        return ClassDistances(*values)

    def _reduce_features(self, deviations: Matrix) -> Matrix:
        return self.components.transform(deviations)[:, self.feature_indices]


def _estimate_class_covariance(
    moments: Moments, class_index: int, pooled: PooledCovariance, requested_shrinkage: Shrinkage
) -> ClassCovariance:
    """Return Sₖ, shrunk as requested, or else blended with `pooled` if it is nearly singular."""
    scatter = moments.scatters[class_index]
    row_dof = moments.counts[class_index] - 1
    unit_dof = moments.unit_counts[class_index] - 1
    dof = max(row_dof, 1)
    spectrum = Spectrum.from_scatter(scatter, dof, moments.means[class_index])
    is_singular = len(spectrum.eigenvalues) < moments.n_features or pooled.has_too_few_rows
    is_unstable = unit_dof < _MIN_DOF_PER_FEATURE * moments.n_features
    if (is_singular or is_unstable) and requested_shrinkage in (None, "auto"):
        return _shrink_toward_pooled(scatter, row_dof, unit_dof, pooled)
    shrinkage = spectrum.resolve_shrinkage(requested_shrinkage, dof, is_needed=False)
    return _shrink_toward_diagonal(spectrum, shrinkage, pooled)


def _estimate_blended_covariance(
    moments: Moments,
    class_index: int,
    pooled: PooledCovariance,
    requested_shrinkage: Shrinkage,
    pooling: float,
) -> ClassCovariance:
    """Return Friedman's (1 − λ)·Sₖ + λ·S, shrunk toward its diagonal. A class of one row gets S."""
    count = moments.counts[class_index]
    if count <= 1:
        pooling = 1
    class_term = moments.scatters[class_index].scale_by((1 - pooling) / max(count - 1, 1))
    pooled_term = moments.scatter.scale_by(pooling / moments.dof)
    spectrum = Spectrum.from_scatter(
        Scatter.sum([class_term, pooled_term]), dof=1, means=abs(moments.means).max(axis=0)
    )
    shrinkage = spectrum.resolve_shrinkage(
        requested_shrinkage,
        _compute_satterthwaite_dof(pooling, count, moments.dof),
        is_needed=pooled.has_too_few_rows or pooled.shrinkage > 0,
    )
    return replace(_shrink_toward_diagonal(spectrum, shrinkage, pooled), pooling=pooling)


def _compute_satterthwaite_dof(pooling: float, count: float, pooled_dof: float) -> float:
    """Return the degrees of freedom of a blend of a class covariance and the pooled one."""
    return 1 / ((1 - pooling) ** 2 / max(count - 1, 1) + pooling**2 / pooled_dof)


def _shrink_toward_diagonal(
    spectrum: Spectrum, shrinkage: float, pooled: PooledCovariance
) -> ClassCovariance:
    """Return a class's covariance. A feature that is constant in it gets the pooled variance."""
    separating_factors = np.where(pooled.is_separating, np.sqrt(VARIANCE_FLOOR), 1)
    scale = np.where(spectrum.std > 0, spectrum.std, pooled.covariance.scale * separating_factors)
    nullity = len(scale) - len(spectrum.eigenvalues)
    eigenvalues = spectrum.shrink_eigenvalues(shrinkage)
    residual_variance = max(shrinkage, VARIANCE_FLOOR)
    residual_variances = np.full(len(scale), residual_variance if nullity else 0.0)
    covariance = Covariance(scale, eigenvalues, spectrum.eigenvectors, residual_variances)
    log_determinant = (
        np.log(eigenvalues).sum() + nullity * np.log(residual_variance) + 2 * np.log(scale).sum()
    )
    return ClassCovariance(covariance, float(log_determinant), shrinkage)


def _undo_shrinkage(covariance: Covariance, shrinkage: float) -> Covariance:
    """Return the sample covariance, which Hotelling's test assumes."""
    return replace(
        covariance,
        eigenvalues=(covariance.eigenvalues - shrinkage) / (1 - shrinkage),
        residual_variances=np.zeros_like(covariance.residual_variances),
    )


def _shrink_toward_pooled(
    scatter: Scatter, row_dof: float, unit_dof: float, pooled: PooledCovariance
) -> ClassCovariance:
    """Return a class's covariance as if it had n_features + 1 more units with the pooled one."""
    prior = pooled.covariance
    prior_dof = scatter.n_features + 1
    dof = max(unit_dof, 0) if row_dof > 0 else 0
    class_scatter = scatter.project_onto(prior.eigenvectors / prior.scale).to_matrix()
    class_scatter = class_scatter * (dof / row_dof if dof else 0)
    eigenvalues, eigenvectors = np.linalg.eigh(
        (class_scatter + prior_dof * np.diag(prior.eigenvalues)) / (dof + prior_dof)
    )
    pooling = prior_dof / (dof + prior_dof)
    eigenvalues = np.maximum(eigenvalues, pooling * prior.eigenvalues.min(initial=1))
    covariance = Covariance(
        prior.scale, eigenvalues, eigenvectors.T @ prior.eigenvectors, prior.residual_variances
    )
    residual_loadings = 1 - (prior.eigenvectors**2).sum(axis=0)
    residual_variances = np.where(prior.residual_variances > 0, prior.residual_variances, 1)
    log_determinant = np.log(eigenvalues).sum() + 2 * np.log(prior.scale).sum()
    log_determinant += residual_loadings @ np.log(residual_variances)
    return ClassCovariance(covariance, float(log_determinant), pooled.shrinkage, float(pooling))


def _find_independent_features(pooled: PooledCovariance) -> Indices:
    """Return the features that are neither constant nor linear combinations of earlier ones.

    The others would make every class singular, and each class would be regularised differently.
    """
    is_independent = ~pooled.is_constant & ~pooled.is_duplicate
    if pooled.is_collinear.any() and not pooled.shrinkage:
        loadings = pooled.covariance.eigenvectors[:, pooled.is_collinear]
        gram_matrix = loadings.T @ loadings + 1e-13 * np.eye(loadings.shape[1])
        is_independent[pooled.is_collinear] = np.linalg.cholesky(gram_matrix).diagonal() ** 2 > 1e-7
    return np.flatnonzero(is_independent)
