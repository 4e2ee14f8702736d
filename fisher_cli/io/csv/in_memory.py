"""CSV that is generated in memory from another input, so that the CSV reader serves both."""

from typing import override

import numpy as np

from fisher_cli.data.locations import LineNumbering
from fisher_cli.io.csv.format import Dialect
from fisher_cli.io.csv.records import QUOTE
from fisher_cli.io.storage.streams import Stream
from fisher_cli.options import NumberSeparators, ReadOptions
from fisher_cli.records import replace


class MemoryStream(Stream):
    """A stream of CSV `data`. Each record is one `unit` of the user's file: a row or a column."""

    is_verbatim = False

    def __init__(
        self, name: str, data: bytes, dialect: Dialect, *, unit: str, is_typed: bool
    ) -> None:
        self.name = name
        self.has_bom = False
        self.is_exhausted = False
        self.is_typed = is_typed
        self.numbering = LineNumbering(unit, _find_continuation_lines(data, dialect))
        self._remaining = memoryview(data)

    @override
    def read(self, size: int, eager: bool = False) -> bytes:
        data = self._remaining[:size].tobytes()
        self._remaining = self._remaining[size:]
        self.is_exhausted = len(data) < size
        return data

    @override
    def close(self) -> None:
        self.is_exhausted = True
        self._remaining = memoryview(b"")


def _find_continuation_lines(data: bytes, dialect: Dialect) -> tuple[int, ...]:
    """Return the numbers of the lines of `data` that start inside a quoted field."""
    if QUOTE not in data:
        return ()
    records = dialect.split_records(data)
    is_quoted = np.searchsorted(records.quote_positions, records.line_ends) % 2
    return tuple((np.flatnonzero(is_quoted) + 1).tolist())


def build_generated_csv_options(options: ReadOptions, decimal: str | None = None) -> ReadOptions:
    """Adapt `options` to generated CSV. `decimal` is None if no number was stored as text."""
    options = replace(options, delimiter=",", quotes=True, skip_rows=0)
    if decimal is None:
        saved = replace(options.saved, separators=NumberSeparators())
        return replace(options, decimal=None, thousands=None, saved=saved)
    return options if decimal == "." else replace(options, decimal=decimal)
