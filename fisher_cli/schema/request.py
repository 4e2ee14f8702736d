"""Resolving the column options against the header, before any role is inferred from the values."""

from collections.abc import Collection, Mapping
from itertools import combinations
from typing import Self

from fisher_cli.io.header import LABEL_NAMES, Header
from fisher_cli.messages.errors import DataError, check_usage
from fisher_cli.messages.formatting import format_names, quote_text, select_plural_form
from fisher_cli.messages.text import Option
from fisher_cli.model.features import TransformName
from fisher_cli.model.labelled_moments import LabelledMoments
from fisher_cli.model.transforms import TRANSFORM_OPTIONS
from fisher_cli.options import ColumnOptions, ReadOptions
from fisher_cli.options.preprocessing import PreprocessingSteps
from fisher_cli.records import Record
from fisher_cli.schema import labels
from fisher_cli.schema.identifiers import get_name_exclusion_reason
from fisher_cli.schema.kinds import ColumnContents
from fisher_cli.schema.sample import Sample
from fisher_cli.schema.total_rows import find_total_rows
from fisher_cli.schema.validation import ValidationIssue, raise_validation_errors
lazy from fisher_cli.io.cell_filter import create_cell_filter
lazy from fisher_cli.io.class_selection import TotalRow
lazy from fisher_cli.schema.declarations import find_declared_types


class ColumnRequest(Record):
    """What the options, the file's schema and any saved moments specify about the columns.

    Attributes
    ----------
    sample : the first rows, after class selection and without `total_rows`.
    is_label_inferred : whether `label` was chosen by its values, and not by its name.
    candidate_columns : the columns that may be features, in the order of the input.
    explicit_columns : the columns to use even if they look like identifiers.
    trusted_columns : the columns in `--trust`.
    is_text : the type of each column whose type is fixed.
    transforms : the log transform of each column, which applies only if the column is numeric.
    preprocessing : the steps of `--preprocess`, or else those of any saved moments.
    required_numeric_columns : the columns that a transform's option names without a pattern.
    has_missing_policy : whether `--missing` specifies how to handle incomplete rows.
    declared_types : the entries of `is_text` that come from the file's schema, by index.
    """

    sample: Sample
    label: str
    is_label_inferred: bool
    candidate_columns: tuple[str, ...]
    explicit_columns: Collection[str]
    trusted_columns: Collection[str]
    is_text: Mapping[str, bool]
    transforms: Mapping[str, TransformName]
    preprocessing: PreprocessingSteps
    required_numeric_columns: Collection[str]
    total_rows: tuple[TotalRow, ...]
    has_missing_policy: bool
    declared_types: Mapping[int, bool]

    @classmethod
    def from_options(
        cls,
        sample: Sample,
        options: ColumnOptions,
        read_options: ReadOptions,
        group: str | None = None,
        saved_moments: LabelledMoments | None = None,
    ) -> Self:
        """Resolve the options against `sample`. The columns of `saved_moments` keep their types."""
        header = sample.header
        names = header.names
        has_moments = saved_moments is not None
        if not sample.row_count and not has_moments:
            raise DataError("no-rows", f"{header.source} has a header but no rows.")
        reserved = [
            header.find_column(name) for name in (options.weights, group) if name is not None
        ]
        excluded = header.select_features(options.exclude, lenient=has_moments)
        categorical, numeric = _select_typed_columns(header, options)
        trusted = header.select_features(read_options.trust, lenient=has_moments)
        label = labels.find_label(
            sample, options.label, [*reserved, *excluded, *categorical, *numeric]
        )
        check_usage(
            label not in reserved,
            "conflicting-options",
            t"The label, {Option('weights')} and {Option('group')} must be different columns. "
            t"The label is {quote_text(header.names[label])}.",
        )
        total_rows = find_total_rows(sample, label, read_options)
        if read_options.has_cell_filter or total_rows:
            cell_filter = create_cell_filter(header, read_options, names[label], total_rows)
            sample = sample.apply_filter(cell_filter)

        if options.columns:
            selected = header.select_features(options.columns)
        else:
            selected = dict.fromkeys(range(len(names)), False)
        list_columns = [j for j, schema in header.schema.items() if schema.elements]
        candidates = sorted(selected.keys() - {label, *reserved, *excluded, *list_columns})
        if not options.columns:
            labels.check_no_score_features(header, set(candidates).difference(trusted))
        explicit = {
            j
            for selection in (selected, categorical, numeric)
            for j, is_explicit in selection.items()
            if is_explicit
        }
        requested_types = dict.fromkeys(categorical, True) | dict.fromkeys(numeric, False)
        untyped = [j for j in (label, *candidates) if j not in requested_types]
        declared_types = find_declared_types(sample, untyped) if header.schema else {}
        is_text = declared_types | requested_types
        for column in saved_moments.encoder.columns if saved_moments else ():
            matches = header.find_matches(column.name)
            is_text |= dict.fromkeys(matches, column.levels is not None)
            explicit.update(matches)
        probable_features = [
            j for j in candidates if j in explicit or not get_name_exclusion_reason(names[j])
        ]
        _check_unique_names(header, probable_features)
        if header.schema:
            header.check_formulas_calculated([label, *probable_features])
        transforms, required_numeric_columns = select_transforms(header, options, saved_moments)
        saved_steps = saved_moments.encoder.preprocessing if saved_moments else ()
        has_missing_policy = read_options.missing is not None or read_options.imputes_missing_values
        return cls(
            sample=sample,
            label=names[label],
            is_label_inferred=options.label is None and names[label].lower() not in LABEL_NAMES,
            candidate_columns=tuple(dict.fromkeys(names[j] for j in candidates)),
            explicit_columns={names[j] for j in (*explicit, *trusted)},
            trusted_columns={names[j] for j in trusted},
            is_text={names[j]: is_text[j] for j in is_text},
            transforms=transforms,
            preprocessing=options.preprocess or saved_steps,
            required_numeric_columns=required_numeric_columns,
            total_rows=total_rows,
            has_missing_policy=has_missing_policy,
            declared_types={} if saved_moments else declared_types,
        )

    def is_sparse_constant(self, contents: ColumnContents, row_count: int) -> bool:
        """Return whether a text column is missing in most rows, and constant in the others."""
        is_sparse = contents.distinct_count == 1 and 2 * contents.row_count < row_count
        return is_sparse and not self.has_missing_policy

    def check_transforms(self, features: Mapping[str, bool]) -> None:
        """Raise an error if a column that needs a log is the label, or is text in `features`."""
        text_names = {self.label, *(name for name, is_text in features.items() if is_text)}
        if names := [name for name in self.required_numeric_columns if name in text_names]:
            cause = select_plural_form(
                names, "{} is not a numeric feature.", "{} are not numeric features."
            )
            raise DataError(
                "non-numeric-transform", t"{Option(self.transforms[names[0]])}: {cause}"
            )

    def check_label(self, contents: ColumnContents) -> None:
        """Raise an error if the label's `contents` are continuous, and its type is undeclared."""
        is_declared = self.label in self.trusted_columns or self.label in self.is_text
        if not is_declared and labels.is_continuous(contents):
            suggestions = labels.format_label_suggestions(self.sample)
            raise labels.create_continuous_label_error(self.label, suggestions)


