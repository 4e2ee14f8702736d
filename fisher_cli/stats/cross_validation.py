"""The loop over folds that assembles held-out predictions."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fisher_cli.stats.arrays import Indices, argsort_codes

# The built-in `map`, or a parallel one that also yields its results in order.
type MapFunction = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
# Maps a fold and the indices of its rows to arrays that have those rows along the last axis.
type FoldPredictor = Callable[[int, Indices], Sequence[NDArray[Any]]]


def cross_val_predict(
    predict_fold: FoldPredictor, folds: Indices, map_function: MapFunction = map
) -> tuple[NDArray[Any], ...]:
    """Call `predict_fold` for each non-empty fold, and assemble its arrays in row order.

    Parameters
    ----------
    predict_fold
        Called as `predict_fold(fold, row_indices)`, with ascending indices. It returns arrays of
        shape (..., len(row_indices)), whose number, dtypes and leading dimensions are the same for
        every fold.
    folds : of shape (n_rows,)
        The fold of each row, counted from 0.
    map_function
        Applies `predict_fold` to the folds, possibly in parallel.

    Returns
    -------
    predictions
        For each array of `predict_fold`, a C-contiguous one of shape (..., n_rows). The tuple is
        empty if there are no rows.

    Examples
    --------
    >>> cross_val_predict(lambda fold, rows: [10 * fold + rows], np.array([2, 0, 2]))
    (array([20,  1, 22]),)
    """
    tasks = [(fold, rows) for fold, rows in enumerate(group_rows_by_fold(folds)) if len(rows)]
    results = map_function(lambda task: predict_fold(*task), tasks)
    predictions: tuple[NDArray[Any], ...] = ()
    for (_, row_indices), arrays in zip(tasks, results, strict=True):
        if not predictions:
            predictions = tuple(
                np.empty((*array.shape[:-1], len(folds)), array.dtype) for array in arrays
            )
        for prediction, array in zip(predictions, arrays, strict=True):
            prediction[..., row_indices] = array
    return predictions


def group_rows_by_fold(folds: Indices, fold_count: int = 0) -> list[Indices]:
    """Return the ascending row indices of each fold, from one stable sort.

    Parameters
    ----------
    folds : of shape (n_rows,)
        The fold of each row, counted from 0.
    fold_count
        The minimum length of the result. A fold with no rows gets an empty array.
    """
    return np.split(argsort_codes(folds), np.bincount(folds, minlength=fold_count).cumsum()[:-1])
