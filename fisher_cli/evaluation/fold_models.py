"""Fitting a model to the training rows of one fold, and predicting that fold's test rows."""

from collections.abc import Callable

import numpy as np

from fisher_cli.data.batch import Batch, find_indices
from fisher_cli.dataset.dataset import Dataset
from fisher_cli.evaluation.block_evaluator import HeldOutPredictions
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.model.labelled_moments import LabelledMoments
from fisher_cli.model.predictor import Predictor
from fisher_cli.options import FitOptions, FoldOptions
from fisher_cli.records import Record, replace
from fisher_cli.stats.arrays import Indices, Matrix
from fisher_cli.stats.calibration import Calibration
from fisher_cli.stats.classifier import UNCALIBRATED, Predictions
from fisher_cli.stats.cross_validation import cross_val_predict
from fisher_cli.stats.solver import PriorsAndCosts
from fisher_cli.training.errors import NoInformativeFeaturesError
from fisher_cli.training.trainer import Trainer


class FoldModel(Record, kw_only=True):
    """A model that may know only some of the classes, levels and columns of the full input."""

    predictor: Predictor
    class_indices: Indices  # of its classes, among all `class_count`
    class_count: int
    chosen_flags: str | None = None  # if a search chose this model
    uncalibrated_predictor: Predictor | None = None  # for two classes, if it differs

    def predict(self, batch: Batch) -> HeldOutPredictions:
        """Predict `batch`, with a log posterior of −∞ for each class that the model lacks."""
        x = self.predictor.encode(batch)
        classes, log_posteriors = self.predictor.predict(x)
        if len(self.class_indices) < self.class_count:
            classes = np.append(self.class_indices, -1)[classes]
            known_log_posteriors = log_posteriors
            log_posteriors = np.full((self.class_count, len(batch)), -np.inf)
            log_posteriors[self.class_indices] = known_log_posteriors
        predictions = Predictions(classes, log_posteriors)
        if self.uncalibrated_predictor is None:
            return HeldOutPredictions(predictions)
        return HeldOutPredictions(
            predictions, self.uncalibrated_predictor.predict(x).log_posteriors
        )


class FoldTrainer(Record, kw_only=True):
    """Fits parts of the input as `fit` would, except that the priors stay those of all rows."""

    full_moments: LabelledMoments
    priors_and_costs: PriorsAndCosts
    fit_options: FitOptions
    fold_options: FoldOptions
    # w differs from fold to fold, so a numeric threshold is carried over as log odds.
    threshold_log_odds: float | None
    shared_calibration: Calibration | None = None  # if given, no fold fits its own

    def fit_fold(self, labelled_moments: LabelledMoments, rows: Dataset) -> FoldModel:
        """Fit the training `rows` of a fold, whose moments are `labelled_moments`."""
        full_moments = self.full_moments
        labelled_moments = replace(
            labelled_moments.drop_unused_levels(),
            unit_fractions=full_moments.unit_fractions,
            saved_options=replace(
                labelled_moments.saved_options, trust=full_moments.saved_options.trust
            ),
        )
        class_count = len(full_moments.classes)
        class_indices = find_indices(
            labelled_moments.classes or full_moments.classes, full_moments.classes
        )
        priors_and_costs = self.priors_and_costs.select_classes(class_indices)
        calibration = (
            self.shared_calibration if labelled_moments.classes == full_moments.classes else None
        )
        options = self.fit_options
        if calibration is not None:
            options = replace(options, calibration="none")
        try:
            training_result = Trainer(
                labelled_moments, priors_and_costs, rows, self.fold_options
            ).train(options)
        except NoInformativeFeaturesError:
            classifier = priors_and_costs.create_constant_classifier()
            predictor = Predictor(
                FeatureEncoder(()), classifier, input_encoder=full_moments.encoder
            )
            return FoldModel(
                predictor=predictor, class_indices=class_indices, class_count=class_count
            )

        classifier = training_result.classifier
        if calibration is not None:
            classifier = classifier.with_calibration(calibration)
        if self.threshold_log_odds is not None:
            threshold = classifier.log_odds_to_threshold(self.threshold_log_odds)
            classifier = classifier.with_threshold(threshold)
        imputer = None
        if full_moments.saved_options.imputes:
            imputer = training_result.compute_diagnostics().create_imputer(classifier)
        predictor = Predictor(training_result.encoder, classifier, imputer, full_moments.encoder)
        uncalibrated_predictor = None
        if class_count == 2 and not classifier.calibration.is_identity:
            uncalibrated = replace(classifier, calibration=UNCALIBRATED)
            uncalibrated_predictor = predictor.with_classifier(uncalibrated)
        return FoldModel(
            predictor=predictor,
            class_indices=class_indices,
            class_count=class_count,
            chosen_flags=training_result.search_result and training_result.search_result.flags,
            uncalibrated_predictor=uncalibrated_predictor,
        )


def predict_by_fold(
    batch: Batch,
    folds: Indices,
    get_model: Callable[[int], FoldModel],
    *,
    class_count: int,
    needs_uncalibrated: bool,
) -> HeldOutPredictions:
    """Predict each row of `batch` by the model that `get_model` gives for its entry in `folds`."""

    def predict_fold(fold: int, row_indices: Indices) -> tuple[Indices | Matrix, ...]:
        predictions, uncalibrated_logs = get_model(fold).predict(batch.take(row_indices))
        if not needs_uncalibrated:
            return predictions
        if uncalibrated_logs is None:
            uncalibrated_logs = predictions.log_posteriors
        return *predictions, uncalibrated_logs

    if not len(batch):
        no_logs = np.empty((class_count, 0))
        no_predictions = Predictions(np.empty(0, np.intp), no_logs)
        return HeldOutPredictions(no_predictions, no_logs if needs_uncalibrated else None)
    classes, log_posteriors, *uncalibrated_logs = cross_val_predict(predict_fold, folds)
    return HeldOutPredictions(Predictions(classes, log_posteriors), *uncalibrated_logs)
