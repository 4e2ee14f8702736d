"""Training rows, each scored by a model that was fitted without it.

A model with too few rows overfits: its training rows lie much nearer their class means than new
rows do. Its plots, distances and typicality therefore come from held-out scores.
"""

from functools import cached_property

import numpy as np

from fisher_cli.records import Record
from fisher_cli.stats.arrays import Indices, Mask, Matrix, Vector
from fisher_cli.stats.classifier import Classifier
from fisher_cli.stats.conditional import has_missing_values
from fisher_cli.stats.covariance import compute_std
from fisher_cli.stats.moments import Moments


class HeldOutScores(Record):
    """The scores and distances of held-out training rows.

    Attributes
    ----------
    labels : of shape (n_rows,), the class of each row.
    weights : of shape (n_rows,).
    scores : of shape (n_rows, n_axes), on the axes of the model of all rows.
    distances : of shape (n_rows,), as from `compute_diagonal_distances`; for a kernel model, to
        the nearest landmark.
    hashes : of shape (n_rows,), of each row's features, to recognise it in later input.
    """

    labels: Indices
    weights: Vector
    scores: Matrix
    distances: Vector
    hashes: Indices | None = None

    @cached_property
    def moments(self) -> Moments:
        """The moments of `scores`, up to the last class that has a held-out row."""
        n_classes = int(self.labels.max()) + 1
        moments = Moments.from_rows(
            self.scores, self.labels, n_classes, weights=self.weights, by_class=False
        )
        return moments.with_effective_weights()

    def compute_centroids(self, classifier: Classifier) -> Matrix:
        """Return the mean held-out scores of each class, of shape (n_classes, n_axes).

        Parameters
        ----------
        classifier
            The model, whose centroid is used for a class with no held-out row.
        """
        centroids = classifier.centroids.copy()
        held_out_classes = np.unique(self.labels)
        centroids[held_out_classes] = self.moments.means[held_out_classes]
        return centroids

    def compute_squared_distances(self, classifier: Classifier) -> Matrix:
        """Return the bias-corrected Mahalanobis D² between the held-out centroids.

        Parameters
        ----------
        classifier
            The model of all rows.

        Returns
        -------
        squared_distances : of shape (n_classes, n_classes)
            0 for two classes whose order is the reverse of that in `classifier`.
        """
        covariance = self.moments.scatter.to_matrix() / self.moments.dof
        precision = np.linalg.pinv(covariance, hermitian=True)
        centroids = self.compute_centroids(classifier)
        squared_distances = np.empty((len(centroids), len(centroids)))
        for k, count in enumerate(classifier.counts):
            differences = centroids - centroids[k]
            fitted_differences = classifier.centroids - classifier.centroids[k]
            has_same_order = (differences * fitted_differences).sum(axis=1) > 0
            bias = len(covariance) * (1 / count + 1 / classifier.counts)
            unbiased = (differences @ precision * differences).sum(axis=1) - bias
            squared_distances[k] = unbiased.clip(0) * has_same_order
        return squared_distances

    def compute_eigenvalues(self) -> Vector:
        """Return each axis's ratio of between-class to within-class scatter, of shape (n_axes,)."""
        within = self.moments.scatter.get_diagonal()
        between: Vector = (self.moments.between_factor**2).sum(axis=0)
        return between / np.where(within > 0, within, np.inf)

    def compute_typicality(
        self, classifier: Classifier, within_std: Vector, x: Matrix, classes: Indices
    ) -> Vector:
        """Return the proportion of held-out rows that are as far from their class as each row.

        Parameters
        ----------
        classifier
            The model of all rows.
        within_std : of shape (n_features,)
            The within-class standard deviations.
        x : of shape (n_rows, n_features)
            The feature values, with NaN where one is missing.
        classes : of shape (n_rows,)
            The class to compare each row with.

        Returns
        -------
        typicality : of shape (n_rows,)
            From 0 to 1.
        """
        distances = compute_diagonal_distances(x, classes, classifier, within_std)
        return self.compute_tail_proportions(distances, np.ones(len(self.labels), bool))

    def compute_tail_proportions(self, distances: Vector, is_reference: Mask) -> Vector:
        """Return the weighted proportion of reference rows at or beyond each of `distances`.

        Parameters
        ----------
        distances : of shape (n_rows,)
            The distances to rank among those of the reference rows.
        is_reference : of shape (n_held_out_rows,)
            The held-out rows to compare with.

        Returns
        -------
        proportions : of shape (n_rows,)
            Each counts its own row too, so none is 0.
        """
        reference_distances = self.distances[is_reference]
        reference_count = len(reference_distances)
        weights = self.weights[is_reference]
        order = np.argsort(reference_distances)
        sorted_weights = weights[order] * reference_count / (weights.sum() or 1)
        tail_counts = np.append(sorted_weights[::-1].cumsum()[::-1], 0)
        ranks = np.searchsorted(reference_distances[order], distances)
        proportions: Vector = (tail_counts[ranks] + 1) / (reference_count + 1)
        return proportions


