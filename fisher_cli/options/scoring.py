"""The options of `project` and `predict`: the new columns, and how they are written."""

from collections.abc import Sequence
from typing import Any, override

from fisher_cli.options.declaration import OptionGroup, declare_option
from fisher_cli.options.fit import declare_cutoff
from fisher_cli.options.values import Integer, Names, Number, String, Switch

PREFIX_OPTION: Any = declare_option(String(), "Prefix the name of each new column.", default="")


class ProjectOptions(OptionGroup):
    """The new columns of `project`."""

    components: int | None = declare_option(Integer(), "Keep only this many leading axes.")


class PredictOptions(OptionGroup):
    """The new columns of `predict`."""

    probabilities: bool = declare_option(Switch(), "Add the probability p_<class> of each class.")
    cutoff: tuple[str, float] | None = declare_cutoff(Number(0, 1))
    min_confidence: float | None = declare_option(
        Number(0, 1), "Leave `predicted` empty if the confidence is below this.", metavar="P"
    )
    typicality: bool = declare_option(
        Switch(), "Add each row's typicality for its predicted class."
    )
    distances: bool = declare_option(
        Switch(), "Add the squared distance d2_<class> and typicality_<class> for each class."
    )
    reasons: int | None = declare_option(
        Integer(), "List this many columns that contribute most to each prediction."
    )


class WriteOptions(OptionGroup, panel="Output columns"):
    """How the new columns are written with those of the input."""

    only: bool = declare_option(Switch(), "Write only the new columns.")
    keep: Sequence[str] = declare_option(
        Names(), "Write only these input columns and the new ones."
    )
    prefix: str = PREFIX_OPTION
    digits: int | None = declare_option(
        Integer(1, 17), "Significant digits. Default: the fewest that read back exactly."
    )

    @override
    def _validate_combinations(self) -> None:
        if self.only and self.keep:
            self._reject_combination("only", "keep")
