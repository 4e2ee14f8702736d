"""The views of a `Dataset`: transforms, subsets, samples and workers."""

import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from unittest import mock

import numpy as np
import pytest

from fisher_cli.data.batch import Batch, Categorical
from fisher_cli.dataset.cache import Cache
from fisher_cli.dataset.dataset import SERIAL_WORKERS, Dataset
from fisher_cli.execution.threads import ThreadExecutor
from fisher_cli.records import replace


def make_batch(*values):
    labels = Categorical(np.zeros(len(values), np.intp), ("a",))
    return Batch(np.array(values, float)[:, None], (), labels)


def list_values(batch):
    return batch.numbers[:, 0].tolist()


def list_batch_values(dataset):
    return list(map(list_values, dataset.iter_batches()))


def add_ten(batch):
    return replace(batch, numbers=batch.numbers + 10)


def is_multiple_of_three(batch):
    return batch.numbers[:, 0] % 3 == 0


@pytest.fixture(params=[SERIAL_WORKERS, ThreadExecutor(3)], ids=["serial", "threads"])
def dataset(request):
    batches = [make_batch(1, 2, 3), make_batch(4), make_batch(5, 6)]
    return Dataset.from_batches(batches, request.param)


def test_views_compose_in_order_and_leave_the_dataset_unchanged(dataset):
    transformed_first = dataset.transform(add_ten).subset(is_multiple_of_three)
    filtered_first = dataset.subset(is_multiple_of_three).transform(add_ten)
    assert list_batch_values(transformed_first) == [[12], [], [15]]
    assert list_batch_values(filtered_first) == [[13], [], [16]]
    assert list_batch_values(dataset) == [[1, 2, 3], [4], [5, 6]]


def test_every_kind_of_pass_applies_the_transforms(dataset):
    view = dataset.transform(add_ten)
    assert list(view.map(lambda item: list_values(item.batch))) == [[11, 12, 13], [14], [15, 16]]
    assert view.map_reduce(list_values) == [11, 12, 13, 14, 15, 16]
    assert list_values(view.materialize()) == [11, 12, 13, 14, 15, 16]


def test_a_transform_with_state_restarts_on_each_pass(dataset):
    def create_row_counter():
        indices = count()
        return lambda batch: make_batch(*(next(indices) for _ in range(len(batch))))

    view = dataset.transform_in_order(create_row_counter)
    assert list_batch_values(view) == [[0, 1, 2], [3], [4, 5]]
    assert view.subset(is_multiple_of_three).map_reduce(list_values) == [0, 3]
    assert view.workers is dataset.workers


def test_materialized_rows_are_cached_and_not_inherited_by_views(dataset):
    assert dataset.materialize() is dataset.materialize()
    assert list_values(dataset.subset(is_multiple_of_three).materialize()) == [3, 6]


def test_without_a_sampler_the_sample_is_all_rows(dataset):
    assert list_values(dataset.subset(is_multiple_of_three).sample()) == [3, 6]


def test_only_later_views_apply_to_the_sample(dataset):
    sampled = dataset.transform(add_ten).with_sampler(lambda: make_batch(11, 12))
    assert list_values(sampled.sample()) == [11, 12]
    assert list_values(sampled.subset(is_multiple_of_three).transform(add_ten).sample()) == [22]


def test_concurrent_views_draw_the_sample_once(dataset):
    draw_sample = mock.Mock(side_effect=lambda: time.sleep(0.02) or make_batch(1))
    sampled = dataset.with_sampler(draw_sample)
    views = [sampled.transform(add_ten) for _ in range(4)]
    draw_sample.assert_not_called()
    with ThreadPoolExecutor(4) as pool:
        assert list(map(list_values, pool.map(Dataset.sample, views))) == [[11]] * 4
    draw_sample.assert_called_once()


def test_a_loader_is_called_lazily_and_once():
    load_batch = mock.Mock(return_value=make_batch(1, 2))
    view = Dataset.from_loader(load_batch).transform(add_ten)
    load_batch.assert_not_called()
    assert view.map_reduce(list_values) == list_values(view.sample()) == [11, 12]
    load_batch.assert_called_once()


def test_a_pass_runs_on_the_workers_of_the_view(dataset):
    workers = mock.Mock(wraps=SERIAL_WORKERS)
    assert dataset.with_workers(workers).map_reduce(len) == 6
    workers.map.assert_called_once()


def test_views_release_their_cache_without_garbage_collection():
    cache = Cache()
    cache.append(make_batch(1, 2, 3), 24)
    reference = weakref.ref(cache)
    view = Dataset.from_batches(cache).transform_in_order(lambda: add_ten)
    view = view.with_sampler(view.materialize).subset(is_multiple_of_three)
    assert list_values(view.sample()) == list_values(view.materialize()) == [12]
    del cache, view
    assert reference() is None


def test_combined_batches_keep_the_rows_in_order(dataset):
    assert list_batch_values(dataset.combine_batches()) == [[1, 2, 3, 4, 5, 6]]
    with mock.patch("fisher_cli.dataset.dataset._COMBINED_CELLS", 12):  # four of these rows
        combined = list_batch_values(dataset.transform(add_ten).combine_batches())
    assert combined == [[11, 12, 13, 14], [15, 16]]
