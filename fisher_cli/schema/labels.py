"""Finding the label column, and the score columns that `project` or `predict` derived from it."""

import re
from collections.abc import Collection, Iterator, Sequence

from fisher_cli.io.header import LABEL_NAMES, Header
from fisher_cli.messages.errors import DataError, UsageError
from fisher_cli.messages.formatting import format_names, quote_text, select_plural_form
from fisher_cli.messages.text import Option
from fisher_cli.schema.identifiers import (
    are_mostly_distinct,
    get_header_exclusion_reason,
    get_text_exclusion_reason,
)
from fisher_cli.schema.kinds import ColumnContents, ColumnKind
from fisher_cli.schema.sample import Sample
from fisher_cli.schema.summary import get_edge_indices
from fisher_cli.schema.validation import ValidationIssue

MAX_CODED_CLASSES = 5
_OUTCOME_NAME_PATTERN = re.compile(
    r"outcome|diagnos|target|species|result|response|class|label|^y$", re.IGNORECASE
)
_SCORE_NAME_PATTERN = (
    r"LD\d+|projection|predicted|confidence|typicality|features_used|reason_\d+"
    r"|(?:p|d2|typicality)_.+"
)


def find_label(
    sample: Sample, label_name: str | None, reserved_indices: Collection[int] = ()
) -> int:
    """Return the index of `label_name`, else of `label` or `class`, else of the only text column.

    The columns `reserved_indices` have other roles, so they do not count as text columns.
    """
    header = sample.header
    if label_name is not None:
        return header.find_column(label_name)
    if len(header.names) == 1:
        raise DataError(
            "no-features",
            t"{header.source} has no column other than the label. {header.single_column_hint}",
        )
    candidates = [j for j, name in enumerate(header.names) if name.lower() in LABEL_NAMES]
    if not candidates:
        indices = set(range(len(header.names))).difference(
            reserved_indices, find_score_columns(header)
        )
        declared_categories = (
            j
            for j, schema in header.schema.items()
            if schema.type == "category" or schema.is_fully_labelled
        )
        candidates = [j for j in sorted(indices) if _is_plain_text(sample, j)]
        candidates = candidates or sorted(indices.intersection(declared_categories))
    if len({header.names[j] for j in candidates}) == 1:
        return header.find_column(header.names[candidates[0]])
    suggestions = format_label_suggestions(sample, candidates)
    raise UsageError(
        "ambiguous-label-column", t"Name the class column with {Option('label')}.{suggestions}"
    )


def _is_plain_text(sample: Sample, column: int) -> bool:
    """Return whether `column` is text that is neither a list nor an identifier."""
    header = sample.header
    name = header.names[column]
    if header.get_schema(column).elements or sample.infer_kind(column) is not ColumnKind.TEXT:
        return False
    if get_header_exclusion_reason(name, header):
        return False
    contents = sample.get_contents(column)
    return not get_text_exclusion_reason(
        name, contents.distinct_count, contents.row_count, is_nested=False
    )


def format_label_suggestions(sample: Sample, candidates: Collection[int] = ()) -> str:
    """Return a sentence that suggests label columns, after a space, or '' if there are none.

    Without `candidates`, it suggests the columns that have few distinct values.
    """
    names = sample.header.names
    indices = candidates or get_edge_indices(len(names))
    distinct_counts = {j: len(sample.list_distinct_values(j)) for j in indices}
    max_class_count = max(10, sample.row_count / 20)
    suggestions = [j for j in indices if candidates or 1 < distinct_counts[j] <= max_class_count]
    suggestions.sort(key=lambda j: (0 < j < len(names) - 1, distinct_counts[j]))
    return f" Likely: {format_names([names[j] for j in suggestions])}." if suggestions else ""


def is_label_candidate(contents: ColumnContents) -> bool:
    """Return whether `contents` are a few integers that repeat, such as 0 and 1."""
    has_few_values = 1 < contents.distinct_count <= min(MAX_CODED_CLASSES, contents.row_count / 2)
    return has_few_values and contents.is_integer and not contents.non_numeric_counts


def find_label_column_issues(
    label: str, candidates: Sequence[str], column_names: Sequence[str]
) -> Iterator[ValidationIssue]:
    """Yield an issue if numeric `candidates` could be the classes, as the inferred `label` is."""
    if not candidates:
        return
    alternatives = select_plural_form(candidates, "but {} could be too.", "but so could {}.")
    default_label = column_names[-1] if column_names[-1] in candidates else label
    outcome_names = filter(_OUTCOME_NAME_PATTERN.search, (label, *candidates))
    yield ValidationIssue(
        code="ambiguous-label-column",
        column=label,
        subject=f"No column is named as the label. {quote_text(label)} could be it,",
        problem=t"{alternatives} Name it with {Option('label')}.",
        options=(Option("label", next(outcome_names, default_label)),),
    )


def is_continuous(contents: ColumnContents) -> bool:
    """Return whether `contents` are mostly distinct numbers, which cannot be classes."""
    return contents.kind is ColumnKind.NUMBERS and are_mostly_distinct(
        contents.distinct_count, contents.row_count
    )


def create_continuous_label_error(name: str, suggestions: str = "") -> DataError:
    """Return the error for the label `name`, with text from `format_label_suggestions`."""
    return DataError(
        "continuous-label",
        t"The label {quote_text(name)} looks like a measurement: its numbers are mostly distinct."
        t"{suggestions}\nName the class column with {Option('label')} or, if this is it, also with "
        t"{Option('categorical')}.",
    )


def find_prediction_prefixes(header: Header) -> list[str]:
    """Return the `--prefix` of each set of columns that `predict` added, usually just ''."""
    names = header.names
    prefixes = (name.removesuffix("predicted") for name in names if name.endswith("predicted"))
    return [prefix for prefix in prefixes if f"{prefix}confidence" in names]


def find_score_columns(header: Header) -> set[int]:
    """Return the indices of the columns that `project` or `predict` added."""
    prefixes = find_prediction_prefixes(header)
    prefixes += [
        name.removesuffix("LD1")
        for name in header.names
        if name.endswith("LD1") and not name[-4:-3].isupper()
    ]
    if not prefixes:
        return set()
    prefix_pattern = "|".join(map(re.escape, prefixes))
    pattern = re.compile(f"(?:{prefix_pattern})(?:{_SCORE_NAME_PATTERN})", re.DOTALL)
    return {j for j, name in enumerate(header.names) if pattern.fullmatch(name)}


def filter_score_names(header: Header, names: Collection[str]) -> list[str]:
    """Return those of the columns `names` that `project` or `predict` added."""
    return [header.names[j] for j in sorted(find_score_columns(header)) if header.names[j] in names]


def check_no_score_features(header: Header, feature_indices: Collection[int]) -> None:
    """Raise an error if `project` or `predict` added any of the columns `feature_indices`."""
    if score_indices := find_score_columns(header).intersection(feature_indices):
        names = format_names([header.names[j] for j in sorted(score_indices)])
        raise DataError(
            "score-features",
            t"{header.source} has {names} from an earlier model, and a model trained on them is "
            t"optimistically biased.\nName them in {Option('exclude')}, or select the features "
            t"with {Option('columns')}.",
        )
