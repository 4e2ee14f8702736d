"""Selecting rows by the options `classes` and `exclude_classes`, and describing rows of totals."""

import csv
from collections.abc import Collection, Mapping, Sequence
from io import StringIO
from itertools import compress
from typing import NamedTuple

from fisher_cli.data.batch import Categorical
from fisher_cli.data.excluded_rows import CLASSES_OPTION, EXCLUDE_CLASSES_OPTION, ExcludedRows
from fisher_cli.names import normalize_label, normalize_text, to_variant_key
from fisher_cli.options import ReadOptions
from fisher_cli.records import Record


class TotalRow(NamedTuple):
    """A row that summarises the others, and so is not read."""

    label: str
    fields: Sequence[str] | None  # None for every row with that label


def split_class_names(text: str) -> list[str]:
    """Return the class names in `text`, an option's value in CSV syntax."""
    records = csv.reader(StringIO(text, newline=""), skipinitialspace=True)
    return [name for record in records for field in record if (name := normalize_text(field))]


class ClassSelection(Record):
    """The classes that `options` include and exclude."""

    options: ReadOptions

    def select_levels(
        self, labels: Categorical, value_labels: Mapping[str, str]
    ) -> tuple[list[bool], ExcludedRows]:
        """Return whether the rows of each level of `labels` are read, and a count of the others."""
        observed_keys = {self._get_key(level) for level in labels.counts}
        included = self._resolve_names(self.options.classes, value_labels, observed_keys)
        excluded = self._resolve_names(self.options.exclude_classes, value_labels, observed_keys)
        included_keys = set(included.values())
        excluded_keys = set(excluded.values())
        is_kept = [
            (key in included_keys or not included_keys) and key not in excluded_keys
            for key in map(self._get_key, labels.levels)
        ]
        kept_levels = set(compress(labels.levels, is_kept))
        counts = {
            level: count for level, count in labels.counts.items() if level not in kept_levels
        }
        unknown_names = frozenset(
            (option, name)
            for option, keys in [(CLASSES_OPTION, included), (EXCLUDE_CLASSES_OPTION, excluded)]
            for name, key in keys.items()
            if key not in observed_keys
        )
        return is_kept, ExcludedRows(counts, unknown_names)

    def _resolve_names(
        self, texts: Sequence[str], value_labels: Mapping[str, str], keys: Collection[str]
    ) -> dict[str, str]:
        """Map each class name in `texts`, the values of one option, to its key."""
        return {
            name: self._resolve_name(name, value_labels, keys)
            for text in texts
            for name in split_class_names(text)
        }

    def _resolve_name(
        self, name: str, value_labels: Mapping[str, str], keys: Collection[str]
    ) -> str:
        """Return the key of `name`, which is read as a code only if it is not a value label."""
        label = name if name in value_labels.values() else value_labels.get(name, name)
        return normalize_label(self._get_key(label), keys)

    def _get_key(self, name: str) -> str:
        return to_variant_key(name) if self.options.ignore_case else name
