"""The work of `project` and `predict`: rows in, and the same rows out with new columns."""

import os
from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import chain

import numpy as np

from fisher_cli.data.batch import Batch, Categorical
from fisher_cli.execution.executor import Executor
from fisher_cli.io.append import NewColumns
from fisher_cli.io.format_registry import get_file_format
from fisher_cli.io.formats import has_reader, infer_input_format
from fisher_cli.io.header import Header
from fisher_cli.io.inputs import Inputs
from fisher_cli.io.storage.outputs import resolve_output_path, validate_output_paths
from fisher_cli.io.storage.streams import (
    STDIO_PATH,
    get_display_name,
    get_file_name,
    get_format_suffix,
)
from fisher_cli.io.table import Cells, Table
from fisher_cli.io.writers import ChunkWriter, EncodedChunk
from fisher_cli.messages.errors import check_usage
from fisher_cli.messages.formatting import quote_text
from fisher_cli.messages.text import Option
from fisher_cli.model.skipped import SkippedRows
from fisher_cli.options import WriteOptions
from fisher_cli.records import Record, replace
from fisher_cli.sampling.reservoir import Reservoir
from fisher_cli.schema.drift_monitor import DriftMonitor
from fisher_cli.schema.plan import BlockRows, BlockTask, ColumnPlan
from fisher_cli.scoring.appenders import create_appender
from fisher_cli.scoring.new_rows import read_labels, score_block
from fisher_cli.scoring.scorers import Scorer


class ScoredBlock(Record):
    """One block of the output."""

    chunk: EncodedChunk
    skipped: SkippedRows
    batch: Batch | None  # the scored rows with a class for each, if they are to be sampled


class BlockScorer:
    """The `RowWriter` of `project` and `predict`. Its output follows the columns of `table`."""

    def __init__(
        self,
        scorer: Scorer,
        inputs: Inputs,
        options: WriteOptions,
        table: Table,
        output_format: str,
        reservoir: Reservoir | None = None,
    ) -> None:
        model = scorer.model
        self._scorer = scorer
        self._reservoir = reservoir
        self._monitor = DriftMonitor(model, inputs.options)
        self._source = table.header.source
        self.plan = ColumnPlan(
            model.encoder,
            inputs.options,
            auxiliary_columns=(model.label,) if reservoir else (),
            filter_label=model.label,
        )
        # These two calls report a missing column before there is any output.
        table.header.select_columns(inputs.options.trust)
        self.plan.create_reader(table.header)
        self._appender = create_appender(
            table,
            scorer.column_names,
            options,
            output_format=output_format,
            encoder=model.encoder,
            label=model.label,
        )
        self.header = self._appender.encode_header()

    def __call__(self, task: BlockTask) -> ScoredBlock:
        rows, cells = task.read_validated_rows()
        new_columns, skipped = score_block(
            self._scorer, self._monitor, rows, cells, self.plan.options
        )
        batch = self._label_scored_rows(rows, cells, new_columns) if self._reservoir else None
        return ScoredBlock(self._appender.encode_rows(cells, new_columns), skipped, batch)

    def write_results(
        self, results: Iterable[ScoredBlock], header: EncodedChunk | None, write: ChunkWriter
    ) -> SkippedRows:
        """Write `header` and `results`, and return the merged counts of skipped rows.

        The header waits for the first block, so an error in that block leaves no output. A first
        block with fatal drift waits too, so that a short job stops with no output.
        """
        skipped = SkippedRows()
        pending_chunks = [] if header is None else [header]
        for index, block in enumerate(results):
            skipped += block.skipped
            pending_chunks.append(block.chunk)
            if index or header is None or not self._monitor.is_fatal(skipped.drift_summary):
                while pending_chunks:
                    write(pending_chunks.pop(0))
            if self._reservoir is not None and block.batch is not None:
                self._reservoir.add_batch(block.batch)
        if len(pending_chunks) == 1:  # there were no blocks
            write(header)
        return skipped

    def report_skipped_rows(self, skipped: SkippedRows) -> None:
        """Report the drift and the unscored rows of one input among several."""
        self.report_reliability(skipped, self._source)
        skipped.with_missing_policy(self.plan.options).warn_or_raise("left unscored")

    def report_reliability(self, skipped: SkippedRows, source: str | None = None) -> None:
        """Warn of drift in any `source` and of sparse rows, or raise an error for fatal drift."""
        self._monitor.run_drift_test(skipped.drift_summary).report_findings(source)
        skipped.sparse_rows.emit_warnings(self._scorer.model)

    def _label_scored_rows(self, rows: BlockRows, cells: Cells, new_columns: NewColumns) -> Batch:
        """Label the scored rows by prediction. `project` prefers the input's label, if any."""
        model = self._scorer.model
        batch = rows.batch.filter_rows(new_columns.has_values)
        labels = new_columns.predicted
        if labels is None and cells.header.find_matches(model.label):
            labels = read_labels(model, cells, self.plan.options)
            labels = labels.take(np.flatnonzero(new_columns.has_values))
        if labels is None:
            predictor = model.create_predictor(imputes=True)
            chunks = map(predictor.encode, predictor.iter_chunks(batch))
            codes = np.concatenate([predictor.predict_classes(x) for x in chunks])
            labels = Categorical(codes, model.classes)
        return replace(batch, labels=labels)


