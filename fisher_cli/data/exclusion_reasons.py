"""The reasons for which a column of the input is not used as a feature."""

from enum import StrEnum


class ExclusionReason(StrEnum):
    """A stable code. `describe_exclusion_reason` returns the wording that users read."""

    UNNAMED = "unnamed"
    IDENTIFIER_NAME = "identifier-name"
    DATES = "dates"
    ROW_COUNTER = "row-counter"
    DISTINCT_TEXT = "distinct-text"
    NESTED_LEVELS = "nested-levels"
    JOIN_KEY = "join-key"
    INDEX = "index"
    SPARSE_CONSTANT = "sparse-constant"
    EMPTY = "empty"
    UNSELECTED = "unselected"


_DESCRIPTIONS: dict[str, str] = {
    ExclusionReason.UNNAMED: "unnamed",
    ExclusionReason.IDENTIFIER_NAME: "identifier name",
    ExclusionReason.DATES: "dates",
    ExclusionReason.ROW_COUNTER: "row counter",
    ExclusionReason.DISTINCT_TEXT: "mostly distinct text",
    ExclusionReason.NESTED_LEVELS: "each level occurs in only one class",
    ExclusionReason.JOIN_KEY: "join key",
    ExclusionReason.INDEX: "DataFrame index",
    ExclusionReason.SPARSE_CONSTANT: "constant and mostly missing",
    ExclusionReason.EMPTY: "empty",
    ExclusionReason.UNSELECTED: "not selected",
}


def describe_exclusion_reason(reason: str) -> str:
    """Return the description of `reason`, or `reason` itself if it is not an `ExclusionReason`.

    A moments file can contain a reason that this release does not define.
    """
    return _DESCRIPTIONS.get(reason, reason)
