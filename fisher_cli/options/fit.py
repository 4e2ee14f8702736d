"""The options that select the kind of model, its hyperparameters and its decision rule."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, override

from fisher_cli import limits
from fisher_cli.messages.errors import UsageError
from fisher_cli.messages.formatting import format_suggestion
from fisher_cli.messages.syntax import to_flag_name
from fisher_cli.messages.text import Option, Text
from fisher_cli.options.class_values import (
    ClassAndNumber,
    ClassName,
    ClassPriors,
    Cost,
    Costs,
    Priors,
)
from fisher_cli.options.declaration import OptionGroup, declare_option
from fisher_cli.options.metrics import METRIC_CHOICES, is_metric_name
from fisher_cli.options.preprocessing import PreprocessingSteps, format_steps
from fisher_cli.options.values import (
    Candidates,
    Choice,
    Integer,
    Number,
    String,
    Switch,
    reject_value,
)
from fisher_cli.records import field, replace

THRESHOLD_RULES = ("bayes", "midpoint", "weighted")
GAUSSIAN_HYPERPARAMETERS = ("select", "pca", "pls", "max_features", "pooling", "shrinkage")
KERNEL_HYPERPARAMETERS = ("bandwidth", "landmarks", "ridge")
HYPERPARAMETERS = (*GAUSSIAN_HYPERPARAMETERS, *KERNEL_HYPERPARAMETERS)

type Shrinkage = float | Literal["auto"] | None

_MUTUALLY_EXCLUSIVE_OPTIONS = {
    "cutoff": ("recall", "threshold"),
    "recall": ("threshold",),
    "auto": ("kernel", "quadratic"),
    "kernel": ("quadratic", "stepwise", *GAUSSIAN_HYPERPARAMETERS),
    "select": ("stepwise", "max_features"),
    "pca": ("pls", "stepwise", "max_features"),
    "pls": ("stepwise", "max_features"),
    "quadratic": ("pooling",),
}
_DECISION_PANEL = "Decision rule"
_OPEN_UNIT_INTERVAL = Number(0, 1, excludes_minimum=True, excludes_maximum=True)


def declare_cutoff(probability_type: Number, panel: str | None = None) -> Any:
    """Return the declaration of `cutoff`, whose range differs between `fit` and `predict`."""
    return declare_option(
        ClassAndNumber(probability_type),
        "For two classes: predict CLASS if its probability exceeds P.",
        python_help="{class: P}. For two classes: predict this class if its probability exceeds P.",
        metavar="CLASS=P",
        panel=panel,
    )


class _SearchMetric(String):
    metavar = "METRIC"
    _loss_metrics = ("cost", "log_loss")

    @override
    def validate(self, name: str, value: Any) -> None:
        if not is_metric_name(value, *self._loss_metrics):
            choices = [*self._loss_metrics, *METRIC_CHOICES]
            suggestion = format_suggestion(value, choices, max_items=len(choices))
            reject_value(name, "a metric", value, suggestion)


class _CountOrProportion(Number):
    """An integer of 1 or more, or a proportion. 1.0 could be either, and so is invalid."""

    def __init__(self) -> None:
        super().__init__(0, 1, excludes_minimum=True, excludes_maximum=True)

    @override
    def parse(self, name: str, text: str) -> float | str:
        return int(text) if text.isdecimal() else super().parse(name, text)

    @override
    def _is_in_range(self, value: object) -> bool:
        return value >= 1 if type(value) is int else super()._is_in_range(value)

    @override
    def _describe(self) -> str:
        return "an integer of 1 or more, or a proportion above 0 and below 1"


class FitOptions(OptionGroup, panel="Model (a list gives candidates for a search)"):
    """How a model is fitted. `from_keywords` also accepts tuples of candidates."""

    positive: str | None = declare_option(
        ClassName(),
        "For two classes: the class with the higher scores. Default: the last.",
        panel=_DECISION_PANEL,
    )
    priors: Priors = declare_option(
        ClassPriors(),
        "Class priors: proportional (default), equal or a=0.2,b=0.8.",
        default="proportional",
        python_help='Class priors: "proportional", "equal" or {class: prior}.',
        panel=_DECISION_PANEL,
    )
    cost: Sequence[Cost] = declare_option(
        Costs(),
        "The cost of one kind of misclassification. Others cost 1.",
        python_help="{(true, predicted): cost}. Other misclassifications cost 1.",
        panel=_DECISION_PANEL,
    )
    cutoff: tuple[str, float] | None = declare_cutoff(_OPEN_UNIT_INTERVAL, _DECISION_PANEL)
    recall: tuple[str, float] | None = declare_option(
        ClassAndNumber(_OPEN_UNIT_INTERVAL),
        "Choose the cut-off that gives CLASS a recall of R.",
        python_help="{class: R}. Choose the cut-off that gives this class a recall of R.",
        metavar="CLASS=R",
        panel=_DECISION_PANEL,
    )
    threshold: str | float = declare_option(
        Number(choices=THRESHOLD_RULES),
        "The threshold on w·x: bayes (default), midpoint, weighted or a number.",
        default="bayes",
        metavar="RULE",
        panel=_DECISION_PANEL,
    )
    auto: bool = declare_option(
        Switch(),
        "Select among linear, regularised and kernel models and, for wide tables, among "
        "feature counts and preprocessing steps.",
    )
    optimize: str | None = declare_option(
        _SearchMetric(),
        "The metric that selects the model. Default: the expected cost, or the log loss "
        "in an automatic search on a wide table.",
    )
    shrinkage: Shrinkage = declare_option(
        Candidates(Number(0, 1, choices=("auto",))),
        "Covariance shrinkage. Default: auto if there are too few rows, else 0.",
        metavar="auto|0..1,...",
    )
    calibration: Literal["auto", "always", "none"] = declare_option(
        Choice("auto", "always", "none"),
        "Calibrate probabilities on held-out rows. auto: if there are few sampling units.",
        default="auto",
    )
    select: int | None = declare_option(
        Candidates(Integer()),
        "Keep this many features, ranked by t statistics, and fit with shrinkage.",
        metavar="N,...",
    )
    pca: float | None = declare_option(
        Candidates(_CountOrProportion()),
        "First reduce the features to N principal components, or to those with a proportion of "
        "the variance, such as 0.95.",
        metavar="N,...",
    )
    pls: int | None = declare_option(
        Candidates(Integer()),
        "First reduce the features to this many PLS-DA components.",
        metavar="N,...",
    )
    stepwise: bool = declare_option(Switch(), "Select features stepwise, by Wilks' lambda.")
    max_features: int | None = declare_option(
        Candidates(Integer()), "Select at most this many features, stepwise.", metavar="N,..."
    )
    quadratic: bool = declare_option(Switch(), "Estimate one covariance for each class (QDA).")
    pooling: float | None = declare_option(
        Candidates(Number(0, 1)),
        "The weight of the pooled covariance in each class covariance: 0 is QDA, 1 is LDA.",
        metavar="0..1,...",
    )
    kernel: bool = declare_option(Switch(), "Fit a kernel discriminant, for nonlinear boundaries.")
    bandwidth: float | None = declare_option(
        Candidates(Number(1e-9, 1e9)),
        "The kernel's bandwidth, in standard deviations.",
        metavar="B,...",
    )
    landmarks: int | None = declare_option(
        Candidates(Integer(2, limits.MAX_LANDMARKS)),
        "The number of training rows that a kernel model keeps.",
        metavar="N,...",
    )
    ridge: float | None = declare_option(
        Candidates(Number(1e-9, 1e9)), "The ridge penalty of a kernel model.", metavar="R,..."
    )

    min_features: int = 0  # that stepwise selection enters, even if they are not significant
    added_steps: PreprocessingSteps = ()  # the value of `preprocess` that a search chose
    # The candidates of each hyperparameter that has several. Its own field holds the first.
    grid: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)

    @classmethod
    @override
    def from_keywords(cls, **values: Any) -> Self:
        grid = {}
        for name in HYPERPARAMETERS:
            if not isinstance(values.get(name), tuple):
                continue
            candidates = tuple(dict.fromkeys(values[name]))
            if not candidates:
                raise UsageError("invalid-option-value", t"{Option(name)} has no candidates.")
            if len(candidates) > 1:
                grid[name] = candidates
            values[name] = candidates[0]
        for name, candidates in grid.items():
            for candidate in candidates:
                cls(**values | {name: candidate})  # validates the candidate
        return cls(**values, grid=grid)

    @override
    def _validate_combinations(self) -> None:
        for name, other_names in _MUTUALLY_EXCLUSIVE_OPTIONS.items():
            if self._is_set(name) and (other_name := self._find_first_set(*other_names)):
                self._reject_combination(name, other_name)
        if self.kernel and self.calibration != "auto":
            raise UsageError(
                "conflicting-options",
                t"{Option('calibration')} is for linear and quadratic models. "
                t"{Option('kernel', True)} always calibrates.",
            )
        if self.threshold != "bayes":
            self._validate_threshold()
        kernel_option = self._find_first_set(*KERNEL_HYPERPARAMETERS)
        if kernel_option and not (self.kernel or self.auto):
            raise UsageError(
                "missing-option",
                t"{Option(kernel_option)} needs {Option('kernel', True)} "
                t"or {Option('auto', True)}.",
            )

    def _validate_threshold(self) -> None:
        """Reject a threshold other than `bayes` if there are costs or no single linear rule."""
        conflicts = {
            "cost": self.cost,
            "auto": self.auto,
            "kernel": self.kernel,
            "quadratic": self.quadratic,
            "pooling": self.needs_class_scatters or "pooling" in self.grid,
        }
        for name, has_conflict in conflicts.items():
            if has_conflict:
                raise UsageError(
                    "conflicting-options",
                    t"{Option('threshold', self.threshold)} cannot be combined with "
                    t"{self.get_reference(name)}. Use {Option('threshold', 'bayes')}.",
                )
        if self.grid and not isinstance(self.threshold, str):
            raise UsageError(
                "conflicting-options",
                t"Each candidate has its own w, so {Option('threshold')} cannot be a number.",
            )

    def _is_set(self, name: str) -> bool:
        value = getattr(self, name)
        return value is not None and value is not False and value != "bayes"

    def _find_first_set(self, *names: str) -> str | None:
        return next(filter(self._is_set, names), None)

    @property
    def needs_class_scatters(self) -> bool:
        """Whether the model needs each class's scatter matrix, and not only their sum."""
        return self.quadratic or (self.pooling is not None and self.pooling < 1)

    @property
    def is_stepwise(self) -> bool:
        """Whether features are selected stepwise."""
        return self.stepwise or self.max_features is not None

    @property
    def reduction_option(self) -> Option | None:
        """The first option, if any, that selects features or reduces them to components."""
        name = self._find_first_set("select", "stepwise", "max_features", "pca", "pls")
        return None if name is None else self.get_reference(name)

    @property
    def uses_search(self) -> bool:
        """Whether hyperparameters are chosen by cross-validation."""
        return self.auto or self.kernel or bool(self.grid)

    @property
    def option_requiring_rows(self) -> Text | None:
        """The option, if any, that holds rows out and so cannot work from moments alone."""
        if self.calibration == "always":
            return t"{Option('calibration', 'always')}"
        name = self._find_first_set("auto", "kernel", "recall", *self.grid)
        if name is None:
            return None
        return t"A list for {Option(name)}" if name in self.grid else t"{self.get_reference(name)}"

    def get_candidates(self, name: str) -> tuple[Any, ...]:
        """Return the values that were given for the hyperparameter `name`: none, one or several."""
        return self.grid.get(name) or ((getattr(self, name),) if self._is_set(name) else ())

    def find_excess_count(self, n_features: int) -> Option | None:
        """Return an option, if any, that asks for more than `n_features` features or components."""
        for name in ("select", "pca", "pls"):
            if (count := max(filter(None, self.get_candidates(name)), default=0)) > n_features:
                return Option(name, count)
        return None

    def with_hyperparameters(self, **hyperparameters: Any) -> FitOptions:
        """Return the options of one candidate, with only these `hyperparameters` and no search."""
        defaults: dict[str, Any] = dict.fromkeys(HYPERPARAMETERS)
        defaults |= {"auto": False, "kernel": False, "grid": {}}
        if hyperparameters.get("kernel"):
            defaults["calibration"] = "auto"
        return replace(self, **defaults | hyperparameters)

    def format_method_flags(self) -> str:
        """Return the flags that select this kind of model. Model files save this string."""
        flags = (
            [to_flag_name("preprocess"), format_steps(self.added_steps)] if self.added_steps else []
        )
        for name in filter(self._is_set, ("kernel", "quadratic", "stepwise", *HYPERPARAMETERS)):
            flag = to_flag_name(name)
            value = getattr(self, name)
            flags.append(flag if value is True else f"{flag} {value}".removesuffix(".0"))
        return " ".join(flags)
