"""Arithmetic on `Moments`."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_blobs
from numpy.testing import assert_allclose

from fisher_cli.stats.moments import Moments


@pytest.mark.parametrize("by_class", [False, True])
def test_subtracting_moments_inverts_adding_them(by_class):
    frame = make_blobs(60)
    x = frame.iloc[:, :4].to_numpy()
    labels = pd.factorize(frame.label)[0]
    total, part, expected = (
        Moments.from_rows(x[rows], labels[rows], 3, None, by_class)
        for rows in (slice(60), slice(25), slice(25, 60))
    )
    actual = total - part
    assert_allclose(actual.means, expected.means)
    for left, right in zip(actual.scatters, expected.scatters, strict=True):
        assert_allclose(left.to_matrix(), right.to_matrix())


def test_adding_class_scatters_to_a_pooled_scatter_pools_them():
    frame = make_blobs(60)
    x = frame.iloc[:, :4].to_numpy()
    labels = pd.factorize(frame.label)[0]
    left = Moments.from_rows(x[:25], labels[:25], 3, None, by_class=True)
    right = Moments.from_rows(x[25:], labels[25:], 3, None, by_class=False)
    residuals = x - frame.groupby("label").transform("mean").to_numpy()
    assert_allclose((left + right).scatter.to_matrix(), residuals.T @ residuals)


def test_removing_the_only_row_of_a_class_empties_it():
    x = np.array([[1.0], [3.0], [9.0]])
    moments = Moments.from_rows(x, np.array([0, 0, 1]), 2, None, by_class=False)
    actual = moments.without_row(x[2], label=1, weight=1)
    assert actual.counts.tolist() == [2, 0]
    assert actual.means.tolist() == [[2], [0]]
    assert_allclose(actual.scatter.to_matrix(), [[2]])
