"""Which columns are features: inferred from the first rows, then resolved from all the rows."""

import re
from collections.abc import Collection, Mapping
from typing import Self

from fisher_cli.data.exclusion_reasons import ExclusionReason, describe_exclusion_reason
from fisher_cli.io.header import UNNAMED_PATTERN
from fisher_cli.messages.formatting import format_list, quote_text
from fisher_cli.messages.text import Option
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.model.features import Column, FeatureEncoder
from fisher_cli.options import ReadOptions
from fisher_cli.records import Record
from fisher_cli.schema.identifiers import (
    get_header_exclusion_reason,
    get_name_exclusion_reason,
    get_numeric_exclusion_reason,
    get_text_exclusion_reason,
    is_group_candidate,
)
from fisher_cli.schema.kinds import ColumnContents, ColumnKind
from fisher_cli.schema.plan import ColumnPlan
from fisher_cli.schema.request import ColumnRequest
from fisher_cli.schema.summary import ColumnSummary
from fisher_cli.schema.text_summary import TextSummary

# Longer text is prose, and not the name of a group.
_MAX_GROUP_NAME_LENGTH = 64
_MEASUREMENT_PATTERN = re.compile(r"[\d.,]+ [a-zµ°/]+|\d+[.,]\d+[a-zµ°/]+|\d+(:\d\d)+(\.\d+)?")
_MIN_RANK_COLUMNS = 4
_REASON_BY_KIND = {
    ColumnKind.EMPTY: ExclusionReason.EMPTY,
    ColumnKind.DATES: ExclusionReason.DATES,
    ColumnKind.CODES: ExclusionReason.DISTINCT_TEXT,
}


class ColumnRoles(Record):
    """The role of each of a request's `candidate_columns`.

    Attributes
    ----------
    features : whether each feature is text.
    exclusion_reasons : the reason for each other column.
    provisional_columns : the columns whose type or exclusion all the rows have yet to confirm.
    forced_features : the columns that are features only because the user named them.
    """

    features: Mapping[str, bool]
    exclusion_reasons: Mapping[str, ExclusionReason]
    provisional_columns: Collection[str] = ()
    forced_features: Collection[str] = ()

    @classmethod
    def infer_from_sample(cls, request: ColumnRequest) -> Self:
        """Return the roles that the rows of `request.sample` suggest."""
        sample = request.sample
        header = sample.header
        features: dict[str, bool] = {}
        exclusion_reasons: dict[str, ExclusionReason] = {}
        provisional_columns = set[str]()
        for name in request.candidate_columns:
            j = header.find_matches(name)[0]
            kind = sample.infer_kind(j)
            reason = None
            if name not in request.explicit_columns:
                if reason := get_header_exclusion_reason(name, header):
                    is_empty = kind is ColumnKind.EMPTY
                    exclusion_reasons[name] = ExclusionReason.EMPTY if is_empty else reason
                    continue
                if kind is ColumnKind.DATES and header.get_schema(j).is_date:
                    exclusion_reasons[name] = ExclusionReason.DATES
                    continue
                if kind is not ColumnKind.NUMBERS:
                    contents = sample.get_contents(j)
                    reason = _get_exclusion_reason(name, contents, is_nested=False, is_text=False)
                    if reason is None and request.is_sparse_constant(contents, sample.row_count):
                        reason = ExclusionReason.SPARSE_CONSTANT
            if reason:
                exclusion_reasons[name] = reason
            else:
                features[name] = request.is_text.get(name, kind.is_read_as_text)
            if not (reason and sample.get_text_summary(j).is_saturated):
                provisional_columns.add(name)
        return cls(features, exclusion_reasons, provisional_columns)

    def resolve_from_summary(
        self, request: ColumnRequest, plan: ColumnPlan, summary: ColumnSummary
    ) -> ColumnRoles:
        """Return the final roles, from the `summary` of all rows, as `plan` read them."""
        numeric_indices = {name: j for j, name in enumerate(plan.encoder.numeric_names)}
        is_continuous = summary.find_continuous_columns().tolist()
        features: dict[str, bool] = {}
        exclusion_reasons = dict(self.exclusion_reasons)
        forced_features = set[str]()
        for name in request.candidate_columns:
            j = numeric_indices.get(name)
            is_explicit = name in request.explicit_columns
            if j is not None and is_continuous[j] and not is_explicit:
                features[name] = False
                continue
            if j is not None:
                contents = summary.get_numeric_contents(j)
            elif name in self.features or name in self.provisional_columns:
                text = summary.texts.get(name, TextSummary())
                contents = ColumnContents.from_text_summary(text, request.sample.number_format)
            else:
                continue
            if name in request.is_text:
                is_text = request.is_text[name]
            elif name in self.provisional_columns:
                is_text = contents.kind.is_read_as_text
            else:
                is_text = self.features[name]

            reason = None
            if is_text or contents.kind is ColumnKind.EMPTY:
                is_nested = summary.is_nested(name)
                reason = _get_exclusion_reason(name, contents, is_nested=is_nested, is_text=is_text)
                if reason is None and summary.has_nested_groups(name):
                    reason = ExclusionReason.NESTED_LEVELS
                row_count = summary.skipped.read_count
                if reason is None and request.is_sparse_constant(contents, row_count):
                    reason = ExclusionReason.SPARSE_CONSTANT
            elif j is not None:
                reason = get_numeric_exclusion_reason(name, summary.get_numeric_profile(j, name))
            if is_explicit and (reason or get_name_exclusion_reason(name)):
                forced_features.add(name)
            if reason and not is_explicit:
                exclusion_reasons[name] = reason
            else:
                features[name] = is_text
                exclusion_reasons.pop(name, None)
        for name in _find_rank_columns(
            exclusion_reasons, numeric_indices, summary, has_other_features=bool(features)
        ):
            features[name] = False
            del exclusion_reasons[name]
        features = {name: features[name] for name in request.candidate_columns if name in features}
        return ColumnRoles(features, exclusion_reasons, forced_features=forced_features)

    def create_plan(
        self, request: ColumnRequest, options: ReadOptions, weights: str | None, group: str | None
    ) -> ColumnPlan:
        """Return the plan that reads the features, and the provisionally excluded columns."""
        header = request.sample.header
        columns = tuple(
            Column(name, ()) if is_text else Column(name, transform=request.transforms.get(name))
            for name, is_text in self.features.items()
        )
        return ColumnPlan(
            encoder=FeatureEncoder(columns).with_preprocessing(request.preprocessing),
            options=options,
            label=request.label,
            weights=None if weights is None else header.names[header.find_column(weights)],
            group=None if group is None else header.names[header.find_column(group)],
            auxiliary_columns=tuple(
                name for name in self.exclusion_reasons if name in self.provisional_columns
            ),
            total_rows=request.total_rows,
        )

    def find_group_candidates(self, request: ColumnRequest) -> tuple[str, ...]:
        """Return the columns that may identify groups, except those read as text features."""
        sample = request.sample
        names = []
        for j, name in enumerate(sample.header.names):
            if name == request.label or self.features.get(name):
                continue
            if name in self.features and name in request.explicit_columns:
                continue
            if is_group_candidate(name, sample.header):
                names.append(name)
            elif name not in self.features and sample.infer_kind(j).can_identify_groups:
                values = sample.list_distinct_values(j)
                if 2 * sum(map(_is_plausible_group_name, values)) > len(values):
                    names.append(name)
        return tuple(dict.fromkeys(names))

    def get_unused_columns(self, request: ColumnRequest) -> dict[str, ExclusionReason]:
        """Return the reason for every column of the input, except the label and the features."""
        names = request.sample.header.names
        unused_names = (
            name for name in names if name not in self.features and name != request.label
        )
        return dict.fromkeys(unused_names, ExclusionReason.UNSELECTED) | dict(
            self.exclusion_reasons
        )


