"""Fitting a model to labelled moments, after validating them against the options."""

import numpy as np

from fisher_cli.data.classes import find_class_index
from fisher_cli.dataset.dataset import Dataset
from fisher_cli.execution.workers import Workers
from fisher_cli.messages.errors import DataError, UsageError, check_usage
from fisher_cli.messages.formatting import format_names, pluralize, quote_text
from fisher_cli.messages.text import Command, Option, Placeholder
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.labelled_moments import LabelledMoments
from fisher_cli.model.priors import resolve_priors_and_costs
from fisher_cli.options import FitOptions, FoldOptions
from fisher_cli.records import replace
from fisher_cli.stats.atypical_rows import measure_atypical_rate
from fisher_cli.stats.classifier import Classifier
from fisher_cli.stats.conditional import find_incomplete_rows
from fisher_cli.stats.discriminant import MAX_SMALL_SCATTER_FEATURES
from fisher_cli.stats.solver import PriorsAndCosts
from fisher_cli.training.recall import validate_recall_sample_size
from fisher_cli.training.trainer import Trainer, TrainingResult

# A numeric threshold may lie this many standard deviations beyond the class means.
_MAX_THRESHOLD_Z_SCORE = 3
# The rate of atypical rows is measured on at most this many rows.
_MAX_TYPICALITY_ROWS = 5_000


def fit_model(
    labelled_moments: LabelledMoments,
    options: FitOptions,
    rows: Dataset | None,
    fold_options: FoldOptions,
    workers: Workers,
) -> tuple[FittedModel, TrainingResult]:
    """Validate `labelled_moments` against `options`, then train a model with its diagnostics.

    `rows` are the rows of `labelled_moments`, or None if some are known only by their moments.
    """
    priors_and_costs = validate_and_resolve_priors(labelled_moments, options)
    trainer = Trainer(
        labelled_moments,
        priors_and_costs,
        rows,
        fold_options,
        workers=workers,
        computes_importance=True,
    )
    training_result = trainer.train(options)
    _validate_threshold(training_result.classifier)
    model = FittedModel(
        label=labelled_moments.label,
        classes=labelled_moments.classes,
        encoder=training_result.encoder,
        na=labelled_moments.na,
        saved_options=labelled_moments.saved_options,
        classifier=training_result.classifier,
        diagnostics=training_result.compute_diagnostics(),
        imputed_row_count=labelled_moments.skipped.imputed_row_count,
        recall=None if options.recall is None else options.recall[1],
        search_result=training_result.search_result,
    )
    return model, training_result


def with_atypical_rate(
    model: FittedModel, labelled_moments: LabelledMoments, rows: Dataset | None
) -> FittedModel:
    """Return `model` with the rate of atypical training rows, which the drift test compares."""
    is_measurable = (
        model.diagnostics.held_out is None
        and len(model.encoder.feature_keys) <= MAX_SMALL_SCATTER_FEATURES
    )
    if not is_measurable or rows is None or not (batch := rows.sample()):
        return model
    batch = batch.take(slice(None, None, len(batch) // _MAX_TYPICALITY_ROWS + 1))
    x = model.encoder.transform(model.encoder.select_columns(batch, labelled_moments.encoder))
    weights = np.ones(len(x)) if batch.weights is None else batch.weights
    is_complete = ~find_incomplete_rows(x)
    rate = measure_atypical_rate(
        model.classifier, model.diagnostics, x[is_complete], weights[is_complete]
    )
    return replace(model, diagnostics=replace(model.diagnostics, atypical_rate=rate))


def validate_and_resolve_priors(
    labelled_moments: LabelledMoments, options: FitOptions
) -> PriorsAndCosts:
    """Validate `labelled_moments` against `options`, and resolve the class names in `options`."""
    _validate_classes(labelled_moments)
    _validate_features(labelled_moments, options)
    classes = labelled_moments.classes
    priors_and_costs = resolve_priors_and_costs(options, classes, labelled_moments.moments.counts)
    if options.optimize is not None:
        check_usage(
            options.uses_search,
            "missing-option",
            t"{Option('optimize')} needs {Option('auto', True)}, {Option('kernel', True)} or a "
            t"list of candidate values.",
        )
        if class_name := options.optimize.partition(":")[2]:
            find_class_index(class_name, classes, Option("optimize"))
    if priors_and_costs.recall:
        class_index, recall = priors_and_costs.recall
        row_count = labelled_moments.moments.with_effective_weights().counts[class_index]
        validate_recall_sample_size(recall, classes[class_index], row_count, "rows")
    return priors_and_costs


def _validate_classes(labelled_moments: LabelledMoments) -> None:
    if not labelled_moments.classes:
        raise DataError("no-rows", "There are no rows to fit.")
    if len(labelled_moments.classes) == 1:
        raise DataError(
            "too-few-classes",
            f"The label {quote_text(labelled_moments.label)} has only one class, "
            f"{format_names(labelled_moments.classes)}; two or more are needed.",
        )
    if len(labelled_moments.singleton_classes) == len(labelled_moments.classes):
        raise DataError(
            "singleton-classes",
            f"Every class of {quote_text(labelled_moments.label)} has just one row, so the "
            "within-class variance cannot be estimated. Is it the right label?",
        )


def _validate_features(labelled_moments: LabelledMoments, options: FitOptions) -> None:
    if options.needs_class_scatters and not (
        labelled_moments.moments.by_class or options.uses_search
    ):
        quadratic = Option("quadratic", True)
        cause = quadratic if options.quadratic else Option("pooling")
        raise DataError(
            "missing-class-scatters",
            t"{cause} needs the scatter of each class, which a moments file lacks. Create it "
            t"again with {Command('moments', (quadratic,))}.",
        )
    n_features = labelled_moments.encoder.n_features
    if n_features and (option := options.find_excess_count(n_features)):
        raise UsageError(
            "invalid-option-value", t"{option} is more than the {pluralize(n_features, 'feature')}."
        )


def _validate_threshold(classifier: Classifier) -> None:
    """Reject a numeric threshold beyond nearly every row, such as one meant as a probability."""
    rule = classifier.rule
    if rule is None or rule.threshold_rule != "given":
        return
    means = classifier.means @ rule.w
    margin = _MAX_THRESHOLD_Z_SCORE * classifier.projection_std
    lower_bound = min(*means, classifier.bayes_threshold) - margin
    upper_bound = max(*means, classifier.bayes_threshold) + margin
    if lower_bound <= rule.threshold <= upper_bound:
        return
    threshold = Option("threshold", Placeholder(f"{rule.threshold:g}"))  # formatted, not quoted
    cutoff = Option("cutoff", {Placeholder("CLASS"): Placeholder("P")})
    raise DataError(
        "threshold-out-of-range",
        t"{threshold} would put nearly every row in one class: it applies to w·x, where the class "
        t"means lie at {means.min():.4g} and {means.max():.4g}.\n"
        t"For a threshold on the probability, give {cutoff}.",
    )
