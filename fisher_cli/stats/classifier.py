"""A fitted discriminant, which computes the scores, probabilities and classes of rows."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from fisher_cli.records import Record, replace
from fisher_cli.stats import fisher
from fisher_cli.stats.arrays import Indices, Mask, Matrix, Vector, softmax
from fisher_cli.stats.calibration import Calibration
from fisher_cli.stats.discriminant import Discriminant

_MAX_FAST_ARGMAX_CLASSES = 30
_MIN_FAST_ARGMAX_ROWS = 1_000
UNCALIBRATED = Calibration()


class BinaryRule(Record):
    """The decision rule for two classes: predict the positive one where `w @ x > threshold`.

    Attributes
    ----------
    w : of shape (n_features,), Fisher's direction.
    threshold : the value of w·x at the decision boundary.
    threshold_rule : how `threshold` was chosen, such as `midpoint`, `bayes` or `cutoff`.
    criterion : Fisher's criterion, J(w).
    """

    w: Vector
    threshold: float
    threshold_rule: str
    criterion: float


class Predictions(NamedTuple):
    """The predicted classes of some rows, with their log posteriors.

    Attributes
    ----------
    classes : of shape (n_rows,), the class indices, with -1 for a row with no prediction.
    log_posteriors : of shape (n_classes, n_rows), up to a constant for each row.
    """

    classes: Indices
    log_posteriors: Matrix

    def compute_probabilities(self) -> tuple[Vector, Matrix]:
        """Convert `log_posteriors` to probabilities, overwriting it.

        Returns
        -------
        confidence : of shape (n_rows,)
            The probability of each row's predicted class.
        probabilities : of shape (n_classes, n_rows)
            The probability of every class.
        """
        n_rows = len(self.classes)
        probabilities = softmax(self.log_posteriors)
        return probabilities.take(self.classes * n_rows + np.arange(n_rows)), probabilities

    def compute_confidence(self) -> Vector:
        """Return the probability of each row's predicted class, of shape (n_rows,).

        With two classes, this does half the work of `compute_probabilities`. With more, it also
        overwrites `log_posteriors`.
        """
        if len(self.log_posteriors) > 2:
            return self.compute_probabilities()[0]
        log_odds = self.log_posteriors[1] - self.log_posteriors[0]
        odds = np.exp(-abs(log_odds))
        is_most_probable = (log_odds > 0) == self.classes.astype(bool)
        numerator = 1.0 if is_most_probable.all() else np.where(is_most_probable, 1, odds)
        return np.asarray(numerator / (1 + odds))


class Classifier(Record):
    """A discriminant with the priors, calibration and decision rule that complete it.

    Attributes
    ----------
    discriminant : the model of the class likelihoods: linear, quadratic or kernel.
    counts : of shape (n_classes,), the total weight of each class's training rows.
    priors : of shape (n_classes,), the prior probabilities.
    costs : of shape (n_classes, n_classes), indexed by true class and predicted class.
        None if all errors have the same cost.
    means : of shape (n_classes, n_features), the class means.
    center : of shape (n_features,), the mean of all training rows.
    axes : of shape (n_axes, n_features), Fisher's axes.
        It is empty in a kernel model, whose `discriminant` holds the axes.
    eigenvalues : of shape (n_axes,), the ratio of between- to within-class scatter on each axis.
    positive_index : with two classes, the index of the one with the higher scores.
    rule : the rule on w·x. None with more than two classes, and in a kernel model.
    calibration : the map from log posteriors to probabilities.
    cutoff : with two classes, a class index and the probability above which it is predicted.
    """

    discriminant: Discriminant
    counts: Vector
    priors: Vector
    costs: Matrix | None
    means: Matrix
    center: Vector
    axes: Matrix
    eigenvalues: Vector
    positive_index: int = 1
    rule: BinaryRule | None = None
    calibration: Calibration = UNCALIBRATED
    cutoff: tuple[int, float] | None = None

    @property
    def is_linear(self) -> bool:
        """Whether the log likelihoods are linear in the features."""
        return self.discriminant.is_linear

    @property
    def linear_rule(self) -> BinaryRule | None:
        """The `rule`, if it decides the class. A quadratic model uses w only for projection."""
        return self.rule if self.is_linear else None

    @property
    def has_proportional_priors(self) -> bool:
        """Whether `priors` equals the class proportions of the training rows."""
        return np.allclose(self.priors, self.counts / self.counts.sum())

    @property
    def dof(self) -> float:
        """The degrees of freedom of the pooled covariance, n − K."""
        return fisher.compute_degrees_of_freedom(self.counts)

    @cached_property
    def centroids(self) -> Matrix:
        """The scores of the class means, of shape (n_classes, n_axes)."""
        return self.discriminant.compute_centroids(self)

    @property
    def class_weights(self) -> Matrix:
        """The slopes of a linear model's unsmoothed log posteriors, (n_classes, n_features)."""
        scale = self.calibration.scale * self.calibration.likelihood_scale
        weights: Matrix = scale * self.centroids @ self.axes
        return weights

    @property
    def class_constants(self) -> Vector:
        """The log priors plus any calibration offsets, of shape (n_classes,)."""
        offsets = self.calibration.offsets
        return np.log(self.priors) + (0 if offsets is None else offsets)

    @cached_property
    def unsmoothed(self) -> Classifier:
        """A copy with ε = 0, whose log posteriors do not saturate far from a boundary."""
        return replace(self, calibration=self.calibration._replace(smoothing=0.0))

    def compute_scores(self, x: Matrix) -> Matrix:
        """Return the scores of `x` on Fisher's axes, of shape (n_rows, n_axes).

        Parameters
        ----------
        x : of shape (n_rows, n_features)
            The feature values.
        """
        return self.discriminant.compute_scores(self, x)

    def compute_log_posteriors(self, x: Matrix) -> Matrix:
        """Return the logarithms of the calibrated probabilities.

        Parameters
        ----------
        x : of shape (n_rows, n_features)
            The feature values.

        Returns
        -------
        log_posteriors : of shape (n_classes, n_rows)
            The log posteriors, up to a constant for each row.
        """
        return self.apply_priors(self.discriminant.compute_log_likelihoods(self, x))

    def apply_priors(self, log_likelihoods: Matrix) -> Matrix:
        """Convert `log_likelihoods` to calibrated log posteriors in place, and return them.

        Parameters
        ----------
        log_likelihoods : of shape (n_classes, n_rows)
            The uncalibrated log likelihoods.
        """
        if self.calibration.likelihood_scale != 1:
            log_likelihoods *= self.calibration.likelihood_scale
        log_likelihoods += self.class_constants[:, None]
        return self.calibration.apply(log_likelihoods)

    def decision_function(self, x: Matrix, log_posteriors: Matrix) -> Matrix:
        """Return the decision values, which include any threshold, cut-off or costs.

        Parameters
        ----------
        x : of shape (n_rows, n_features)
            The feature values.
        log_posteriors : of shape (n_classes, n_rows)
            The log posteriors of `x`.

        Returns
        -------
        decision_values : of shape (n_classes, n_rows)
            The class with the highest is predicted.
        """
        if self.cutoff is not None:
            class_index, cutoff = self.cutoff
            margins = softmax(log_posteriors.copy())[class_index] - cutoff
        elif rule := self.linear_rule:
            class_index = self.positive_index
            margins = x @ rule.w - rule.threshold
        elif self.costs is not None:
            expected_costs: Matrix = self.costs.T @ softmax(log_posteriors.copy())
            return -np.log(expected_costs + 1e-300)
        else:
            return log_posteriors
        decision_values = np.zeros((2, len(x)))
        decision_values[class_index] = margins
        return decision_values

    def predict(self, x: Matrix, log_posteriors: Matrix | None = None) -> Predictions:
        """Return each row's class, or -1 on overflow, with its log posteriors.

        A tie resolves to the negative class if there is one, and otherwise to the first class.

        Parameters
        ----------
        x : of shape (n_rows, n_features)
            The feature values.
        log_posteriors : of shape (n_classes, n_rows)
            If they are already computed.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            if log_posteriors is None:
                log_posteriors = self.compute_log_posteriors(x)
            decision_values = self.decision_function(x, log_posteriors)
            if self.rule is None and self.cutoff is None:
                classes = argmax_classes(decision_values)
            else:
                class_index = self.cutoff[0] if self.cutoff else self.positive_index
                is_predicted = decision_values[class_index] > decision_values[1 - class_index]
                classes = _to_binary_classes(is_predicted, class_index)
            if not np.isfinite(log_posteriors.sum()):
                classes[~np.isfinite(log_posteriors.max(axis=0))] = -1
        return Predictions(classes, log_posteriors)

    def predict_classes(self, x: Matrix) -> Indices:
        """Return the classes of `predict`, of shape (n_rows,), without probabilities if possible.

        Parameters
        ----------
        x : of shape (n_rows, n_features)
            The feature values, which must be finite.
        """
        rule = self.linear_rule
        if rule is None or self.cutoff:
            return self.predict(x).classes
        return _to_binary_classes(x @ rule.w > rule.threshold, self.positive_index)

    def marginalize(self, origin: Vector, weights: Matrix) -> Classifier:
        """Return the classifier of the coordinates `(x - origin) @ weights.T`.

        Parameters
        ----------
        origin : of shape (n_features,)
            The origin of the new coordinates.
        weights : of shape (n_axes, n_features)
            The weights of each new coordinate. They must span w, if there is a `rule`.
        """
        n_axes = len(weights)
        rule = self.rule
        if rule is not None:
            w = np.asarray(np.linalg.lstsq(weights.T, rule.w)[0], float)
            rule = replace(rule, w=w, threshold=rule.threshold - float(rule.w @ origin))
        return replace(
            self,
            discriminant=self.discriminant.marginalize(weights),
            means=(self.means - origin) @ weights.T,
            center=np.zeros(n_axes),
            axes=np.eye(n_axes),
            rule=rule,
            costs=self.implied_costs if self.cutoff else self.costs,
            cutoff=None,  # the threshold and the implied costs give the same boundary
        )

    def log_odds_to_threshold(self, log_odds: float) -> float:
        """Return the w·x at which the positive class of two has `log_odds`.

        Parameters
        ----------
        log_odds : float
            The posterior log odds, before the calibration's t and ε are applied.
        """
        midpoint, prior_odds, slope = self._compute_log_odds_line()
        return fisher.compute_bayes_threshold(midpoint, prior_odds, log_odds, slope)

    def threshold_to_log_odds(self, threshold: float) -> float:
        """Return the log odds that `log_odds_to_threshold` maps to `threshold`.

        Parameters
        ----------
        threshold : float
            A value of w·x.
        """
        midpoint, prior_odds, slope = self._compute_log_odds_line()
        return (threshold - midpoint) * slope + float(np.log(prior_odds))

    @property
    def bayes_threshold(self) -> float:
        """The threshold with the least expected cost."""
        return self.log_odds_to_threshold(self._compute_break_even_log_odds(self.costs))

    @property
    def projection_std(self) -> float:
        """The within-class standard deviation of w·x."""
        assert self.rule is not None
        return float(np.sqrt(max(self.rule.criterion, 0) / self.dof))

    def with_threshold(self, threshold: float) -> Classifier:
        """Return a copy whose `rule` has another threshold.

        Parameters
        ----------
        threshold : float
            The value of w·x at the new decision boundary.
        """
        assert self.rule is not None
        return replace(self, rule=replace(self.rule, threshold=float(threshold)))

    def with_calibration(self, calibration: Calibration) -> Classifier:
        """Return a calibrated copy, with the threshold of a cut-off or `bayes` rule recomputed.

        Parameters
        ----------
        calibration : Calibration
            The map that replaces the current one.
        """
        calibrated = replace(self, calibration=calibration)
        if self.cutoff:
            return calibrated.with_cutoff(*self.cutoff)
        if self.rule and self.rule.threshold_rule == "bayes":
            return calibrated.with_threshold(calibrated.bayes_threshold)
        return calibrated

    def with_cutoff(self, class_index: int, cutoff: float) -> Classifier:
        """Return a copy that predicts one of two classes where its probability exceeds `cutoff`.

        Parameters
        ----------
        class_index : int
            The class, 0 or 1.
        cutoff : float
            The calibrated probability at the decision boundary.
        """
        rule = self.rule
        if rule is not None:
            sign = 1 if class_index == self.positive_index else -1
            log_odds = self.calibration.to_log_odds(cutoff, class_index) * sign
            threshold = self.log_odds_to_threshold(log_odds)
            rule = replace(rule, threshold=threshold, threshold_rule="cutoff")
        return replace(self, rule=rule, cutoff=(class_index, cutoff))

    @cached_property
    def implied_costs(self) -> Matrix | None:
        """The error costs under which the decision rule is optimal, in the form of `costs`."""
        if self.cutoff:
            return _compute_cutoff_costs(*self.cutoff)
        if self.rule is None or self.rule.threshold_rule == "bayes":
            return self.costs
        log_odds = self.threshold_to_log_odds(self.rule.threshold)
        probability = self.calibration.to_probability(log_odds, self.positive_index)
        return _compute_cutoff_costs(self.positive_index, probability)

    @cached_property
    def decision_offsets(self) -> Vector:
        """The terms that make the higher of two unsmoothed log posteriors the predicted class.

        They have the shape (n_classes,), and are zero with more than two classes.
        """
        offsets = np.zeros(len(self.priors))
        if rule := self.linear_rule:
            offsets[self.positive_index] = -self.threshold_to_log_odds(rule.threshold)
        elif len(offsets) == 2:
            offsets[self.positive_index] = -self._compute_break_even_log_odds(self.implied_costs)
        return self.calibration.scale * offsets

    def _compute_break_even_log_odds(self, costs: Matrix | None) -> float:
        """Return the positive class's log odds at which both classes have equal expected cost."""
        if costs is None and self.calibration.background is None:
            return 0.0
        error_costs = np.ones(2) if costs is None else costs.sum(axis=1)
        # The class with the higher error cost has the cut-off nearer 0, which has full precision.
        class_index = int(error_costs.argmax())
        log_odds = self.calibration.to_log_odds(error_costs.min() / error_costs.sum(), class_index)
        return log_odds if class_index == self.positive_index else -log_odds

    def _compute_log_odds_line(self) -> tuple[float, float, float]:
        """Return the midpoint on w·x, the prior odds, and the slope of the log odds along w·x."""
        assert self.rule is not None
        negative_index = 1 - self.positive_index
        prior_odds = self.priors[self.positive_index] / self.priors[negative_index]
        midpoint = fisher.compute_midpoint_threshold(self.rule.w, self.means)
        slope = self.dof * self.calibration.likelihood_scale
        if (offsets := self.calibration.offsets) is not None:  # they shift the point of even odds
            midpoint -= (offsets[self.positive_index] - offsets[negative_index]) / slope
        return midpoint, prior_odds, slope


