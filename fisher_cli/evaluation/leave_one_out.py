"""Leave-one-out predictions: by a rank-one downdate where that is exact, and else by refitting."""

from contextlib import suppress
from functools import partial

import numpy as np

from fisher_cli.data.batch import Batch
from fisher_cli.dataset.dataset import Dataset
from fisher_cli.dataset.imputation import recompute_moments
from fisher_cli.evaluation.block_evaluator import HeldOutPredictions
from fisher_cli.evaluation.fold_models import FoldModel, FoldTrainer, predict_by_fold
from fisher_cli.model.labelled_moments import LabelledMoments
from fisher_cli.model.row_hashes import hash_rows
from fisher_cli.records import Record, field, replace
from fisher_cli.sampling.splitters import StratifiedKFold
from fisher_cli.stats.arrays import Indices, Mask, Vector
from fisher_cli.stats.classifier import UNCALIBRATED, Predictions
from fisher_cli.stats.leave_one_out import can_downdate, compute_downdated_log_likelihoods
from fisher_cli.stats.solver import Solution
from fisher_cli.training.errors import NoInformativeFeaturesError
from fisher_cli.training.hyperparameters import is_plain_lda
from fisher_cli.training.trainer import Trainer


class LeaveOneOut(Record, kw_only=True):
    """Predicts each row without it and its duplicates. Of a frequency weight, 1 is left out."""

    trainer: FoldTrainer
    rows: Dataset
    solution: Solution | None  # of all rows; None unless a downdate can replace refitting
    duplicates: StratifiedKFold | None  # None if each row is a sampling unit
    has_incomplete_rows: bool
    chosen_flags: list[str] = field(default_factory=list)  # by each row's search, so far

    @classmethod
    def from_trainer(
        cls,
        trainer: FoldTrainer,
        rows: Dataset,
        duplicates: StratifiedKFold | None,
        *,
        has_incomplete_rows: bool,
    ) -> LeaveOneOut:
        """Fit all `rows`. Unless they are too few, the calibration of that fit serves each row."""
        options = trainer.fit_options
        downdatable_solution = None
        if not (options.uses_search or options.recall):
            with suppress(NoInformativeFeaturesError):
                training_result = Trainer(
                    trainer.full_moments, trainer.priors_and_costs, rows, trainer.fold_options
                ).train(options)
                solution = training_result.solution
                assert isinstance(solution, Solution)
                if not solution.has_too_few_rows:
                    trainer = replace(
                        trainer, shared_calibration=training_result.classifier.calibration
                    )
                if is_plain_lda(options) and not has_incomplete_rows and can_downdate(solution):
                    downdatable_solution = solution
        return cls(
            trainer=trainer,
            rows=rows,
            solution=downdatable_solution,
            duplicates=duplicates,
            has_incomplete_rows=has_incomplete_rows,
        )

    def predict(self, batch: Batch) -> HeldOutPredictions:
        """Predict each row of `batch` by a model of all the other rows."""
        assert batch.labels is not None
        full_moments = self.trainer.full_moments
        class_count = len(full_moments.classes)
        labels = batch.labels.get_codes_for(full_moments.classes)
        weights = np.ones(len(batch))
        if batch.weights is not None and not full_moments.moments.weight_sums.is_integer:
            weights = batch.weights
        duplicate_weights = np.zeros(len(batch))
        if self.duplicates is not None:
            duplicate_weights = self.duplicates.get_duplicate_weights(batch)
            weights = np.maximum(weights, duplicate_weights)
        predictions, is_downdated = self._predict_by_downdate(batch, labels, weights)

        def refit_without(row: int) -> FoldModel:
            model = self._fit_other_rows(
                batch.take(slice(row, row + 1)),
                labels[row],
                weights[row],
                drops_duplicates=bool(duplicate_weights[row]),
            )
            if model.chosen_flags is not None:
                self.chosen_flags.append(model.chosen_flags)
            return model

        # With one calibration for all rows, the calibrated log odds rank them just as well.
        needs_uncalibrated = self.trainer.shared_calibration is None and class_count == 2
        remaining_rows = np.flatnonzero(~is_downdated)
        refitted, refitted_uncalibrated_logs = predict_by_fold(
            batch.take(remaining_rows),
            np.arange(len(remaining_rows)),
            lambda fold: refit_without(int(remaining_rows[fold])),
            class_count=class_count,
            needs_uncalibrated=needs_uncalibrated,
        )
        predictions.classes[remaining_rows] = refitted.classes
        predictions.log_posteriors[:, remaining_rows] = refitted.log_posteriors
        if refitted_uncalibrated_logs is None:
            return HeldOutPredictions(predictions)
        uncalibrated_logs = predictions.log_posteriors.copy()
        uncalibrated_logs[:, remaining_rows] = refitted_uncalibrated_logs
        return HeldOutPredictions(predictions, uncalibrated_logs)

    def _predict_by_downdate(
        self, batch: Batch, labels: Indices, weights: Vector
    ) -> tuple[Predictions, Mask]:
        """Return predictions for all rows, and the mask of the rows for which they are valid."""
        full_moments = self.trainer.full_moments
        if self.solution is None:
            log_posteriors = np.empty((len(full_moments.classes), len(batch)))
            predictions = Predictions(np.empty(len(batch), np.intp), log_posteriors)
            return predictions, np.zeros(len(batch), bool)
        encoder, _ = full_moments.model_features
        x = encoder.transform(encoder.select_columns(batch, full_moments.encoder))
        moments = full_moments.moments
        scale = moments.weight_sums.compute_kish_factor(moments.total_weight)
        log_likelihoods, is_valid = compute_downdated_log_likelihoods(
            self.solution, x, labels, weights * scale
        )
        # The threshold on w·x is that of all rows, so only the posteriors may decide.
        classifier = self.trainer.priors_and_costs.create_constant_classifier()
        classifier = classifier.with_calibration(self.trainer.shared_calibration or UNCALIBRATED)
        predictions = classifier.predict(x, classifier.apply_priors(log_likelihoods))
        return predictions, is_valid & ~_find_rows_with_rare_levels(full_moments, batch)

    def _fit_other_rows(
        self, row: Batch, label: int, weight: float, *, drops_duplicates: bool
    ) -> FoldModel:
        full_moments = self.trainer.full_moments
        other_rows = Dataset.from_loader(
            partial(self._select_other_rows, row, weight, drops_duplicates=drops_duplicates)
        )
        if self.has_incomplete_rows:
            labelled_moments = recompute_moments(full_moments, other_rows, full_moments.by_class)
        else:
            x = full_moments.encoder.transform(row)[0]
            moments = full_moments.moments.without_row(x, label, weight)
            labelled_moments = replace(full_moments, moments=moments)
        return self.trainer.fit_fold(labelled_moments, other_rows)

    def _select_other_rows(self, row: Batch, weight: float, *, drops_duplicates: bool) -> Batch:
        """Return all rows but `row` and its duplicates, or else with `weight` taken from it."""
        rows = self.rows.materialize()
        encoder = self.trainer.full_moments.encoder
        assert rows.labels is not None and row.labels is not None
        is_equal = hash_rows(rows, encoder) == hash_rows(row, encoder)
        is_equal &= rows.labels.get_codes_for(row.labels.get_observed_levels()) == 0
        if drops_duplicates:
            return rows.filter_rows(~is_equal)
        if rows.weights is None:
            return rows.take(np.delete(np.arange(len(rows)), is_equal.argmax()))
        weights = rows.weights.copy()
        weights[(is_equal & (weights == row.weights)).argmax()] -= weight
        return replace(rows, weights=weights).filter_rows(weights > 0)


def _find_rows_with_rare_levels(labelled_moments: LabelledMoments, batch: Batch) -> Mask:
    """Return the rows without which a level has one row or none, and so is no feature."""
    is_rare = np.zeros(len(batch), bool)
    level_counts = labelled_moments.compute_level_counts()
    for column, categorical in zip(
        labelled_moments.encoder.text_columns, batch.categoricals, strict=True
    ):
        counts = np.array([level_counts[column.name][level] for level in column.dummies])
        is_rare |= counts[column.encode_levels(categorical)] <= 2
    return is_rare
