"""The typed results of an evaluation, and their JSON."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec import to_builtins

from fisher_cli.evaluation.inspection import Inspection
from fisher_cli.messages.syntax import Syntax
from fisher_cli.messages.warnings import Message
from fisher_cli.model.drift_findings import DriftFindings
from fisher_cli.model.scores import ClassificationScores
from fisher_cli.model.skipped import SkippedRows
from fisher_cli.records import Record, field
from fisher_cli.stats.roc import RocCurve

# The score that a model's priors and costs optimise.
type Objective = Literal["accuracy", "balanced_accuracy", "accuracy_under_priors", "cost"]


class OperatingPoint(Record, kw_only=True):
    """The scores of one class at one cut-off."""

    cutoff: float
    recall: float
    precision: float
    false_positive_rate: float
    mean_cost: float  # the error rate, if no costs were given


class CutoffTable(Record):
    """Alternatives to the cut-off that the user chose for `class_name`."""

    class_name: str = field(name="class")
    points: Sequence[OperatingPoint] = field(name="table")


class RepeatedScore(Record):
    """One score in each repetition of a cross-validation."""

    mean: float
    sd: float | None  # None for one repetition
    values: Sequence[float]


class Repetitions(Record):
    """The variation of the scores over `count` assignments of the folds."""

    count: int
    scores: Mapping[str, RepeatedScore]


class PermutationTest(Record, kw_only=True):
    """How often permuted labels gave a `metric` at least as good as the true labels' `score`."""

    permutation_count: int = field(name="shuffles")
    as_good_count: int = field(name="as_good")
    metric: str
    score: float
    permuted_mean: float = field(name="shuffled_mean")

    @property
    def p_value(self) -> float:
        """The p value, counting the true labels as one permutation."""
        return (1 + self.as_good_count) / (self.permutation_count + 1)


class FeatureStability(Record, kw_only=True):
    """How often one candidate feature was selected in half-samples, and its univariate q-value."""

    feature: str
    frequency: float
    q: float
    is_selected: bool = field(name="selected")  # by the model of all rows
    is_stable: bool = field(name="stable")


class Stability(Record, kw_only=True):
    """The `features` that any half-sample or the model selected, the most stable first."""

    half_sample_count: int = field(name="resamples")
    row_count: int = field(name="rows")  # that were resampled
    candidate_count: int = field(name="candidates")
    min_frequency: float  # of a stable feature
    max_q: float
    features: Sequence[FeatureStability]

    @property
    def stable_names(self) -> list[str]:
        """The names of the stable features."""
        return [feature.feature for feature in self.features if feature.is_stable]


class ErrorCurve(Record, kw_only=True):
    """The cross-validated error rate for each number of selected features."""

    feature_counts: Sequence[int]
    error_rates: Sequence[float]
    baseline_error_rate: float
    unit_count: float  # the sample size of each rate
    selected_count: int  # by the model of all rows


class Assessment(Record, kw_only=True):
    """The scores of labelled rows, and what follows from them. `evaluate` prints this."""

    method: str
    label: str
    scores: ClassificationScores
    positive_class: str | None  # of two classes
    objective: Objective
    beats_baseline: bool  # significantly, in the `objective`
    needs_calibration: bool
    cutoffs: CutoffTable | None
    notes: Sequence[Message]  # caveats on the scores
    roc_curve: RocCurve | None  # of the probabilities
    ranking_curve: RocCurve | None  # of the log odds before calibration, which give the AUC
    has_sampling_weights: bool
    group: str | None = None
    # Only for a cross-validation:
    sampling_unit_count: float | None = None
    choices: Mapping[str, int] = field(default_factory=dict)  # folds, by the flags that they chose
    repetitions: Repetitions | None = None
    permutation_test: PermutationTest | None = None
    stability: Stability | None = None  # if the model selects features
    # Only for a saved model:
    drifted_columns: Sequence[str] | None = None

    def to_json(self, syntax: Syntax) -> dict[str, Any]:
        """Return the documented JSON report, with the options in its notes written in `syntax`."""
        scores = to_builtins(self.scores)
        if len(self.scores.classes) != 2:
            del scores["auc"]
        if self.scores.mean_cost is None:
            del scores["mean_cost"], scores["baseline_cost"]
        repeats = None
        if self.repetitions is not None:
            repeats = {"deals": self.repetitions.count, **to_builtins(self.repetitions.scores)}
        optional_entries = {
            "positive": self.positive_class,
            "aim": self.objective,
            "beats_baseline": self.beats_baseline,
            "needs_calibration": self.needs_calibration or None,
            "cutoffs": to_builtins(self.cutoffs),
            "notes": [syntax.render(note.text) for note in self.notes],
            "sampling_units": self.sampling_unit_count,
            "drifted": self.drifted_columns,
            "group": self.group,
            "choices": dict(self.choices) or None,
            "repeats": repeats,
            "permutation_p": self.permutation_test and self.permutation_test.p_value,
            "permutations": to_builtins(self.permutation_test),
            "stable_features": self.stability and self.stability.stable_names,
            "stability": to_builtins(self.stability),
        }
        entries = {key: value for key, value in optional_entries.items() if value is not None}
        return {"method": self.method, "label": self.label, **scores, **entries}


class Evaluation(Record, kw_only=True):
    """Everything that an evaluation found. `report` shows all of it."""

    assessment: Assessment | None  # None for a report on new rows that have no labels
    inspection: Inspection | None = None  # only for a report
    error_curve: ErrorCurve | None = None  # only for a report on a model that selects features
    skipped: SkippedRows = field(default_factory=SkippedRows)
    weights_column: str | None = None  # named by an option, or declared by the file
    excluded_columns: Mapping[str, str] = field(default_factory=dict)  # with the reason for each
    rare_features: Sequence[str] = ()  # the levels and indicators that only one row has
    drift: DriftFindings | None = None  # only for a saved model
