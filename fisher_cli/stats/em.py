"""The moments of rows with missing values, by EM for normal classes that share a covariance.

See Little and Rubin, Statistical Analysis with Missing Data. Each iteration is a pass over the
incomplete rows. It imputes the expectation of each missing value, and adds its variance to the
scatter. With many missing values, plain EM needs thousands of passes, so its steps are
extrapolated.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from fisher_cli.records import Record, replace
from fisher_cli.stats.anderson import AndersonAccelerator
from fisher_cli.stats.arrays import Indices, Mask, Matrix, Vector, divide_safely
from fisher_cli.stats.conditional import find_incomplete_rows, iter_conditional_distributions
from fisher_cli.stats.covariance import Covariance, compute_std
from fisher_cli.stats.discriminant import MAX_SAVED_SCATTER_FEATURES
from fisher_cli.stats.moments import Moments
from fisher_cli.stats.observed_means import ObservedMeans
from fisher_cli.stats.pooled import PooledCovariance, is_dof_insufficient
from fisher_cli.stats.scatter import Scatter

# EM ends when the means and the covariance are within this many standard deviations of their limit.
_TOLERANCE = 1e-4
_MAX_ITERATIONS = 100
_NEGLIGIBLE_CHANGE = 1e-10  # relative to the initial standard deviations
# The complete rows are sufficient if their residual dof exceeds twice the features by this margin.
_RESIDUAL_DOF_MARGIN = 20
# A warm start from the complete rows needs this multiple of the sufficient dof, and this many rows
# in each class.
_WARM_START_FACTOR = 100
# It is abandoned if the first iteration changes the moments by this many standard deviations.
_MAX_WARM_START_CHANGE = 0.25

# Maps rows, their labels and their weights to a mergeable summary.
type Statistic = Callable[[Matrix, Indices, Vector | None], Any]
# Merges a statistic over the blocks of some rows. Each call is one pass.
type RowReducer = Callable[[Statistic], Any]


class ImputationResult(NamedTuple):
    """The outcome of `estimate_moments_by_em`.

    Attributes
    ----------
    moments : the estimated moments of all rows.
    has_converged : False if EM stopped at the iteration limit.
    is_unobserved : of shape (n_classes, n_features), True where a class has no observed value.
    error_ratio : the estimated error after an iteration, as a multiple of that iteration's change.
        None if it was not measured reliably, as without ample complete rows or convergence.
    """

    moments: Moments
    has_converged: bool
    is_unobserved: Mask
    error_ratio: float | None = None

    def estimate_without_rows(
        self, complete_moments: Moments, reduce_rows: RowReducer
    ) -> WarmStart | None:
        """Return a start for EM on all rows but a subset, or None if `error_ratio` is unknown.

        It equals one iteration over the other rows from `moments`, but reads only the subset.

        Parameters
        ----------
        complete_moments : Moments
            The moments of the subset's complete rows.
        reduce_rows : RowReducer
            Merges a statistic over the subset's incomplete rows.
        """
        if self.error_ratio is None:
            return None
        no_ridge = np.zeros(self.moments.n_features)
        step = _ExpectationStep.from_moments(self.moments, no_ridge, by_class=False)
        return WarmStart(self.moments - (complete_moments + reduce_rows(step)), self.error_ratio)


class WarmStart(NamedTuple):
    """Initial `moments` for EM, with the `error_ratio` of similar rows if it was measured."""

    moments: Moments
    error_ratio: float | None = None


def estimate_moments_by_em(
    complete_moments: Moments, reduce_rows: RowReducer, warm_start: WarmStart | None = None
) -> ImputationResult:
    """Estimate the moments of the complete and the incomplete rows together.

    Parameters
    ----------
    complete_moments : Moments
        The moments of the rows that have no missing values.
    reduce_rows : RowReducer
        Merges a statistic over the incomplete rows. It is called once for each pass.
    warm_start : WarmStart or None
        Replaces `complete_moments` as the initial estimate. It saves passes, and changes the
        result by no more than the tolerance. It is ignored unless the complete rows are ample,
        since EM may otherwise have several limits.
    """
    if _has_ample_rows(complete_moments):
        start, error_ratio = warm_start or WarmStart(complete_moments)
        solver = _EMSolver(complete_moments, np.zeros(complete_moments.n_features), reduce_rows)
        iteration = solver.run_iteration(start)
        if iteration.is_small_step():
            return solver.iterate_until_converged(
                iteration, error_ratio or 0, is_ratio_measured=error_ratio is not None
            )
    return _estimate_from_observed_means(complete_moments, reduce_rows)


def compute_imputed_moments(
    x: Matrix, labels: Indices, n_classes: int, weights: Vector | None, by_class: bool
) -> Moments:
    """Return the moments of rows in memory, by EM if any value is missing.

    Parameters
    ----------
    x : of shape (n_rows, n_features)
        The feature values, with NaN for a missing value.
    labels : of shape (n_rows,)
        The class index of each row.
    n_classes : int
        The number of classes, including any without rows.
    weights : of shape (n_rows,), or None
        The weight of each row. None means unit weights.
    by_class : bool
        Whether to keep a scatter for each class.
    """
    compute_moments = partial(Moments.from_rows, n_classes=n_classes, by_class=by_class)
    is_incomplete = find_incomplete_rows(x)
    if not is_incomplete.any():
        return compute_moments(x, labels, weights=weights)

    def select_rows(mask: Mask) -> tuple[Matrix, Indices, Vector | None]:
        return x[mask], labels[mask], None if weights is None else weights[mask]

    complete_x, complete_labels, complete_weights = select_rows(~is_incomplete)
    incomplete_rows = select_rows(is_incomplete)
    complete_moments = compute_moments(complete_x, complete_labels, weights=complete_weights)
    result = estimate_moments_by_em(complete_moments, lambda statistic: statistic(*incomplete_rows))
    return result.moments


def _has_ample_rows(complete_moments: Moments) -> bool:
    n_features = complete_moments.n_features
    min_dof = _WARM_START_FACTOR * (2 * n_features + _RESIDUAL_DOF_MARGIN)
    if n_features > MAX_SAVED_SCATTER_FEATURES or _compute_residual_dof(complete_moments) < min_dof:
        return False
    return bool(complete_moments.with_effective_weights().counts.min() >= _WARM_START_FACTOR)


def _estimate_from_observed_means(
    complete_moments: Moments, reduce_rows: RowReducer
) -> ImputationResult:
    """Impute the overall means, then run EM from the class means if there are enough rows."""
    n_classes, n_features = complete_moments.means.shape
    complete_counts = np.outer(complete_moments.counts, np.ones(n_features))
    observed = ObservedMeans(complete_counts, complete_moments.means)
    observed += reduce_rows(partial(ObservedMeans.from_rows, n_classes))
    overall = observed.merge_classes()
    is_unobserved = observed.counts == 0
    moments: Moments = complete_moments + reduce_rows(
        partial(_compute_mean_imputed_moments, overall.means, n_classes, complete_moments.by_class)
    )
    has_variance = moments.compute_total_std() > 0
    varying_count = int(np.count_nonzero(has_variance))
    # With too few rows, values that are imputed by class would concentrate on the class means.
    has_too_few_rows = is_dof_insufficient(_compute_residual_dof(moments), varying_count)
    if varying_count > MAX_SAVED_SCATTER_FEATURES or has_too_few_rows:
        return ImputationResult(moments, has_converged=True, is_unobserved=is_unobserved)

    variances = divide_safely(moments.compute_total_squares(), overall.counts) * has_variance
    # With few complete rows the maximum likelihood estimate overfits, or does not exist. Schafer's
    # ridge prior supplies a quarter of the shortfall in rows.
    complete_dof = max(_compute_residual_dof(complete_moments), 0)
    shortfall = max(2 * varying_count + _RESIDUAL_DOF_MARGIN - complete_dof, 0)
    solver = _EMSolver(complete_moments, shortfall / 4 * variances, reduce_rows)

    missing_squares = variances * (moments.total_weight - overall.counts)
    initial_moments = replace(
        moments.with_pooled_scatter(),
        means=np.where(is_unobserved, overall.means, observed.means),
        scatters=(Scatter.sum([moments.scatter, Scatter(n_features, np.diag(missing_squares))]),),
    )
    # With g missing values per observed value, a mean's remaining error is g times its last step.
    missing_ratios = divide_safely(moments.counts[:, None] - observed.counts, observed.counts)
    result = solver.iterate_until_converged(
        solver.run_iteration(initial_moments), missing_ratios[~is_unobserved].max(initial=0)
    )
    return result._replace(is_unobserved=is_unobserved, error_ratio=None)


def _compute_mean_imputed_moments(
    means: Vector,
    n_classes: int,
    by_class: bool,
    x: Matrix,
    labels: Indices,
    weights: Vector | None,
) -> Moments:
    imputed = np.where(np.isnan(x), means, x)
    return Moments.from_rows(
        imputed, labels, n_classes=n_classes, weights=weights, by_class=by_class
    )


class _EMSolver(Record):
    """The EM iteration, with Anderson acceleration.

    Attributes
    ----------
    complete_moments : the moments of the rows that have no missing values.
    ridge : of shape (n_features,), the diagonal scatter of the prior's pseudo-observations.
    reduce_rows : merges a statistic over the incomplete rows.
    """

    complete_moments: Moments
    ridge: Vector
    reduce_rows: RowReducer

    def run_iteration(self, start: Moments) -> _Iteration:
        """Make one pass over the incomplete rows, imputing under the estimate `start`."""
        step = _ExpectationStep.from_moments(start, self.ridge, self.complete_moments.by_class)
        return _Iteration(start, self.complete_moments + self.reduce_rows(step), step.covariance)

    def iterate_until_converged(
        self, iteration: _Iteration, error_ratio: float, *, is_ratio_measured: bool = False
    ) -> ImputationResult:
        """Continue from the first `iteration`, and return the result with no unobserved values.

        The remaining error is assumed to be at least `error_ratio` times an iteration's change.
        Unless `is_ratio_measured`, three iterations must measure it before EM can end.
        """
        is_unobserved = np.zeros(iteration.end.means.shape, bool)
        accelerator = AndersonAccelerator()
        is_stationary = False
        feature_scale = iteration.covariance.scale
        row_scale = np.append(np.ones(np.count_nonzero(iteration.end.counts)), feature_scale)
        scale = feature_scale * row_scale[:, None]  # of each stacked parameter
        for iteration_count in range(1, _MAX_ITERATIONS):
            start = _stack_parameters(iteration.start)
            end = _stack_parameters(iteration.end)
            displacement = accelerator.estimate_displacement(start / scale, end / scale) * scale
            change = _compute_max_norm(end - start, iteration.covariance)
            if change <= _TOLERANCE**2:
                return ImputationResult(iteration.end, True, is_unobserved)
            # A small displacement can mask a slowly converging component, so bound the error with
            # the maximum ratio over all iterations.
            estimated_error = _compute_max_norm(displacement, iteration.covariance)
            error_ratio = max(error_ratio, estimated_error / change)
            if (is_ratio_measured or iteration_count > 2) and change * error_ratio <= _TOLERANCE:
                return ImputationResult(iteration.end, True, is_unobserved, error_ratio)
            # A variance that tends to zero keeps a constant relative change, which has no effect.
            is_stationary |= bool(abs((end - start) / scale).max() <= _NEGLIGIBLE_CHANGE)
            # With few complete rows, a long step can end where the likelihood is far lower.
            if is_stationary or self.ridge.any():
                next_start = iteration.end
            else:
                next_start = self._extrapolate_moments(iteration.end, displacement)
            iteration = self.run_iteration(next_start)
        return ImputationResult(iteration.end, is_stationary, is_unobserved)

    def _extrapolate_moments(self, moments: Moments, displacement: Matrix) -> Moments:
        """Add `displacement` to `moments`, shortened so that no variance falls below half."""
        n_features = moments.n_features
        covariance = _ExpectationStep.from_moments(moments, self.ridge, by_class=False).covariance
        relative_change = _whiten_matrix(displacement[-n_features:], covariance)
        max_decrease = -np.linalg.eigvalsh(relative_change).min(initial=0)
        parameters = _stack_parameters(moments) + displacement / max(2 * max_decrease, 1)
        means = moments.means.copy()
        means[moments.counts > 0] = parameters[:-n_features]
        scatter = Scatter(n_features, parameters[-n_features:] * moments.total_weight)
        return replace(moments, means=means, scatters=(scatter,), by_class=False)


class _Iteration(NamedTuple):
    """The estimates before and after one EM iteration, and the covariance of `start`."""

    start: Moments
    end: Moments
    covariance: Covariance

    def is_small_step(self) -> bool:
        """Return whether `start` has a full-rank covariance, and is near `end` in its metric."""
        step = _stack_parameters(self.end) - _stack_parameters(self.start)
        change = _compute_max_norm(step, self.covariance)
        has_full_rank = len(self.covariance.eigenvalues) == self.start.n_features
        return has_full_rank and change < _MAX_WARM_START_CHANGE


def _stack_parameters(moments: Moments) -> Matrix:
    """Return the means of the non-empty classes, stacked above the covariance matrix."""
    covariance = moments.scatter.to_matrix() / moments.total_weight
    return np.vstack([moments.means[moments.counts > 0], covariance])


def _compute_max_norm(change: Matrix, covariance: Covariance) -> float:
    """Return the largest element of a `change` in stacked parameters, in standard deviations."""
    mean_change, covariance_change = np.vsplit(change, [-change.shape[1]])
    whitened = covariance.whiten(mean_change), _whiten_matrix(covariance_change, covariance)
    return float(max(abs(block).max(initial=0) for block in whitened))


def _whiten_matrix(matrix: Matrix, covariance: Covariance) -> Matrix:
    return covariance.whiten(covariance.whiten(matrix).T)


class _ExpectationStep(Record):
    """The E step: a `Statistic` that returns the expected moments of incomplete rows.

    Attributes
    ----------
    means : of shape (n_classes, n_features), the current class means.
    covariance : the current pooled covariance.
    has_variance : of shape (n_features,), whether a feature varies within the classes.
    by_class : whether to keep a scatter for each class.
    """

    means: Matrix
    covariance: Covariance
    has_variance: Mask
    by_class: bool

    @classmethod
    def from_moments(cls, moments: Moments, ridge: Vector, by_class: bool) -> Self:
        pooled = (
            moments.with_pooled_scatter()
            .with_classes(np.flatnonzero(moments.counts))
            .with_effective_weights()
        )
        # The maximum likelihood estimate divides by n, and not by the degrees of freedom.
        scatter = (pooled.scatter.to_matrix() + np.diag(ridge)) * (pooled.dof / pooled.total_weight)
        pooled = replace(pooled, scatters=(Scatter(len(scatter), scatter),))
        covariance = PooledCovariance.from_moments(pooled, 0).covariance
        std = compute_std(scatter.diagonal(), pooled.dof, abs(pooled.means).max(axis=0))
        return cls(moments.means, covariance, std > 0, by_class)

    def __call__(self, x: Matrix, labels: Indices, weights: Vector | None) -> Moments:
        n_classes, n_features = self.means.shape
        imputed = x.copy("F")
        covariance_sums = np.zeros((n_classes if self.by_class else 1, n_features, n_features))
        row_means = self.means.T.take(labels, axis=1).T
        for distribution in iter_conditional_distributions(self.covariance, x - row_means):
            row_indices, column_indices = distribution.cell_indices
            mean_indices = labels[row_indices] * n_features + column_indices
            expectations = self.means.take(mean_indices) + distribution.means
            imputed.T.put(column_indices * len(x) + row_indices, expectations)
            covariances = distribution.covariances
            if weights is not None:
                covariances = covariances * weights[row_indices]
            scatter_rows = mean_indices if self.by_class else column_indices
            flat_indices = scatter_rows[:, None] * n_features + column_indices
            np.add.at(covariance_sums.ravel(), flat_indices.ravel(), covariances.ravel())
        # Symmetrise the sums, and set them to zero for constant features.
        factors = np.outer(self.has_variance, self.has_variance / 2)
        covariance_sums = (covariance_sums + covariance_sums.mT) * factors
        moments = Moments.from_rows(
            imputed, labels, n_classes=n_classes, weights=weights, by_class=self.by_class
        )
        scatters = tuple(
            Scatter.sum([scatter, Scatter(n_features, covariance_sum)])
            for scatter, covariance_sum in zip(moments.scatters, covariance_sums, strict=True)
        )
        return replace(moments, scatters=scatters)


def _compute_residual_dof(moments: Moments) -> float:
    return moments.with_effective_weights().total_weight - int(np.count_nonzero(moments.counts))
