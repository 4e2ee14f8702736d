"""The result of the drift test by column name, and the warnings or error that it causes."""

import math
from collections.abc import Collection

import numpy as np

from fisher_cli.data.locations import describe_cell
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import format_names, pluralize
from fisher_cli.messages.text import Option, OptionList, Text
from fisher_cli.messages.warnings import Message, emit_message
from fisher_cli.model.drift_summary import DriftSummary, SampledBlock
from fisher_cli.model.fitted import FittedModel
from fisher_cli.records import Record, field, replace
from fisher_cli.stats.arrays import Matrix
from fisher_cli.stats.atypical_rows import ATYPICAL_THRESHOLD, approximate_typicality
from fisher_cli.stats.conditional import find_incomplete_rows
from fisher_cli.stats.discriminant import MAX_SMALL_SCATTER_FEATURES
from fisher_cli.stats.drift import LARGE_SHIFT, DriftResult, detect_drift
from fisher_cli.stats.inference import compute_total_std

# A value is extreme at this many total standard deviations from every class mean.
EXTREME_Z_SCORE = 10
# Where every class mean is well above zero, a value is also extreme if it is this many times
# smaller or, in a log-transformed column, larger.
EXTREME_RATIO = 20
_MIN_ROW_COUNT = 20  # to draw a conclusion about the input as a whole
# A row with a lower typicality is implausible in every class.
_MIN_TYPICALITY = 1e-8
_MIN_TYPICALITY_AFTER_GROSS_SHIFT = 1e-3
# Above this rate of atypical training rows, the tails are too heavy to judge single rows.
_MAX_NORMAL_RATE = 0.03
_MAX_RATE_ROWS = 1_000  # enough to measure the rate of atypical rows
# With more columns than this, the error suggests trusting `*` instead of each name.
_MAX_SUGGESTED_COLUMNS = 20
_UNITS_QUESTION = "Are the units those of the training rows?"


class DriftFindings(Record):
    """The conclusions of the drift test.

    Attributes
    ----------
    drift : the test's statistics, or None if there were no rows.
    columns : the untrusted columns that drifted, the most important first.
    fatal_reason : the reason that the scores are meaningless, if they are.
    fatal_columns : the columns that must be trusted to override `fatal_reason`.
    warnings : the findings other than `columns`.
    trusted_columns : the trusted columns that drifted.
    """

    drift: DriftResult | None = None
    columns: list[str] = field(default_factory=list)
    fatal_reason: Message | None = None
    fatal_columns: list[str] = field(default_factory=list)
    warnings: list[Message] = field(default_factory=list)
    trusted_columns: list[str] = field(default_factory=list)

    def get_messages(self) -> list[Message]:
        """Return every finding, for a command that continues even if there is a `fatal_reason`."""
        if self.fatal_reason is not None:
            return [self.fatal_reason]
        if not self.columns:
            return [*self.warnings]
        text = (
            f"Drifted from the training rows: {format_names(self.columns)}. "
            "Predictions may be wrong."
        )
        return [Message("drifted-columns", text), *self.warnings]

    def report_findings(self, source: str | None = None) -> None:
        """Raise an error if the scores are meaningless, and otherwise emit the warnings.

        Each message starts with `source`, if that is given.
        """
        if self.fatal_reason is not None:
            names = self.fatal_columns
            if len(names) > _MAX_SUGGESTED_COLUMNS:
                names = ["*"]
            options = OptionList(tuple(Option("trust", name) for name in names))
            reason = _prepend_source(self.fatal_reason.text, source)
            raise DataError(
                self.fatal_reason.code, t"{reason}\nIf the values are right, add: {options}"
            )
        for message in self.get_messages():
            emit_message(replace(message, text=_prepend_source(message.text, source)))


def _prepend_source(text: Text, source: str | None) -> Text:
    """Return `text` prefixed with `source`, unless it already starts with a location in it."""
    if not source or (isinstance(text, str) and text.startswith(source)):
        return text
    return t"{source}: {text}"


