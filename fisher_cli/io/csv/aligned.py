"""Text whose columns are aligned by spaces or runs of tabs, converted to CSV line by line."""

import re
from typing import Self, override

import numpy as np

from fisher_cli import limits
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.io.csv.records import (
    CR,
    LF,
    QUOTE,
    SPACE,
    count_lines,
    find_last_record_end,
    mask_quoted_bytes,
)
from fisher_cli.io.csv.sniff import Layout, find_table
from fisher_cli.io.header import LABEL_NAMES
from fisher_cli.io.storage.streams import Stream
from fisher_cli.options import ReadOptions
from fisher_cli.records import Record, replace
from fisher_cli.stats.arrays import Bytes, Indices, Mask

_TAB = ord("\t")
_COMMENTS = re.compile(rb"(?:#[^\r\n]*[\r\n]+)*")
_NON_DELIMITING_TEXT = re.compile(rb'"[^"]*"|(?<=\d),(?=\d)')
# If no delimiter gives a table, an alignment is accepted when this proportion of the rows has the
# expected field count. The other rows are then reported as errors.
_MIN_REGULAR_PROPORTION = 0.8


class Alignment(Record, eq=True):
    """A rule for splitting aligned text into fields.

    Attributes
    ----------
    splits_on_spaces : False if only tabs separate fields, so that a field may contain spaces.
    delimiter : the delimiter of the generated CSV.
    quoting : whether quotes enclose fields.
    split_positions : if given, a single space separates fields only at these character positions.
    """

    splits_on_spaces: bool
    delimiter: str
    quoting: bool
    split_positions: tuple[int, ...] | None = None

    def find_last_record_end(self, data: bytes) -> int:
        """Return the length in bytes of the complete records at the start of aligned `data`."""
        return find_last_record_end(data.replace(b"\t", b" "), " ", self.quoting)

    def to_csv(self, data: bytes) -> bytes:
        """Replace each run of whitespace between two fields of `data` with `delimiter`."""
        array = _pad_with_newlines(data).copy()
        is_blank = array == _TAB
        if self.splits_on_spaces:
            is_blank |= array == SPACE
        if self.split_positions is not None:
            is_split_position = np.isin(_compute_character_positions(array), self.split_positions)
            is_blank &= ~_mask_single_spaces(array) | is_split_position
        is_literal_delimiter = array == ord(self.delimiter)
        if self.quoting and QUOTE in data:
            is_unquoted = ~mask_quoted_bytes(np.where(is_blank, np.uint8(_TAB), array), _TAB)
            is_blank &= is_unquoted
            is_literal_delimiter &= is_unquoted

        is_line_end = (array == LF) | (array == CR)
        # For each run of whitespace: the offset before its first byte, and that of its last byte.
        left_edges, run_ends = np.flatnonzero(is_blank[1:] != is_blank[:-1]).reshape(-1, 2).T
        separators = run_ends[~(is_line_end[left_edges] | is_line_end[run_ends + 1])]
        array[separators] = ord(self.delimiter)
        is_kept = ~is_blank
        is_kept[separators] = True

        is_literal_delimiter &= ~is_blank
        if self.quoting and is_literal_delimiter.any():
            # Quote each field that contains the delimiter, so that it remains one field.
            edges = np.flatnonzero(is_blank | is_line_end)
            edge_indices = np.unique(np.searchsorted(edges, np.flatnonzero(is_literal_delimiter)))
            quote_offsets = np.concatenate([edges[edge_indices - 1] + 1, edges[edge_indices]])
            array = np.insert(array, quote_offsets, QUOTE)
            is_kept = np.insert(is_kept, quote_offsets, True)
        return bytes(array[is_kept][1:-1])


def _pad_with_newlines(data: bytes) -> Bytes:
    return np.frombuffer(b"".join([b"\n", data, b"\n"]), np.uint8)


def _compute_character_positions(array: Bytes) -> Indices:
    """Return, for each UTF-8 byte, the 1-based position of its character within its line."""
    character_counts: Indices = np.cumsum(array & 0xC0 != 0x80)
    is_line_end = (array == LF) | (array == CR)
    line_starts: Indices = np.maximum.accumulate(character_counts * is_line_end)
    return character_counts - line_starts


def _mask_single_spaces(array: Bytes) -> Mask:
    mask: Mask = (array == SPACE) & (np.roll(array, 1) > SPACE) & (np.roll(array, -1) > SPACE)
    return mask


