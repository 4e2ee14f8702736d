"""The sampling unit: a group if there are groups, and otherwise a row with its duplicates.

Folds hold out entire units, and permutation tests permute them. Their number decides whether there
are too few rows, and is the sample size of confidence intervals and significance tests.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from fisher_cli.data.batch import Batch
from fisher_cli.data.hashing import mix_bits
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.model.row_hashes import hash_labelled_rows, hash_rows
from fisher_cli.records import Record
from fisher_cli.sampling.splitters import (
    NEGLIGIBLE_DUPLICATE_PROPORTION,
    StratifiedKFold,
    are_duplicates_negligible,
    stratify_batch,
)
from fisher_cli.stats.arrays import Indices, Mask, Matrix, Vector, count_distinct, divide_safely
from fisher_cli.stats.clustering import are_groups_clustered, estimate_design_effect

# Groups that span classes and have more rows than this in each are sites or batches, and not
# replicates. Their design effect is measured.
_MAX_REPLICATE_COUNT = 10


def assign_units(batch: Batch, row_units: Indices) -> Indices:
    """Return an integer for each row that is equal within a sampling unit.

    Parameters
    ----------
    batch : Batch
        The rows. Its only identifier, if it has one, is the group column.
    row_units : of shape (n_rows,)
        Equal for duplicate rows. It applies to rows with no group.
    """
    row_hashes = mix_bits(row_units.view(np.uint64) + np.uint64(1))
    if not batch.identifiers:
        return row_hashes.view(np.intp)
    group_hashes = next(iter(batch.identifiers.values()))
    return np.where(group_hashes == 0, row_hashes, group_hashes).view(np.intp)


def estimate_unit_fractions(
    batch: Batch,
    encoder: FeatureEncoder,
    classes: Sequence[str],
    row_counts: Mapping[str, int] | None = None,
) -> dict[str, float]:
    """Return each class's sampling units per observation, or an empty dict for independent rows.

    Parameters
    ----------
    batch : Batch
        The labelled rows. Its only identifier, if it has one, is the group column.
    encoder : FeatureEncoder
        The encoder of the features that identify duplicate rows.
    classes : Sequence[str]
        The class names.
    row_counts : Mapping[str, int] or None
        If `batch` is a sample, the total number of rows of each class.
    """
    assert batch.labels is not None
    if not len(batch):
        return {}
    if not batch.identifiers and batch.weights is None:
        distinct_count = count_distinct(hash_rows(batch, encoder))
        if are_duplicates_negligible(len(batch) - distinct_count, distinct_count):
            return {}
    labels = batch.labels.get_codes_for(classes)
    sample_counts = np.bincount(labels, minlength=len(classes))
    total_counts = np.array([(row_counts or {}).get(name, 0) for name in classes])
    sampling_rates = sample_counts.clip(1) / np.maximum(total_counts, sample_counts.clip(1))
    estimator = _UnitEstimator(labels, batch.count_observations(), sampling_rates)
    fractions = np.ones(len(classes))
    splitter = stratify_batch(batch, encoder, classes, seed=0)
    if isinstance(splitter, StratifiedKFold):
        row_units = np.asarray(splitter.create_assigner()(batch).folds)
        if splitter.duplicate_weights is not None:
            is_dependent = splitter.get_duplicate_weights(batch) > 0
            fractions = estimator.estimate_fractions(row_units, is_dependent)
    else:
        row_units = hash_labelled_rows(batch, encoder, labels).view(np.intp)
    if batch.identifiers:
        _, groups = np.unique(assign_units(batch, row_units), return_inverse=True)
        fractions = np.minimum(fractions, estimator.estimate_group_fractions(batch.numbers, groups))
    overall_fraction = np.average(fractions, weights=sample_counts)
    if overall_fraction * (1 + NEGLIGIBLE_DUPLICATE_PROPORTION) >= 1:
        return {}
    fractions[sample_counts == 0] = overall_fraction
    return dict(zip(classes, fractions.tolist(), strict=True))


class _UnitEstimator(Record):
    """Estimates each class's sampling units per observation from a sample of the rows.

    Attributes
    ----------
    labels : of shape (n_rows,), the class index of each row.
    observation_counts : of shape (n_rows,), the number of observations that each row represents.
    sampling_rates : of shape (n_classes,), the proportion of each class that is in the sample.
    """

    labels: Indices
    observation_counts: Vector
    sampling_rates: Vector

    def estimate_group_fractions(self, x: Matrix, groups: Indices) -> Vector:
        """Return the fractions when `groups` are the units.

        A group that spans classes counts once in each, if its rows of `x` are correlated there.
        """
        n_classes = len(self.sampling_rates)
        _, cells = np.unique(groups * n_classes + self.labels, return_inverse=True)
        fractions = self.estimate_fractions(cells, is_dependent=np.ones(len(cells), bool))
        cell_count = cells.max() + 1
        if cell_count <= 1.25 * (groups.max() + 1):  # nearly every group is in one class
            return fractions
        if self.observation_counts.sum() > _MAX_REPLICATE_COUNT * cell_count:
            design_effect = estimate_design_effect(x, self.labels, groups, self.observation_counts)
            return np.maximum(fractions, 1 / (1 + (design_effect - 1) / self.sampling_rates))
        return fractions if are_groups_clustered(x, self.labels, cells) else np.ones(n_classes)

    def estimate_fractions(self, units: Indices, is_dependent: Mask) -> Vector:
        """Return the fractions when dependent rows with the same value of `units` are one unit.

        In a row that is not `is_dependent`, each observation is a unit.
        """
        labels = self.labels
        rates = self.sampling_rates
        n_classes = len(rates)
        independent_counts = np.where(is_dependent, 0, self.observation_counts)
        is_in_unit = independent_counts == 0
        _, first_indices, unit_sizes = np.unique(
            units[is_in_unit], return_index=True, return_counts=True
        )
        unit_labels = labels[is_in_unit][first_indices]
        seen_counts = np.bincount(unit_labels, minlength=n_classes)
        singleton_counts = np.bincount(unit_labels, unit_sizes == 1, n_classes)
        doubleton_counts = np.bincount(unit_labels, unit_sizes == 2, n_classes)
        # Chao and Lin's (2012) estimate of the units that a sample without replacement has missed.
        unseen_counts = divide_safely(
            singleton_counts**2 * (1 - rates),
            2 * doubleton_counts * (1 - rates) + singleton_counts * rates,
        )
        unit_counts = (seen_counts + unseen_counts) * rates
        unit_counts += np.bincount(labels, independent_counts, n_classes)
        class_observations = np.bincount(labels, self.observation_counts, n_classes)
        fractions: Vector = unit_counts / class_observations.clip(1e-300)
        return fractions.clip(max=1)
