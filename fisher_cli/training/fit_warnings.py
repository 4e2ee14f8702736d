"""The warnings about a model that has just been fitted."""

import math
from itertools import compress

import numpy as np

from fisher_cli.messages.formatting import format_names, pluralize, quote_text, select_plural_form
from fisher_cli.messages.text import Option, OptionList, Text
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.labelled_moments import LabelledMoments
from fisher_cli.names import group_equal_numbers, quote_class_name
from fisher_cli.options import FitOptions
from fisher_cli.stats.arrays import Mask
from fisher_cli.stats.hyperparameters import Shrinkage
from fisher_cli.stats.moments import Moments
from fisher_cli.stats.pooled import PooledCovariance
from fisher_cli.stats.quadratic import QuadraticDiscriminant
from fisher_cli.stats.solver import Solution
from fisher_cli.stats.stepwise import F_TO_ENTER, get_max_step_count
from fisher_cli.training.trainer import TrainingResult


def emit_fit_warnings(
    labelled_moments: LabelledMoments,
    model: FittedModel,
    training_result: TrainingResult,
    options: FitOptions,
    is_validation: bool = False,
) -> None:
    """Warn about the features of `model`, and about how they were selected and regularised.

    With `is_validation`, each fold chooses its own shrinkage, so no value is reported.
    """
    emit_data_warnings(training_result.labelled_moments, model, training_result)
    if training_result.options.added_steps and model.encoder.row_steps:
        _warn_added_row_steps(model.encoder)
    solution = training_result.solution
    if not isinstance(solution, Solution):
        return
    _warn_component_limit(solution, training_result.options)
    if not options.uses_search:
        _warn_stepwise_limit(labelled_moments, solution, options.max_features)
    is_shrinkage_searched = "shrinkage" in options.grid or options.auto
    requested_shrinkage = "auto" if is_shrinkage_searched else options.shrinkage
    _warn_pooled_covariance(
        model, solution.pooled, requested_shrinkage, is_validation=is_validation
    )
    _warn_class_covariances(model, solution, requested_shrinkage)


def emit_data_warnings(
    labelled_moments: LabelledMoments, model: FittedModel, training_result: TrainingResult
) -> None:
    """Warn about suspicious classes and levels, and about degenerate features."""
    _warn_suspicious_classes(labelled_moments)
    _warn_suspicious_levels(labelled_moments)
    _warn_redundant_features(labelled_moments, model, training_result.solution)
    _warn_label_leakage(model)


def emit_search_warnings(options: FitOptions) -> None:
    """Warn if `options` exclude kernel models from an automatic search."""
    if options.auto and (option := options.reduction_option):
        emit_warning(
            "kernel-not-searched",
            t"{Option('auto', True)} skips kernel models with {option}, because a kernel uses "
            t"every feature.",
        )


def emit_model_warnings(model: FittedModel, options: FitOptions, from_moments: bool) -> None:
    """Warn about what matters when `model` is used or shared.

    `from_moments` says that it was fitted to moments files, and not to rows.
    """
    if model.kernel:
        training_rows = pluralize(len(model.kernel.landmarks), "training row")
        emit_warning(
            "model-contains-rows",
            f"The model holds {training_rows}, as its landmarks. Keep it as private as the data.",
        )
    if options.calibration == "auto" and model.is_overconfident:
        cause = "No rows could be held out"
        remedy = ""
        if from_moments:
            cause = "Moments files have no rows to hold out"
            remedy = " Fit from the CSV files to correct that."
        emit_warning(
            "overconfident-probabilities",
            f"{cause}, so with only {describe_sample_size(model)} the probabilities are "
            f"overconfident.{remedy}",
        )
    _warn_unreachable_classes(model)


def describe_sample_size(model: FittedModel) -> str:
    """Return the number of rows or, if they are not independent, of sampling units."""
    unit_counts = model.diagnostics.unit_counts
    if unit_counts is None:
        return pluralize(model.classifier.counts.sum(), "row")
    return pluralize(round(unit_counts.sum()), "sampling unit")


