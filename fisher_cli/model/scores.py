"""The scores of a set of predictions. Each field's name is its key in the JSON of `evaluate`."""

import math
from collections.abc import Mapping, Sequence

from fisher_cli.data.classes import find_class_index
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.text import Option
from fisher_cli.records import Record

# What a score needs in order to be defined.
_REQUIREMENTS = {
    "auc": "exactly two classes",
    "log_loss": "the probability of every class",
    "brier": "the probability of every class",
    "mean_cost": t"{Option('cost')}",
}


class ClassScores(Record, kw_only=True):
    """The scores of one class against the others. `rows` is its weighted number of rows."""

    rows: float
    precision: float
    recall: float
    f1: float


class ClassificationScores(Record, kw_only=True):
    """Scores in which a row with no prediction counts as misclassified.

    Each baseline is the score of the best constant prediction. A score is None where it is
    undefined: the log loss without probabilities, the AUC without exactly two classes, and the
    costs unless some were given.
    """

    rows: float
    classes: Sequence[str]
    confusion: Sequence[Sequence[float]]  # by true class, then by predicted class
    unscored: Sequence[float]  # by true class, the rows with no prediction
    accuracy: float
    accuracy_interval: Sequence[float]  # 95%
    design_effect: float
    baseline: float
    balanced_accuracy: float
    macro_f1: float
    kappa: float | None
    log_loss: float | None
    baseline_log_loss: float | None
    brier: float | None
    baseline_brier: float | None
    per_class: Mapping[str, ClassScores]
    auc: float | None
    mean_cost: float | None
    baseline_cost: float | None

    @property
    def has_significant_accuracy(self) -> bool:
        """Whether the accuracy's interval is above the baseline."""
        return self.accuracy_interval[0] > self.baseline

    @property
    def has_significant_auc(self) -> bool:
        """Whether the AUC is clearly above 0.5."""
        rarest_count = min(scores.rows for scores in self.per_class.values())
        # An AUC's standard error is at most that of a proportion of the smaller class.
        return (self.auc or 0) > 0.5 + 1 / math.sqrt(max(rarest_count, 1))

    def get_score(self, name: str, option: Option) -> float:
        """Return the score that `option` names, such as `auc` or `recall:bad`."""
        metric, separator, class_name = name.partition(":")
        scores: ClassificationScores | ClassScores = self
        if separator:
            class_index = find_class_index(class_name, self.classes, option)
            scores = self.per_class[self.classes[class_index]]
        if (value := getattr(scores, metric)) is None:
            requirement = _REQUIREMENTS.get(metric, "two or more classes")
            raise DataError(
                "undefined-score",
                t"{option}: {metric} is undefined for these rows. It needs {requirement}.",
            )
        return float(value)
