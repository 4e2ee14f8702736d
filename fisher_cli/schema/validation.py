"""Validation issues: each stops a job and suggests the options that would resolve it."""

from collections.abc import Collection, Sequence

from fisher_cli.data.number_format import NumberFormat
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import format_names
from fisher_cli.messages.syntax import COMMAND_LINE
from fisher_cli.messages.text import Option, OptionList, Text, join_texts
from fisher_cli.records import Record, replace
from fisher_cli.stats.arrays import Matrix

_MAX_MESSAGE_LINES = 20
_MAX_LISTED_NAMES = 200


class ValidationIssue(Record):
    """An invalid or ambiguous value in the input.

    Attributes
    ----------
    code : a stable identifier of the cause, such as `invalid-number`.
    column : the name of the affected column.
    subject : the start of the message: the location, column and value.
    problem : the rest of the message: the cause and the remedy.
    options : the options that would let the job continue.
    """

    code: str
    column: str
    subject: str
    problem: Text
    options: tuple[Option, ...] = ()

    @property
    def first_option_name(self) -> str | None:
        """The name of the first suggested option, which identifies the kind of remedy."""
        return self.options[0].name if self.options else None

    @property
    def sentinels(self) -> list[str]:
        """The values that `options` would make missing in every column."""
        return [str(option.value) for option in self.options if option.name == "na"]


def create_column_na_option(column: str, sentinel: str) -> Option:
    """Return the option that makes `sentinel` a missing value in `column` only."""
    return Option("column_na", f"{column}={sentinel}")


def adjust_sentinel_options(
    issue: ValidationIssue, levels: Collection[str], ranges: Matrix, needs_skip: bool
) -> ValidationIssue:
    """Return `issue` with `--column-na` for each sentinel that may be valid in another column.

    Parameters
    ----------
    levels : the values of the other text columns.
    ranges : the minimum and maximum of the other numeric columns, of shape (2, columns).
    needs_skip : whether the sentinels would stop the job unless `--missing skip` is given too.
    """

    def is_valid_value(sentinel: str) -> bool:
        number = NumberFormat().parse_number(sentinel)
        is_in_range = number is not None and ((ranges[0] <= number) & (number <= ranges[1])).any()
        return sentinel in levels or bool(is_in_range)

    replacements = {
        Option("na", sentinel): create_column_na_option(issue.column, sentinel)
        for sentinel in issue.sentinels
        if is_valid_value(sentinel)
    }
    options = [replacements.get(option, option) for option in issue.options]
    if needs_skip and issue.sentinels:
        options.append(Option("missing", "skip"))
    return replace(issue, options=tuple(options))


def raise_validation_errors(
    issues: Sequence[ValidationIssue], features: Collection[str] = ()
) -> None:
    """Raise a `DataError` with the code of the first of `issues`, if there are any.

    Similar issues share a line. The last line suggests their options, unless those would exclude
    all the `features`.
    """
    if not issues:
        return
    lines = [_format_issue_group(group) for group in _group_issues(issues)]
    options = tuple(option for issue in issues for option in issue.options)
    exclusions = {Option("exclude", name) for name in features}
    if options and not (exclusions and exclusions <= set(options)):
        lines.append(t"To continue, add: {OptionList(options)}")
    raise DataError(issues[0].code, join_texts("\n", lines))


def _group_issues(issues: Sequence[ValidationIssue]) -> list[list[ValidationIssue]]:
    """Group `issues` by problem and options or, if there are many, by the kind of remedy."""
    groups: dict[object, list[ValidationIssue]] = {}
    for index, issue in enumerate(issues):
        key: object
        if len(issues) <= _MAX_MESSAGE_LINES:
            # Templates compare by identity, so the key has the rendered text.
            key = COMMAND_LINE.render(issue.problem), issue.options
        else:
            key = issue.first_option_name or index
        groups.setdefault(key, []).append(issue)
    return list(groups.values())


def _format_issue_group(issues: Sequence[ValidationIssue]) -> Text:
    first, *others = issues
    line = t"{first.subject} {first.problem}"
    if not others:
        return line
    names = format_names([issue.column for issue in others], _MAX_LISTED_NAMES)
    return t"{line} Likewise in {names}."
