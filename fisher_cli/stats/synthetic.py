"""Synthetic data sets, generated one block of rows at a time."""

from collections.abc import Callable

import numpy as np

from fisher_cli.records import Record
from fisher_cli.stats.arrays import Indices, Matrix

DECIMALS = 6
_POPULATION_SEED = 1936


class SyntheticDataset(Record):
    """The columns and size of a synthetic data set, and the function that generates its rows.

    Attributes
    ----------
    features : the n_features column names.
    classes : the n_classes class names.
    row_count : the total number of rows.
    draw_rows : a function of a random generator and row indices, of shape (n_rows,).
        It returns the rows, of shape (n_rows, n_features), and their class indices.
    """

    features: tuple[str, ...]
    classes: tuple[str, ...]
    row_count: int
    draw_rows: Callable[[np.random.Generator, Indices], tuple[Matrix, Indices]]


def make_line(rows: int = 10_000) -> SyntheticDataset:
    """Define uniform points in a square, with the line y = 2.5 + 0.5x as the class boundary.

    Parameters
    ----------
    rows : int
        The number of rows.
    """

    def draw_rows(rng: np.random.Generator, row_indices: Indices) -> tuple[Matrix, Indices]:
        points = rng.uniform(0, 10, (len(row_indices), 2)).round(DECIMALS)
        return points, (2.5 + 0.5 * points[:, 0] - points[:, 1] > 0).astype(np.intp)

    return SyntheticDataset(("x", "y"), ("-1", "1"), rows, draw_rows)


def make_boxes(rows: int = 16) -> SyntheticDataset:
    """Define two classes of uniform points, in two well-separated squares.

    Parameters
    ----------
    rows : int
        The number of rows. The first half is in the upper square.
    """

    def draw_rows(rng: np.random.Generator, row_indices: Indices) -> tuple[Matrix, Indices]:
        is_upper = row_indices < rows / 2
        points = rng.uniform(0, 5, (len(row_indices), 2)) + np.where(is_upper, 15, 2)[:, None]
        return points.round(DECIMALS), is_upper.astype(np.intp)

    return SyntheticDataset(("x", "y"), ("-1", "1"), rows, draw_rows)


def make_gaussian(
    rows: int = 1_000, features: int = 4, classes: int = 3, separation: float = 3
) -> SyntheticDataset:
    """Define normal classes of equal size that share a covariance with correlated features.

    The population depends only on these arguments, so different seeds sample the same one.

    Parameters
    ----------
    rows : int
        The number of rows.
    features : int
        The number of features.
    classes : int
        The number of classes.
    separation : float
        The Mahalanobis distance between the nearest class means.
    """
    population_rng = np.random.default_rng(_POPULATION_SEED)
    means = separation * _generate_unit_spaced_points(classes, features, population_rng)
    scale = population_rng.uniform(0.5, 2, features)
    loading = population_rng.uniform(0.5, 1, features)
    loading /= np.linalg.norm(loading)

    def draw_rows(rng: np.random.Generator, row_indices: Indices) -> tuple[Matrix, Indices]:
        labels = rng.permutation(row_indices % classes)
        whitened = means[labels] + rng.standard_normal((len(row_indices), features))
        # An invertible linear map of the population preserves Mahalanobis distances.
        points = (whitened + np.outer(whitened @ loading, loading)) * scale
        return points.round(DECIMALS), labels

    feature_names = tuple(f"x{j + 1}" for j in range(features))
    class_names = tuple(str(k + 1) for k in range(classes))
    return SyntheticDataset(feature_names, class_names, rows, draw_rows)


def _generate_unit_spaced_points(
    n_points: int, n_features: int, rng: np.random.Generator
) -> Matrix:
    """Return the vertices of a unit simplex or, if `n_features` is too small, of a unit grid."""
    if n_points - 1 <= n_features:
        points = np.linalg.svd(np.eye(n_points) - 1 / n_points)[0][:, :-1] / np.sqrt(2)
    else:
        side_length = int(np.ceil(n_points ** (1 / n_features) - 1e-9))
        n_dimensions = int(np.ceil(np.log(n_points) / np.log(side_length) - 1e-9))
        strides = side_length ** np.arange(n_dimensions)
        points = (np.arange(n_points)[:, None] // strides % side_length).astype(float)
    rotation = np.linalg.qr(rng.standard_normal((n_features, points.shape[1])))[0]
    rotated: Matrix = (points - points.mean(axis=0)) @ rotation.T
    return rotated
