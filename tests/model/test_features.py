"""`FeatureEncoder`: from numeric and text columns to a matrix of features."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fisher_cli.data.batch import Batch, Categorical
from fisher_cli.model.features import MISSING_LEVEL, Column, FeatureEncoder

COLUMNS = (Column("age"), Column("site", ()), Column("income", transform="log"))
ENCODER = FeatureEncoder(COLUMNS).with_levels([["c", "a", "b"]])


def create_batch(sites):
    """Return a row for each of `sites`, where '' is missing. Age and income count from 1 and 10."""
    numbers = np.arange(len(sites))[:, None] + [1.0, 10.0]
    return Batch(numbers, (Categorical.from_codes(None, sites).without_levels({""}),))


def test_features_match_pandas_dummies_in_column_order():
    sites = ["b", "c", "a", "b"]
    encoder, indices = ENCODER.drop_reference_levels()
    dummies = pd.get_dummies(sites, drop_first=True)
    expected = np.column_stack([[1, 2, 3, 4], dummies, np.log([10, 11, 12, 13])])
    assert encoder.feature_names == ["age", "site=b", "site=c", "ln(income)"]
    assert indices.tolist() == [0, 2, 3, 4]
    assert_allclose(encoder.transform(create_batch(sites)), expected)


def test_transform_does_not_modify_the_batch():
    batch = create_batch(["a", "b"])
    ENCODER.transform(batch)
    assert batch.numbers.tolist() == [[1, 10], [2, 11]]


def test_missing_values_and_unseen_levels_are_nan_in_their_own_dummies():
    batch = create_batch(["a", "", "new"])
    is_nan = np.isnan(ENCODER.transform(batch))
    assert_array_equal(is_nan, [[0, 0, 0, 0, 0], [0, 1, 1, 1, 0], [0, 1, 1, 1, 0]])
    assert_array_equal(ENCODER.find_unseen_levels(batch), [[False, False, True]])


def test_the_missing_level_is_last_and_encodes_missing_values():
    encoder = ENCODER.with_levels([[MISSING_LEVEL, "a"]])
    batch = create_batch(["a", ""])
    assert encoder.feature_names[1:3] == ["site=a", "site=(missing)"]
    assert_array_equal(encoder.transform(batch)[:, 1:3], [[1, 0], [0, 1]])
    actual = encoder.without_missing_level(["site"]).transform(batch)
    assert_array_equal(actual[:, 1:3], [[1, 0], [np.nan, np.nan]])


def test_the_reference_level_is_the_first_that_is_not_excluded():
    encoder, _ = ENCODER.drop_reference_levels([("site", "a")])
    assert encoder.feature_names == ["age", "site=c", "ln(income)"]
    assert_array_equal(encoder.transform(create_batch(["a", "b", "c"]))[:, 1], [0, 0, 1])


@pytest.mark.parametrize(
    ("indices", "columns"),
    [([4], ["income"]), ([2], ["site"]), ([0, 3], ["age", "site"])],
)
def test_a_subset_of_features_needs_only_its_own_columns(indices, columns):
    batch = create_batch(["b", "c", "a"])
    encoder = ENCODER.with_features(np.array(indices))
    assert encoder.column_names == columns
    actual = encoder.transform(encoder.select_columns(batch, ENCODER))
    assert_array_equal(actual, ENCODER.transform(batch)[:, indices])
