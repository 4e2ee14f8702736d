"""`Dataset`: labelled rows that can be passed over any number of times, in bounded memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, partial
from threading import Lock
from typing import override

from fisher_cli.data.batch import Batch
from fisher_cli.execution.workers import SerialWorkers, Workers
from fisher_cli.io.table import Block
from fisher_cli.records import Mergeable, Record, merge_all, replace
from fisher_cli.schema.plan import BlockRows
from fisher_cli.stats.arrays import Mask

type BatchTransform = Callable[[Batch], Batch]

SERIAL_WORKERS = SerialWorkers()
_COMBINED_CELLS = 1_200_000


class SourcedBatch(Record):
    """A batch of a dataset, with the block of the input that it came from, if any."""

    batch: Batch
    block_rows: BlockRows | None = None  # every row of the block, including the skipped ones
    block: Block | None = None  # unparsed; kept only if the job needs its text again
    size: int = 0  # the block's bytes, by which an executor advances the progress bar


class BatchSource(ABC):
    """Where the batches of a dataset come from. Each method call is a new pass."""

    @abstractmethod
    def __iter__(self) -> Iterator[SourcedBatch]:
        """Yield the batches in order."""

    def map[Result](
        self, function: Callable[[SourcedBatch], Result], workers: Workers
    ) -> Iterable[Result]:
        """Yield `function` of each batch in order, computed by `workers`."""
        return workers.map(function, self)

    def map_reduce[Summary: Mergeable](
        self, function: Callable[[SourcedBatch], Summary], workers: Workers
    ) -> Summary:
        """Return the merged results of `map`."""
        return merge_all(self.map(function, workers))


class _GeneratedSource(BatchSource, Record):
    generate_batches: Callable[[], Iterable[SourcedBatch]]

    @override
    def __iter__(self) -> Iterator[SourcedBatch]:
        return iter(self.generate_batches())


class Dataset(Record):
    """Labelled rows, as a lazy sequence of batches.

    The source decides whether a pass reads memory, a temporary file or the input itself, and the
    workers decide whether it runs serially, on threads or on a cluster. Callers see neither.
    `transform` and `subset` return views, and copy no rows.
    """

    source: BatchSource
    workers: Workers = SERIAL_WORKERS
    transforms: tuple[BatchTransform, ...] = ()
    sampler: Callable[[], Batch] | None = None  # None if the rows are few enough to be the sample

    @classmethod
    def from_batches(cls, batches: Iterable[Batch], workers: Workers = SERIAL_WORKERS) -> Dataset:
        """Return a dataset of `batches`, which must be a collection or a `Cache`."""
        return cls(_GeneratedSource(lambda: map(SourcedBatch, batches)), workers)

    @classmethod
    def from_loader(cls, load_batch: Callable[[], Batch]) -> Dataset:
        """Return a dataset of one batch, which `load_batch` computes if it is ever needed."""
        load_once = cache(load_batch)
        return cls(_GeneratedSource(lambda: [SourcedBatch(load_once())]))

    def __iter__(self) -> Iterator[SourcedBatch]:
        return map(partial(_apply_transforms, self.transforms), self.source)

    def iter_batches(self) -> Iterator[Batch]:
        """Yield the batches in order, on the caller's thread."""
        return (item.batch for item in self)

    def map[Result](self, function: Callable[[SourcedBatch], Result]) -> Iterable[Result]:
        """Yield `function` of each batch in order, computed by the workers."""
        transforms = self.transforms
        return self.source.map(
            lambda item: function(_apply_transforms(transforms, item)), self.workers
        )

    def map_reduce[Summary: Mergeable](self, function: Callable[[Batch], Summary]) -> Summary:
        """Return the merged `function` of all batches. On a cluster, `function` is pickled."""
        transforms = self.transforms  # the closure must not capture `self` and its workers
        return self.source.map_reduce(
            lambda item: function(_apply_transforms(transforms, item).batch), self.workers
        )

    def sample(self) -> Batch:
        """Return a bounded sample, in which the only identifier is the group, if there is one."""
        return self.materialize() if self.sampler is None else self.sampler()

    def materialize(self) -> Batch:
        """Return all rows as one batch, which is kept. The caller must limit their number."""
        return self._cached_loader()

    def transform(self, function: BatchTransform) -> Dataset:
        """Return a view in which `function` is applied to each batch, and to the sample."""
        sampler = self.sampler
        return replace(
            self,
            transforms=(*self.transforms, function),
            sampler=None if sampler is None else lambda: function(sampler()),
        )

    def transform_in_order(self, create_transform: Callable[[], BatchTransform]) -> Dataset:
        """Return a view for a transform that has state, such as a count of the rows so far.

        Each pass calls `create_transform`, and applies its result to the batches in order. The
        view has no sampler.
        """

        def generate_batches() -> Iterator[SourcedBatch]:
            return map(partial(_apply_transforms, (create_transform(),)), self)

        return Dataset(_GeneratedSource(generate_batches), self.workers)

    def combine_batches(self) -> Dataset:
        """Return a view that concatenates consecutive batches, up to about `_COMBINED_CELLS`.

        Use it for a function that splits its rows, whose many small numpy calls would otherwise
        contend for the GIL. The view has no sampler, and its batches have no blocks or clusters.
        """
        return Dataset(_GeneratedSource(lambda: _combine_batches(self)), self.workers)

    def subset(self, select_rows: Callable[[Batch], Mask]) -> Dataset:
        """Return a view of the rows for which `select_rows` is true."""
        return self.transform(lambda batch: batch.filter_rows(select_rows(batch)))

    def with_sampler(self, draw_sample: Callable[[], Batch]) -> Dataset:
        """Return a view whose sample is the result of `draw_sample`, called at most once."""
        return replace(self, sampler=_cache_across_threads(draw_sample))

    def with_workers(self, workers: Workers) -> Dataset:
        """Return a view whose passes run on `workers`."""
        return replace(self, workers=workers)

    @cached_property
    def _cached_loader(self) -> Callable[[], Batch]:
        view = replace(self)  # a closure over `self` would be a reference cycle
        return _cache_across_threads(lambda: _concatenate(list(view.iter_batches())))


def _apply_transforms(transforms: Iterable[BatchTransform], item: SourcedBatch) -> SourcedBatch:
    batch = item.batch
    for transform in transforms:
        batch = transform(batch)
    return SourcedBatch(batch, item.block_rows, item.block, item.size)


def _combine_batches(items: Iterable[SourcedBatch]) -> Iterator[SourcedBatch]:
    batches: list[Batch] = []
    size = cell_count = 0
    for item in items:
        batch = item.batch
        batches.append(batch)
        size += item.size
        other_column_count = len(batch.categoricals) + 2  # with the labels and the folds
        cell_count += batch.numbers.size + len(batch) * other_column_count
        if cell_count >= _COMBINED_CELLS:
            yield SourcedBatch(_concatenate(batches), size=size)
            batches = []
            size = cell_count = 0
    if batches:
        yield SourcedBatch(_concatenate(batches), size=size)


def _concatenate(batches: list[Batch]) -> Batch:
    return batches[0] if len(batches) == 1 else Batch.concatenate(batches)


def _cache_across_threads(load_batch: Callable[[], Batch]) -> Callable[[], Batch]:
    """Like `functools.cache`, but concurrent callers wait for one call of `load_batch`."""
    load_once = cache(load_batch)
    lock = Lock()

    def get_batch() -> Batch:
        with lock:
            return load_once()

    return get_batch
