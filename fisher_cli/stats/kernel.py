"""The kernel discriminant: Fisher's axes in the space of similarities to some landmark rows."""

from collections.abc import Iterator
from functools import cached_property
from typing import override

import numpy as np

from fisher_cli.records import Record
from fisher_cli.stats.arrays import Indices, Mask, Matrix, Vector
from fisher_cli.stats.discriminant import Discriminant
from fisher_cli.stats.held_out import HeldOutScores
lazy from fisher_cli.stats.classifier import Classifier

# Rows times landmarks in one chunk, which bounds the memory of the similarities.
_CHUNK_CELLS = 2**19


class Landmarks(Record):
    """Training rows that define the Gaussian similarities exp(−d² / 2b²) of any row.

    d² is the mean squared difference over the non-constant features, in standard deviations.

    Attributes
    ----------
    rows : of shape (n_landmarks, n_features).
    classes : of shape (n_landmarks,), the class of each landmark.
    center : of shape (n_features,), the training mean, which is imputed for a missing value.
    std : of shape (n_features,), the total standard deviations.
    bandwidth : b, in standard deviations.
    """

    rows: Matrix
    classes: Indices
    center: Vector
    std: Vector
    bandwidth: float

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def gram_matrix(self) -> Matrix:
        """The similarities among the landmarks, of shape (n_landmarks, n_landmarks)."""
        return self.compute_similarities(self.rows)

    def standardize_rows(self, x: Matrix) -> Matrix:
        """Return `x`, with the same shape, in coordinates in which d is the Euclidean distance.

        Parameters
        ----------
        x : of shape (n_rows, n_features)
            The feature values, with NaN where one is missing.
        """
        scale = np.where(self.std > 0, self.std, np.inf) * np.sqrt(np.count_nonzero(self.std))
        return np.where(np.isnan(x), 0, (x - self.center) / scale)

    def compute_squared_distances(self, x: Matrix) -> Matrix:
        """Return d² to each landmark, of shape (n_rows, n_landmarks).

        Parameters
        ----------
        x : of shape (n_rows, n_features)
            The feature values, with NaN where one is missing.
        """
        z = self.standardize_rows(x)
        # |z|² − 2 z·l + |l|², as one matrix product.
        row_terms = np.column_stack([z, (z**2).sum(axis=1), np.ones(len(z))])
        squared_distances: Matrix = row_terms @ self._landmark_terms
        return squared_distances

    def compute_similarities(self, x: Matrix) -> Matrix:
        """Return the similarity to each landmark, of shape (n_rows, n_landmarks).

        Parameters
        ----------
        x : of shape (n_rows, n_features)
            The feature values, with NaN where one is missing.
        """
        return self.apply_kernel(self.compute_squared_distances(x))

    def apply_kernel(self, squared_distances: Matrix) -> Matrix:
        """Convert `squared_distances` to similarities in place, and return them.

        Parameters
        ----------
        squared_distances : of shape (n_rows, n_landmarks)
            The values of d².
        """
        squared_distances *= -0.5 / self.bandwidth**2
        # The lower bound avoids subnormal numbers, whose products are slow.
        exponents = squared_distances.clip(-300, 0, out=squared_distances)
        return np.exp(exponents, out=exponents)

    def multiply_similarities(self, x: Matrix, weights: Matrix) -> Matrix:
        """Return `compute_similarities(x) @ weights`, of shape (n_rows, n_outputs), in chunks.

        Parameters
        ----------
        x : of shape (n_rows, n_features)
            The feature values, with NaN where one is missing.
        weights : of shape (n_landmarks, n_outputs)
            The coefficients of each linear combination.
        """
        return np.concatenate(
            [self.compute_similarities(x[chunk]) @ weights for chunk in self._iter_chunks(x)]
        )

    def multiply_with_distances(self, x: Matrix, weights: Matrix) -> tuple[Matrix, Vector]:
        """Return `multiply_similarities(x, weights)`, and the distances from the same pass.

        Parameters
        ----------
        x : of shape (n_rows, n_features)
            The feature values, with NaN where one is missing.
        weights : of shape (n_landmarks, n_outputs)
            The coefficients of each linear combination.

        Returns
        -------
        products : of shape (n_rows, n_outputs)
            The weighted sums of the similarities.
        distances : of shape (n_rows,)
            To the nearest landmark.
        """
        products = np.empty((len(x), weights.shape[1]))
        min_squared_distances = np.empty(len(x))
        for chunk in self._iter_chunks(x):
            squared_distances = self.compute_squared_distances(x[chunk])
            min_squared_distances[chunk] = squared_distances.min(axis=1)
            products[chunk] = self.apply_kernel(squared_distances) @ weights
        return products, np.sqrt(min_squared_distances.clip(0))

    def compute_nearest_distances(
        self, x: Matrix, classes: Indices, is_usable: Mask | None = None
    ) -> Vector:
        """Return each row's distance to the nearest landmark of a class.

        Parameters
        ----------
        x : of shape (n_rows, n_features)
            The feature values, with NaN where one is missing.
        classes : of shape (n_rows,)
            The class to compare each row with.
        is_usable : of shape (n_rows, n_landmarks)
            The pairs to consider, or None for all.

        Returns
        -------
        distances : of shape (n_rows,)
            1e100 for a row with no usable landmark.
        """
        min_squared_distances = np.empty(len(x))
        for chunk in self._iter_chunks(x):
            is_candidate = classes[chunk, None] == self.classes
            if is_usable is not None:
                is_candidate &= is_usable[chunk]
            min_squared_distances[chunk] = self.compute_squared_distances(x[chunk]).min(
                axis=1, where=is_candidate, initial=1e200
            )
        return np.sqrt(np.where(min_squared_distances > 1e-12, min_squared_distances, 0))

    @cached_property
    def _landmark_terms(self) -> Matrix:
        z = self.standardize_rows(self.rows)
        return np.vstack([-2 * z.T, np.ones(len(z)), (z**2).sum(axis=1)])

    def _iter_chunks(self, x: Matrix) -> Iterator[slice]:
        chunk_size = max(_CHUNK_CELLS // len(self), 1)
        return (slice(start, start + chunk_size) for start in range(0, max(len(x), 1), chunk_size))


class KernelDiscriminant(Discriminant, Record):
    """Scores that are linear in the similarities, and log likelihoods linear in the scores.

    Attributes
    ----------
    landmarks : the rows that define the similarities.
    ridge : the penalty with which the axes were fitted.
    axes : of shape (n_axes, n_landmarks), the weights of the scores.
    offsets : of shape (n_axes,), the intercepts of the scores.
    slopes : of shape (n_classes, n_axes), the weights of the log likelihoods.
    constants : of shape (n_classes,), the intercepts of the log likelihoods.
    class_scores : of shape (n_classes, n_axes), the mean scores of the training rows.
    importance : of shape (n_columns,), the increase in held-out log loss when each input column
        is permuted. It is empty if it was not computed.
    support_radius : beyond this distance from every landmark, probabilities decay to the priors.
    """

    name = "kernel"

    landmarks: Landmarks
    ridge: float
    axes: Matrix
    offsets: Vector
    slopes: Matrix
    constants: Vector
    class_scores: Matrix
    importance: Vector
    support_radius: float | None = None

    @override
    def compute_scores(self, classifier: Classifier, x: Matrix) -> Matrix:
        return self.landmarks.multiply_similarities(x, self.axes.T) + self.offsets

    @override
    def compute_centroids(self, classifier: Classifier) -> Matrix:
        return self.class_scores

    @override
    def compute_log_likelihoods(self, classifier: Classifier, x: Matrix) -> Matrix:
        products, distances = self.landmarks.multiply_with_distances(x, self.axes.T)
        log_likelihoods = self.scores_to_log_likelihoods(products + self.offsets)
        if self.support_radius is not None:
            excess = (distances / self.support_radius - 1).clip(0, 20)
            log_likelihoods *= np.exp(-(excess**2))
        return log_likelihoods

    def scores_to_log_likelihoods(self, scores: Matrix) -> Matrix:
        """Return the log likelihoods, of shape (n_classes, n_rows), ignoring `support_radius`.

        Parameters
        ----------
        scores : of shape (n_rows, n_axes)
            The discriminant scores.
        """
        log_likelihoods: Matrix = self.slopes @ scores.T + self.constants[:, None]
        return log_likelihoods

    def compute_held_out_typicality(
        self, held_out: HeldOutScores, x: Matrix, classes: Indices
    ) -> Vector:
        """Return the proportion of a class's held-out rows that are as far from its landmarks.

        Parameters
        ----------
        held_out
            The reference rows, with their distances to the nearest landmark.
        x : of shape (n_rows, n_features)
            The feature values, with NaN where one is missing.
        classes : of shape (n_rows,)
            The class to compare each row with, or -1 for none.

        Returns
        -------
        typicality : of shape (n_rows,)
            NaN for a row with no class.
        """
        distances = self.landmarks.compute_nearest_distances(x, classes)
        typicality = np.full(len(x), np.nan)
        for k in np.unique(classes[classes >= 0]).tolist():
            is_in_class = classes == k
            typicality[is_in_class] = held_out.compute_tail_proportions(
                distances[is_in_class], held_out.labels == k
            )
        return typicality
