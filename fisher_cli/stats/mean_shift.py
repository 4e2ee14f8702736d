"""The distance from the mean of new rows to the nearest mixture of the class means."""

import math
from functools import cached_property

import numpy as np
lazy from scipy.optimize import nnls

from fisher_cli.records import Record, replace
from fisher_cli.stats.approximations import (
    approximate_chi_square_quantile,
    approximate_normal_quantile,
)
from fisher_cli.stats.arrays import Indices, Matrix, Vector

FALSE_ALARM_RATE = 0.001  # of each test, over all features
MAX_REPORTED_FEATURES = 20
_MIN_SQUARED_DISTANCE = 0.25  # a smaller squared Mahalanobis distance is not reported
_MAX_CANDIDATES = 8


class MeanShift(Record):
    """The new mean and the class means, as standardised deviations from the training mean.

    Attributes
    ----------
    features : of shape (n_features,), the model's index of each feature that is tested.
    shift : of shape (n_features,), the mean of the new rows.
    offsets : of shape (n_classes, n_features), the class means.
    covariance : of shape (n_features, n_features), of one row. None means the identity.
    variance_factor : the covariance of `shift`, as a multiple of `covariance`.
    """

    features: Indices
    shift: Vector
    offsets: Matrix
    covariance: Matrix | None
    variance_factor: float = math.inf

    def without_features(self, features: list[int]) -> MeanShift:
        """Return the marginal shift of the other features.

        Parameters
        ----------
        features : list[int]
            The model's indices of the features to remove.
        """
        if not features:
            return self
        indices = np.flatnonzero(~np.isin(self.features, features, kind="table"))
        covariance = None if self.covariance is None else self.covariance[np.ix_(indices, indices)]
        return replace(
            self,
            features=self.features[indices],
            shift=self.shift[indices],
            offsets=self.offsets[:, indices],
            covariance=covariance,
        )

    @cached_property
    def gram(self) -> Matrix:
        """The Mahalanobis inner products of `offsets - shift`, of shape (n_classes, n_classes)."""
        differences = self.offsets - self.shift
        if self.covariance is None or not len(self.features):
            return np.asarray(differences @ differences.T)
        return np.asarray(differences @ np.linalg.solve(self.covariance, differences.T))

    def is_significant(self) -> bool:
        """Return whether the distance to the nearest mixture exceeds the sampling error."""
        if not len(self.features):
            return False
        z = approximate_normal_quantile(FALSE_ALARM_RATE)
        noise = approximate_chi_square_quantile(z, len(self.features)) * self.variance_factor
        proportions = estimate_class_proportions(self.gram)
        return bool(proportions @ self.gram @ proportions > _MIN_SQUARED_DISTANCE + noise)

    def find_shifted_features(self, training_proportions: Vector) -> list[int]:
        """Select the features that explain the distance, until the remainder is not significant.

        Parameters
        ----------
        training_proportions : of shape (n_classes,)
            The class proportions of the training rows.

        Returns
        -------
        features : list of int
            The model's indices of the features, in the order of their selection.
        """
        remainder = self
        features: list[int] = []
        while len(features) < MAX_REPORTED_FEATURES and remainder.is_significant():
            feature = remainder._find_largest_contributor(training_proportions)
            features.append(feature)
            remainder = remainder.without_features([feature])
        return features

    def prune_features(self, candidates: list[int], changed_features: list[int]) -> list[int]:
        """Return `candidates` without the features that are only correlated with shifted ones.

        Forward selection may select an unchanged feature first, if several others shifted together.

        Parameters
        ----------
        candidates : list[int]
            The result of `find_shifted_features`.
        changed_features : list[int]
            The model's indices of the features that are known to have changed.
        """
        retained = list(candidates)
        for feature in candidates:
            if feature in changed_features:
                continue
            others = [other for other in retained if other != feature]
            if not self.without_features([*others, *changed_features]).is_significant():
                retained = others
        return retained

    def _find_largest_contributor(self, training_proportions: Vector) -> int:
        """Return the feature whose removal leaves the least distance to the nearest mixture."""
        assert self.covariance is not None
        precision = np.linalg.inv(self.covariance)
        # Removing feature j subtracts the outer product of `terms[:, j]` from the Gram matrix.
        terms = (self.offsets - self.shift) @ precision / np.sqrt(precision.diagonal())
        reductions = np.maximum(
            abs(estimate_class_proportions(self.gram) @ terms), abs(training_proportions @ terms)
        )
        candidates = np.argsort(-reductions, kind="stable")[:_MAX_CANDIDATES]

        def compute_remaining_distance(index: np.intp) -> float:
            gram = self.gram - np.outer(terms[:, index], terms[:, index])
            proportions = estimate_class_proportions(gram)
            # Of two equally good explanations, prefer the one that keeps the class proportions.
            penalty = 4 * self.variance_factor * abs(proportions - training_proportions).sum()
            return float(proportions @ gram @ proportions + penalty)

        return int(self.features[min(candidates, key=compute_remaining_distance)])


def estimate_class_proportions(gram: Matrix) -> Vector:
    """Return the class proportions p that minimise the squared distance pᵀ·`gram`·p.

    Parameters
    ----------
    gram : of shape (n_classes, n_classes)
        The Gram matrix, as `MeanShift.gram`.

    Returns
    -------
    proportions : of shape (n_classes,)
        The minimiser p, whose elements are positive and sum to 1.
    """
    n_classes = len(gram)
    # The constant term enforces a sum of 1, and the ridge selects the most uniform of equivalent
    # solutions.
    system = gram / max(gram.trace() / n_classes, 1e-3) + 1 + 1e-6 * np.eye(n_classes)
    proportions = np.linalg.solve(system, np.ones(n_classes))
    if n_classes > 2 and proportions.min() < 0:
        eigenvalues, eigenvectors = np.linalg.eigh(system)
        roots = np.sqrt(eigenvalues.clip(1e-9))
        proportions = nnls(roots[:, None] * eigenvectors.T, eigenvectors.sum(axis=0) / roots)[0]
    proportions = proportions.clip(1e-300)
    return np.asarray(proportions / proportions.sum())
