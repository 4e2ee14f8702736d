"""Choosing the column that names single rows, in a report or a plot."""

from collections.abc import Collection, Sequence

from fisher_cli.io.table import Cells
from fisher_cli.schema.identifiers import is_group_candidate

_MAX_CANDIDATES = 30
_MAX_NAME_LENGTH = 100  # longer text is a comment


def find_identifier_column(
    cells: Cells, used_names: Collection[str], known_identifiers: Sequence[str] = ()
) -> str | None:
    """Return the identifier with the most distinct values in `cells`, if there is one.

    Parameters
    ----------
    used_names : the label and the features, which are no identifiers.
    known_identifiers : columns that were found to be identifiers, best first. The other candidates
        have the name of one, or are mostly distinct text.
    """
    header = cells.header
    used_indices = {index for name in used_names for index in header.find_matches(name)}
    unused_indices = [index for index in range(len(header.names)) if index not in used_indices]
    named_indices = [index for name in known_identifiers for index in header.find_matches(name)]
    named_indices += (j for j in unused_indices if is_group_candidate(header.names[j], header))
    sample_rows = [cells.get_row(row) for row in {0, len(cells) // 2, len(cells) - 1}]

    def is_short_text(value: str) -> bool:
        is_number = cells.number_format.parse_number(value) is not None
        return 0 < len(value) <= _MAX_NAME_LENGTH and not is_number

    text_indices = [j for j in unused_indices if any(is_short_text(row[j]) for row in sample_rows)]
    distinct_counts = {}
    for index in list(dict.fromkeys([*named_indices, *text_indices]))[:_MAX_CANDIDATES]:
        distinct_count = len(cells.get_text(index).without_levels({""}).get_observed_levels())
        if distinct_count > (0 if index in named_indices else len(cells) / 2):
            distinct_counts[header.names[index]] = distinct_count
    return max(distinct_counts, key=distinct_counts.__getitem__, default=None)
