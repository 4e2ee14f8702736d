"""The paragraphs that open a report: the performance, the main columns and any drift."""

from collections.abc import Mapping

import numpy as np

from fisher_cli.evaluation.inspection import Inspection
from fisher_cli.evaluation.results import Assessment, Evaluation
from fisher_cli.messages.formatting import (
    format_count,
    format_list,
    format_names,
    pluralize,
    quote_names,
    quote_text,
)
from fisher_cli.messages.quantities import (
    format_p_value,
    format_percent,
)
from fisher_cli.model.drift_findings import get_baseline_atypical_rate
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.scores import ClassificationScores
from fisher_cli.reporting.document.assumptions import describe_missed_rows
from fisher_cli.reporting.drift import describe_absence_of_drift, describe_drift_toward_class
from fisher_cli.reporting.evaluation import (
    describe_baseline_comparison,
    find_majority_class,
    find_top_misclassifications,
    format_accuracy_interval,
)
from fisher_cli.reporting.page import Note, Page
from fisher_cli.stats import inference
from fisher_cli.stats.atypical_rows import ATYPICAL_THRESHOLD

_MAX_LISTED_ITEMS = 3
_MAX_LISTED_COLUMNS = 5
# A column is named only if its importance is at least this proportion of the highest.
_MIN_RELATIVE_IMPORTANCE = 0.25
# A class's error rate is a caveat from this rate, and from this multiple of the overall rate.
_MIN_NOTABLE_MISS_RATE = 0.25
_MISS_RATE_FACTOR = 1.5
# Above this proportion of training rows among the new rows, the report warns of the overlap.
_TRAINING_OVERLAP_THRESHOLD = 0.05


def describe_performance(assessment: Assessment, row_noun: str) -> Page:
    """Return paragraphs on the scores. `row_noun` names a scored row, as in `held-out row`."""
    scores = assessment.scores
    sentences = [
        f"On {pluralize(scores.rows, row_noun)}, the accuracy is {format_percent(scores.accuracy)} "
        f"(95% interval {format_accuracy_interval(scores)}).",
        f"Always predicting {quote_names(scores.classes)[find_majority_class(scores)]} would give "
        f"{format_percent(scores.baseline)}.",
    ]
    if assessment.repetitions:
        repetitions = pluralize(assessment.repetitions.count, "repeated cross-validation")
        sentences.append(f"Counts and scores are means of {repetitions}.")
    if scores.mean_cost is not None:
        sentences.append(
            f"The mean cost is {scores.mean_cost:.3f} per row, against "
            f"{scores.baseline_cost:.3f} for the best constant prediction."
        )
    if test := assessment.permutation_test:
        sentences.append(f"A permutation test of the labels gives {format_p_value(test.p_value)}.")

    page: Page = [" ".join(sentences)]
    if comparison := describe_baseline_comparison(assessment):
        page.append(comparison if assessment.beats_baseline else Note(comparison))
    if unscored_count := sum(scores.unscored):
        rows = pluralize(unscored_count, "row")
        page.append(f"The accuracy counts {rows} with no prediction as misclassified.")
    if np.any(scores.confusion):
        page.append(_describe_misclassifications(scores))
    return page


def _describe_misclassifications(scores: ClassificationScores) -> str:
    names = quote_names(scores.classes)
    descriptions = [
        f"{names[true]} as {names[predicted]} "
        f"({format_count(count)} of {format_count(scores.per_class[true].rows)})"
        for true, predicted, count in find_top_misclassifications(scores, _MAX_LISTED_ITEMS)
    ]
    if not descriptions:
        return "No row was assigned to a wrong class."
    return f"The model most often misclassifies {'; '.join(descriptions)}."


def describe_weakest_class(assessment: Assessment) -> list[str]:
    """Return a sentence on the class of lowest recall, if the accuracy hides how low that is."""
    scores = assessment.scores
    found_classes = [name for name, entry in scores.per_class.items() if entry.recall]
    name = min(found_classes, key=lambda name: scores.per_class[name].recall, default=None)
    if name is None:
        return []
    min_miss_rate = max(_MIN_NOTABLE_MISS_RATE, _MISS_RATE_FACTOR * (1 - scores.accuracy))
    is_notable = 1 - scores.per_class[name].recall >= min_miss_rate
    return [describe_missed_rows(scores, name)] if is_notable else []