def find_drift(
    model: FittedModel, new_rows: DriftSummary, trusted: Collection[str]
) -> DriftFindings:
    """Test `new_rows` for drift. The `trusted` columns cause no warning and no error."""
    if (sample := new_rows.get_sample()) is None:
        return DriftFindings()
    encoder = model.encoder
    is_complete = ~find_incomplete_rows(sample.x)
    is_mostly_imputed = float(is_complete.mean()) < 0.5 < new_rows.scored_count / new_rows.row_count
    drift = detect_drift(
        model.classifier,
        model.diagnostics,
        encoder.is_numeric,
        sample.x,
        sample.weights,
        uses_incomplete_rows=model.saved_options.imputes or is_mostly_imputed,
    )
    extreme_columns = find_extreme_columns(new_rows)
    shifted_columns = [encoder.feature_columns[index] for index in drift.drifted_features]
    drifted_columns = dict.fromkeys([*extreme_columns, *shifted_columns])
    columns = [name for name in drifted_columns if name not in trusted]
    qualifier = " after preprocessing" if encoder.row_steps else ""
    if extreme_columns and _has_score_shift(model, drift, extreme_columns):
        reason = _describe_extreme_columns(new_rows, extreme_columns, qualifier)
        return DriftFindings(drift, columns, fatal_reason=reason, fatal_columns=columns)

    complete_rows = sample.take(is_complete)
    sample_size = len(is_complete)
    numeric_names = set(encoder.numeric_names)
    numeric_columns = [name for name in columns if name in numeric_names]
    can_be_fatal = numeric_columns and sample_size >= _MIN_ROW_COUNT
    if can_be_fatal and _are_scores_meaningless(model, drift, complete_rows, sample_size):
        reason = Message(
            "severe-drift",
            "Most rows are unlike every class, so their scores are meaningless. Drifted from the "
            f"training rows: {format_names(numeric_columns)}. {_UNITS_QUESTION}",
        )
        return DriftFindings(drift, columns, fatal_reason=reason, fatal_columns=numeric_columns)

    warnings = _describe_outliers(new_rows, extreme_columns, qualifier)
    if not (drifted_columns or trusted or warnings):
        warnings = _describe_atypical_rows(model, complete_rows)
    trusted_columns = [name for name in drifted_columns if name in trusted]
    return DriftFindings(drift, columns, warnings=warnings, trusted_columns=trusted_columns)


def find_extreme_columns(new_rows: DriftSummary) -> list[str]:
    """Return the columns in which most scored rows of `new_rows` have an extreme value."""
    if new_rows.scored_count < _MIN_ROW_COUNT:
        return []
    counts = new_rows.extreme_counts
    return [name for name, count in counts.items() if 2 * count > new_rows.scored_count]


def _has_score_shift(model: FittedModel, drift: DriftResult, columns: Collection[str]) -> bool:
    """Return whether the shift in `columns` moves the scores by a standard deviation or more."""
    classifier = model.classifier
    if not classifier.is_linear:
        return True
    names = set(columns)
    features = [index for index, name in enumerate(model.encoder.feature_columns) if name in names]
    changes = np.hypot(drift.statistics.mean - classifier.center, drift.statistics.std)[features]
    return bool(np.linalg.norm(abs(classifier.axes[:, features]) @ changes) >= 1)


def _describe_extreme_columns(
    new_rows: DriftSummary, columns: list[str], qualifier: str
) -> Message:
    first_column, *other_columns = columns
    location, value, kind = new_rows.extreme_values[first_column]
    problem = {
        "far": f"lies over {EXTREME_Z_SCORE} standard deviations from every class",
        "small": f"falls over {EXTREME_RATIO} times short of every class's mean",
        "large": f"is over {EXTREME_RATIO} times every class's mean",
    }[kind]
    text = (
        f"{describe_cell(location, first_column, value)} {problem}{qualifier}, as "
        f"{new_rows.extreme_counts[first_column]:,} of {new_rows.scored_count:,} rows do. "
        f"{_UNITS_QUESTION}"
    )
    if other_columns:
        text += f" Likewise in {format_names(other_columns, 200)}."
    return Message("extreme-columns", text)


def _describe_outliers(
    new_rows: DriftSummary, extreme_columns: list[str], qualifier: str
) -> list[Message]:
    """Return a warning of the first outlier, unless it is in one of the `extreme_columns`."""
    if new_rows.first_outlier is None:
        return []
    location, column, value = new_rows.first_outlier
    if column in extreme_columns:
        return []
    text = (
        f"{describe_cell(location, column, value)} is an outlier, over {EXTREME_Z_SCORE} standard "
        f"deviations from every class{qualifier}, so the score of its row is unreliable."
    )
    if other_count := new_rows.outlier_count - 1:
        text += f" Likewise in {pluralize(other_count, 'other row')}."
    return [Message("outlier-rows", text)]


