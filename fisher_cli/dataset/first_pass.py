"""One pass over labelled tables, which scans each block and caches what later passes need."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

import numpy as np

from fisher_cli.data.batch import Batch
from fisher_cli.dataset.block_scanner import BlockScanner, ScannedBlock, ScanResult
from fisher_cli.dataset.cache import Cache
from fisher_cli.dataset.dataset import Dataset
from fisher_cli.dataset.imputation import select_incomplete_rows
from fisher_cli.dataset.input_source import (
    InputSource,
    ParsedRows,
    create_row_cache,
    estimate_batch_bytes,
)
from fisher_cli.execution.executor import Executor
from fisher_cli.execution.threads import ThreadExecutor
from fisher_cli.io.inputs import Inputs
from fisher_cli.io.table import Table
from fisher_cli.records import Record, replace
from fisher_cli.sampling.reservoir import Reservoir
from fisher_cli.sampling.row_sample import RowSample
from fisher_cli.schema.plan import ColumnPlan
from fisher_cli.stats.arrays import Vector


class ScanOptions(Record, kw_only=True):
    """What a job needs from the first pass, besides the schema."""

    computes_moments: bool = False
    by_class: bool | None = None  # whether those have a scatter for each class; None if cheap
    samples_all_rows: bool = False  # whether the `RowSample` may not close early
    fills_reservoir: bool = False
    caches_rows: bool = False  # whether later passes are certain, or the input may be a pipe
    keeps_blocks: bool = False  # whether later passes need the unparsed text too
    # On a cluster, a sample of all rows costs a second pass. This is given the rows of each class
    # and the number of features, and returns whether that pass is needed.
    needs_full_sample: Callable[[Vector, int], bool] | None = None
    # Called after each block with the usable rows so far and the number of numeric features.
    check_size: Callable[[int, int], None] | None = None


class FirstPass:
    """A pass over `inputs` by `plan`. A plan that turns out to be wrong needs a new one."""

    def __init__(
        self, inputs: Inputs, plan: ColumnPlan, options: ScanOptions, executor: Executor
    ) -> None:
        # A cluster's workers send back no rows, and read their partitions again instead.
        is_local = isinstance(executor, ThreadExecutor)
        cache = create_row_cache(inputs) if options.caches_rows and is_local else None
        initial_bytes = inputs.sum_file_sizes() if is_local else None
        self.source = InputSource(
            inputs, plan, executor, cache, options.keeps_blocks, initial_bytes
        )
        self.reservoir = Reservoir() if options.fills_reservoir else None
        self._options = options
        self._incomplete_rows = Cache[Batch]()
        self._usable_count = 0

    def run(self, tables: Iterable[Table]) -> ScanResult | None:
        """Scan `tables`. Return None if they have no blocks."""
        scanner = self._create_scanner()
        blocks = self.source.executor.map_blocks(
            scanner.scan_block, self.source.plan, tables, scanner.scan_partition
        )
        result = scanner.merge_results(self._store_rows(blocks))
        if result is None or result.sample is not None:
            return result
        return replace(result, sample=self._sample_on_cluster(result))

    def get_incomplete_rows(self) -> Dataset:
        """Return the usable rows that have a missing number."""
        executor = self.source.executor
        if self._incomplete_rows:
            return Dataset.from_batches(self._incomplete_rows, executor)
        return Dataset(self.source, executor).transform(select_incomplete_rows)

    def _create_scanner(self) -> BlockScanner:
        options = self._options
        return BlockScanner(
            computes_moments=options.computes_moments,
            by_class=options.by_class,
            samples_all_rows=options.samples_all_rows,
            keeps_blocks=options.keeps_blocks,
        )

    def _store_rows(self, blocks: Iterable[ScannedBlock]) -> Iterator[ScanResult]:
        for result, rows in blocks:
            if rows is not None:
                self._store_block(rows)
            yield result

    def _store_block(self, rows: ParsedRows) -> None:
        options = self._options
        if self.reservoir is not None:
            self.reservoir.add_batch(rows.select_usable_rows().batch)
        if options.computes_moments and rows.block_rows.skipped.imputed_by_column:
            incomplete = select_incomplete_rows(rows.select_usable_rows().batch)
            self._incomplete_rows.append(incomplete, estimate_batch_bytes(incomplete))
        if self.source.cache is not None:
            self.source.cache.append(rows, rows.estimate_bytes())
        if options.check_size is not None:
            self._usable_count += int(rows.block_rows.is_usable.sum())
            options.check_size(self._usable_count, len(self.source.plan.encoder.numeric_names))

    def _sample_on_cluster(self, result: ScanResult) -> RowSample:
        """Sample in a second pass, doubling the number of files read until the sample closes."""
        plan = self.source.plan
        class_counts = result.summary.skipped.kept_by_class
        scanner = self._create_scanner()  # without the merged summary, which would be pickled
        if needs_full_sample := self._options.needs_full_sample:
            counts = np.array([*class_counts.values()] or [0], float)
            if not needs_full_sample(counts, len(plan.encoder.columns)):
                scanner = replace(scanner, samples_all_rows=False)
        sample_partition = partial(scanner.sample_partition, class_counts)

        tables = self.source.iter_tables()
        merged: RowSample | None = None
        table_count = 1
        while not (merged and merged.is_closed) and (next_tables := [*islice(tables, table_count)]):
            for sample in self.source.executor.map_blocks(
                lambda task: sample_partition([task])[0], plan, next_tables, sample_partition
            ):
                merged = sample if merged is None else merged + sample
            table_count *= 2
        assert merged is not None
        return merged