class AlignedStream(Stream):
    """A stream that converts the aligned text of `source` to CSV."""

    is_verbatim = False
    is_aligned = True

    def __init__(self, source: Stream, alignment: Alignment) -> None:
        self.name = source.name
        self.has_bom = source.has_bom
        self.is_exhausted = source.is_exhausted
        self._source = source
        self._alignment = alignment
        self._partial_record = b""
        self._has_started = False

    @override
    def read(self, size: int, eager: bool = False) -> bytes:
        return self.convert_bytes(self._source.read(size, eager))

    def convert_bytes(self, data: bytes) -> bytes:
        """Return as CSV the records that `data`, the next bytes of the source, completes."""
        data = self._partial_record + data
        self.is_exhausted = self._source.is_exhausted
        end = len(data) if self.is_exhausted else self._alignment.find_last_record_end(data)
        if len(data) - end > limits.MAX_RECORD_BYTES:
            end = len(data)  # so that the CSV reader raises the error
        self._partial_record = data[end:]
        csv_data = self._alignment.to_csv(data[:end])
        if not self._has_started:
            self._has_started = True
            csv_data = _restore_comment_prefixes(csv_data, self._alignment.delimiter)
        return csv_data

    @override
    def close(self) -> None:
        self.is_exhausted = True
        self._source.close()


def _restore_comment_prefixes(csv_data: bytes, delimiter: str) -> bytes:
    """Undo the conversion of the `# ` before a leading comment or numpy's header to a field."""
    comments = _COMMENTS.match(csv_data)
    end = comments.end() if comments else 0
    return csv_data[:end].replace(f"#{delimiter}".encode(), b"# ") + csv_data[end:]


def find_alignment(
    data: bytes, options: ReadOptions, label: str | None, baseline: Layout | None
) -> Alignment | None:
    """Return the best alignment of `data`, or None if the delimited `baseline` layout is better."""
    if baseline and not _can_replace_baseline(baseline, options):
        return None
    # Commas may be decimal separators, which need no quotes if the delimiter is a tab.
    delimiter = "\t" if b"," in data else ","
    by_tabs = Alignment(
        splits_on_spaces=False, delimiter=delimiter, quoting=options.quotes is not False
    )
    by_whitespace = replace(by_tabs, splits_on_spaces=True)
    complete_records = data[: by_whitespace.find_last_record_end(data)]

    def find_layout(alignment: Alignment) -> Layout | None:
        csv_data = _restore_comment_prefixes(alignment.to_csv(complete_records), delimiter)
        return find_table(csv_data, replace(options, delimiter=delimiter), label)

    def is_acceptable(layout: Layout) -> bool:
        if layout.candidate.n_columns <= 1:
            return False
        return not baseline or _is_better_layout(layout, baseline, options, label)

    has_tabs = _TAB in data
    alignments = [by_tabs, by_whitespace] if has_tabs else [by_whitespace]
    layouts = {alignment: layout for alignment in alignments if (layout := find_layout(alignment))}
    if not has_tabs and (whitespace_layout := layouts.get(by_whitespace)):
        padding = _Padding.from_lines(_get_table_lines(complete_records, whitespace_layout))
        for split_positions in padding.split_candidates:
            by_position = replace(by_whitespace, split_positions=split_positions)
            layout = find_layout(by_position)
            if not (layout and padding.supports_layout(layout, whitespace_layout)):
                continue
            if is_acceptable(layout):
                is_same = layout.candidate.records.data == whitespace_layout.candidate.records.data
                return by_whitespace if is_same else by_position
    scores = {
        alignment: (_compute_regularity(layout), len(layout.candidate.numeric_columns))
        for alignment, layout in layouts.items()
        if is_acceptable(layout)
    }
    return max(scores, key=scores.__getitem__, default=None if baseline else by_whitespace)


def _get_table_lines(data: bytes, layout: Layout) -> list[bytes]:
    """Return the lines of aligned `data` from the first record of `layout` onwards."""
    records = layout.candidate.records
    line_count = count_lines(records.data[records.get_offset(layout.first_record) + 1 :])
    return data.splitlines()[-line_count:]


