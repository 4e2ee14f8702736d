"""From moments to a classifier: select the features, pool the covariance, apply `fisher.py`."""

import numpy as np

from fisher_cli.records import Record, replace
from fisher_cli.stats import fisher
from fisher_cli.stats.arrays import Indices, Matrix, Vector
from fisher_cli.stats.classifier import BinaryRule, Classifier
from fisher_cli.stats.components import Components
from fisher_cli.stats.discriminant import Discriminant, LinearDiscriminant
from fisher_cli.stats.exceptions import ConstantFeaturesError
from fisher_cli.stats.hyperparameters import Hyperparameters
from fisher_cli.stats.moments import Moments
from fisher_cli.stats.pooled import PooledCovariance, has_too_few_rows, is_dof_insufficient
from fisher_cli.stats.quadratic import QuadraticDiscriminant
from fisher_cli.stats.selection import Selection, select_features

# Below this many sampling units for each feature, or for each class, normal theory is
# overconfident by about four percentage points.
MIN_UNITS_PER_FEATURE = 10
_MIN_UNITS_PER_CLASS = 5
_MIN_UNITS_PER_PARAMETER = 3  # of the mean and covariance of one class


class PriorsAndCosts(Record):
    """What a decision depends on apart from the likelihoods.

    Attributes
    ----------
    priors : of shape (n_classes,).
    costs : of shape (n_classes, n_classes), indexed by true and then predicted class, or None if
        every error costs 1.
    positive_index : of two classes, the one that scores high.
    cutoff : one of two classes, and the probability above which it is predicted.
    recall : one of two classes, and the recall from which its cut-off is to be chosen.
    """

    priors: Vector
    costs: Matrix | None
    positive_index: int
    cutoff: tuple[int, float] | None = None
    recall: tuple[int, float] | None = None

    def select_classes(self, class_indices: Indices) -> PriorsAndCosts:
        """Return the renormalised priors and the costs of some classes.

        Parameters
        ----------
        class_indices : of shape (n_selected_classes,)
            A proper subset has no cut-off or recall.
        """
        if len(class_indices) == len(self.priors):
            return self
        priors = self.priors[class_indices]
        costs = None if self.costs is None else self.costs[np.ix_(class_indices, class_indices)]
        return PriorsAndCosts(priors / priors.sum(), costs, positive_index=len(class_indices) - 1)

    def create_constant_classifier(self) -> Classifier:
        """Return a classifier with no features, which predicts the class of least expected cost."""
        cutoff = self.cutoff
        if cutoff is None and self.recall is not None:
            # With no features, only always predicting the class guarantees its recall.
            cutoff = (self.recall[0], 0.0)
        return Classifier(
            discriminant=LinearDiscriminant(),
            counts=self.priors,
            priors=self.priors,
            costs=self.costs,
            means=np.empty((len(self.priors), 0)),
            center=np.empty(0),
            axes=np.empty((0, 0)),
            eigenvalues=np.empty(0),
            cutoff=cutoff,
        )


class Solution(Record):
    """A linear or quadratic classifier, with the intermediate results of its fit.

    Attributes
    ----------
    classifier : the fitted model.
    selected_features : of shape (n_features,), the indices of its features among the candidates.
    selection : how they were selected, if they were.
    candidate_moments : of all the candidate features.
    moments : of the selected features.
    components : the reduction of those features, which may be the identity.
    pooled : the pooled covariance, after `components`.
    has_too_few_rows : whether the rows are too few for all the candidate features.
    has_few_units : whether the probabilities of normal theory are overconfident.
    """

    classifier: Classifier
    selected_features: Indices
    selection: Selection | None
    candidate_moments: Moments
    moments: Moments
    components: Components
    pooled: PooledCovariance
    has_too_few_rows: bool
    has_few_units: bool

    @property
    def shrinkage(self) -> float:
        """The largest shrinkage of any covariance."""
        return max(self.pooled.shrinkage, self.classifier.discriminant.shrinkage)

    def with_shrinkage(
        self, shrinkage: float, priors_and_costs: PriorsAndCosts, hyperparameters: Hyperparameters
    ) -> Solution:
        """Return the solution for another shrinkage of the pooled covariance.

        Parameters
        ----------
        shrinkage
            Above 0 and at most 1.
        priors_and_costs
            As given to `solve`.
        hyperparameters
            As given to `solve`.
        """
        pooled = self.pooled.with_shrinkage(shrinkage)
        classifier = _build_classifier(
            self.moments,
            reduced_moments=self.components.transform_moments(self.moments),
            components=self.components,
            pooled=pooled,
            priors_and_costs=priors_and_costs,
            hyperparameters=hyperparameters,
        )
        return replace(self, classifier=classifier, pooled=pooled)


