"""Covariances that can be inverted even with few rows or collinear features."""

from functools import cached_property
from typing import Self

import numpy as np

from fisher_cli.records import Record, replace
from fisher_cli.stats.arrays import Indices, Mask, Matrix, Vector
from fisher_cli.stats.hyperparameters import Shrinkage
from fisher_cli.stats.scatter import Scatter

# The minimum variance of a direction among standardised features.
VARIANCE_FLOOR = 1e-10
# A standard deviation below this proportion of the mean's magnitude is rounding error.
ROUNDING_TOLERANCE = 1e-14
# An eigenvalue below this proportion of the largest, times √n_features, is rounding error.
_EIGENVALUE_TOLERANCE = 1e-15
# An F ratio that class means never reach by chance, which gives about 1.
_MIN_SIGNIFICANT_F = 25


def compute_std(sums_of_squares: Vector, dof: float | Matrix, means: Vector) -> Vector:
    """Return standard deviations, with 0 where one is only the rounding error of its mean.

    Parameters
    ----------
    sums_of_squares : of shape (n_features,)
        The sums of squared deviations.
    dof
        Their degrees of freedom.
    means : of shape (n_features,)
        Only their magnitudes matter.

    Returns
    -------
    std : of shape (n_features,)
        The standard deviations.
    """
    std = np.sqrt(np.maximum(sums_of_squares, 0) / dof)
    return np.where(std > ROUNDING_TOLERANCE * np.abs(means), std, 0)


class Spectrum(Record):
    """The eigendecomposition of the correlation matrix of the non-constant features.

    Attributes
    ----------
    std : of shape (n_features,), the scale of each feature; 0 for a constant one.
    eigenvalues : of shape (rank,), those above rounding error, in descending order.
    eigenvectors : of shape (rank, n_features); 0 in the column of a constant feature.
    n_features : the number of non-constant features, with duplicates counted once.
    dof : the degrees of freedom of the scatter.
    """

    std: Vector
    eigenvalues: Vector
    eigenvectors: Matrix
    n_features: int
    dof: float

    @classmethod
    def from_scatter(
        cls, scatter: Scatter, dof: float, means: Vector, multiplicities: Indices | int = 1
    ) -> Self:
        """Decompose the correlation matrix of `scatter`.

        Parameters
        ----------
        scatter
            The sums of squares and products, of shape (n_features, n_features).
        dof
            Their degrees of freedom.
        means : of shape (n_features,)
            The feature means, whose magnitudes set the rounding error.
        multiplicities : of shape (n_features,)
            How many times each feature occurs. Duplicates are scaled down, so that together they
            act as one feature.
        """
        std = compute_std(scatter.get_diagonal(), dof, means) * np.sqrt(multiplicities)
        n_features = round(((std > 0) / multiplicities).sum())
        varying_indices = np.flatnonzero(std)
        has_constant_features = len(varying_indices) < scatter.n_features
        scale = std[varying_indices] * np.sqrt(dof)
        if scatter.square is None:
            # With fewer rows than features, the smaller Gram matrix has the same eigenvalues.
            rows = np.concatenate([np.empty((0, scatter.n_features)), *scatter.rows])
            if has_constant_features:
                rows = rows.take(varying_indices, axis=1)
            rows /= scale
            eigenvalues, eigenvectors = compute_leading_eigenpairs(rows @ rows.T, VARIANCE_FLOOR)
            eigenvectors = eigenvectors / np.sqrt(eigenvalues)[:, None] @ rows
        else:
            correlations = scatter.to_matrix()[np.ix_(varying_indices, varying_indices)]
            correlations /= scale
            correlations /= scale[:, None]
            eigenvalues, eigenvectors = compute_leading_eigenpairs(correlations, 0)
        if has_constant_features:
            padded = np.zeros((len(eigenvalues), scatter.n_features))
            padded[:, varying_indices] = eigenvectors
            eigenvectors = padded
        return cls(
            std=std,
            eigenvalues=eigenvalues,
            eigenvectors=eigenvectors,
            n_features=n_features,
            dof=dof,
        )

    def resolve_shrinkage(self, requested: Shrinkage, dof: float, *, is_needed: bool) -> float:
        """Return the `requested` shrinkage, or else the OAS estimate or 0.

        Parameters
        ----------
        requested
            A number; "auto" for the estimate; or None to let `is_needed` decide.
        dof
            The sample size of the estimate.
        is_needed
            Whether None gives the estimate, and not 0.
        """
        if requested != "auto" and requested is not None:
            return float(requested)
        if requested is None and not is_needed:
            return 0.0
        # Chen, Wiesel, Eldar and Hero (2010), for a matrix whose trace is `n_features`.
        n_features = self.n_features
        trace_of_square = float(self.eigenvalues @ self.eigenvalues)
        if n_features < 2 or trace_of_square <= n_features:
            return 1.0
        numerator = (1 - 2 / n_features) * trace_of_square + n_features**2
        denominator = (dof + 1 - 2 / n_features) * (trace_of_square - n_features)
        return min(float(numerator / denominator), 1.0)

    def drop_uninformative_directions(self, between_factor: Matrix) -> Spectrum:
        """Drop the directions below `VARIANCE_FLOOR`, unless the classes differ along them.

        A rounded total of other features leaves such a direction. So do a start and an end time,
        whose difference may be the only informative feature.

        Parameters
        ----------
        between_factor : of shape (n_classes, n_features)
            The standardised B for which Sb = BᵀB.
        """
        is_kept = self.eigenvalues > VARIANCE_FLOOR
        if is_kept.all():
            return self
        adjusted = self.compute_adjustment(between_factor) @ between_factor
        is_kept[~is_kept] = find_significant_directions(
            adjusted, self.eigenvectors[~is_kept], self.eigenvalues[~is_kept]
        )
        return replace(
            self, eigenvalues=self.eigenvalues[is_kept], eigenvectors=self.eigenvectors[is_kept]
        )

    def compute_adjustment(self, between_factor: Matrix) -> Matrix:
        """Return the matrix that discounts the class differences in the resolved directions.

        A near-null direction is estimated with error, and so contains a part of any large class
        difference in the other directions. This is Rao's adjustment for those covariates.

        Parameters
        ----------
        between_factor : of shape (n_classes, n_features)
            The standardised B for which Sb = BᵀB.

        Returns
        -------
        adjustment : of shape (n_classes, n_classes)
            To multiply `between_factor` from the left.
        """
        is_resolved = self.eigenvalues > VARIANCE_FLOOR
        projected = between_factor @ self.eigenvectors[is_resolved].T
        whitened = projected / np.sqrt(self.eigenvalues[is_resolved] * self.dof)
        directions, singular_values, _ = np.linalg.svd(whitened, full_matrices=False)
        reduction = directions * (1 - 1 / np.hypot(1, singular_values)) @ directions.T
        return np.asarray(np.eye(len(between_factor)) - reduction)

    def shrink_eigenvalues(self, shrinkage: float) -> Vector:
        """Return the eigenvalues, of shape (rank,), after shrinking toward the identity.

        Parameters
        ----------
        shrinkage
            The weight of the identity, from 0 to 1.
        """
        return (1 - shrinkage) * self.eigenvalues + shrinkage