def warn_about_excluded_columns(reasons: Mapping[str, str]) -> None:
    """Warn of the columns in `reasons`, except a DataFrame index and empty, unnamed columns."""
    descriptions = [
        f"{quote_text(name)} ({describe_exclusion_reason(reason)})"
        for name, reason in reasons.items()
        if reason != ExclusionReason.INDEX
        and not (reason == ExclusionReason.EMPTY and UNNAMED_PATTERN.fullmatch(name))
    ]
    if not descriptions:
        return
    are_all_empty = set(reasons.values()) == {ExclusionReason.EMPTY}
    remedy = "" if are_all_empty else t" To use such a column, name it in {Option('trust')}."
    emit_warning(
        "excluded-columns", t"Excluded: {format_list(descriptions)}.{remedy}", is_routine=True
    )


def _is_plausible_group_name(text: str) -> bool:
    return len(text) <= _MAX_GROUP_NAME_LENGTH and not _MEASUREMENT_PATTERN.fullmatch(text)


def _find_rank_columns(
    exclusion_reasons: Mapping[str, ExclusionReason],
    numeric_indices: Mapping[str, int],
    summary: ColumnSummary,
    has_other_features: bool,
) -> list[str]:
    """Return the row counters that are ranks: there are several, and their class ranges overlap."""
    counters = [
        name
        for name, reason in exclusion_reasons.items()
        if reason == ExclusionReason.ROW_COUNTER and name in numeric_indices
    ]
    if len(counters) < (_MIN_RANK_COLUMNS if has_other_features else 2):
        return []
    return [name for name in counters if numeric_indices[name] not in summary.ranges.columns]


def _get_exclusion_reason(
    name: str, contents: ColumnContents, *, is_nested: bool, is_text: bool
) -> ExclusionReason | None:
    """Return the reason, if any, to exclude a column that is not read as numbers."""
    if contents.kind in _REASON_BY_KIND:
        return _REASON_BY_KIND[contents.kind]
    if contents.kind is ColumnKind.NUMBERS and not is_text:
        return None
    return get_text_exclusion_reason(name, contents.distinct_count, contents.row_count, is_nested)
