"""Scoring a candidate model by its log likelihoods for held-out rows."""

import numpy as np

from fisher_cli.messages.text import Option
from fisher_cli.model.metrics import Metrics
from fisher_cli.model.search_result import to_loss
from fisher_cli.options import FitOptions
from fisher_cli.records import Record, replace
from fisher_cli.stats.arrays import Indices, Mask, Matrix
from fisher_cli.stats.calibration import Calibration
from fisher_cli.stats.classifier import UNCALIBRATED, Predictions
from fisher_cli.stats.solver import PriorsAndCosts
from fisher_cli.training.rows_in_folds import RowsInFolds

# With fewer rows, the jackknife often gives a standard error of 0.
_MIN_HELD_OUT_ROWS = 10


def compute_score(
    metrics: Metrics, metric: str, classes: tuple[str, ...], priors_and_costs: PriorsAndCosts
) -> float:
    """Return the value of `metric`, which is "cost" or the name of a score in `metrics`."""
    if metric == "cost":
        return metrics.compute_expected_cost(
            classes, priors_and_costs.priors, priors_and_costs.costs
        )
    return metrics.compute_scores(None).get_score(metric, Option("optimize"))


class Trial(Record):
    """The cross-validation of one candidate model.

    Attributes
    ----------
    options : those that select the candidate.
    score : the value of the metric that is optimised.
    loss : `score`, with the sign that makes lower better.
    log_loss : the mean negative log probability of the true class.
    predictions : for the held-out rows.
    """

    options: FitOptions
    score: float
    loss: float
    log_loss: float
    predictions: Predictions

    @property
    def sort_key(self) -> tuple[float, float]:
        """A key that is lower for a better trial. Error counts often tie, so `log_loss` follows."""
        return round(self.loss, 12), round(self.log_loss, 9)


class SelectionCriterion(Record):
    """Compares candidate models by `metric` on the held-out rows of `sample`."""

    metric: str
    sample: RowsInFolds
    priors_and_costs: PriorsAndCosts

    def evaluate_candidate(
        self,
        options: FitOptions,
        log_likelihoods: Matrix,
        predicted: Indices | None = None,
        calibration: Calibration = UNCALIBRATED,
    ) -> Trial:
        """Score the candidate of `options`.

        Parameters
        ----------
        options
            Those that select the candidate.
        log_likelihoods : of shape (n_classes, n_held_out_rows)
            The log likelihood of each held-out row under each class.
        predicted : of shape (n_held_out_rows,)
            Or None to predict from the posteriors.
        calibration
            Applied to `log_likelihoods`.
        """
        classifier = self.priors_and_costs.create_constant_classifier()
        classifier = classifier.with_calibration(calibration)
        log_posteriors = classifier.apply_priors(log_likelihoods.copy())
        if predicted is None:
            predictions = self._predict_classes(log_posteriors)
        else:
            predictions = Predictions(predicted, log_posteriors)
        metrics = self._compute_metrics(predictions, np.arange(log_posteriors.shape[1]))
        score = self._compute_score(metrics)
        return Trial(
            options=options,
            score=score,
            loss=to_loss(score, self.metric),
            log_loss=(metrics.loss or 0) / metrics.counts.sum(),
            predictions=predictions,
        )

    def rescore_trial(self, trial: Trial) -> Trial:
        """Return `trial`, which may be of another criterion, with its score in `metric`."""
        row_indices = np.arange(len(trial.predictions.classes))
        score = self._compute_score(self._compute_metrics(trial.predictions, row_indices))
        return replace(trial, score=score, loss=to_loss(score, self.metric))

    def is_significantly_worse(self, trial: Trial, baseline: Trial, margin: float) -> bool:
        """Return whether `baseline` is better by over `margin` jackknife standard errors."""
        if baseline.sort_key[0] >= trial.sort_key[0]:
            return False
        inner_folds = self.sample.inner_folds
        blocks = self.sample.blocks[inner_folds.held_out_indices]
        labels = inner_folds.held_out_labels
        if inner_folds.held_out_weights.sum() < _MIN_HELD_OUT_ROWS:
            return False
        differences = [
            self._score_subset(trial, is_included) - self._score_subset(baseline, is_included)
            for is_included in (blocks != block for block in np.unique(blocks))
            if np.ptp(labels[is_included])  # a single class has no AUC or kappa
        ]
        if len(differences) < 2:
            return False
        standard_error = np.sqrt((len(differences) - 1) * np.var(differences))
        return bool(trial.loss - baseline.loss > margin * standard_error + 1e-12)

    def _predict_classes(
        self, log_posteriors: Matrix, is_included: Mask | bool = True
    ) -> Predictions:
        """Predict every row. The cut-off for a recall is chosen on the included rows alone."""
        classifier = self.priors_and_costs.create_constant_classifier()
        if recall := self.priors_and_costs.recall:
            cutoff = self.sample.find_cutoff(log_posteriors, *recall, is_included=is_included)
            classifier = replace(classifier, cutoff=cutoff)
        return classifier.predict(np.empty((log_posteriors.shape[1], 0)), log_posteriors)

    def _score_subset(self, trial: Trial, is_included: Mask) -> float:
        predictions = trial.predictions
        if self.priors_and_costs.recall:  # its cut-off accounts for most of the variance
            predictions = self._predict_classes(predictions.log_posteriors, is_included)
        return self._compute_score(self._compute_metrics(predictions, np.flatnonzero(is_included)))

    def _compute_metrics(self, predictions: Predictions, row_indices: Indices) -> Metrics:
        inner_folds = self.sample.inner_folds
        classes = self.sample.labelled_moments.classes
        labels = inner_folds.held_out_labels[row_indices]
        predicted = predictions.classes[row_indices]
        weights = inner_folds.held_out_weights[row_indices]
        log_posteriors = predictions.log_posteriors.take(row_indices, axis=1)
        ranked_index = self.priors_and_costs.positive_index if self.metric == "auc" else None
        return Metrics.from_predictions(
            classes, labels, predicted, weights, log_posteriors, ranked_index
        )

    def _compute_score(self, metrics: Metrics) -> float:
        classes = self.sample.labelled_moments.classes
        return compute_score(metrics, self.metric, classes, self.priors_and_costs)
