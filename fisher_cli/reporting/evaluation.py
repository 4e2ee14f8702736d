"""The page that `evaluate` prints, and the parts of it that a report reuses."""

from collections.abc import Sequence

import numpy as np

from fisher_cli import limits
from fisher_cli.evaluation.results import Assessment, Objective, PermutationTest
from fisher_cli.messages.formatting import (
    abbreviate_names,
    pluralize,
    select_plural_form,
)
from fisher_cli.messages.quantities import (
    Quantity,
    format_percent,
    to_count,
    to_fixed,
    to_p_value,
    to_percent,
)
from fisher_cli.messages.text import Option, Text
from fisher_cli.model.scores import ClassificationScores
from fisher_cli.reporting.candidates import PLAIN_LINEAR_NAME
from fisher_cli.reporting.page import Cell, Heading, Note, Page, TextTable
from fisher_cli.stats.arrays import Matrix
lazy from fisher_cli.reporting.stability import build_stability_page

MAX_CONFUSION_MATRIX_CLASSES = 12
_MAX_LISTED_CLASSES = 30
_MAX_WORKBOOK_CLASSES = 500
_NAME_WIDTH = 30
_CONFUSION_NAME_WIDTH = 16
_MAX_LISTED_FEATURES = 25
_MAX_TABLE_ROWS = 10
_MINORITY_CLASS_RATIO = 0.67  # to the row count of the majority class
_METRIC_TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "auc": "AUC",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "mean_cost": "Mean cost",
}
_OBJECTIVE_DESCRIPTIONS: dict[Objective, str] = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "accuracy_under_priors": "prior-weighted accuracy",
    "cost": "expected cost",
}


def build_evaluation_page(assessment: Assessment, max_features: int = _MAX_LISTED_FEATURES) -> Page:
    """Return the overall scores of `assessment` with their caveats, and then its tables.

    `max_features` limits any table of selection frequencies.
    """
    return [
        *_build_scores_section(assessment, _build_scores_table(assessment)),
        *_build_detail_sections(assessment, max_features),
    ]


def build_evaluation_workbook_page(assessment: Assessment) -> Page:
    """Return the page with every class and feature, and with each score in a cell of its own."""
    return [
        *_build_scores_section(assessment, _build_numeric_scores_table(assessment)),
        *(Note(note.text) for note in assessment.notes),
        *_build_detail_sections(assessment, limits.MAX_COLUMNS, _MAX_WORKBOOK_CLASSES),
    ]


def _build_scores_section(assessment: Assessment, table: TextTable) -> Page:
    rows = pluralize(assessment.scores.rows, "row")
    page: Page = [Heading(f"{assessment.method}: {assessment.label}, {rows}"), table]
    if comparison := describe_baseline_comparison(assessment):
        page.append(Note(comparison))
    return [*page, *map(Note, list_score_warnings(assessment))]


def _build_detail_sections(
    assessment: Assessment, max_features: int, max_classes: int | None = None
) -> Page:
    return [
        *_build_repetitions_section(assessment),
        *_build_confusion_section(assessment.scores, max_classes or MAX_CONFUSION_MATRIX_CLASSES),
        *_build_per_class_section(assessment.scores, max_classes or _MAX_LISTED_CLASSES),
        *_build_cutoffs_section(assessment),
        *_build_model_selection_section(assessment),
        *(build_stability_page(assessment.stability, max_features) if assessment.stability else []),
    ]


def describe_baseline_comparison(assessment: Assessment) -> Text | None:
    """Return whether the model beats the baseline, or None if its accuracy shows that it does."""
    scores = assessment.scores
    objective = _OBJECTIVE_DESCRIPTIONS[assessment.objective]
    if assessment.beats_baseline:
        if scores.has_significant_accuracy:
            return None
        if assessment.cutoffs is not None and assessment.objective != "cost":
            return (
                "The cut-off reduces overall accuracy, but the model beats every constant "
                f"prediction in {objective}."
            )
        return (
            f"The model optimises {objective}, not overall accuracy, and in that it beats every "
            "constant prediction."
        )
    if assessment.objective != "accuracy":
        return (
            f"The model is not significantly better than the baseline in {objective}, which it "
            "optimises."
        )
    conclusion = "The model is no better than the baseline."
    if scores.accuracy > scores.baseline:
        conclusion = "The model is not significantly better than the baseline."
    row_counts = [class_scores.rows for class_scores in scores.per_class.values()]
    is_imbalanced = min(row_counts) < _MINORITY_CLASS_RATIO * max(row_counts)
    if is_imbalanced and scores.has_significant_auc and not assessment.drifted_columns:
        remedy = Option("priors", "equal") if assessment.cutoffs is None else "another cut-off"
        return t"{conclusion} Its AUC is above chance: to detect the minority class, try {remedy}."
    return conclusion


