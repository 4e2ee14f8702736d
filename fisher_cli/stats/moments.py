"""Counts, means and scatter: the sufficient statistics of a discriminant, in a mergeable form."""

from functools import cached_property
from itertools import compress, pairwise, starmap
from typing import Self

import numpy as np

from fisher_cli.records import Record, replace
from fisher_cli.stats import fisher
from fisher_cli.stats.arrays import (
    Indices,
    Matrix,
    Vector,
    argsort_codes,
    divide_safely,
    sum_columns,
    take_rows,
)
from fisher_cli.stats.covariance import compute_std
from fisher_cli.stats.scatter import Scatter


class WeightSums(Record):
    """The statistics of the row weights that Kish's effective sample size needs, besides Σw.

    Attributes
    ----------
    row_count : the number of rows.
    sum_of_squares : Σw².
    is_integer : whether every weight is an integer.
    """

    row_count: int = 0
    sum_of_squares: float = 0
    is_integer: bool = True

    @classmethod
    def from_weights(cls, weights: Vector | None, row_count: int) -> Self:
        """Summarise the weights of some rows.

        Parameters
        ----------
        weights : of shape (n_rows,), or None
            The weight of each row. None means unit weights.
        row_count : int
            The number of rows.
        """
        if weights is None:
            return cls(row_count, float(row_count))
        is_integer = bool((weights == np.rint(weights)).all())
        return cls(row_count, float(weights @ weights), is_integer)

    def __add__(self, other: WeightSums) -> WeightSums:
        return WeightSums(
            row_count=self.row_count + other.row_count,
            sum_of_squares=self.sum_of_squares + other.sum_of_squares,
            is_integer=self.is_integer and other.is_integer,
        )

    def compute_kish_factor(self, total_weight: float) -> float:
        """Return the factor that scales the weights to sum to (Σw)² / Σw², or 1 for integers.

        Parameters
        ----------
        total_weight : float
            The sum of the weights, Σw.
        """
        if self.is_integer or self.sum_of_squares <= 0:
            return 1.0
        return total_weight / self.sum_of_squares