class _Padding(Record, eq=True):
    """The evidence about a table's columns in the character positions of its text.

    Attributes
    ----------
    split_candidates : the possible values of `Alignment.split_positions`, most likely first.
    has_row_names : whether the header is blank above the first column.
    is_right_aligned : whether all lines have the same length.
    """

    split_candidates: tuple[tuple[int, ...], ...] = ()
    has_row_names: bool = False
    is_right_aligned: bool = False

    @classmethod
    def from_lines(cls, lines: list[bytes]) -> Self:
        """Analyse `lines`, of which the first is the header."""
        text = b"\n".join(lines)
        if b"  " not in _NON_DELIMITING_TEXT.sub(b"_", text):
            return cls()
        array = _pad_with_newlines(text)
        positions = _compute_character_positions(array)
        is_text = array > SPACE
        text_positions = np.unique(positions[is_text])
        # A gutter is a position that is blank in every line.
        gutters = np.setdiff1d(np.arange(text_positions[0], text_positions[-1]), text_positions)
        indent = len(lines[0]) - len(lines[0].lstrip())
        lengths = {len(line.decode(errors="replace").rstrip()) for line in lines if line.strip()}
        is_right_aligned = len(lengths) == 1

        # A header word with no values below it is part of the next name or of the previous one.
        is_text[: len(lines[0]) + 1] = False
        value_segments = np.unique(np.searchsorted(gutters, positions[is_text]))
        after_values = tuple(gutters[value_segments[value_segments < len(gutters)]].tolist())
        before_values = tuple(gutters[value_segments[value_segments > 0] - 1].tolist())
        if is_right_aligned:
            split_candidates = [after_values, before_values, ()]
        else:
            split_candidates = [before_values, after_values, ()]
        return cls(
            split_candidates=tuple(dict.fromkeys(split_candidates)),
            has_row_names=bool((gutters <= indent).any()),
            is_right_aligned=is_right_aligned,
        )

    def supports_layout(self, layout: Layout, whitespace_layout: Layout) -> bool:
        """Return whether `layout` is better than `whitespace_layout`, which splits at any space."""
        numeric_count = len(layout.candidate.numeric_columns)
        merges_numbers = numeric_count < len(whitespace_layout.candidate.numeric_columns)
        if merges_numbers and _has_complete_header(whitespace_layout) and not self.is_right_aligned:
            return False
        if layout.first_record != whitespace_layout.first_record:
            return False
        return _has_complete_header(layout, unnamed_count=int(self.has_row_names))


def _has_complete_header(layout: Layout, unnamed_count: int = 0) -> bool:
    """Return whether every row has a field for each name, plus `unnamed_count` more."""
    return (
        _compute_regularity(layout) == 1
        and layout.header_field_count + unnamed_count == layout.candidate.n_columns
    )


def _compute_regularity(layout: Layout) -> float:
    """Return the proportion of rows with the table's width, or 0 if the header does not fit it."""
    n_columns = layout.candidate.n_columns
    field_counts = layout.field_counts
    name_count = layout.header_field_count
    header_fits = name_count == n_columns or name_count == n_columns - 1 > 1
    return float((field_counts == n_columns).mean()) if header_fits and len(field_counts) else 0


def _is_delimited(layout: Layout) -> bool:
    """Return whether the delimiter splits the lines regularly, instead of only padding them."""
    candidate = layout.candidate
    return candidate.compute_score().is_regular and candidate.nonempty_column_count > 1


def _can_replace_baseline(baseline: Layout, options: ReadOptions) -> bool:
    """Return whether the delimiter of `baseline` fails to give a table. Empty cells are allowed."""
    candidate = baseline.candidate
    records = candidate.records
    if not _is_delimited(baseline):
        # One column of numbers such as `1 250` must not be split into two.
        values = (records.get_fields(index)[0] for index in candidate.nonblank_records[1:][-20:])
        return not all(map(NumberFormat(thousands=" ").is_plain_number, values))
    if candidate.delimiter == "\t":
        first_row_index = baseline.get_first_data_record(options)
        names, _ = candidate.parse_column_names(baseline.first_record, first_row_index)
        has_header = len(names) == candidate.n_columns and not (
            baseline.title_line_count and candidate.is_data_row(names)
        )
        is_rectangular = (baseline.field_counts == candidate.n_columns).all()
        return not (is_rectangular and (has_header or options.header is False))
    # Any other delimiter may be a decimal comma, or be in quoted text between spaces.
    table_data = records.data[records.get_offset(baseline.first_record) :]
    return candidate.delimiter.encode() not in _NON_DELIMITING_TEXT.sub(b"", table_data)


def _is_better_layout(
    layout: Layout, baseline: Layout, options: ReadOptions, label: str | None
) -> bool:
    candidate = layout.candidate
    regularity = _compute_regularity(layout)
    if _is_delimited(baseline):
        return (
            regularity == 1
            and layout.title_line_count <= baseline.title_line_count
            and bool(candidate.numeric_columns)
        )
    # Prose also has spaces, but no numeric columns.
    names = map(str.lower, candidate.records.get_fields(layout.first_record))
    has_label = not {*LABEL_NAMES, (label or "").lower()}.isdisjoint(names)
    numeric_count = len(candidate.numeric_columns)
    has_enough_numbers = numeric_count > 0 and numeric_count + candidate.n_columns > 3
    is_table = has_label or options.transpose or has_enough_numbers
    return is_table and regularity >= _MIN_REGULAR_PROPORTION