def _to_binary_classes(is_predicted: Mask, class_index: int) -> Indices:
    """Return `class_index` where `is_predicted`, and the other of two classes elsewhere."""
    return (is_predicted if class_index else ~is_predicted).astype(np.intp)


def _compute_cutoff_costs(class_index: int, cutoff: float) -> Matrix:
    """Return the costs under which `class_index` is optimal above the probability `cutoff`."""
    cutoff = np.clip(cutoff, 1e-12, 1 - 1e-12)
    costs = np.zeros((2, 2))
    costs[class_index, 1 - class_index] = 1 - cutoff
    costs[1 - class_index, class_index] = cutoff
    return costs


def argmax_classes(values: Matrix) -> Indices:
    """Return `values.argmax(axis=0)`, faster than NumPy does for few classes and many rows.

    Parameters
    ----------
    values : of shape (n_classes, n_rows)
        The value of each class for each row.

    Returns
    -------
    classes : of shape (n_rows,)
        The first class that has each row's maximum.
    """
    n_classes, n_rows = values.shape
    if not 1 < n_classes <= _MAX_FAST_ARGMAX_CLASSES or n_rows < _MIN_FAST_ARGMAX_ROWS:
        return np.asarray(values.argmax(axis=0))
    maxima = values.max(axis=0)
    classes = np.zeros(n_rows, np.uint8)
    is_before_maximum = np.ones(n_rows, bool)
    for class_values in values[:-1]:
        is_before_maximum &= class_values != maxima
        classes += is_before_maximum
    return classes.astype(np.intp)
