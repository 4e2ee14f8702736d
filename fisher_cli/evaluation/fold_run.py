"""`CrossValidationRun`: one assignment of the rows to folds, with a model fitted without each."""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from fisher_cli.data.batch import Batch
from fisher_cli.dataset.dataset import SERIAL_WORKERS, Dataset
from fisher_cli.dataset.scanned_input import ScannedInput
from fisher_cli.evaluation.assessor import create_misclassified_note
from fisher_cli.evaluation.block_evaluator import BlockEvaluator, HeldOutPredictions, collect_blocks
from fisher_cli.evaluation.fold_models import FoldModel, FoldTrainer, predict_by_fold
from fisher_cli.evaluation.fold_moments import FoldMoments, select_training_rows
from fisher_cli.evaluation.splitting import SplitPlan
from fisher_cli.messages.formatting import format_names, pluralize, select_plural_form
from fisher_cli.messages.text import Option
from fisher_cli.messages.warnings import Message
from fisher_cli.model.labelled_moments import LabelledMoments
from fisher_cli.model.metrics import Metrics
from fisher_cli.model.priors import resolve_priors_and_costs
from fisher_cli.options import FitOptions, SplitOptions
from fisher_cli.records import Record, replace
from fisher_cli.stats.arrays import Vector
from fisher_cli.training.errors import NoInformativeFeaturesError
from fisher_cli.training.fit import fit_model, validate_and_resolve_priors
from fisher_cli.training.fit_warnings import emit_data_warnings, emit_fit_warnings
from fisher_cli.training.hyperparameters import build_hyperparameters
lazy from fisher_cli.evaluation.leave_one_out import LeaveOneOut

_FREQUENCY_WEIGHTS_NOTE = Message(
    "frequency-weights",
    t"A weight counts as that many observations, and one is left out at a time. If they are not "
    t"independent, give {Option('weight_type', 'sampling')}.",
)


class CrossValidator(Record, kw_only=True):
    """Everything that the runs of one cross-validation share."""

    scanned_input: ScannedInput
    split: SplitPlan
    split_options: SplitOptions
    fit_options: FitOptions
    threshold_log_odds: float | None = None  # of a numeric threshold; set by `run_first`

    def run_first(self, *, keeps_full_model: bool) -> CrossValidationRun:
        """Fit the folds of `split` in parallel, with the checks and warnings of `fit`.

        With `keeps_full_model`, the full moments are those that `fit` would compute.
        """
        rows = self.split.assign_folds(self.scanned_input, self.scanned_input.rows)
        fold_moments = self._compute_fold_moments(rows, None if keeps_full_model else False)
        full_moments = self._finalize_moments(fold_moments, validates=True)
        validator = self._resolve_options(full_moments, rows.with_workers(SERIAL_WORKERS))
        return validator._fit_folds(rows, fold_moments, full_moments)

    def run_again(self, rows: Dataset, seed: int) -> tuple[CrossValidationRun, Metrics]:
        """Cross-validate `rows` with folds from `seed`, on this thread and with no warnings."""
        split = self.split.resplit(self.scanned_input, rows, seed)
        validator = replace(self, split=split, split_options=replace(self.split_options, seed=seed))
        rows = split.assign_folds(self.scanned_input, rows.with_workers(SERIAL_WORKERS))
        fold_moments = validator._compute_fold_moments(rows, False)
        full_moments = validator._finalize_moments(fold_moments, validates=False)
        run = validator._fit_folds(rows, fold_moments, full_moments)
        return run, collect_blocks(rows.map(run.create_evaluator().evaluate_block)).metrics

    def _compute_fold_moments(self, rows: Dataset, default_by_class: bool | None) -> FoldMoments:
        fold_count = self.split.splitter.fold_count if self.split.splitter else 1
        by_class = self.fit_options.needs_class_scatters or default_by_class
        return FoldMoments.from_rows(self.scanned_input, rows, fold_count, by_class)

    def _finalize_moments(self, fold_moments: FoldMoments, *, validates: bool) -> LabelledMoments:
        labelled_moments = fold_moments.compute_full_moments(validates=validates)
        labelled_moments = self.scanned_input.finalize_moments(labelled_moments, self.split.group)
        return replace(labelled_moments, skipped=self.scanned_input.skipped)

    def _resolve_options(self, full_moments: LabelledMoments, rows: Dataset) -> CrossValidator:
        """Fit all rows for the checks and warnings, and carry its decisions over to the folds."""
        options = self.fit_options
        validate_and_resolve_priors(full_moments, options)
        check_options = replace(options, recall=None)
        if options.uses_search:  # each fold searches for itself
            check_options = replace(
                check_options.with_hyperparameters(), optimize=None, quadratic=False, stepwise=False
            )
        # Only a numeric threshold depends on the full model's shrinkage and calibration.
        threshold = None if isinstance(options.threshold, str) else options.threshold
        if threshold is None:
            check_options = replace(check_options, calibration="none")
        try:
            model, training_result = fit_model(
                full_moments,
                check_options,
                None if threshold is None else rows,
                self.split_options,
                SERIAL_WORKERS,
            )
        except NoInformativeFeaturesError:
            if options.is_stepwise:  # some folds may still select features
                return self
            raise

        if options.uses_search:
            emit_data_warnings(full_moments, model, training_result)
        else:
            emit_fit_warnings(full_moments, model, training_result, options, is_validation=True)
            # The folds stand for the full model, although each has fewer rows.
            if not build_hyperparameters(options).should_calibrate(model.diagnostics.has_few_units):
                options = replace(options, calibration="none")
        log_odds = None if threshold is None else model.classifier.threshold_to_log_odds(threshold)
        return replace(self, fit_options=options, threshold_log_odds=log_odds)

    def _fit_folds(
        self, rows: Dataset, fold_moments: FoldMoments, full_moments: LabelledMoments
    ) -> CrossValidationRun:
        trainer = FoldTrainer(
            full_moments=full_moments,
            priors_and_costs=resolve_priors_and_costs(
                self.fit_options, full_moments.classes, full_moments.moments.counts
            ),
            fit_options=self.fit_options,
            fold_options=self.split_options,
            threshold_log_odds=self.threshold_log_odds,
        )
        if self.split.splitter is None:
            return self._prepare_leave_one_out(trainer, rows, fold_moments)
        models = _fit_fold_models(trainer, rows, fold_moments)
        needs_uncalibrated = any(model.uncalibrated_predictor for model in models)

        def predict(batch: Batch) -> HeldOutPredictions:
            assert batch.folds is not None
            return predict_by_fold(
                batch,
                batch.folds,
                models.__getitem__,
                class_count=len(full_moments.classes),
                needs_uncalibrated=needs_uncalibrated,
            )

        return CrossValidationRun(
            validator=self,
            trainer=trainer,
            rows=rows,
            predict=predict,
            chosen_flags=[model.chosen_flags for model in models if model.chosen_flags is not None],
            notes=self._create_fold_notes(full_moments, fold_moments, models),
        )

    def _prepare_leave_one_out(
        self, trainer: FoldTrainer, rows: Dataset, fold_moments: FoldMoments
    ) -> CrossValidationRun:
        full_moments = trainer.full_moments
        moments = full_moments.moments
        is_singleton = np.isin(full_moments.classes, full_moments.singleton_classes)
        absent_counts = is_singleton * moments.with_effective_weights().counts
        notes = _create_absent_class_notes(full_moments.classes, absent_counts)
        weight_sums = moments.weight_sums
        has_counts = weight_sums.is_integer and moments.total_weight > weight_sums.row_count
        if has_counts and self.split.duplicates is None:
            notes.append(_FREQUENCY_WEIGHTS_NOTE)
        leave_one_out = LeaveOneOut.from_trainer(
            trainer,
            rows.with_workers(SERIAL_WORKERS),
            self.split.duplicates,
            has_incomplete_rows=fold_moments.incomplete_rows is not None,
        )
        return CrossValidationRun(
            validator=self,
            trainer=trainer,
            rows=rows,
            predict=leave_one_out.predict,
            chosen_flags=leave_one_out.chosen_flags,
            notes=notes,
        )

    def _create_fold_notes(
        self, full_moments: LabelledMoments, fold_moments: FoldMoments, models: Sequence[FoldModel]
    ) -> list[Message]:
        classes = full_moments.classes
        notes = []
        row_counts = full_moments.skipped.kept_by_class
        small_classes = [name for name in classes if row_counts[name] < len(models)]
        if small_classes and not self.split_options.loo:
            subject = select_plural_form(small_classes, "Class {} has", "Classes {} have")
            notes.append(Message("small-classes", f"{subject} fewer rows than there are folds."))

        is_known = np.array([np.isin(range(len(classes)), model.class_indices) for model in models])
        moments = full_moments.moments
        scale = moments.weight_sums.compute_kish_factor(moments.total_weight)
        absent_counts = (fold_moments.count_rows(classes) * ~is_known).sum(axis=0) * scale
        notes += _create_absent_class_notes(classes, absent_counts)

        if constant_count := sum(not model.predictor.encoder.columns for model in models):
            folds = pluralize(constant_count, "fold")
            text = f"In {folds} no feature was informative, so the priors decided."
            notes.append(Message("constant-fold-models", text))
        return notes


