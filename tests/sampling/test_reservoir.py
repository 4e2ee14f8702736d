"""The reservoir sample of rows that figures are drawn from."""

import numpy as np
import pytest

from fisher_cli.data.batch import Batch, Categorical
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.sampling.reservoir import Reservoir


def test_sample_is_bounded_and_uniform_and_has_every_class():
    reservoir = Reservoir()
    for block_index in range(50):
        codes = np.zeros(20_000, np.intp)
        codes[-1] = block_index == 49
        labels = Categorical(codes, ("common", "rare"))
        reservoir.add_batch(Batch(np.full((20_000, 1), block_index), (), labels))
    sample = reservoir.get_sample(FeatureEncoder(()))
    assert sample.is_random.sum() == 10_000
    assert len(sample.x) < 10_020
    assert sample.labels.get_observed_levels() == ["common", "rare"]
    assert sample.x[sample.is_random].mean() == pytest.approx(24.5, abs=0.6)
    assert (sample.x[:, 0] == (sample.row_numbers - 1) // 20_000).all()


def test_point_labels_stay_aligned_with_their_rows():
    reservoir = Reservoir()
    labels = Categorical(np.zeros(4000, np.intp), ("a",))
    for row_indices in np.arange(80_000).reshape(20, -1):
        names = Categorical.from_codes(None, map(str, row_indices))
        reservoir.add_batch(Batch(row_indices[:, None], (), labels, point_labels=names))
    sample = reservoir.get_sample(FeatureEncoder(()))
    assert sample.names.to_strings() == [str(number - 1) for number in sample.row_numbers]
    assert len(sample.names.levels) < 10_020
