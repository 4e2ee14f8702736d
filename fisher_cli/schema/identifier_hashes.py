"""Reading identifier and group columns as hashes, with 0 for a missing value."""

from collections.abc import Iterable

import numpy as np

from fisher_cli.data.group_patterns import REPLICATE_PATTERN, extract_group
from fisher_cli.data.hashing import hash_texts
from fisher_cli.io.table import Cells
from fisher_cli.messages.text import Option
from fisher_cli.names import to_variant_key
from fisher_cli.schema.text_validation import AMBIGUOUS_NA_LABELS
from fisher_cli.stats.arrays import Hashes, Mask


def read_hashes(cells: Cells, column: int, sentinels: Iterable[str], ignore_case: bool) -> Hashes:
    """Return a hash of each value in `column`, or 0 for one of `sentinels`."""
    hashes = cells.hash_column(column)
    is_missing = np.isin(hashes, hash_texts(sentinels))
    if ignore_case:
        text = cells.get_text(column)
        hashes = _hash_levels(text.levels, ignore_case)[text.codes]
    return np.where(is_missing, np.uint64(0), hashes)


def read_identifier_hashes(cells: Cells, column: int, ignore_case: bool) -> Hashes:
    """Return a hash of each value in `column`, in which `NA` and similar values are missing."""
    return read_hashes(cells, column, [*AMBIGUOUS_NA_LABELS, *cells.number_format.na], ignore_case)


def read_prefix_hashes(cells: Cells, column: int, is_missing: Mask, ignore_case: bool) -> Hashes:
    """Return a hash of each value without its replicate suffix, or 0 where `is_missing`."""
    text = cells.get_text(column)
    prefixes = (extract_group(REPLICATE_PATTERN, value) or value for value in text.levels)
    hashes: Hashes = _hash_levels(prefixes, ignore_case)[text.codes] * ~is_missing
    return hashes


def read_group_hashes(
    cells: Cells, column: int, pattern: str, *, is_missing: Mask, ignore_case: bool
) -> Hashes:
    """Return a hash of the group that `pattern` finds in each value, or 0 where `is_missing`."""
    text = cells.get_text(column)
    groups = (extract_group(pattern, value) or "" for value in text.levels)
    hashes: Hashes = _hash_levels(groups, ignore_case)[text.codes] * ~is_missing
    is_unmatched = (hashes == 0) & ~is_missing
    if is_unmatched.any():
        problem = t"does not match {Option('group_pattern')}."
        cells.raise_cell_error(
            int(is_unmatched.argmax()), column, "group-pattern-mismatch", problem
        )
    return hashes


def _hash_levels(levels: Iterable[str], ignore_case: bool) -> Hashes:
    return hash_texts(map(to_variant_key, levels) if ignore_case else levels)
