"""The inner cross-validation folds, on which a model is selected and calibrated."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fisher_cli.records import Record, replace
from fisher_cli.stats.arrays import Indices, Matrix, Vector
from fisher_cli.stats.calibration import CalibrationTargets
from fisher_cli.stats.conditional import has_missing_values
from fisher_cli.stats.cross_validation import (
    FoldPredictor,
    MapFunction,
    cross_val_predict,
    group_rows_by_fold,
)
from fisher_cli.stats.em import compute_imputed_moments
from fisher_cli.stats.moments import Moments, WeightSums
lazy from fisher_cli.stats.screening import iter_ranking_scores

INNER_FOLD_COUNT = 5


class InnerFolds(Record):
    """Training rows in memory, each assigned to a fold.

    Attributes
    ----------
    x : of shape (n_rows, n_features). It has every candidate feature, so that each fold repeats
        any selection among them.
    labels : of shape (n_rows,), the class of each row.
    weights : of shape (n_rows,), or None if all are 1.
    folds : of shape (n_rows,), the fold of each row.
    n_classes : the number of classes.
    unit_counts : of shape (n_classes,), the sampling units of all the training rows. Each fold
        decides by them whether rows are too few, and so fits the same kind of model as all rows.
    remainder : the moments of the training rows that are not in `x`, if the folds train on them.
    stride : one row in this many is held out.
    """

    x: Matrix
    labels: Indices
    weights: Vector | None
    folds: Indices
    n_classes: int
    unit_counts: Vector | None = None
    remainder: Moments | None = None
    stride: int = 1

    @cached_property
    def held_out_indices(self) -> Indices:
        """The ascending indices of the held-out rows, of shape (n_held_out_rows,).

        A class that lies in a single fold is never held out, since no training row would remain.
        """
        fold_count = self.folds.max() + 1
        class_fold_pairs = np.unique(self.labels * fold_count + self.folds)
        folds_per_class = np.bincount(class_fold_pairs // fold_count, minlength=self.n_classes)
        return np.flatnonzero(folds_per_class[self.labels] > 1)[:: self.stride]

    @cached_property
    def held_out_folds(self) -> Indices:
        """The fold of each held-out row, renumbered so that no fold is empty.

        Folds are merged where `x` is a small sample of the training rows.
        """
        folds = self.folds[self.held_out_indices]
        if self.remainder is not None:
            counts = np.bincount(self.labels, self.weights, self.n_classes)
            max_proportion = (counts / (counts + self.remainder.counts)).max()
            folds = folds % math.ceil(INNER_FOLD_COUNT * max_proportion)
        return np.searchsorted(np.flatnonzero(np.bincount(folds)), folds)

    @cached_property
    def indices_by_fold(self) -> list[Indices]:
        """`held_out_indices`, grouped by `held_out_folds`."""
        return [self.held_out_indices[rows] for rows in group_rows_by_fold(self.held_out_folds)]

    @property
    def held_out_labels(self) -> Indices:
        """The class of each held-out row, of shape (n_held_out_rows,)."""
        return self.labels[self.held_out_indices]

    @property
    def held_out_weights(self) -> Vector:
        """The weight of each held-out row, of shape (n_held_out_rows,)."""
        if self.weights is None:
            return np.ones(len(self.held_out_indices))
        return self.weights[self.held_out_indices]

    @property
    def class_proportions(self) -> Vector:
        """The weighted proportion of `x` in each class, of shape (n_classes,)."""
        counts = np.bincount(self.labels, self.weights, self.n_classes)
        return np.asarray(counts / counts.sum())

    @cached_property
    def ranking_scores(self) -> list[Matrix] | None:
        """The scores that rank the features without each fold; None if `x` cannot give them."""
        if self.remainder is not None or has_missing_values(self.x):
            return None
        subset_weights = np.ones((len(self.indices_by_fold), len(self.x)))
        for weights, row_indices in zip(subset_weights, self.indices_by_fold, strict=True):
            weights[row_indices] = 0
        if self.weights is not None:
            subset_weights *= self.weights
        return list(iter_ranking_scores(self.x, self.labels, subset_weights))

    def compute_moments(
        self, row_indices: Indices, by_class: bool, feature_indices: Indices | None = None
    ) -> Moments:
        """Return the moments of some rows and of `remainder`, with missing values imputed.

        Parameters
        ----------
        row_indices : of shape (n_selected_rows,)
            Indices into `x`.
        by_class
            Whether to compute the scatter of each class.
        feature_indices : of shape (n_selected_features,)
            The features to use, if not all. There must then be no `remainder`.
        """
        x = self.x if feature_indices is None else self.x[:, feature_indices]
        moments = compute_imputed_moments(
            x[row_indices],
            self.labels[row_indices],
            self.n_classes,
            weights=None if self.weights is None else self.weights[row_indices],
            by_class=by_class,
        )
        if self.remainder is not None:
            moments += self.remainder
        return replace(moments, known_unit_counts=self.unit_counts)

    def create_targets(self, priors: Vector) -> CalibrationTargets:
        """Return the labels and weights of the held-out rows, as the targets of a calibration.

        Parameters
        ----------
        priors : of shape (n_classes,)
            The priors under which the model is calibrated.
        """
        weights = self.held_out_weights
        unit_count = float(weights.sum())
        unit_count *= WeightSums.from_weights(weights, len(weights)).compute_kish_factor(unit_count)
        if self.unit_counts is not None:
            unit_count = min(unit_count, float(self.unit_counts.sum()))
        return CalibrationTargets.from_rows(self.held_out_labels, weights, priors, unit_count)

    def get_training_indices(self, excluded_indices: Indices) -> Indices:
        """Return the indices of all the other rows, of shape (n_rows − n_excluded_rows,).

        Parameters
        ----------
        excluded_indices : of shape (n_excluded_rows,)
            Indices into `x`.
        """
        return np.delete(np.arange(len(self.x)), excluded_indices)

    def predict_held_out(
        self, predict_fold: FoldPredictor, map_function: MapFunction = map
    ) -> tuple[NDArray[Any], ...]:
        """Run `cross_val_predict` over the held-out rows.

        Parameters
        ----------
        predict_fold
            Called as `predict_fold(fold, indices_by_fold[fold])`.
        map_function
            Applies `predict_fold` to the folds, possibly in parallel.

        Returns
        -------
        predictions
            Arrays of shape (..., n_held_out_rows), in the order of `held_out_indices`.
        """
        predictions = cross_val_predict(
            lambda fold, rows: predict_fold(fold, self.held_out_indices[rows]),
            self.held_out_folds,
            map_function,
        )
        return tuple(map(_make_rows_contiguous, predictions))


def _make_rows_contiguous(array: NDArray[Any]) -> NDArray[Any]:
    """Return `array` with the last axis outermost in memory.

    The layout sets the order of later sums, and so the last digits of a calibration.
    """
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(array, -1, 0)), 0, -1)
