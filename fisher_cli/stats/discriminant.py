"""The interface of every kind of model, and its linear implementation."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple, override

import numpy as np
lazy from scipy.special import fdtrc

from fisher_cli.stats import fisher
from fisher_cli.stats.arrays import Indices, Matrix, Vector, take_rows
from fisher_cli.stats.conditional import compute_observed_distances, has_missing_values
from fisher_cli.stats.covariance import Covariance
from fisher_cli.stats.exceptions import MissingScatterError, NonGaussianModelError
from fisher_cli.stats.hyperparameters import Shrinkage
from fisher_cli.stats.moments import Moments, WeightSums
from fisher_cli.stats.pooled import PooledCovariance
from fisher_cli.stats.scatter import Scatter
lazy from fisher_cli.stats.classifier import Classifier

# Maps rows and a class for each to the proportion of that class that is farther from its mean.
type TypicalityFunction = Callable[[Matrix, Indices], Vector]
# Maps rows and a class for each to their distances from that class.
type DistanceFunction = Callable[[Matrix, Indices], ClassDistances]
# Maps the two degrees of freedom and an F ratio to its upper tail probability.
type FTailFunction = Callable[[Any, Any, Vector], Vector]

# A model with up to this many features always saves Sw.
MAX_SMALL_SCATTER_FEATURES = 200
# A model with up to this many features saves Sw if it has at least as many rows.
MAX_SAVED_SCATTER_FEATURES = 1_000


class ClassDistances(NamedTuple):
    """The distances of rows from an estimated mean, each of shape (n_rows,).

    Attributes
    ----------
    squared_distances : Mahalanobis's D², over each row's observed features.
    ranks : the number of dimensions that each distance spans.
    dofs : the degrees of freedom of the covariance.
    """

    squared_distances: Vector
    ranks: Vector
    dofs: Vector

    def compute_p_values(self, counts: Vector, tail: FTailFunction) -> Vector:
        """Return the p-values of Hotelling's test for new rows, of shape (n_rows,).

        Parameters
        ----------
        counts : of shape (n_rows,)
            The sample size of each mean.
        tail
            Computes the upper tail of the F distribution.
        """
        squared_distances, ranks, dofs = self
        denominator_dofs = np.maximum(dofs - ranks + 1, 1)
        f_ratios = squared_distances * counts / (counts + 1) * denominator_dofs / (dofs * ranks)
        return tail(ranks, denominator_dofs, f_ratios)


class Discriminant(ABC):
    """The class-conditional likelihoods of a model. `Classifier` holds what all kinds share.

    Attributes
    ----------
    is_linear : whether the model decides by w·x. Only then does it have a printed rule, SQL and
        classification functions.
    """

    is_linear: ClassVar[bool] = False

    @property
    @abstractmethod
    def name(self) -> str:
        """The identifier of this kind of model, such as "linear"."""

    @property
    def supports_missing_values(self) -> bool:
        """Whether `compute_log_likelihoods` marginalises over NaN. If not, rows are imputed."""
        return False

    @property
    def shrinkage(self) -> float:
        """The largest shrinkage of any class covariance, or 0 if there is none."""
        return 0.0

    @abstractmethod
    def compute_log_likelihoods(self, classifier: Classifier, x: Matrix) -> Matrix:
        """Return the log likelihood of each row under each class.

        Parameters
        ----------
        classifier
            The model that has this discriminant.
        x : of shape (n_rows, n_features)
            The rows to score.

        Returns
        -------
        log_likelihoods : of shape (n_classes, n_rows)
            The log likelihoods, up to an additive constant for each row.
        """

    def compute_scores(self, classifier: Classifier, x: Matrix) -> Matrix:
        """Return the scores of `x` on Fisher's axes, of shape (n_rows, n_axes).

        Parameters
        ----------
        classifier
            The model that has this discriminant.
        x : of shape (n_rows, n_features)
            The rows to score.
        """
        return fisher.compute_scores(x, classifier.center, classifier.axes)

    def compute_centroids(self, classifier: Classifier) -> Matrix:
        """Return the mean scores of each class, of shape (n_classes, n_axes).

        Parameters
        ----------
        classifier
            The model that has this discriminant.
        """
        return self.compute_scores(classifier, classifier.means)

    def marginalize(self, weights: Matrix) -> Discriminant:
        """Return the discriminant of `x @ weights.T`, for plots. Only Gaussian models have one.

        Parameters
        ----------
        weights : of shape (n_axes, n_features)
            The coefficients of each linear combination.
        """
        raise NotImplementedError

    def create_distance_function(
        self, classifier: Classifier, within_scatter: Matrix | None, *, is_regularized: bool = False
    ) -> DistanceFunction:
        """Return the function of the Mahalanobis distances, on which normal typicality is based.

        Parameters
        ----------
        classifier
            The model that has this discriminant.
        within_scatter
            Sw, of shape (n_features, n_features), or None if it was not saved.
        is_regularized
            Whether a covariance of too few rows is shrunk. Hotelling's test assumes that it is not.

        Raises
        ------
        TypicalityUnavailableError
            If the model lacks the covariances.
        """
        raise NonGaussianModelError(self.name)


class LinearDiscriminant(Discriminant):
    """Classes that share one covariance, so that only the scores on Fisher's axes matter."""

    name = "linear"
    is_linear = True

    @override
    def compute_log_likelihoods(self, classifier: Classifier, x: Matrix) -> Matrix:
        return fisher.compute_log_likelihoods(classifier.compute_scores(x), classifier.centroids)

    @override
    def marginalize(self, weights: Matrix) -> LinearDiscriminant:
        return self

    @override
    def create_distance_function(
        self, classifier: Classifier, within_scatter: Matrix | None, *, is_regularized: bool = False
    ) -> DistanceFunction:
        if within_scatter is None:
            raise MissingScatterError(classifier.means.shape[1])
        shrinkage = None if is_regularized else 0
        covariance = restore_pooled_covariance(classifier, within_scatter, shrinkage)
        return partial(_measure_pooled_distances, classifier, covariance)


