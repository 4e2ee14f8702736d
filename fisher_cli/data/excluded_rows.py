"""Counts of the rows that the options `classes` and `exclude_classes` filtered out."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from fisher_cli.data.classes import create_unknown_class_error
from fisher_cli.messages.formatting import format_list, format_names, pluralize, quote_text
from fisher_cli.messages.text import Option
from fisher_cli.messages.warnings import emit_warning

CLASSES_OPTION = Option("classes")
EXCLUDE_CLASSES_OPTION = Option("exclude_classes")


class ExcludedRows(NamedTuple):
    """The rows that were filtered out by class.

    Attributes
    ----------
    counts : the number of excluded rows, by class. The key is '' for rows with no label.
    unknown_names : each option and a class name in it that no row has, or None if no row has been
        filtered yet.
    """

    counts: Mapping[str, int] = {}
    unknown_names: frozenset[tuple[Option, str]] | None = None

    def merge(self, other: ExcludedRows) -> ExcludedRows:
        """Add the counts of `other`. A name stays unknown only if it is unknown to both."""
        if self.unknown_names is None:
            return other
        if other.unknown_names is None:
            return self
        counts = Counter(self.counts) + Counter(other.counts)
        return ExcludedRows(counts, self.unknown_names & other.unknown_names)

    def check_classes(self, kept_classes: Collection[str]) -> None:
        """Raise an error if the option `classes` names a class that no row has."""
        if names := self._list_unknown_names(CLASSES_OPTION):
            classes = sorted({*kept_classes, *self.counts} - {""})
            raise create_unknown_class_error(names[0], classes, CLASSES_OPTION)

    def emit_warnings(self) -> None:
        """Warn of the excluded rows, and of class names that matched no row."""
        class_counts = [
            f"{quote_text(name) if name else 'no class'} ({count:,})"
            for name, count in sorted(self.counts.items())
            if count
        ]
        if class_counts:
            total = pluralize(sum(self.counts.values()), "row")
            emit_warning(
                "excluded-rows", f"Excluded {total} by class: {format_list(class_counts)}."
            )
        for option in (CLASSES_OPTION, EXCLUDE_CLASSES_OPTION):
            if names := self._list_unknown_names(option):
                emit_warning(
                    "unknown-class", t"{option}: no row has the class {format_names(names)}."
                )

    def _list_unknown_names(self, option: Option) -> list[str]:
        return sorted(name for source, name in self.unknown_names or () if source == option)
