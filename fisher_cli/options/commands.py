"""The options that are specific to `gen-data`, `moments`, `evaluate`, `report` and `explain`."""

from collections.abc import Sequence
from typing import Any, Literal, override

from fisher_cli import limits
from fisher_cli.messages.errors import UsageError
from fisher_cli.messages.text import Option
from fisher_cli.options.class_values import ClassName, MetricLimits
from fisher_cli.options.declaration import OptionGroup, declare_option
from fisher_cli.options.scoring import PREFIX_OPTION
from fisher_cli.options.values import Choice, FilePath, Integer, Number, Switch, to_builtin

type SqlStyle = Literal["strict", "plain"]
type ExplainFormat = Literal["text", "markdown", "json", "sql", "xlsx"]


class GenDataOptions(OptionGroup):
    """The synthetic data of `gen-data`. A None stands for the default of the `kind`."""

    kind: Literal["line", "boxes", "gaussian"] = declare_option(
        Choice("line", "boxes", "gaussian"),
        "Points on either side of a line (default), two boxes, or Gaussian classes.",
        metavar="KIND",
        default="line",
        is_positional=True,
    )
    rows: int | None = declare_option(
        Integer(), "The number of rows. Default: 10,000 (line), 16 (boxes) or 1,000 (gaussian)."
    )
    seed: int = declare_option(Integer(0), "The random seed. Default: 0.", default=0, metavar="S")
    features: int | None = declare_option(
        Integer(1, limits.MAX_COLUMNS - 1),
        "For gaussian: the number of features. Default: 4.",
        metavar="P",
    )
    classes: int | None = declare_option(
        Integer(2, limits.MAX_CLASSES),
        "For gaussian: the number of classes. Default: 3.",
        metavar="K",
    )
    separation: float | None = declare_option(
        Number(0, 1e9),
        "For gaussian: the Mahalanobis distance between classes. Default: 3.",
        metavar="D",
    )

    @override
    def _validate_combinations(self) -> None:
        for name in ("features", "classes", "separation"):
            if self.kind != "gaussian" and getattr(self, name) is not None:
                raise UsageError(
                    "conflicting-options",
                    t"{Option(name)} applies only to the kind 'gaussian', not {self.kind!r}.",
                )


class MomentsOptions(OptionGroup):
    """What `moments` saves."""

    quadratic: bool = declare_option(Switch(), "Save each class's scatter matrix, for QDA.")


class SavedModelOptions(OptionGroup):
    """The model file that `evaluate` or `report` tests."""

    model: str | None = declare_option(
        FilePath(), "Test this saved model instead of fitting one.", metavar="MODEL"
    )


class TableOptions(OptionGroup):
    """How the tables of a page are printed."""

    digits: int | None = declare_option(
        Integer(1, 17),
        "Significant digits in tables. Default: as in a journal. A rule keeps those that it needs.",
    )


class _PathOrBoolean(FilePath):
    python_type = "bool | Path"
    default = False

    @override
    def convert(self, name: str, value: Any) -> Any:
        value = to_builtin(value)
        return bool(value) if isinstance(value, int) else super().convert(name, value)


class EvaluateOptions(OptionGroup):
    """The quality gates of `evaluate`, and its held-out predictions."""

    min: Sequence[tuple[str, float]] = declare_option(
        MetricLimits("accuracy=0.9 or recall:bad=0.8"),
        "Exit with status 3 if METRIC is below X. Repeatable.",
        python_help="{metric: minimum}. A lower score raises `GateError`.",
    )
    max: Sequence[tuple[str, float]] = declare_option(
        MetricLimits("log_loss=0.3"),
        "Exit with status 3 if log_loss, brier or mean_cost is above X. Repeatable.",
        python_help="{metric: maximum}. A higher loss raises `GateError`.",
    )
    predictions: str | bool = declare_option(
        _PathOrBoolean(),
        "Write each row with its held-out prediction.",
        python_help="True keeps the held-out predictions in the result. A path writes them.",
    )
    prefix: str = PREFIX_OPTION


class ExplainOptions(OptionGroup):
    """The content and the format of `explain`."""

    full: bool = declare_option(Switch(), "Add the full statistical tables.")
    format: ExplainFormat | None = declare_option(
        Choice("text", "markdown", "json", "sql", "xlsx"),
        t"The output format. Default: from the suffix of {Option('output')}, else text.",
    )
    probability_of: str | None = declare_option(
        ClassName(), "In SQL, compute this class's probability instead of the predicted class."
    )
    sql_style: SqlStyle | None = declare_option(
        Choice("strict", "plain"),
        "strict (default) validates each cell. plain is short, and is for typed columns.",
    )
    spectrum: bool = declare_option(
        Switch(), t"In {Option('plot')}, draw the weights as lines over the numeric columns."
    )
