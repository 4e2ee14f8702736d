"""Hashes of text and numbers, which determine folds and so must be reproducible."""

import numpy as np

from fisher_cli.data.batch import Categorical
from fisher_cli.data.hashing import hash_levels, hash_numbers, hash_texts, mix_bits


def test_mix_bits_gives_the_splitmix64_sequence_of_seed_zero():
    states = np.arange(1, 4, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    expected = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert mix_bits(states).tolist() == expected


def test_the_hash_of_a_text_does_not_depend_on_the_other_texts():
    assert hash_texts(["élm"])[0] == hash_texts(["élm", "x" * 100])[0]


def test_distinct_texts_have_distinct_hashes():
    swapped_words = ["a" * 8 + "b" * 8, "b" * 8 + "a" * 8]
    long_texts = ["a" + "x" * 200, "b" + "x" * 200, "x" * 200 + "a", "x" * 200 + "b"]
    texts = [*swapped_words, *long_texts, *map(str, range(10_000))]
    assert len(set(hash_texts(texts))) == len(texts)


def test_equal_numbers_have_equal_hashes():
    assert hash_texts(["1.0"]) == hash_texts(["1"])
    assert hash_numbers(np.array([-0.0])) == hash_numbers(np.array([0.0]))


def test_only_a_missing_value_has_the_hash_zero():
    hashes = hash_levels(Categorical(np.array([0, -1]), ("0",)))
    assert (hashes == 0).tolist() == [False, True]
    assert hash_numbers(np.array([0.0, 1.0, np.nan])).all()
