"""The tables and paragraphs on how new rows differ from a model's training rows."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from fisher_cli.evaluation.inspection import PredictionCounts
from fisher_cli.messages.formatting import format_names, quote_names
from fisher_cli.messages.quantities import (
    Quantity,
    to_count,
    to_fixed,
    to_percent,
)
from fisher_cli.model.drift_findings import DriftFindings
from fisher_cli.model.drift_summary import DriftSummary, get_sample_size
from fisher_cli.model.fitted import FittedModel
from fisher_cli.records import Record, replace
from fisher_cli.reporting.page import Cell, Page, TextTable
from fisher_cli.stats.drift import MIN_ROW_COUNT, MIN_SHIFT, DriftResult
from fisher_cli.stats.inference import compute_total_std

_NO_COVARIANCE_CAVEAT = (
    " A small shift relative to correlated columns would not be detected: the model has no usable "
    "covariance, or too few of the new rows are complete."
)
_MAX_TABLE_ROWS = 20
_HIGH_MISSING_RATE = 0.05
_MIN_LABELLED_PROPORTION = 0.9  # fewer labelled rows may not represent the others
_MIN_PREDICTED_EXCESS = 0.05  # of a class's predicted proportion over its labelled one
_RATE_TOLERANCE = 1e-9


class FeatureShift(Record):
    """The statistics of a feature or a reference level, in the training rows and the new rows."""

    column: str
    feature: str
    is_numeric: bool
    has_drifted: bool
    training_mean: float
    training_std: float
    mean: float
    std: float
    missing_rate: float

    @property
    def has_values(self) -> bool:
        """Whether any new row has a usable value."""
        return self.missing_rate < 1 - _RATE_TOLERANCE

    @property
    def is_comparable(self) -> bool:
        """Whether `standardized_shift` and `std_ratio` are defined."""
        return self.has_values and self.training_std != 0

    @property
    def standardized_shift(self) -> float:
        """The change in the mean, in units of `training_std`, or 0 if that is 0."""
        return (self.mean - self.training_mean) / (self.training_std or math.inf)

    @property
    def std_ratio(self) -> float:
        """`std` divided by `training_std`, or 0 if that is 0."""
        return self.std / (self.training_std or math.inf)


def list_shifts(model: FittedModel, findings: DriftFindings) -> list[FeatureShift]:
    """Return every feature: those of drifted columns first, and then by the size of the shift."""
    if findings.drift is None:
        return []
    encoder = model.encoder
    statistics = findings.drift.statistics
    drifted_columns = set(findings.columns)
    training_means = model.classifier.center
    training_stds = compute_total_std(model.classifier, model.diagnostics)
    names = zip(encoder.feature_columns, encoder.feature_names, strict=True)
    shifts = [
        FeatureShift(
            column=column,
            feature=feature,
            is_numeric=bool(encoder.is_numeric[index]),
            has_drifted=column in drifted_columns,
            training_mean=float(training_means[index]),
            training_std=float(training_stds[index]),
            mean=float(statistics.mean[index]),
            std=float(statistics.std[index]),
            missing_rate=float(statistics.missing_rate[index]),
        )
        for index, (column, feature) in enumerate(names)
    ]
    return sorted(
        [*shifts, *_iter_reference_level_shifts(model, shifts)],
        key=lambda shift: (not shift.has_drifted, -abs(shift.standardized_shift)),
    )


def _iter_reference_level_shifts(
    model: FittedModel, feature_shifts: Sequence[FeatureShift]
) -> Iterator[FeatureShift]:
    """Yield each text column's levels that have no dummy, as the complement of its dummies."""
    shifts_by_column = {
        name: list(shifts) for name, shifts in groupby(feature_shifts, lambda shift: shift.column)
    }
    for column in model.encoder.text_columns:
        reference_levels = set(column.levels or ()).difference(column.dummies)
        dummy_shifts = shifts_by_column.get(column.name)
        if not (reference_levels and dummy_shifts):
            continue
        level = reference_levels.pop() if len(reference_levels) == 1 else "(others)"
        training_mean = max(1 - sum(shift.training_mean for shift in dummy_shifts), 0)
        mean = max(1 - sum(shift.mean for shift in dummy_shifts), 0)
        yield replace(
            dummy_shifts[0],
            feature=f"{column.name}={level}",
            training_mean=training_mean,
            training_std=_compute_bernoulli_std(training_mean),
            mean=mean,
            std=_compute_bernoulli_std(mean),
        )


def _compute_bernoulli_std(proportion: float) -> float:
    return math.sqrt(max(proportion * (1 - proportion), 0))


def get_missing_rates(shifts: Sequence[FeatureShift]) -> dict[str, float]:
    """Return the missing rate of each column in which it is high, in descending order."""
    return {
        shift.column: shift.missing_rate
        for shift in sorted(shifts, key=lambda shift: -shift.missing_rate)
        if shift.missing_rate >= _HIGH_MISSING_RATE - _RATE_TOLERANCE
    }


def describe_absence_of_drift(
    model: FittedModel, findings: DriftFindings, row_count: int
) -> list[str]:
    """Return the conclusion and the limits of a drift test whose `findings` have no column."""
    if (drift := findings.drift) is None:
        return []
    if findings.trusted_columns:
        return [f"Only trusted columns have drifted: {format_names(findings.trusted_columns)}."]
    if row_count < MIN_ROW_COUNT:
        return [f"With under {MIN_ROW_COUNT} rows, only a large drift could be detected."]
    caveat = "" if drift.has_tested_correlations else _NO_COVARIANCE_CAVEAT
    if not drift.has_label_shift:
        return [f"No column has drifted from the training rows.{caveat}"]
    _, change = _find_grown_class(model, drift)
    return [
        f"The class proportions have changed: {change}. No column has drifted beyond that.{caveat}"
    ]