def should_save_scatter(moments: Moments) -> bool:
    """Return whether a model saves Sw. With fewer rows than features, a large Sw reveals the rows.

    Parameters
    ----------
    moments
        The moments of the model's features.
    """
    return moments.n_features <= min(
        max(moments.total_weight, MAX_SMALL_SCATTER_FEATURES), MAX_SAVED_SCATTER_FEATURES
    )


def get_scatter_to_save(moments: Moments) -> Matrix | None:
    """Return Sw, of shape (n_features, n_features), or None if the model does not save it.

    Parameters
    ----------
    moments
        The moments of the model's features.
    """
    return moments.scatter.to_matrix() if should_save_scatter(moments) else None


def restore_pooled_covariance(
    classifier: Classifier, within_scatter: Matrix, shrinkage: Shrinkage
) -> Covariance:
    """Rebuild the pooled covariance of a saved model.

    Parameters
    ----------
    classifier
        The model, which has the class counts and means.
    within_scatter
        Sw, of shape (n_features, n_features).
    shrinkage
        The shrinkage to apply.
    """
    moments = Moments(
        classifier.counts,
        classifier.means,
        scatters=(Scatter(len(within_scatter), within_scatter),),
        by_class=False,
        weight_sums=WeightSums(),
    )
    return PooledCovariance.from_moments(moments, shrinkage).covariance


def measure_distances(covariance: Covariance, deviations: Matrix, dof: float) -> ClassDistances:
    """Return the distances of rows from a mean.

    Parameters
    ----------
    covariance
        The estimated covariance.
    deviations : of shape (n_rows, n_features)
        The rows minus the mean; NaN where missing.
    dof
        The degrees of freedom of `covariance`.
    """
    squared_distances, _ = compute_observed_distances(covariance, deviations)
    ranks = np.full(len(deviations), len(covariance.eigenvalues))
    if has_missing_values(deviations):
        ranks -= np.isnan(deviations).sum(axis=1)
    ranks = np.maximum(ranks, 1)
    return ClassDistances(squared_distances, ranks, np.full(len(deviations), dof))


def _measure_pooled_distances(
    classifier: Classifier, covariance: Covariance, x: Matrix, classes: Indices
) -> ClassDistances:
    row_means = take_rows(np.asarray(classifier.means, order="F" if x.flags.fnc else "C"), classes)
    return measure_distances(covariance, x - row_means, classifier.dof)


def compute_f_tail(numerator_dof: Vector, denominator_dof: Vector, f_ratios: Vector) -> Vector:
    """Return the exact upper tail probabilities of the F distribution, of shape (n_rows,).

    Parameters
    ----------
    numerator_dof : of shape (n_rows,)
        The degrees of freedom of the numerator.
    denominator_dof : of shape (n_rows,)
        The degrees of freedom of the denominator.
    f_ratios : of shape (n_rows,)
        The values of the statistic.
    """
    return np.asarray(fdtrc(numerator_dof, denominator_dof, f_ratios))
