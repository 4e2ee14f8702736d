"""The summary that `fit` prints. It should fit on one screen of 80 columns."""

from collections.abc import Callable
from typing import ClassVar, override

import numpy as np

from fisher_cli.messages.formatting import (
    abbreviate_all,
    format_count,
    format_list,
    pluralize,
    to_printable,
)
from fisher_cli.messages.quantities import (
    format_number,
    format_percent,
    to_fixed,
)
from fisher_cli.messages.text import Command, Text
from fisher_cli.model.fitted import FittedModel
from fisher_cli.options.preprocessing import format_steps
from fisher_cli.records import Record
from fisher_cli.reporting.candidates import build_candidates_page
from fisher_cli.reporting.components import describe_components
from fisher_cli.reporting.page import Cell, Page, TextTable
from fisher_cli.reporting.rule import compute_required_precision, compute_rule_precision
from fisher_cli.stats import inference
from fisher_cli.stats.classifier import BinaryRule
from fisher_cli.stats.kernel import KernelDiscriminant
from fisher_cli.stats.quadratic import QuadraticDiscriminant
from fisher_cli.training.fit_warnings import describe_sample_size
from fisher_cli.training.result import FitResult

_MAX_FEATURES = 6
_MAX_AXES = 3
_CLASS_NAME_WIDTH = 20
_FEATURE_NAME_WIDTH = 30
_EVALUATE_HINT = t"see {Command('evaluate')}"


def build_summary_page(model: FittedModel, training: FitResult | None = None) -> Page:
    """Return the summary of `model`. `training` adds the skipped rows and the training accuracy."""
    summarizer = _create_summarizer(model)
    facts: dict[str, Text | None] = {
        "Model": describe_model(model),
        "Preprocessing": format_steps(model.encoder.preprocessing) or None,
        "Label": to_printable(model.label, 60),
        "Rows": _describe_row_counts(model, training),
        "Sample size": _describe_sampling_units(model),
        "Classes": _describe_classes(model),
    }
    if rule := model.classifier.linear_rule:
        facts |= _describe_rule(model, rule)
    elif len(model.classes) > 2:
        facts["Separation"] = _describe_axes(model)
    facts["Cut-off"] = describe_cutoff(model)
    facts["Calibration"] = _describe_calibration(model)
    facts["Accuracy"] = summarizer.describe_accuracy(training)
    rows = [(title, text) for title, text in facts.items() if text is not None]
    return [
        TextTable([], rows, text_column_count=2),
        summarizer.build_importance_table(),
        *build_candidates_page(model),
    ]


def describe_model(model: FittedModel) -> str:
    """Return the kind of `model`, its number of features and its hyperparameters, as a phrase."""
    classifier = model.classifier
    diagnostics = model.diagnostics
    features = pluralize(len(model.encoder.feature_names), "feature")
    parts = [f"{classifier.discriminant.name} discriminant"]
    if diagnostics.selection_steps:
        features += " chosen stepwise"
    elif diagnostics.selection:
        features = f"the top-ranked {features}"
    parts.append(features)
    if diagnostics.components:
        parts.append(describe_components(diagnostics.components))
    parts += _create_summarizer(model).describe_hyperparameters()
    if diagnostics.shrinkage:
        parts.append(f"shrinkage {diagnostics.shrinkage:.3g}")
    if classifier.costs is not None and not classifier.cutoff:
        parts.append("unequal costs")
    return ", ".join(parts)


def describe_cutoff(model: FittedModel) -> str | None:
    """Return the phrase `CLASS if its probability is over P`, or None if there is no cut-off."""
    if model.classifier.cutoff is None:
        return None
    class_index, probability = model.classifier.cutoff
    name = abbreviate_all(model.classes, _CLASS_NAME_WIDTH)[class_index]
    target = f" (target recall {format_percent(model.recall)})" if model.recall else ""
    return f"{name} if its probability is over {probability:.6g}{target}"


def list_ranked_strengths(model: FittedModel, max_features: int) -> list[tuple[int, Cell]]:
    """Return the index and the strength of the strongest `max_features` features."""
    order, strengths = inference.rank_features(model.classifier, model.diagnostics)
    is_separating = model.diagnostics.is_separating
    return [
        (j, "perfect" if is_separating[j] else to_fixed(strengths[j])) for j in order[:max_features]
    ]


def build_permutation_importance_table(
    model: FittedModel, kernel: KernelDiscriminant, max_columns: int
) -> TextTable:
    """Return the `max_columns` input columns whose permutation most increases the log loss."""
    names = model.encoder.column_names
    rows: list[list[Cell]] = [
        [names[j], to_fixed(kernel.importance[j])]
        for j in np.argsort(-kernel.importance, kind="stable")[:max_columns]
    ]
    title = "Strongest columns" if len(names) > max_columns else "Column"
    return TextTable(
        [title, "permutation importance"], rows, terminal_name_width=_FEATURE_NAME_WIDTH
    )


