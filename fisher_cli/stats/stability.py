"""Stability selection: how often each feature is selected in half of the sampling units.

This follows Meinshausen and Bühlmann (2010), with the complementary pairs of Shah and Samworth
(2013). A bootstrap would repeat units, and so make chance differences look reproducible.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import batched, repeat

import numpy as np

from fisher_cli.records import Record, replace
from fisher_cli.stats.arrays import Indices, Matrix, Vector, divide_safely
from fisher_cli.stats.cross_validation import MapFunction
from fisher_cli.stats.exceptions import NoSolutionError
from fisher_cli.stats.hyperparameters import Hyperparameters
from fisher_cli.stats.inference import compute_step_up_ratios
from fisher_cli.stats.moments import Moments
from fisher_cli.stats.screening import get_screened_count, iter_ranking_scores
from fisher_cli.stats.selection import find_top_ranked_indices, select_features

HALF_SAMPLE_COUNT = 100
_PERMUTATION_COUNT = 200
_MAX_CHUNK_CELLS = 2**19


class HalfSampler(Record):
    """Complete rows in memory, from which half of the sampling units are drawn.

    Attributes
    ----------
    x : of shape (n_rows, n_features), every candidate feature.
    labels : of shape (n_rows,), the class of each row.
    weights : of shape (n_rows,).
    units : of shape (n_rows,), equal for the rows of one sampling unit. None if each of the
        integer `weights` counts that many independent observations.
    unit_fractions : of shape (n_classes,), the sampling units per observation.
    """

    x: Matrix
    labels: Indices
    weights: Vector
    units: Indices | None
    unit_fractions: Vector

    def compute_selection_frequencies(
        self, hyperparameters: Hyperparameters, seed: int, map_function: MapFunction = map
    ) -> Vector:
        """Return the proportion of half-samples that select each feature, of shape (n_features,).

        Parameters
        ----------
        hyperparameters
            The method of selection, and its limits.
        seed
            The random seed.
        map_function
            Applies a function to the half-samples, possibly in parallel.
        """
        n_features = self.x.shape[1]
        all_weights = np.array(list(self._iter_weights(seed)))
        feature_sets: Iterable[Indices] = repeat(np.arange(n_features), len(all_weights))
        if count := get_screened_count(hyperparameters, n_features):
            all_scores = iter_ranking_scores(self.x, self.labels, all_weights)
            feature_sets = (find_top_ranked_indices(scores, count) for scores in all_scores)

        def select_in_half(task: tuple[Vector, Indices]) -> Indices:
            weights, features = task
            if (moments := self._compute_moments(weights, features)) is not None:
                with suppress(NoSolutionError):
                    return features[select_features(moments, hyperparameters)[0]]
            return features[:0]

        selections = map_function(select_in_half, zip(all_weights, feature_sets, strict=True))
        counts = np.bincount(np.concatenate(list(selections)), minlength=n_features)
        return counts / HALF_SAMPLE_COUNT

    def _iter_weights(self, seed: int) -> Iterator[Vector]:
        """Yield the row weights of each half-sample, followed by those of its complement."""
        rng = np.random.default_rng(seed)
        if self.units is not None:
            _, first_rows, row_units = np.unique(self.units, return_index=True, return_inverse=True)
            unit_labels = self.labels[first_rows]
        for _ in range(HALF_SAMPLE_COUNT // 2):
            if self.units is None:
                weights = rng.binomial(self.weights.astype(np.int64), 0.5).astype(float)
            else:  # alternating along a shuffle of each class stratifies the halves
                order = np.lexsort([rng.random(len(unit_labels)), unit_labels])
                weights = self.weights * (np.argsort(order) % 2)[row_units]
            yield weights
            yield self.weights - weights

    def _compute_moments(self, weights: Vector, features: Indices) -> Moments | None:
        """Return the moments of the classes that have any of `weights`; None if under two."""
        rows = np.flatnonzero(weights)
        classes, labels = np.unique(self.labels[rows], return_inverse=True)
        if len(classes) < 2:
            return None
        row_weights = None if (weights[rows] == 1).all() else weights[rows]
        x = self.x[rows] if len(features) == self.x.shape[1] else self.x[np.ix_(rows, features)]
        moments = Moments.from_rows(x, labels, len(classes), row_weights, by_class=False)
        moments = moments.with_effective_weights()
        return replace(moments, known_unit_counts=moments.counts * self.unit_fractions[classes])


def estimate_permutation_q_values(
    x: Matrix,
    labels: Indices,
    weights: Vector,
    permute_labels: Callable[[], Indices],
    map_function: MapFunction = map,
) -> Vector:
    """Return each feature's false discovery rate by permutation, of shape (n_features,).

    It is the mean number of features with at least its F under permuted labels, over that number
    under `labels`, and is made monotonic as Benjamini and Hochberg's is.

    Parameters
    ----------
    x : of shape (n_rows, n_features)
        The feature values, with no missing values.
    labels : of shape (n_rows,)
        The class of each row.
    weights : of shape (n_rows,)
        The weight of each row.
    permute_labels
        Returns a random permutation of `labels`.
    map_function
        Applies a function to chunks of permutations, possibly in parallel.
    """
    deviations = x - x[0]
    deviations -= np.average(deviations, axis=0, weights=weights)
    deviations = divide_safely(deviations, np.sqrt(weights @ deviations**2))
    classes = np.unique(labels)[:, None]

    def compute_r_squared(label_sets: Matrix) -> Matrix:
        """Return the between-class proportion of variance, of shape (n_label_sets, n_features)."""
        class_weights = (label_sets[:, None] == classes) * weights
        class_weights = divide_safely(class_weights, np.sqrt(class_weights.sum(2, keepdims=True)))
        sums = (class_weights.reshape(-1, len(x)) @ deviations).reshape(
            len(label_sets), len(classes), -1
        )
        return np.asarray(np.einsum("bkj,bkj->bj", sums, sums))

    (observed,) = compute_r_squared(labels[None].astype(float))
    order = np.argsort(observed)
    thresholds = observed[order] * (1 - 1e-9)  # so that a tie counts, whatever its rounding error

    def count_exceedances(label_sets: Sequence[Indices]) -> Indices:
        null_values = np.sort(compute_r_squared(np.array(label_sets)), axis=None)
        return np.asarray(len(null_values) - np.searchsorted(null_values, thresholds))

    chunk_size = max(_MAX_CHUNK_CELLS // (len(classes) * max(x.shape)), 1)
    permutations = (permute_labels() for _ in range(_PERMUTATION_COUNT))
    chunks = batched(permutations, chunk_size, strict=False)
    null_counts = sum(map_function(count_exceedances, chunks))
    q_values = np.empty(len(order))
    q_values[order] = compute_step_up_ratios(np.asarray(null_counts) / _PERMUTATION_COUNT)
    return q_values
