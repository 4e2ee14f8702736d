"""`Categorical` and `Batch`, the containers of typed rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fisher_cli.data.batch import Batch, Categorical


def create_categorical(texts):
    """Return a column of `texts`, where '' is a missing value."""
    return Categorical.from_codes(None, texts).without_levels({""})


def create_batch():
    return Batch(
        numbers=np.arange(8.0).reshape(4, 2),
        categoricals=(create_categorical(["y", "", "x", "y"]),),
        labels=create_categorical("bbaa"),
        weights=np.array([1.0, 2, 3, 4]),
        identifiers={"id": np.array([5, 6, 7, 8], np.uint64)},
        folds=np.array([0, 1, 2, 0]),
    )


def to_rows(batch):
    columns = (
        batch.numbers.tolist(),
        batch.categoricals[0].to_strings(),
        batch.labels.to_strings(),
        batch.weights,
        batch.identifiers["id"],
        batch.folds,
    )
    return list(zip(*columns, strict=True))


def test_repeated_texts_become_one_level():
    column = Categorical.from_codes(np.array([2, 1, 0]), ["b", "a", "b"])
    assert column.levels == ("b", "a")
    assert column.to_strings() == ["b", "a", "b"]


@pytest.mark.parametrize("unused_levels", ["z", "uvwxyz"])  # each size has its own algorithm
def test_counts_and_first_rows_omit_missing_values_and_unused_levels(unused_levels):
    column = Categorical(np.array([-1, 1, 0, 1]), ("a", "b", *unused_levels))
    assert column.counts == {"a": 1, "b": 2}
    assert column.find_first_rows() == {"a": 2, "b": 1}


def test_renaming_merges_levels_and_keeps_missing_values():
    column = create_categorical(["a", "", "b", "c"]).rename_levels({"a": "b"})
    assert column.levels == ("b", "c")
    assert column.to_strings() == ["b", "", "b", "c"]


@pytest.mark.parametrize(
    ("text", "known", "ignore_case", "expected"),
    [
        ("1.0", ["1"], False, "1"),
        ("1", ["1.0"], False, "1.0"),
        ("OAK", ["oak"], False, "OAK"),
        ("OAK", ["oak"], True, "oak"),
        ("OAK", ["oak", "Oak"], True, "OAK"),
    ],
)
def test_a_level_is_normalized_to_its_only_known_equivalent(text, known, ignore_case, expected):
    column = create_categorical([text]).normalize_levels(known, ignore_case)
    assert column.to_strings() == [expected]


def test_concatenation_aligns_the_levels_and_drops_unused_ones():
    parts = [create_categorical(["c", "", "z"]).take(slice(2)), create_categorical("ac")]
    column = Categorical.concatenate(parts)
    assert column.levels == ("a", "c")
    assert column.to_strings() == ["c", "", "a", "c"]


def test_take_filter_and_concatenate_keep_the_fields_of_a_row_together():
    batch = create_batch()
    parts = [
        batch.take(np.array([3, 1])),
        batch.filter_rows(batch.folds == 2),
        batch.take(slice(1)),
    ]
    assert to_rows(Batch.concatenate(parts)) == [to_rows(batch)[index] for index in (3, 1, 2, 0)]


@pytest.mark.parametrize(
    ("weights", "weight_type", "expected"),
    [([2.0, 3.0], None, [2, 3]), ([2.0, 3.0], "sampling", [1, 1]), ([2.0, 0.5], None, [1, 1])],
)
def test_only_frequency_weights_count_as_observations(weights, weight_type, expected):
    batch = Batch(np.zeros((2, 1)), (), weights=np.array(weights), weight_type=weight_type)
    assert batch.count_observations().tolist() == expected


@pytest.mark.parametrize(("row_count", "chunk_count"), [(0, 1), (1_024, 1), (2_049, 3)])
def test_chunks_partition_the_rows(row_count, chunk_count):
    batch = Batch(np.arange(float(row_count))[:, None], ())
    chunks = [chunk.numbers for chunk in batch.iter_chunks(width=10_000)]
    assert len(chunks) == chunk_count
    assert_array_equal(np.concatenate(chunks), batch.numbers)
