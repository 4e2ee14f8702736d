"""Detecting final rows that contain the sums or means of the rows above, and so have no class."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from decimal import Decimal
from itertools import groupby

import numpy as np

from fisher_cli.io.table import SAMPLE_ROWS, Cells
from fisher_cli.messages.formatting import quote_text
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.options import ReadOptions
from fisher_cli.schema.numbers import get_row_location, read_numbers
from fisher_cli.schema.sample import Sample
from fisher_cli.stats.arrays import Matrix, Vector
lazy from fisher_cli.io.class_selection import TotalRow, split_class_names

_MAX_TOTAL_ROWS = 6
_MIN_DATA_ROWS = 4
_MAX_TESTED_COLUMNS = 50
_TOTAL_LABEL_PATTERN = re.compile(
    r"\b(?:total\w?|sum|summe|means?|averages?|avg|overall|gesamt|mittelwert|moyenne|promedio)\b",
    re.IGNORECASE,
)
# The maximum probability that a data row matches by chance: with such a label, and without.
_MAX_NAMED_P_VALUE = 0.02
_MAX_P_VALUE = 1e-4


def find_total_rows(
    sample: Sample, label_index: int, options: ReadOptions, known_classes: Collection[str] = ()
) -> tuple[TotalRow, ...]:
    """Return the total rows that end each file of `sample`, and emit a warning for each.

    A row whose label is in `known_classes` or `options.classes` is never a total row.
    """
    if label_index in sample.header.select_columns(options.trusted_columns, lenient=True):
        return ()
    classes = {
        *known_classes,
        *(name for text in options.classes for name in split_class_names(text)),
    }
    total_rows = []
    for cells in sample.parts:
        for row, label, statistic in _iter_total_rows(cells, label_index):
            if label in classes:
                continue
            emit_warning(
                "total-row",
                f"{get_row_location(cells, row)}, {quote_text(label)}, is the {statistic} of the "
                "rows above, so it is excluded.",
            )
            # A data row is never a sum, so that label identifies totals in unsampled files too.
            total_rows.append(TotalRow(label, None if statistic == "sum" else cells.get_row(row)))
    return tuple(total_rows)


def _iter_total_rows(cells: Cells, label_index: int) -> Iterator[tuple[int, str, str]]:
    """Yield the index, label and statistic of each total row."""
    labels = cells.get_text(label_index).to_strings()
    for rows in _split_by_file(cells):
        # The candidates are the trailing rows whose labels are unique.
        label_counts = Counter(labels[rows.start : rows.stop])
        data_stop = rows.stop
        candidates: list[int] = []
        while data_stop > rows.start + _MIN_DATA_ROWS and len(candidates) < _MAX_TOTAL_ROWS:
            if label := labels[data_stop - 1]:
                if label_counts[label] > 1:
                    break
                candidates.append(data_stop - 1)
            data_stop -= 1
        if not candidates:
            continue
        columns = np.delete(np.arange(len(cells.header.names)), label_index)[:_MAX_TESTED_COLUMNS]
        x, _ = read_numbers(cells, columns)
        for row in reversed(candidates):
            is_named = bool(_TOTAL_LABEL_PATTERN.search(labels[row]))
            # A class of one row may be between the other rows and their total.
            for stop in dict.fromkeys([data_stop, *(i for i in candidates if i <= row)]):
                if statistic := _match_statistic(x[rows.start : stop], x[row], is_named):
                    yield row, labels[row], statistic
                    break


def _split_by_file(cells: Cells) -> list[range]:
    """Return the rows of each file in `cells`, except a last file that may be truncated."""
    row_counts = [len(cells)]
    if cells.csv_format.appended_files:
        sources = (location.source for location in cells.get_locations(np.arange(len(cells))))
        row_counts = [len(list(run)) for _, run in groupby(sources)]
    stops = np.cumsum(row_counts).tolist()
    files = [range(stop - count, stop) for stop, count in zip(stops, row_counts, strict=True)]
    return files if len(cells) < SAMPLE_ROWS else files[:-1]


def _match_statistic(x: Matrix, values: Vector, is_named: bool) -> str | None:
    """Return `sum` or `mean` if `values` are that statistic of `x`, to their written precision.

    `is_named` is whether the row has a label such as `Total`, which makes the test more lenient.
    """
    is_tested = np.isfinite(values) & (np.isfinite(x).sum(axis=0) >= _MIN_DATA_ROWS)
    is_tested[is_tested] = np.nanstd(x[:, is_tested], axis=0) > 0
    x = x[:, is_tested]
    values = values[is_tested]
    means = np.nanmean(x, axis=0)
    std = np.nanstd(x, axis=0)
    exponents = [Decimal(repr(value)).normalize().as_tuple().exponent for value in values.tolist()]
    tolerances = 0.5 * 10.0 ** np.array(exponents, float).clip(max=0) + 1e-9 * abs(values)
    is_sum = abs(values - np.nansum(x, axis=0)) <= tolerances
    is_mean = abs(values - means) <= tolerances
    is_match = is_sum | is_mean
    match_count = int(is_match.sum())
    if not match_count or match_count < len(values) / (2 if is_named else 1):
        return None
    # The probability that normal values are within the tolerances, in any `match_count` columns.
    z_scores = ((values - means) / std).clip(-30, 30)
    probabilities = (0.8 * tolerances / std * np.exp(-(z_scores**2) / 2)).clip(max=1)
    p_value = math.comb(len(values), match_count) * float(np.prod(probabilities[is_match]))
    if p_value > (_MAX_NAMED_P_VALUE if is_named else _MAX_P_VALUE):
        return None
    return "sum" if (is_sum & ~is_mean).sum() > is_mean.sum() else "mean"