def write_scores(
    scorer: Scorer,
    inputs: Inputs,
    options: WriteOptions,
    write: ChunkWriter,
    executor: Executor,
    output_format: str = "csv",
    reservoir: Reservoir | None = None,
) -> tuple[Header, SkippedRows]:
    """Score all `inputs` into one output. Return the first one's header, and the skipped rows."""
    tables = inputs.iter_tables()
    first_table = next(tables)
    writer = BlockScorer(scorer, inputs, options, first_table, output_format, reservoir)
    tasks = writer.plan.iter_tasks(chain([first_table], tables), _count_extra_columns(scorer))
    skipped = writer.write_results(executor.map(writer, tasks), writer.header, write)
    writer.report_reliability(skipped)
    return first_table.header, skipped


def write_score_files(
    scorer: Scorer, inputs: Inputs, options: WriteOptions, output_directory: str, executor: Executor
) -> None:
    """Score each of `inputs` into a file of the same name in `output_directory`."""
    check_usage(
        STDIO_PATH not in inputs.paths and len(inputs.paths) == len(inputs.sources),
        "unnamed-input",
        t"{Option('output_dir')} needs named inputs, to name the outputs after.",
    )
    output_directory = os.path.abspath(resolve_output_path(output_directory))
    for path in inputs.paths:
        check_usage(
            get_file_name(path),
            "unnamed-input",
            f"{get_display_name(path)} has no file name to give its output.",
        )
    names = list(map(_get_output_name, inputs.paths))
    name, count = Counter(names).most_common(1)[0]
    check_usage(
        count == 1,
        "output-name-collision",
        f"The outputs of several inputs would be named {quote_text(name)}. Rename an input.",
    )
    output_paths = [os.path.join(output_directory, name) for name in names]
    validate_output_paths(output_paths, inputs.all_paths)
    create_writer = partial(BlockScorer, scorer, inputs, options)
    executor.write_files(inputs, output_paths, create_writer, _count_extra_columns(scorer))


def _count_extra_columns(scorer: Scorer) -> int:
    """Return the new columns' width in input columns. Written numbers are about twice as long."""
    return 2 * len(scorer.column_names)


def _get_output_name(path: str) -> str:
    """Return the file name of `path`, with `.csv` added if its format cannot be written."""
    name = get_file_name(path)
    suffix = infer_input_format(path)
    if suffix != get_format_suffix(name):  # a directory
        return f"{name}.{suffix}"
    file_format = get_file_format(suffix)
    is_read_only = (has_reader(suffix) or file_format.is_workbook) and not file_format.is_writable
    return f"{name}.csv" if is_read_only else name
