"""The rows of a sheet, in which durations are `timedelta`, where calamine returns three types."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import cached_property, lru_cache
from itertools import compress, islice
from typing import Any

from python_calamine import CalamineSheet

# The form in which `.ods` stores a duration. calamine parses only those of under a day.
_ISO_DURATION = re.compile(r"(-?)PT(\d{1,9})H(\d\d)M([\d.]+)S", re.ASCII)


@lru_cache(maxsize=1_000)
def _get_text_mask(cell_types: tuple[type, ...]) -> list[bool]:
    return [cell_type is str for cell_type in cell_types]


class SheetRows:
    """An iterable of lists of cells, from the sheet's first row. An empty cell is None.

    Attributes
    ----------
    height, width : the size of the used range.
    row_offset, column_offset : the indices of its top-left cell. Lists start at that column.
    texts : the distinct values of the text cells.
    """

    def __init__(self, sheet: CalamineSheet, is_ods: bool) -> None:
        self._sheet = sheet
        self._is_ods = is_ods
        self.height = sheet.height
        self.width = sheet.width
        self.row_offset, self.column_offset = sheet.start or (0, 0)
        self.texts = set[str]()
        self._last_index_by_types: dict[tuple[type, ...], int] = {}
        for index, row in enumerate(self._iter_raw_rows()):
            cell_types = tuple(map(type, row))
            self._last_index_by_types[cell_types] = index
            self.texts.update(compress(row, _get_text_mask(cell_types)))

    def __iter__(self) -> Iterator[list[Any]]:
        rows = self._iter_raw_rows()
        return map(self._convert_durations, rows) if self._duration_columns else rows

    def list_row_types(self, start: int) -> list[tuple[type, ...]]:
        """Return each distinct sequence of cell types among the rows from the index `start`."""
        if self._duration_columns:
            return list({tuple(map(type, row)) for row in islice(self, start, None)})
        return [types for types, index in self._last_index_by_types.items() if index >= start]

    @cached_property
    def _duration_columns(self) -> set[int]:
        columns = {
            j
            for cell_types in self._last_index_by_types
            for j, cell_type in enumerate(cell_types)
            if cell_type is timedelta
        }
        if self._is_ods and (durations := set(filter(_ISO_DURATION.fullmatch, self.texts))):
            for row in self._iter_raw_rows():
                columns.update(
                    j for j, cell in enumerate(row) if type(cell) is str and cell in durations
                )
        return columns

    def _iter_raw_rows(self) -> Iterator[list[Any]]:
        return self._sheet.iter_rows(preserve_errors=True, empty_as_none=True)

    def _convert_durations(self, row: list[Any]) -> list[Any]:
        for j in self._duration_columns:
            cell = row[j]
            if isinstance(cell, time):
                row[j] = datetime.combine(date.min, cell) - datetime.min
            elif self._is_ods and type(cell) is str and (match := _ISO_DURATION.fullmatch(cell)):
                hours, minutes, seconds = map(float, match.groups()[1:])
                duration = timedelta(hours=hours, minutes=minutes, seconds=seconds)
                row[j] = -duration if match[1] else duration
        return row
