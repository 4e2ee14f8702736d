"""Summarising blocks of new rows for the drift test: their extreme values, and a sample."""

import math
import zlib
from collections import Counter

import numpy as np

from fisher_cli.data.batch import Batch
from fisher_cli.data.locations import Location
from fisher_cli.io.header import Header
from fisher_cli.io.table import Cells
from fisher_cli.messages.text import Option
from fisher_cli.model.drift_findings import (
    EXTREME_RATIO,
    EXTREME_Z_SCORE,
    DriftFindings,
    find_drift,
    find_extreme_columns,
)
from fisher_cli.model.drift_summary import DriftSummary, ExtremeValue, SampledBlock, get_sample_size
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.transforms import TRANSFORMS
from fisher_cli.options import ReadOptions
from fisher_cli.schema.numbers import format_exact_number, get_row_location
from fisher_cli.schema.outliers import (
    SENTINEL_Z_THRESHOLD,
    create_sentinel_issue,
    is_missing_value_sentinel,
)
from fisher_cli.schema.plan import BlockRows
from fisher_cli.schema.validation import (
    ValidationIssue,
    adjust_sentinel_options,
    raise_validation_errors,
)
from fisher_cli.stats.arrays import Indices, Mask, Matrix, Vector
from fisher_cli.stats.discriminant import MAX_SMALL_SCATTER_FEATURES
from fisher_cli.stats.inference import compute_total_std

# An outlier shifts a linear score by `_OUTLIER_EFFECT` standard deviations or, in a model with few
# columns, has a z-score of `_OUTLIER_FACTOR` times `EXTREME_Z_SCORE`.
_OUTLIER_EFFECT = 3
_OUTLIER_FACTOR = 3
_MAX_NARROW_COLUMN_COUNT = 100
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