def _warn_unreachable_classes(model: FittedModel) -> None:
    """Warn of each class that is not predicted even at its highest calibrated probability."""
    calibration = model.classifier.calibration
    if not calibration.smoothing:
        return
    costs = model.classifier.implied_costs
    if costs is None and calibration.background is None:
        return
    n_classes = len(model.classes)
    expected_costs = calibration.smooth_costs(1 - np.eye(n_classes) if costs is None else costs)
    is_unreachable = expected_costs.argmin(axis=1) != np.arange(n_classes)
    if names := list(compress(model.classes, is_unreachable)):
        ceilings = 1 - calibration.smoothing + calibration.get_floors(n_classes)[is_unreachable]
        subject = select_plural_form(names, "Class {}", "Classes {}")
        emit_warning(
            "unreachable-classes",
            f"{subject} will never be predicted: a calibrated probability of at most "
            f"{ceilings.max():.3g} is too low for the cut-off or the costs.",
        )


def _warn_suspicious_classes(labelled_moments: LabelledMoments) -> None:
    if names := labelled_moments.singleton_classes:
        problem = select_plural_form(
            names, "Class {} has only one row", "Classes {} have only one row each"
        )
        option = Option("exclude_classes", ",".join(map(quote_class_name, names[:20])))
        emit_warning(
            "singleton-classes",
            t"{problem}. Check the label for a typing error. To exclude rows that belong to no "
            t"class, such as controls, add: {OptionList((option,))}",
        )
    for group in group_equal_numbers(labelled_moments.classes)[:5]:
        emit_warning(
            "similar-classes",
            f"Classes {format_names(group)} look alike, but are treated as distinct.",
        )


def _warn_suspicious_levels(labelled_moments: LabelledMoments) -> None:
    if rare_features := labelled_moments.rare_features:
        emit_warning(
            "rare-levels",
            f"Levels that occur in only one row have coefficient 0: {format_names(rare_features)}.",
        )
    text_columns = labelled_moments.encoder.text_columns
    for column in text_columns:
        for group in group_equal_numbers(column.dummies)[:3]:
            emit_warning(
                "similar-levels",
                f"Levels {format_names(group)} of {quote_text(column.name)} look alike, but are "
                "treated as distinct.",
            )
    names = [column.name for column in text_columns if "NA" in column.dummies]
    if names and "" not in labelled_moments.na:
        emit_warning(
            "na-level",
            t"'NA' counts as a level of {format_names(names)}. If it is a missing value, give "
            t"{Option('na', 'NA')}.",
        )


def _warn_redundant_features(
    labelled_moments: LabelledMoments, model: FittedModel, solution: Solution | Moments
) -> None:
    collinear_names = []
    if not isinstance(solution, Solution):
        is_constant = solution.compute_total_std() == 0
    elif solution.components.basis is not None:
        is_constant = solution.moments.compute_total_std() == 0
    else:
        is_constant = solution.pooled.is_constant
        is_collinear = solution.pooled.is_collinear
        if model.encoder.row_steps:  # which make the numeric features dependent by design
            is_collinear = is_collinear & ~model.encoder.is_numeric
        collinear_names = _get_feature_names(model, is_collinear)
    constant_names = [
        *(
            column.name
            for column in labelled_moments.encoder.text_columns
            if len(column.dummies) == 1
        ),
        *sorted(labelled_moments.constant_values or ()),
        *_get_feature_names(model, is_constant),
    ]
    if constant_names:
        emit_warning(
            "constant-features", f"Constant, so given no weight: {format_names(constant_names)}."
        )
    if collinear_names:
        emit_warning(
            "collinear-features",
            "Linearly dependent features, whose coefficients are not unique: "
            f"{format_names(collinear_names)}.",
        )


def _warn_label_leakage(model: FittedModel) -> None:
    is_separating = model.diagnostics.is_separating
    within_std = model.diagnostics.within_std
    clauses = []
    if names := _get_feature_names(model, is_separating & (within_std == 0)):
        clauses.append(select_plural_form(names, "{} separates", "{} each separate"))
    if names := _get_feature_names(model, is_separating & (within_std > 0)):
        clauses.append(f"a combination of {format_names(names)} separates")
    for clause in clauses:
        emit_warning(
            "label-leakage",
            t"Possible leakage: {clause} classes perfectly, with no within-class variance. Use "
            t"{Option('exclude')} for any column that is derived from the label.",
        )