def solve(
    moments: Moments,
    priors_and_costs: PriorsAndCosts,
    hyperparameters: Hyperparameters,
    selected_shrinkage: float | None = None,
    candidate_count: int | None = None,
) -> Solution:
    """Fit a linear or quadratic classifier, without calibration.

    Parameters
    ----------
    moments
        The moments of every candidate feature, for two or more classes, none of them empty.
    priors_and_costs
        Those of the classifier.
    hyperparameters
        The kind of model, and its regularisation.
    selected_shrinkage
        A shrinkage that was chosen on held-out rows. It replaces the OAS estimate for the pooled
        covariance.
    candidate_count
        The number of candidate features, if `moments` has only those that a screening kept.

    Raises
    ------
    NoSolutionError
        If no feature varies, or stepwise selection finds none.
    """
    require_variance(moments)
    candidate_moments = moments.with_effective_weights()
    selected_features, steps = select_features(candidate_moments, hyperparameters)
    selected_moments = candidate_moments.with_features(selected_features)
    components = Components.from_moments(
        selected_moments, hyperparameters.reduction, hyperparameters.n_components
    )
    reduced_moments = components.transform_moments(selected_moments)
    pooled = PooledCovariance.from_moments(reduced_moments, hyperparameters.shrinkage)
    if selected_shrinkage is not None:
        pooled = pooled.with_shrinkage(selected_shrinkage)
    classifier = _build_classifier(
        selected_moments,
        reduced_moments=reduced_moments,
        components=components,
        pooled=pooled,
        priors_and_costs=priors_and_costs,
        hyperparameters=hyperparameters,
    )

    if candidate_count is not None:
        are_rows_too_few = is_dof_insufficient(candidate_moments.unit_dof, candidate_count)
    elif reduced_moments is candidate_moments:
        are_rows_too_few = pooled.has_too_few_rows
    else:
        are_rows_too_few = has_too_few_rows(candidate_moments)
    feature_count = pooled.feature_count
    if hyperparameters.is_supervised_reduction:
        feature_count = candidate_count or int(
            np.count_nonzero(candidate_moments.compute_total_std())
        )
    has_few_units = are_rows_too_few or is_small_sample(
        selected_moments.unit_counts, feature_count, by_class=hyperparameters.needs_class_scatters
    )
    return Solution(
        classifier=classifier,
        selected_features=selected_features,
        selection=hyperparameters.selection and Selection(hyperparameters.selection, steps),
        candidate_moments=candidate_moments,
        moments=selected_moments,
        components=components,
        pooled=pooled,
        has_too_few_rows=are_rows_too_few,
        has_few_units=has_few_units,
    )


def require_variance(moments: Moments) -> None:
    """Raise `ConstantFeaturesError` unless some feature varies.

    Parameters
    ----------
    moments
        The moments of the candidate features.
    """
    if not moments.compute_total_std().any():
        raise ConstantFeaturesError


def is_small_sample(unit_counts: Vector, feature_count: int, *, by_class: bool) -> bool:
    """Return whether the sample is so small that normal theory is overconfident.

    Parameters
    ----------
    unit_counts : of shape (n_classes,)
        The sampling units of each class.
    feature_count
        The number of features to estimate.
    by_class
        Whether each class has a covariance of its own.
    """
    unit_count = unit_counts.sum()
    min_unit_count = MIN_UNITS_PER_FEATURE * feature_count
    if by_class:
        parameter_count = feature_count * (feature_count + 3) // 2
        unit_count = unit_counts.min()
        min_unit_count = max(min_unit_count, _MIN_UNITS_PER_PARAMETER * parameter_count)
    return bool(unit_count < min_unit_count or unit_counts.mean() < _MIN_UNITS_PER_CLASS)


