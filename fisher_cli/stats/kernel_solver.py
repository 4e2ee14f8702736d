"""Fitting the kernel discriminant of Mika, Rätsch, Weston, Schölkopf and Müller (1999).

Its axes solve Sb a = λ (Sw + μK) a, for the scatters of the similarities, the ridge μ and the
Gram matrix K of the landmarks. They span the same space as the ridge regression of the class
indicators on the similarities (Hastie, Buja and Tibshirani, 1995), which is faster to solve.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.linalg import cho_solve

from fisher_cli.records import Record, merge_all, replace
from fisher_cli.stats.arrays import Indices, Matrix, Vector
from fisher_cli.stats.cross_validation import MapFunction
from fisher_cli.stats.inner_folds import InnerFolds
from fisher_cli.stats.kernel import KernelDiscriminant, Landmarks
from fisher_cli.stats.logistic_calibrator import LogisticCalibrator
from fisher_cli.stats.moments import Moments
from fisher_cli.stats.scatter import Scatter
from fisher_cli.stats.solver import compute_axis_signs

# This proportion of the trace is added to the diagonal, since close landmarks make it singular.
_JITTER = 1e-14
_CHUNK_ROWS = 1_200
# With more landmarks, the folds are solved sequentially to limit memory.
_MAX_PARALLEL_LANDMARKS = 1_500


def compute_similarity_moments(
    landmarks: Landmarks, n_classes: int, x: Matrix, labels: Indices, weights: Vector | None
) -> Moments:
    """Return the moments of the similarities of `x`, which have one feature for each landmark.

    Parameters
    ----------
    landmarks
        The rows that define the similarities.
    n_classes
        The number of classes.
    x : of shape (n_rows, n_features)
        The feature values, with NaN where one is missing.
    labels : of shape (n_rows,)
        The class of each row.
    weights : of shape (n_rows,)
        The weight of each row, or None if all are 1.
    """

    def compute_chunk_moments(row_indices: Indices) -> Moments:
        return Moments.from_rows(
            landmarks.compute_similarities(x[row_indices]),
            labels[row_indices],
            n_classes,
            weights=None if weights is None else weights[row_indices],
            by_class=False,
        )

    chunks = np.array_split(np.arange(len(x)), len(x) // _CHUNK_ROWS + 1)
    moments = merge_all(map(compute_chunk_moments, chunks))
    if 4 * len(x) < len(landmarks):
        return moments
    return replace(moments, scatters=(Scatter(len(landmarks), moments.scatters[0].to_matrix()),))


class RidgeRegression(Record):
    """A fit of the centered class indicators, as `similarities @ weights + constants`.

    Attributes
    ----------
    weights : of shape (n_landmarks, n_classes).
    constants : of shape (n_classes,).
    """

    weights: Matrix
    constants: Vector

    @classmethod
    def fit_path(
        cls,
        moments: Moments,
        landmarks: Landmarks,
        ridges: Sequence[float],
        class_proportions: Vector,
    ) -> list[Self]:
        """Return one regression for each of `ridges`.

        Parameters
        ----------
        moments
            The moments of the similarities of the training rows.
        landmarks
            The rows whose Gram matrix is the penalty.
        ridges
            The multipliers of the penalty.
        class_proportions : of shape (n_classes,)
            The proportions among all rows, which weight the center. A fold's own center is shifted
            away from the class that it holds out most, which leaks the label.
        """
        moments = moments.with_effective_weights()
        center = moments.center + class_proportions @ moments.offsets
        scatter = moments.total_scatter.to_matrix()
        cross_products = moments.offsets.T * moments.counts
        regressions = []
        for ridge in ridges:
            weights = _solve_cholesky(scatter + ridge * landmarks.gram_matrix, cross_products)
            regressions.append(cls(weights, -center @ weights))
        return regressions


def _solve_cholesky(matrix: Matrix, right_hand_side: Matrix) -> Matrix:
    matrix.flat[:: len(matrix) + 1] += _JITTER * matrix.trace()
    factor = np.linalg.cholesky(matrix.T).T  # LAPACK expects column-major order
    return np.asarray(cho_solve((factor, False), right_hand_side, check_finite=False))


class KernelFolds(Record):
    """The cross-validation of one ridge.

    Attributes
    ----------
    landmarks : the rows that define the similarities.
    ridge : the multiplier of the penalty.
    regressions : for each inner fold, the regression that was fitted without it.
    outputs : of shape (n_classes, n_held_out_rows), the held-out outputs of those regressions.
    calibrator : maps outputs to log likelihoods.
    """

    landmarks: Landmarks
    ridge: float
    regressions: Sequence[RidgeRegression]
    outputs: Matrix
    calibrator: LogisticCalibrator

    @property
    def log_likelihoods(self) -> Matrix:
        """The held-out log likelihoods, of shape (n_classes, n_held_out_rows)."""
        return self.calibrator(self.outputs)


def cross_validate(
    inner_folds: InnerFolds,
    landmarks: Landmarks,
    ridges: Sequence[float],
    map_function: MapFunction = map,
) -> tuple[list[KernelFolds], Moments]:
    """Fit and calibrate the regression of each ridge in the inner folds.

    Parameters
    ----------
    inner_folds
        The training rows and their folds.
    landmarks
        The rows that define the similarities.
    ridges
        The multipliers of the penalty.
    map_function
        Applies a function to the folds or ridges, possibly in parallel.

    Returns
    -------
    kernel_folds
        One for each of `ridges`.
    moments
        The moments of the similarities of all the rows in `inner_folds`.
    """
    if len(landmarks) > _MAX_PARALLEL_LANDMARKS:
        map_function = map

    def compute_moments(row_indices: Indices) -> Moments:
        return compute_similarity_moments(
            landmarks,
            inner_folds.n_classes,
            x=inner_folds.x[row_indices],
            labels=inner_folds.labels[row_indices],
            weights=None if inner_folds.weights is None else inner_folds.weights[row_indices],
        )

    # The rows of each fold, and last those that are never held out.
    partitions = [
        *inner_folds.indices_by_fold,
        inner_folds.get_training_indices(inner_folds.held_out_indices),
    ]
    partition_moments: list[Moments] = list(map_function(compute_moments, partitions))

    def fit_fold(fold: int) -> list[RidgeRegression]:
        moments = merge_all(partition_moments[:fold] + partition_moments[fold + 1 :])
        return RidgeRegression.fit_path(moments, landmarks, ridges, inner_folds.class_proportions)

    paths = list(map_function(fit_fold, range(len(inner_folds.indices_by_fold))))

    def predict_fold(fold: int, row_indices: Indices) -> tuple[Matrix]:
        weights = np.hstack([regression.weights for regression in paths[fold]])
        constants = np.concatenate([regression.constants for regression in paths[fold]])
        outputs = landmarks.multiply_similarities(inner_folds.x[row_indices], weights) + constants
        return (outputs.T,)

    (stacked_outputs,) = inner_folds.predict_held_out(predict_fold, map_function)
    outputs_by_ridge = np.split(stacked_outputs, len(ridges))

    def calibrate_ridge(ridge_index: int) -> KernelFolds:
        outputs = np.ascontiguousarray(outputs_by_ridge[ridge_index])
        return KernelFolds(
            landmarks=landmarks,
            ridge=ridges[ridge_index],
            regressions=[path[ridge_index] for path in paths],
            outputs=outputs,
            calibrator=LogisticCalibrator.from_outputs(outputs, inner_folds),
        )

    return list(map_function(calibrate_ridge, range(len(ridges)))), merge_all(partition_moments)


def solve_kernel(
    moments: Moments, kernel_folds: KernelFolds, inner_folds: InnerFolds, positive_index: int
) -> tuple[KernelDiscriminant, Matrix]:
    """Fit the kernel discriminant to all the training rows.

    Parameters
    ----------
    moments
        The moments of the similarities of all the training rows.
    kernel_folds
        The cross-validation of the chosen ridge, which scales and calibrates the axes.
    inner_folds
        The rows of that cross-validation.
    positive_index
        Of two classes, the one that scores high.

    Returns
    -------
    kernel
        The discriminant, with no `importance` or `support_radius`.
    scores : of shape (n_held_out_rows, n_axes)
        The held-out scores on its axes.
    """
    proportions = moments.counts / moments.total_weight
    (regression,) = RidgeRegression.fit_path(
        moments, kernel_folds.landmarks, [kernel_folds.ridge], proportions
    )
    # The axes are the principal directions of the outputs of the class means.
    class_outputs = moments.offsets @ regression.weights
    roots = np.sqrt(proportions)
    between = roots[:, None] * class_outputs / roots
    _, eigenvectors = np.linalg.eigh(between + between.T - np.outer(roots, roots))
    directions = eigenvectors[:, :0:-1]
    outputs_to_scores = directions / roots[:, None]
    scores_to_outputs = directions * roots[:, None]

    held_out_moments = Moments.from_rows(
        kernel_folds.outputs.T @ outputs_to_scores,
        inner_folds.held_out_labels,
        len(proportions),
        weights=inner_folds.held_out_weights,
        by_class=False,
    ).with_effective_weights()
    std = np.sqrt(held_out_moments.scatter.get_diagonal() / held_out_moments.dof).clip(1e-8)
    scale = compute_axis_signs(class_outputs @ outputs_to_scores, positive_index) / std
    # The axes that separate the held-out rows best come first.
    order = np.argsort(-((held_out_moments.between_factor / std) ** 2).sum(axis=0), kind="stable")
    outputs_to_scores = (outputs_to_scores * scale)[:, order]
    scores_to_outputs = (scores_to_outputs / scale)[:, order]
    kernel = KernelDiscriminant(
        landmarks=kernel_folds.landmarks,
        ridge=kernel_folds.ridge,
        axes=np.ascontiguousarray((regression.weights @ outputs_to_scores).T),
        offsets=regression.constants @ outputs_to_scores,
        slopes=np.ascontiguousarray(kernel_folds.calibrator.slope * scores_to_outputs),
        constants=kernel_folds.calibrator.constants,
        class_scores=class_outputs @ outputs_to_scores,
        importance=np.empty(0),
    )
    return kernel, kernel_folds.outputs.T @ outputs_to_scores
