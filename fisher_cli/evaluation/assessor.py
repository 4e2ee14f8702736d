"""Turning `Metrics` into an `Assessment`: the scores, and whether they beat the baseline."""

from collections.abc import Sequence

import numpy as np

from fisher_cli.data.batch import find_indices
from fisher_cli.evaluation.results import Assessment, CutoffTable, Objective, OperatingPoint
from fisher_cli.messages.formatting import pluralize
from fisher_cli.messages.text import Text
from fisher_cli.messages.warnings import Message, emit_message
from fisher_cli.model.metrics import CostsByName, Metrics, build_cost_array
from fisher_cli.model.scores import ClassificationScores
from fisher_cli.records import Record
from fisher_cli.stats.roc import RocCurve
from fisher_cli.stats.solver import PriorsAndCosts

# Completes "rows that ...", for the rows that imputation cannot score.
NO_FEATURES_CAUSE = "had none of the model's features"
# The table of other cut-offs has a row for each of these.
_TARGET_RECALLS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


class Assessor(Record, kw_only=True):
    """What is known of the model and the method, besides the counts of predictions."""

    method: str
    label: str
    classes: Sequence[str]  # those of `priors_and_costs`
    priors_and_costs: PriorsAndCosts
    unscored_cause: Text  # completes "rows that ..."
    notes: Sequence[Message] = ()
    is_bayes_rule: bool = True  # False if the decisions may not follow from the priors and costs
    has_proportional_priors: bool = True
    can_calibrate: bool = False  # whether `calibration="always"` would change the model

    def compute_scores(self, metrics: Metrics) -> ClassificationScores:
        """Return the scores of `metrics` under the costs."""
        return metrics.compute_scores(self._get_costs())

    def assess(self, metrics: Metrics) -> Assessment:
        """Return the assessment of `metrics`, and emit its notes as warnings."""
        scores = self.compute_scores(metrics)
        notes = list(self.notes)
        if unscored_count := sum(scores.unscored):
            description = t"that {self.unscored_cause}"
            notes.append(create_misclassified_note("unscored-rows", unscored_count, description))
        for note in notes:
            emit_message(note)

        is_binary = len(scores.classes) == 2
        cutoffs = None
        if is_binary and self._cutoff_class is not None and metrics.roc_curve:
            cutoffs = self._tabulate_cutoffs(metrics.roc_curve, self._cutoff_class)
        objective, beats_baseline = self._compare_with_baseline(metrics, scores)
        is_calibratable = self.can_calibrate and self.has_proportional_priors
        return Assessment(
            method=self.method,
            label=self.label,
            scores=scores,
            positive_class=self.classes[self.priors_and_costs.positive_index]
            if is_binary
            else None,
            objective=objective,
            beats_baseline=beats_baseline,
            needs_calibration=is_calibratable and _is_miscalibrated(metrics, scores),
            cutoffs=cutoffs,
            notes=notes,
            roc_curve=metrics.roc_curve,
            ranking_curve=metrics.ranking_curve,
            has_sampling_weights=not metrics.weights.is_integer,
        )

    @property
    def _cutoff_class(self) -> int | None:
        """The class that the option `cutoff` or `recall` names."""
        class_and_value = self.priors_and_costs.cutoff or self.priors_and_costs.recall
        return class_and_value[0] if class_and_value else None

    def _get_costs(self) -> CostsByName | None:
        if (costs := self.priors_and_costs.costs) is None:
            return None
        return {
            (self.classes[true], self.classes[predicted]): float(cost)
            for (true, predicted), cost in np.ndenumerate(costs)
        }

    def _tabulate_cutoffs(self, curve: RocCurve, class_index: int) -> CutoffTable:
        false_negative_cost = false_positive_cost = 1
        if (costs := self.priors_and_costs.costs) is not None:
            costs_by_class = costs.sum(axis=1).tolist()
            false_negative_cost = costs_by_class[class_index]
            false_positive_cost = costs_by_class[1 - class_index]
        if class_index != self.priors_and_costs.positive_index:
            curve = curve.with_classes_swapped()
        negatives, positives = curve.weights.sum(axis=1).tolist()
        if not (positives and negatives):
            return CutoffTable(self.classes[class_index], [])

        points = []
        for cutoff in dict.fromkeys(map(curve.find_cutoff, _TARGET_RECALLS)):
            false_positives, true_positives = curve.sum_weights_above(cutoff)
            false_negatives = positives - true_positives
            cost = false_negative_cost * false_negatives + false_positive_cost * false_positives
            point = OperatingPoint(
                cutoff=cutoff,
                recall=true_positives / positives,
                precision=true_positives / (true_positives + false_positives or 1),
                false_positive_rate=false_positives / negatives,
                mean_cost=cost / (positives + negatives),
            )
            points.append(point)
        return CutoffTable(self.classes[class_index], points)

    def _compare_with_baseline(
        self, metrics: Metrics, scores: ClassificationScores
    ) -> tuple[Objective, bool]:
        """Return the model's objective, and whether it beats every constant answer in that."""
        classes = tuple(scores.classes)
        # A class that the model lacks has the index -1, and so the prior 0.
        priors = np.append(self.priors_and_costs.priors, 0)[find_indices(classes, self.classes)]
        is_bayes_rule = self.is_bayes_rule and self._cutoff_class is None
        if (costs := self._get_costs()) is not None:
            if not is_bayes_rule:
                priors = metrics.reindex_counts(classes).sum(axis=1)
            cost_matrix = build_cost_array(costs, classes)
            return "cost", metrics.is_better_than_baseline(classes, priors, cost_matrix)
        if not is_bayes_rule:
            if not scores.has_significant_accuracy and _has_significant_balanced_accuracy(metrics):
                return "balanced_accuracy", True
            return "accuracy", scores.has_significant_accuracy
        if self.has_proportional_priors:
            return "accuracy", scores.has_significant_accuracy
        beats_baseline = metrics.is_better_than_baseline(classes, priors, 1 - np.eye(len(classes)))
        if np.ptp(self.priors_and_costs.priors) < 1e-9:
            return "balanced_accuracy", beats_baseline
        return "accuracy_under_priors", beats_baseline


def create_misclassified_note(code: str, row_count: float, description: Text) -> Message:
    """Return the note that `row_count` rows, which `description` identifies, count as errors."""
    return Message(code, t"Counted as misclassified: {pluralize(row_count, 'row')} {description}.")


def _has_significant_balanced_accuracy(metrics: Metrics) -> bool:
    class_count = len(metrics.classes)
    equal_priors = np.ones(class_count)
    return metrics.is_better_than_baseline(metrics.classes, equal_priors, 1 - np.eye(class_count))


def _is_miscalibrated(metrics: Metrics, scores: ClassificationScores) -> bool:
    """Return whether a model that ranks the rows still has a worse log loss than a constant."""
    if scores.log_loss is None or scores.baseline_log_loss is None:
        return False
    if scores.log_loss <= scores.baseline_log_loss:
        return False
    return scores.has_significant_auc or _has_significant_balanced_accuracy(metrics)
