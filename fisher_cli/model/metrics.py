"""`Metrics`: mergeable counts of predictions against labels, from which the scores follow."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fisher_cli.data.batch import CLUSTER_COUNT, find_indices
from fisher_cli.model.scores import ClassificationScores, ClassScores
from fisher_cli.names import sort_classes
from fisher_cli.options import WeightType
from fisher_cli.records import Record, merge_all, replace
from fisher_cli.stats.approximations import approximate_t_quantile
from fisher_cli.stats.arrays import (
    Indices,
    Matrix,
    Vector,
    divide_safely,
    softmax,
    to_python_counts,
)
from fisher_cli.stats.moments import WeightSums
from fisher_cli.stats.roc import RocCurve

_Z95 = 1.959963984540054

# By true class and predicted class. A misclassification that is not listed costs 1.
type CostsByName = Mapping[tuple[str, str], float]


class _ProbabilityScores(NamedTuple):
    log_loss: float | None = None
    baseline_log_loss: float | None = None
    brier: float | None = None
    baseline_brier: float | None = None


class Metrics(Record, kw_only=True):
    """Weighted sums over some labelled rows."""

    classes: tuple[str, ...]
    # Of shape (n_classes, n_classes + 1): true by predicted class, and last no prediction.
    counts: Matrix
    weights: WeightSums
    cluster_totals: Matrix | None  # (3, CLUSTER_COUNT): each one's rows, weight and correct weight
    loss: float | None = None  # the log loss, summed over the rows with a prediction
    squared_error: float = 0.0  # of the probabilities, summed like `loss`
    roc_curve: RocCurve | None = None
    uncalibrated_roc_curve: RocCurve | None = None  # if calibration changes the log odds

    @classmethod
    def from_predictions(
        cls,
        classes: tuple[str, ...],
        truth: Indices,
        predicted: Indices,
        weights: Vector | None,
        log_posteriors: Matrix | None,
        positive: int | None,
        clusters: Indices | None = None,
    ) -> Metrics:
        """Count some rows.

        Parameters
        ----------
        classes : the names that `truth` and `predicted` index.
        truth, predicted : of shape (n_rows,). `predicted` is -1 for a row with no prediction.
        weights : of shape (n_rows,), or None for 1.
        log_posteriors : of shape (n_known_classes, n_rows), for the first of `classes`.
        positive : the class of the ROC curve, or None for no curve.
        clusters : of shape (n_rows,), equal for rows that are not independent.
        """
        class_count = len(classes)
        weight_sums = WeightSums.from_weights(weights, len(truth))
        weights = np.ones(len(truth)) if weights is None else weights
        cell_indices = truth * (class_count + 1) + np.where(predicted < 0, class_count, predicted)
        counts = np.bincount(cell_indices, weights, class_count * (class_count + 1))
        cluster_totals = None
        if clusters is not None:
            terms = (None, weights, weights * (truth == predicted))
            totals = [np.bincount(clusters, term, CLUSTER_COUNT) for term in terms]
            cluster_totals = np.array(totals, float)
        metrics = cls(
            classes=classes,
            counts=counts.astype(float).reshape(class_count, -1),
            weights=weight_sums,
            cluster_totals=cluster_totals,
        )
        if log_posteriors is None:
            return metrics
        scored = np.flatnonzero(predicted >= 0)
        return metrics._with_probabilities(
            truth[scored], weights[scored], log_posteriors.take(scored, axis=1), positive
        )

    @classmethod
    def compute_mean(cls, repetitions: Sequence[Metrics]) -> Metrics:
        """Return the mean of several `repetitions` of a cross-validation of the same rows."""
        total = merge_all(repetitions)
        count = len(repetitions)
        return replace(
            repetitions[0],
            counts=total.counts / count,
            loss=total.loss and total.loss / count,
            squared_error=total.squared_error / count,
            roc_curve=total.roc_curve,
            uncalibrated_roc_curve=total.uncalibrated_roc_curve,
        )

    def __add__(self, other: Metrics) -> Metrics:
        classes = self.classes
        if other.classes != classes:
            classes = sort_classes({*classes, *other.classes})
        cluster_totals = None
        if self.cluster_totals is not None and other.cluster_totals is not None:
            cluster_totals = self.cluster_totals + other.cluster_totals
        uncalibrated_roc_curve = None
        if self.uncalibrated_roc_curve or other.uncalibrated_roc_curve:
            uncalibrated_roc_curve = _merge_curves(self.ranking_curve, other.ranking_curve)
        return Metrics(
            classes=classes,
            counts=self.reindex_counts(classes) + other.reindex_counts(classes),
            weights=self.weights + other.weights,
            cluster_totals=cluster_totals,
            loss=None if self.loss is None or other.loss is None else self.loss + other.loss,
            squared_error=self.squared_error + other.squared_error,
            roc_curve=_merge_curves(self.roc_curve, other.roc_curve),
            uncalibrated_roc_curve=uncalibrated_roc_curve,
        )

    @property
    def ranking_curve(self) -> RocCurve | None:
        """The curve that gives the AUC."""
        return self.uncalibrated_roc_curve or self.roc_curve

    @property
    def weight_scale(self) -> float:
        """The factor that turns sums of weights into numbers of rows."""
        return self.weights.compute_kish_factor(float(self.counts.sum()))

    @property
    def design_effect(self) -> float:
        """The ratio of the accuracy's variance to that of independent rows (Kish)."""
        if self.cluster_totals is None:
            return 1.0
        _, sizes, correct = self.cluster_totals[:, self.cluster_totals[0] > 0] * self.weight_scale
        total = sizes.sum()
        accuracy = correct.sum() / total
        if len(sizes) < 2 or not 0 < accuracy < 1:
            return max(float(sizes @ sizes / total), 1.0)
        variance = ((correct - accuracy * sizes) ** 2).sum() * len(sizes) / (len(sizes) - 1)
        # With few clusters that variance is itself uncertain (Korn and Graubard, 1998).
        variance *= (approximate_t_quantile(_Z95, len(sizes) - 1) / _Z95) ** 2
        return float(np.clip(variance / (total * accuracy * (1 - accuracy)), 1, max(total, 1)))

    def with_weight_type(self, weight_type: WeightType) -> Metrics:
        """Return a copy in which sampling weights are not counts, even if they are integers."""
        if weight_type != "sampling":
            return self
        return replace(self, weights=replace(self.weights, is_integer=False))

    def reindex_counts(self, classes: tuple[str, ...]) -> Matrix:
        """Return `counts` in the order of `classes`, which may have more."""
        if classes == self.classes:
            return self.counts
        indices = find_indices(self.classes, classes).tolist()
        counts = np.zeros((len(classes), len(classes) + 1))
        counts[np.ix_(indices, [*indices, -1])] = self.counts
        return counts

    def compute_expected_cost(
        self, classes: tuple[str, ...], priors: Vector, costs: Matrix | None
    ) -> float:
        """Return the mean cost of a row under `priors`. By default each error costs 1."""
        costs = 1 - np.eye(len(classes)) if costs is None else costs
        counts = self.reindex_counts(classes)
        class_counts = counts.sum(axis=1)
        total_costs = (counts * _append_unscored_costs(costs)).sum(axis=1)
        mean_costs = divide_safely(total_costs, class_counts)
        return float(priors @ mean_costs / priors[class_counts > 0].sum())

    def is_better_than_baseline(
        self, classes: tuple[str, ...], priors: Vector, costs: Matrix
    ) -> bool:
        """Return whether the expected cost is significantly below that of any constant answer."""
        counts = self.reindex_counts(classes) * self.weight_scale / self.design_effect
        class_counts = counts.sum(axis=1)
        proportions = counts / np.where(class_counts > 0, class_counts, 1)[:, None]
        priors = priors * (class_counts > 0)
        cell_costs = _append_unscored_costs(costs)
        means = (proportions * cell_costs).sum(axis=1)
        row_variances = (proportions * (cell_costs - means[:, None]) ** 2).sum(axis=1)
        standard_error = np.sqrt(priors**2 @ divide_safely(row_variances, class_counts))
        return bool(priors @ means + _Z95 * standard_error < (priors @ costs).min())

    def compute_scores(self, costs: CostsByName | None) -> ClassificationScores:
        """Return every score, with the classes in their sorted order."""
        classes = sort_classes(self.classes)
        counts = self.reindex_counts(classes) * self.weight_scale
        confusion = counts[:, :-1]
        unscored = counts[:, -1]
        actual = counts.sum(axis=1)
        predicted = confusion.sum(axis=0)
        correct = confusion.diagonal()
        row_count = actual.sum()

        precision = divide_safely(correct, predicted)
        recall = divide_safely(correct, actual)
        f1 = divide_safely(2 * correct, actual + predicted)
        accuracy = correct.sum() / row_count
        chance = actual @ predicted / row_count**2
        auc = None
        if len(classes) == 2 and self.ranking_curve:
            auc = self.ranking_curve.compute_auc()
            # A pair in which either row has no prediction is ranked wrongly.
            auc = auc and auc * float(divide_safely(actual - unscored, actual).prod())
        mean_cost = baseline_cost = None
        if costs is not None:
            cost_matrix = build_cost_array(costs, classes)
            total_cost = (cost_matrix * confusion).sum() + cost_matrix.max(axis=1) @ unscored
            mean_cost = float(total_cost / row_count)
            baseline_cost = float((actual @ cost_matrix).min() / row_count)

        probability_scores = self._compute_probability_scores(confusion)
        return ClassificationScores(
            rows=to_python_counts(row_count),
            classes=list(classes),
            confusion=to_python_counts(confusion),
            unscored=to_python_counts(unscored),
            accuracy=float(accuracy),
            accuracy_interval=compute_wilson_interval(accuracy, row_count / self.design_effect),
            design_effect=self.design_effect,
            baseline=float(actual.max() / row_count),
            balanced_accuracy=float(recall[actual > 0].mean()),
            macro_f1=float(f1[actual + predicted > 0].mean()),
            kappa=float((accuracy - chance) / (1 - chance)) if chance < 1 else None,
            log_loss=probability_scores.log_loss,
            baseline_log_loss=probability_scores.baseline_log_loss,
            brier=probability_scores.brier,
            baseline_brier=probability_scores.baseline_brier,
            per_class={
                name: ClassScores(
                    rows=to_python_counts(actual[index]),
                    precision=float(precision[index]),
                    recall=float(recall[index]),
                    f1=float(f1[index]),
                )
                for index, name in enumerate(classes)
            },
            auc=auc,
            mean_cost=mean_cost,
            baseline_cost=baseline_cost,
        )

    def _with_probabilities(
        self, truth: Indices, weights: Vector, log_posteriors: Matrix, positive: int | None
    ) -> Metrics:
        roc_curve = None
        if positive is not None:
            log_odds = log_posteriors[positive] - log_posteriors[1 - positive]
            roc_curve = RocCurve.from_log_odds(log_odds, truth == positive, weights)
        is_known_class = truth < len(log_posteriors)
        probabilities = softmax(log_posteriors)
        true_probabilities = probabilities[truth * is_known_class, np.arange(len(truth))]
        true_probabilities = true_probabilities * is_known_class
        squared_norms = np.einsum("kn,kn->n", probabilities, probabilities)
        squared_errors = squared_norms - 2 * true_probabilities + 1
        loss = -weights @ np.log(np.maximum(true_probabilities, np.finfo(float).eps))
        return replace(
            self,
            loss=float(loss),
            squared_error=float(weights @ squared_errors),
            roc_curve=roc_curve,
        )

    def _compute_probability_scores(self, confusion: Matrix) -> _ProbabilityScores:
        scored_count = confusion.sum()
        if self.loss is None or not scored_count:
            return _ProbabilityScores()
        # With two classes, the Brier score is by convention that of one of them.
        brier_factor = 0.5 if len(confusion) <= 2 else 1.0
        brier = brier_factor * self.squared_error * self.weight_scale / float(scored_count)
        proportions = confusion.sum(axis=1)[confusion.any(axis=1)] / scored_count
        return _ProbabilityScores(
            log_loss=self.loss * self.weight_scale / float(scored_count),
            baseline_log_loss=float(abs(proportions @ np.log(proportions))),
            brier=max(brier, 0.0),
            baseline_brier=brier_factor * float(1 - proportions @ proportions),
        )


def build_cost_array(costs: CostsByName, classes: Sequence[str]) -> Matrix:
    """Return `costs` as a matrix of true class by predicted class."""
    return np.array(
        [[costs.get((true, other), true != other) for other in classes] for true in classes], float
    )


def compute_wilson_interval(proportion: float, row_count: float) -> list[float]:
    """Return the 95% Wilson score interval of a `proportion` of `row_count` rows."""
    center = proportion + _Z95**2 / (2 * row_count)
    variance = max(proportion * (1 - proportion), 0) / row_count
    margin = _Z95 * np.sqrt(variance + (_Z95 / (2 * row_count)) ** 2)
    bounds = np.array([center - margin, center + margin]) / (1 + _Z95**2 / row_count)
    return [float(bound) for bound in bounds.clip(0, 1)]


def _append_unscored_costs(costs: Matrix) -> Matrix:
    """Add a column for rows with no prediction, which cost as much as the worst error."""
    return np.column_stack([costs, costs.max(axis=1)])


def _merge_curves(left: RocCurve | None, right: RocCurve | None) -> RocCurve | None:
    return left and right and left + right