def compute_leading_eigenpairs(matrix: Matrix, min_eigenvalue: float) -> tuple[Vector, Matrix]:
    """Return the nonzero eigenvalues in descending order, and their eigenvectors as rows.

    Parameters
    ----------
    matrix : of shape (n_features, n_features)
        A symmetric matrix.
    min_eigenvalue
        An eigenvalue of at most this also counts as zero.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    tolerance = max(min_eigenvalue, compute_eigenvalue_tolerance(eigenvalues, len(matrix)))
    indices = np.flatnonzero(eigenvalues > tolerance)[::-1]
    return eigenvalues[indices], eigenvectors.T[indices]


def compute_eigenvalue_tolerance(eigenvalues: Vector, n_features: int) -> float:
    """Return the value below which an eigenvalue is indistinguishable from zero.

    Parameters
    ----------
    eigenvalues : of shape (rank,)
        Only the largest matters.
    n_features
        The order of their matrix.
    """
    return float(_EIGENVALUE_TOLERANCE * np.sqrt(max(n_features, 2)) * eigenvalues.max(initial=0))


def find_significant_directions(
    between_factor: Matrix, directions: Matrix, variances: Vector | float
) -> Mask:
    """Return the directions along which the class means differ by far more than chance.

    Parameters
    ----------
    between_factor : of shape (n_classes, n_features)
        The B for which Sb = BᵀB.
    directions : of shape (n_directions, n_features)
        Unit vectors.
    variances : of shape (n_directions,) or a scalar
        The within-class variance along each.

    Returns
    -------
    is_significant : of shape (n_directions,)
        Whether the F ratio of each direction is far above 1.
    """
    between_dof = max(len(between_factor) - 1, 1)
    mean_squares = ((between_factor @ directions.T) ** 2).sum(axis=0) / between_dof
    is_significant: Mask = mean_squares > _MIN_SIGNIFICANT_F * variances
    return is_significant


class Covariance(Record):
    """A covariance of `x / scale`, as eigenpairs plus a diagonal in their orthogonal complement.

    Attributes
    ----------
    scale : of shape (n_features,), the divisor of each feature.
    eigenvalues : of shape (rank,).
    eigenvectors : of shape (rank, n_features), orthonormal.
    residual_variances : of shape (n_features,), the variances of the residual that is orthogonal
        to `eigenvectors`; 0 where that residual is ignored.
    """

    scale: Vector
    eigenvalues: Vector
    eigenvectors: Matrix
    residual_variances: Vector

    def whiten(self, deviations: Matrix) -> Matrix:
        """Return `deviations` in coordinates in which this covariance is the identity.

        Parameters
        ----------
        deviations : of shape (n_rows, n_features)
            The rows minus their mean.

        Returns
        -------
        whitened : of shape (n_rows, n_whitened)
            Where n_whitened is the rank, plus n_features if there are `residual_variances`.
        """
        scaled = deviations / self.scale
        projected = scaled @ self.eigenvectors.T
        whitened: Matrix = projected / np.sqrt(self.eigenvalues)
        if not self.residual_variances.any():
            return whitened
        residuals = (scaled - projected @ self.eigenvectors) * self._compute_inverse_residual_std()
        return np.hstack([whitened, residuals])

    def to_feature_weights(self, directions: Matrix) -> Matrix:
        """Return the weights for which `x @ weights.T` equals `whiten(x) @ directions.T`.

        Parameters
        ----------
        directions : of shape (n_axes, n_whitened)
            Vectors in the coordinates of `whiten`.

        Returns
        -------
        weights : of shape (n_axes, n_features)
            The coefficients of each linear combination.
        """
        rank = len(self.eigenvalues)
        weights: Matrix = directions[:, :rank] / np.sqrt(self.eigenvalues) @ self.eigenvectors
        if self.residual_variances.any():
            residuals = directions[:, rank:] * self._compute_inverse_residual_std()
            weights += residuals - residuals @ self.eigenvectors.T @ self.eigenvectors
        return weights / self.scale

    def solve(self, vector: Vector) -> Vector:
        """Return the inverse of this covariance times `vector`, of shape (n_features,).

        Parameters
        ----------
        vector : of shape (n_features,)
            A vector in the units of the features.
        """
        return self.to_feature_weights(self.whiten(vector[None])).ravel()

    @cached_property
    def precision(self) -> Matrix:
        """The inverse for `x / scale`, of shape (n_features, n_features).

        An ignored direction gets the variance `VARIANCE_FLOOR`.
        """
        precision: Matrix = self.eigenvectors.T / self.eigenvalues @ self.eigenvectors
        if len(self.eigenvalues) < len(self.scale):
            complement = np.eye(len(self.scale)) - self.eigenvectors.T @ self.eigenvectors
            variances = np.where(
                self.residual_variances > 0, self.residual_variances, VARIANCE_FLOOR
            )
            precision += complement / variances @ complement
        return precision

    def compute_projected_covariance(self, weights: Matrix) -> Matrix:
        """Return the covariance of `x @ weights.T`, of shape (n_axes, n_axes).

        Parameters
        ----------
        weights : of shape (n_axes, n_features)
            The coefficients of each linear combination.
        """
        projected = weights * self.scale @ self.eigenvectors.T
        residuals = weights * self.scale - projected @ self.eigenvectors
        covariance: Matrix = (
            projected * self.eigenvalues @ projected.T
            + residuals * self.residual_variances @ residuals.T
        )
        return covariance

    def compute_squared_distances(self, deviations: Matrix) -> Vector:
        """Return each row's squared Mahalanobis distance from zero, of shape (n_rows,).

        Parameters
        ----------
        deviations : of shape (n_rows, n_features)
            The rows minus their mean.
        """
        # For many rows, one product with the whitening matrix is quicker than each step on them.
        has_many_rows = len(deviations) > 10 * len(self.scale)
        if has_many_rows and not self.residual_variances.any():
            whitened = (self.whiten(np.eye(len(self.scale))).T @ deviations.T).T
        else:
            whitened = self.whiten(deviations)
        squared_distances: Vector = np.einsum("ij,ij->i", whitened, whitened)
        return squared_distances

    def _compute_inverse_residual_std(self) -> Vector:
        return 1 / np.sqrt(np.where(self.residual_variances > 0, self.residual_variances, np.inf))
