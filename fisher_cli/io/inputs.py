"""Opening a command's inputs: tables, moments files and models."""

from collections.abc import Iterator, Sequence
from typing import override

lazy import pandas as pd

from fisher_cli.data.locations import LineOffset
from fisher_cli.io import formats
from fisher_cli.io.csv.preview import PREVIEW_BYTES, HeaderPredicate, Preview, read_preview
from fisher_cli.io.csv.table import CsvTable
from fisher_cli.io.dataframe import DataFrameTable, append_index_columns, prepend_index_columns
from fisher_cli.io.format_registry import JSON, UNKNOWN_FORMAT, FileFormat, get_file_format
from fisher_cli.io.header import LABEL_NAMES
from fisher_cli.io.json_input import is_json_object_prefix
from fisher_cli.io.schema import ColumnSchema
from fisher_cli.io.storage import streams
from fisher_cli.io.storage.streams import PipeCache, Stream
from fisher_cli.io.table import Block, Partition, Table
from fisher_cli.messages.errors import DataError, UsageError, check_usage
from fisher_cli.messages.text import Option
from fisher_cli.options import ReadOptions, Source
from fisher_cli.records import Record, field, replace
lazy from fisher_cli.io.csv.transpose import convert_to_csv, transpose_stream
lazy from fisher_cli.io.join import JoinedFile, create_joined_file_options
lazy from fisher_cli.io.list_columns import append_list_elements
lazy from fisher_cli.io.workbooks.reader import open_sheet

type JoinedFiles = list[JoinedFile]
# A typed table, or CSV and the options with which to parse it.
type _OpenedSource = Table | tuple[Stream, ReadOptions]


def is_workbook(source: Source) -> bool:
    """Return whether `source` is a path with the suffix of a workbook."""
    return _get_source_format(source).is_workbook


def _get_source_format(source: Source) -> FileFormat:
    if not isinstance(source, str):
        return UNKNOWN_FORMAT
    return get_file_format(streams.get_format_suffix(source))


class JsonInput(Record):
    """An input whose content is JSON, such as a moments file. `source` is its display name."""

    source: str
    data: bytes