def list_score_warnings(assessment: Assessment) -> list[Text]:
    """Return warnings of classes with a recall of zero, and of miscalibrated probabilities."""
    scores = assessment.scores
    per_class = scores.per_class
    confusion = np.array(scores.confusion, float)
    correct_counts = confusion.diagonal()
    predicted_counts = confusion.sum(axis=0)
    missed_classes: dict[str, list[str]] = {"never predicted": [], "never predicted correctly": []}
    for index, (name, class_scores) in enumerate(per_class.items()):
        if class_scores.rows and not correct_counts[index]:
            problem = "never predicted correctly" if predicted_counts[index] else "never predicted"
            missed_classes[problem].append(name)

    warnings: list[Text] = []
    for problem, names in missed_classes.items():
        if names and correct_counts.any():
            subject = select_plural_form(names, "Class {} is", "Classes {} are")
            row_count = pluralize(sum(per_class[name].rows for name in names), "row")
            warnings.append(f"{subject} {problem}: recall is 0 of {row_count}.")
    if assessment.needs_calibration:
        warnings.append(
            t"The probabilities are miscalibrated, so do not take them at face value: their log "
            t"loss is {to_fixed(scores.log_loss)}, where the class proportions alone give "
            t"{to_fixed(scores.baseline_log_loss)}. "
            t"Fit with {Option('calibration', 'always')}."
        )
    return warnings


def find_majority_class(scores: ClassificationScores) -> str:
    """Return the class with the most rows, which the baseline always predicts."""
    return max(scores.per_class, key=lambda name: scores.per_class[name].rows)


def find_top_misclassifications(
    scores: ClassificationScores, max_count: int
) -> list[tuple[str, str, float]]:
    """Return the true class, predicted class and row count of the most frequent errors."""
    errors = np.array(scores.confusion, float)
    np.fill_diagonal(errors, 0)
    flat_indices = np.argsort(-errors, axis=None, kind="stable")[:max_count]
    cells = (divmod(int(index), len(errors)) for index in flat_indices)
    return [
        (scores.classes[true], scores.classes[predicted], float(errors[true, predicted]))
        for true, predicted in cells
        if errors[true, predicted]
    ]


def format_accuracy_interval(scores: ClassificationScores) -> str:
    """Return the bounds of the accuracy's confidence interval, as in `94.3% to 99.3%`."""
    return " to ".join(map(format_percent, scores.accuracy_interval))


def build_confusion_table(
    classes: Sequence[str], confusion: Matrix, unscored_counts: Sequence[float] = ()
) -> TextTable:
    """Return `confusion` as a table, with a last column if any `unscored_counts` is not zero."""
    header = ["true \\ predicted", *classes]
    if any(unscored_counts):
        header.append("(none)")
        confusion = np.column_stack([confusion, unscored_counts])
    rows: list[list[Cell]] = [
        [name, *map(to_count, counts)] for name, counts in zip(classes, confusion, strict=True)
    ]
    return TextTable(header, rows, terminal_name_width=_CONFUSION_NAME_WIDTH)


def _build_scores_table(assessment: Assessment) -> TextTable:
    scores = assessment.scores
    low, high = map(to_percent, scores.accuracy_interval)
    majority_class = abbreviate_names(scores.classes, 20)[find_majority_class(scores)]
    balanced_accuracy = to_percent(scores.balanced_accuracy)
    rows: list[list[Cell]] = [
        ["Accuracy", to_percent(scores.accuracy), t"95% interval {low} to {high}"],
        ["Baseline", to_percent(scores.baseline), f"always the largest class, {majority_class}"],
        ["Balanced accuracy", balanced_accuracy, "the mean of the classes' recalls"],
    ]
    if scores.auc is not None:
        rows.append(["AUC", to_fixed(scores.auc), "0.5 is chance, 1 is perfect"])
    if scores.log_loss is not None:
        scope = "; of the rows with a prediction" if any(scores.unscored) else ""
        for title, loss, baseline_loss in [
            ("Log loss", scores.log_loss, scores.baseline_log_loss),
            ("Brier score", scores.brier, scores.baseline_brier),
        ]:
            comment = t"lower is better; the baseline has {to_fixed(baseline_loss)}{scope}"
            rows.append([title, to_fixed(loss), comment])
    if scores.mean_cost is not None:
        comment = t"{to_fixed(scores.baseline_cost)} for the best constant prediction"
        rows.append(["Mean cost", to_fixed(scores.mean_cost), comment])
    if test := assessment.permutation_test:
        description = _describe_permutation_test(test, scores)
        rows.append(["Permutation p", to_p_value(test.p_value), description])
    return TextTable([], rows, text_column_count=3, name="Scores")


