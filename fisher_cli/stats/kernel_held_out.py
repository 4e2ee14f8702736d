"""What a kernel model saves from cross-validation: a sample of scores, and column importance."""

import numpy as np

from fisher_cli.records import merge_all
from fisher_cli.stats.arrays import Indices, Matrix, Vector, softmax
from fisher_cli.stats.cross_validation import MapFunction, cross_val_predict, group_rows_by_fold
from fisher_cli.stats.held_out import HeldOutScores
from fisher_cli.stats.inner_folds import InnerFolds
from fisher_cli.stats.kernel import KernelDiscriminant
from fisher_cli.stats.kernel_solver import KernelFolds

# A model saves about this many held-out rows.
HELD_OUT_SAMPLE_SIZE = 2_000
# It saves at least this many of each class, if the class has them.
_MIN_CLASS_SAMPLE_SIZE = 100
_MIN_SUPPORT_RADIUS = 0.5  # in standard deviations
# Above this, a result of `Landmarks.compute_nearest_distances` means that no landmark was usable.
_NO_LANDMARK_DISTANCE = 1e99


def sample_held_out_rows(inner_folds: InnerFolds, order: Indices) -> Indices:
    """Return a stratified sample of about `HELD_OUT_SAMPLE_SIZE` held-out rows.

    Parameters
    ----------
    inner_folds
        The training rows and their folds.
    order : of shape (n_rows,)
        A permutation of the rows. The first of each class are sampled.

    Returns
    -------
    sample_indices : of shape (n_sampled_rows,)
        Indices into `inner_folds.held_out_indices`.
    """
    ordered_indices = np.argsort(np.argsort(order)[inner_folds.held_out_indices])
    labels = inner_folds.held_out_labels[ordered_indices]
    proportion = HELD_OUT_SAMPLE_SIZE / len(ordered_indices)
    class_samples = []
    for k in range(inner_folds.n_classes):
        class_indices = ordered_indices[labels == k]
        sample_size = max(round(proportion * len(class_indices)), _MIN_CLASS_SAMPLE_SIZE)
        class_samples.append(class_indices[:sample_size])
    return np.concatenate(class_samples)


def build_held_out_scores(
    kernel: KernelDiscriminant,
    inner_folds: InnerFolds,
    *,
    scores: Matrix,
    sample_indices: Indices,
    clusters: Indices,
    landmark_indices: Indices,
) -> HeldOutScores:
    """Return the scores and distances of a sample, weighted to represent all held-out rows.

    Parameters
    ----------
    kernel
        The model of all rows.
    inner_folds
        The training rows and their folds.
    scores : of shape (n_held_out_rows, n_axes)
        The discriminant scores.
    sample_indices : of shape (n_sampled_rows,)
        The result of `sample_held_out_rows`.
    clusters : of shape (n_rows,)
        Equal for dependent rows. A row's distance ignores the landmarks of its own cluster.
    landmark_indices : of shape (n_landmarks,)
        The index of each landmark in `inner_folds.x`.
    """
    row_indices = inner_folds.held_out_indices[sample_indices]
    labels = inner_folds.held_out_labels[sample_indices]
    weights = inner_folds.held_out_weights[sample_indices]
    is_usable = clusters[row_indices, None] != clusters[landmark_indices]
    distances = kernel.landmarks.compute_nearest_distances(
        inner_folds.x[row_indices], labels, is_usable
    )
    if len(sample_indices) < len(inner_folds.held_out_indices):
        class_totals = np.bincount(inner_folds.held_out_labels, inner_folds.held_out_weights)
        weights = weights * class_totals[labels] / np.bincount(labels, weights)[labels]
    return HeldOutScores(labels, weights, scores[sample_indices], distances)


def estimate_support_radius(held_out: HeldOutScores) -> float:
    """Return a distance to the nearest landmark that few new rows exceed.

    Parameters
    ----------
    held_out
        The result of `build_held_out_scores`.
    """
    distances = np.sort(held_out.distances[held_out.distances < _NO_LANDMARK_DISTANCE])
    percentile_99 = distances[int(0.99 * (len(distances) - 1))] if len(distances) else 0
    return max(1.5 * float(percentile_99), _MIN_SUPPORT_RADIUS)


def compute_permutation_importance(
    kernel_folds: KernelFolds,
    inner_folds: InnerFolds,
    *,
    sample_indices: Indices,
    feature_columns: Indices,
    priors: Vector,
    map_function: MapFunction = map,
) -> Vector:
    """Return the increase in held-out log loss when the features of each column are permuted.

    Parameters
    ----------
    kernel_folds
        The regression of each fold.
    inner_folds
        The training rows and their folds.
    sample_indices : of shape (n_sampled_rows,)
        The result of `sample_held_out_rows`.
    feature_columns : of shape (n_features,)
        The input column of each feature.
    priors : of shape (n_classes,)
        The weight of each class in the loss.
    map_function
        Applies a function to the folds, possibly in parallel.

    Returns
    -------
    importance : of shape (n_columns,)
        The increase for each input column.
    """
    landmarks = kernel_folds.landmarks
    n_columns = feature_columns.max() + 1
    x = inner_folds.x[inner_folds.held_out_indices[sample_indices]]
    labels = inner_folds.held_out_labels[sample_indices]
    folds = inner_folds.held_out_folds[sample_indices]
    weights = inner_folds.held_out_weights[sample_indices]
    weights = weights * priors[labels] / np.bincount(labels, weights)[labels]
    z = landmarks.standardize_rows(x)
    permuted_z = z[np.random.default_rng(0).permutation(len(z))]
    landmark_z = landmarks.standardize_rows(landmarks.rows)

    def predict_fold(fold: int, row_indices: Indices) -> tuple[Matrix]:
        """Return ln P(true class) with each column permuted, and last with none permuted."""
        regression = kernel_folds.regressions[fold]
        squared_distances = landmarks.compute_squared_distances(x[row_indices])
        log_probabilities = np.empty((n_columns + 1, len(row_indices)))
        for column in range(n_columns + 1):
            feature_indices = np.flatnonzero(feature_columns == column)
            original = z[np.ix_(row_indices, feature_indices)]
            permuted = permuted_z[np.ix_(row_indices, feature_indices)]
            updated_distances = np.dot(2 * (original - permuted), landmark_z[:, feature_indices].T)
            updated_distances += squared_distances
            updated_distances += (permuted**2 - original**2).sum(axis=1, keepdims=True)
            similarities = landmarks.apply_kernel(updated_distances)
            outputs = similarities @ regression.weights + regression.constants
            probabilities = softmax(kernel_folds.calibrator(outputs.T) + np.log(priors)[:, None])
            true_probabilities = probabilities[labels[row_indices], np.arange(len(row_indices))]
            log_probabilities[column] = np.log(true_probabilities.clip(1e-16))
        return (log_probabilities,)

    (log_probabilities,) = cross_val_predict(predict_fold, folds, map_function)
    losses: Vector = merge_all(
        np.vecdot(-weights[row_indices], log_probabilities.take(row_indices, axis=1))
        for row_indices in group_rows_by_fold(folds)
    )
    return losses[:-1] - float(losses[-1])