class DriftMonitor:
    """Summarises each block for the drift test. Use one instance for each set of new rows."""

    def __init__(
        self, model: FittedModel, options: ReadOptions, checks_sentinels: bool = True
    ) -> None:
        """With `checks_sentinels`, an extreme value of all nines, such as -99, is an error."""
        classifier = model.classifier
        encoder = model.encoder
        self._model = model
        self._options = options
        self._column_indices = encoder.numeric_feature_indices
        self._numeric_names = [encoder.numeric_names[j] for j in self._column_indices.tolist()]
        header = Header("", tuple(encoder.column_names))
        self.trusted_names = {
            header.names[j] for j in header.select_columns(options.trust, lenient=True)
        }
        self._sentinel_exempt_names = (
            model.saved_options.trust if checks_sentinels else encoder.column_names
        )
        # A lower bound on the total row count, which threads may update in any order. It saves
        # work, and changes no result.
        self._seen_row_count = 0

        is_numeric = encoder.is_numeric
        std = compute_total_std(classifier, model.diagnostics)[is_numeric]
        effects = np.linalg.norm(classifier.axes[:, is_numeric], axis=0) * std
        is_untrusted = [name not in self.trusted_names for name in self._numeric_names]
        is_checked = (std > 0) & np.array(is_untrusted, bool)
        means = np.sort(classifier.means[:, is_numeric], axis=0)
        self._means = means  # (classes, columns), after any log, with each column ascending
        transforms = {} if encoder.row_steps else encoder.transforms
        self._transforms = [transforms.get(name) for name in self._numeric_names]
        inflation = _compute_std_inflation(model)
        self._radius = np.where(is_checked, EXTREME_Z_SCORE * inflation * std, np.inf)
        self._outlier_radius = self._radius
        self._affects_scores = effects > 0 if classifier.is_linear else is_checked
        if classifier.is_linear:
            max_factor = _OUTLIER_FACTOR if len(std) <= _MAX_NARROW_COLUMN_COUNT else 1e100
            factors = _OUTLIER_EFFECT / EXTREME_Z_SCORE / effects.clip(1e-100)
            self._outlier_radius = self._radius * factors.clip(1, max_factor)

        # A value outside these bounds, after any log, suggests another unit of measurement.
        is_log = np.array(
            [name is not None and TRANSFORMS[name].is_logarithmic for name in self._transforms],
            bool,
        )
        log_ratio = np.log(EXTREME_RATIO * inflation)
        has_linear_bound = is_checked & (means[0] > 2 * std) & ~is_log & (not encoder.row_steps)
        has_log_bounds = is_checked & is_log & (2 * std < log_ratio)
        linear_bound = np.where(has_linear_bound, means[0] / EXTREME_RATIO / inflation, -np.inf)
        self._lower_bound = np.where(has_log_bounds, means[0] - log_ratio, linear_bound)
        self._upper_bound = np.where(has_log_bounds, means[-1] + log_ratio, np.inf)

    def summarize_block(self, rows: BlockRows, is_scored: Mask, cells: Cells) -> DriftSummary:
        """Summarise `rows`, of which those that are `is_scored` get a prediction.

        Raise a `DataError` for a probable sentinel. `cells` provides the locations for messages.
        """
        encoder = self._model.encoder
        batch = rows.batch
        x = features = batch.numbers
        if encoder.row_steps:
            features = encoder.transform_numbers(batch)
            x = x if x.shape == features.shape else x[:, self._column_indices]
            bounds = [ufunc.reduce(features, initial=np.nan) for ufunc in (np.fmin, np.fmax)]
        else:
            raw_bounds = cells.get_column_ranges(x).bounds[:, : len(self._numeric_names)]
            bounds = list(encoder.apply_transforms(Batch(raw_bounds, ())).numbers)
        candidate_columns = self._find_candidate_columns(*bounds)
        extreme_counts = Counter[str]()
        extreme_values = {}
        issues = []
        outlier_columns = np.full(len(x) if candidate_columns else 0, -1)
        for j in candidate_columns:
            name = self._numeric_names[j]
            transform = self._transforms[j]
            values = features[:, j] if transform is None else TRANSFORMS[transform].apply(x[:, j])
            distances = _compute_nearest_distances(values, self._means[:, j])
            is_far = is_scored & (distances > self._radius[j])
            is_small = is_scored & (x[:, j] > 0) & (values < self._lower_bound[j])
            is_large = is_scored & (values > self._upper_bound[j])
            extreme_rows = np.flatnonzero(is_far | is_small | is_large)
            if len(extreme_rows):
                extreme_counts[name] = len(extreme_rows)
                row = extreme_rows[0]
                location, text = _locate_value(cells, x[:, j], row)
                if is_far[row]:
                    extreme_values[name] = ExtremeValue(location, text, "far")
                elif is_small[row]:
                    extreme_values[name] = ExtremeValue(location, text, "small")
                else:
                    extreme_values[name] = ExtremeValue(location, text, "large")
            outlier_columns[is_scored & (distances > self._outlier_radius[j])] = j
            if transform is None:
                is_suspect = distances > self._radius[j] * SENTINEL_Z_THRESHOLD / EXTREME_Z_SCORE
            else:
                is_suspect = is_large & is_far
            if issue := self._find_sentinel_issue(cells, x, j, is_suspect):
                issues.append(issue)
        raise_validation_errors(issues)

        first_outlier = None
        outlier_rows = np.flatnonzero(outlier_columns >= 0)
        if len(outlier_rows):
            j = outlier_columns[outlier_rows[0]]
            location, text = _locate_value(cells, x[:, j], outlier_rows[0])
            first_outlier = location, self._numeric_names[j], text
        if rows.blank_rows:
            batch = batch.take(np.delete(np.arange(len(batch)), rows.blank_rows))
        return DriftSummary(
            row_count=len(batch),
            scored_count=int(np.count_nonzero(is_scored)),
            blocks=(self._sample_block(batch),) if len(batch) else (),
            extreme_counts=extreme_counts,
            extreme_values=extreme_values,
            outlier_count=len(outlier_rows),
            first_outlier=first_outlier,
        )

    def run_drift_test(self, summary: DriftSummary) -> DriftFindings:
        """Run the drift test on `summary`, the sum of the summaries of all blocks."""
        return find_drift(self._model, summary, self.trusted_names)

    def is_fatal(self, summary: DriftSummary) -> bool:
        """Return whether the rows of `summary` alone would stop the job."""
        has_typicality = len(self._model.encoder.feature_keys) <= MAX_SMALL_SCATTER_FEATURES
        may_be_fatal = has_typicality or bool(find_extreme_columns(summary))
        return may_be_fatal and self.run_drift_test(summary).fatal_reason is not None

    def _find_candidate_columns(self, minima: Vector, maxima: Vector) -> list[int]:
        """Return the indices of the numeric features whose range could contain an extreme value."""
        means = self._means
        is_candidate = (minima < means[0] - self._radius) | (maxima > means[-1] + self._radius)
        is_candidate |= np.diff(means, axis=0).max(axis=0) > 2 * self._radius
        is_candidate |= (minima < self._lower_bound) | (maxima > self._upper_bound)
        return np.flatnonzero(is_candidate).tolist()

    def _find_sentinel_issue(
        self, cells: Cells, x: Matrix, column: int, is_suspect: Mask
    ) -> ValidationIssue | None:
        """Return an issue if most of the rows `is_suspect` have a sentinel in `column`."""
        name = self._numeric_names[column]
        suspect_rows = np.flatnonzero(is_suspect)
        sentinel_rows = suspect_rows[is_missing_value_sentinel(x[suspect_rows, column])]
        # Among many other extreme values, a value of all nines occurs by chance.
        if 2 * len(sentinel_rows) <= len(suspect_rows):
            return None
        if not self._affects_scores[column] or name in self._sentinel_exempt_names:
            return None
        text = format_exact_number(x[sentinel_rows[0], column])
        location = get_row_location(cells, sentinel_rows[0])
        issue = create_sentinel_issue(location, name, text, (Option("na", text),))
        margin = self._radius / 2
        return adjust_sentinel_options(
            issue,
            levels={*self._model.classes, *self._list_levels()},
            ranges=np.array([self._means[0] - margin, self._means[-1] + margin]),
            needs_skip=self._options.exceeds_missing_limit(len(sentinel_rows) / len(x)),
        )

    def _list_levels(self) -> list[str]:
        columns = self._model.encoder.text_columns
        return [level for column in columns for level in column.levels or ()]

    def _sample_block(self, batch: Batch) -> SampledBlock:
        encoder = self._model.encoder
        row_count = len(batch)
        seen_row_count = self._seen_row_count + row_count
        self._seen_row_count = seen_row_count
        rate = get_sample_size(len(encoder.feature_keys)) / seen_row_count
        ranks = np.arange(min(math.ceil(rate * row_count), row_count))
        # The offset differs between blocks, so that blocks smaller than 1 / rate are sampled too.
        offset = zlib.crc32(batch.numbers[0].tobytes()) / 2**32
        batch = batch.take(_compute_low_discrepancy_indices(ranks, row_count, offset))
        weights = np.ones(len(batch)) if batch.weights is None else np.nan_to_num(batch.weights)
        return SampledBlock(encoder.transform(batch), weights, (ranks + offset) / row_count)


