"""Tables and assertions that tests in several directories use."""

import pytest
from helpers import make_blobs

from fisher_cli.data.batch import Batch, Categorical
from fisher_cli.model.features import Column, FeatureEncoder
from fisher_cli.sampling.splitters import create_stratified_splitter

ROWS = make_blobs(120, 3, 2).round(3)


def with_cells(frame, **cells):
    """Return a copy of `frame` with the values `cells` in row 30, which is line 32."""
    frame = frame.astype(object)
    for column, value in cells.items():
        frame.loc[30, column] = value
    return frame


def assign_folds(frame, fold_count, seed):
    """Return the fold index of each row of `frame`, whose features must be numeric."""
    labels = Categorical.from_codes(None, frame["label"])
    numbers = frame.select_dtypes("number")
    batch = Batch(numbers.to_numpy(), (), labels)
    encoder = FeatureEncoder(tuple(map(Column, numbers)))
    splitter = create_stratified_splitter(
        [batch], encoder, sorted(labels.levels), numbers, len(frame), fold_count, seed
    )
    return splitter.create_assigner()(batch).folds


def assert_json_close(actual, expected):
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_json_close(actual[key], value)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_json_close(*pair)
    elif isinstance(expected, str):
        assert actual == expected
    else:
        assert actual == pytest.approx(expected, rel=1e-9, abs=0)


def make_late_column(row_count=12_000):
    """Return a table whose column `visits` is numeric in all but the last 500 rows."""
    visits = [str(n % 3) if n < row_count - 500 else "3+" for n in range(row_count)]
    return make_blobs(row_count, 2, 2).round(3).assign(visits=visits)
