"""Checks of the model's assumptions, each with its evidence, a verdict and a remedy."""

from collections.abc import Sequence

import numpy as np

from fisher_cli.evaluation.inspection import CONFIDENCE_THRESHOLD, Inspection
from fisher_cli.messages.formatting import (
    format_count,
    format_names,
    pluralize,
    quote_names,
    quote_text,
)
from fisher_cli.messages.quantities import format_number, format_percent
from fisher_cli.messages.text import Option, Text
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.scores import ClassificationScores
from fisher_cli.records import Record
from fisher_cli.reporting.model_statistics import (
    compute_feature_tolerances,
    compute_model_statistics,
)
from fisher_cli.reporting.page import TextTable
from fisher_cli.stats.arrays import Matrix
from fisher_cli.stats.atypical_rows import ATYPICAL_THRESHOLD
from fisher_cli.stats.inference import compute_correlations
from fisher_cli.training.fit_warnings import describe_sample_size

# Box's test rejects for slight differences, so this significance level is conventional.
_BOX_M_ALPHA = 0.001
_RARE_CLASS_RATIO = 0.2  # to the row count of the largest class
_MIN_TOLERANCE = 0.1  # the conventional limit, a variance inflation factor of 10
_MIN_NOTABLE_STD_RATIO = 1.15
_MIN_CONFIDENT_ROWS = 20
_UNTESTED_VERDICT = "not tested"
_AUTO_OPTION = Option("auto", True)
_KERNEL_OPTION = Option("kernel", True)
_COLLINEARITY_REMEDY = t"{Option('stepwise', True)} or {Option('exclude')}"
_COLLINEARITY_CONSEQUENCE = (
    "That does not harm the predictions, but such features' weights do not show which one matters."
)


class AssumptionCheck(Record):
    """A row of the table of assumptions.

    Attributes
    ----------
    consequence : what a violation that the model does not correct means for using the model, in
        plain words and with its size.
    """

    assumption: str
    evidence: str
    verdict: str
    remedy: Text = "none needed"
    consequence: Text | None = None


def check_assumptions(
    inspection: Inspection, scores: ClassificationScores
) -> list[AssumptionCheck]:
    """Check each assumption on the training rows, whose cross-validation gave `scores`.

    The first check is that of class balance, whose violation matters most to a user, and the
    last that of collinearity.
    """
    model = inspection.model
    return [
        _check_class_balance(model, scores),
        _check_sample_size(inspection),
        _check_equal_covariances(inspection),
        _check_normality(inspection),
        _check_collinearity(model),
    ]


def build_assumptions_table(checks: Sequence[AssumptionCheck]) -> TextTable:
    """Return a table with a row for each of `checks`."""
    rows = [[check.assumption, check.evidence, check.verdict, check.remedy] for check in checks]
    return TextTable(["assumption", "evidence", "verdict", "remedy"], rows, text_column_count=4)


def describe_missed_rows(scores: ClassificationScores, class_name: str) -> str:
    """Return a sentence on how many rows of `class_name` are assigned to another class."""
    class_scores = scores.per_class[class_name]
    miss_rate = 1 - class_scores.recall
    counts = f"{format_count(miss_rate * class_scores.rows)} of {format_count(class_scores.rows)}"
    name = quote_names(scores.classes)[class_name]
    return f"The model misses {miss_rate:.0%} of the rows whose class is {name} ({counts})."


def describe_untested_assumptions(checks: Sequence[AssumptionCheck]) -> list[str]:
    """Return one sentence that lists the `checks` that could not be computed, or none."""
    names = [check.assumption.lower() for check in checks if check.verdict == _UNTESTED_VERDICT]
    return [f"Assumptions that could not be tested: {'; '.join(names)}."] if names else []


