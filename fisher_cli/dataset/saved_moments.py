"""Loading, validating and merging the moments files among a job's inputs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from fisher_cli.data.exclusion_reasons import ExclusionReason
from fisher_cli.io.header import Header
from fisher_cli.io.inputs import JsonInput
from fisher_cli.io.table import Table
from fisher_cli.messages.errors import DataError, UsageError
from fisher_cli.messages.formatting import format_names, quote_text, select_plural_form
from fisher_cli.messages.text import Command, Option, Text
from fisher_cli.model.features import Column
from fisher_cli.model.labelled_moments import LabelledMoments
from fisher_cli.model.persistence.moments_file import parse_moments
from fisher_cli.model.transforms import TRANSFORM_OPTIONS
from fisher_cli.names import to_casefold_key
from fisher_cli.options import ColumnOptions, ReadOptions, SavedReadOptions
from fisher_cli.options.preprocessing import format_steps
from fisher_cli.records import replace
from fisher_cli.schema.moments_validation import drop_excluded_columns, find_shard_issues
from fisher_cli.schema.validation import raise_validation_errors
lazy from fisher_cli.schema.preprocessing_validation import validate_row_steps

# The reasons that hold for all the rows if they hold for one shard.
_SHARD_INVARIANT_REASONS = (
    ExclusionReason.UNNAMED,
    ExclusionReason.IDENTIFIER_NAME,
    ExclusionReason.DATES,
    ExclusionReason.ROW_COUNTER,
    ExclusionReason.JOIN_KEY,
)


class MomentsAccumulator:
    """Merges moments files in input order, and finally the moments of any tables.

    Attributes
    ----------
    total : the merged moments so far.
    files : the sources of the moments files.
    columns : every column of any input, including the excluded ones.
    """

    def __init__(
        self,
        column_options: ColumnOptions,
        read_options: ReadOptions,
        by_class: bool | None,
        needs_rows: Text | None,
    ) -> None:
        """`needs_rows` names an option, if any, that makes a moments file an invalid input."""
        self._column_options = column_options
        self._read_options = read_options
        self._by_class = by_class
        self._option_requiring_rows = needs_rows
        self.total: LabelledMoments | None = None
        self.files: list[str] = []
        self.columns: set[str] = set()

    def add_files(self, inputs: Iterable[Table | JsonInput]) -> Iterator[Table]:
        """Add the moments files among `inputs` to `total`, and yield the tables."""
        for item in inputs:
            if isinstance(item, JsonInput):
                self._add_file(item)
            else:
                yield item

    def add_moments(self, labelled_moments: LabelledMoments, source: str) -> None:
        """Add `labelled_moments` to `total`, or raise an error that names `source`."""
        if self.total is None:
            self.total = labelled_moments
            return
        total = _drop_identifiers(self.total, labelled_moments)
        labelled_moments = _drop_identifiers(labelled_moments, self.total)
        total.check_compatible(labelled_moments.label, labelled_moments.encoder, source)
        total.check_na_values(labelled_moments.na, source, labelled_moments.has_na_value)
        _check_column_sentinels(total, labelled_moments.saved_options.column_na, source)
        issues = find_shard_issues(total, labelled_moments, source, self._read_options.trust)
        raise_validation_errors(list(issues))
        self.total = total + labelled_moments

    def finalize_total(self) -> LabelledMoments:
        """Return `total`, after checking that each column in the options is in some input."""
        total = self.total
        if total is None:
            raise DataError("no-rows", "There are no rows to fit.")
        if not self.files:
            return total
        column_options = self._column_options
        read_options = self._read_options
        header = Header(self.files[0], (total.label, *sorted(self.columns - {total.label})))
        header.select_columns([*column_options.exclude, *column_options.categorical])
        for transform in TRANSFORM_OPTIONS:
            header.select_columns(getattr(column_options, transform))
        new_options = SavedReadOptions(
            trust=tuple(header.names[j] for j in header.select_columns(read_options.trust)),
            ignore_case=read_options.ignore_case,
            imputes=read_options.imputes_missing_values,
        )
        return replace(total, saved_options=total.saved_options + new_options)

    def _add_file(self, file: JsonInput) -> None:
        options = self._read_options
        source = file.source
        if self._option_requiring_rows:
            raise UsageError(
                "rows-required",
                t"{self._option_requiring_rows} needs rows, and {source} holds only moments.",
            )
        if options.classes or options.exclude_classes:
            raise UsageError(
                "rows-required",
                t"{Option('classes')} and {Option('exclude_classes')} need rows, and {source} "
                t"holds only moments. Give the option to {Command('moments')}.",
            )
        labelled_moments = parse_moments(file.data, source, self._by_class)
        if options.na:
            labelled_moments.check_na_values(options.na, source)
        if options.column_na:
            names = (
                labelled_moments.label,
                *labelled_moments.encoder.column_names,
                *labelled_moments.exclusion_reasons,
            )
            sentinels = Header(source, names).resolve_sentinels_by_name(options)
            _check_column_sentinels(labelled_moments, sentinels, source)
        self.files.append(source)
        self.columns.update(labelled_moments.exclusion_reasons)
        self.columns.update(column.name for column in labelled_moments.encoder.columns)
        header = Header(source, tuple(column.name for column in labelled_moments.encoder.columns))
        self._check_options(labelled_moments, header)
        self.add_moments(self._select_columns(labelled_moments, header), source)

    def _check_options(self, labelled_moments: LabelledMoments, header: Header) -> None:
        """Raise an error for an option that can no longer be applied to `labelled_moments`."""
        options = self._column_options
        source = header.source
        label = options.label
        if label is not None and to_casefold_key(label) != to_casefold_key(labelled_moments.label):
            raise DataError(
                "label-mismatch",
                f"{source}: its label is {quote_text(labelled_moments.label)}, "
                f"not {quote_text(label)}.",
            )

        def select_columns(patterns: Sequence[str]) -> list[Column]:
            indices = header.select_columns(patterns, lenient=True)
            return [labelled_moments.encoder.columns[j] for j in indices]

        def create_error(cause: str, option: Option) -> DataError:
            text = t"{source} {cause}. Recompute it with {option}."
            return DataError("incompatible-moments", text)

        columns = select_columns(options.categorical)
        if names := [column.name for column in columns if column.levels is None]:
            raise create_error(f"has {format_names(names)} as numbers", Option("categorical"))
        columns = select_columns(options.numeric)
        if names := [column.name for column in columns if column.levels is not None]:
            raise create_error(f"has {format_names(names)} as text", Option("numeric"))
        if options.preprocess not in ((), labelled_moments.encoder.preprocessing):
            option = Option("preprocess", format_steps(options.preprocess))
            raise create_error("was computed without these preprocessing steps", option)
        for transform in TRANSFORM_OPTIONS:
            patterns = getattr(options, transform)
            columns = [column for column in select_columns(patterns) if column.levels is None]
            if names := [column.name for column in columns if column.transform is None]:
                raise create_error(f"has {format_names(names)} untransformed", Option(transform))
        has_skipped_rows = any(
            labelled_moments.skipped.missing_by_column[name] for name in header.names
        )
        imputes = self._read_options.imputes_missing_values
        if labelled_moments.encoder.row_steps:
            validate_row_steps(labelled_moments.encoder, self._read_options)
        if imputes and has_skipped_rows and not labelled_moments.saved_options.imputes:
            raise create_error(
                "was computed without its rows with missing values, so they cannot be imputed",
                Option("missing", "fill"),
            )

    def _select_columns(self, labelled_moments: LabelledMoments, header: Header) -> LabelledMoments:
        """Return the moments of those columns of `header` that the options select."""
        options = self._column_options
        if options.columns:
            indices = set(header.select_columns(options.columns))
        else:
            indices = set(range(len(header.names)))
        indices.difference_update(header.select_columns(options.exclude, lenient=True))
        names = {header.names[j] for j in indices}
        reasons = {name: ExclusionReason.UNSELECTED for name in header.names if name not in names}
        return replace(
            labelled_moments.with_columns(names),
            exclusion_reasons={**labelled_moments.exclusion_reasons, **reasons},
        )


def _check_column_sentinels(
    labelled_moments: LabelledMoments, sentinels: Mapping[str, tuple[str, ...]], source: str
) -> None:
    """Raise an error unless `labelled_moments` was read with the `sentinels` of `source`."""
    if names := sorted(dict(labelled_moments.saved_options.column_na.items() ^ sentinels.items())):
        raise DataError(
            "inconsistent-na",
            t"{source}: {Option('column_na')} for {format_names(names)} is not the same for every "
            t"input. Use the same values for all, including moments files.",
        )


def _drop_identifiers(labelled_moments: LabelledMoments, other: LabelledMoments) -> LabelledMoments:
    """Drop the identifiers that only `other` had enough rows to detect."""
    reasons = {
        name: other.exclusion_reasons[name]
        for name in (column.name for column in labelled_moments.encoder.columns)
        if other.exclusion_reasons.get(name) in _SHARD_INVARIANT_REASONS
        and name not in labelled_moments.saved_options.trust
    }
    counters = [name for name, reason in reasons.items() if reason == ExclusionReason.ROW_COUNTER]
    if counters and labelled_moments.skipped.read_count > other.skipped.read_count:
        subject = select_plural_form(counters, "{} counts", "{} count")
        raise DataError(
            "inconsistent-row-counter",
            t"{subject} the rows of one input, but not those of a larger one.\nRecompute all the "
            t"moments with {Option('trust')} or {Option('exclude')} for it.",
        )
    return drop_excluded_columns(labelled_moments, reasons)
