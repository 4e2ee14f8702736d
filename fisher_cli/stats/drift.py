"""The drift test: whether new rows differ from the training rows beyond their class proportions.

The mean is tested in the model's Mahalanobis metric, which detects a shift that violates a
correlation even if it is small for its column. Each feature's mean and standard deviation are also
tested separately.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fisher_cli.records import Record, replace
from fisher_cli.stats.approximations import (
    approximate_chi_square_quantile,
    approximate_normal_quantile,
    approximate_t_quantile,
)
from fisher_cli.stats.arrays import Indices, Mask, Matrix, Vector
from fisher_cli.stats.classifier import Classifier
from fisher_cli.stats.conditional import find_incomplete_rows, has_missing_values
from fisher_cli.stats.diagnostics import Diagnostics
from fisher_cli.stats.feature_statistics import FeatureStatistics
from fisher_cli.stats.inference import compute_total_std
from fisher_cli.stats.mean_shift import (
    FALSE_ALARM_RATE,
    MAX_REPORTED_FEATURES,
    MeanShift,
    estimate_class_proportions,
)

# The smallest shift of a mean that is reported, in standard deviations.
MIN_SHIFT = 0.25
# The smallest change of a standard deviation that is reported, as a factor.
MIN_SPREAD_RATIO = 2
# With fewer new rows, only a `LARGE_SHIFT` can be distinguished from one or two outliers.
MIN_ROW_COUNT = 10
LARGE_SHIFT = 3
_MIN_LARGE_SHIFT_ROW_COUNT = 3
_MAX_VARIANCE_INFLATION = 5
# If most of many features narrow by this factor, their units have changed.
_COMMON_NARROWING_RATIO = 3
# A small or heavy-tailed batch may just lack the training outliers, so its standard deviation
# counts as lower only if the ratio suggests a change of units.
_MIN_NARROWING_ROWS = 100
_MAX_NARROWING_KURTOSIS = 4.5
_UNIT_CHANGE_RATIO = 50
_MIN_PROPORTION_CHANGE = 0.15
_WIDE_FEATURE_COUNT = 100
# A feature with more missing values is only tested separately, since its rows may be a biased
# subset.
_MAX_MISSING_RATE = 0.05
_RIDGE = 1e-6


class DriftResult(NamedTuple):
    """The outcome of `detect_drift`.

    Attributes
    ----------
    statistics : the statistics of the new rows.
    drifted_features : of shape (n_drifted,), feature indices, the most important first.
    class_proportions : of shape (n_classes,), the proportions that best explain the new mean.
    has_label_shift : whether the class proportions changed, and no feature drifted.
    has_tested_correlations : whether the mean was tested with the pooled covariance.
    """

    statistics: FeatureStatistics
    drifted_features: Indices
    class_proportions: Vector
    has_label_shift: bool
    has_tested_correlations: bool


def detect_drift(
    classifier: Classifier,
    diagnostics: Diagnostics,
    is_numeric: Mask,
    x: Matrix,
    weights: Vector,
    uses_incomplete_rows: bool,
) -> DriftResult:
    """Test whether the new rows `x` have the distribution of the training rows.

    Parameters
    ----------
    classifier : Classifier
        The fitted classifier.
    diagnostics : Diagnostics
        The diagnostics of `classifier`.
    is_numeric : of shape (n_features,)
        False for a dummy variable.
    x : of shape (n_rows, n_features)
        The feature values, with NaN for a missing value.
    weights : of shape (n_rows,)
        The weight of each row.
    uses_incomplete_rows : bool
        Whether rows with missing values were used in training. If not, the training rows may be a
        biased subset, so a feature is reported only if it has also drifted in the complete rows of
        `x`.
    """

    def run_test(x: Matrix, weights: Vector) -> DriftResult:
        statistics = FeatureStatistics.from_rows(x, weights, classifier.center)
        return _DriftTest(classifier, diagnostics, is_numeric, statistics).run(x, weights)

    result = run_test(x, weights)
    if uses_incomplete_rows or not len(result.drifted_features) or not has_missing_values(x):
        return result
    confirmed_features = set[int]()
    complete_rows = np.flatnonzero(~find_incomplete_rows(x))
    if len(complete_rows):
        complete_result = run_test(x[complete_rows], weights[complete_rows])
        confirmed_features.update(complete_result.drifted_features.tolist())
    features = [feature for feature in result.drifted_features if feature in confirmed_features]
    return result._replace(drifted_features=np.array(features, np.intp))


class _DriftTest(Record):
    """The tests of one set of new rows. `proportions` always means class proportions."""

    classifier: Classifier
    diagnostics: Diagnostics
    is_numeric: Mask
    new_statistics: FeatureStatistics

    def run(self, x: Matrix, weights: Vector) -> DriftResult:
        """Run every test on the rows that `new_statistics` summarises."""
        mean_shift = self._create_mahalanobis_shift(x, weights)
        joint_features = []
        if mean_shift is None:
            mean_shift = self._create_diagonal_shift()
        elif mean_shift.is_significant():
            mean_shift = self._adjust_for_class_covariances(mean_shift, x, weights)
            joint_features = mean_shift.find_shifted_features(self.training_proportions)
        proportions = estimate_class_proportions(mean_shift.without_features(joint_features).gram)
        changed_features = self._find_changed_features(proportions).tolist()
        features = [*mean_shift.prune_features(joint_features, changed_features), *changed_features]
        if not features and mean_shift.covariance is None:
            features = self._find_diffuse_shift(proportions)
        return DriftResult(
            statistics=self.new_statistics,
            drifted_features=np.array(list(dict.fromkeys(features)), np.intp),
            class_proportions=proportions,
            has_label_shift=not features and self._has_label_shift(proportions),
            has_tested_correlations=mean_shift.covariance is not None,
        )

    @cached_property
    def training_std(self) -> Vector:
        return compute_total_std(self.classifier, self.diagnostics)

    @cached_property
    def unit_count(self) -> float:
        """The number of sampling units in the training rows."""
        return float(self.diagnostics.get_unit_counts(self.classifier).sum())

    @property
    def training_proportions(self) -> Vector:
        return self.classifier.counts / float(self.classifier.counts.sum())

    @property
    def dof(self) -> float:
        return max(self.unit_count - len(self.classifier.counts), 1)

    @cached_property
    def critical_t(self) -> float:
        """The two-sided critical value for one feature, with Bonferroni's correction."""
        z = approximate_normal_quantile(FALSE_ALARM_RATE / 2 / len(self.new_statistics.mean))
        return approximate_t_quantile(z, self.dof)

    def _count_new_units(self, row_counts: Vector) -> Vector:
        """Convert `row_counts` to sampling units, assuming as many replicates as in training."""
        return (row_counts * self.unit_count / self.classifier.counts.sum()).clip(1)

    def _compute_variance_factor(self, row_counts: Vector) -> float:
        """Return the variance of the new mean minus the training mean, for unit variance."""
        return float(1 / self._count_new_units(row_counts).max() + 1 / self.unit_count)

    def _create_mahalanobis_shift(self, x: Matrix, weights: Vector) -> MeanShift | None:
        """Return the shift under the pooled covariance, or None if that is poorly estimated."""
        statistics = self.new_statistics
        is_tested = (self.training_std > 0) & (statistics.missing_rate <= _MAX_MISSING_RATE)
        features = np.flatnonzero(is_tested)
        scatter = self.diagnostics.within_scatter
        if scatter is None or not len(features) or self.dof < 2 * len(features) + 2:
            return None
        if has_missing_values(x):  # means of different rows would not preserve the correlations
            complete_rows = np.flatnonzero(~find_incomplete_rows(x[:, features]))
            if not len(complete_rows):
                return None
            statistics = FeatureStatistics.from_rows(
                x[complete_rows], weights[complete_rows], self.classifier.center
            )
        if statistics.counts.max() < MIN_ROW_COUNT:
            return None
        std = self.training_std[features]
        covariance = scatter[np.ix_(features, features)] / self.classifier.dof / std / std[:, None]
        # An outlier or a rare level inflates the variance as it shifts the mean, so adding the
        # excess variance discounts it.
        excess_variance = ((statistics.std[features] / std) ** 2 - MIN_SPREAD_RATIO).clip(0, 1e12)
        covariance[np.diag_indices(len(std))] += _RIDGE + excess_variance
        variance_factor = self._compute_variance_factor(statistics.counts)
        # Hotelling's statistic has a heavier tail than chi-square.
        variance_factor *= (self.dof / (self.dof - len(features) - 1)) ** 1.5
        return self._create_mean_shift(features, statistics.mean, covariance, variance_factor)

    def _adjust_for_class_covariances(
        self, mean_shift: MeanShift, x: Matrix, weights: Vector
    ) -> MeanShift:
        """Inflate the variance of `mean_shift` by that of `x` relative to the training rows.

        `x` may be mostly of one class, whose covariance is larger than the pooled one.
        """
        assert mean_shift.covariance is not None
        proportions = estimate_class_proportions(mean_shift.gram)
        features = mean_shift.features
        complete_rows = np.flatnonzero(~find_incomplete_rows(x[:, features]))
        weights = weights[complete_rows]
        z = x[np.ix_(complete_rows, features)] / self.training_std[features]
        z -= np.average(z, axis=0, weights=weights)
        between_covariance = mean_shift.offsets.T * self.training_proportions @ mean_shift.offsets
        total_covariance = mean_shift.covariance + between_covariance
        mean_squares = np.vecdot(z, np.linalg.solve(total_covariance, z.T).T) / len(features)
        inflation = np.clip(np.average(mean_squares, weights=weights), 1, _MAX_VARIANCE_INFLATION)
        # The mean of one class has a larger variance than the mean of all the training rows.
        unit_counts = self.diagnostics.get_unit_counts(self.classifier)
        extra_variance = max(float(proportions**2 @ (1 / unit_counts)) - 1 / self.unit_count, 0)
        variance_factor = (mean_shift.variance_factor + extra_variance) * inflation
        return replace(mean_shift, variance_factor=variance_factor)

    def _create_diagonal_shift(self) -> MeanShift:
        """Return the shift without correlations, which only serves to estimate the proportions."""
        features = np.flatnonzero((self.training_std > 0) & (self.new_statistics.counts > 0))
        return self._create_mean_shift(
            features, self.new_statistics.mean, covariance=None, variance_factor=math.inf
        )

    def _create_mean_shift(
        self, features: Indices, new_mean: Vector, covariance: Matrix | None, variance_factor: float
    ) -> MeanShift:
        center = self.classifier.center[features]
        std = self.training_std[features]
        return MeanShift(
            features=features,
            shift=((new_mean[features] - center) / std).clip(-1e12, 1e12),
            offsets=(self.classifier.means[:, features] - center) / std,
            covariance=covariance,
            variance_factor=variance_factor,
        )

    def _find_changed_features(self, proportions: Vector) -> Indices:
        """Return the features that fit neither `proportions` nor the training proportions.

        Each is tested separately. They are sorted by descending shift of the mean.
        """
        std = self.training_std
        center = self.classifier.center
        statistics = self.new_statistics
        has_changed = self._detect_feature_changes(proportions)
        has_changed &= self._detect_feature_changes(self.training_proportions)
        was_constant = (std == 0) & self.is_numeric & (statistics.counts >= MIN_ROW_COUNT)
        is_constant = (statistics.std == 0) & np.isclose(statistics.mean, center, rtol=1e-9, atol=0)
        # A column of rare events may have been constant by chance.
        is_rare_event = statistics.kurtosis > _MAX_NARROWING_KURTOSIS
        has_changed = np.where(std > 0, has_changed, was_constant & ~is_constant & ~is_rare_event)
        features = np.flatnonzero(has_changed)
        shifts = abs(statistics.mean - center) / np.where(std > 0, std, np.inf)
        return features[np.argsort(-shifts[features], kind="stable")]

    @np.errstate(all="ignore")
    def _detect_feature_changes(self, proportions: Vector) -> Mask:
        """Return a mask of the features whose mean or variance does not fit `proportions`."""
        statistics = self.new_statistics
        means = self.classifier.means
        class_std = self.diagnostics.class_std
        expected_mean = proportions @ means
        if class_std is None:
            within_variance = self.diagnostics.within_std**2
        else:
            within_variance = proportions @ class_std**2
        expected_std = np.sqrt(within_variance + proportions @ (means - expected_mean) ** 2)
        scale = np.maximum(self.training_std, expected_std)
        shift = (statistics.mean - expected_mean) / scale
        new_unit_counts = self._count_new_units(statistics.counts)
        variance = np.maximum(statistics.std / scale, 1) ** 2 / new_unit_counts
        is_significant = abs(shift) > self.critical_t * np.sqrt(variance + 1 / self.unit_count)
        is_large = (abs(shift) > LARGE_SHIFT) & (statistics.counts >= _MIN_LARGE_SHIFT_ROW_COUNT)
        is_rescaled = self._detect_scale_changes(proportions, shift, statistics.std / expected_std)
        has_changed: Mask = np.where(
            statistics.counts >= MIN_ROW_COUNT,
            (is_significant & (abs(shift) > MIN_SHIFT)) | (is_rescaled & self.is_numeric),
            is_significant & is_large & self.is_numeric,
        )
        return has_changed

    def _detect_scale_changes(self, proportions: Vector, shift: Vector, std_ratio: Vector) -> Mask:
        """Return a mask of the features whose standard deviation has changed.

        `shift` and `std_ratio` compare the new rows with the values expected for `proportions`.
        """
        statistics = self.new_statistics
        class_std = self.diagnostics.class_std
        new_unit_counts = self._count_new_units(statistics.counts)
        kurtosis = statistics.kurtosis**1.5  # the sample kurtosis is biased low
        standard_error = np.sqrt((kurtosis - 1) / 4 * (1 / new_unit_counts + 1 / self.dof))
        min_log_ratio = np.maximum(self.critical_t * standard_error, np.log(MIN_SPREAD_RATIO))
        has_changed = abs(np.log(std_ratio)) > min_log_ratio

        is_heavy_tailed = statistics.kurtosis > _MAX_NARROWING_KURTOSIS
        may_be_narrow = is_heavy_tailed | (statistics.counts < _MIN_NARROWING_ROWS)
        proportion_change = abs(proportions - self.training_proportions).max()
        if class_std is None and proportion_change > _MIN_PROPORTION_CHANGE:
            may_be_narrow[:] = True  # the classes may differ in variance
        is_rescaled = std_ratio < 1 / _UNIT_CHANGE_RATIO
        if len(std_ratio) > _WIDE_FEATURE_COUNT:
            # In some features, one training outlier accounts for nearly all of the variance.
            is_rescaled &= abs(shift) > 2 * MIN_SHIFT
            is_narrow = (std_ratio > 0) & (std_ratio < 1 / _COMMON_NARROWING_RATIO)
            is_rescaled |= is_narrow & (is_narrow.mean() > 0.9)
        has_changed = np.where((std_ratio < 1) & may_be_narrow, is_rescaled, has_changed)

        # A count of rare events is often a constant integer, unless there are many rows.
        has_many_rows = statistics.counts > max(self.unit_count / 2, _MIN_NARROWING_ROWS)
        is_fractional = abs(statistics.mean - np.rint(statistics.mean)) > 1e-9
        is_shifted = 2 * new_unit_counts * shift**2 > self.critical_t**2
        is_unexpected = has_many_rows | is_fractional | is_shifted
        if class_std is not None:  # a class may be constant at the same value
            matches_class = (class_std == 0) & np.isclose(self.classifier.means, statistics.mean)
            is_unexpected &= ~matches_class.any(axis=0)
        return np.where(statistics.std == 0, is_unexpected & (std_ratio == 0), has_changed)

    def _find_diffuse_shift(self, proportions: Vector) -> list[int]:
        """Return the most shifted features if the mean as a whole has shifted, and otherwise none.

        This needs no covariance: it compares the mean's distance with those of the held-out rows.
        """
        statistics = self.new_statistics
        held_out = self.diagnostics.held_out
        std = self.diagnostics.within_std
        features = np.flatnonzero((std > 0) & (statistics.counts >= _MIN_LARGE_SHIFT_ROW_COUNT))
        if held_out is None or not self.diagnostics.has_too_few_rows or not len(features):
            return []
        shift = statistics.mean - proportions @ self.classifier.means
        squared_shifts = (shift[features] / std[features]) ** 2
        mean_distance = float(held_out.distances.mean())
        # Correlated features make the distances vary as a chi-square with fewer degrees of freedom.
        distance_variance = max(held_out.distances.var(), 1e-300)
        dof = np.clip(2 * mean_distance**2 / distance_variance, 1, len(features))
        z = approximate_t_quantile(approximate_normal_quantile(FALSE_ALARM_RATE), self.dof)
        variance_factor = 1 / self._count_new_units(statistics.counts).max()
        variance_factor += proportions**2 @ (1 / self.diagnostics.get_unit_counts(self.classifier))
        noise = mean_distance * variance_factor * approximate_chi_square_quantile(z, dof) / dof
        if squared_shifts.mean() <= MIN_SHIFT**2 + noise:
            return []
        order = np.argsort(-squared_shifts, kind="stable")[:MAX_REPORTED_FEATURES]
        return list(features[order[squared_shifts[order] >= squared_shifts.mean()]].tolist())

    def _has_label_shift(self, proportions: Vector) -> bool:
        """Return whether `proportions` differs significantly from the training proportions."""
        centroids = self.classifier.centroids
        if (held_out := self.diagnostics.held_out) is not None:
            centroids = held_out.compute_centroids(self.classifier)
        squared_norms = np.vecdot(centroids, centroids)
        squared_distances = squared_norms[:, None] + squared_norms - 2 * centroids @ centroids.T
        nearest_distances = np.partition(squared_distances, 1, axis=1)[:, 1].clip(1e-12)
        expected = self.training_proportions
        variances = expected * (1 - expected) + 1 / nearest_distances
        variances *= self._compute_variance_factor(self.new_statistics.counts)
        z = approximate_normal_quantile(FALSE_ALARM_RATE / len(expected))
        tolerances = (z * np.sqrt(variances)).clip(_MIN_PROPORTION_CHANGE)
        return bool((abs(proportions - expected) > tolerances).any())
