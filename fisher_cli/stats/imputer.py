"""Scoring incomplete rows, by marginalising their missing features out of the normal model."""

from functools import cached_property
from typing import Self

import numpy as np

from fisher_cli.records import Record
from fisher_cli.stats import fisher
from fisher_cli.stats.arrays import Matrix, softmax
from fisher_cli.stats.classifier import Classifier, Predictions
from fisher_cli.stats.conditional import has_missing_values, iter_conditional_distributions
from fisher_cli.stats.covariance import Covariance
from fisher_cli.stats.discriminant import get_scatter_to_save, restore_pooled_covariance
from fisher_cli.stats.solver import Solution


class Imputer(Record):
    """A wrapper of a classifier that accepts rows with missing values.

    Attributes
    ----------
    classifier : the classifier of complete rows.
    within_scatter : of shape (n_features, n_features), Sw.
        If None, a missing value is imputed with the mean of its feature.
    shrinkage : the shrinkage of the classifier's covariance.
    uses_components : whether the classifier was fitted to principal or PLS components.
    """

    classifier: Classifier
    within_scatter: Matrix | None
    shrinkage: float
    uses_components: bool

    @classmethod
    def from_solution(cls, solution: Solution) -> Self:
        """Create the imputer that the model would have after saving and loading.

        Parameters
        ----------
        solution : Solution
            The solved discriminant, with the moments that it was fitted to.
        """
        return cls(
            classifier=solution.classifier,
            within_scatter=get_scatter_to_save(solution.moments),
            shrinkage=solution.shrinkage,
            uses_components=solution.components.basis is not None,
        )

    def predict(self, x: Matrix) -> Predictions:
        """Predict from each row's observed features. A row with none gets the class -1.

        Parameters
        ----------
        x : of shape (n_rows, n_features)
            The feature values, with NaN for a missing value.
        """
        if not has_missing_values(x):
            return self.classifier.predict(x)
        predictions = self.classifier.predict(*self._impute_rows(x))
        predictions.classes[np.isnan(x).all(axis=1)] = -1
        return predictions

    def transform(self, x: Matrix) -> Matrix:
        """Replace each missing value with its expectation, without modifying `x`.

        Parameters
        ----------
        x : of shape (n_rows, n_features)
            The feature values, with NaN for a missing value.

        Returns
        -------
        imputed : of shape (n_rows, n_features)
            A completed copy of `x`, or `x` itself if no value is missing.
        """
        return self._impute_rows(x)[0] if has_missing_values(x) else x

    @np.errstate(over="ignore", invalid="ignore")
    def _impute_rows(self, x: Matrix) -> tuple[Matrix, Matrix]:
        """Return the imputed rows and their log posteriors."""
        classifier = self.classifier
        imputed = np.where(np.isnan(x), classifier.center, x)
        if self.within_scatter is None:
            return imputed, classifier.compute_log_posteriors(imputed)
        log_likelihoods = self._impute_linear(x, imputed)
        discriminant = classifier.discriminant
        if not discriminant.is_linear:
            log_likelihoods = discriminant.compute_log_likelihoods(
                classifier, x if discriminant.supports_missing_values else imputed
            )
        return imputed, classifier.apply_priors(log_likelihoods)

    def _impute_linear(self, x: Matrix, imputed: Matrix) -> Matrix:
        """Write the expectations to `imputed`, and return the marginal linear log likelihoods.

        They are those of the imputed rows plus aᵀCa / 2, where a has a class's weights on the
        missing features, and C is the conditional covariance of those features.
        """
        classifier = self.classifier
        centroids = classifier.centroids

        def compute_log_likelihoods(rows: Matrix) -> Matrix:
            return fisher.compute_log_likelihoods(classifier.compute_scores(rows), centroids)

        # About the midpoint of two classes, aᵀCa is equal for both, so w·x still decides the class.
        midpoint = classifier.means.mean(axis=0)
        weights = (centroids - centroids.mean(axis=0)) @ classifier.axes
        log_likelihoods = compute_log_likelihoods(imputed)
        for distribution in iter_conditional_distributions(self._covariance, x - midpoint):
            row_indices, column_indices = distribution.cell_indices
            imputed[row_indices, column_indices] = midpoint[column_indices] + distribution.means
            # Both have the shape (n_classes, n_missing, n_rows). The shifts lead from the imputed
            # value to the expectation in each class.
            missing_weights = weights.take(column_indices, axis=1)
            shifts = np.einsum("ghn,khn->kgn", distribution.covariances, missing_weights)
            correction = np.einsum("kgn,kgn->kn", missing_weights, shifts) / 2
            marginal = compute_log_likelihoods(imputed[row_indices]) + correction
            log_likelihoods[:, row_indices] = marginal
            if classifier.linear_rule is None:
                posteriors = softmax(classifier.unsmoothed.apply_priors(marginal))
                imputed[row_indices, column_indices] += np.einsum("kgn,kn->gn", shifts, posteriors)
        return log_likelihoods

    @cached_property
    def _covariance(self) -> Covariance:
        assert self.within_scatter is not None
        # The features may need shrinkage even if their components do not.
        shrinkage = None if self.uses_components and not self.shrinkage else self.shrinkage
        return restore_pooled_covariance(self.classifier, self.within_scatter, shrinkage)