def _check_equal_covariances(inspection: Inspection) -> AssumptionCheck:
    model = inspection.model
    assumption = "Equal class covariances"
    if not model.classifier.is_linear:
        evidence = f"a {model.classifier.discriminant.name} model"
        return AssumptionCheck(assumption, evidence, "not assumed")
    if (box_test := compute_model_statistics(model).get("box_m")) is None:
        evidence = "Box's M cannot be computed"
        return AssumptionCheck(assumption, evidence, _UNTESTED_VERDICT, t"{_AUTO_OPTION}")
    statistic = f"Box's M = {format_number(box_test['m'])}"
    if box_test["f_p"] < _BOX_M_ALPHA:
        return AssumptionCheck(
            assumption,
            evidence=f"{statistic}, p < {_BOX_M_ALPHA}",
            verdict="rejected",
            remedy=t"{Option('pooling', (0, 0.5, 1))} or {_AUTO_OPTION}",
            consequence=t"{_describe_unequal_variances(model, box_test['log_determinants'])}, "
            t"which this model ignores, so its probabilities are approximate."
            t"{_describe_confident_errors(inspection)} {_AUTO_OPTION} may find a better model.",
        )
    evidence = f"{statistic}, p = {box_test['f_p']:.3f} (significance level {_BOX_M_ALPHA})"
    return AssumptionCheck(assumption, evidence, "not rejected")


def _describe_unequal_variances(model: FittedModel, log_determinants: Sequence[float]) -> str:
    """Return a clause with the greatest ratio of two classes' generalised standard deviations."""
    ratio = np.exp(np.ptp(log_determinants) / (2 * len(model.encoder.feature_names)))
    if ratio < _MIN_NOTABLE_STD_RATIO:
        return "The classes vary in different ways"
    names = list(quote_names(model.classes).values())
    widest = names[int(np.argmax(log_determinants))]
    narrowest = names[int(np.argmin(log_determinants))]
    return f"Rows of {widest} vary {ratio:,.1f} times as much as those of {narrowest}"


def _describe_confident_errors(inspection: Inspection) -> str:
    """Return a sentence, after a space, on how far high probabilities can be trusted; or ''."""
    confident = inspection.confident
    if confident.weight < _MIN_CONFIDENT_ROWS:
        return ""
    rate = format_percent(confident.error_weight / confident.weight)
    return f" Where it is over {CONFIDENCE_THRESHOLD:.0%} sure, it is wrong {rate} of the time."


def _check_normality(inspection: Inspection) -> AssumptionCheck:
    assumption = "Normality within each class"
    model = inspection.model
    if model.kernel:
        return AssumptionCheck(assumption, "a kernel model", "not assumed")
    if not inspection.has_typicality or model.diagnostics.has_too_few_rows:
        evidence = "too few rows, or too many features"
        return AssumptionCheck(assumption, evidence, _UNTESTED_VERDICT, t"{_AUTO_OPTION}")
    row_count = float(inspection.counts.confusion.sum())
    atypical_count = inspection.counts.atypical_count
    evidence = (
        f"{format_percent(atypical_count / row_count)} of rows are atypical, against "
        f"{ATYPICAL_THRESHOLD:.0%} expected"
    )
    # The limit is twice the expected count, plus three Poisson standard deviations.
    expected_count = ATYPICAL_THRESHOLD * row_count
    if atypical_count > 2 * expected_count + 3 * expected_count**0.5:
        remedy = t"{_KERNEL_OPTION}"
        if not model.encoder.text_columns:
            remedy = t"{Option('log')} on skewed columns, or {remedy}"
        consequence = (
            f"{format_percent(atypical_count / row_count)} of the rows are unlike any class, where "
            f"{ATYPICAL_THRESHOLD:.0%} would be usual, and the model can be too sure of such rows."
        )
        return AssumptionCheck(assumption, evidence, "violated", remedy, consequence)
    return AssumptionCheck(assumption, evidence, "no clear violation")


def _check_sample_size(inspection: Inspection) -> AssumptionCheck:
    assumption = "Sufficient sample size"
    model = inspection.model
    _, feature_indices = inspection.input_encoder.drop_reference_levels()  # before any selection
    evidence = f"{describe_sample_size(model)} for {pluralize(len(feature_indices), 'feature')}"
    if not model.diagnostics.has_few_units:
        return AssumptionCheck(assumption, evidence, "holds")
    verdict = "too small" if model.diagnostics.has_too_few_rows else "small"
    if model.is_overconfident:
        return AssumptionCheck(
            assumption,
            evidence,
            verdict,
            remedy=t"more rows, or {Option('calibration', 'auto')}",
            consequence=f"The model learned from only {evidence}, so its probabilities may be too "
            f"confident.{_describe_confident_errors(inspection)}",
        )
    return AssumptionCheck(
        assumption, evidence, f"{verdict}; probabilities are calibrated", "more rows"
    )


