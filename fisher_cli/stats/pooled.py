"""The pooled within-class covariance, regularised where it is singular."""

from typing import Self

import numpy as np

from fisher_cli.records import Record, replace
from fisher_cli.stats.arrays import Indices, Mask, Matrix, Vector
from fisher_cli.stats.covariance import (
    VARIANCE_FLOOR,
    Covariance,
    Spectrum,
    compute_eigenvalue_tolerance,
    find_significant_directions,
)
from fisher_cli.stats.hyperparameters import Shrinkage
from fisher_cli.stats.moments import Moments


class PooledCovariance(Record):
    """The covariance that the classes share, and the causes of any singularity.

    Attributes
    ----------
    covariance : the invertible covariance, after shrinkage.
    shrinkage : the shrinkage that was applied, from 0 to 1.
    rank : the number of directions in which the rows differ.
    has_too_few_rows : whether the sampling units are too few for `feature_count`.
    is_constant : of shape (n_features,), whether a feature has zero total variance.
    is_collinear : of shape (n_features,), whether a feature is a linear combination of others.
    is_separating : of shape (n_features,), whether a feature, alone or in a combination, is
        constant within each class but not between them.
    is_duplicate : of shape (n_features,), whether a feature duplicates an earlier one. Duplicates
        are detected only if shrinkage may be applied.
    spectrum : the eigendecomposition before shrinkage.
    feature_count : the features to estimate, without constants, duplicates and totals of others.
    """

    covariance: Covariance
    shrinkage: float
    rank: int
    has_too_few_rows: bool
    is_constant: Mask
    is_collinear: Mask
    is_separating: Mask
    is_duplicate: Mask
    spectrum: Spectrum
    feature_count: int

    @classmethod
    def from_moments(cls, moments: Moments, requested_shrinkage: Shrinkage) -> Self:
        """Decompose and regularise the pooled covariance.

        Parameters
        ----------
        moments
            The moments of the training rows.
        requested_shrinkage
            A number; "auto" to estimate it; or None to estimate it only if rows are too few.
        """
        residual_dof = moments.unit_dof
        feature_indices = np.arange(moments.n_features)
        original_indices = feature_indices
        if requested_shrinkage or is_dof_insufficient(residual_dof, moments.n_features):
            original_indices = _find_original_features(moments)
        is_duplicate = original_indices != feature_indices
        multiplicities = np.bincount(original_indices)[original_indices]
        spectrum = Spectrum.from_scatter(
            moments.scatter, moments.dof, abs(moments.means).max(axis=0), multiplicities
        )
        total_std = moments.compute_total_std()
        is_varying = spectrum.std > 0
        separates_alone = ~is_varying & (total_std > 0)
        is_constant = ~is_varying & ~separates_alone
        scale = np.where(is_varying, spectrum.std, np.where(separates_alone, total_std, 1.0))
        feature_count = int((~is_constant & ~is_duplicate).sum())
        can_have_full_rank = residual_dof >= feature_count

        # With too few rows, every direction between the classes separates them trivially.
        separating_variances = np.empty(0)
        separating_directions = spectrum.eigenvectors[:0]
        has_null_space = len(spectrum.eigenvalues) < np.count_nonzero(is_varying)
        if has_null_space and (can_have_full_rank or requested_shrinkage == 0):
            separating_variances, separating_directions = _find_separating_directions(
                moments, scale, spectrum
            )
        spectrum = spectrum.drop_uninformative_directions(moments.between_factor / scale)
        rank = len(spectrum.eigenvalues) + len(separating_directions) + int(separates_alone.sum())
        separating_loadings = (separating_directions**2).sum(axis=0)
        is_collinear = is_varying & (multiplicities > 1)
        if can_have_full_rank:
            loadings = (spectrum.eigenvectors**2).sum(axis=0) + separating_loadings
            is_collinear = is_varying & (loadings < 1 - 1e-6)
            if not len(separating_directions):
                # A total of other features adds nothing to estimate, and so needs no more rows.
                feature_count = rank
        is_separating = separates_alone
        if residual_dof >= feature_count:
            is_separating = separates_alone | (separating_loadings > 1e-6)
        has_too_few_rows = is_dof_insufficient(residual_dof, feature_count)
        shrinkage = spectrum.resolve_shrinkage(
            requested_shrinkage, max(residual_dof, 1), is_needed=has_too_few_rows
        )

        eigenvalues = spectrum.shrink_eigenvalues(shrinkage)
        eigenvectors = spectrum.eigenvectors
        if not shrinkage and len(separating_directions):
            eigenvalues = np.append(eigenvalues, separating_variances)
            eigenvectors = np.vstack([eigenvectors, separating_directions])
        residual_variance = max(shrinkage, VARIANCE_FLOOR) if shrinkage else 0.0
        residual_variances = np.where(
            separates_alone, VARIANCE_FLOOR, np.where(is_varying, residual_variance, 0.0)
        )
        return cls(
            covariance=Covariance(scale, eigenvalues, eigenvectors, residual_variances),
            shrinkage=shrinkage,
            rank=rank,
            has_too_few_rows=has_too_few_rows,
            is_constant=is_constant,
            is_collinear=is_collinear,
            is_separating=is_separating,
            is_duplicate=is_duplicate,
            spectrum=spectrum,
            feature_count=feature_count,
        )

    def with_shrinkage(self, shrinkage: float) -> PooledCovariance:
        """Return a copy with another shrinkage, from the same decomposition.

        Parameters
        ----------
        shrinkage
            Above 0 and at most 1.
        """
        spectrum = self.spectrum
        covariance = Covariance(
            scale=self.covariance.scale,
            eigenvalues=spectrum.shrink_eigenvalues(shrinkage),
            eigenvectors=spectrum.eigenvectors,
            residual_variances=np.where(
                spectrum.std > 0, shrinkage, np.where(self.is_separating, VARIANCE_FLOOR, 0.0)
            ),
        )
        return replace(self, covariance=covariance, shrinkage=shrinkage)