def select_transforms(
    header: Header, options: ColumnOptions, saved_moments: LabelledMoments | None
) -> tuple[dict[str, TransformName], list[str]]:
    """Return the transform of each column, and those columns that `options` name explicitly.

    An explicit name takes precedence over a pattern, and both over `saved_moments`.
    """
    transforms: dict[int, TransformName] = {}
    for name, transform in saved_moments.encoder.transforms.items() if saved_moments else ():
        transforms |= dict.fromkeys(header.find_matches(name), transform)
    selections = {
        name: header.select_features(getattr(options, name)) for name in TRANSFORM_OPTIONS
    }
    for pair in combinations(selections.items(), 2):
        _check_disjoint_selections(header, **dict(pair))
    explicit_indices: set[int] = set()
    for transform, selection in selections.items():
        transforms |= {j: transform for j in selection if j not in explicit_indices}
        explicit_indices.update(j for j, is_explicit in selection.items() if is_explicit)
    explicit_names = [header.names[j] for j in transforms if j in explicit_indices]
    return {header.names[j]: transform for j, transform in transforms.items()}, explicit_names


def _select_typed_columns(
    header: Header, options: ColumnOptions
) -> tuple[Mapping[int, bool], Mapping[int, bool]]:
    """Return the selections of `--categorical` and `--numeric`. A name overrides a pattern."""
    categorical = header.select_columns(options.categorical)
    numeric = {
        j: is_explicit
        for j, is_explicit in header.select_columns(options.numeric).items()
        if is_explicit or not categorical.get(j)
    }
    _check_disjoint_selections(header, categorical=categorical, numeric=numeric)
    return categorical, numeric


def _check_disjoint_selections(header: Header, **selections: Mapping[int, bool]) -> None:
    """Raise an error if two `selections`, keyed by option, both name a column explicitly."""
    (left_option, left), (right_option, right) = selections.items()
    names = [header.names[j] for j, is_explicit in right.items() if is_explicit and left.get(j)]
    check_usage(
        not names,
        "conflicting-options",
        t"Choose one of {Option(left_option)} and {Option(right_option)} for "
        t"{format_names(names)}.",
    )


def _check_unique_names(header: Header, columns: Collection[int]) -> None:
    names = dict.fromkeys(header.names[j] for j in columns)
    issues = [
        ValidationIssue(
            code="ambiguous-column",
            column=name,
            subject=f"{header.source}: {header.describe_ambiguity(name)}.",
            problem=t"Rename one, or keep both with {Option('trust')}.",
            options=(Option("trust", name),),
        )
        for name in names
        if len(header.find_matches(name)) > 1
    ]
    raise_validation_errors(issues)
