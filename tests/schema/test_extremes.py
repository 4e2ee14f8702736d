"""The values in the tails of each column, compared with a full sort."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fisher_cli.schema.extremes import TAIL_SIZE, Extremes
from fisher_cli.stats.arrays import ColumnRanges


@given(st.integers(1, 400), st.integers(-70, 70), st.sampled_from([1, 0.5, 3]), st.booleans())
def test_extremes_match_the_sorted_distinct_values(row_count, minimum, step, has_missing_values):
    random = np.random.default_rng(row_count)
    x = minimum + step * (random.geometric([0.9, 0.5, 0.2, 0.1], (row_count, 4)) % 70.0)
    x[1::3, 1:] *= np.nan if has_missing_values else 1
    extremes = Extremes.from_rows(
        x, ColumnRanges.from_rows(x), False, lambda rows: rows.astype(object)
    )
    for j, column in enumerate(x.T):
        expected = np.unique(column[~np.isnan(column)])
        actual = extremes.values[j, : extremes.distinct_counts[j]]
        assert len(actual) == min(len(expected), 2 * TAIL_SIZE)
        indices = slice(None) if len(expected) < 2 * TAIL_SIZE else [0, -1]
        assert_array_equal(actual[indices], expected[indices])