class Moments(Record):
    """The sufficient statistics of a set of labelled rows.

    `left + right` gives the moments of both sets of rows, and `-` is its inverse.

    Attributes
    ----------
    counts : of shape (n_classes,), the total weight of each class.
    means : of shape (n_classes, n_features), and 0 for a class with no rows.
    scatters : the scatter about the class means: one for each class, or only their sum.
    by_class : whether `scatters` has one element for each class.
    weight_sums : the other statistics of the row weights.
    known_unit_counts : of shape (n_classes,), the number of sampling units in each class.
        None if the rows are independent. It is set just before solving.
    """

    counts: Vector
    means: Matrix
    scatters: tuple[Scatter, ...]
    by_class: bool
    weight_sums: WeightSums
    known_unit_counts: Vector | None = None

    @classmethod
    def from_rows(
        cls, x: Matrix, labels: Indices, n_classes: int, weights: Vector | None, by_class: bool
    ) -> Self:
        """Compute the moments of complete rows.

        Parameters
        ----------
        x : of shape (n_rows, n_features)
            The feature values, with no missing values.
        labels : of shape (n_rows,)
            The class index of each row.
        n_classes : int
            The number of classes, including any without rows.
        weights : of shape (n_rows,), or None
            The weight of each row. None means unit weights.
        by_class : bool
            Whether to keep a scatter for each class.
        """
        n_rows, n_features = x.shape
        order = argsort_codes(labels)
        deviations = take_rows(x, order)  # a copy sorted by class, which is centered in place
        sorted_weights = np.ones(n_rows) if weights is None else weights[order]
        row_counts = np.bincount(labels, minlength=n_classes)
        class_slices = list(starmap(slice, pairwise([0, *row_counts.cumsum().tolist()])))
        totals = row_counts if weights is None else np.bincount(labels, weights, n_classes)
        counts = totals.astype(float)
        means = np.zeros((n_classes, n_features))
        for k in np.flatnonzero(row_counts).tolist():
            rows = class_slices[k]
            means[k] = fisher.center_class(deviations[rows], sorted_weights[rows], counts[k])
        if weights is not None:
            deviations *= np.sqrt(sorted_weights)[:, None]
        if n_rows < n_features:
            blocks = [
                _eliminate_first_row(deviations[rows], sorted_weights[rows])
                for rows in class_slices
            ]
        elif by_class:
            blocks = [deviations[rows] for rows in class_slices]
        else:
            blocks = [deviations]
        scatters = tuple(map(fisher.compute_within_scatter, blocks))
        return cls(
            counts=counts,
            means=means,
            scatters=scatters if by_class else (Scatter.sum([Scatter(n_features), *scatters]),),
            by_class=by_class,
            weight_sums=WeightSums.from_weights(weights, n_rows),
        )

    def __add__(self, other: Moments) -> Moments:
        """Return the moments of both sets of rows, by Chan, Golub and LeVeque's update."""
        if self.by_class != other.by_class:
            return self.with_pooled_scatter() + other.with_pooled_scatter()
        counts = self.counts + other.counts
        other_proportions = divide_safely(other.counts, counts)
        mean_differences = other.means - self.means
        # A class that has rows in both sets gains the outer product of one correction row.
        correction_weights = self.counts * other_proportions
        correction_rows = np.sqrt(correction_weights)[:, None] * mean_differences
        is_in_both = correction_weights > 0
        if self.by_class:
            corrections = [correction_rows[k : k + is_in_both[k]] for k in range(len(counts))]
        else:
            corrections = [correction_rows[is_in_both]]
        scatters = tuple(
            Scatter.sum([left, right, Scatter(self.n_features, rows=(rows,))])
            for left, right, rows in zip(self.scatters, other.scatters, corrections, strict=True)
        )
        return Moments(
            counts=counts,
            means=self.means + other_proportions[:, None] * mean_differences,
            scatters=scatters,
            by_class=self.by_class,
            weight_sums=self.weight_sums + other.weight_sums,
        )

    def __sub__(self, subset: Moments) -> Moments:
        """Return the moments without the rows of `subset`. The scatters become square matrices."""
        if self.by_class != subset.by_class:
            return self.with_pooled_scatter() - subset.with_pooled_scatter()
        counts = self.counts - subset.counts
        has_rows = counts > 1e-9 * self.counts
        counts *= has_rows
        count_ratios = subset.counts / np.where(has_rows, counts, np.inf)
        mean_differences = self.means - subset.means
        correction_rows = np.sqrt(count_ratios * self.counts)[:, None] * mean_differences
        corrections = np.vsplit(correction_rows, len(self.scatters))
        scatters = tuple(
            left.subtract(Scatter.sum([right, Scatter.from_rows(rows)]))
            for left, right, rows in zip(self.scatters, subset.scatters, corrections, strict=True)
        )
        weight_sums = replace(
            self.weight_sums,
            row_count=self.weight_sums.row_count - subset.weight_sums.row_count,
            sum_of_squares=self.weight_sums.sum_of_squares - subset.weight_sums.sum_of_squares,
        )
        return Moments(
            counts=counts,
            means=(self.means + count_ratios[:, None] * mean_differences) * has_rows[:, None],
            scatters=scatters,
            by_class=self.by_class,
            weight_sums=weight_sums,
        )

    def without_row(self, row: Vector, label: int, weight: float) -> Moments:
        """Return the moments without one of their rows, by a rank-one downdate.

        Parameters
        ----------
        row : of shape (n_features,)
            The feature values of the row to remove.
        label : int
            The class index of `row`.
        weight : float
            The weight of `row`.
        """
        counts = self.counts.copy()
        means = self.means.copy()
        scatters = list(self.scatters)
        deviation = row - means[label]
        counts[label] -= weight
        if counts[label] <= 1e-12 * weight:
            counts[label] = 0
            means[label] = 0
        else:
            means[label] -= weight / counts[label] * deviation
            factor = np.sqrt(weight * self.counts[label] / counts[label])
            scatter_index = label if self.by_class else 0
            scatters[scatter_index] = scatters[scatter_index].without_row(factor * deviation)
            # In a column that is now constant, rounding error must not separate the class means.
            for other_mean in np.delete(means, label, axis=0):
                is_equal = abs(means[label] - other_mean) < 1e-12 * abs(deviation)
                np.copyto(means[label], other_mean, where=is_equal)
        sum_of_squares = self.weight_sums.sum_of_squares - weight**2
        return Moments(
            counts=counts,
            means=means,
            scatters=tuple(scatters),
            by_class=self.by_class,
            weight_sums=replace(self.weight_sums, sum_of_squares=sum_of_squares),
        )

    def with_effective_weights(self) -> Moments:
        """Return the moments with fractional weights scaled to sum to the effective sample size."""
        factor = self.weight_sums.compute_kish_factor(self.total_weight)
        if factor == 1:
            return self
        sum_of_squares = self.weight_sums.sum_of_squares * factor**2
        return replace(
            self,
            counts=self.counts * factor,
            scatters=tuple(scatter.scale_by(factor) for scatter in self.scatters),
            weight_sums=replace(self.weight_sums, sum_of_squares=sum_of_squares),
        )

    def with_pooled_scatter(self) -> Moments:
        """Return the moments with only the sum of the class scatters."""
        return replace(self, scatters=(self.scatter,), by_class=False)

    def with_classes(self, sources: Indices) -> Moments:
        """Return the moments with classes reordered, removed or added.

        Parameters
        ----------
        sources : of shape (n_new_classes,)
            Each new class's old index, or -1 for an empty class.
        """
        scatters = self.scatters
        if self.by_class:
            scatters = tuple(scatters[k] if k >= 0 else Scatter(self.n_features) for k in sources)
        means = np.vstack([self.means, np.zeros(self.n_features)])[sources]
        counts = np.append(self.counts, 0)[sources]
        return replace(self, counts=counts, means=means, scatters=scatters)

    def with_classes_merged(self, targets: Indices) -> Moments:
        """Return the moments with groups of classes merged.

        Parameters
        ----------
        targets : of shape (n_classes,)
            The index of the new class that contains each old class.
        """
        membership = np.arange(targets.max() + 1)[:, None] == targets  # (n_new_classes, n_classes)
        counts = membership @ self.counts
        means = self.means[membership.argmax(axis=1)]
        proportions = divide_safely(membership * self.counts, counts[:, None])
        means += proportions @ (self.means - means[targets])
        correction_rows = np.sqrt(self.counts)[:, None] * (self.means - means[targets])
        if self.by_class:
            scatters = tuple(
                Scatter.sum(
                    [
                        *compress(self.scatters, is_member),
                        Scatter.from_rows(correction_rows[is_member]),
                    ]
                )
                for is_member in membership
            )
        else:
            scatters = (Scatter.sum([self.scatter, Scatter.from_rows(correction_rows)]),)
        return replace(self, counts=counts, means=means, scatters=scatters)

    def with_features_summed(self, targets: Indices) -> Moments:
        """Return the moments of sums of features.

        Parameters
        ----------
        targets : of shape (n_features,)
            The index of the new feature that each is added to.
        """
        scatters = tuple(scatter.with_features_summed(targets) for scatter in self.scatters)
        return replace(self, means=sum_columns(self.means, targets), scatters=scatters)

    def with_features(self, sources: Indices) -> Moments:
        """Return the moments with features reordered, removed or added.

        Parameters
        ----------
        sources : of shape (n_new_features,)
            Each new feature's old index, or -1 for all zeros.
        """
        if np.array_equal(sources, np.arange(self.n_features)):
            return self
        if not self.n_features:
            means = np.zeros((len(self.counts), len(sources)))
            scatters = (Scatter(len(sources)),) * len(self.scatters)
        else:
            means = np.where(sources >= 0, self.means[:, sources], 0)
            scatters = tuple(scatter.with_features(sources) for scatter in self.scatters)
        return replace(self, means=means, scatters=scatters)

    def project_onto(self, basis: Matrix) -> Moments:
        """Return the moments of `(x - center) @ basis.T`.

        Parameters
        ----------
        basis : of shape (n_axes, n_features)
            The weights of each new coordinate.
        """
        scatters = tuple(scatter.project_onto(basis) for scatter in self.scatters)
        return replace(self, means=self.offsets @ basis.T, scatters=scatters)

    @cached_property
    def scatter(self) -> Scatter:
        """The within-class scatter, Sw."""
        return Scatter.sum([Scatter(self.n_features), *self.scatters])

    @cached_property
    def center(self) -> Vector:
        """The mean of all rows, of shape (n_features,)."""
        return fisher.compute_overall_mean(self.counts, self.means)

    @property
    def offsets(self) -> Matrix:
        """The class means minus `center`, of shape (n_classes, n_features)."""
        return self.means - self.center

    @property
    def between_factor(self) -> Matrix:
        """The factor B of the between-class scatter Sb = BᵀB, of shape (n_classes, n_features)."""
        return fisher.compute_between_scatter_factor(self.counts, self.means, self.center)

    @property
    def total_scatter(self) -> Scatter:
        """The scatter about `center`, Sw + Sb."""
        return Scatter.sum([self.scatter, Scatter.from_rows(self.between_factor)])

    def compute_total_squares(self) -> Vector:
        """Return the diagonal of Sw + Sb, of shape (n_features,)."""
        squares: Vector = self.scatter.get_diagonal() + (self.between_factor**2).sum(axis=0)
        return squares

    def compute_total_std(self) -> Vector:
        """Return each feature's standard deviation over all rows, of shape (n_features,)."""
        return self._total_std.copy()

    @cached_property
    def _total_std(self) -> Vector:
        return compute_std(self.compute_total_squares(), max(self.total_weight - 1, 1), self.center)

    @property
    def total_weight(self) -> float:
        """The sum of the weights of all rows, n."""
        return float(self.counts.sum())

    @property
    def unit_counts(self) -> Vector:
        """The sampling units of each class, (n_classes,). Valid after `with_effective_weights`."""
        return self.counts if self.known_unit_counts is None else self.known_unit_counts

    @property
    def unit_dof(self) -> float:
        """The number of sampling units minus K, which decides whether there are too few rows."""
        return float(self.unit_counts.sum()) - len(self.counts)

    @property
    def dof(self) -> float:
        """The degrees of freedom of the pooled covariance, n − K."""
        return fisher.compute_degrees_of_freedom(self.counts)

    @property
    def n_features(self) -> int:
        """The number of features, including dummy variables."""
        return int(self.means.shape[1])

    @property
    def cell_count(self) -> int:
        """The number of values in `scatters`, once pending rows are added to their squares."""
        return self.n_features * sum(
            sum(map(len, scatter.rows)) if scatter.square is None else self.n_features
            for scatter in self.scatters
        )


def _eliminate_first_row(deviations: Matrix, weights: Vector) -> Matrix:
    """Return n − 1 rows that have the scatter of one class's `deviations`, overwriting them.

    A Householder reflection maps the first row to zero.
    """
    if len(deviations) > 1:
        unit_vector = np.sqrt(weights / weights.sum())
        deviations[1:] -= np.outer(unit_vector[1:] / (1 + unit_vector[0]), deviations[0])
    return deviations[1:]
