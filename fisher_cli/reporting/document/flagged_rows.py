"""The rows that are confidently misclassified, unlike any class, or skipped."""

from itertools import compress, groupby

from fisher_cli.evaluation.inspection import CONFIDENCE_THRESHOLD, FlaggedRows, Inspection
from fisher_cli.messages.formatting import format_list, pluralize
from fisher_cli.messages.quantities import Notation, Quantity
from fisher_cli.reporting.page import Cell, Heading, Page, TextTable
from fisher_cli.stats.atypical_rows import ATYPICAL_THRESHOLD


def build_flagged_rows_page(inspection: Inspection, *, has_labels: bool) -> Page:
    """Return the misclassified rows, if `has_labels`, then the outliers and any skipped rows."""
    page = Page()
    if has_labels:
        page.append(Heading("Confidently misclassified"))
        page += _tabulate_rows(
            inspection,
            inspection.misclassified,
            criterion=f"misclassified with a probability over {CONFIDENCE_THRESHOLD:.0%}",
            value_title="probability",
            notation="fixed",
        )
    page.append(Heading("Unlike any class"))
    if inspection.has_typicality:
        page += _tabulate_rows(
            inspection,
            inspection.outliers,
            criterion=f"less typical than {1 - ATYPICAL_THRESHOLD:.0%} of their predicted class",
            value_title="typicality",
            notation="general",
        )
    else:
        page.append("This model has too few rows, or too many features, to detect outliers.")
    if inspection.skipped.total_count:
        page += [Heading("Skipped rows"), _describe_skipped_rows(inspection.skipped)]
    return page


def _tabulate_rows(
    inspection: Inspection,
    flagged: FlaggedRows,
    *,
    criterion: str,
    value_title: str,
    notation: Notation,
) -> Page:
    """Return the total, and a table with no empty column. `criterion` completes "rows were"."""
    if not flagged.rows:
        return [f"No rows were {criterion}."]
    titles = ["location", inspection.identifier_column or "", "label", "predicted", value_title]
    has_one_source = len({row.source for row in flagged.rows}) == 1
    rows: list[list[Cell]] = [
        [
            row.position if has_one_source else f"{row.source}: {row.position}",
            row.identifier,
            row.label,
            row.predicted,
            Quantity(row.value, notation, 4),
        ]
        for row in flagged.rows
    ]
    has_values = [any(column) for column in zip(*rows, strict=True)]
    header = list(compress(titles, has_values))
    rows = [list(compress(cells, has_values)) for cells in rows]
    total = f"{flagged.total_count:,} of {pluralize(inspection.scored_count, 'row')}"
    sentence = f"{total} {'was' if flagged.total_count == 1 else 'were'} {criterion}."
    subject = "Locations are"
    if flagged.total_count > len(rows):
        subject = f"These are the {len(rows)} most extreme. {subject}"
    if has_one_source:
        sentence += f" {subject} in {flagged.rows[0].source}."
    else:
        sentence += f" {subject} by file."
    return [sentence, TextTable(header, rows, text_column_count=len(header) - 1)]


def _describe_skipped_rows(skipped: FlaggedRows) -> str:
    locations = []
    for source, rows in groupby(skipped.rows, lambda row: row.source):
        positions = [row.position + (row.identifier and f" ({row.identifier})") for row in rows]
        locations.append(f"{source}: {format_list(positions, len(positions))}")
    total = pluralize(skipped.total_count, "row")
    subset = f"; the first {len(skipped.rows)} are" * (skipped.total_count > len(skipped.rows))
    return f"{total} could not be used{subset or ','} in {'; '.join(locations)}."