def compute_axis_signs(centroids: Matrix, positive_index: int) -> Vector:
    """Return the sign, 1 or −1, that orients each axis, of shape (n_axes,).

    With two classes the positive one scores high. With more, the first class whose centroid is
    not zero scores low.

    Parameters
    ----------
    centroids : of shape (n_classes, n_axes)
        The mean scores of each class.
    positive_index
        Of two classes, the one that scores high.
    """
    if len(centroids) == 2:
        is_reversed = centroids[positive_index, 0] < centroids[1 - positive_index, 0]
        return np.array([-1.0 if is_reversed else 1.0])
    first_classes = (abs(centroids) > 1e-6 * abs(centroids).max(axis=0)).argmax(axis=0)
    return np.where(centroids[first_classes, np.arange(len(first_classes))] > 0, -1.0, 1.0)


def _build_classifier(
    moments: Moments,
    *,
    reduced_moments: Moments,
    components: Components,
    pooled: PooledCovariance,
    priors_and_costs: PriorsAndCosts,
    hyperparameters: Hyperparameters,
) -> Classifier:
    n_classes = len(moments.counts)
    positive_index = priors_and_costs.positive_index
    rank = (~pooled.is_constant & ~pooled.is_duplicate).sum() if pooled.shrinkage else pooled.rank
    n_axes = min(n_classes - 1, int(rank))
    axes, eigenvalues = fisher.compute_axes(
        pooled.covariance, reduced_moments.between_factor, n_axes, moments.dof
    )
    axes = components.to_feature_weights(axes)
    axes *= compute_axis_signs(moments.offsets @ axes.T, positive_index)[:, None]
    classifier = Classifier(
        discriminant=_build_discriminant(reduced_moments, pooled, components, hyperparameters),
        counts=moments.counts,
        priors=priors_and_costs.priors,
        costs=priors_and_costs.costs,
        means=np.ascontiguousarray(moments.means),  # the layout of a loaded model, so sums agree
        center=moments.center,
        axes=axes + 0.0,  # no negative zeros
        eigenvalues=eigenvalues,
        positive_index=positive_index,
    )
    if n_classes != 2:
        return classifier
    mean_difference = fisher.compute_mean_difference(reduced_moments.means, positive_index)
    direction = fisher.compute_direction(pooled.covariance, mean_difference, moments.dof)
    w = components.to_feature_weights(direction) + 0.0
    return _add_binary_rule(classifier, w, hyperparameters.threshold)


def _build_discriminant(
    moments: Moments,
    pooled: PooledCovariance,
    components: Components,
    hyperparameters: Hyperparameters,
) -> Discriminant:
    if not hyperparameters.needs_class_scatters:
        return LinearDiscriminant()
    return QuadraticDiscriminant.from_moments(
        moments,
        pooled,
        requested_shrinkage=hyperparameters.shrinkage,
        components=components,
        pooling=hyperparameters.pooling or 0,
    )


def _add_binary_rule(classifier: Classifier, w: Vector, threshold: str | float) -> Classifier:
    """Return `classifier` with the rule w·x > `threshold`, which is a number or a rule's name."""
    mean_difference = fisher.compute_mean_difference(classifier.means, classifier.positive_index)
    rule = BinaryRule(
        w=w,
        threshold=0,
        threshold_rule=threshold if isinstance(threshold, str) else "given",
        criterion=fisher.compute_criterion(w, mean_difference),
    )
    classifier = replace(classifier, rule=rule)
    if isinstance(threshold, str):
        threshold = {
            "midpoint": fisher.compute_midpoint_threshold(w, classifier.means),
            "weighted": fisher.compute_weighted_threshold(w, classifier.center),
            "bayes": classifier.bayes_threshold,
        }[threshold]
    return classifier.with_threshold(threshold)