def describe_drift_toward_class(
    model: FittedModel, findings: DriftFindings, counts: PredictionCounts
) -> str | None:
    """Return a sentence if the rows seem to have other class proportions than their labels do."""
    drift = findings.drift
    label_counts = counts.confusion[:-1].sum(axis=1)
    if drift is None or not drift.has_label_shift or findings.trusted_columns:
        return None
    if label_counts.sum() < max(MIN_ROW_COUNT, _MIN_LABELLED_PROPORTION * counts.confusion.sum()):
        return None
    class_index, change = _find_grown_class(model, drift)
    training_proportion = model.classifier.counts[class_index] / model.classifier.counts.sum()
    midpoint = (drift.class_proportions[class_index] + training_proportion) / 2
    label_proportion = label_counts[class_index] / label_counts.sum()
    # With many classes the estimated proportions are noisy, so the predictions must confirm them.
    predicted_proportion = counts.confusion[:-1, class_index].sum() / label_counts.sum()
    standard_error = _compute_bernoulli_std(predicted_proportion) / math.sqrt(label_counts.sum())
    min_excess = _MIN_PREDICTED_EXCESS + 3 * standard_error
    if label_proportion >= min(midpoint, predicted_proportion - min_excess):
        return None
    return f"The rows have drifted toward one class: {change}, but their labels differ."


def _find_grown_class(model: FittedModel, drift: DriftResult) -> tuple[int, str]:
    """Return the index of the class whose proportion has grown most, and a clause on that."""
    training_proportions = model.classifier.counts / model.classifier.counts.sum()
    index = int((drift.class_proportions - training_proportions).argmax())
    name = quote_names(model.classes)[model.classes[index]]
    return index, (
        f"about {drift.class_proportions[index]:.0%} of the rows resemble {name}, "
        f"against {training_proportions[index]:.0%} of the training rows"
    )


def build_drift_page(shifts: Sequence[FeatureShift], new_rows: DriftSummary) -> Page:
    """Return a table of the first `shifts`, and a paragraph that defines its columns."""
    rows = [_build_shift_row(shift, new_rows) for shift in shifts[:_MAX_TABLE_ROWS]]
    header = [
        "feature",
        "status",
        "shift",
        "SD ratio",
        "training mean",
        "new mean",
        "missing",
        "extreme",
    ]
    note = (
        "The shift and the SD ratio are relative to the standard deviation of the training rows. "
        "A column has drifted if, by more than sampling error and the class proportions explain, "
        f"its shift is over {MIN_SHIFT}, its SD has doubled or halved, or it has shifted relative "
        "to the columns that it is correlated with. The mean of a level is its proportion of the "
        "rows."
    )
    if len(shifts) > _MAX_TABLE_ROWS:
        note += f" These are the {_MAX_TABLE_ROWS} of {len(shifts):,} features that shifted most."
    if new_rows.blocks and new_rows.row_count > get_sample_size(new_rows.blocks[0].x.shape[1]):
        note += " All but the last column are measured on a sample of the rows."
    return [TextTable(header, rows, text_column_count=2), note]


def _build_shift_row(shift: FeatureShift, new_rows: DriftSummary) -> list[Cell]:
    to_mean = Quantity if shift.is_numeric else to_percent
    return [
        shift.feature,
        "drifted" if shift.has_drifted else "",
        to_fixed(shift.standardized_shift if shift.is_comparable else None, 2),
        to_fixed(shift.std_ratio if shift.is_comparable else None, 2),
        to_mean(shift.training_mean),
        to_mean(shift.mean if shift.has_values else None),
        to_percent(round(shift.missing_rate, 9)),
        to_count(new_rows.extreme_counts[shift.column]),
    ]


def build_class_distribution_page(model: FittedModel, counts: PredictionCounts) -> Page:
    """Return a table that compares the predicted class proportions with those in training."""
    predicted_counts = counts.confusion.sum(axis=0)
    training_proportions, predicted_proportions, mean_probabilities = (
        totals / (totals.sum() or 1)
        for totals in (model.classifier.counts, predicted_counts, counts.probabilities)
    )
    changes = abs(predicted_proportions - training_proportions)
    class_indices = np.sort(np.argsort(-changes, kind="stable")[:_MAX_TABLE_ROWS])
    columns = (training_proportions, predicted_proportions, mean_probabilities)
    rows: list[list[Cell]] = [
        [
            model.classes[index],
            to_count(predicted_counts[index]),
            *(to_percent(proportions[index]) for proportions in columns),
        ]
        for index in class_indices
    ]
    header = ["class", "rows predicted", "in training", "predicted now", "mean probability now"]
    note = (
        "Even with no drift, a model predicts a rare class less often than it occurs. Under "
        "proportional priors, compare the mean probability with the proportion in training."
    )
    class_count = len(model.classes)
    if len(class_indices) < class_count:
        note += f" These are the {_MAX_TABLE_ROWS} of {class_count:,} classes that changed most."
    return [TextTable(header, rows), note]