def _get_feature_names(model: FittedModel, is_selected: Mask) -> list[str]:
    return list(compress(model.encoder.feature_names, is_selected))


def _warn_added_row_steps(encoder: FeatureEncoder) -> None:
    emit_warning(
        "search-combined-columns",
        t"{Option('auto', True)} chose {encoder.row_steps_option}, which combines all "
        t"{len(encoder.numeric_names):,} numeric columns of each row. The model needs them all, "
        t"and has no SQL, reasons or imputation. If they are not one kind of measurement, give "
        t"{Option('exclude')} or {Option('preprocess', 'asinh')}.",
    )


def _warn_component_limit(solution: Solution, options: FitOptions) -> None:
    summary = solution.components.summary
    requested_count = options.pca or options.pls or 0
    if summary is not None and summary.count < requested_count:
        emit_warning(
            "component-limit",
            t"{Option(summary.method, requested_count)}: these rows and features give only "
            t"{pluralize(summary.count, 'component')}.",
        )


def _warn_stepwise_limit(
    labelled_moments: LabelledMoments, solution: Solution, max_features: int | None
) -> None:
    step_count = len(solution.selection.steps) if solution.selection else 0
    if not step_count or step_count >= min(
        max_features or math.inf, labelled_moments.encoder.n_features
    ):
        return
    problem: Text = f"Stepwise selection stopped at {pluralize(step_count, 'feature')}"
    if max_features is not None:
        problem = t"{problem}, short of {Option('max_features', max_features)}"
    if step_count >= get_max_step_count(solution.moments):
        emit_warning(
            "stepwise-step-limit",
            t"{problem}: the limit is half of the sampling units less the classes.",
        )
    elif max_features is not None:
        emit_warning(
            "stepwise-stopped-early",
            t"{problem}: no other has an F to enter of {F_TO_ENTER}.",
            is_routine=True,
        )


def _warn_pooled_covariance(
    model: FittedModel,
    pooled: PooledCovariance,
    requested_shrinkage: Shrinkage,
    *,
    is_validation: bool,
) -> None:
    if not pooled.has_too_few_rows:
        return
    noun = "component" if model.diagnostics.components else "feature"
    features = pluralize(len(pooled.is_constant), noun)
    problem = f"Small sample ({describe_sample_size(model)}, {features})"
    if requested_shrinkage is None:
        extent = "in each fold" if is_validation else f"by {pooled.shrinkage:.3g}"
        emit_warning("covariance-shrunk", f"{problem}, so the covariance is shrunk {extent}.")
    elif requested_shrinkage == 0:
        emit_warning("too-few-rows", f"{problem}: with no shrinkage, the model fits their noise.")


def _warn_class_covariances(
    model: FittedModel, solution: Solution, requested_shrinkage: Shrinkage
) -> None:
    discriminant = model.classifier.discriminant
    if not isinstance(discriminant, QuadraticDiscriminant):
        return
    is_blended = discriminant.uses_fallback_pooling
    is_small = discriminant.find_small_classes(model.classifier.counts) & ~is_blended
    is_regularized = requested_shrinkage or solution.has_too_few_rows or discriminant.pooling
    if not is_regularized and (names := list(compress(model.classes, is_small))):
        subject = select_plural_form(names, "Class {} has", "Classes {} have")
        features = pluralize(len(discriminant.feature_indices), "feature")
        emit_warning(
            "too-few-rows-in-class",
            t"{subject} few rows for a covariance of {features}, so the model may overfit. "
            t"Try {Option('pooling', 0.5)}, or {Option('auto', True)}.",
        )
    if names := list(compress(model.classes, is_blended)):
        problem = select_plural_form(
            names,
            "The covariance of class {} is singular or nearly so, and is",
            "The covariances of classes {} are singular or nearly so, and are",
        )
        emit_warning("singular-class-covariance", f"{problem} blended with the pooled one.")