class _Summarizer(Record):
    """The parts of the summary that depend on the kind of model. These are a linear model's."""

    strength_title: ClassVar[str] = "strength"

    model: FittedModel

    def describe_hyperparameters(self) -> list[str]:
        """Return a phrase for each hyperparameter that only this kind of model has."""
        return []

    def describe_accuracy(self, training: FitResult | None) -> Text | None:
        """Return the training accuracy or the reason to omit it; None if it is unknown."""
        if self.model.diagnostics.has_too_few_rows:
            return t"not shown (optimistic with so few rows); {_EVALUATE_HINT}"
        if (
            training is None
            or training.points is None
            or not (result := training.estimate_training_accuracy())
        ):
            return None
        accuracy, row_count = result
        is_sample = row_count != training.points.total_row_count
        rows = f"{row_count:,} training rows" if is_sample else "training rows"
        return t"{format_percent(accuracy)} on {rows} (optimistic); {_EVALUATE_HINT}"

    def build_importance_table(self) -> TextTable:
        """Return the strongest features, with their weights in w or on the first axes."""
        model = self.model
        format_weight: Callable[[float], str]
        if rule := model.classifier.linear_rule:
            weight_titles = ["w"]
            weights = rule.w[None]
            format_weight = f"{{:.{_compute_display_precision(model, rule)}g}}".format
        else:
            weight_titles = model.axis_names[:_MAX_AXES]
            weights = model.classifier.axes[:_MAX_AXES]
            format_weight = format_number
        names = model.encoder.feature_names
        rows: list[list[Cell]] = [
            [names[j], strength, *map(format_weight, weights[:, j])]
            for j, strength in list_ranked_strengths(model, _MAX_FEATURES)
        ]
        title = "Strongest features" if len(names) > _MAX_FEATURES else "Feature"
        return TextTable(
            [title, self.strength_title, *weight_titles],
            rows,
            terminal_name_width=_FEATURE_NAME_WIDTH,
        )


class _QuadraticSummarizer(_Summarizer):
    strength_title: ClassVar[str] = "strength (means only)"

    quadratic: QuadraticDiscriminant

    @override
    def describe_hyperparameters(self) -> list[str]:
        return [f"pooling {self.quadratic.pooling:g}"] if self.quadratic.pooling else []


class _KernelSummarizer(_Summarizer):
    kernel: KernelDiscriminant

    @override
    def describe_hyperparameters(self) -> list[str]:
        return [
            pluralize(len(self.kernel.landmarks), "landmark"),
            f"bandwidth {self.kernel.landmarks.bandwidth:g}",
            f"ridge {self.kernel.ridge:g}",
        ]

    @override
    def describe_accuracy(self, training: FitResult | None) -> Text:
        if not self.kernel.slopes.any():
            return "no feature is informative: every row gets the prior probabilities"
        return t"not shown (optimistic for a kernel model); {_EVALUATE_HINT}"

    @override
    def build_importance_table(self) -> TextTable:
        return build_permutation_importance_table(self.model, self.kernel, _MAX_FEATURES)


def _create_summarizer(model: FittedModel) -> _Summarizer:
    match model.classifier.discriminant:
        case KernelDiscriminant() as kernel:
            return _KernelSummarizer(model, kernel)
        case QuadraticDiscriminant() as quadratic:
            return _QuadraticSummarizer(model, quadratic)
        case _:
            return _Summarizer(model)


def _describe_row_counts(model: FittedModel, training: FitResult | None) -> str:
    total_weight = model.classifier.counts.sum()
    if training is None:
        return format_count(total_weight)
    counts = training.skipped
    text = f"{counts.used_count:,} used"
    if counts.imputed_row_count:
        text += f" ({counts.imputed_row_count:,} with imputed values)"
    text += f", {counts.skipped_count:,} skipped"
    if total_weight != counts.used_count:
        text += f"; total weight {format_count(total_weight)}"
    return text


def _describe_sampling_units(model: FittedModel) -> str | None:
    if model.diagnostics.unit_counts is None:
        return None
    return f"{describe_sample_size(model)} (groups, or distinct rows)"


def _describe_classes(model: FittedModel) -> str:
    names = abbreviate_all(model.classes, _CLASS_NAME_WIDTH)
    classes = [
        f"{name} ({format_count(count)})"
        for name, count in zip(names, model.classifier.counts, strict=True)
    ]
    return format_list(classes, 5)


def _describe_rule(model: FittedModel, rule: BinaryRule) -> dict[str, str]:
    positive_index = model.classifier.positive_index
    names = abbreviate_all(model.classes, _CLASS_NAME_WIDTH)
    positive = names[positive_index]
    negative = names[1 - positive_index]
    direction = f"w = Sw⁻¹(mean of {positive} − mean of {negative})"
    if not model.diagnostics.has_too_few_rows:
        direction += f", J = {format_number(rule.criterion)}"
    digits = _compute_display_precision(model, rule)
    threshold = f"{rule.threshold:.{digits}g} ({rule.threshold_rule})"
    midpoint = f"{rule.w @ model.classifier.means.mean(axis=0):.{digits}g}"
    return {
        "Direction": direction,
        "Rule": f"{positive} if w·x > {threshold}; the midpoint is {midpoint}",
    }


def _compute_display_precision(model: FittedModel, rule: BinaryRule) -> int:
    """Return the digits that reproduce the threshold, and also w if all of it is shown."""
    if len(rule.w) <= _MAX_FEATURES:
        return compute_rule_precision(model, rule)
    weights = np.zeros((1, len(rule.w)))
    std = model.classifier.projection_std
    return compute_required_precision(model, weights, np.array([rule.threshold]), std)


def _describe_axes(model: FittedModel) -> str:
    proportions = inference.compute_explained_variance_ratio(model.classifier)
    axes = [
        f"{name} {format_percent(proportion)}"
        for name, proportion in zip(model.axis_names, proportions, strict=True)
    ]
    return f"{format_list(axes, 4)} (proportion of trace)"


def _describe_calibration(model: FittedModel) -> str | None:
    if model.is_overconfident:
        return "none; with so few rows, the probabilities are overconfident"
    calibration = model.classifier.calibration
    if calibration.is_identity:
        return None
    text = "fitted to held-out rows"
    if calibration.smoothing:
        maximum = 1 - calibration.smoothing + calibration.get_floors(len(model.classes)).max()
        text += f"; maximum probability {np.floor(maximum * 1e4) / 1e4:.4g}"
    return text