class Inputs(Record):
    """The inputs of one job. Iterating opens them in order, and merges small CSV files.

    Attributes
    ----------
    sources : paths, URLs or DataFrames.
    label : the name of the label column, which helps to distinguish a header from a row.
    header_predicate : tests a header for required columns. If given, rows are read as they arrive.
    suppresses_warnings : whether to omit the warnings, which an earlier pass has already emitted.
    pipe_cache : given if pipes may have to be read again.
    is_join_table : whether this is the table that `options.join` names.
    uses_index : whether a DataFrame's index is read as identifiers.
    has_no_other_inputs : whether `sources` are all the inputs of the job.
    joined_files : the table that `options.join` names, once it is read. Copies share this list.
    """

    sources: Sequence[Source]
    options: ReadOptions
    label: str | None = None
    header_predicate: HeaderPredicate | None = None
    suppresses_warnings: bool = False
    pipe_cache: PipeCache | None = None
    is_join_table: bool = False
    uses_index: bool = False
    has_no_other_inputs: bool = True
    joined_files: JoinedFiles = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.all_paths.count(streams.STDIO_PATH) > 1:
            raise UsageError("standard-input-reused", "Standard input can be read only once.")

    def validate_options(self) -> None:
        """Raise a `UsageError` for an option that applies to none of the inputs."""
        options = self.options
        if self.paths:
            formats.validate_layout_options(self.all_paths, options)
        source_formats = list(map(_get_source_format, self.sources))
        if options.sheet is not None and not any(entry.has_sheets for entry in source_formats):
            message = t"{Option('sheet')} needs a workbook or an R file as input."
            if options.join is not None:
                message += t" For the joined file, give {Option('join_sheet')}."
            raise UsageError("inapplicable-option", message)
        if options.join_sheet is not None and options.join is not None:
            check_usage(
                _get_source_format(options.join).has_sheets,
                "inapplicable-option",
                t"{Option('join_sheet')} needs {Option('join')} to name a workbook or an R file.",
            )
        if all(entry is JSON for entry in source_formats):
            self._check_no_row_options()

    @property
    def paths(self) -> list[str]:
        """The `sources` that are not DataFrames."""
        return [source for source in self.sources if isinstance(source, str)]

    @property
    def all_paths(self) -> list[str]:
        """`paths`, the joined file and any partition files. No output may overwrite these."""
        paths = self.paths
        if isinstance(self.options.join, str):
            paths.append(self.options.join)
        return [*paths, *(file for path in paths for file in streams.list_partition_files(path))]

    @property
    def is_rereadable(self) -> bool:
        """Whether no source is a pipe or a URL."""
        return all(streams.get_file_size(path) is not None for path in self.paths)

    @property
    def total_bytes(self) -> int | None:
        """The total uncompressed size of `paths`, or None if it is unknown before reading."""
        is_compressed = any(
            streams.infer_compression(path) or is_workbook(path) for path in self.paths
        )
        if is_compressed or not self.is_rereadable:
            return None
        return self.sum_file_sizes()

    def sum_file_sizes(self) -> int:
        """Return the current size in bytes of the local files among `paths`."""
        return sum(streams.get_file_size(path) or 0 for path in self.paths)

    def __iter__(self) -> Iterator[Table | JsonInput]:
        opened_inputs = self._open_and_merge_sources()
        return opened_inputs if self.options.join is None else map(self._apply_join, opened_inputs)

    def iter_tables(self) -> Iterator[Table]:
        """Open the inputs in order, and raise a `DataError` at one that is JSON."""
        return map(require_table, self)

    def _open_and_merge_sources(self) -> Iterator[Table | JsonInput]:
        for path in self.paths:
            streams.get_file_size(path)  # report a missing file before any other is read
        pending_previews: list[Preview] = []  # consecutive small files with the same header
        for opened in self._open_sources():
            preview = None
            if isinstance(opened, CsvTable) and opened.is_fully_buffered:
                preview = opened.preview
            if pending_previews and not (preview and preview.can_concatenate(pending_previews)):
                yield CsvTable.from_previews(pending_previews, is_only_input=False)
                pending_previews = []
            if preview:
                pending_previews.append(preview)
            else:
                yield opened
        if pending_previews:
            is_only_input = self.has_no_other_inputs and len(pending_previews) == len(self.sources)
            yield CsvTable.from_previews(pending_previews, is_only_input=is_only_input)

    def _open_sources(self) -> Iterator[Table | JsonInput]:
        preview = None
        eager = self.header_predicate is not None
        is_only_input = self.has_no_other_inputs and len(self.sources) == 1
        for index, source in enumerate(self.sources):
            opened = self._open_source(index, source)
            if isinstance(opened, Table):
                yield opened
                continue
            stream, options = opened
            data = stream.read(PREVIEW_BYTES, eager=eager)
            if stream.is_verbatim and is_json_object_prefix(data):
                if len(self.sources) == 1 and not self.suppresses_warnings:
                    self._check_no_row_options()
                yield JsonInput(stream.name, data + stream.read_all())
                continue
            if options.transpose:
                stream, options = transpose_stream(stream, data, options, self.suppresses_warnings)
                data = stream.read(PREVIEW_BYTES)
            if preview is not None:
                preview = preview.try_reuse_format(stream, data)
            if preview is None:
                preview, stream = read_preview(
                    stream, data, options, self.label, self.header_predicate
                )
            if not self.suppresses_warnings:
                preview.emit_format_warnings()
            yield CsvTable(preview, stream, eager, is_only_input=is_only_input)

    def _open_source(self, index: int, source: Source) -> _OpenedSource:
        """Open `source`, which is `sources[index]`, with the reader for its type or suffix."""
        options = self.options
        if not isinstance(source, str):
            return self._open_frame(source)
        if is_workbook(source):
            return open_sheet(source, options)
        label_levels = dict.fromkeys([self.label] if self.label else LABEL_NAMES, ())
        reader_options = replace(options, known_levels={**label_levels, **options.known_levels})
        if table := formats.open_by_suffix(source, reader_options):
            return self._apply_layout_options(table)
        if self.pipe_cache:
            return self.pipe_cache.open(index, source, options.encoding), options
        return Stream(source, options.encoding), options

    def _open_frame(self, frame: pd.DataFrame) -> _OpenedSource:
        index_names: tuple[str, ...] = ()
        # The index may hold the feature names, or the join key.
        if self.options.transpose or self.options.join is not None or self.is_join_table:
            frame = prepend_index_columns(frame)
        elif self.uses_index and len(self.sources) == 1:
            frame, index_names = append_index_columns(frame)
        if self.options.transpose:
            return self._apply_layout_options(DataFrameTable.from_frame(frame, self.options))
        column_count = frame.shape[1]
        index_columns = range(column_count - len(index_names), column_count)
        schema = dict.fromkeys(index_columns, ColumnSchema(role="index"))
        frame, list_schema = append_list_elements(frame.iloc[self.options.skip_after_header :])
        return DataFrameTable.from_frame(frame, self.options, schema=schema | list_schema)

    def _apply_layout_options(self, table: Table) -> _OpenedSource:
        """Return the typed `table` itself, or as CSV if it is to be transposed."""
        if self.options.transpose:
            return convert_to_csv(table, self.options)
        check_usage(
            not self.options.skip_after_header,
            "inapplicable-option",
            t"{table.header.source} has typed columns, and no rows for "
            t"{Option('skip_after_header')}.",
        )
        return table

    def _apply_join(self, opened: Table | JsonInput) -> Table | JsonInput:
        source = self.options.join
        if isinstance(opened, JsonInput) or source is None:
            return opened
        if not self.joined_files:
            options = create_joined_file_options(self.options)
            inputs = Inputs(
                [source],
                options,
                self.label,
                suppresses_warnings=self.suppresses_warnings,
                is_join_table=True,
            )
            self.joined_files.append(JoinedFile.from_table(next(inputs.iter_tables())))
        return self.joined_files[0].join(opened, self.options)

    def _check_no_row_options(self) -> None:
        conflicts = [
            (Option("transpose", True), self.options.transpose),
            (Option("join"), self.options.join is not None),
            (Option("skip_after_header"), self.options.skip_after_header > 0),
        ]
        for option, is_given in conflicts:
            check_usage(
                not is_given,
                "inapplicable-option",
                t"{option} needs rows, and a moments file has none.",
            )


class UnsplittablePartition(Partition, Record):
    """An input in a format that cannot be split."""

    inputs: Inputs
    extra_columns: int

    @override
    def iter_blocks(self, offset: LineOffset) -> Iterator[Block]:
        return next(self.inputs.iter_tables()).iter_blocks(self.extra_columns)


def require_table(opened: Table | JsonInput) -> Table:
    """Return `opened`, or raise a `DataError` if it is JSON."""
    if isinstance(opened, JsonInput):
        raise DataError(
            "wrong-file-type",
            f"{opened.source} is JSON, but this needs rows, not a model or moments.",
        )
    return opened
