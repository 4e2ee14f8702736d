"""The inner folds that calibration and tuning use."""

import numpy as np
import pytest

from fisher_cli.stats.inner_folds import InnerFolds
from fisher_cli.stats.moments import Moments


@pytest.mark.parametrize(("unsampled_count", "fold_count"), [(900, 1), (200, 2), (10, 5)])
def test_folds_merge_when_the_sample_is_a_small_proportion_of_the_rows(unsampled_count, fold_count):
    x = np.random.default_rng(0).normal(size=(100 + unsampled_count, 3))
    labels = np.arange(len(x)) % 2
    remainder = Moments.from_rows(x[100:], labels[100:], 2, None, by_class=False)
    inner = InnerFolds(x[:100], labels[:100], None, np.arange(100) % 5, 2, remainder=remainder)
    assert len(inner.indices_by_fold) == fold_count
    assert sorted(np.concatenate(inner.indices_by_fold)) == list(range(100))