def _check_collinearity(model: FittedModel) -> AssumptionCheck:
    assumption = "No strong collinearity"
    diagnostics = model.diagnostics
    if model.kernel or diagnostics.shrinkage or diagnostics.components:
        return AssumptionCheck(assumption, "the model is regularised or reduced", "not assumed")
    if model.encoder.row_steps:
        return AssumptionCheck(assumption, "preprocessing combines the columns", "not assumed")
    feature_count = len(model.encoder.feature_names)
    evidence = (
        f"{pluralize(feature_count, 'feature')} span {pluralize(diagnostics.rank, 'dimension')}"
    )
    if diagnostics.rank < feature_count:
        return AssumptionCheck(
            assumption,
            evidence,
            verdict="violated: the coefficients are not unique",
            remedy=_COLLINEARITY_REMEDY,
            consequence=f"Of the {feature_count:,} features, {feature_count - diagnostics.rank:,} "
            f"can be computed from the others. {_COLLINEARITY_CONSEQUENCE}",
        )
    if diagnostics.within_scatter is None or not model.encoder.is_numeric.any():
        return AssumptionCheck(assumption, evidence, "holds")
    return _check_tolerance(assumption, model, diagnostics.within_scatter)


def _check_tolerance(assumption: str, model: FittedModel, scatter: Matrix) -> AssumptionCheck:
    """Check the numeric features. A dummy's tolerance depends on the choice of reference level."""
    names = model.encoder.feature_names
    is_checked = model.encoder.is_numeric & (model.diagnostics.within_std > 0)
    tolerances = np.where(is_checked, compute_feature_tolerances(model), 1)
    index = int(tolerances.argmin())
    evidence = f"the lowest tolerance is {tolerances[index]:.3f}, for {quote_text(names[index])}"
    if tolerances[index] >= _MIN_TOLERANCE:
        return AssumptionCheck(assumption, evidence, "holds")
    correlations = compute_correlations(scatter, model.diagnostics.within_std)[index]
    correlations[index] = 0
    other_index = int(abs(correlations).argmax())
    cause = (
        f"The other features explain {1 - tolerances[index]:.1%} of the variation in "
        f"{quote_text(names[index])}."
    )
    if 1 - correlations[other_index] ** 2 < _MIN_TOLERANCE:
        pair = format_names([names[j] for j in sorted([index, other_index])])
        cause = (
            f"{pair} measure nearly the same thing (correlation {correlations[other_index]:.3f})."
        )
    verdict = f"violated by {pluralize(int((tolerances < _MIN_TOLERANCE).sum()), 'feature')}"
    return AssumptionCheck(
        assumption, evidence, verdict, _COLLINEARITY_REMEDY, f"{cause} {_COLLINEARITY_CONSEQUENCE}"
    )


def _check_class_balance(model: FittedModel, scores: ClassificationScores) -> AssumptionCheck:
    assumption = "No severe class imbalance"
    classifier = model.classifier
    ratio = classifier.counts.min() / classifier.counts.max()
    evidence = f"the smallest class has {format_percent(ratio)} of the rows of the largest"
    if ratio >= _RARE_CLASS_RATIO:
        return AssumptionCheck(assumption, evidence, "holds")
    if classifier.implied_costs is not None or not classifier.has_proportional_priors:
        return AssumptionCheck(
            assumption, evidence, "imbalanced; priors, costs or the threshold are adjusted"
        )
    remedy = t"{Option('priors', 'equal')}"
    if len(model.classes) == 2:
        remedy = t"{remedy} or {Option('recall')}"
    name = min(scores.per_class, key=lambda name: scores.per_class[name].rows)
    proportion = format_percent(scores.per_class[name].rows / scores.rows)
    consequence = (
        t"{describe_missed_rows(scores, name)} That class is only {proportion} of all rows; to "
        t"find more of it, at the price of more false alarms, try {remedy}."
    )
    return AssumptionCheck(assumption, evidence, "violated", remedy, consequence)
