"""The bounded sample of training rows."""

from collections import Counter

import numpy as np

from fisher_cli.data.batch import Batch, Categorical
from fisher_cli.model.features import Column, FeatureEncoder
from fisher_cli.records import merge_all
from fisher_cli.sampling import row_sample
from fisher_cli.sampling.row_sample import RowSample

ENCODER = FeatureEncoder((Column("x"),))


def get_sampled_values(samples):
    return sorted(merge_all(samples).get_batch().numbers[:, 0])


def test_discarding_excess_rows_in_each_partition_does_not_change_the_sample(monkeypatch):
    monkeypatch.setattr(row_sample, "MAX_SAMPLE_ROWS", 1_000)
    labels = ["rare" if index % 100 == 0 else "common" for index in range(8_000)]
    batch = Batch(np.arange(8_000.0)[:, None], (), Categorical.from_codes(None, labels))
    samples = [
        RowSample.from_batch(batch.take(rows), ENCODER) for rows in np.split(np.arange(8_000), 8)
    ]
    reduced = [sample.discard_excess_rows(Counter(labels)) for sample in samples]
    actual = get_sampled_values(reduced)
    assert len(reduced[0].get_batch()) < 250
    assert actual == get_sampled_values(samples)
    assert actual == get_sampled_values([RowSample.from_batch(batch, ENCODER)])
    assert set(range(0, 8_000, 100)) <= set(actual)  # every row of the rare class