def is_dof_insufficient(residual_dof: float, n_features: int) -> bool:
    """Return whether an unregularised covariance would mostly fit noise.

    Parameters
    ----------
    residual_dof
        The degrees of freedom of the covariance.
    n_features
        Its order.
    """
    return residual_dof < 2 * n_features


def has_too_few_rows(moments: Moments) -> bool:
    """Return `PooledCovariance.has_too_few_rows`, with no decomposition if the shape decides it.

    Parameters
    ----------
    moments
        The moments of the training rows.
    """
    residual_dof = moments.unit_dof
    if not is_dof_insufficient(residual_dof, moments.n_features):
        return False
    # In a wide table the first features usually decide it.
    leading_indices = np.arange(min(2 * max(int(residual_dof), 1) + 1, moments.n_features))
    return (
        residual_dof < _count_distinct_features(moments.with_features(leading_indices))
        or residual_dof < _count_distinct_features(moments)
        or PooledCovariance.from_moments(moments, None).has_too_few_rows
    )


def _count_distinct_features(moments: Moments) -> int:
    """Return the number of features that vary, with duplicates counted once."""
    is_original = _find_original_features(moments) == np.arange(moments.n_features)
    return int((is_original & (moments.compute_total_std() > 0)).sum())


def _find_original_features(moments: Moments) -> Indices:
    """Return for each feature the index of the first that equals it up to a change of units.

    Duplicates have the same correlation with any linear combination, so two suffice to find them.
    """
    std = moments.compute_total_std()
    feature_indices = np.arange(moments.n_features)
    inverse_std = 1 / np.where(std > 0, std, np.inf)
    probes = np.sin([feature_indices + 1.0, (feature_indices + 1.0) ** 1.5]) * inverse_std
    between_factor = moments.between_factor
    products = moments.scatter.multiply_vectors(probes) + probes @ between_factor.T @ between_factor
    signatures = abs(products) * inverse_std / moments.total_weight
    order = np.argsort(signatures[0])
    differences = abs(np.diff(signatures[:, order])).max(axis=0)
    is_distinct = differences > 1e-10 * signatures.max()
    if is_distinct.all():
        return feature_indices
    is_group_start = np.append(True, is_distinct)
    group_minimums = np.minimum.reduceat(order, np.flatnonzero(is_group_start))
    original_indices = np.empty_like(feature_indices)
    original_indices[order] = group_minimums[is_group_start.cumsum() - 1]
    return np.where(std > 0, original_indices, feature_indices)


def _find_separating_directions(
    moments: Moments, scale: Vector, spectrum: Spectrum
) -> tuple[Vector, Matrix]:
    """Return variances and directions in the null space of Sw along which the class means differ.

    Each variance is small relative to that difference, but at least the eigenvalue tolerance.
    """
    is_varying = spectrum.std > 0
    offsets = moments.offsets / scale * is_varying
    residuals = offsets - offsets @ spectrum.eigenvectors.T @ spectrum.eigenvectors
    _, singular_values, directions = np.linalg.svd(residuals, full_matrices=False)
    tolerance = compute_eigenvalue_tolerance(spectrum.eigenvalues, moments.n_features)
    between_factor = np.sqrt(moments.counts)[:, None] * residuals
    is_separating = find_significant_directions(between_factor, directions, tolerance)
    if is_separating.any():
        adjusted = spectrum.compute_adjustment(moments.between_factor / scale) @ between_factor
        is_separating = find_significant_directions(adjusted, directions, tolerance)
    # Rounded features have a variance just below `tolerance`, and their means differ by as much.
    is_separating &= singular_values > np.sqrt(tolerance)
    # Means far from zero have rounding errors of their own.
    magnitude = abs(moments.means / scale * is_varying).max()
    is_separating &= singular_values > max(1e-12 * abs(offsets).max(), 1e-14 * magnitude)
    variances = np.clip((singular_values[is_separating] / 100) ** 2, tolerance, VARIANCE_FLOOR)
    return variances, directions[is_separating]