def compute_within_std(moments: Moments) -> Vector:
    """Return the pooled within-class standard deviations, of shape (n_features,).

    Parameters
    ----------
    moments
        The moments of the training rows.
    """
    return compute_std(moments.scatter.get_diagonal(), moments.dof, moments.center)


def compute_diagonal_distances(
    x: Matrix, classes: Indices, classifier: Classifier, within_std: Vector
) -> Vector:
    """Return each row's mean squared standardised deviation from the mean of a class.

    Parameters
    ----------
    x : of shape (n_rows, n_features)
        The feature values, with NaN where one is missing.
    classes : of shape (n_rows,)
        The class to compare each row with.
    classifier
        The model, which has the class means and counts.
    within_std : of shape (n_features,)
        The within-class standard deviations.

    Returns
    -------
    distances : of shape (n_rows,)
        Scaled to be about 1 for a new row whatever the sample size.
    """
    is_varying = within_std > 0
    z = (x - classifier.means[classes]) / np.where(is_varying, within_std, np.inf)
    term_counts: int | Indices = int(is_varying.sum())
    if has_missing_values(z):
        term_counts = (is_varying & ~np.isnan(z)).sum(axis=1)
        z = np.nan_to_num(z)
    mean_squares = np.einsum("ij,ij->i", z, z) / np.maximum(term_counts, 1)
    distances: Vector = mean_squares * _compute_distance_factors(classifier)[classes]
    return distances


def compute_class_distances(x: Matrix, classifier: Classifier, within_std: Vector) -> Matrix:
    """Return `compute_diagonal_distances` to every class, of shape (n_classes, n_rows).

    Parameters
    ----------
    x : of shape (n_rows, n_features)
        The feature values, with no missing values.
    classifier
        The model, which has the class means and counts.
    within_std : of shape (n_features,)
        The within-class standard deviations.
    """
    scale = np.where(within_std > 0, within_std, np.inf)
    z = (x - classifier.center) / scale
    offsets = (classifier.means - classifier.center) / scale
    sums_of_squares = np.vecdot(z, z) - 2 * offsets @ z.T + np.vecdot(offsets, offsets)[:, None]
    factors = _compute_distance_factors(classifier) / max(int(np.count_nonzero(within_std)), 1)
    return np.asarray(sums_of_squares.clip(0) * factors[:, None])


def _compute_distance_factors(classifier: Classifier) -> Vector:
    """Return each class's correction for the estimation error in its mean and the variances."""
    counts = classifier.counts
    return counts / (counts + 1) * max(classifier.dof - 2, 1) / classifier.dof


def recover_scores(log_likelihoods: Matrix, centroids: Matrix) -> Matrix:
    """Return the scores z for which c·z − |c|²/2 gives `log_likelihoods`, by least squares.

    Parameters
    ----------
    log_likelihoods : of shape (n_classes, n_rows)
        The log likelihoods, up to an additive constant for each row.
    centroids : of shape (n_classes, n_axes)
        The c of each class.

    Returns
    -------
    scores : of shape (n_rows, n_axes)
        The discriminant scores.
    """
    products = log_likelihoods + (centroids**2).sum(axis=1, keepdims=True) / 2
    centered = centroids - centroids.mean(axis=0)
    scores: Matrix = np.linalg.lstsq(centered, products - products.mean(axis=0))[0].T
    return np.ascontiguousarray(scores)