class CrossValidationRun(Record, kw_only=True):
    """The models of one assignment of the folds."""

    validator: CrossValidator  # with the options that the folds used
    trainer: FoldTrainer
    rows: Dataset  # with their folds
    predict: Callable[[Batch], HeldOutPredictions]  # each row by a model that has not seen it
    chosen_flags: list[str]  # by each fold's search; for leave-one-out, filled by `predict`
    notes: list[Message]  # on what the models cannot predict

    def create_evaluator(self) -> BlockEvaluator:
        """Return the evaluator of the held-out predictions of `rows`."""
        full_moments = self.trainer.full_moments
        return BlockEvaluator(
            classes=full_moments.classes,
            positive_index=self.trainer.priors_and_costs.positive_index,
            feature_count=len(full_moments.encoder.feature_keys),
            predict=self.predict,
        )


def _fit_fold_models(
    trainer: FoldTrainer, rows: Dataset, fold_moments: FoldMoments
) -> list[FoldModel]:
    def fit_fold(task: tuple[int, LabelledMoments]) -> FoldModel:
        fold, complement = task
        labelled_moments = fold_moments.add_incomplete_rows(complement, fold)
        return trainer.fit_fold(labelled_moments, select_training_rows(rows, fold))

    fold_count = len(fold_moments.by_fold)
    is_slow = trainer.fit_options.uses_search or fold_moments.incomplete_rows is not None
    report_progress = (rows.workers if is_slow else SERIAL_WORKERS).report_progress
    status = f"Fitting {fold_count:,} folds"
    report_progress(status, 0)
    models: list[FoldModel] = []
    for model in rows.workers.map(fit_fold, enumerate(fold_moments.iter_complements())):
        models.append(model)
        report_progress(status, len(models) / fold_count)
    return models


def _create_absent_class_notes(classes: Sequence[str], row_counts: Vector) -> list[Message]:
    """Return any note on the `row_counts` test rows, by class, that no training row matches."""
    if not row_counts.any():
        return []
    names = format_names(list(compress(classes, row_counts)))
    description = f"whose class ({names}) was absent from the training rows"
    return [create_misclassified_note("class-absent-from-fold", row_counts.sum(), description)]