def _compute_nearest_distances(values: Vector, sorted_means: Vector) -> Vector:
    """Return the distance from each of `values` to the nearest of `sorted_means`."""
    upper_indices = np.searchsorted(sorted_means, values).clip(1, len(sorted_means) - 1)
    distances: Vector = np.minimum(
        abs(values - sorted_means[upper_indices - 1]), abs(values - sorted_means[upper_indices])
    )
    return distances


def _compute_low_discrepancy_indices(ranks: Indices, row_count: int, offset: float) -> Indices:
    """Return the elements `ranks` of a row permutation in which every prefix is evenly spaced."""
    step = max(round(row_count * _GOLDEN_RATIO), 1)
    while math.gcd(step, row_count) > 1:
        step += 1
    return (ranks * step + int(offset * row_count)) % row_count


def _locate_value(cells: Cells, values: Vector, row: np.intp) -> tuple[Location, str]:
    return get_row_location(cells, row), f"{values[row]:.12g}"


def _compute_std_inflation(model: FittedModel) -> float:
    """Return a factor of at least 1 for standard deviations that few units may underestimate."""
    dof = max(model.diagnostics.get_unit_counts(model.classifier).sum() - 1, 1)
    log_tail = math.log(0.001 / len(model.encoder.feature_keys))
    # The lower tail of chi-square is about (x / 2)^(dof / 2) / Γ(dof / 2 + 1).
    min_variance = 2 * math.exp(2 * (log_tail + math.lgamma(dof / 2 + 1)) / dof) / dof
    # Most rows are within a third of `EXTREME_Z_SCORE` true standard deviations.
    return max(1 / math.sqrt(min_variance) / 3, 1.0)
