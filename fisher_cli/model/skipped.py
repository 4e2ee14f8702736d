"""Mergeable counts of skipped and imputed rows, and the warnings or errors that they cause."""

from collections import Counter
from collections.abc import Mapping

from fisher_cli.data.excluded_rows import ExcludedRows
from fisher_cli.data.locations import Location, describe_cell
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import format_list, pluralize, quote_text, select_plural_form
from fisher_cli.messages.text import Option, Text, join_texts
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.model.drift_summary import DriftSummary
from fisher_cli.model.sparse_rows import SparseRows
from fisher_cli.options import ReadOptions
from fisher_cli.records import Record, field, replace

_IMPUTE_OPTION = Option("missing", "fill")


class SkippedRows(Record):
    """Row counts of one pass over the input.

    Attributes
    ----------
    read_count : all rows, skipped or not.
    skipped_count : the rows that were not used.
    missing_by_column : the rows with a missing value, by column.
    unseen_by_column : the rows with a level that the model does not have, by column.
    overflow_count : the rows whose values are so extreme that their scores are not finite.
    kept_by_class, skipped_by_class : the used rows and the skipped rows, by class.
    accepted_count : the skipped rows that the option `missing` explicitly allows.
    first_unseen : the location, column and text of the first unseen level.
    drift_summary : the input of the drift test.
    imputable_count : the skipped rows that imputation would make usable.
    imputed_row_count : the rows that were used although they have missing values.
    imputed_by_column : those rows, by column.
    sparse_rows : those of them with the fewest columns.
    excluded : the rows that were filtered out by class. They are not in `read_count`.
    """

    read_count: int = 0
    skipped_count: int = 0
    missing_by_column: Counter[str] = field(default_factory=Counter)
    unseen_by_column: Counter[str] = field(default_factory=Counter)
    overflow_count: int = 0
    kept_by_class: Counter[str] = field(default_factory=Counter)
    skipped_by_class: Counter[str] = field(default_factory=Counter)
    accepted_count: int = 0
    first_unseen: tuple[Location, str, str] | None = None
    drift_summary: DriftSummary = field(default_factory=DriftSummary)
    imputable_count: int = 0
    imputed_row_count: int = 0
    imputed_by_column: Counter[str] = field(default_factory=Counter)
    sparse_rows: SparseRows = field(default_factory=SparseRows)
    excluded: ExcludedRows = field(default_factory=ExcludedRows)

    def __add__(self, other: SkippedRows) -> SkippedRows:
        return SkippedRows(
            read_count=self.read_count + other.read_count,
            skipped_count=self.skipped_count + other.skipped_count,
            missing_by_column=self.missing_by_column + other.missing_by_column,
            unseen_by_column=self.unseen_by_column + other.unseen_by_column,
            overflow_count=self.overflow_count + other.overflow_count,
            kept_by_class=self.kept_by_class + other.kept_by_class,
            skipped_by_class=self.skipped_by_class + other.skipped_by_class,
            accepted_count=self.accepted_count + other.accepted_count,
            first_unseen=self.first_unseen or other.first_unseen,
            drift_summary=self.drift_summary + other.drift_summary,
            imputable_count=self.imputable_count + other.imputable_count,
            imputed_row_count=self.imputed_row_count + other.imputed_row_count,
            imputed_by_column=self.imputed_by_column + other.imputed_by_column,
            sparse_rows=self.sparse_rows + other.sparse_rows,
            excluded=self.excluded.merge(other.excluded),
        )

    @property
    def used_count(self) -> int:
        """The number of rows that were read and not skipped."""
        return self.read_count - self.skipped_count

    @property
    def exceeds_limit(self) -> bool:
        """Whether over a quarter of all rows, or over half of a class, were skipped."""
        return self._exceeds_total_limit or bool(self._describe_depleted_classes())

    @property
    def empty_classes(self) -> list[str]:
        """The classes of which every row was skipped."""
        return sorted(name for name in +self.skipped_by_class if not self.kept_by_class[name])

    def with_missing_policy(self, options: ReadOptions) -> SkippedRows:
        """Return a copy that accepts all skipped rows if `options.missing` is `skip` or `fill`."""
        if options.missing not in ("skip", "fill"):
            return self
        return replace(self, skipped_by_class=Counter(), accepted_count=self.skipped_count)

    def with_classes_renamed(self, names: Mapping[str, str]) -> SkippedRows:
        """Rename the classes that are keys of `names`. Those that get one name are merged."""
        return replace(
            self,
            kept_by_class=_rename_keys(self.kept_by_class, names),
            skipped_by_class=_rename_keys(self.skipped_by_class, names),
        )

    def warn_or_raise(self, outcome: str, by_class: bool = False) -> None:
        """Warn of excluded, imputed and skipped rows, or raise an error if too many were skipped.

        Parameters
        ----------
        outcome : what happened to the rows, such as `skipped` or `left unscored`.
        by_class : whether it is also an error to skip most rows of a class.
        """
        if by_class:
            self.excluded.check_classes(self.kept_by_class + self.skipped_by_class)
        self.excluded.emit_warnings()
        self.warn_imputed_rows()
        if not self.skipped_count:
            return
        summary = (
            f"{self.skipped_count:,} of {pluralize(self.read_count, 'row')} {outcome}: "
            f"{self.describe_causes()}."
        )
        if self.first_unseen and self.unseen_by_column:
            summary += f" The first unseen level is at {describe_cell(*self.first_unseen)}."
        if self._exceeds_total_limit:
            raise DataError(
                "too-many-skipped-rows",
                t"{summary} That is over a quarter.\n{self._describe_remedies(by_class)}",
            )
        if by_class and (depleted := self._describe_depleted_classes()):
            raise DataError(
                "depleted-class", t"{summary} {depleted}\n{self._describe_remedies(by_class)}"
            )
        if self.imputable_count and self.accepted_count < self.skipped_count:
            emit_warning("skipped-rows", t"{summary} {_IMPUTE_OPTION} would use such rows.")
        else:
            emit_warning("skipped-rows", summary)

    def warn_imputed_rows(self) -> None:
        """Warn of the rows that were used with missing values, if there are any."""
        if self.imputed_by_column:
            emit_warning("imputed-rows", self.describe_imputed_rows())

    def describe_imputed_rows(self) -> str:
        """Return sentences with the number of imputed rows, by column."""
        text = (
            f"{self.imputed_row_count:,} of {pluralize(self.read_count, 'row')} imputed, for "
            f"missing values in {_format_column_counts(self.imputed_by_column)}."
        )
        if self.first_unseen:
            cell = describe_cell(*self.first_unseen)
            text += f" An unseen level counts as a missing value, and the first is at {cell}."
        return text

    def describe_causes(self) -> str:
        """Return a phrase that lists why rows were skipped, with counts by column."""
        causes = []
        if self.missing_by_column:
            causes.append(f"missing values in {_format_column_counts(self.missing_by_column)}")
        if self.unseen_by_column:
            causes.append(f"unseen levels in {_format_column_counts(self.unseen_by_column)}")
        if self.overflow_count:
            causes.append(f"values too extreme to score ({self.overflow_count:,})")
        return "; ".join(causes)

    @property
    def _exceeds_total_limit(self) -> bool:
        return self.skipped_count - self.accepted_count > self.read_count / 4

    def _describe_depleted_classes(self) -> str:
        """Return a sentence about the classes that lost over half of their rows, or ''."""
        if empty_classes := self.empty_classes:
            return select_plural_form(
                empty_classes, "No row of class {} is left.", "No row of classes {} is left."
            )
        class_counts = [
            f"{quote_text(name)} ({count:,} of {count + self.kept_by_class[name]:,})"
            for name, count in sorted(self.skipped_by_class.items())
            if count > self.kept_by_class[name]
        ]
        if not class_counts:
            return ""
        noun = "class" if len(class_counts) == 1 else "classes"
        return f"That is over half of {noun} {format_list(class_counts)}."

    def _describe_remedies(self, by_class: bool) -> Text:
        """Return a sentence with the options that would avoid the error of `warn_or_raise`."""
        if by_class and not self.kept_by_class + self.skipped_by_class:
            return t"No row has a label. Name the class column with {Option('label')}."
        has_empty_class = by_class and bool(self.empty_classes)
        has_too_few_classes = by_class and len(+self.kept_by_class) < 2
        remedies: list[Text] = []
        if self.imputable_count:
            remedies.append(t"use the rows with {_IMPUTE_OPTION}")
        if self.used_count and not (has_empty_class or has_too_few_classes):
            remedies.append(t"accept the loss with {Option('missing', 'skip')}")
        remedies.append(t"fit the model with those columns in {Option('exclude')}")
        if has_empty_class:
            remedies.append(t"name a class that is not needed in {Option('exclude_classes')}")
        return t"You can {join_texts(', or ', remedies)}."


def _rename_keys(counts: Counter[str], names: Mapping[str, str]) -> Counter[str]:
    renamed = Counter[str]()
    for name, count in counts.items():
        renamed[names.get(name, name)] += count
    return renamed


def _format_column_counts(counts: Counter[str]) -> str:
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return format_list([f"{quote_text(name)} ({count:,})" for name, count in ranked], max_items=5)