def describe_top_columns(model: FittedModel, *, is_collinear: bool) -> str:
    """Return a sentence that names the most important input columns of `model`.

    If it `is_collinear`, its weights would mislead, so each column is judged alone.
    """
    if is_collinear:
        names = model.encoder.feature_columns
        importances = 1 - inference.compute_univariate_lambdas(model.classifier, model.diagnostics)
        order = np.argsort(-importances, kind="stable")
    elif model.kernel:
        names = model.encoder.column_names
        importances = model.kernel.importance
        order = np.argsort(-importances, kind="stable")
    else:
        names = model.encoder.feature_columns  # a text column repeats for each of its dummies
        order, importances = inference.rank_features(model.classifier, model.diagnostics)
    column_count = len(set(names))
    if column_count == 1:
        return f"It uses one column, {quote_text(names[0])}."
    max_importance = importances[order[0]]  # a permutation importance can be negative
    threshold = min(_MIN_RELATIVE_IMPORTANCE * max_importance, max_importance)
    ranked_names = list(dict.fromkeys(names[j] for j in order if importances[j] >= threshold))
    top_names = format_names(ranked_names[: min(_MAX_LISTED_ITEMS, column_count - 1)])
    if is_collinear:
        return f"Of its {column_count:,} columns, the classes differ most in {top_names}."
    if not (model.kernel or model.classifier.is_linear):
        return f"The class means differ most in {top_names}. The model also uses the covariances."
    return f"Of its {column_count:,} columns, it relies most on {top_names}."


def describe_new_rows(evaluation: Evaluation, missing_rates: Mapping[str, float]) -> Page:
    """Return paragraphs on a saved model's scores, and on differences from its training rows.

    `missing_rates` has the columns that are often missing, with the proportion of rows for each.
    """
    inspection = evaluation.inspection
    findings = evaluation.drift
    skipped = evaluation.skipped
    assert inspection is not None
    assert findings is not None

    page = _describe_training_overlap(inspection)
    if findings.columns:
        page.append(Note(f"Drifted from the training rows: {format_names(findings.columns)}."))
    if evaluation.assessment:
        page += describe_performance(evaluation.assessment, "test row")
    else:
        rows = pluralize(skipped.read_count, "row")
        page.append(f"These {rows} have no labels, so the accuracy is not known.")

    has_differences = findings.columns or findings.warnings or skipped.first_unseen or missing_rates
    if inspection.counts.confusion.any() and not has_differences:
        model = inspection.model
        if sentence := describe_drift_toward_class(model, findings, inspection.counts):
            page.append(Note(sentence))
        else:
            page += describe_absence_of_drift(model, findings, skipped.drift_summary.row_count)
    if missing_rates:
        columns = _format_columns(
            {name: format_percent(rate) for name, rate in missing_rates.items()}
        )
        page.append(Note(f"Many rows have no usable value in {columns}."))
    if unseen_counts := skipped.unseen_by_column.most_common():
        columns = _format_columns({name: f"{count:,}" for name, count in unseen_counts})
        page.append(Note(f"Levels that are absent from the training rows occur in {columns}."))
    return page + _describe_atypical_rate(inspection)


def _format_columns(details_by_name: Mapping[str, str]) -> str:
    items = [f"{quote_text(name)} ({detail})" for name, detail in details_by_name.items()]
    return format_list(items, _MAX_LISTED_COLUMNS)


def _describe_training_overlap(inspection: Inspection) -> Page:
    """Return a warning if the model was fitted to many of the rows that it is tested on."""
    consequence = "so any score here is optimistically biased"
    if inspection.is_training_data:
        return [Note(f"These are the training rows, {consequence}.")]
    if inspection.points is None:
        return []
    proportion = (inspection.model.find_held_out_indices(inspection.points.x) >= 0).mean()
    if proportion > _TRAINING_OVERLAP_THRESHOLD:
        quantity = "All" if proportion == 1 else f"At least {int(100 * proportion)}%"
        return [Note(f"{quantity} of these are training rows, {consequence}.")]
    return []


def _describe_atypical_rate(inspection: Inspection) -> Page:
    row_count = inspection.counts.confusion.sum()
    if not (inspection.has_typicality and row_count):
        return []
    rate = format_percent(inspection.counts.atypical_count / row_count)
    reference = f"{ATYPICAL_THRESHOLD:.0%} expected under normality"
    if (training_rate := get_baseline_atypical_rate(inspection.model)) is not None:
        reference = f"{format_percent(training_rate)} of the training rows"
    return [f"{rate} of the rows are unlike any class, against {reference}."]
