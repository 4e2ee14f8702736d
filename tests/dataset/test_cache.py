"""`Cache`: in memory, spilled to a temporary file, discarded, and with a full disk."""

import errno
import io
import os
import tempfile
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import raises_code
from numpy.testing import assert_array_equal

from fisher_cli.dataset import cache as cache_module
from fisher_cli.dataset.cache import Cache

ITEM_BYTES = 1000
MAX_ITEMS_IN_MEMORY = 3


class FullDisk(io.RawIOBase):
    """A raw file on which every write fails."""

    def writable(self):
        return True

    def write(self, data):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.fixture(autouse=True)
def temporary_files(monkeypatch):
    """Lower the memory limit, and return the list of the temporary files that are created."""
    files = []
    create_file = tempfile.TemporaryFile

    def record_file():
        files.append(create_file())
        return files[-1]

    monkeypatch.setattr(cache_module, "MAX_MEMORY_BYTES", MAX_ITEMS_IN_MEMORY * ITEM_BYTES)
    monkeypatch.setattr(tempfile, "TemporaryFile", record_file)
    return files


@pytest.fixture
def full_disk(monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: io.BufferedWriter(FullDisk()))


def make_items(count):
    return [bytes([index]) * ITEM_BYTES for index in range(count)]


def create_cache(items, **options):
    cache = Cache(**options)
    for item in items:
        cache.append(item, ITEM_BYTES)
    return cache


def spill_array(array):
    """Return `array` as it is read back from a temporary file."""
    cache = Cache()
    cache.append(array, cache_module.MAX_MEMORY_BYTES + 1)
    (restored,) = cache
    assert restored is not array
    return restored


@pytest.mark.parametrize(("item_count", "file_count"), [(0, 0), (3, 0), (4, 1), (20, 1)])
def test_every_pass_yields_the_items_in_order(item_count, file_count, temporary_files):
    items = make_items(item_count)
    cache = create_cache(items)
    assert list(cache) == list(cache) == items
    assert bool(cache) == bool(items)
    assert cache.is_complete
    assert len(temporary_files) == file_count


def test_spilled_items_are_released_from_memory():
    arrays = [np.zeros(3) for _ in range(10)]
    references = list(map(weakref.ref, arrays))
    cache = create_cache(arrays)
    arrays.clear()
    assert all(reference() is None for reference in references)
    assert len(list(cache)) == 10


def test_interleaved_and_concurrent_passes_are_independent():
    items = make_items(200)
    cache = create_cache(items)
    assert list(zip(cache, cache, strict=True)) == [(item, item) for item in items]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(list, [cache] * 16)) == [items] * 16


def test_the_temporary_file_is_closed_with_the_last_reference(temporary_files):
    cache = create_cache(make_items(5))
    (file,) = temporary_files
    assert not file.closed
    del cache
    assert file.closed


@pytest.mark.parametrize(("max_disk_bytes", "file_count"), [(0, 0), (6 * ITEM_BYTES, 1)])
def test_exceeding_the_disk_limit_discards_all_items(max_disk_bytes, file_count, temporary_files):
    cache = create_cache(make_items(20), max_disk_bytes=max_disk_bytes)
    assert not cache.is_complete
    assert not cache
    assert list(cache) == []
    assert [file.closed for file in temporary_files] == [True] * file_count


def test_the_disk_limit_does_not_apply_to_items_in_memory():
    items = make_items(MAX_ITEMS_IN_MEMORY)
    assert list(create_cache(items, max_disk_bytes=0)) == items


def test_a_full_disk_discards_items_that_can_be_recomputed(full_disk):
    cache = create_cache(make_items(20), max_disk_bytes=2**30)
    assert not cache.is_complete
    assert list(cache) == []


def test_a_full_disk_is_an_error_if_the_items_cannot_be_recomputed(full_disk):
    with raises_code("io-error") as raised:
        create_cache(make_items(20))
    assert "TMPDIR" in str(raised.value)
    assert os.strerror(errno.ENOSPC) in str(raised.value)


@pytest.mark.parametrize("row_index", [0, 5])
@pytest.mark.parametrize("value", [7, 7.5, 2**15 - 1, 2**15, -(2**15), -(2**40), np.nan, np.inf])
def test_a_spilled_matrix_keeps_its_values_and_type(value, row_index):
    matrix = np.arange(18.0).reshape(6, 3)
    matrix[row_index, 1] = value
    assert_array_equal(spill_array(matrix), matrix, strict=True)


@pytest.mark.parametrize("array", [np.empty((0, 3)), np.empty((3, 0)), np.eye(2, dtype=int)])
def test_empty_and_integer_matrices_keep_their_shape_and_type(array):
    assert_array_equal(spill_array(array), array, strict=True)


def test_small_integers_take_two_bytes_each_on_disk(temporary_files):
    cache = create_cache([np.ones((100, 100))] * 10)
    assert cache.is_complete
    assert os.fstat(temporary_files[0].fileno()).st_size == pytest.approx(2 * 100_000, rel=0.02)
