"""Assembling held-out predictions from folds."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import make_blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection
from sklearn.naive_bayes import GaussianNB

from fisher_cli.stats.cross_validation import cross_val_predict, group_rows_by_fold


@pytest.mark.parametrize("is_parallel", [False, True])
def test_predictions_match_scikit_learn(is_parallel):
    frame = make_blobs()
    x = frame.drop(columns="label").to_numpy()
    labels = frame["label"].factorize(sort=True)[0]
    folds = np.random.default_rng(0).integers(5, size=len(x))

    def predict_fold(fold, row_indices):
        model = GaussianNB().fit(x[folds != fold], labels[folds != fold])
        return model.predict(x[row_indices]), model.predict_proba(x[row_indices]).T

    with ThreadPoolExecutor(2) as executor:
        map_function = executor.map if is_parallel else map
        classes, probabilities = cross_val_predict(predict_fold, folds, map_function)
    expected = model_selection.cross_val_predict(
        GaussianNB(), x, labels, cv=model_selection.PredefinedSplit(folds), method="predict_proba"
    )
    assert_allclose(probabilities.T, expected)
    assert probabilities.flags.c_contiguous
    assert_array_equal(classes, expected.argmax(axis=1), strict=True)


def test_empty_folds_are_skipped_and_row_indices_ascend():
    calls = []

    def record_call(fold, row_indices):
        calls.append((fold, row_indices.tolist()))
        return [row_indices]

    cross_val_predict(record_call, np.array([3, 1, 3, 1, 3]))
    assert calls == [(1, [1, 3]), (3, [0, 2, 4])]


def test_no_rows_give_no_arrays():
    assert cross_val_predict(lambda *_: pytest.fail("no fold exists"), np.empty(0, np.intp)) == ()


def test_fold_count_pads_the_groups_with_empty_arrays():
    groups = group_rows_by_fold(np.array([2, 0, 2]), fold_count=4)
    assert [group.tolist() for group in groups] == [[1], [], [0, 2], []]


@pytest.mark.parametrize("fold_count", [256, 257, 65_537])
def test_fold_numbers_do_not_overflow_a_small_integer_type(fold_count):
    folds = np.arange(fold_count)[::-1]
    assert_array_equal(np.concatenate(group_rows_by_fold(folds)), folds)
