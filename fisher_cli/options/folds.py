"""The options that assign rows to the folds of a cross-validation."""

import re
from typing import Any, override

from fisher_cli import limits
from fisher_cli.messages.errors import UsageError
from fisher_cli.messages.text import Option, Text
from fisher_cli.options.declaration import OptionGroup, declare_option
from fisher_cli.options.values import Integer, Name, String, Switch, reject_value

_PANEL = "Cross-validation"


class _RegularExpression(String):
    metavar = "REGEX"

    @override
    def validate(self, name: str, value: Any) -> None:
        try:
            re.compile(value)
        except re.PatternError as error:
            reject_value(name, "a regular expression", value, f"Syntax error: {error}.")


class FoldOptions(OptionGroup, panel=_PANEL):
    """Which rows must be in the same fold, wherever rows are held out."""

    group: str | None = declare_option(Name(), "Keep the rows of each group in the same fold.")
    group_pattern: str | None = declare_option(
        _RegularExpression(), "Match the part of an identifier that names its group."
    )
    blocked: bool = declare_option(Switch(), "Make each fold a block of consecutive rows.")
    no_group: bool = declare_option(Switch(), "Do not infer groups from a repeated identifier.")
    seed: int = declare_option(
        Integer(0), "The random seed for assigning folds. Default: 0.", default=0, metavar="S"
    )

    @override
    def _validate_combinations(self) -> None:
        if (name := self._group_option_name) is None:
            return
        if self.blocked:
            self._reject_combination(name, "blocked")
        if self.no_group:
            self._reject_combination(name, "no_group")

    @property
    def _group_option_name(self) -> str | None:
        if self.group is not None:
            return "group"
        return None if self.group_pattern is None else "group_pattern"

    @property
    def group_option(self) -> Text | None:
        """The option, if any, that specifies the groups."""
        name = self._group_option_name
        return None if name is None else t"{Option(name)}"

    @property
    def should_infer_group(self) -> bool:
        """Whether groups are inferred from an identifier column."""
        return not (self._group_option_name or self.no_group or self.blocked)


class SplitOptions(FoldOptions, panel=_PANEL):
    """How `evaluate` and `report` cross-validate."""

    folds: int | None = declare_option(
        Integer(2, limits.MAX_FOLDS), "The number of stratified folds. Default: 10."
    )
    loo: bool = declare_option(Switch(), "Leave out one row, or one group, at a time.")
    repeats: int | None = declare_option(
        Integer(), "Repeat the cross-validation this many times, and report the mean and spread."
    )
    permutations: int | None = declare_option(
        Integer(), "Test the score against this many permutations of the labels."
    )

    @override
    def _validate_combinations(self) -> None:
        if self.loo and self.blocked:
            self._reject_combination("loo", "blocked")
        super()._validate_combinations()
        if self.loo and self.folds:
            self._reject_combination("loo", "folds")
        if (self.loo or self.blocked) and (self.repeats or 1) > 1:
            option = self.get_reference("loo" if self.loo else "blocked")
            raise UsageError(
                "conflicting-options",
                t"{Option('repeats', self.repeats)} cannot be combined with {option}, "
                t"which gives the same folds every time.",
            )