def _are_scores_meaningless(
    model: FittedModel, drift: DriftResult, sample: SampledBlock, row_count: int
) -> bool:
    """Return whether the drift makes most of `row_count` rows implausible."""
    features = drift.drifted_features[model.encoder.is_numeric[drift.drifted_features]]
    std = compute_total_std(model.classifier, model.diagnostics)[features]
    mean = drift.statistics.mean[features]
    new_std = drift.statistics.std[features]
    expected_mean = drift.class_proportions @ model.classifier.means[:, features]
    is_gross = (abs(mean - expected_mean) > LARGE_SHIFT * std).any()
    threshold = _MIN_TYPICALITY_AFTER_GROSS_SHIFT if is_gross else _MIN_TYPICALITY
    implausible_count = _count_implausible_rows(model, sample.x, threshold)
    if 2 * implausible_count <= row_count:
        return False
    if is_gross:
        return True
    # A class with a wide covariance has many such rows even without the drift.
    restored = sample.x.copy()
    factors = np.minimum(std / new_std.clip(1e-300), 1)
    restored[:, features] = expected_mean + (restored[:, features] - mean) * factors
    return 2 * _count_implausible_rows(model, restored, threshold) < implausible_count


def _count_implausible_rows(model: FittedModel, x: Matrix, threshold: float) -> int:
    """Count the rows of `x` whose typicality is below `threshold`.

    Only the numeric features count, since a rare level is atypical and yet valid.
    """
    if model.diagnostics.held_out is not None:  # typicality is then a rank, and never that low
        return 0
    if model.encoder.text_columns:
        x = _remove_level_effects(model, x)
    typicality = approximate_typicality(model.classifier, model.diagnostics, x)
    return 0 if typicality is None else int(np.count_nonzero(typicality < threshold))


def _remove_level_effects(model: FittedModel, x: Matrix) -> Matrix:
    """Set the dummies of `x` to their class means, and adjust the other features by regression."""
    classifier = model.classifier
    scatter = model.diagnostics.within_scatter
    if scatter is None or x.shape[1] > MAX_SMALL_SCATTER_FEATURES:
        return x
    is_dummy = ~model.encoder.is_numeric
    deviations = (x - classifier.means[classifier.predict(x).classes])[:, is_dummy]
    slopes = np.linalg.lstsq(scatter[np.ix_(is_dummy, is_dummy)], scatter[is_dummy])[0]
    return np.asarray(x - deviations @ slopes)


def get_baseline_atypical_rate(model: FittedModel) -> float | None:
    """Return the expected proportion of atypical rows without drift, if `model` has it."""
    return ATYPICAL_THRESHOLD if model.diagnostics.held_out else model.diagnostics.atypical_rate


def _describe_atypical_rows(model: FittedModel, sample: SampledBlock) -> list[Message]:
    """Return a warning if many rows of `sample` are atypical, although no column has drifted."""
    baseline_rate = get_baseline_atypical_rate(model)
    row_count = len(sample.x)
    if baseline_rate is None or not row_count:
        return []
    if row_count < _MIN_ROW_COUNT:
        implausible_count = _count_implausible_rows(model, sample.x, _MIN_TYPICALITY)
        if 2 * implausible_count <= row_count or baseline_rate > _MAX_NORMAL_RATE:
            return []
        text = (
            f"{implausible_count} of {pluralize(row_count, 'row')} unlike every class (typicality "
            f"under {_MIN_TYPICALITY:g}). {_UNITS_QUESTION}"
        )
        return [Message("atypical-rows", text)]
    stride = row_count // _MAX_RATE_ROWS + 1
    sample = sample.take(slice(None, None, stride))
    typicality = approximate_typicality(model.classifier, model.diagnostics, sample.x)
    if typicality is None:
        return []
    rate = float(np.average(typicality < ATYPICAL_THRESHOLD, weights=sample.weights))
    unit_count = model.diagnostics.get_unit_counts(model.classifier).sum()
    standard_error = math.sqrt(rate * (1 - baseline_rate) * (1 / len(sample.x) + 1 / unit_count))
    if rate <= 2 * baseline_rate + 0.05 + 3 * standard_error:
        return []
    text = (
        f"{rate:.0%} of the rows are unlike every class, against {baseline_rate:.0%} of the "
        "training rows. Predictions may be wrong."
    )
    return [Message("atypical-rows", text)]
