"""Finding duplicate rows, and distinguishing them from ties that chance explains."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from fisher_cli.data.batch import Batch
from fisher_cli.data.hashing import mix_bits
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.model.row_hashes import hash_rows
from fisher_cli.stats.arrays import Hashes, Indices, Mask, Matrix, Vector

# Rows are compared in this many columns, and then by their hashes.
MAX_COMPARED_COLUMNS = 64
# Correlated columns tie up to this many times as often as independent ones.
_CORRELATION_ALLOWANCE = 4
_MIN_EXPECTED_TIES = 2


def hash_records(batch: Batch, feature_hashes: Hashes, classes: Sequence[str]) -> Hashes:
    """Combine the `feature_hashes` of the rows of `batch` with their labels and weights."""
    assert batch.labels is not None
    hashes = mix_bits(feature_hashes + batch.labels.get_codes_for(classes).astype(np.uint64))
    return hashes if batch.weights is None else hashes + mix_bits(batch.weights.view(np.uint64))


class DistinctRows(NamedTuple):
    """The distinct combinations of features, label and weight, sorted by `hashes`.

    Attributes
    ----------
    hashes : of shape (n_rows,), from `hash_records`.
    counts : of shape (n_rows,), the number of occurrences of each row.
    feature_hashes : of shape (n_rows,), of the features alone.
    labels : of shape (n_rows,), the class indices.
    weights : of shape (n_rows,), the weight of one occurrence.
    values : of shape (n_rows, n_columns), the numbers or level codes of the compared columns.
    """

    hashes: Hashes
    counts: Indices
    feature_hashes: Hashes
    labels: Hashes
    weights: Vector
    values: Matrix

    @classmethod
    def from_batch(
        cls,
        batch: Batch,
        encoder: FeatureEncoder,
        classes: Sequence[str],
        column_names: list[str],
        max_row_count: int,
    ) -> Self | None:
        """Return the distinct rows, with the values of `column_names`.

        The result is None if there are more than `max_row_count` of them.
        """
        feature_hashes = hash_rows(batch, encoder)
        hashes, first_indices, counts = np.unique(
            hash_records(batch, feature_hashes, classes), return_index=True, return_counts=True
        )
        if len(hashes) > max_row_count:
            return None
        assert batch.labels is not None
        index_by_name = encoder.numeric_index_by_name
        columns: dict[str, Vector | Indices] = {
            name: batch.numbers[:, index_by_name[name]]
            for name in column_names
            if name in index_by_name
        }
        for column, categorical in zip(encoder.text_columns, batch.categoricals, strict=True):
            columns[column.name] = categorical.get_codes_for(column.levels or ())
        values = np.array([columns[name][first_indices] for name in column_names], float)
        return cls(
            hashes=hashes,
            counts=counts,
            feature_hashes=feature_hashes[first_indices],
            labels=batch.labels.get_codes_for(classes)[first_indices].astype(np.uint64),
            weights=np.ones(len(hashes)) if batch.weights is None else batch.weights[first_indices],
            values=values.reshape(len(column_names), len(hashes)).T,
        )

    def merge(self, other: DistinctRows) -> DistinctRows:
        """Return the union of both sets of rows, with their `counts` added."""
        fields: list[Any] = list(map(np.concatenate, zip(self, other, strict=True)))
        hashes, counts, *other_fields = fields
        hashes, first_indices, inverse = np.unique(hashes, return_index=True, return_inverse=True)
        counts = np.bincount(inverse, counts).astype(np.intp)
        return DistinctRows(hashes, counts, *(array[first_indices] for array in other_fields))

    def argsort_by_value(self) -> Indices:
        """Return an order by class and values, whatever the columns' names, order and units."""
        columns = sorted(self.values.T, key=partial(_compute_sort_key, self.labels))
        return np.lexsort([self.weights, self.feature_hashes, *columns, self.labels])


def _compute_sort_key(labels: Hashes, column: Vector) -> tuple[int, int, int]:
    """Return a key for `column` that depends only on the ranks of its values."""
    values, ranks = np.unique(column, return_inverse=True)
    return len(values), int(ranks @ labels.astype(np.intp)), int(ranks @ ranks)


def find_independent_ties(
    values: Matrix, labels: Hashes, counts: Vector, has_all_columns: bool
) -> Mask:
    """Return a mask of the distinct rows whose occurrences are independent observations.

    Parameters
    ----------
    values : of shape (n_rows, n_columns)
        The distinct rows.
    labels : of shape (n_rows,)
        Their class indices.
    counts : of shape (n_rows,)
        The number of occurrences of each.
    has_all_columns : bool
        Whether `values` includes every non-constant column.
    """
    if counts.max() <= 1:
        return np.zeros(len(counts), bool)
    column_codes = [np.unique(column, return_inverse=True)[1] for column in values.T]
    if has_all_columns and (
        _are_discrete(column_codes, counts) or _are_ties_random(column_codes, labels, counts)
    ):
        return np.ones(len(counts), bool)
    # A row of default values, such as all zeros, may be far more frequent than the others.
    median_count = np.sort(counts)[len(counts) // 2]
    is_default_row = (counts >= 10 * median_count) & (50 * counts > counts.sum())
    # Unlike an oversampled row, it has the minimum or the mode in every column.
    for codes in column_codes:
        is_default_row &= (codes == 0) | (codes == np.bincount(codes).argmax())
    return np.asarray(is_default_row)


def _are_discrete(column_codes: Sequence[Indices], counts: Vector) -> bool:
    """Return whether the columns allow so few combinations that rows must repeat."""
    proportions = counts / counts.sum()
    log_combination_count = -sum(
        np.log((np.bincount(codes, proportions) ** 2).sum()) for codes in column_codes
    )
    # Large weights on a sparse set of combinations are not a contingency table.
    return bool(log_combination_count < np.log(min(counts.sum(), 4 * len(counts))) - 1e-9)


def _are_ties_random(column_codes: Sequence[Indices], labels: Hashes, counts: Vector) -> bool:
    """Return whether the pairs that differ in only one column predict the number of tied pairs.

    Rounded measurements have many more near ties than ties. Duplicated records do not.
    """

    def count_equal_pairs(keys: Hashes) -> float:
        key_counts = np.bincount(np.unique(keys, return_inverse=True)[1], counts)
        return float(key_counts @ (key_counts - 1) / 2)

    column_keys = [
        mix_bits((codes + (index + 1) * 2**32).astype(np.uint64))
        for index, codes in enumerate(column_codes)
    ]
    row_keys = sum(column_keys, labels)
    tied_pairs = count_equal_pairs(row_keys)
    class_pairs = count_equal_pairs(labels)
    expected_ties = 0.0
    for keys in column_keys:
        matching_pairs = count_equal_pairs(keys + labels)
        if near_pairs := count_equal_pairs(row_keys - keys) - tied_pairs:
            estimate = near_pairs * matching_pairs / (class_pairs - matching_pairs)
            expected_ties = max(expected_ties, estimate)
    return (
        expected_ties >= _MIN_EXPECTED_TIES and tied_pairs <= _CORRELATION_ALLOWANCE * expected_ties
    )