def _build_numeric_scores_table(assessment: Assessment) -> TextTable:
    scores = assessment.scores
    test = assessment.permutation_test
    quantities = {
        "Rows": to_count(scores.rows),
        "Accuracy": to_percent(scores.accuracy),
        "Accuracy, lower 95% limit": to_percent(scores.accuracy_interval[0]),
        "Accuracy, upper 95% limit": to_percent(scores.accuracy_interval[1]),
        "Baseline accuracy": to_percent(scores.baseline),
        "Balanced accuracy": to_percent(scores.balanced_accuracy),
        "Macro F1": to_fixed(scores.macro_f1),
        "Cohen's kappa": to_fixed(scores.kappa),
        "AUC": to_fixed(scores.auc),
        "Log loss": to_fixed(scores.log_loss),
        "Baseline log loss": to_fixed(scores.baseline_log_loss),
        "Brier score": to_fixed(scores.brier),
        "Baseline Brier score": to_fixed(scores.baseline_brier),
        "Mean cost": to_fixed(scores.mean_cost),
        "Baseline cost": to_fixed(scores.baseline_cost),
        "Permutation p": to_p_value(test.p_value if test else None),
    }
    rows = [row for row in quantities.items() if row[1].value is not None]
    return TextTable(["score", "value"], rows, name="Scores")


def _describe_permutation_test(test: PermutationTest, scores: ClassificationScores) -> str:
    permutations = pluralize(test.permutation_count, "label permutation")
    metric = test.metric.replace("_", " ")
    if test.metric == "cost" and scores.mean_cost is None:
        metric = "error rate"  # every misclassification costs 1
    return f"{test.as_good_count:,} of {permutations} matched or beat the observed {metric}"


def _build_repetitions_section(assessment: Assessment) -> Page:
    if (repetitions := assessment.repetitions) is None:
        return []
    rows: list[list[Cell]] = []
    for name, title in _METRIC_TITLES.items():
        if score := repetitions.scores.get(name):
            to_quantity = to_percent if "accuracy" in name else to_fixed
            statistics = [score.mean, score.sd, min(score.values), max(score.values)]
            rows.append([title, *map(to_quantity, statistics)])
    return [
        Heading(f"Mean of {pluralize(repetitions.count, 'repeated cross-validation')}"),
        TextTable(["score", "mean", "SD", "lowest", "highest"], rows, name="Repetitions"),
        "All scores are means over the repetitions. The SD is due to the assignment of rows to "
        "folds, and is not a standard error for new rows.",
    ]


def _build_confusion_section(scores: ClassificationScores, max_classes: int) -> Page:
    if len(scores.classes) <= max_classes:
        confusion = np.array(scores.confusion, float)
        table = build_confusion_table(scores.classes, confusion, scores.unscored)
        return [Heading("Confusion matrix"), table]
    rows = [
        (true, predicted, to_count(count))
        for true, predicted, count in find_top_misclassifications(scores, _MAX_TABLE_ROWS)
    ]
    if not rows:
        return []
    table = TextTable(
        ["true", "predicted", "rows"],
        rows,
        text_column_count=2,
        name="Misclassifications",
        terminal_name_width=_NAME_WIDTH,
    )
    return [Heading("Most frequent misclassifications"), table]


def _build_per_class_section(scores: ClassificationScores, max_classes: int) -> Page:
    title = "By class"
    entries = list(scores.per_class.items())
    if len(entries) > max_classes:
        title = f"The {max_classes} classes of lowest recall (the JSON has all {len(entries):,})"
        entries = sorted(entries, key=lambda entry: entry[1].recall)[:max_classes]
    rows = [
        (
            name,
            to_count(class_scores.rows),
            to_percent(class_scores.precision),
            to_percent(class_scores.recall),
            to_fixed(class_scores.f1),
        )
        for name, class_scores in entries
    ]
    header = ["class", "rows", "precision", "recall", "F1"]
    table = TextTable(header, rows, name="By class", terminal_name_width=_NAME_WIDTH)
    return [Heading(title), table]


def _build_cutoffs_section(assessment: Assessment) -> Page:
    cutoffs = assessment.cutoffs
    if cutoffs is None or not cutoffs.points:
        return []
    has_costs = assessment.scores.mean_cost is not None
    cost_title = "mean cost" if has_costs else "error rate"
    header = ["cut-off", "recall", "precision", "false positive rate", cost_title]
    rows = [
        [
            Quantity(point.cutoff, "exact", 6),
            to_percent(point.recall),
            to_percent(point.precision),
            to_percent(point.false_positive_rate),
            to_fixed(point.mean_cost) if has_costs else to_percent(point.mean_cost),
        ]
        for point in cutoffs.points
    ]
    class_name = abbreviate_names(assessment.scores.classes, _NAME_WIDTH)[cutoffs.class_name]
    return [
        Heading(f"Other cut-offs for {class_name}"),
        TextTable(header, rows, text_column_count=0, name="Cut-offs"),
        "The scores of a cut-off that is selected from this table are optimistically biased.",
    ]


def _build_model_selection_section(assessment: Assessment) -> Page:
    if not (choices := list(assessment.choices.items())):
        return []
    rows = [
        (flags or PLAIN_LINEAR_NAME, to_count(count)) for flags, count in choices[:_MAX_TABLE_ROWS]
    ]
    if other_count := sum(count for _, count in choices[_MAX_TABLE_ROWS:]):
        rows.append(("others", to_count(other_count)))
    return [
        Heading("Models selected in the folds of the nested cross-validation"),
        TextTable(["model", "folds"], rows, name="Models selected"),
    ]
