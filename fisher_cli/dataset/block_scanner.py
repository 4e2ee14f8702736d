"""The work of the first pass on each block: a summary of its columns, its moments and a sample."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from operator import add

from fisher_cli.data.batch import Batch
from fisher_cli.dataset.imputation import split_complete_rows
from fisher_cli.dataset.input_source import ParsedRows
from fisher_cli.messages.errors import LimitError
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.model.labelled_moments import LabelledMoments
from fisher_cli.records import MutableRecord, Record, replace
from fisher_cli.sampling.row_sample import RowSample
from fisher_cli.schema.identifiers import is_group_candidate
from fisher_cli.schema.plan import BlockReader, BlockTask, ParsedBlock
from fisher_cli.schema.summary import ColumnSummary


class ScanResult(Record):
    """The mergeable result of scanning some blocks."""

    summary: ColumnSummary
    # None if the job does not need them. A `LimitError` is deferred, because the text column that
    # exceeds the limit may turn out to be an identifier.
    moments: LabelledMoments | LimitError | None
    sample: RowSample | None  # None for the blocks after the sample has closed

    def __add__(self, other: ScanResult) -> ScanResult:
        left, right = self.moments, other.moments
        moments = left if isinstance(left, LimitError) else right
        if isinstance(left, LabelledMoments) and isinstance(right, LabelledMoments):
            moments = _defer_limit_error(left.encoder, partial(add, left, right))
        sample = other.sample if self.sample is None else self.sample + other.sample
        return ScanResult(self.summary + other.summary, moments, sample)


# The rows are None in the result of a cluster's worker, which sends back no rows.
type ScannedBlock = tuple[ScanResult, ParsedRows | None]


class BlockScanner(MutableRecord, kw_only=True):
    """Scans blocks, on a thread or on a cluster's worker.

    `merge_results` updates the private fields, so that later blocks skip work that is no longer
    needed. They change no result.
    """

    computes_moments: bool
    by_class: bool | None
    samples_all_rows: bool  # whether the sample stays open, however many rows it has seen
    keeps_blocks: bool
    _is_sample_closed: bool = False
    _merged_summary: ColumnSummary | None = None
    _limit_error: LimitError | None = None

    def scan_block(self, task: BlockTask) -> ScannedBlock:
        """Parse and scan the block of `task`."""
        reader = task.reader
        merged_summary = self._merged_summary  # read once, since another thread replaces it
        text_summaries = merged_summary.texts if merged_summary else {}
        saturated_columns = {name for name, text in text_summaries.items() if text.is_saturated}
        is_sampled = not self._is_sample_closed
        # A job without moments has later passes, which need the identifiers of every row.
        needs_identifiers = is_sampled or not self.computes_moments
        parsed = reader.read_block(task.block, saturated_columns, needs_identifiers)
        summary = ColumnSummary.from_block(parsed, reader, saturated_columns, merged_summary)
        rows = ParsedRows(parsed.rows, task.block if self.keeps_blocks else None, task.size)
        if not (is_sampled or self.computes_moments):
            return ScanResult(summary, None, None), rows

        batch = rows.select_usable_rows().batch
        sample = self._draw_sample(batch, parsed, reader) if is_sampled else None
        if not self.computes_moments or self._limit_error is not None:
            return ScanResult(summary, self._limit_error, sample), rows
        if parsed.rows.skipped.imputed_by_column:  # EM adds those rows after the pass
            batch, _ = split_complete_rows(batch)
        encoder = reader.plan.encoder
        moments = _defer_limit_error(
            encoder,
            partial(LabelledMoments.from_batch, batch, summary.label, encoder, self.by_class),
        )
        return ScanResult(summary, moments, sample), rows

    def scan_partition(self, tasks: Iterable[BlockTask]) -> list[ScannedBlock]:
        """Scan the blocks of a cluster's partition into one result, with no rows and no sample."""
        scanner = replace(self, _is_sample_closed=True)
        result = scanner.merge_results(scanner.scan_block(task)[0] for task in tasks)
        return [] if result is None else [(result, None)]

    def sample_partition(
        self, class_counts: Mapping[str, int], tasks: Iterable[BlockTask]
    ) -> list[RowSample]:
        """Sample a partition in a later pass, when the `class_counts` of all rows are known."""
        merged = None
        for task in tasks:
            parsed = task.reader.read_block(task.block, task.reader.auxiliary_indices)
            batch = parsed.rows.batch.filter_rows(parsed.rows.is_usable)
            sample = self._draw_sample(batch, parsed, task.reader)
            merged = sample if merged is None else merged + sample
            if merged.is_closed:
                break
        return [] if merged is None else [merged.discard_excess_rows(class_counts)]

    def merge_results(self, results: Iterable[ScanResult]) -> ScanResult | None:
        """Merge `results` as they arrive. Return None if there are none."""
        merged = None
        for result in results:
            merged = result if merged is None else merged + result
            self._merged_summary = merged.summary
            self._is_sample_closed |= merged.sample is not None and merged.sample.is_closed
            if isinstance(merged.moments, LimitError):
                self._limit_error = merged.moments
        return merged

    def _draw_sample(self, batch: Batch, parsed: ParsedBlock, reader: BlockReader) -> RowSample:
        plan = reader.plan
        if self.samples_all_rows or plan.group is not None:
            return RowSample.from_batch(batch, plan.encoder, None)
        unit_columns = [
            name
            for name in reader.identifier_indices
            if is_group_candidate(name, parsed.cells.header)
        ]
        return RowSample.from_batch(batch, plan.encoder, unit_columns)


def _defer_limit_error(
    encoder: FeatureEncoder, compute_moments: Callable[[], LabelledMoments]
) -> LabelledMoments | LimitError:
    try:
        return compute_moments()
    except LimitError as error:
        if not encoder.text_columns:
            raise
        return error.with_traceback(None)
